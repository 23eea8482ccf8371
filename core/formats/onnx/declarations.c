/* The types that a file declares: those of its inputs, which bind the symbols, and its annotations
 * of other values, which exporters often leave stale. */
#include <ctype.h>

#include "formats/onnx/import.h"

/* One stale annotation usually makes all that follow it stale too. */
enum { MOST_STALE_WARNINGS = 10 };

typedef struct graph_input {
    onnx_scope *scope;
    const onnx_value_info *info;
    const rx_origin *origin;
    onnx_value *value;
    const rx_tensor *weight;
    const rx_type *replacement;
} graph_input;

/* ---- Dimension names ---- */

static void bind_dimension(onnx_importer *importer, const char *name, const rx_dim *dim) {
    rx_table_set(&importer->dimensions, importer->b->arena, name, dim);
}

typedef struct parse_job {
    onnx_importer *importer;
    const char *text;
    const rx_dim *result;
} parse_job;

static const rx_dim *resolve_bound(void *argument, const char *name) {
    const rx_dim *dim = rx_table_get(&((onnx_importer *)argument)->dimensions, name);
    if (!dim)
        rx_throw(RX_CODE_INVALID_DIMENSION, "no input has the dimension `%s`", name);
    return dim;
}

static void parse_dimension(void *argument) {
    parse_job *job = argument;
    job->result = rx_dim_parse(job->importer->b->dims, job->text, resolve_bound, job->importer);
}

/* What a name such as `past + 1` stands for, or NULL unless the inputs bind all its symbols. */
static const rx_dim *known_dimension(onnx_importer *importer, const char *name) {
    const rx_dim *dim = rx_table_get(&importer->dimensions, name);
    if (dim || !*name || rx_is_symbol_name(name))
        return dim;
    parse_job job = {importer, name};
    return rx_try(parse_dimension, &job) ? job.result : NULL;
}

static bool fits_name(char character) {
    return character == '_' || (isascii(character) && isalnum(character));
}

/* Names that differ stay different symbols, even where they differ only in what is replaced. */
static const rx_dim *symbol_for(onnx_importer *importer, const char *name) {
    rx_arena *arena = importer->b->arena;
    rx_text text = {.arena = arena};
    for (const char *at = name; *at; at++) {
        if (fits_name(*at))
            rx_text_append(&text, at, 1);
        else if (at == name || fits_name(at[-1]))
            rx_text_add(&text, "_");
    }
    const char *base = rx_text_string(&text);
    if (!rx_is_symbol_name(base))
        base = rx_format(arena, "dim_%s", base);
    const char *spelling = base;
    while (rx_table_get(&importer->dimensions, spelling))
        spelling = rx_format(arena, "%s_%zu", base, ++importer->renamed + 1);
    const rx_dim *symbol = rx_symbol(importer->b, spelling, 0);
    bind_dimension(importer, spelling, symbol);
    bind_dimension(importer, name, symbol);
    return symbol;
}

/* NULL leaves the dimension open. Only an input may bring a `new_symbol`. */
static const rx_dim *declared_dim(onnx_importer *importer, onnx_dimension declared,
                                  bool new_symbol) {
    if (declared.value >= 0)
        return rx_int(importer->b, declared.value);
    if (!*declared.name || strcmp(declared.name, "?") == 0)
        return NULL;
    const rx_dim *dim = known_dimension(importer, declared.name);
    if (dim)
        return rx_dim_is_int(dim) && dim->value < 0 ? NULL : dim;
    return new_symbol ? symbol_for(importer, declared.name) : NULL;
}

static const rx_type *tensor_pattern(onnx_importer *importer, const onnx_value_info *info,
                                     rx_dtype dtype, bool new_symbols) {
    int rank = info->has_shape ? (int)info->rank : RX_UNKNOWN_RANK;
    rx_type *type = rx_tensor_type(importer->b->arena, dtype, rank, NULL);
    for (int axis = 0; axis < rank; axis++)
        type->shape[axis] = declared_dim(importer, info->shape[axis], new_symbols);
    return type;
}

/* ---- Inputs ---- */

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
        if (dim && dim->kind == RX_DIM_SYMBOL)
            bind_dimension(importer, dim->name, dim);
    }
    for (size_t axis = 0; !replacement && !input->weight && axis < input->info->rank; axis++) {
        const char *name = input->info->shape[axis].name;
        if (rx_is_symbol_name(name))
            bind_dimension(importer, name, rx_symbol(importer->b, name, 0));
    }
}

