/* Short ways to emit calls, for legalization and for importers.
 *
 * Nest at most one emitting call among another's arguments: C leaves their order open, and the IR
 * must not depend on the compiler. Functions that take an axis need a known rank, and want the axis
 * already in range unless they say otherwise. */
#ifndef RX_OPS_TOOLKIT_COMPOSE_H
#define RX_OPS_TOOLKIT_COMPOSE_H

#include "ir/builder.h"

/* Any operator of the registry: rx_emit(b, "nn.softmax", RX_ARGS(x), RX_WITH({"axis", RX_INT(1)}))
 */
rx_node *rx_emit(rx_builder *b, const char *op, rx_nodes args, rx_attrs attrs);
rx_node *rx_unary(rx_builder *b, const char *op, rx_node *x);
rx_node *rx_binary(rx_builder *b, const char *op, rx_node *x, rx_node *y);
/* `x op value`, with the value in the dtype of `x`. */
rx_node *rx_binary_scalar(rx_builder *b, const char *op, rx_node *x, double value);
rx_node *rx_where(rx_builder *b, rx_node *condition, rx_node *x, rx_node *y);
/* The map of one scalar function. `cast_to` matters only to a cast. */
rx_node *rx_map_step(rx_builder *b, rx_scalar_op op, rx_dtype cast_to, rx_nodes operands);
/* `x` itself if it has that dtype. This only gives a result its dtype: a run may hold a computed
 * 16-bit float in float32, without rounding it. */
rx_node *rx_cast(rx_builder *b, rx_node *x, rx_dtype dtype);
/* A cast that the user asked for, which always rounds. */
rx_node *rx_round_to(rx_builder *b, rx_node *x, rx_dtype dtype);
/* `astype` as rx_cast emits it for a 16-bit float. */
extern const rx_op rx_implied_astype;
/* The map of one step, whose operands are the inputs in their order. */
rx_node *rx_map_of_step(rx_builder *b, rx_scalar_step step, rx_nodes operands);

/* Constant tensors of rank 0. */
rx_node *rx_scalar(rx_builder *b, rx_dtype dtype, double value);
rx_node *rx_scalar_int(rx_builder *b, rx_dtype dtype, int64_t value);
/* An int64 prim, and a tuple of them. */
rx_node *rx_prim(rx_builder *b, const rx_dim *value);
rx_node *rx_prims(rx_builder *b, const rx_dim *const *values, size_t count);
/* A dimension as a tensor of rank 0, and several as an int64 vector. */
rx_node *rx_dim_tensor(rx_builder *b, rx_dtype dtype, const rx_dim *value);
rx_node *rx_dims_tensor(rx_builder *b, const rx_dim *const *values, size_t count);
/* A prim as a tensor of rank 0; a tensor as it is. */
rx_node *rx_as_tensor(rx_builder *b, rx_node *operand);
/* The elements of an integer tensor with a static count of at most RX_MAX_TRACKED_VALUES, or the
 * value of an integer prim. Those that inference does not know become signed symbols, which the run
 * reads from the tensor. This is how a run-time operand can serve as a shape, a bound or a pad. */
const rx_dim *const *rx_read_dims(rx_builder *b, rx_node *integers, size_t *out_count);

/* The fields of any tuple-valued node. */
rx_nodes rx_fields(rx_builder *b, rx_node *tuple);

/* Every dimension is meant as it stands: 0 is an empty axis. */
rx_node *rx_reshape(rx_builder *b, rx_node *x, int rank, const rx_dim *const *shape);
rx_node *rx_broadcast(rx_builder *b, rx_node *x, int rank, const rx_dim *const *shape);
rx_node *rx_permute(rx_builder *b, rx_node *x, const int *axes);
rx_node *rx_move_axis(rx_builder *b, rx_node *x, int from, int to);
/* Swaps the last two axes. */
rx_node *rx_transposed(rx_builder *b, rx_node *x);
/* Merges all the axes but the last. */
rx_node *rx_as_matrix(rx_builder *b, rx_node *x);
/* Inserts, or removes, an axis of extent 1. */
rx_node *rx_insert_axis(rx_builder *b, rx_node *x, int axis);
rx_node *rx_remove_axis(rx_builder *b, rx_node *x, int axis);
/* A vector, reshaped to broadcast along `axis` of a tensor of `rank`. */
rx_node *rx_along_axis(rx_builder *b, rx_node *vector, int axis, int rank);
/* `count` elements from `start`, which must all exist; `step` may be negative. */
rx_node *rx_slice(rx_builder *b, rx_node *x, int axis, const rx_dim *start, const rx_dim *count,
                  int64_t step);
rx_node *rx_slice_by(rx_builder *b, rx_node *x, int axis, const rx_dim *start, const rx_dim *count,
                     const rx_dim *step);
rx_node *rx_reversed(rx_builder *b, rx_node *x, int axis);
rx_node *rx_concat(rx_builder *b, rx_nodes tensors, int axis);
/* int64[count]: 0, 1, 2, ... */
rx_node *rx_iota(rx_builder *b, const rx_dim *count);
rx_node *rx_full(rx_builder *b, rx_dtype dtype, double value, int rank, const rx_dim *const *shape);
/* The same in the shape and dtype of `type`. */
rx_node *rx_filled(rx_builder *b, const rx_type *type, double value);

rx_node *rx_gather_elements(rx_builder *b, rx_node *x, rx_node *indices, int axis);
/* `indices` and `updates` have one shape. */
rx_node *rx_scatter_elements(rx_builder *b, const char *reduction, rx_node *x, rx_node *indices,
                             rx_node *updates, int axis);
/* The transpose of a `take` in `mode` from a tensor of the type `x`. */
rx_node *rx_untake(rx_builder *b, rx_node *taken, const rx_type *x, rx_node *indices, int axis,
                   const char *mode);

/* `op` is "sum", "mean", "prod", "max" or "min". */
rx_node *rx_reduce(rx_builder *b, const char *op, rx_node *x, rx_axis_set axes, bool keep_axes);
/* `x` less its mean over `axes`. */
rx_node *rx_centered(rx_builder *b, rx_node *x, rx_axis_set axes);
/* The transpose of a broadcast from `type`: sums over the axes that were repeated. */
rx_node *rx_unbroadcast(rx_builder *b, rx_node *x, const rx_type *type);
/* `op` is "cumsum" or "cumprod". The second starts from the end of the axis. */
rx_node *rx_scan(rx_builder *b, const char *op, rx_node *x, int axis, bool exclusive);
rx_node *rx_scan_backward(rx_builder *b, const char *op, rx_node *x, int axis, bool exclusive);

#endif
