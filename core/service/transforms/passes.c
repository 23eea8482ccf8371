#include "service/transforms/passes.h"

#include <string.h>

#include "formats/json/writer.h"
#include "ops/registry.h"
#include "passes/passes.h"

/* The items of a value that is one string or an array. */
static const rx_json *first_item(const rx_json *value) {
    return value->kind == RX_JSON_STRING ? value : rx_json_first(value);
}

static const rx_json *next_item(const rx_json *value, const rx_json *item) {
    return item == value ? NULL : rx_json_next(item);
}

/* What a pass is applied to. */
typedef struct subject {
    const rx_call_space *space;
    rx_model *model;
} subject;

typedef struct pass_option {
    const char *name, *doc;
} pass_option;

typedef struct pass {
    const char *name, *doc;
    /* `request` is the pass's item of `passes`; its keys have been checked. */
    void (*apply)(const subject *on, const rx_json_reader *reader, const rx_json *request);
    pass_option options[4]; /* ends with a NULL name */
} pass;

/* ---- gradient ---- */

static rx_function *chosen_function(const subject *on, const rx_json_reader *reader,
                                    const rx_json *name) {
    if (!name) {
        rx_require_entry(on->space, on->model);
        return on->model->entry;
    }
    const rx_module *module = on->model->module;
    const char *wanted = rx_json_expect_string(reader, name);
    rx_function *function = rx_find_function(module, wanted);
    if (function && function->body.result)
        return function;
    rx_diagnostic *error = rx_json_complain(reader, name, RX_CODE_UNKNOWN_FUNCTION,
                                            "the module has no function `%s` of operators", wanted);
    rx_hint_nearest_key(reader->diagnostics, error, wanted, &module->functions_by_name);
    rx_abandon();
}

/* The parameters and the named constants. */
static rx_table variables_of(rx_arena *arena, const rx_function *function) {
    rx_table variables = {0};
    const rx_block *body = &function->body;
    for (size_t i = 0; i < body->params.count; i++)
        rx_table_set(&variables, arena, body->params.items[i]->name, body->params.items[i]);
    for (size_t i = 0; i < body->nodes.count; i++)
        if (body->nodes.items[i]->name && body->nodes.items[i]->kind == RX_NODE_CONST)
            rx_table_set(&variables, arena, body->nodes.items[i]->name, body->nodes.items[i]);
    return variables;
}

static rx_node_list named_variables(const rx_json_reader *reader, const rx_function *function,
                                    const rx_json *names) {
    rx_table variables = variables_of(reader->arena, function);
    rx_node_list found = {0};
    if (names->kind != RX_JSON_STRING)
        rx_json_expect(reader, names, RX_JSON_ARRAY);
    for (const rx_json *item = first_item(names); item; item = next_item(names, item)) {
        const char *name = rx_json_expect_string(reader, item);
        rx_node *node = rx_table_get(&variables, name);
        if (!node) {
            rx_diagnostic *error =
                rx_json_complain(reader, item, RX_CODE_UNKNOWN_VARIABLE,
                                 "`%s` has no parameter or constant `%s`", function->name, name);
            rx_hint_nearest_key(reader->diagnostics, error, name, &variables);
        } else if (!rx_has_gradient(node->type)) {
            rx_json_complain(reader, item, RX_CODE_NOT_DIFFERENTIABLE,
                             "`%s` is %s, and only floats have gradients", name,
                             rx_type_string(reader->arena, node->type));
        }
        RX_PUSH(reader->arena, &found, node);
    }
    return found;
}

static void apply_gradient(const subject *on, const rx_json_reader *reader,
                           const rx_json *request) {
    const rx_function *function = chosen_function(on, reader, rx_json_given(request, "function"));
    const rx_json *names = rx_json_given(request, "wrt");
    const rx_node_list *params = &function->body.params;
    rx_node_list wrt = names ? named_variables(reader, function, names) : (rx_node_list){0};
    for (size_t i = 0; !names && i < params->count; i++)
        if (rx_has_gradient(params->items[i]->type))
            RX_PUSH(reader->arena, &wrt, params->items[i]);
    rx_stop_on_error(on->space);
    rx_add_adjoint(on->model->module, function, (rx_nodes){wrt.items, wrt.count},
                   on->space->diagnostics);
}

