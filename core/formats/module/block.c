/* Variables, bindings, branches and loops. */
#include <ctype.h>
#include <string.h>

#include "formats/module/function_reader.h"
#include "ir/scope.h"

/* ---- Variables ---- */

static bool is_bound_later(const rx_json *use, const char *name) {
    /* Looking no further keeps many errors from taking quadratic time. */
    enum { MOST_BINDINGS = 1000 };
    while (use->parent && !rx_json_get(use, "let"))
        use = use->parent;
    for (int i = 0; use && use->parent && i < MOST_BINDINGS; i++, use = rx_json_next(use)) {
        const char *bound = rx_json_string(rx_json_get(use, "let"));
        if (bound && strcmp(bound, name) == 0)
            return true;
    }
    return false;
}

static _Noreturn void reject_variable(rx_function_reader *reader, const rx_json *json,
                                      const rx_variable *hidden) {
    const rx_json_reader *form = &reader->types.json;
    const char *name = rx_json_string(json);
    rx_diagnostic *error =
        rx_json_complain(form, json, RX_CODE_UNKNOWN_VARIABLE, "unknown variable `%s`", name);

    if (form->diagnostics->dropped)
        rx_abandon();
    if (hidden) {
        error->hint = "it is local to a branch or a loop, which can return it";
    } else if (is_bound_later(json, name)) {
        error->hint = "it is not bound yet: a binding can use only those before it";
    } else if (rx_find_function(reader->b.module, name)) {
        rx_hint(form->diagnostics, error, "the function is written {\"global\": \"%s\"}", name);
    } else if (rx_find_symbol(&reader->b, name)) {
        rx_hint(form->diagnostics, error, "the symbol's value is written {\"prim\": \"%s\"}", name);
    } else if (rx_dtype_named(name) != RX_DTYPE_UNKNOWN) {
        rx_hint(form->diagnostics, error, "the dtype is written {\"dtype\": \"%s\"}", name);
    } else if (!rx_hint_nearest_key(form->diagnostics, error, name, &reader->variables) &&
               strpbrk(name, "{:")) {
        error->hint = "a bare string names a variable, and text is written {\"string\": ...}";
    }
    rx_abandon();
}

rx_node *rx_read_variable(const rx_type_reader *types, const rx_json *name) {
    rx_function_reader *reader = (rx_function_reader *)types;
    const rx_variable *variable =
        rx_table_get(&reader->variables, rx_json_expect_string(&types->json, name));
    if (!variable && reader->lost_a_name)
        rx_abandon();
    if (!variable || !variable->visible)
        reject_variable(reader, name, variable);
    if (!variable->node)
        rx_abandon();
    return variable->node;
}

bool rx_check_new_name(rx_function_reader *reader, const rx_json *name) {
    const rx_variable *earlier = rx_table_get(&reader->variables, rx_json_string(name));
    if (!earlier)
        return true;
    rx_diagnostics *diagnostics = reader->b.diagnostics;
    rx_origin within = {.function = reader->b.function->name, .binding = rx_json_string(name)};
    rx_diagnostic *error = rx_json_complain(
        &(rx_json_reader){.diagnostics = diagnostics, .within = &within}, name,
        RX_CODE_DUPLICATE_NAME, "the name `%s` is bound twice in this function", within.binding);

    rx_hint(diagnostics, error, "it is first bound at %s",
            rx_json_location(earlier->definition, diagnostics->arena).path);
    return false;
}

/* Every word of a pattern that could not be read may be a symbol that it would have bound. */
static void lose_symbols(rx_function_reader *reader, const rx_json *json) {
    RX_JSON_EACH (item, json->bulk ? NULL : json)
        lose_symbols(reader, item);
    if (json->kind != RX_JSON_STRING)
        return;
    rx_bytes text = rx_json_string_bytes(json);
    const char *at = text.data, *end = at + text.size;
    while (at < end) {
        const char *word = at;
        while (at < end && (isalnum((unsigned char)*at) || *at == '_'))
            at++;
        if (at > word) {
            const char *name = rx_string_copy(reader->b.arena, word, (size_t)(at - word));
            rx_table_set(&reader->types.lost_symbols, reader->b.arena, name, name);
        } else {
            at++;
        }
    }
}

