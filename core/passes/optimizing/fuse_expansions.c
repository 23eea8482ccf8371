/* Moves a pointwise convolution into the depthwise one that follows it. In an inverted residual
 * block, the tensor between them is the largest by far, and now never reaches memory. */
#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/window.h"
#include "passes/passes.h"
#include "passes/rules/rules.h"

/* The pointwise weights are read again for each row, so they must stay in the cache, and the row
 * must be long enough to fill the tiles of a product. */
#define MOST_POINTWISE_WEIGHTS 32768
#define LEAST_WIDTH 24

/* A float32 convolution over two axes, with constant weights. */
static bool is_plain_conv(const rx_node *node) {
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
    return rx_attr_int(conv, "groups") == 1 && rx_tensor_count(weight) <= MOST_POINTWISE_WEIGHTS &&
           (!rx_dim_is_int(width) || width->value >= LEAST_WIDTH);
}

static bool suits_the_kernel(const rx_match *m) {
    const rx_node *expansion = rx_hole_call(m, "expansion");
    return is_plain_conv(m->root) && is_depthwise(m->root) && is_plain_conv(expansion) &&
           is_expansion(expansion);
}

static rx_node *absorb_expansion(const rx_match *m) {
    m->root->args[0] = rx_hole_call(m, "expansion");
    rx_absorb_expansion(m->b, m->root);
    return m->root;
}

static const rx_rule rules[] = {
    {"conv(only(expansion), depthwise) or "
     "fused_conv(only(expansion), depthwise, optional(bias), optional(residual))",
     RX_WHERE("expansion = conv(x, pointwise) or fused_conv(x, pointwise, optional(shift))"),
     suits_the_kernel, .emit = absorb_expansion},
};

void rx_fuse_expansions(rx_module *module, rx_diagnostics *diagnostics) {
    static rx_rules table = RX_RULES(rules);
    rx_apply_rules(module, diagnostics, (rx_rules *[]){&table, NULL});
    rx_remove_dead_code(module);
}
