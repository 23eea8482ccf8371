/* The taps that interpolate along one axis at float coordinates, of any shape. */
#ifndef RX_OPS_TOOLKIT_INTERPOLATE_H
#define RX_OPS_TOOLKIT_INTERPOLATE_H

#include "ir/builder.h"

#define RX_MOST_TAPS 4

typedef enum rx_interpolation { RX_NEAREST, RX_LINEAR, RX_CUBIC } rx_interpolation;

/* All have the type of the coordinates. Positions are whole, and may lie outside the axis. */
typedef struct rx_axis_taps {
    int count;
    rx_node *positions[RX_MOST_TAPS], *weights[RX_MOST_TAPS];
} rx_axis_taps;

rx_axis_taps rx_linear_taps(rx_builder *b, rx_node *at);
/* Keys' cubic convolution, whose kernel has the slope `alpha` at a distance of 1. */
rx_axis_taps rx_cubic_taps(rx_builder *b, rx_node *at, double alpha);
/* The weight that those two give to an element at any distance. */
rx_node *rx_tap_weight(rx_builder *b, rx_interpolation interpolation, double alpha,
                       rx_node *distance);
/* Whether a coordinate is before the first position or after the last. */
rx_node *rx_is_outside(rx_builder *b, rx_node *at, const rx_dim *extent);

#endif
