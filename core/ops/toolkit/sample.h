/* Reading an image at computed points, for the operators and for importers. */
#ifndef RX_OPS_TOOLKIT_SAMPLE_H
#define RX_OPS_TOOLKIT_SAMPLE_H

#include "ops/toolkit/interpolate.h"

typedef enum rx_border { RX_BORDER_ZEROS, RX_BORDER_REPEATS, RX_BORDER_REFLECTS } rx_border;

typedef struct rx_sampling {
    rx_interpolation interpolation;
    rx_border border;
    /* The image ends at the centres of its outer pixels, not at their edges. */
    bool aligns_corners;
} rx_sampling;

/* From a grid's range of -1 to 1, to pixels. */
rx_node *rx_grid_to_pixels(rx_builder *b, const rx_sampling *how, rx_node *at,
                           const rx_dim *extent);
/* Reads `image` [batch, channels, spatial...] at points whose coordinates in pixels are
 * [batch, points..., 1] for each spatial axis, and gives [batch, channels, points...]. */
rx_node *rx_sample(rx_builder *b, const rx_sampling *how, rx_node *image,
                   rx_node *const *coordinates);

#endif
