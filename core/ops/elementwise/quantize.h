#ifndef RX_OPS_ELEMENTWISE_QUANTIZE_H
#define RX_OPS_ELEMENTWISE_QUANTIZE_H

#include "ir/builder.h"

/* Casts floats to a narrow float dtype, whose largest value stands for all that are larger. */
rx_node *rx_saturate(rx_builder *b, rx_node *x, rx_dtype dtype);
/* Whether it calls quantize or dequantize with parameters that run along every axis of the data. */
bool rx_has_block_parameters(const rx_node *call);

#endif
