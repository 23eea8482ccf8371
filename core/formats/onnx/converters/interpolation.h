/* Reading a tensor between its elements. Coordinates and positions are floats, counted in elements.
 */
#ifndef RX_FORMATS_ONNX_CONVERTERS_INTERPOLATION_H
#define RX_FORMATS_ONNX_CONVERTERS_INTERPOLATION_H

#include "formats/onnx/converters/shared.h"

typedef enum onnx_interpolation { ONNX_NEAREST, ONNX_LINEAR, ONNX_CUBIC } onnx_interpolation;

/* The attribute `mode`, in its spelling of any opset. */
onnx_interpolation rx_onnx_interpolation(const onnx_call *call, const char *fallback);

/* How many elements on each side have a weight. */
static inline int rx_onnx_reach(onnx_interpolation interpolation) {
    return interpolation == ONNX_CUBIC ? 2 : 1;
}

/* The `reach` whole positions on each side of each coordinate, on a new first axis. */
rx_node *rx_onnx_neighbours(rx_builder *b, rx_node *coordinates, const rx_dim *reach);
/* The weight of an element at each distance. */
rx_node *rx_onnx_weigh(rx_builder *b, onnx_interpolation interpolation, double cubic_coefficient,
                       rx_node *distances);
/* Whether each position lies from 0 to `extent` - 1. */
rx_node *rx_onnx_is_inside(rx_builder *b, rx_node *positions, const rx_dim *extent);
/* `weights`, with 0 for the positions that do not. */
rx_node *rx_onnx_mask_outside(rx_builder *b, rx_node *weights, rx_node *positions,
                              const rx_dim *extent);

#endif
