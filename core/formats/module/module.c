/* A function is read when the first call of it is, so that its type is known there. */
#include <string.h>

#include "formats/json/values.h"
#include "formats/module/function_reader.h"
#include "loops/loops.h"

typedef enum reading_state { UNREAD, READING, DONE } reading_state;

typedef struct function_entry {
    rx_module_reader *module;
    const rx_json *json;
    rx_function *function;
    reading_state state;
    bool signature_failed;
} function_entry;

struct rx_module_reader {
    rx_module *module;
    const rx_read_options *options;
    rx_diagnostics *diagnostics;
    rx_table entries;
    int depth;
};

typedef struct param_job {
    rx_function_reader *reader;
    const rx_json *json, *name;
    bool in_entry;
    const rx_tensor *weight;
    rx_node *node;
} param_job;

static const rx_type *param_pattern(const param_job *job) {
    rx_function_reader *reader = job->reader;
    const rx_read_options *options = reader->module->options;
    const rx_type *pattern = NULL;
    if (job->in_entry && options->param_type)
        pattern = options->param_type(options->argument, &reader->b, reader->binding);
    if (pattern)
        return pattern;
    return rx_json_read_type(&reader->types, rx_json_require(&reader->types.json, job->json,
                                                             "struct_info", "a parameter"));
}

static void read_param(void *argument) {
    param_job *job = argument;
    rx_function_reader *reader = job->reader;
    const rx_read_options *options = reader->module->options;
    rx_json_expect_object(&reader->types.json, job->json, RX_KEYS("name", "struct_info"),
                          "a parameter");
    const char *name =
        rx_json_expect_string(&reader->types.json, rx_json_require(&reader->types.json, job->json,
                                                                   "name", "a parameter"));
    if (job->in_entry && options->weight)
        job->weight = options->weight(options->argument, name);
    if (!job->weight)
        job->node = rx_add_param(&reader->b, name, param_pattern(job));
}

static void bind_weight(void *argument) {
    param_job *job = argument;
    rx_builder *b = &job->reader->b;
    rx_node *weight = rx_bind_name(b, rx_build_const(b, job->weight), job->reader->binding);
    rx_build_match_cast(b, weight, param_pattern(job));
    job->node = weight;
}

static bool try_param(param_job *job, rx_action *action) {
    rx_function_reader *reader = job->reader;
    reader->binding = rx_json_string(job->name);
    bool is_new = reader->binding && rx_check_new_name(reader, job->name);
    bool sound = (is_new || !reader->binding) && rx_attempt_at(reader, job->json, action, job);
    if (is_new && (job->node || !sound))
        rx_define_variable(reader, job->name, job->node, rx_json_get(job->json, "struct_info"));
    reader->lost_a_name |= !reader->binding;
    reader->binding = NULL;
    return sound;
}

typedef struct result_job {
    rx_function_reader *reader;
    const rx_json *json;
    const rx_type *declared;
    rx_node *node;
} result_job;

static void read_declared_result(void *argument) {
    result_job *job = argument;
    job->declared = rx_json_read_type(&job->reader->types, job->json);
}

/* The builder would report each symbol that a failed parameter has left unbound. */
static void end_params(rx_function_reader *reader, function_entry *entry) {
    result_job job = {reader, rx_json_given(entry->json, "return_struct_info")};
    if (job.json && !rx_attempt_at(reader, job.json, read_declared_result, &job))
        entry->signature_failed = true;
    if (!entry->signature_failed)
        rx_end_params(&reader->b, job.declared);
}

static void read_signature(rx_function_reader *reader, function_entry *entry, bool is_entry) {
    const rx_json *params = rx_json_given(entry->json, "params");
    size_t count = params ? rx_json_expect(&reader->types.json, params, RX_JSON_ARRAY)->count : 0;
    param_job *jobs = RX_NEW_ARRAY(reader->b.arena, param_job, count);
    RX_JSON_EACH (param, params) {
        jobs[param->index] = (param_job){reader, param, rx_json_get(param, "name"), is_entry};
        entry->signature_failed |= !try_param(&jobs[param->index], read_param);
    }
    end_params(reader, entry);
    for (size_t i = 0; i < count; i++)
        if (jobs[i].weight)
            try_param(&jobs[i], bind_weight);
}

static void read_output_names(rx_function_reader *reader, const rx_json *json,
                              const rx_node *result) {
    const rx_json_reader *form = &reader->types.json;
    size_t count = rx_json_expect(form, json, RX_JSON_ARRAY)->count;
    const rx_type *type = result->type;
    if (count != 1 && (type->kind != RX_TYPE_TUPLE || type->field_count != count))
        rx_json_fail(form, json, "`outputs` has %zu names, but the function returns %s", count,
                     rx_type_string(form->arena, type));
    const char **names = RX_NEW_ARRAY(form->arena, const char *, count);
    RX_JSON_EACH (name, json)
        names[name->index] = rx_json_expect_string(form, name);
    reader->b.function->output_names = names;
    reader->b.function->output_count = count;
}

