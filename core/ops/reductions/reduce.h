/* What every operator with the attributes `axis` and `keepdims` shares. */
#ifndef RX_OPS_REDUCTIONS_REDUCE_H
#define RX_OPS_REDUCTIONS_REDUCE_H

#include "ir/builder.h"

/* The first argument with those axes removed, or kept with extent 1. */
rx_type *rx_reduced_type(rx_builder *b, const rx_node *call, rx_dtype dtype);
/* Requires the first argument to have elements on each of those axes. */
void rx_require_elements_to_reduce(rx_builder *b, const rx_node *call);

#endif
