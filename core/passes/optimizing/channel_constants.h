/* The arithmetic of folding a batch norm into a product: its scale goes into the weights and its
 * shift into the bias. That changes the program's order, so it is done only where the constants
 * show that no more than the last digits can change. All tensors here are float32. */
#ifndef RX_PASSES_OPTIMIZING_CHANNEL_CONSTANTS_H
#define RX_PASSES_OPTIMIZING_CHANNEL_CONSTANTS_H

#include "passes/toolkit/rewrite.h"

/* NULL unless `node` is a constant. `node` may be NULL. */
const rx_tensor *rx_constant_of(const rx_node *node);

/* `bias` plus `sign` times `terms`. `bias` may be NULL. */
bool rx_may_add_to_bias(const rx_node *bias, const rx_tensor *terms, float sign);
/* The sum is a constant at once, so that the next step can judge it. */
rx_node *rx_add_to_bias(rx_builder *b, const rx_node *bias, const rx_tensor *terms, float sign);

/* Multiplying, or dividing, the weights and the bias by `scale`. `bias` may be NULL. */
bool rx_may_scale(const rx_uses *uses, const rx_node *weight, const rx_node *bias,
                  const rx_tensor *scale, bool divides);
rx_node *rx_scale_bias(rx_builder *b, const rx_node *bias, const rx_tensor *scale, bool divides);

#endif