/* What the columns of some outputs stand for: strings, or integers. */
static void read_output_keys(rx_function_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->types.json;
    rx_function *function = reader->b.function;
    rx_table outputs = {0};
    for (size_t i = 0; i < function->output_count; i++)
        rx_table_set(&outputs, form->arena, function->output_names[i], function->output_names[i]);
    RX_JSON_EACH (list, rx_json_expect(form, json, RX_JSON_OBJECT)) {
        const char *name = rx_table_get(&outputs, list->key);
        if (!name)
            rx_json_fail(form, list, "`outputs` has no name `%s`", list->key);
        bool has_strings = rx_json_is(rx_json_first(list), RX_JSON_STRING);
        rx_tensor keys =
            rx_json_read_elements(form, list, has_strings ? RX_DTYPE_STRING : RX_INT64);
        if (keys.rank != 1)
            rx_json_expected(form, list, "a list of strings or of integers");
        rx_table_set(&function->output_keys, form->arena, name,
                     RX_COPY_ARRAY(form->arena, rx_tensor, &keys, 1));
    }
}

static rx_node *select_outputs(rx_builder *b, const rx_read_options *options, rx_node *result) {
    rx_function *function = b->function;
    rx_table outputs = {0};
    for (size_t i = 0; i < function->output_count; i++)
        rx_table_set(&outputs, b->arena, function->output_names[i], &function->output_names[i]);
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, options->output_count);
    const char **names = RX_NEW_ARRAY(b->arena, const char *, options->output_count);
    for (size_t i = 0; i < options->output_count; i++) {
        const char *const *found = rx_table_get(&outputs, options->outputs[i]);
        if (!found) {

            rx_diagnostic *error =
                rx_complain(b, NULL, RX_CODE_UNKNOWN_VARIABLE, "the function has no output `%s`",
                            options->outputs[i]);
            rx_hint_nearest_key(b->diagnostics, error, options->outputs[i], &outputs);
            rx_abandon();
        }
        names[i] = *found;
        fields[i] = function->output_count == 1
                        ? result
                        : rx_build_get(b, result, found - function->output_names);
    }
    function->output_names = names;
    function->output_count = options->output_count;
    return options->output_count == 1
               ? fields[0]
               : rx_build_tuple(b, (rx_nodes){fields, options->output_count});
}

static void end_function(void *argument) {
    result_job *job = argument;
    rx_end_function(&job->reader->b, job->node);
}

static void check_function_keys(const rx_json_reader *form, const rx_json *json) {
    rx_json_expect(form, json, RX_JSON_OBJECT);
    const rx_json *pure = rx_json_given(json, "pure");
    rx_json_expect_object(form, json,
                          RX_KEYS("params", "body", "return", "return_struct_info", "pure",
                                  "outputs", "keys", "gradient", "ranges"),
                          "a function");
    if (pure)
        rx_json_expect_bool(form, pure);
}

/* The gradient pass checks the signature, at each call that it goes back through. */
static void read_gradient_name(rx_function_reader *reader, const rx_json *name) {
    const rx_json_reader *form = &reader->types.json;
    const char *wanted = rx_json_expect_string(form, name);
    const function_entry *entry = rx_table_get(&reader->module->entries, wanted);
    if (entry) {
        reader->b.function->gradient = entry->function->name;
        return;
    }
    rx_diagnostic *error =
        rx_json_complain(form, name, RX_CODE_UNKNOWN_FUNCTION,
                         "the module has no function `%s` to give the gradient", wanted);
    rx_hint_nearest_key(form->diagnostics, error, wanted, &reader->module->entries);
}

static int64_t read_range_end(const rx_json_reader *form, const rx_json *end, int64_t open) {
    return rx_json_is(end, RX_JSON_NULL) ? open : rx_json_expect_int(form, end);
}

/* A symbol that the parameters lack is passed over, since `shapes` may have replaced it. */
static void read_ranges(rx_function_reader *reader, const rx_json *ranges) {
    const rx_json_reader *form = &reader->types.json;
    RX_JSON_EACH (ends, rx_json_expect(form, ranges, RX_JSON_OBJECT)) {
        if (!rx_json_is(ends, RX_JSON_ARRAY) || ends->count != 2)
            rx_json_expected(form, ends, "the least and the greatest value, or null for either");
        rx_declared_range range = {rx_find_symbol(&reader->b, ends->key),
                                   read_range_end(form, ends->first, 0),
                                   read_range_end(form, ends->first->next, INT64_MAX)};
        if (range.low < 0 || range.low > range.high)
            rx_json_expected(form, ends, "a range from 0 up that has values");
        if (range.symbol && range.symbol->kind == RX_DIM_SYMBOL)
            RX_PUSH(reader->b.arena, &reader->b.function->ranges, range);
    }
}

static void read_loop_function(rx_function_reader *reader, function_entry *entry) {
    const rx_json_reader *form = &reader->types.json;
    const rx_json *kind = rx_json_get(entry->json, "kind");
    const char *what = "a loop-level function";
    if (strcmp(rx_json_expect_string(form, kind), "loops") != 0)
        rx_json_expected(form, kind, "\"loops\", or left out");
    rx_json_expect_object(form, entry->json, RX_KEYS("kind", "params", "body"), what);
    read_signature(reader, entry, false);
    if (!entry->signature_failed)
        rx_read_loops(&reader->b, form, rx_json_require(form, entry->json, "body", what));
}

