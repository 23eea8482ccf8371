/* Maps whose expressions hold numbers, for operators that are mostly arithmetic. */
#ifndef RX_OPS_TOOLKIT_FORMULA_H
#define RX_OPS_TOOLKIT_FORMULA_H

#include "ir/builder.h"

/* rx_map, but an operand may be a plain decimal, which takes the dtype of the first input, and
 * inputs that the text does not name are left out:
 * rx_formula(b, "multiply(add(x0, x1), -0.5)", RX_ARGS(x, y)) */
rx_node *rx_formula(rx_builder *b, const char *text, rx_nodes inputs);

/* `x` in the dtype that its arithmetic happens in, so that several steps round only once. */
rx_node *rx_widen(rx_builder *b, rx_node *x);
/* The float dtype in which to interpolate or average elements of `dtype`. */
rx_dtype rx_real_dtype(rx_dtype dtype);
/* 0, 1, 2, ... in any dtype. */
rx_node *rx_positions(rx_builder *b, rx_dtype dtype, const rx_dim *count);
/* Position `index` of an axis, which stays with extent 1. */
rx_node *rx_pick(rx_builder *b, rx_node *x, int axis, int64_t index);
/* `take`, with the indices clamped to the axis. */
rx_node *rx_take_clamped(rx_builder *b, rx_node *x, rx_node *indices, int axis);

#endif
