/* Recognising computations in a legalized module whose maps are not yet fused. Every function here
 * looks through aliases, and takes only calls whose types are closed. */
#ifndef RX_PASSES_OPTIMIZING_PATTERNS_H
#define RX_PASSES_OPTIMIZING_PATTERNS_H

#include "passes/toolkit/rewrite.h"

/* The call of the operator `name` that `node` is, or NULL. */
rx_node *rx_as_call(const rx_node *node, const char *name);
/* NULL unless `node` is a map. */
const rx_expression *rx_map_expression(const rx_node *node);
/* The dtype of the first step of a map for which `wanted` is true, or RX_DTYPE_UNKNOWN. */
rx_dtype rx_find_step(const rx_node *map, bool (*wanted)(rx_scalar_op op, rx_dtype result));
/* The scalar function, and its operands, of a map of one step; RX_SCALAR_COUNT for anything else.
 */
rx_scalar_op rx_single_step(const rx_node *node, rx_node *out_operands[3]);
/* Whether `node` is `x op constant`, either way round if `op` commutes, with the shape of `x`. */
bool rx_match_with_constant(const rx_node *node, rx_scalar_op op, rx_node **out_x,
                            double *out_constant);

/* Whether a constant factor may move to another place in a product. One far from 1 could overflow
 * or vanish there, although it does not where the program has it. */
bool rx_is_moderate_factor(double factor);

/* Each emits and returns the replacement of `node`, or returns NULL. */
rx_node *rx_recognize_activation(rx_builder *b, const rx_node *node);
rx_node *rx_recognize_padding(rx_builder *b, const rx_node *node);
rx_node *rx_recognize_normalization(rx_builder *b, const rx_uses *uses, const rx_node *node);
rx_node *rx_recognize_attention(rx_builder *b, const rx_uses *uses, const rx_node *node);

#endif
