/* The types that a file declares for what it computes. Exporters often leave them stale. */
#include "formats/onnx/import.h"

/* One stale annotation usually makes all that follow it stale too. */
enum { MOST_STALE_WARNINGS = 10 };

const rx_type *rx_onnx_declared_type(const onnx_scope *scope, const onnx_value_info *info) {
    if (!info || info->kind != ONNX_TENSOR || info->rank > RX_MAX_RANK)
        return NULL;
    rx_dtype dtype = rx_onnx_find_dtype(info->element_type);
    return dtype == RX_DTYPE_UNKNOWN ? NULL
                                     : rx_onnx_tensor_pattern(scope->importer, info, dtype, false);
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
    if (rx_type_is_closed(node->type) || is_graph_output(scope->graph, value->declared) ||
        importer->corrections.ignores_annotations)
        return node;
    importer->took_annotation = true;
    return rx_build_match_cast(b, node,
                               rx_tensor_type(b->arena, declared->dtype, declared->rank, NULL));
}

static bool uses_symbols(const rx_type *declared) {
    for (int axis = 0; axis < declared->rank; axis++)
        if (declared->shape[axis] && !rx_dim_is_int(declared->shape[axis]))
            return true;
    return false;
}

/* A fixed extent says nothing once the request has changed the shapes of the inputs. */
static const rx_type *still_claimed(const onnx_importer *importer, const rx_type *declared) {
    rx_type *claimed = rx_type_copy(importer->b->arena, declared);
    for (int axis = 0; importer->inputs_replaced && axis < declared->rank; axis++)
        if (declared->shape[axis] && rx_dim_is_int(declared->shape[axis]))
            claimed->shape[axis] = NULL;
    return claimed;
}

void rx_onnx_claim_output(onnx_scope *scope, const char *name, const rx_node *node) {
    const onnx_importer *importer = scope->importer;
    rx_builder *b = importer->b;
    const onnx_value *value = rx_onnx_local_value(scope, name);
    const rx_type *declared = rx_onnx_declared_type(scope, value->declared), *inferred = node->type;
    bool was_reported = declared && value->producer && !importer->inputs_replaced &&
                        inferred->kind == RX_TYPE_TENSOR && is_stale(declared, inferred);
    if (!declared || !uses_symbols(declared) || was_reported)
        return;
    bool has_rank = inferred->kind == RX_TYPE_TENSOR && rx_has_rank(inferred);
    rx_check claim = {rx_int(b, 0), has_rank ? RX_CODE_STALE_ANNOTATION : RX_CODE_UNCHECKED};
    const rx_type *claimed = still_claimed(importer, declared);
    if (has_rank)
        claim.condition = rx_extents_agree(b->dims, claimed, inferred);
    if (rx_cond_is_true(claim.condition))
        return;
    claim.message =
        rx_format(b->arena, "the file declares the output `%s` as %s, and it is %s", name,
                  rx_type_string(b->arena, declared), rx_type_string(b->arena, inferred));
    RX_PUSH(b->arena, &b->function->claims,
            (rx_claim){claim, rx_onnx_origin(scope, name, value->producer), node, claimed});
}