/* ---- convert_layout ---- */

static const rx_op *operator_with_layout(const rx_json_reader *reader, const rx_json *member) {
    const rx_op *op = rx_find_op(member->key);
    if (op && rx_op_names_layout(op))
        return op;
    rx_diagnostic *error = rx_json_complain(
        reader, member, reader->code, "`%s` is no operator with a layout to choose", member->key);
    rx_json_point_at_key(reader, member, error);
    rx_suggestion nearest = {.wanted = member->key};
    for (size_t i = 0; i < rx_op_count(); i++)
        if (rx_op_names_layout(rx_op_at(i)))
            rx_suggest(&nearest, rx_op_at(i)->name);
    rx_hint_nearest(reader->diagnostics, error, &nearest);
    rx_abandon();
}

static const rx_wanted_layouts *read_layouts(const rx_json_reader *reader, const rx_json *member) {
    const rx_op *op = operator_with_layout(reader, member);
    rx_wanted_layouts *layouts = RX_NEW(reader->arena, rx_wanted_layouts);
    const char **slots[3] = {&layouts->data};
    size_t most = 1, count = 0;
    if (rx_op_attr_index(op, "kernel_layout") >= 0)
        slots[most++] = &layouts->kernel;
    if (rx_op_attr_index(op, "out_layout") >= 0)
        slots[most++] = &layouts->out;
    if (member->kind != RX_JSON_STRING &&
        (member->kind != RX_JSON_ARRAY || member->count < 1 || member->count > most))
        rx_json_expected(reader, member,
                         rx_format(reader->arena, "the layout of the data%s%s",
                                   most == 3 ? ", then if need be the weight's" : "",
                                   most > 1 ? " and the result's" : ""));
    for (const rx_json *item = first_item(member); item; item = next_item(member, item)) {
        RX_ASSERT(count < most);
        *slots[count++] = rx_json_expect_string(reader, item);
    }
    return layouts;
}

static void apply_layouts(const subject *on, const rx_json_reader *reader, const rx_json *request) {
    const rx_json *layouts =
        rx_json_require(reader, request, "layouts", "the pass `convert_layout`");
    rx_table wanted = {0};
    RX_JSON_EACH (member, rx_json_expect(reader, layouts, RX_JSON_OBJECT))
        rx_table_set(&wanted, reader->arena, member->key, read_layouts(reader, member));
    rx_convert_layouts(on->model->module, &wanted, on->space->diagnostics);
}

/* ---- The others ---- */

static void apply_fold(const subject *on, const rx_json_reader *reader, const rx_json *request) {
    (void)reader;
    (void)request;
    rx_legalize_constant_calls(on->model->module, on->space->diagnostics);
    rx_fold_constants(on->model->module, on->model->arena, on->space->diagnostics, on->space->cpu);
    rx_remove_dead_code(on->model->module);
}

static void apply_fuse(const subject *on, const rx_json_reader *reader, const rx_json *request) {
    (void)reader;
    (void)request;
    rx_legalize(on->model->module, on->space->diagnostics, 0);
    rx_fuse_maps(on->model->module, on->space->diagnostics);
}

static void apply_dead_code(const subject *on, const rx_json_reader *reader,
                            const rx_json *request) {
    (void)reader;
    (void)request;
    rx_remove_dead_code(on->model->module);
}

static void apply_shard(const subject *on, const rx_json_reader *reader, const rx_json *request) {
    rx_function *entry = chosen_function(on, reader, rx_json_given(request, "function"));
    rx_shard(on->model->module, entry, on->space->diagnostics);
}

