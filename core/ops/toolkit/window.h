/* The attributes `strides`, `dilation` and `padding` of convolution and pooling. */
#ifndef RX_OPS_TOOLKIT_WINDOW_H
#define RX_OPS_TOOLKIT_WINDOW_H

#include "ir/builder.h"
#include "kernels/linear.h"

/* "NCW", "NCHW" or "NCDHW"; `leading` takes the place of "NC". */
const char *rx_standard_layout(rx_builder *b, const char *leading, int spatial_rank);
/* The spatial rank of a first argument that is in the standard layout and of known rank. */
int rx_spatial_rank(rx_builder *b, const rx_node *call);

/* Fails unless an attribute has one value, or one for each spatial axis, each at least `least`. */
void rx_check_per_axis(rx_builder *b, const rx_node *call, const char *name, int rank,
                       int64_t least);
/* The value of such an attribute for one axis. */
int64_t rx_per_axis(const rx_node *call, const char *name, int axis);

/* Checks the three attributes. Padding may also list all the befores, then all the afters. */
void rx_check_window(rx_builder *b, const rx_node *call, int rank);
/* Reads them. The caller fills `size`. */
rx_window rx_window_of(const rx_node *call, int rank);

/* How many places a window of `size` takes along a spatial axis. Requires that it fit once. With
 * `overhang`, a last place that starts in the input or before it may pass the padding. */
const rx_dim *rx_window_places(rx_builder *b, const rx_node *call, const rx_window *window,
                               int axis, const rx_dim *extent, const rx_dim *size, bool overhang);

/* The arithmetic where each of `elements` meets all the weights of one channel, which the weight's
 * layout calls `capital`. */
const rx_dim *rx_convolution_cost(const rx_dim *elements, const rx_node *call, char capital);

#endif
