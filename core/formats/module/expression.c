#include <string.h>

#include "formats/json/values.h"
#include "formats/module/function_reader.h"

bool rx_attempt_at(rx_function_reader *reader, const rx_json *json, rx_action *action,
                   void *argument) {
    rx_origin *origin = RX_NEW(reader->b.arena, rx_origin);
    *origin = rx_json_origin(json);
    origin->function = reader->b.function->name;
    origin->binding = reader->binding;
    origin->op = rx_json_string(rx_json_get(json, "op"));

    const rx_origin *outer = reader->types.json.within;
    reader->types.json.within = origin;
    ++*reader->depth;
    bool sound = rx_build_attempt(&reader->b, origin, action, argument);
    --*reader->depth;
    reader->types.json.within = outer;
    reader->b.origin = outer;
    return sound;
}

/* ---- Literals ---- */

bool rx_is_bare_scalar(const rx_function_reader *reader, const rx_json *json) {
    double ignored;
    if (json->kind == RX_JSON_STRING)
        return rx_json_to_double(json, &ignored) &&
               !rx_table_get(&reader->variables, rx_json_string(json));
    return json->kind == RX_JSON_NUMBER || json->kind == RX_JSON_BOOL;
}

rx_node *rx_read_shape(rx_function_reader *reader, const rx_json *dims) {
    const rx_dim *values[RX_MAX_RANK];
    int rank = rx_json_read_dims(&reader->types, dims, values);
    return rx_build_shape(&reader->b, rank, values);
}

rx_node *rx_read_prim(rx_function_reader *reader, const rx_json *json, rx_dtype dtype) {
    const rx_json_reader *form = &reader->types.json;
    if (json->kind == RX_JSON_STRING && !rx_is_bare_scalar(reader, json)) {
        if (rx_dtype_is(dtype, RX_FLOATS))
            rx_json_expected(form, json, "a number, as only an integer prim can be a dimension");
        return rx_build_prim(&reader->b, dtype == RX_DTYPE_UNKNOWN ? RX_INT64 : dtype,
                             rx_json_read_dim(&reader->types, json));
    }
    if (!rx_is_bare_scalar(reader, json))
        rx_json_expected(form, json, "a number, a bool or a dimension");
    if (dtype == RX_DTYPE_UNKNOWN) {
        dtype = rx_json_natural_dtype(json);
        dtype = dtype == RX_FLOAT32 ? RX_FLOAT64 : dtype;
    }
    rx_tensor scalar = rx_json_read_elements(form, json, dtype);
    if (rx_dtype_is(dtype, RX_FLOATS))
        return rx_build_float_prim(&reader->b, dtype, rx_load_double(dtype, scalar.data));
    int64_t value = rx_load_int(dtype, scalar.data);
    if (dtype == RX_UINT64 && value < 0)
        rx_json_expected(form, json, "below 2^63 in a prim; a constant tensor holds any uint64");
    return rx_build_prim(&reader->b, dtype, rx_int(&reader->b, value));
}

/* ---- Forms ---- */

static rx_node *read_operand(rx_function_reader *reader, const rx_json *json, const char *key) {
    rx_node *node = rx_try_expression(reader, rx_json_get(json, key));
    if (!node)
        rx_abandon();
    return node;
}

static const char *string_member(rx_function_reader *reader, const rx_json *json, const char *key) {
    return rx_json_expect_string(&reader->types.json, rx_json_get(json, key));
}

static rx_node *read_var(rx_function_reader *reader, const rx_json *json) {
    return read_operand(reader, json, "var");
}

static rx_node *read_call(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    rx_node *callee = rx_try_expression(reader, rx_json_get(json, "call"));
    rx_nodes args = rx_read_expressions(reader, rx_json_given(json, "args"));
    const rx_json *results = rx_json_given(json, "sinfo_args");
    if (results && rx_json_expect(form, results, RX_JSON_ARRAY)->count > 1)
        rx_json_fail(form, results, "a call has one result, so `sinfo_args` holds one struct info");
    const rx_json *result = rx_json_first(results);
    const rx_type *declared = result ? rx_json_read_type(&reader->types, result) : NULL;
    if (!callee)
        rx_abandon();
    return rx_build_call(&reader->b, callee, args, declared);
}