void rx_define_variable(rx_function_reader *reader, const rx_json *name, rx_node *node,
                        const rx_json *pattern) {
    rx_arena *arena = reader->b.arena;
    rx_variable *variable = RX_NEW(arena, rx_variable);
    *variable = (rx_variable){name, node, true};
    const char *key = rx_json_string(name);
    rx_table_set(&reader->variables, arena, key, variable);
    RX_PUSH(arena, &reader->names, key);
    if (!node)
        lose_symbols(reader, name);
    if (!node && pattern)
        lose_symbols(reader, pattern);
}

/* Ends the scope of all the variables but the first `kept`. */
static void hide_variables(rx_function_reader *reader, size_t kept) {
    for (size_t i = kept; i < reader->names.count; i++) {
        rx_variable *variable = rx_table_get(&reader->variables, reader->names.items[i]);
        variable->visible = false;
    }
}

static void forget_variables(rx_function_reader *reader, size_t kept) {
    while (reader->names.count > kept)
        rx_table_set(&reader->variables, reader->b.arena,
                     reader->names.items[--reader->names.count], NULL);
}

/* ---- Bindings ---- */

typedef struct binding_job {
    rx_function_reader *reader;
    const rx_json *json;
    rx_node *node;
} binding_job;

/* A code from a later release, or one that is not for a module, counts as a failed assertion. */
static rx_code code_named(const char *name) {
    for (rx_code code = 0; name && code < RX_CODE_COUNT; code++)
        if (rx_code_status(code) == RX_INVALID && strcmp(rx_code_name(code), name) == 0)
            return code;
    return RX_CODE_ASSERTION_FAILED;
}

static void read_requirement(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    rx_json_expect_object(form, json, RX_KEYS("require", "code", "message"), "a requirement");
    const rx_json *text = rx_json_get(json, "require");
    const rx_json *code = rx_json_given(json, "code"), *message = rx_json_given(json, "message");
    const rx_cond *condition = rx_json_read_condition(&reader->types, text);
    rx_check_bound(&reader->b, condition);
    RX_REQUIRE(&reader->b, condition, code_named(code ? rx_json_expect_string(form, code) : NULL),
               "%s",
               message ? rx_json_expect_string(form, message)
                       : rx_format(form->arena, "`%s` must hold", rx_json_string(text)));
}

static void read_binding(void *argument) {
    binding_job *job = argument;
    rx_function_reader *reader = job->reader;
    const rx_json *json = rx_json_expect(&reader->types.json, job->json, RX_JSON_OBJECT);
    if (rx_json_get(json, "require")) {
        read_requirement(reader, json);
        return;
    }
    rx_node *node = rx_read_form(reader, json, true);
    const char *name = rx_json_expect_string(
        &reader->types.json, rx_json_require(&reader->types.json, json, "let", "a binding"));
    const rx_json *declared = rx_json_given(json, "struct_info");
    if (declared && !rx_json_get(json, "match_cast"))
        node = rx_build_annotation(&reader->b, node, rx_json_read_type(&reader->types, declared));
    job->node = rx_bind_name(&reader->b, node, name);
}

static void try_binding(rx_function_reader *reader, const rx_json *json) {
    const char *outer_binding = reader->binding;
    const rx_json *name = rx_json_get(json, "let");
    binding_job job = {reader, json};
    reader->binding = rx_json_string(name);
    bool sound = rx_attempt_at(reader, json, read_binding, &job);
    if (reader->binding && rx_check_new_name(reader, name)) {
        rx_define_variable(reader, name, job.node, rx_json_get(json, "struct_info"));
    } else if (reader->binding) {
        /* Nobody knows which of the two a later use means. */
        ((rx_variable *)rx_table_get(&reader->variables, reader->binding))->node = NULL;
        sound = false;
    }
    reader->failed_bindings += !sound;
    reader->lost_a_name |= !reader->binding && !rx_json_get(json, "require");
    reader->binding = outer_binding;
}

