/* What inference knows of the elements of integer tensors: symbolic values for small ones, because
 * exporters compute shapes with ordinary operators, and bounds for any size, because the limit of a
 * position table shows only in its indices. Following them is optional and never fails. */
#ifndef RX_OPS_TOOLKIT_CONTENTS_H
#define RX_OPS_TOOLKIT_CONTENTS_H

#include "ir/builder.h"

/* Whether a tensor of this type is small and plain enough to have `values`. */
bool rx_can_track(const rx_type *type);

/* The known values of `type` as a tensor of pointers, so that views and copies can move them. */
rx_tensor rx_values_view(const rx_type *type);
/* The reverse: gives `result` the values that `view`, with as many elements, points at. */
void rx_take_values(rx_builder *b, rx_type *result, const rx_tensor *view);

/* The bounds of one index of the last axis, or of all for -1. False where they are unknown. */
bool rx_bounds_of(const rx_type *type, int column, rx_bounds *out);
void rx_set_bounds(rx_builder *b, rx_type *result, rx_bounds bounds);
/* For a result that holds every element of `source`, in any order and any number of times. */
void rx_keep_bounds(rx_builder *b, rx_type *result, const rx_type *source);

/* Follows one scalar function of `operands`, which broadcast to `result`. */
void rx_track_elementwise(rx_builder *b, rx_scalar_op op, rx_nodes operands, rx_type *result);

#endif
