/* Zeros that are joined to the data of a convolution become its padding. Models that come from
 * TensorFlow pad in this way. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/window.h"
#include "passes/optimizing/patterns.h"

/* A wider border could send the convolution to the reference kernel. */
#define MOST_PADDING 15

/* Whether it repeats one zero, before or after folding. */
static bool is_zeros(const rx_node *node) {
    const rx_node *broadcast = rx_as_call(node, "broadcast_to");
    double value;
    if (broadcast)
        return rx_constant_number(broadcast->args[0], &value) && value == 0;
    node = rx_resolve(node);
    if (node->kind != RX_NODE_CONST || !node->tensor->data || rx_tensor_count(node->tensor) == 0)
        return false;
    for (int axis = 0; axis < node->tensor->rank; axis++)
        if (node->tensor->strides[axis] != 0 && node->tensor->shape[axis] != 1)
            return false;
    return rx_load_double(node->type->dtype, node->tensor->data) == 0;
}

/* Adds the extent of `border` to `padding`, if it is a narrow strip of zeros. */
static bool take_border(const rx_node *border, int axis, int64_t *padding) {
    const rx_dim *width = border->type->shape[axis];
    if (!is_zeros(border) || !rx_dim_is_int(width) || width->value > MOST_PADDING - *padding)
        return false;
    *padding += width->value;
    return true;
}

/* What `data` has between its zeros on one spatial axis, which join the window's padding; or NULL.
 */
static rx_node *inside_borders(const rx_node *data, rx_window *window) {
    const rx_node *concat = rx_as_call(data, "concat");
    const rx_node *tuple = concat ? rx_resolve(concat->args[0]) : NULL;
    if (!tuple || tuple->kind != RX_NODE_TUPLE || tuple->arg_count < 2)
        return NULL;
    int axis = rx_checked_axis(concat, "axis", data->type->rank);
    if (axis < 2)
        return NULL;
    rx_window wider = *window;
    size_t first = 0, last = tuple->arg_count - 1;
    first += take_border(tuple->args[first], axis, &wider.pad_before[axis - 2]);
    if (first < last)
        last -= take_border(tuple->args[last], axis, &wider.pad_after[axis - 2]);
    if (first < last)
        return NULL;
    *window = wider;
    return tuple->args[first];
}

rx_node *rx_recognize_padding(rx_builder *b, const rx_node *node) {
    if (!rx_as_call(node, "conv"))
        return NULL;
    rx_window window = rx_window_of(node, node->type->rank - 2);
    rx_node *data = node->args[0];
    for (rx_node *inner; (inner = inside_borders(data, &window)) != NULL;)
        data = inner;
    if (data == node->args[0])
        return NULL;
    int64_t *padding = RX_NEW_ARRAY(b->arena, int64_t, 2 * (size_t)window.rank);
    for (int axis = 0; axis < window.rank; axis++) {
        padding[axis] = window.pad_before[axis];
        padding[window.rank + axis] = window.pad_after[axis];
    }
    return rx_emit(b, "conv", RX_ARGS(data, node->args[1]),
                   RX_WITH({"padding", RX_INT_ARRAY(padding, 2 * (size_t)window.rank)},
                           {"strides", *rx_attr_of(node, "strides")},
                           {"dilation", *rx_attr_of(node, "dilation")},
                           {"groups", *rx_attr_of(node, "groups")},
                           {"out_dtype", *rx_attr_of(node, "out_dtype")}));
}
