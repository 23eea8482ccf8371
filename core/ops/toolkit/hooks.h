/* Hooks for operators that keep the form of their first argument, or even its elements. */
#ifndef RX_OPS_TOOLKIT_HOOKS_H
#define RX_OPS_TOOLKIT_HOOKS_H

#include "ir/builder.h"

/* A tensor of the same shape and dtype. */
const rx_type *rx_infer_like_first(rx_builder *b, const rx_node *call);

/* Gives the first argument itself. */
rx_node *rx_legalize_unchanged(rx_builder *b, const rx_node *call);
/* For a primitive that takes rx_axis_params: the attribute `axis`, in the rank of the result. */
void rx_lower_axis(const rx_node *call, void *params);
/* For a result that holds the elements of the first argument, in the same order. */
rx_gradient_hook rx_identity_gradient;

#endif
