#include "ops/products/compact.h"

#include "ops/registry.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/window.h"
#include "runtime/primitives/compact.h"

enum { TOLERANT = 1 };

rx_node *rx_tolerant_matmul(rx_builder *b, rx_node *x, rx_node *weight) {
    rx_op *op = RX_COPY_ARRAY(b->arena, rx_op, rx_find_op("matmul"), 1);
    op->variant = TOLERANT;
    return rx_build_op(b, op, (rx_call_parts){.args = RX_ARGS(x, weight)});
}

bool rx_take_tolerance(rx_node *matmul) {
    if (matmul->op->variant != TOLERANT)
        return false;
    matmul->op = rx_find_op("matmul");
    return true;
}

/* Each call has an operator of its own, which carries the layout. */
typedef struct compact_op {
    rx_op op;
    rx_compact_layout layout;
    bool may_round;
    rx_window window;
} compact_op;

static const compact_op *compact_op_of(const rx_node *call) {
    return (const compact_op *)call->op;
}

/* Member by member, so that the padding stays zero. */
static void lower_compact(const rx_node *call, void *lowered) {
    rx_compact_params *params = lowered;
    const rx_compact_layout *layout = &compact_op_of(call)->layout;
    params->layout.format = layout->format;
    params->layout.depth = layout->depth;
    params->layout.columns = layout->columns;
    params->layout.block = layout->block;
    params->layout.has_zeros = layout->has_zeros;
    params->layout.has_offsets = layout->has_offsets;
    params->layout.zero = layout->zero;
    params->layout.tight_bits = layout->tight_bits;
    params->layout.factored = layout->factored;
    params->layout.has_palette = layout->has_palette;
    for (int i = 0; i < RX_PALETTE_SIZE; i++)
        params->layout.palette[i] = layout->palette[i];
    params->window.rank = compact_op_of(call)->window.rank;
    for (int axis = 0; axis < params->window.rank; axis++) {
        const rx_window *window = &compact_op_of(call)->window;
        params->window.size[axis] = window->size[axis];
        params->window.stride[axis] = window->stride[axis];
        params->window.dilation[axis] = window->dilation[axis];
        params->window.pad_before[axis] = window->pad_before[axis];
        params->window.pad_after[axis] = window->pad_after[axis];
    }
    params->may_round = compact_op_of(call)->may_round;
    if (rx_given_attr(call, "activation"))
        rx_lower_epilogue(call, &params->epilogue);
}

static const rx_type *infer_columns(rx_builder *b, const rx_node *call) {
    const rx_compact_layout *layout = &compact_op_of(call)->layout;
    const rx_type *indices = rx_arg(call, 1) ? call->args[1]->type : NULL;
    int rank = indices ? indices->rank : 1;
    rx_type *result = rx_tensor_type(b->arena, RX_FLOAT32, rank + 1, NULL);
    for (int axis = 0; axis < rank; axis++)
        result->shape[axis] = indices ? indices->shape[axis] : rx_int(b, layout->columns);
    result->shape[rank] = rx_int(b, layout->depth);
    return result;
}

static rx_node *emit_columns(rx_builder *b, const rx_compact *weights, rx_node *indices,
                             bool may_round) {
    static const rx_param params[] = {
        {"bytes", RX_TAKES_TENSOR}, {"indices", RX_TAKES_TENSOR, RX_INTEGERS, RX_OPTIONAL}, {0}};
    compact_op *op = RX_NEW(b->arena, compact_op);
    *op = (compact_op){{.name = "compact_take",
                        .params = params,
                        .flags = RX_OP_INTERNAL | RX_OP_NO_FOLD,
                        .infer = infer_columns,
                        .primitive = &rx_primitive_compact_columns,
                        .lower = lower_compact},
                       weights->layout,
                       may_round};
    rx_node *bytes = rx_build_const(b, &weights->bytes);
    return rx_build_op(b, &op->op, (rx_call_parts){.args = RX_ARGS(bytes, indices)});
}

rx_node *rx_compact_columns(rx_builder *b, const rx_compact *weights, rx_node *indices) {
    return emit_columns(b, weights, indices, false);
}

rx_node *rx_compact_matrix(rx_builder *b, const rx_compact *weights, bool may_round) {
    return rx_transposed(b, emit_columns(b, weights, NULL, may_round));
}

rx_node *rx_compact_filters(rx_builder *b, const rx_compact *weights, const rx_type *type) {
    int last = type->rank - 1;
    const rx_dim *shape[RX_MAX_RANK] = {type->shape[0]};
    for (int axis = 1; axis < last; axis++)
        shape[axis] = type->shape[axis + 1];
    shape[last] = type->shape[1];
    rx_node *filters = rx_reshape(b, emit_columns(b, weights, NULL, false), type->rank, shape);
    return rx_move_axis(b, filters, last, 1);
}

/* The first argument of a call of that primitive, or NULL. */
static const rx_node *operand_of(const rx_node *node, const rx_primitive *primitive) {
    node = node ? rx_resolve(node) : NULL;
    bool runs = node && node->kind == RX_NODE_OP && node->op->primitive == primitive;
    return runs ? rx_resolve(node->args[0]) : NULL;
}

static rx_window window_of(const rx_node *conv) {
    rx_window window = rx_window_of(conv, conv->type->rank - 2);
    for (int axis = 0; axis < window.rank; axis++)
        window.size[axis] = conv->args[1]->type->shape[2 + axis]->value;
    return window;
}

void rx_absorb_compact_weights(rx_builder *b, rx_node *call) {
    bool is_conv = call->op->primitive == &rx_primitive_conv;
    if (!is_conv && call->op->primitive != &rx_primitive_matmul)
        return;
    const rx_node *columns = operand_of(call->args[1], &rx_primitive_permute);
    if (is_conv)
        columns = operand_of(columns, &rx_primitive_reshape);
    if (!operand_of(columns, &rx_primitive_compact_columns) || rx_arg(columns, 1))
        return;
    compact_op *op = RX_COPY_ARRAY(b->arena, compact_op, compact_op_of(columns), 1);
    op->op =
        (rx_op){.name = is_conv ? "compact_conv" : "compact_matmul",
                .params = call->op->params,
                .attrs = call->op->attrs,
                .flags = RX_OP_INTERNAL | RX_OP_NO_FOLD,
                .primitive = is_conv ? &rx_primitive_compact_conv : &rx_primitive_compact_matmul,
                .lower = lower_compact};
    if (is_conv)
        op->window = window_of(call);
    call->op = &op->op;
    call->args[1] = columns->args[0];
}

const char *rx_compact_format_of(const rx_node *call) {
    bool is_compact = call->kind == RX_NODE_OP && call->op->lower == lower_compact;
    return is_compact ? rx_weight_formats[compact_op_of(call)->layout.format].name : NULL;
}