static void read_function(void *argument) {
    function_entry *entry = argument;
    rx_module_reader *module = entry->module;
    const rx_read_options *options = module->options;
    rx_function_reader reader = {
        .types = {.json = {module->module->arena, module->diagnostics, entry->function->origin,
                           RX_CODE_INVALID_MODULE},
                  .b = &reader.b,
                  .variable = rx_read_variable},
        .b = rx_builder_for(module->module, entry->function, module->diagnostics),
        .module = module,
        .json = entry->json,
        .depth = &module->depth};
    reader.b.origin = entry->function->origin;
    if (rx_json_given(entry->json, "kind")) {
        read_loop_function(&reader, entry);
        return;
    }
    check_function_keys(&reader.types.json, entry->json);
    if (rx_json_given(entry->json, "gradient"))
        read_gradient_name(&reader, rx_json_get(entry->json, "gradient"));
    bool is_entry = options->entry && strcmp(options->entry, entry->function->name) == 0;
    read_signature(&reader, entry, is_entry);
    if (rx_json_given(entry->json, "ranges"))
        read_ranges(&reader, rx_json_get(entry->json, "ranges"));

    result_job result = {&reader, .node = rx_try_block(&reader, entry->json)};
    if (!result.node)
        return;
    if (rx_json_given(entry->json, "outputs"))
        read_output_names(&reader, rx_json_get(entry->json, "outputs"), result.node);
    if (rx_json_given(entry->json, "keys"))
        read_output_keys(&reader, rx_json_get(entry->json, "keys"));
    if (is_entry && options->output_count)
        result.node = select_outputs(&reader.b, options, result.node);
    rx_attempt_at(&reader, rx_json_get(entry->json, "return"), end_function, &result);
}

static void read_once(function_entry *entry) {
    if (entry->state != UNREAD)
        return;
    entry->state = READING;
    rx_attempt(entry->module->diagnostics, entry->function->origin, read_function, entry);
    entry->state = DONE;
}

rx_function *rx_read_callee(rx_function_reader *reader, const rx_json *name) {
    const rx_json_reader *form = &reader->types.json;
    const char *wanted = rx_json_expect_string(form, name);
    function_entry *entry = rx_table_get(&reader->module->entries, wanted);
    if (!entry) {
        rx_diagnostic *error = rx_json_complain(form, name, RX_CODE_UNKNOWN_FUNCTION,
                                                "the module has no function `%s`", wanted);
        rx_hint_nearest_key(form->diagnostics, error, wanted, &reader->module->entries);
        rx_abandon();
    }
    read_once(entry);
    if (entry->function->type && !entry->signature_failed)
        return entry->function;
    if (entry->state == READING && !entry->signature_failed) {
        rx_diagnostic *error =
            rx_json_complain(form, name, RX_CODE_MISSING_ANNOTATION,
                             "`%s` is recursive, so its result cannot be inferred", wanted);
        rx_hint(form->diagnostics, error, "give `%s` a `return_struct_info`", wanted);
        entry->signature_failed = true;
    }
    rx_abandon();
}

static void declare_function(rx_module_reader *reader, const rx_json *json, function_entry *entry) {
    rx_arena *arena = reader->module->arena;
    rx_origin *origin = RX_NEW(arena, rx_origin);
    *origin = rx_json_origin(json);
    origin->function = json->key;
    const rx_json *pure = rx_json_get(json, "pure");
    bool is_pure = !rx_json_is(pure, RX_JSON_BOOL) || rx_json_is_true(pure);
    *entry =
        (function_entry){reader, json, rx_add_function(reader->module, json->key, is_pure, origin)};
    rx_table_set(&reader->entries, arena, json->key, entry);
}

rx_module *rx_build_module(rx_arena *arena, const rx_json *tree, const rx_read_options *options,
                           rx_diagnostics *diagnostics) {
    rx_json_reader form = {arena, diagnostics, NULL, RX_CODE_INVALID_MODULE};
    rx_json_expect(&form, tree, RX_JSON_OBJECT);
    if (!rx_json_check_keys(&form, tree, RX_KEYS("functions", "format", "$schema"), "a module") &&
        !rx_json_get(tree, "functions"))
        rx_abandon();
    const rx_json *format = rx_json_given(tree, "format");
    if (format && rx_json_expect_int(&form, format) != 1)
        rx_json_expected(&form, format, "1, the only format that this release reads");
    const rx_json *functions = rx_json_require(&form, tree, "functions", "a module");
    rx_json_expect(&form, functions, RX_JSON_OBJECT);

    rx_module_reader reader = {rx_module_new(arena), options, diagnostics};
    function_entry *entries = RX_NEW_ARRAY(arena, function_entry, functions->count);
    RX_JSON_EACH (function, functions)
        declare_function(&reader, function, &entries[function->index]);
    for (size_t i = 0; i < functions->count; i++)
        read_once(&entries[i]);
    return reader.module;
}
