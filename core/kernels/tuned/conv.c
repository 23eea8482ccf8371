/* Convolution on the tuned kernels.
 *
 * In a padded channels-last image, every window is the same few dense segments from its corner. So
 * a convolution is a matrix product that reads its rows where they lie, with no im2col buffer.
 * Where single taps make good segments, the image is not even padded: each row says which it has.
 */
#include "kernels/tuned/tuned.h"

/* One bit for each. */
#define MOST_MASKED_TAPS 64
/* With fewer channels, starting a segment at each tap costs more than a padded copy. */
#define LEAST_MASKED_INPUTS 16

/* The input positions along an axis that windows touch, padding included. */
static int64_t reach_of(const rx_frame_axis *axis) {
    return (axis->out_extent - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

static void zero_slice(rx_cpu *cpu, const rx_tensor *image, int axis, int64_t start, int64_t end) {
    float zero = 0;
    rx_tensor border = rx_tensor_slice(image, axis, start, end - start, 1);
    rx_tensor zeros =
        rx_tensor_broadcast(&(rx_tensor){RX_FLOAT32, .data = &zero}, border.rank, border.shape);
    rx_kernel_copy(cpu, &zeros, &border);
}

static bool touches_padding(const rx_frame *frame) {
    for (const rx_frame_axis *axis = frame->axes; axis < frame->axes + RX_MAX_SPATIAL_RANK; axis++)
        if (axis->pad_before > 0 || reach_of(axis) > axis->extent)
            return true;
    return false;
}

/* `x` as channels-last float32, with as much of its padding as the windows touch. */
static rx_tensor padded_image(rx_cpu *cpu, const rx_frame *frame, const rx_tensor *x) {
    const rx_frame_axis *axes = frame->axes + RX_MAX_SPATIAL_RANK - (x->rank - 2);
    rx_tensor image = *x;
    for (int i = 2; i < x->rank; i++)
        image.shape[i] = reach_of(&axes[i - 2]);
    image = rx_scratch_tensor(cpu, RX_FLOAT32, image.rank, image.shape);
    rx_tensor_lay_out_channels_last(&image);
    rx_tensor inside = image, touched = *x;
    for (int i = 2; i < x->rank; i++) {
        int64_t start = rx_lesser(axes[i - 2].pad_before, image.shape[i]);
        int64_t count = rx_lesser(x->shape[i], image.shape[i] - start);
        zero_slice(cpu, &inside, i, 0, start);
        zero_slice(cpu, &inside, i, start + count, image.shape[i]);
        inside = rx_tensor_slice(&inside, i, start, count, 1);
        touched = rx_tensor_slice(&touched, i, 0, count, 1);
    }
    rx_kernel_copy(cpu, &touched, &inside);
    return image;
}

/* One group's part of a window is a view; its dense innermost run is the segment. */
static void find_segments(rx_cpu *cpu, const rx_frame *frame, int64_t inputs, rx_gemm *gemm) {
    rx_tensor window = {RX_FLOAT32, RX_MAX_SPATIAL_RANK + 1};
    for (int i = 0; i < RX_MAX_SPATIAL_RANK; i++) {
        window.shape[i] = frame->axes[i].size;
        window.strides[i] = frame->axes[i].dilation * frame->axes[i].step;
    }
    window.shape[RX_MAX_SPATIAL_RANK] = inputs;
    window.strides[RX_MAX_SPATIAL_RANK] = 1;
    rx_walk walk = rx_walk_of(&window);

    gemm->segment_length =
        walk.steps[walk.rank - 1] == RX_FLOAT_BYTES ? walk.shape[walk.rank - 1] : 1;
    gemm->segment_count = walk.count / gemm->segment_length;
    int64_t *offsets = rx_scratch(cpu, gemm->segment_count, sizeof *offsets);
    for (int64_t i = 0; i < gemm->segment_count; i++)
        offsets[i] = rx_walk_offset(&walk, i * gemm->segment_length);
    gemm->segment_offsets = offsets;
}

static int64_t count_taps(const rx_frame *frame) {
    const rx_frame_axis *axes = frame->axes;
    return axes[RX_DEPTH].size * axes[RX_HEIGHT].size * axes[RX_WIDTH].size;
}

static uint64_t taps_inside(const rx_frame *frame, const rx_patch *patch) {
    const rx_taps *depth = &patch->taps[RX_DEPTH], *height = &patch->taps[RX_HEIGHT],
                  *width = &patch->taps[RX_WIDTH];
    if (patch->count == 0)
        return 0;
    uint64_t row = UINT64_MAX >> (MOST_MASKED_TAPS - width->count) << width->first, all = 0;
    for (int64_t d = depth->first; d < depth->first + depth->count; d++)
        for (int64_t h = height->first; h < height->first + height->count; h++)
            all |= row << (d * frame->axes[RX_HEIGHT].size + h) * frame->axes[RX_WIDTH].size;
    return all;
}

static const uint64_t *masks_of_pixels(rx_cpu *cpu, const rx_frame *frame) {
    uint64_t *masks = rx_scratch(cpu, frame->pixels, sizeof *masks);
    rx_patch patch = rx_patch_at(frame, 0);
    for (int64_t pixel = 0; pixel < frame->pixels; pixel++) {
        if (pixel > 0)
            rx_advance_patch(frame, pixel - 1, &patch);
        masks[pixel] = taps_inside(frame, &patch);
    }
    return masks;
}

/* In bytes, from where the window's corner would be without padding. */
static int64_t offset_of_tap(const rx_frame *frame, int64_t tap) {
    int64_t offset = 0;
    for (int i = RX_WIDTH; i >= RX_DEPTH; i--) {
        const rx_frame_axis *axis = &frame->axes[i];
        int64_t position = tap % axis->size * axis->dilation - axis->pad_before;
        offset = rx_checked_add(offset, rx_checked_mul(position, axis->step * RX_FLOAT_BYTES));
        tap /= axis->size;
    }
    return offset;
}

/* Makes each tap a segment of an image that has no padding. */
static void mask_segments(rx_cpu *cpu, const rx_frame *frame, int64_t inputs, rx_gemm *gemm) {
    gemm->segment_length = inputs;
    gemm->segment_count = count_taps(frame);
    int64_t *offsets = rx_scratch(cpu, gemm->segment_count, sizeof *offsets);
    for (int64_t tap = 0; tap < gemm->segment_count; tap++)
        offsets[tap] = offset_of_tap(frame, tap);
    gemm->segment_offsets = offsets;
    gemm->present = masks_of_pixels(cpu, frame);
    gemm->zeros = rx_scratch_zeros(cpu, inputs, sizeof(float));
}

static rx_walk window_corners(const rx_frame *frame, const rx_tensor *image) {
    rx_tensor corners = {
        RX_FLOAT32, RX_MAX_SPATIAL_RANK + 1, image->data, {image->shape[0]}, {frame->batch_step}};
    for (int i = 0; i < RX_MAX_SPATIAL_RANK; i++) {
        corners.shape[i + 1] = frame->axes[i].out_extent;
        corners.strides[i + 1] = frame->axes[i].stride * frame->axes[i].step;
    }
    return rx_walk_of(&corners);
}

void rx_convolve_directly(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                          const rx_gemm *weights, const rx_tensor *out) {
    rx_frame frame = rx_frame_of(&conv->window, x, out);
    int64_t inputs = x->shape[1] / conv->groups, outputs = out->shape[1] / conv->groups;
    bool pads = touches_padding(&frame);
    bool masks = pads && inputs >= LEAST_MASKED_INPUTS && count_taps(&frame) <= MOST_MASKED_TAPS;
    rx_tensor image =
        pads && !masks ? padded_image(cpu, &frame, x) : rx_channels_last(cpu, x, RX_FLOAT32);
    frame = rx_frame_of(&conv->window, &image, out);
    rx_gemm gemm = {
        .a_rows = window_corners(&frame, &image),
        .a_batch = rx_walk_of(&(rx_tensor){RX_FLOAT32, 1, NULL, {conv->groups}, {inputs}}),
        .panels = weights->panels,
        .skips_zeros = weights->skips_zeros,
        .make_panel = weights->make_panel,
        .panel_source = weights->panel_source,
        .c = out->data,
        .columns = outputs,
        .c_stride = out->shape[1],
        .c_batch_stride = outputs,
        .bias_batch_stride = outputs,
        .ending = weights->ending,
    };
    if (masks)
        mask_segments(cpu, &frame, inputs, &gemm);
    else
        find_segments(cpu, &frame, inputs, &gemm);
    rx_run_gemm(cpu, &gemm);
}

void rx_tuned_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                   const rx_tensor *weight, const rx_packed *packed, const rx_epilogue *epilogue,
                   const rx_tensor *out) {
    rx_ending ending = rx_ending_of(cpu, epilogue, true);
    rx_tensor result = rx_staging(cpu, out, RX_FLOAT32);
    if (packed->packing == RX_PACKED_PANELS) {
        rx_convolve_directly(
            cpu, conv, x,
            &(rx_gemm){.panels = packed->data, .skips_zeros = packed->is_finite, .ending = ending},
            &result);
    } else {
        rx_tensor image = rx_channels_last(cpu, x, RX_FLOAT32);
        if (packed->packing == RX_PACKED_DEPTHWISE)
            rx_depthwise_conv(cpu, conv, &image, packed, &ending, &result);
        else
            rx_winograd_conv(cpu, &conv->window, &image, weight, packed, &ending, &result);
    }
    rx_deliver(cpu, &result, out);
}
