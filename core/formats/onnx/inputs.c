/* The inputs of the main graph, which become parameters and bind the symbols. */
#include "formats/onnx/import.h"

typedef struct graph_input {
    onnx_scope *scope;
    const onnx_value_info *info;
    const rx_origin *origin;
    onnx_value *value;
    const rx_tensor *weight;
    const rx_type *replacement;
} graph_input;

static void ask_request(void *argument) {
    graph_input *input = argument;
    onnx_importer *importer = input->scope->importer;
    const rx_read_options *options = importer->options;
    if (options->weight)
        input->weight = options->weight(options->argument, input->info->name);
    if (options->param_type && !input->weight)
        input->replacement = options->param_type(options->argument, importer->b, input->info->name);
    importer->inputs_replaced |= input->replacement != NULL;
}

static void bind_plain_names(onnx_importer *importer, const graph_input *input) {
    const rx_type *replacement = input->replacement;
    for (int axis = 0; replacement && replacement->shape && axis < replacement->rank; axis++) {
        const rx_dim *dim = replacement->shape[axis];
        if (!dim || dim->kind != RX_DIM_SYMBOL)
            continue;
        rx_onnx_bind_dimension(importer, dim->name, dim);
        rx_table_set_address(&importer->placed, importer->b->arena, dim, dim);
    }
    for (size_t axis = 0; !replacement && !input->weight && axis < input->info->rank; axis++) {
        const char *name = input->info->shape[axis].name;
        if (rx_is_symbol_name(name) && rx_onnx_is_dimension_name(name))
            rx_onnx_bind_dimension(importer, name, rx_symbol(importer->b, name, 0));
    }
}

/* A tuple of the keys and the values. */
static const rx_type *map_pattern(onnx_importer *importer, const onnx_value_info *info) {
    rx_arena *arena = importer->b->arena;
    const char *owner = rx_format(arena, "the map `%s`", info->name);
    const rx_dim *size = rx_onnx_new_symbol(importer, rx_format(arena, "%s_size", info->name));
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, 2);
    fields[0] = rx_tensor_type(arena, rx_onnx_dtype(info->key_type, owner), 1, &size);
    fields[1] = rx_tensor_type(arena, rx_onnx_dtype(info->element_type, owner), 1, &size);
    return rx_tuple_type(arena, fields, 2);
}

static const rx_type *input_pattern(onnx_importer *importer, const onnx_value_info *info) {
    rx_builder *b = importer->b;
    if (info->kind == ONNX_MAP)
        return map_pattern(importer, info);
    if (info->kind == ONNX_SEQUENCE || info->kind == ONNX_OPTIONAL)
        return rx_object_type();
    if (info->rank > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "input `%s` has more than %d axes", info->name,
                RX_MAX_RANK);
    rx_dtype dtype = RX_DTYPE_UNKNOWN;
    if (info->element_type != 0)
        dtype = rx_onnx_dtype(info->element_type, rx_format(b->arena, "input `%s`", info->name));
    return rx_onnx_tensor_pattern(importer, info, dtype, true);
}

/* The first axis to have a name brings its symbol, and any other is tied to that one. */
static bool is_tied(onnx_importer *importer, onnx_dimension declared, const rx_dim *dim) {
    if (!dim || declared.value >= 0)
        return false;
    if (dim->kind != RX_DIM_SYMBOL || rx_table_get_address(&importer->placed, dim))
        return true;
    rx_table_set_address(&importer->placed, importer->b->arena, dim, dim);
    return false;
}

/* Lists the tied axes, and frees in `pattern` those whose names have proved wrong. */
static void note_named_axes(onnx_importer *importer, const onnx_value_info *info,
                            rx_type *pattern) {
    rx_builder *b = importer->b;
    const rx_corrections *corrections = &importer->corrections;
    for (int axis = 0; axis < pattern->rank; axis++) {
        rx_named_axis tied = {.axis = axis, .named = pattern->shape[axis]};
        if (!is_tied(importer, info->shape[axis], tied.named))
            continue;
        bool is_wrong =
            corrections->ignores_names ||
            (corrections->misnamed.count > 0 &&
             rx_table_get(&corrections->misnamed, rx_axis_key(b->arena, info->name, axis)));
        if (is_wrong || tied.named->kind != RX_DIM_SYMBOL)
            tied.own =
                rx_onnx_new_symbol(importer, rx_format(b->arena, "%s_dim%d", info->name, axis));
        pattern->shape[axis] = is_wrong ? tied.own : tied.named;
        RX_PUSH(b->arena, &b->function->named_axes, tied);
    }
}

static void add_parameter(void *argument) {
    const graph_input *input = argument;
    onnx_importer *importer = input->scope->importer;
    rx_builder *b = importer->b;
    size_t first_tied = b->function->named_axes.count;
    const rx_type *pattern = input->replacement;
    if (!pattern) {
        rx_type *declared = rx_type_copy(b->arena, input_pattern(importer, input->info));
        note_named_axes(importer, input->info, declared);
        pattern = declared;
    }
    input->value->node = rx_add_param(b, input->info->name, pattern);
    for (size_t i = first_tied; i < b->function->named_axes.count; i++)
        b->function->named_axes.items[i].param = input->value->node;
}

static void add_weight(void *argument) {
    const graph_input *input = argument;
    rx_onnx_define(input->scope, input->value,
                   rx_build_const(input->scope->importer->b, input->weight));
}

typedef RX_VECTOR(graph_input) input_list;

static void declare_input(onnx_scope *scope, const onnx_value_info *info, input_list *inputs) {
    rx_builder *b = scope->importer->b;
    graph_input input = {scope, info, rx_onnx_origin(scope, info->name, NULL)};
    input.value = rx_onnx_declare(scope, info->name, NULL);
    if (!input.value || !rx_build_attempt(b, input.origin, ask_request, &input))
        return;
    bind_plain_names(scope->importer, &input);
    RX_PUSH(b->arena, inputs, input);
}

/* One with an initializer is a constant unless a run gives it. Then it comes last, so that the
 * others keep their positions. */
static input_list declare_inputs(onnx_scope *scope) {
    rx_builder *b = scope->importer->b;
    const onnx_graph *graph = scope->graph;
    rx_table initializers = {0};
    for (size_t i = 0; i < graph->initializer_count; i++)
        rx_table_set(&initializers, b->arena, graph->initializers[i].name, graph);

    input_list inputs = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const onnx_value_info *info = &graph->inputs.items[i];
        if (rx_table_get(&initializers, info->name))
            rx_table_set(&b->function->defaults, b->arena, info->name, info);
        else
            declare_input(scope, info, &inputs);
    }
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const onnx_value_info *info = &graph->inputs.items[i];
        if (rx_table_get(&scope->importer->corrections.overridden, info->name))
            declare_input(scope, info, &inputs);
    }
    return inputs;
}

void rx_onnx_import_inputs(onnx_scope *scope) {
    rx_builder *b = scope->importer->b;
    input_list inputs = declare_inputs(scope);
    for (size_t i = 0; i < inputs.count; i++) {
        if (!inputs.items[i].weight)
            rx_build_attempt(b, inputs.items[i].origin, add_parameter, &inputs.items[i]);
    }
    rx_end_params(b, NULL);
    for (size_t i = 0; i < inputs.count; i++) {
        if (inputs.items[i].weight)
            rx_build_attempt(b, inputs.items[i].origin, add_weight, &inputs.items[i]);
    }
}