static const pass passes[] = {
    {"gradient",
     "Adds NAME_adjoint, which returns (value, (gradients...)), for a function that returns a "
     "scalar.",
     apply_gradient,
     {{"function", "The function; by default, that of the request."},
      {"wrt", "Names of parameters or constants; by default, every float parameter."}}},
    {"shard",
     "Propagates sharding, and gives the function that each rank runs, with collectives.",
     apply_shard,
     {{"function", "The one whose dtensors become parts; by default, that of the request."}}},
    {"convert_layout",
     "Moves operators to other layouts, and carries those through the operators after them.",
     apply_layouts,
     {{"layouts", "For each operator, the layouts of its data, weight and result: {\"nn.conv2d\": "
                  "[\"NHWC\", \"OHWI\"]}."}}},
    {"fold", "Replaces calls on constants by their results.", apply_fold},
    {"fuse", "Legalizes, and merges elementwise maps.", apply_fuse},
    {"remove_dead_code", "Removes the bindings that are unused and have no effect.",
     apply_dead_code},
};

/* ---- Applying them ---- */

/* An item of `passes` is a name, or an object with a name and options. */
static const pass *read_pass(const rx_json_reader *reader, const rx_json *request) {
    const rx_json *name = request;
    if (request->kind != RX_JSON_STRING)
        name = rx_json_require(reader, rx_json_expect(reader, request, RX_JSON_OBJECT), "name",
                               "a pass");
    rx_suggestion nearest = {.wanted = rx_json_expect_string(reader, name)};
    for (const pass *p = passes; p < passes + RX_COUNT_OF(passes); p++) {
        rx_suggest(&nearest, p->name);
        if (strcmp(p->name, nearest.wanted) != 0)
            continue;
        const char *keys[1 + RX_COUNT_OF(p->options)] = {"name"};
        for (size_t i = 0; p->options[i].name; i++)
            keys[1 + i] = p->options[i].name;
        if (name != request)
            rx_json_expect_object(reader, request, keys,
                                  rx_format(reader->arena, "the pass `%s`", p->name));
        return p;
    }
    rx_diagnostic *error =
        rx_json_complain(reader, name, reader->code, "there is no pass `%s`", nearest.wanted);
    if (!rx_hint_nearest(reader->diagnostics, error, &nearest))
        error->hint = "GET /v1/passes lists them";
    rx_abandon();
}

void rx_check_passes(const rx_call_space *space, const rx_json *requests) {
    rx_json_reader reader = rx_reader_in(space, RX_CODE_INVALID_REQUEST);
    if (requests->kind != RX_JSON_STRING)
        rx_json_expect(&reader, requests, RX_JSON_ARRAY);
    for (const rx_json *request = first_item(requests); request;
         request = next_item(requests, request))
        read_pass(&reader, request);
}

void rx_apply_passes(const rx_call_space *space, rx_model *model, const rx_json *requests) {
    rx_json_reader reader = {model->arena, space->diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    for (const rx_json *request = first_item(requests); request;
         request = next_item(requests, request)) {
        rx_stop_on_error(space);
        read_pass(&reader, request)->apply(&(subject){space, model}, &reader, request);
        rx_verify(model->module);
    }
}

/* ---- Listing them ---- */

static void open_described(rx_text *out, const char *name, const char *doc) {
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", name);
    rx_json_string_member(out, "doc", doc);
}

void rx_put_passes(rx_text *out) {
    rx_json_open_member(out, "passes", '[');
    for (const pass *p = passes; p < passes + RX_COUNT_OF(passes); p++) {
        open_described(out, p->name, p->doc);
        rx_json_open_member(out, "options", '[');
        for (const pass_option *option = p->options; option->name; option++) {
            open_described(out, option->name, option->doc);
            rx_json_close(out, '}');
        }
        rx_json_close(out, ']');
        rx_json_close(out, '}');
    }
    rx_json_close(out, ']');
}

void rx_print_passes(rx_text *out) {
    for (const pass *p = passes; p < passes + RX_COUNT_OF(passes); p++) {
        rx_text_printf(out, "%s\n    %s\n", p->name, p->doc);
        for (const pass_option *option = p->options; option->name; option++)
            rx_text_printf(out, "    %s: %s\n", option->name, option->doc);
    }
}
