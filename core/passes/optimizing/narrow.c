#include "passes/optimizing/narrow.h"

#include "ops/toolkit/axes.h"
#include "ops/toolkit/compose.h"

/* What is needed of a node: one of these, or the slice along axis `need - SLICED`. */
enum { NOTHING, WHOLE, SLICED };

typedef struct narrowing {
    rx_builder *b;
    rx_axis_slice slice;
    /* By node id. */
    int *needs;
    bool *varies;    /* it depends on a parameter */
    int **arg_axes;  /* of a call that is made again: the axis to slice of each argument, or -1 */
    rx_node **fresh; /* what it is made again as */
} narrowing;

static void need(narrowing *work, const rx_node *node, int what) {
    int *known = &work->needs[rx_resolve(node)->id];
    *known = *known == NOTHING || *known == what ? what : WHOLE;
}

static void need_arguments(void *argument, rx_node *node) {
    for (size_t i = 0; i < node->arg_count; i++)
        need(argument, node->args[i], WHOLE);
    for (size_t i = 0; i < rx_block_count(node); i++)
        need(argument, node->blocks[i]->result, WHOLE);
}

static void find_varying(narrowing *work, const rx_block *block) {
    for (size_t i = 0; i < block->params.count; i++)
        work->varies[block->params.items[i]->id] = true;
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        work->varies[node->id] = rx_block_count(node) > 0;
        for (size_t k = 0; k < node->arg_count; k++)
            work->varies[node->id] |= work->varies[node->args[k]->id];
    }
}

static bool is_reshape(const rx_node *call) {
    return call->op->axes.pattern == RX_AXES_RESHAPED;
}

/* The axis of argument `index` that becomes `axis`, or -1. */
static int source_axis(const rx_axis_labels *labels, size_t index, int axis) {
    for (int own = 0; own < rx_operand_rank(labels, index); own++)
        if (labels->of[index][own] == axis)
            return own;
    return -1;
}

/* NULL unless the call can be made on slices. Weights stay whole, since they are packed. */
static int *axes_to_slice(const narrowing *work, const rx_node *call, int axis) {
    if (call->kind != RX_NODE_OP || rx_has_effect(call) || call->sinfo_count)
        return NULL;
    rx_axis_labels labels = rx_label_axes(work->b, call);
    int *axes = RX_NEW_ARRAY(work->b->arena, int, call->arg_count);
    bool follows = false;
    for (size_t i = 0; i < call->arg_count; i++) {
        const rx_type *type = call->args[i]->type;
        axes[i] = source_axis(&labels, i, axis);
        if (type->kind == RX_TYPE_TUPLE || (type->kind == RX_TYPE_SHAPE && !is_reshape(call)))
            return NULL;
        if (axes[i] < 0)
            continue;
        bool is_weight = labels.combination && !work->varies[call->args[i]->id];
        if (is_weight || type->shape[axes[i]] != call->type->shape[axis])
            return NULL;
        follows = true;
    }
    return follows && !rx_has_axis(labels.whole, axis) ? axes : NULL;
}

static void pass_need_back(narrowing *work, rx_node *node) {
    int own = work->needs[node->id];
    if (node->kind == RX_NODE_ALIAS || (own == NOTHING && !rx_has_effect(node)))
        return;
    int *axes = own >= SLICED ? axes_to_slice(work, node, own - SLICED) : NULL;
    work->arg_axes[node->id] = axes;
    for (size_t i = 0; axes && i < node->arg_count; i++)
        need(work, node->args[i], axes[i] < 0 ? WHOLE : SLICED + axes[i]);
    if (axes)
        return;
    need_arguments(work, node);
    for (size_t i = 0; i < rx_block_count(node); i++)
        rx_walk_block(node->blocks[i], need_arguments, work);
}

static rx_node *slice_of(const narrowing *work, rx_node *x, int axis) {
    rx_node *fresh = work->fresh[rx_resolve(x)->id];
    const rx_axis_slice *slice = &work->slice;
    return fresh ? fresh : rx_slice(work->b, x, axis, slice->start, slice->count, slice->step);
}

static rx_node *call_on_slices(const narrowing *work, const rx_node *call) {
    rx_builder *b = work->b;
    const int *axes = work->arg_axes[call->id];
    rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, call->arg_count);
    b->origin = call->origin;
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = axes[i] < 0 ? call->args[i] : slice_of(work, call->args[i], axes[i]);
    if (!is_reshape(call))
        return rx_build_op(b, call->op,
                           (rx_call_parts){{args, call->arg_count}, rx_attrs_of(b->arena, call)});
    rx_type *type = rx_type_copy(b->arena, call->type);
    type->shape[work->needs[call->id] - SLICED] = work->slice.count;
    return rx_reshape(b, args[0], type->rank, type->shape);
}

rx_node *rx_narrow(rx_builder *b, rx_node *x, rx_axis_slice slice, rx_nodes others) {
    size_t ids = b->module->node_count, count = b->block->nodes.count;
    narrowing work = {.b = b,
                      .slice = slice,
                      .needs = RX_NEW_ARRAY(b->arena, int, ids),
                      .varies = RX_NEW_ARRAY(b->arena, bool, ids),
                      .arg_axes = RX_NEW_ARRAY(b->arena, int *, ids),
                      .fresh = RX_NEW_ARRAY(b->arena, rx_node *, ids)};
    find_varying(&work, b->block);
    need(&work, x, SLICED + slice.axis);
    for (size_t i = 0; i < others.count; i++)
        need(&work, others.items[i], WHOLE);
    for (size_t i = count; i-- > 0;)
        pass_need_back(&work, b->block->nodes.items[i]);

    const rx_origin *origin = b->origin;
    for (size_t i = 0; i < count; i++) {
        const rx_node *node = b->block->nodes.items[i];
        if (work.arg_axes[node->id])
            work.fresh[node->id] = call_on_slices(&work, node);
    }
    b->origin = origin;
    return slice_of(&work, x, slice.axis);
}