static rx_node *read_const(rx_function_reader *reader, const rx_json *json) {
    rx_json_reader values = reader->types.json;
    values.code = RX_CODE_INVALID_VALUE;
    rx_tensor tensor =
        rx_json_read_tensor(&values, rx_json_get(json, "const"), RX_DTYPE_UNKNOWN, true);
    return rx_build_const(&reader->b, &tensor);
}

static rx_node *read_shape(rx_function_reader *reader, const rx_json *json) {
    return rx_read_shape(reader, rx_json_get(json, "shape"));
}

static rx_node *read_prim(rx_function_reader *reader, const rx_json *json) {
    const rx_json *dtype = rx_json_given(json, "dtype");
    return rx_read_prim(reader, rx_json_get(json, "prim"),
                        dtype ? rx_json_read_dtype(&reader->types.json, dtype) : RX_DTYPE_UNKNOWN);
}

static rx_node *read_string(rx_function_reader *reader, const rx_json *json) {
    return rx_build_string(&reader->b, string_member(reader, json, "string"));
}

static rx_node *read_dtype(rx_function_reader *reader, const rx_json *json) {
    return rx_build_dtype(&reader->b,
                          rx_json_read_dtype(&reader->types.json, rx_json_get(json, "dtype")));
}

static rx_node *read_global(rx_function_reader *reader, const rx_json *json) {
    return rx_build_global(&reader->b, rx_read_callee(reader, rx_json_get(json, "global")));
}

static rx_node *read_extern(rx_function_reader *reader, const rx_json *json) {
    return rx_build_extern(&reader->b, string_member(reader, json, "extern"));
}

static rx_node *read_tuple(rx_function_reader *reader, const rx_json *json) {
    return rx_build_tuple(&reader->b, rx_read_expressions(reader, rx_json_get(json, "tuple")));
}

static rx_node *read_get(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    int64_t index = rx_json_expect_int(form, rx_json_require(form, json, "index", "a `get`"));
    return rx_build_get(&reader->b, read_operand(reader, json, "get"), index);
}

static rx_node *read_match_cast(rx_function_reader *reader, const rx_json *json) {
    rx_node *value = rx_try_expression(reader, rx_json_get(json, "match_cast"));
    const rx_type *pattern = rx_json_read_type(
        &reader->types, rx_json_require(&reader->types.json, json, "struct_info", "a match_cast"));
    if (!value)
        rx_abandon();
    return rx_build_match_cast(&reader->b, value, pattern);
}

#define MOST_FORM_KEYS 4

/* The first key tells the form. `prim` comes before `dtype`, which is one of its keys too. */
static const struct form {
    rx_node *(*read)(rx_function_reader *reader, const rx_json *json);
    const char *what;
    const char *keys[MOST_FORM_KEYS];
} forms[] = {
    {rx_read_operator_call, "an operator call", {"op", "args", "attrs", "sinfo_args"}},
    {read_tuple, "a tuple", {"tuple"}},
    {read_get, "a `get`", {"get", "index"}},
    {read_var, "a variable", {"var"}},
    {read_call, "a function call", {"call", "args", "sinfo_args"}},
    {read_const, "a constant", {"const"}},
    {read_shape, "a shape", {"shape"}},
    {read_prim, "a prim", {"prim", "dtype"}},
    {read_string, "a string", {"string"}},
    {read_dtype, "a dtype", {"dtype"}},
    {read_global, "a function reference", {"global"}},
    {read_extern, "a function reference", {"extern"}},
    {read_match_cast, "a match_cast", {"match_cast", "struct_info"}},
    {rx_read_branch, "an `if`", {"if", "then", "else"}},
    {rx_read_loop, "a loop", {"loop", "limit", "while", "carried"}},
};

