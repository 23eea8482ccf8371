/* Looking into the maps of a legalized module. Every function here looks through aliases, and takes
 * only calls whose types are closed. */
#ifndef RX_PASSES_TOOLKIT_MAPS_H
#define RX_PASSES_TOOLKIT_MAPS_H

#include "passes/toolkit/rewrite.h"

/* NULL unless `node` is a map. */
const rx_expression *rx_map_expression(const rx_node *node);
/* The dtype of the first step of a map for which `wanted` is true, or RX_DTYPE_UNKNOWN. */
rx_dtype rx_find_step(const rx_node *map, bool (*wanted)(rx_scalar_op op, rx_dtype result));
/* The scalar function, and its operands, of a map of one step; else RX_SCALAR_COUNT. */
rx_scalar_op rx_single_step(const rx_node *node, rx_node *out_operands[3]);
/* The float16 or bfloat16 tensor that `node` widens to float32, or else `node`. */
rx_node *rx_as_stored(rx_node *node);

#endif
