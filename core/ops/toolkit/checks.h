/* The checks that infer hooks share. Each fails with a message that names the operator, the
 * argument and the actual values. Count, kind and dtype of arguments are checked from the schema.
 */
#ifndef RX_OPS_TOOLKIT_CHECKS_H
#define RX_OPS_TOOLKIT_CHECKS_H

#include "ir/builder.h"

/* An axis of a tensor of `rank`, which may count from the end. `name` is its attribute. */
int rx_check_axis(rx_builder *b, const char *name, int64_t axis, int rank);
/* The integer attribute `name`, as such an axis. */
int rx_axis_attr(rx_builder *b, const rx_node *call, const char *name, int rank);
/* Axes that are in range and do not repeat. `out_axes` may be NULL. */
rx_axis_set rx_check_axes(rx_builder *b, const char *name, const int64_t *axes, size_t count,
                          int rank, int *out_axes);
/* The attribute `name`, as such axes; null gives every axis. */
rx_axis_set rx_axes_attr(rx_builder *b, const rx_node *call, const char *name, int rank);
/* The axis attribute of a call that has passed inference, for its other hooks. */
int rx_checked_axis(const rx_node *call, const char *name, int rank);
rx_axis_set rx_checked_axes(const rx_node *call, const char *name, int rank);

/* Fails unless the integer attribute `name` is null or at least `least`. */
void rx_check_at_least(rx_builder *b, const rx_node *call, const char *name, int64_t least);

/* Both pass an argument whose rank is unknown. */
void rx_check_rank(rx_builder *b, const rx_node *call, size_t index, int rank);
void rx_check_min_rank(rx_builder *b, const rx_node *call, size_t index, int least);

/* Of two dimensions that must be equal, the one that tells a reader more. */
const rx_dim *rx_simpler_dim(const rx_dim *a, const rx_dim *b);
/* Requires two extents to be equal, and returns the simpler. */
const rx_dim *rx_same_extent(rx_builder *b, const rx_node *x, int x_axis, const rx_node *y,
                             int y_axis);
/* Requires an extent to be `wanted`; `reason` completes "must be 3, ...", and may be NULL. */
void rx_check_extent(rx_builder *b, const rx_node *x, int axis, const rx_dim *wanted,
                     const char *reason);

/* The extent that some axes give when broadcast together, and the operand to blame for it. */
typedef struct rx_extent_so_far {
    const rx_dim *extent; /* NULL before the first */
    const rx_node *giver;
    int giver_axis;
} rx_extent_so_far;

void rx_broadcast_extent(rx_builder *b, rx_extent_so_far *so_far, const rx_node *x, int axis);
/* The type of tensors or prims broadcast together as in NumPy, leaving out the last `skipped` axes
 * of each. Its rank is unknown if that of any is. */
rx_type *rx_broadcast_type(rx_builder *b, rx_dtype dtype, rx_nodes operands, int skipped);
/* Requires that `x` can be broadcast to `shape`, which does not grow. */
void rx_check_broadcast_to(rx_builder *b, const rx_node *x, int rank, const rx_dim *const *shape);

/* One field of a tuple, or all, as nodes that checks and messages can use. They are in no block. */
rx_node *rx_field_node(rx_builder *b, const rx_node *tuple, size_t index);
rx_nodes rx_field_stand_ins(rx_builder *b, const rx_node *tuple);

/* The dtype of the RX_SAME_DTYPE arguments: unknown if that of any is. */
rx_dtype rx_shared_dtype(const rx_node *call);
/* The dtype attribute `name`, or `fallback` where it is null. */
rx_dtype rx_dtype_or(const rx_node *call, const char *name, rx_dtype fallback);
/* The dtype of a product of the first two arguments. They may differ only with `out_dtype`. */
rx_dtype rx_product_dtype(rx_builder *b, const rx_node *call);
/* The dimension that an integer prim argument holds, or `fallback` where it is left out. */
const rx_dim *rx_prim_arg(rx_builder *b, const rx_node *call, size_t index, int64_t fallback);
/* The value of a prim, or of a constant with one element, where it is known before the run. */
bool rx_constant_number(const rx_node *node, double *out_value);

/* No index, even a clipped one, lies in an empty axis. */
void rx_check_indexable(rx_builder *b, const rx_node *indices, const rx_node *x, int axis);
/* Requires the known bounds of `indices` to lie in [-extent, extent), for the extent of `x` on
 * `axis`. `column` picks one index of their last axis, or is -1 for all. */
void rx_check_indices(rx_builder *b, const rx_node *indices, int column, const rx_node *x,
                      int axis);

#endif
