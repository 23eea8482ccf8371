/* Kernels that take an image apart into the patches under a window, and put it together again.
 * Patches are [batch, places..., window..., channels]; images are [batch, channels, spatial...].
 * Only `pad_before` of the padding matters: a tap outside the image is 0, or is dropped. */
#ifndef RX_KERNELS_IMAGES_PATCHES_H
#define RX_KERNELS_IMAGES_PATCHES_H

#include "kernels/linear.h"

/* `out` is row-major. */
void rx_kernel_unfold(rx_cpu *cpu, const rx_window *window, const rx_tensor *image,
                      const rx_tensor *out);
/* The transpose: sums the taps that fall on each pixel. `out` is laid out channels-last. */
void rx_kernel_overlap_add(rx_cpu *cpu, const rx_window *window, const rx_tensor *patches,
                           const rx_tensor *out);

/* Where in its image each window has its first largest element, or first NaN, counted in row-major
 * order; -1 for a window that holds only padding. `out` is int64, laid out channels-last. */
void rx_kernel_pool_argmax(rx_cpu *cpu, const rx_window *window, const rx_tensor *image,
                           const rx_tensor *out);

#endif
