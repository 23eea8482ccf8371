/* Zeros that are joined to the data of a convolution become its padding. Models that come from
 * TensorFlow pad in this way, one axis after another. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/window.h"
#include "passes/optimizing/recognize.h"

/* A wider border could send the convolution to the reference kernel. */
#define MOST_PADDING 15

/* Whether it repeats one zero, before or after folding. */
static bool is_zeros(const rx_node *node) {
    node = rx_resolve(node);
    double value;
    if (node->kind == RX_NODE_OP)
        return (node->op->flags & RX_OP_VIEW) && rx_constant_number(node->args[0], &value) &&
               value == 0;
    if (node->kind != RX_NODE_CONST || !node->tensor->data || rx_tensor_count(node->tensor) == 0)
        return false;
    for (int axis = 0; axis < node->tensor->rank; axis++)
        if (node->tensor->strides[axis] != 0 && node->tensor->shape[axis] != 1)
            return false;
    return rx_load_double(node->type->dtype, node->tensor->data) == 0;
}

/* Adds the extent of `border` to `padding`, if it is absent or a narrow strip of zeros. */
static bool take_border(const rx_node *border, int axis, int64_t *padding) {
    if (!border)
        return true;
    const rx_dim *width = border->type->shape[axis];
    if (!is_zeros(border) || !rx_dim_is_int(width) || width->value > MOST_PADDING - *padding)
        return false;
    *padding += width->value;
    return true;
}

/* The convolution's window with the borders in its padding, if they can be there. */
static bool widen_window(const rx_match *m, rx_window *out) {
    int rank = m->root->type->rank, axis = rx_checked_axis(rx_hole_call(m, "padded"), "axis", rank);
    *out = rx_window_of(m->root, rank - 2);
    return axis >= 2 && take_border(rx_hole(m, "before"), axis, &out->pad_before[axis - 2]) &&
           take_border(rx_hole(m, "after"), axis, &out->pad_after[axis - 2]);
}

static bool borders_are_padding(const rx_match *m) {
    rx_window window;
    return rx_gives_floats(m) && widen_window(m, &window);
}

static rx_node *emit_padded_conv(const rx_match *m) {
    rx_window window;
    RX_ASSERT(widen_window(m, &window));
    int64_t *padding = RX_NEW_ARRAY(m->b->arena, int64_t, 2 * (size_t)window.rank);
    for (int axis = 0; axis < window.rank; axis++) {
        padding[axis] = window.pad_before[axis];
        padding[window.rank + axis] = window.pad_after[axis];
    }
    return rx_emit(m->b, "conv", RX_ARGS(rx_hole(m, "x"), rx_hole(m, "weight")),
                   RX_WITH({"padding", RX_INT_ARRAY(padding, 2 * (size_t)window.rank)},
                           {"strides", *rx_attr_of(m->root, "strides")},
                           {"dilation", *rx_attr_of(m->root, "dilation")},
                           {"groups", *rx_attr_of(m->root, "groups")},
                           {"out_dtype", *rx_attr_of(m->root, "out_dtype")}));
}

static const rx_rule rules[] = {
    {"conv(padded, weight)",
     RX_WHERE("padded = concat(tuple(before, x, after) or tuple(before, x) or tuple(x, after))"),
     borders_are_padding, .emit = emit_padded_conv, .repeats = true},
};

rx_rules rx_padding_rules = RX_RULES(rules);
