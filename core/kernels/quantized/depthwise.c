/* Depthwise convolutions of bytes.
 *
 * For a run of outputs, each four rows under the window are interleaved into quads: a layer. One
 * dot product then takes a whole column of the window, so a 3x3 window costs three. The weights are
 * [layers, window columns, channels] of quads, and then the total of each channel. */
#include <string.h>

#include "base/memory.h"
#include "kernels/quantized/drivers.h"

/* The quads of a run should stay in the first-level cache, unless that makes it very short. */
#define RUN_BYTES (INT64_C(20) << 10)
#define LEAST_RUN INT64_C(14)

rx_packed rx_pack_byte_depthwise(rx_cpu *cpu, rx_arena *arena, const rx_tensor *weight) {
    int last = weight->rank - 1;
    int64_t channels = weight->shape[0], width = rx_round_up(channels, cpu->isa->lanes);
    int64_t rows = weight->shape[last - 1], columns = weight->shape[last];
    int64_t taps = rx_pieces(rows, RX_QUAD) * columns;
    rx_packed packed = rx_new_byte_weights(cpu, arena, RX_PACKED_DEPTHWISE,
                                           rx_byte_panels_size(cpu->isa, taps, channels));
    uint8_t flip = rx_flip_of(weight->dtype), *out = memset(packed.data, flip, packed.size);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            int64_t tap = row / RX_QUAD * columns + column;
            const uint8_t *from = (const uint8_t *)weight->data + row * weight->strides[last - 1] +
                                  column * weight->strides[last];
            rx_copy_strided(out + tap * width * RX_QUAD + row % RX_QUAD, RX_QUAD, from,
                            weight->strides[0], channels, 1);
        }
    }
    cpu->isa->byte_products->seal(packed.data, taps, width, flip, 0,
                                  (int32_t *)packed.data + taps * width);
    return packed;
}

typedef struct job {
    const rx_byte_ending *ending;
    rx_frame frame;
    const uint8_t *x;
    const uint8_t *blank_row; /* of zero points, as long as a layer */
    int64_t channels, layers, run, layer_quads;
    rx_byte_window window;
    rx_workspace quads;
} job;

