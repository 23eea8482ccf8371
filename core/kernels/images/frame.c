#include "kernels/images/frame.h"

rx_frame rx_frame_of(const rx_window *window, const rx_tensor *x, const rx_tensor *out) {
    rx_frame frame = {.batch_step = x->strides[0], .pixels = out->shape[0]};
    int missing = RX_MAX_SPATIAL_RANK - window->rank;
    for (int i = 0; i < missing; i++)
        frame.axes[i] =
            (rx_frame_axis){.extent = 1, .out_extent = 1, .size = 1, .stride = 1, .dilation = 1};
    for (int i = 0; i < window->rank; i++) {
        /* A stride or dilation that is never taken may be of any size. */
        rx_frame_axis axis = {
            .extent = x->shape[2 + i],
            .out_extent = out->shape[2 + i],
            .size = window->size[i],
            .stride = out->shape[2 + i] > 1 ? window->stride[i] : 1,
            .dilation = window->size[i] > 1 ? window->dilation[i] : 1,
            .pad_before = window->pad_before[i],
            .pad_after = window->pad_after[i],
            .step = x->strides[2 + i],
        };
        /* No coordinate overflows if these do not. */
        int64_t padded =
            rx_checked_add(axis.extent, rx_checked_add(axis.pad_before, axis.pad_after));
        rx_checked_add(padded, rx_checked_add(rx_checked_mul(axis.out_extent, axis.stride),
                                              rx_checked_mul(axis.size, axis.dilation)));
        frame.axes[missing + i] = axis;
        frame.pixels *= axis.out_extent;
    }
    return frame;
}

rx_taps rx_taps_at(const rx_frame_axis *axis, int64_t out_position) {
    int64_t start = out_position * axis->stride - axis->pad_before;
    int64_t first = start < 0 ? rx_pieces(-start, axis->dilation) : 0, end = axis->size;
    if (start + (end - 1) * axis->dilation >= axis->extent)
        end = rx_pieces(rx_greater(axis->extent - start, 0), axis->dilation);
    if (end <= first)
        return (rx_taps){0};
    return (rx_taps){first, end - first, (start + first * axis->dilation) * axis->step,
                     end - first > 1 ? axis->dilation * axis->step : 0};
}

rx_patch rx_patch_at(const rx_frame *frame, int64_t pixel) {
    rx_patch patch = {.count = 1};
    for (int i = RX_WIDTH; i >= RX_DEPTH; i--) {
        patch.position[i] = pixel % frame->axes[i].out_extent;
        pixel /= frame->axes[i].out_extent;
        patch.taps[i] = rx_taps_at(&frame->axes[i], patch.position[i]);
        patch.count *= patch.taps[i].count;
        patch.offset += patch.taps[i].offset;
    }
    patch.offset += pixel * frame->batch_step;
    return patch;
}

void rx_advance_patch(const rx_frame *frame, int64_t pixel, rx_patch *patch) {
    if (++patch->position[RX_WIDTH] == frame->axes[RX_WIDTH].out_extent) {
        *patch = rx_patch_at(frame, pixel + 1);
        return;
    }
    rx_taps *across = &patch->taps[RX_WIDTH];
    patch->offset -= across->offset;
    *across = rx_taps_at(&frame->axes[RX_WIDTH], patch->position[RX_WIDTH]);
    patch->offset += across->offset;
    patch->count = patch->taps[RX_DEPTH].count * patch->taps[RX_HEIGHT].count * across->count;
}

rx_tap rx_patch_tap(const rx_frame *frame, const rx_patch *patch, int64_t index) {
    rx_tap tap = {.offset = patch->offset};
    uint64_t places = 1; /* only a pooling window, which has no use for places, can overflow it */
    for (int i = RX_WIDTH; i >= RX_DEPTH; i--) {
        const rx_taps *taps = &patch->taps[i];
        int64_t along = index % taps->count;
        index /= taps->count;
        tap.offset += along * taps->step;
        tap.place = (int64_t)((uint64_t)tap.place + (uint64_t)(taps->first + along) * places);
        places *= (uint64_t)frame->axes[i].size;
    }
    return tap;
}
