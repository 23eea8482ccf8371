/* Convolutions of bytes. As with floats, a window is a few dense segments of a padded channels-last
 * image, which the product reads where they lie. */
#include <string.h>

#include "base/memory.h"
#include "kernels/quantized/drivers.h"

static bool is_depthwise(const rx_convolution *conv, const rx_tensor *weight) {
    return conv->groups > 1 && conv->groups == weight->shape[0] && weight->shape[1] == 1 &&
           conv->window.rank <= 2;
}

/* Neighbours along the last axis make one segment where nothing lies between their channels. */
static int64_t taps_in_segment(const rx_convolution *conv) {
    int last = conv->window.rank - 1;
    return conv->groups == 1 && conv->window.dilation[last] == 1 ? conv->window.size[last] : 1;
}

rx_packed rx_pack_byte_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                            const rx_tensor *weight) {
    if (is_depthwise(conv, weight))
        return rx_pack_byte_depthwise(cpu, arena, weight);
    rx_tensor lines = rx_axis_last(weight, 1);
    lines = rx_row_major(cpu, &lines, lines.dtype);
    int64_t length = taps_in_segment(conv) * weight->shape[1];
    rx_tensor segments = {
        weight->dtype, 2, lines.data, {rx_tensor_count(weight) / length, length}, {length, 1}};
    if (length % RX_QUAD)
        segments = rx_in_whole_quads(cpu, &segments, rx_flip_of(weight->dtype));
    int64_t depth = rx_tensor_count(&segments) / weight->shape[0];
    int64_t outputs = weight->shape[0] / conv->groups;
    rx_tensor matrices = {weight->dtype,
                          3,
                          segments.data,
                          {conv->groups, depth, outputs},
                          {outputs * depth, 1, depth}};
    return rx_pack_byte_panels(cpu, arena, &matrices);
}

