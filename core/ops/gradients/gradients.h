/* The gradient hooks of the primitives. Each emits only differentiable operators, so that an
 * adjoint can be differentiated again. */
#ifndef RX_OPS_GRADIENTS_H
#define RX_OPS_GRADIENTS_H

#include "ir/builder.h"

rx_gradient_hook rx_map_gradient;

/* For a result that holds the elements of its first argument, in the same order. */
rx_gradient_hook rx_identity_gradient;
rx_gradient_hook rx_permute_gradient, rx_broadcast_gradient, rx_slice_gradient, rx_concat_gradient,
    rx_device_gradient;
rx_gradient_hook rx_take_gradient, rx_gather_elements_gradient, rx_gather_nd_gradient,
    rx_scatter_gradient;

rx_gradient_hook rx_reduction_gradient, rx_std_gradient, rx_scan_gradient, rx_softmax_gradient,
    rx_normalize_gradient;

rx_gradient_hook rx_matmul_gradient, rx_conv_gradient, rx_unfold_gradient, rx_overlap_add_gradient,
    rx_fourier_gradient;
rx_gradient_hook rx_attention_gradient, rx_var_len_gradient;

/* ---- What the hooks share ---- */

/* Sums `gradient` over the axes along which an operand of `type` was broadcast. */
rx_node *rx_unbroadcast(rx_builder *b, rx_node *gradient, const rx_type *type);
/* A tensor of that shape and dtype, filled with `value`. */
rx_node *rx_filled(rx_builder *b, const rx_type *type, double value);
rx_node *rx_reversed(rx_builder *b, rx_node *x, int axis);
/* Swaps the last two axes. */
rx_node *rx_transposed(rx_builder *b, rx_node *x);

#endif