static _Noreturn void reject_formless(const rx_json_reader *form, const rx_json *json) {
    RX_JSON_EACH (member, json) {
        rx_suggestion nearest = {.wanted = member->key};
        for (size_t i = 0; i < RX_COUNT_OF(forms); i++)
            rx_suggest(&nearest, forms[i].keys[0]);
        if (strncmp(member->key, "op", 2) == 0)
            nearest.best = "op";
        if (!nearest.best || strcmp(member->key, "let") == 0)
            continue;
        rx_diagnostic *error = rx_json_complain(form, member, RX_CODE_UNKNOWN_KEY,
                                                "unknown key `%s` in an expression", member->key);
        rx_json_point_at_key(form, member, error);
        rx_hint_nearest(form->diagnostics, error, &nearest);
        rx_abandon();
    }
    rx_json_fail(
        form, json,
        "an expression needs one of the keys `op`, `call`, `var`, `const`, `shape`, "
        "`prim`, `string`, `dtype`, `global`, `extern`, `tuple`, `get`, `match_cast`, `if` "
        "and `loop`");
}

rx_node *rx_read_form(rx_function_reader *reader, const rx_json *json, bool is_binding) {
    const rx_json_reader *json_reader = &reader->types.json;
    if (*reader->depth > RX_MAX_JSON_DEPTH)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "expressions and the functions that they call nest past the limit of %d levels",
                 RX_MAX_JSON_DEPTH);
    const struct form *form = forms;
    while (!rx_json_get(json, form->keys[0]))
        if (++form == forms + RX_COUNT_OF(forms))
            reject_formless(json_reader, json);
    if (form->read != rx_read_operator_call &&
        (rx_json_get(json, "data") || rx_json_get(json, "base64")))
        rx_json_fail(json_reader, json, "a constant tensor is written {\"const\": TENSOR}");

    const char *keys[MOST_FORM_KEYS + 3] = {"let", "struct_info"};
    memcpy(keys + 2, form->keys, sizeof form->keys);
    rx_json_expect_object(json_reader, json, is_binding ? keys : keys + 2, form->what);
    return form->read(reader, json);
}

/* ---- Any expression ---- */

typedef struct expression_job {
    rx_function_reader *reader;
    const rx_json *json;
    rx_node *node;
} expression_job;

static void read_expression(void *argument) {
    expression_job *job = argument;
    rx_function_reader *reader = job->reader;
    const rx_json *json = job->json;
    if (json->kind == RX_JSON_OBJECT)
        job->node = rx_read_form(reader, json, false);
    else if (json->kind == RX_JSON_ARRAY)
        job->node = rx_build_tuple(&reader->b, rx_read_expressions(reader, json));
    else if (json->kind == RX_JSON_NULL)
        job->node = rx_build_null(&reader->b);
    else if (rx_is_bare_scalar(reader, json))
        job->node = rx_read_prim(reader, json, RX_DTYPE_UNKNOWN);
    else
        job->node = rx_read_variable(&reader->types, json);
}

rx_node *rx_try_expression(rx_function_reader *reader, const rx_json *json) {
    const char *name = rx_json_string(json);
    const rx_variable *variable = name ? rx_table_get(&reader->variables, name) : NULL;
    if (variable && variable->visible)
        return variable->node;
    expression_job job = {reader, json};
    rx_attempt_at(reader, json, read_expression, &job);
    return job.node;
}

rx_nodes rx_read_expressions(rx_function_reader *reader, const rx_json *array) {
    if (!array)
        return RX_NO_ARGS;
    size_t count = rx_json_expect(&reader->types.json, array, RX_JSON_ARRAY)->count;
    rx_node **nodes = RX_NEW_ARRAY(reader->b.arena, rx_node *, count);
    bool sound = true;
    RX_JSON_EACH (item, array)
        sound &= (nodes[item->index] = rx_try_expression(reader, item)) != NULL;
    if (!sound)
        rx_abandon();
    return (rx_nodes){nodes, count};
}
