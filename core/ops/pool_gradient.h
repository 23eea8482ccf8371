/* What the backward pooling operators and the gradient of the primitive share. */
#ifndef RX_OPS_POOL_GRADIENT_H
#define RX_OPS_POOL_GRADIENT_H

#include "ir/builder.h"

/* Emits the primitive `pool` with the window attributes of `call`. */
rx_node *rx_pool_like(rx_builder *b, const rx_node *call, const char *mode, rx_node *data);
/* The gradient for `data` of such a call. Both tensors are in the standard layout. */
rx_node *rx_pool_gradient(rx_builder *b, const rx_node *call, const char *mode, rx_node *data,
                          rx_node *output_grad);

#endif