/* The input positions along an axis that windows touch, padding included. */
static int64_t span_of(const rx_frame_axis *axis) {
    return (axis->out_extent - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

/* A picture comes as three planes, which rx_kernel_copy would interleave a byte at a time. Here
 * each pixel is stored as a quad, whose spare bytes hold `zero` until the next pixel overwrites
 * them. */
static void interleave_planes(const rx_isa *isa, const rx_tensor *planes, int32_t zero,
                              const rx_tensor *image) {
    enum { PIXELS = 256 };
    uint8_t spare[PIXELS];
    uint32_t quads[PIXELS];
    memset(spare, zero, sizeof spare);
    int last = planes->rank - 1;
    int64_t channels = planes->shape[1], width = planes->shape[last];
    rx_axis_set others = rx_axis_range(0, 1) | rx_axis_range(2, last);
    rx_tensor from_lines = rx_select_axes(planes, others), to_lines = rx_select_axes(image, others);
    rx_walk from = rx_walk_of(&from_lines), to = rx_walk_of(&to_lines);
    for (int64_t line = 0; line < from.count; line++) {
        uint8_t *out = rx_walk_at(&to, line);
        for (int64_t at = 0; at < width; at += PIXELS) {
            const uint8_t *rows[RX_QUAD], *first = (const uint8_t *)rx_walk_at(&from, line) + at;
            for (int64_t i = 0; i < RX_QUAD; i++)
                rows[i] = i < channels ? first + i * planes->strides[1] : spare;
            int64_t count = rx_lesser(PIXELS, width - at);
            isa->byte_loops->interleave(rows, count, quads);
            _Pragma("GCC unroll 8") for (int64_t i = 0; i < count; i++, out += channels)
                memcpy(out, &quads[i], sizeof *quads);
        }
    }
}

/* `x` channels-last, with the padding that the windows touch. A copy has a quad to spare, which
 * segments that end within one need. */
static rx_tensor readable_image(rx_cpu *cpu, const rx_frame *frame, const rx_tensor *x,
                                bool overreads, int32_t zero) {
    const rx_frame_axis *axes = frame->axes + RX_MAX_SPATIAL_RANK - (x->rank - 2);
    rx_tensor image = *x;
    bool pads = false;
    for (int i = 2; i < x->rank; i++) {
        image.shape[i] = span_of(&axes[i - 2]);
        pads |= axes[i - 2].pad_before > 0 || image.shape[i] > x->shape[i];
    }
    if (!pads && !overreads)
        return rx_channels_last(cpu, x, RX_UINT8);
    image = rx_tensor_of(RX_UINT8, image.rank, image.shape);
    rx_tensor_lay_out_channels_last(&image);
    int64_t size = rx_checked_add(rx_tensor_count(&image), RX_QUAD);
    image.data = memset(rx_scratch(cpu, size, 1), zero, (size_t)size);
    rx_tensor inside = image, touched = *x;
    for (int i = 2; i < x->rank; i++) {
        int64_t start = rx_lesser(axes[i - 2].pad_before, image.shape[i]);
        int64_t count = rx_lesser(x->shape[i], image.shape[i] - start);
        inside = rx_tensor_slice(&inside, i, start, count, 1);
        touched = rx_tensor_slice(&touched, i, 0, count, 1);
    }
    if (x->shape[1] <= RX_QUAD && x->strides[x->rank - 1] == 1 && rx_tensor_count(&touched) > 0)
        interleave_planes(cpu->isa, &touched, zero, &inside);
    else
        rx_kernel_copy(cpu, &touched, &inside);
    return image;
}

static void locate_windows(rx_cpu *cpu, const rx_frame *frame, const rx_tensor *image,
                           int64_t joined_taps, rx_byte_gemm *gemm) {
    rx_tensor corners = {
        RX_UINT8, RX_MAX_SPATIAL_RANK + 1, image->data, {image->shape[0]}, {frame->batch_step}};
    rx_tensor segments = {RX_UINT8, RX_MAX_SPATIAL_RANK};
    for (int i = 0; i < RX_MAX_SPATIAL_RANK; i++) {
        const rx_frame_axis *axis = &frame->axes[i];
        corners.shape[i + 1] = axis->out_extent;
        corners.strides[i + 1] = axis->stride * axis->step;
        segments.shape[i] = i == RX_WIDTH ? axis->size / joined_taps : axis->size;
        segments.strides[i] = axis->dilation * axis->step;
    }
    rx_walk starts = rx_walk_of(&segments);
    int64_t *offsets = rx_scratch(cpu, starts.count, sizeof *offsets);
    rx_walk_offsets(&starts, 0, starts.count, offsets);
    gemm->a_rows = rx_walk_of(&corners);
    gemm->segment_offsets = offsets;
    gemm->segment_count = starts.count;
}

void rx_kernel_byte_conv(rx_cpu *cpu, const rx_byte_product *how, const rx_convolution *conv,
                         const rx_tensor *x, const rx_tensor *weight, const rx_packed *packed,
                         const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_packed weights = packed ? *packed : rx_pack_byte_conv(cpu, NULL, conv, weight);
    rx_byte_ending ending = rx_byte_ending_of(cpu, how, weight->dtype, out, 1);
    if (weights.packing == RX_PACKED_DEPTHWISE) {
        rx_byte_depthwise(cpu, &conv->window, x, &weights, &ending, out);
        return;
    }
    int64_t inputs = weight->shape[1];
    rx_byte_gemm gemm = {
        .a_batch = rx_walk_of(&(rx_tensor){RX_UINT8, 1, NULL, {conv->groups}, {inputs}}),
        .segment_length = taps_in_segment(conv) * inputs,
        .packed = weights.data,
        .columns = out->shape[1] / conv->groups,
        .batch_is_groups = true,
    };
    rx_frame frame = rx_frame_of(&conv->window, x, out);
    rx_tensor image =
        readable_image(cpu, &frame, x, gemm.segment_length % RX_QUAD != 0, how->x_zero);
    frame = rx_frame_of(&conv->window, &image, out);
    locate_windows(cpu, &frame, &image, taps_in_segment(conv), &gemm);
    rx_run_byte_gemm(cpu, &gemm, &ending);
}
