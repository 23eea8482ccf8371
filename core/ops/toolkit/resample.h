/* Resizing, for the operators and for importers. Interpolation is separable, so each axis is
 * resized by itself: every output position gathers a few neighbours and weighs them. */
#ifndef RX_OPS_TOOLKIT_RESAMPLE_H
#define RX_OPS_TOOLKIT_RESAMPLE_H

#include "ops/toolkit/interpolate.h"

typedef struct rx_resampling {
    rx_interpolation interpolation;
    const char *transformation; /* such as "half_pixel", in the words of ONNX and TVM */
    /* ONNX divides a position by the scale, and TVM multiplies it by the inverse. At a tie the last
     * bit chooses the pixel, so each keeps its way. */
    bool divides_by_scale;
    rx_dtype coordinate_dtype;
    double rounding_margin; /* keeps "floor" and "ceil" from going past what should be whole */
    double cubic_alpha;
    bool excludes_outside; /* taps outside the axis give their weight to the others */
    double extrapolation;  /* for what lies outside a crop */
    rx_dtype out_dtype;
} rx_resampling;

typedef struct rx_resampled_axis {
    int axis;
    const rx_dim *from, *to;
    double scale;         /* 0 where it is just `to / from` */
    const char *rounding; /* to the nearest, such as "round_prefer_floor" */
    rx_node *start, *end; /* scalars: the crop, as shares of the axis; or NULL */
    /* Against aliasing, the filter widens as the axis shrinks, to this many taps on each side. NULL
     * for the plain filter. */
    const rx_dim *reach;
} rx_resampled_axis;

/* `x` must be of floats, unless the nearest element is taken. */
rx_node *rx_resample(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *axes,
                     int count, rx_node *x);
/* As a scalar. */
rx_node *rx_axis_scale(rx_builder *b, const rx_resampled_axis *axis, rx_dtype dtype);

#endif
