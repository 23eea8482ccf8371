/* The attributes that convolutions and pools share, for inputs [batch, channels, spatial...]. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_WINDOWS_H
#define RX_FORMATS_ONNX_CONVERTERS_WINDOWS_H

#include "formats/onnx/converters/shared.h"

typedef enum onnx_auto_pad {
    ONNX_PADS_GIVEN,
    ONNX_VALID,
    ONNX_SAME_UPPER,
    ONNX_SAME_LOWER
} onnx_auto_pad;

typedef struct onnx_window {
    int rank;
    onnx_auto_pad auto_pad;
    const rx_dim *size[RX_MAX_RANK];
    int64_t strides[RX_MAX_RANK], dilations[RX_MAX_RANK];
    const rx_dim *before[RX_MAX_RANK], *after[RX_MAX_RANK];
} onnx_window;

/* With `size` NULL, that is the attribute `kernel_shape`. Pads are as the attribute gives them. */
onnx_window rx_onnx_read_window(const onnx_call *call, int rank, const rx_dim *const *size);
/* Sets the pads that `auto_pad` asks for, on an input with these spatial extents. */
void rx_onnx_fit_window(onnx_window *window, const rx_dim *const *extents);
/* How many positions the window takes on an axis of `extent`. */
const rx_dim *rx_onnx_window_count(const onnx_window *window, int axis, const rx_dim *extent);

/* Fills `out_pads` as our operators take them. Pads that depend on a symbol
 * are applied to the result instead, with the scalar `fill`, and are 0 in `out_pads`. */
rx_node *rx_onnx_settle_pads(rx_builder *b, rx_node *x, const onnx_window *window, rx_node *fill,
                             int64_t *out_pads);

/* int64[taps, positions]: the coordinate on `axis` that each tap of each window covers, where both
 * are numbered in row-major order and there are `counts` positions. It may lie in the padding. */
rx_node *rx_onnx_tap_coordinates(rx_builder *b, const onnx_window *window,
                                 const rx_dim *const *counts, int axis);

typedef struct onnx_taps {
    rx_node *offsets; /* int64[taps, positions], row-major in the image; 0 in the padding */
    rx_node *inside;  /* bool[taps, positions] */
} onnx_taps;

onnx_taps rx_onnx_locate_taps(rx_builder *b, const onnx_window *window, const rx_dim *const *counts,
                              const rx_dim *const *extents);

/* The convolution that the attributes of `call` describe, in the dtype of `weight`. `zero` is NULL,
 * or the scalar that stands for 0 in `x`. */
rx_node *rx_onnx_convolve(const onnx_call *call, rx_node *x, rx_node *weight, rx_node *zero);

#endif