static const rx_type *input_pattern(onnx_importer *importer, const onnx_value_info *info) {
    rx_builder *b = importer->b;
    if (info->kind == ONNX_MAP)
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "input `%s` is a map, which is not supported",
                info->name);
    if (info->kind == ONNX_SEQUENCE || info->kind == ONNX_OPTIONAL)
        return rx_object_type();
    if (info->rank > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "input `%s` has more than %d axes", info->name,
                RX_MAX_RANK);
    rx_dtype dtype = RX_DTYPE_UNKNOWN;
    if (info->element_type != 0)
        dtype = rx_onnx_dtype(info->element_type, rx_format(b->arena, "input `%s`", info->name));
    return tensor_pattern(importer, info, dtype, true);
}

static void add_parameter(void *argument) {
    const graph_input *input = argument;
    onnx_importer *importer = input->scope->importer;
    const rx_type *pattern =
        input->replacement ? input->replacement : input_pattern(importer, input->info);
    input->value->node = rx_add_param(importer->b, input->info->name, pattern);
}

static void add_weight(void *argument) {
    const graph_input *input = argument;
    rx_onnx_define(input->scope, input->value,
                   rx_build_const(input->scope->importer->b, input->weight));
}

void rx_onnx_import_inputs(onnx_scope *scope) {
    rx_builder *b = scope->importer->b;
    const onnx_graph *graph = scope->graph;
    rx_table initializers = {0};
    for (size_t i = 0; i < graph->initializer_count; i++)
        rx_table_set(&initializers, b->arena, graph->initializers[i].name, graph);

    RX_VECTOR(graph_input) inputs = {0};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const onnx_value_info *info = &graph->inputs.items[i];
        if (rx_table_get(&initializers, info->name))
            continue;
        graph_input input = {scope, info, rx_onnx_origin(scope, info->name, NULL)};
        input.value = rx_onnx_declare(scope, info->name, NULL);
        if (!input.value || !rx_build_attempt(b, input.origin, ask_request, &input))
            continue;
        bind_plain_names(scope->importer, &input);
        RX_PUSH(b->arena, &inputs, input);
    }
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

/* ---- Annotations ---- */

const rx_type *rx_onnx_declared_type(const onnx_scope *scope, const onnx_value_info *info) {
    if (!info || info->kind != ONNX_TENSOR || info->rank > RX_MAX_RANK)
        return NULL;
    rx_dtype dtype = rx_onnx_find_dtype(info->element_type);
    return dtype == RX_DTYPE_UNKNOWN ? NULL : tensor_pattern(scope->importer, info, dtype, false);
}

static bool dims_disagree(const rx_dim *declared, const rx_dim *inferred) {
    if (!declared || declared == inferred || inferred->flags & RX_SYMBOL_FRESH)
        return false;
    /* An input was made dynamic after the export, and the annotation kept the old extent. */
    if (rx_dim_is_int(declared) && inferred->kind == RX_DIM_SYMBOL)
        return true;
    return rx_cond_is_false(rx_cond_eq(declared, inferred));
}

static bool is_stale(const rx_type *declared, const rx_type *inferred) {
    if (inferred->dtype != RX_DTYPE_UNKNOWN && inferred->dtype != declared->dtype)
        return true;
    if (!rx_has_rank(declared) || !rx_has_rank(inferred))
        return false;
    bool stale = declared->rank != inferred->rank;
    for (int axis = 0; !stale && axis < declared->rank; axis++)
        stale = dims_disagree(declared->shape[axis], inferred->shape[axis]);
    return stale;
}

static bool is_graph_output(const onnx_graph *graph, const onnx_value_info *info) {
    uintptr_t offset = (uintptr_t)info - (uintptr_t)graph->outputs.items;
    return offset < graph->outputs.count * sizeof *info;
}

rx_node *rx_onnx_apply_annotation(onnx_scope *scope, const onnx_value *value, rx_node *node) {
    onnx_importer *importer = scope->importer;
    rx_builder *b = importer->b;
    const rx_type *declared = rx_onnx_declared_type(scope, value->declared);
    if (!declared || node->type->kind != RX_TYPE_TENSOR || importer->inputs_replaced)
        return node;
    /* Subgraphs are often annotated for one pass through them, so only the main graph is judged. */
    if (is_stale(declared, node->type)) {
        if (scope == importer->main && importer->stale_count++ < MOST_STALE_WARNINGS)
            rx_report(b->diagnostics, rx_onnx_origin(scope, value->name, value->producer), NULL,
                      RX_CODE_STALE_ANNOTATION,
                      "the file declares `%s` as %s, but it is %s; the declaration is ignored",
                      value->name, rx_type_string(b->arena, declared),
                      rx_type_string(b->arena, node->type))
                ->severity = RX_WARNING;
        return node;
    }
    /* With a rank, what follows need not be postponed. Nothing follows an output. */
    if (rx_type_is_closed(node->type) || is_graph_output(scope->graph, value->declared))
        return node;
    return rx_build_match_cast(b, node,
                               rx_tensor_type(b->arena, declared->dtype, declared->rank, NULL));
}
