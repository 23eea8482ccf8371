/* An image [batch, channels, spatial...] and its patches [batch, places..., window..., channels].
 * With a matrix product between them, they make the transposes of a convolution. */
#ifndef RX_OPS_IMAGES_PATCHES_H
#define RX_OPS_IMAGES_PATCHES_H

#include "ir/builder.h"
#include "kernels/linear.h"

/* These two are each other's transpose. Of `window` they read all but the size and `pad_after`. */
rx_node *rx_unfold(rx_builder *b, rx_node *image, const rx_window *window,
                   const rx_dim *const *places, const rx_dim *const *size);
rx_node *rx_overlap_add(rx_builder *b, rx_node *patches, const rx_window *window,
                        const rx_dim *const *spatial);

/* The transpose of a convolution with `weight`, from its output `x` to an image of `spatial`. */
rx_node *rx_transposed_conv(rx_builder *b, rx_node *x, rx_node *weight, const rx_window *window,
                            int64_t groups, const rx_dim *const *spatial);

#endif
