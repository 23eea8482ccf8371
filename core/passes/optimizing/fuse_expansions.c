/* Moves a pointwise convolution into the depthwise one that follows it. In an inverted residual
 * block, the tensor between them is the largest by far, and now never reaches memory. */
#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/window.h"
#include "passes/optimizing/patterns.h"
#include "passes/passes.h"

/* The pointwise weights are read again for each row, so they must stay in the cache, and the row
 * must be long enough to fill the tiles of a product. */
#define MOST_POINTWISE_WEIGHTS 32768
#define LEAST_WIDTH 24

/* A float32 convolution over two axes, with constant weights. */
static bool is_plain_conv(const rx_node *node) {
    if (!rx_as_call(node, "conv") && !rx_as_call(node, rx_fused_conv.name))
        return false;
    const rx_node *weight = node->args[1];
    return node->type->rank == 4 && node->type->dtype == RX_FLOAT32 &&
           weight->type->dtype == RX_FLOAT32 && weight->kind == RX_NODE_CONST &&
           weight->tensor->data && rx_tensor_count(weight->tensor) > 0;
}

static bool is_depthwise(const rx_node *conv) {
    const rx_tensor *weight = conv->args[1]->tensor;
    return weight->shape[1] == 1 && weight->shape[0] == rx_attr_int(conv, "groups") &&
           rx_window_of(conv, 2).dilation[0] == 1;
}

static bool is_expansion(const rx_node *conv) {
    const rx_tensor *weight = conv->args[1]->tensor;
    const rx_dim *width = conv->type->shape[3];
    rx_window window = rx_window_of(conv, 2);
    for (int axis = 0; axis < 2; axis++)
        if (weight->shape[2 + axis] != 1 || window.stride[axis] != 1 || window.pad_before[axis] ||
            window.pad_after[axis])
            return false;
    return rx_attr_int(conv, "groups") == 1 && !rx_arg(conv, RX_EPILOGUE_RESIDUAL) &&
           rx_tensor_count(weight) <= MOST_POINTWISE_WEIGHTS &&
           (!rx_dim_is_int(width) || width->value >= LEAST_WIDTH);
}

static void fuse_node(rx_builder *b, void *uses, rx_node *node) {
    if (node->kind == RX_NODE_OP && is_plain_conv(node) && is_depthwise(node) &&
        rx_is_only_use(uses, b, node->args[0]) && is_plain_conv(node->args[0]) &&
        is_expansion(node->args[0]))
        rx_absorb_expansion(b, node);
}

void rx_fuse_expansions(rx_module *module, rx_diagnostics *diagnostics) {
    rx_uses uses = rx_count_uses(module);
    rx_rewrite_module(module, diagnostics, fuse_node, &uses);
    rx_remove_dead_code(module);
}
