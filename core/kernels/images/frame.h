/* The geometry of a window over a channels-last image, always with three spatial axes: an image of
 * fewer gets leading axes of one position. */
#ifndef RX_KERNELS_IMAGES_FRAME_H
#define RX_KERNELS_IMAGES_FRAME_H

#include "kernels/cpu/counts.h"
#include "kernels/linear.h"

enum { RX_DEPTH, RX_HEIGHT, RX_WIDTH };

typedef struct rx_frame_axis {
    int64_t extent, out_extent;
    int64_t size, stride, dilation, pad_before, pad_after;
    int64_t step; /* elements from one input position to the next */
} rx_frame_axis;

typedef struct rx_frame {
    rx_frame_axis axes[RX_MAX_SPATIAL_RANK];
    int64_t batch_step;
    int64_t pixels; /* output positions, over the whole batch */
} rx_frame;

rx_frame rx_frame_of(const rx_window *window, const rx_tensor *x, const rx_tensor *out);

/* The taps of a window along one axis that fall inside the input. */
typedef struct rx_taps {
    int64_t first, count;
    int64_t offset; /* of the first in the input, in elements */
    int64_t step;   /* from one to the next */
} rx_taps;

rx_taps rx_taps_at(const rx_frame_axis *axis, int64_t out_position);

/* The window of one output position. */
typedef struct rx_patch {
    int64_t position[RX_MAX_SPATIAL_RANK];
    rx_taps taps[RX_MAX_SPATIAL_RANK];
    int64_t count;  /* taps inside the input */
    int64_t offset; /* of the first */
} rx_patch;

rx_patch rx_patch_at(const rx_frame *frame, int64_t pixel);
/* Moves the patch of `pixel` to the next pixel, which is far cheaper within a row. */
void rx_advance_patch(const rx_frame *frame, int64_t pixel, rx_patch *patch);

/* Of the patch's tap number `index`: the offset in the input, and the place in the window. */
typedef struct rx_tap {
    int64_t offset, place;
} rx_tap;

rx_tap rx_patch_tap(const rx_frame *frame, const rx_patch *patch, int64_t index);

#endif