rx_node *rx_try_block(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    const rx_json *body = rx_json_given(json, "body"), *result = rx_json_get(json, "return");
    if (body && body->kind != RX_JSON_ARRAY) {
        rx_json_complain(form, body, form->code, "`body` must be an array of bindings, not %s",
                         rx_json_describe(form->arena, body));
        return NULL;
    }
    RX_JSON_EACH (binding, body)
        try_binding(reader, binding);
    if (result)
        return rx_try_expression(reader, result);
    rx_json_complain(form, json, form->code, "`%s` needs the key `return`", json->key);
    return NULL;
}

/* ---- Branches ---- */

typedef struct branches {
    rx_function_reader *reader;
    const rx_json *blocks[2];
    bool failed;
} branches;

/* A part that has an error gets a stand-in, so that the other parts are still read. */
static rx_node *build_branch(rx_builder *b, void *argument, int branch) {
    branches *job = argument;
    size_t outer_count = job->reader->names.count;
    rx_node *result = rx_try_block(job->reader, job->blocks[branch]);
    hide_variables(job->reader, outer_count);
    job->failed |= !result;
    return result ? result : rx_build_null(b);
}

static rx_node *build_true(rx_builder *b) {
    return rx_build_prim(b, RX_BOOL, rx_int(b, 1));
}

rx_node *rx_read_branch(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    branches job = {reader};
    for (int i = 0; i < 2; i++) {
        job.blocks[i] = rx_json_require(form, json, i ? "else" : "then", "an `if`");
        rx_json_expect_object(form, job.blocks[i], RX_KEYS("body", "return"), "a branch");
    }
    rx_node *condition = rx_try_expression(reader, rx_json_get(json, "if"));
    rx_node *node =
        rx_build_if(&reader->b, condition ? condition : build_true(&reader->b), build_branch, &job);
    if (job.failed || !condition)
        rx_abandon();
    return node;
}

/* ---- Loops ---- */

typedef struct loop_body {
    rx_function_reader *reader;
    const rx_json *json;
    size_t outer_count;
} loop_body;

/* An error ends the loop at once, because another round would report it again. */
static rx_node *build_body(rx_builder *b, void *argument, rx_nodes params) {
    loop_body *job = argument;
    rx_function_reader *reader = job->reader;
    forget_variables(reader, job->outer_count);
    size_t failed_before = reader->failed_bindings;
    RX_JSON_EACH (name, rx_json_get(job->json, "params")) {
        if (rx_check_new_name(reader, name))
            rx_define_variable(reader, name,
                               rx_bind_name(b, params.items[name->index], rx_json_string(name)),
                               NULL);
        else
            reader->failed_bindings++;
    }
    rx_node *result = rx_try_block(reader, job->json);
    hide_variables(reader, job->outer_count);
    if (!result || reader->failed_bindings > failed_before)
        rx_abandon();
    return result;
}

rx_node *rx_read_loop(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    const rx_json *body = rx_json_get(json, "loop");
    rx_json_expect_object(form, body, RX_KEYS("params", "body", "return"), "a loop's body");
    const rx_json *params = rx_json_require(form, body, "params", "a loop's body");
    RX_JSON_EACH (name, rx_json_expect(form, params, RX_JSON_ARRAY))
        rx_json_expect_string(form, name);

    const rx_json *limit = rx_json_given(json, "limit"), *condition = rx_json_given(json, "while");
    rx_node *most = limit ? rx_try_expression(reader, limit) : rx_build_null(&reader->b);
    rx_node *goes_on = condition ? rx_try_expression(reader, condition) : build_true(&reader->b);
    rx_nodes carried = rx_read_expressions(reader, rx_json_given(json, "carried"));
    if (!most || !goes_on)
        rx_abandon();
    if (params->count != carried.count + 1)
        rx_json_fail(form, params,
                     "`params` must name the iteration and %zu carried values, but has %zu names",
                     carried.count, params->count);
    loop_body job = {reader, body, reader->names.count};
    return rx_build_loop(&reader->b, most, goes_on, carried, build_body, &job);
}