static int64_t span_of_run(const rx_frame_axis *axis, int64_t pixels) {
    return (pixels - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
}

/* The input under `pixels` outputs from `first` on, in row `line` of all the images. */
static void interleave_run(const job *work, int64_t line, int64_t first, int64_t pixels,
                           uint32_t *quads) {
    const rx_frame_axis *down = &work->frame.axes[RX_HEIGHT], *across = &work->frame.axes[RX_WIDTH];
    int64_t start = first * across->stride - across->pad_before, span = span_of_run(across, pixels);
    int64_t before = rx_lesser(rx_greater(-start, 0), span);
    int64_t inside = rx_greater(rx_lesser(across->extent - start, span) - before, 0);
    int64_t corner =
        line / down->out_extent * work->frame.batch_step + (start + before) * work->channels;
    int64_t top = line % down->out_extent * down->stride - down->pad_before;
    size_t pixel_bytes = (size_t)(work->channels * RX_QUAD);
    int zero = work->ending->how->x_zero;
    for (int64_t layer = 0; layer < work->layers; layer++, quads += work->layer_quads) {
        const uint8_t *rows[RX_QUAD];
        for (int64_t i = 0; i < RX_QUAD; i++) {
            int64_t tap = layer * RX_QUAD + i,
                    y = tap < down->size ? top + tap * down->dilation : -1;
            bool exists = inside > 0 && y >= 0 && y < down->extent;
            rows[i] = exists ? work->x + corner + y * down->step : work->blank_row;
        }
        memset(quads, zero, (size_t)before * pixel_bytes);
        work->ending->isa->byte_loops->interleave(rows, inside * work->channels,
                                                  quads + before * work->channels);
        memset(quads + (before + inside) * work->channels, zero,
               (size_t)(span - before - inside) * pixel_bytes);
    }
}

static void convolve_run(const job *work, int64_t row, int64_t pixels, const uint32_t *quads) {
    const rx_isa *isa = work->ending->isa;
    const int32_t *zeros = work->ending->weight_zeros;
    rx_byte_window window = work->window;
    const int32_t *totals = (const int32_t *)window.weights + window.taps * window.weight_step;
    rx_sum_block block;
    rx_raw_sums raw = {block.sums, .row = row, .rows = pixels};
    window.pixels = pixels;
    for (; raw.column < work->channels; raw.column += raw.columns) {
        raw.columns = rx_lesser(rx_byte_panel_width(isa), work->channels - raw.column);
        raw.column_totals = totals + raw.column;
        window.quads = quads + raw.column;
        window.weights = work->window.weights + raw.column;
        window.weight_zeros = zeros ? zeros + raw.column : NULL;
        window.vectors = rx_pieces(raw.columns, isa->lanes);
        isa->byte_products->depthwise(&window, block.sums);
        rx_finish_sums(work->ending, &raw);
    }
}

static void convolve_lines(void *argument, int64_t begin, int64_t end, int thread) {
    const job *work = argument;
    uint32_t *quads = rx_workspace_of(&work->quads, thread);
    int64_t width = work->frame.axes[RX_WIDTH].out_extent;
    for (int64_t line = begin; line < end; line++) {
        for (int64_t first = 0; first < width; first += work->run) {
            int64_t pixels = rx_lesser(work->run, width - first);
            interleave_run(work, line, first, pixels, quads);
            convolve_run(work, line * width + first, pixels, quads);
        }
    }
}

static int64_t length_of_run(const job *work) {
    const rx_frame_axis *across = &work->frame.axes[RX_WIDTH];
    int64_t most = RUN_BYTES / (work->layers * work->channels * RX_QUAD) / across->stride;
    most = rx_lesser(rx_greater(most, LEAST_RUN), RX_BLOCK_ROWS);
    return rx_pieces(across->out_extent, rx_pieces(across->out_extent, most));
}

static rx_byte_window window_of(rx_cpu *cpu, const job *work, const rx_packed *packed) {
    const rx_frame_axis *across = &work->frame.axes[RX_WIDTH];
    int64_t taps = work->layers * across->size, *offsets = rx_scratch(cpu, taps, sizeof *offsets);
    for (int64_t tap = 0; tap < taps; tap++)
        offsets[tap] = tap / across->size * work->layer_quads +
                       tap % across->size * across->dilation * work->channels;
    return (rx_byte_window){.tap_offsets = offsets,
                            .weights = packed->data,
                            .taps = taps,
                            .weight_step = rx_round_up(work->channels, cpu->isa->lanes),
                            .pixel_step = across->stride * work->channels,
                            .x_zero = work->ending->how->x_zero};
}

void rx_byte_depthwise(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                       const rx_packed *packed, const rx_byte_ending *ending,
                       const rx_tensor *out) {
    rx_tensor image = rx_channels_last(cpu, x, RX_UINT8);
    job work = {ending, rx_frame_of(window, &image, out), image.data, .channels = x->shape[1]};
    const rx_frame_axis *across = &work.frame.axes[RX_WIDTH];
    work.layers = rx_pieces(work.frame.axes[RX_HEIGHT].size, RX_QUAD);
    work.run = length_of_run(&work);
    work.layer_quads = rx_checked_mul(span_of_run(across, work.run), work.channels);
    work.blank_row =
        memset(rx_scratch(cpu, work.layer_quads, 1), ending->how->x_zero, (size_t)work.layer_quads);
    /* The last vector of channels reads on into the next pixel, where its weights are 0. */
    int64_t quads = rx_checked_mul(work.layers, work.layer_quads) + cpu->isa->lanes;
    work.quads = rx_workspace_new(cpu, quads, RX_QUAD);
    work.window = window_of(cpu, &work, packed);
    rx_parallel_ranges(cpu, work.frame.pixels / across->out_extent,
                       rx_grain(across->out_extent * work.channels), convolve_lines, &work);
}
