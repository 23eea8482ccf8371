/* Depthwise and narrowly grouped convolution, and pooling. Channels lie across the lanes. */
#include <math.h>

#include "kernels/vector/vector.h"

/* The blocks of outputs that stay in registers: several pixels share each weight that is loaded,
 * and a lone pixel, at an edge, takes more channels instead. */
#define BLOCK_PIXELS 4
#define BLOCK_VECTORS 2
#define LONE_VECTORS 4
/* A row of the window and a run of outputs fill 16 registers, with the input. */
#define WIDEST_WINDOW 7
#define RUN_PIXELS 7

#define FOR_BLOCK(pixel, vector)                                                                   \
    UNROLLED                                                                                       \
    for (int pixel = 0; pixel < pixels; pixel++)                                                   \
        UNROLLED                                                                                   \
    for (int vector = 0; vector < vectors; vector++)

INLINE const float *line_at(const rx_depthwise_row *row, int64_t y) {
    return row->x + (y * row->row_step - (y < row->wrap_row ? 0 : row->wrap_step));
}

/* `taps` are those of the first pixel. Each vector has `lanes` channels. */
INLINE void convolve_block(int pixels, int vectors, int64_t lanes, const rx_depthwise_row *row,
                           rx_taps taps, int64_t position, int64_t channel) {
    int64_t channels = row->channels, pixel_step = row->axis->stride * channels;
    vec sums[BLOCK_PIXELS][LONE_VECTORS];
    FOR_BLOCK (p, v)
        sums[p][v] = splat(0);
    for (int64_t y = 0; y < row->row_count; y++) {
        const float *x = line_at(row, y) + taps.offset + channel;
        const float *weights =
            row->weights + (y * row->axis->size + taps.first) * channels + channel;
        _Pragma("GCC unroll 3")
        for (int64_t tap = 0; tap < taps.count; tap++) {
            FOR_BLOCK (p, v)
                sums[p][v] =
                    mul_add(load_up_to(x + tap * taps.step + p * pixel_step + v * LANES, lanes),
                            load_up_to(weights + tap * channels + v * LANES, lanes), sums[p][v]);
        }
    }
    rx_finish finish = row->finish;
    float *out = row->out;
    FOR_BLOCK (p, v) {
        int64_t column = channel + v * LANES, offset = (position + p) * channels + column;
        store_up_to(out + offset, finished(sums[p][v], &finish, offset, column, lanes), lanes);
    }
}

INLINE void convolve_pixels(int pixels, int vectors, const rx_depthwise_row *row, rx_taps taps,
                            int64_t position, int64_t channel) {
    for (; channel + vectors * LANES <= row->channels; channel += vectors * LANES)
        convolve_block(pixels, vectors, LANES, row, taps, position, channel);
    for (; channel < row->channels; channel += LANES)
        convolve_block(pixels, 1, row->channels - channel, row, taps, position, channel);
}

/* Any window, for the channels from `channel` on. */
static void convolve_any(const rx_depthwise_row *row, int64_t channel) {
    for (int64_t position = 0; position < row->axis->out_extent;) {
        rx_taps taps = rx_taps_at(row->axis, position);
        if (position < row->inner_first || position + BLOCK_PIXELS > row->inner_end) {
            convolve_pixels(1, LONE_VECTORS, row, taps, position, channel);
            position++;
        } else {
            convolve_pixels(BLOCK_PIXELS, BLOCK_VECTORS, row, taps, position, channel);
            position += BLOCK_PIXELS;
        }
    }
}

/* A run of outputs whose windows overlap. It reads the input columns from `start`, of which those
 * from `first` up to `end` exist. */
typedef struct run {
    int64_t position, count, start, first, end;
} run;

/* What the lanes of a vector of outputs read of a pixel. */
typedef enum lane_inputs { OWN_CHANNELS, ONE_GROUP, TWO_GROUPS } lane_inputs;

INLINE vec load_inputs(lane_inputs inputs, const rx_depthwise_row *row, const float *x) {
    if (inputs == OWN_CHANNELS)
        return load(x);
    return inputs == ONE_GROUP ? splat(*x) : splat_halves(*x, x[row->group_inputs]);
}

INLINE int run_columns(int size, int stride) {
    return (RUN_PIXELS - 1) * stride + size;
}

/* Each input is loaded once, and goes to every output whose window covers it. Unless the run is
 * `ragged`, it is whole and lacks at most half a window at either end, which saves most checks. */
INLINE void slide_line(int size, int stride, bool ragged, lane_inputs inputs,
                       const rx_depthwise_row *row, const run *span, const float *line,
                       const float *weights, vec *sums) {
    vec taps[WIDEST_WINDOW];
    UNROLLED
    for (int tap = 0; tap < size; tap++)
        taps[tap] = load(weights + tap * row->channels);
    int64_t step = inputs == OWN_CHANNELS ? row->channels : row->axis->step;
    int64_t offset = span->start * step;
    UNROLLED
    for (int column = 0; column < run_columns(size, stride); column++, offset += step) {
        if ((ragged || column < size / 2) && column < span->first)
            continue;
        if ((ragged || column >= run_columns(size, stride) - size / 2) && column >= span->end)
            continue;
        vec x = load_inputs(inputs, row, line + offset);
        UNROLLED
        for (int p = 0; p < RUN_PIXELS; p++)
            if (column >= p * stride && column < p * stride + size)
                sums[p] = mul_add(x, taps[column - p * stride], sums[p]);
    }
}

INLINE void store_run(bool ragged, const rx_depthwise_row *row, const run *span, int64_t channel,
                      vec *sums) {
    int64_t offset = span->position * row->channels + channel;
    int64_t count = ragged ? span->count : RUN_PIXELS;
    if (row->finish.bias) {
        UNROLLED
        for (int p = 0; p < RUN_PIXELS; p++)
            sums[p] += load(row->finish.bias + channel);
    }
    if (row->finish.residual) {
        UNROLLED
        for (int p = 0; p < RUN_PIXELS; p++)
            if (p < count)
                sums[p] += load(row->finish.residual + offset + p * row->channels);
    }
    if (row->finish.clamps) {
        UNROLLED
        for (int p = 0; p < RUN_PIXELS; p++)
            sums[p] = clamp(sums[p], row->finish.low, row->finish.high);
    }
    UNROLLED
    for (int p = 0; p < RUN_PIXELS; p++, offset += row->channels)
        if (p < count)
            store(row->out + offset, sums[p]);
}

INLINE void prefetch_floats(const float *from, int64_t first, int64_t count) {
    UNROLLED
    for (int64_t at = 0; at < count; at += LINE_FLOATS)
        prefetch(from, (first + at) * (int64_t)sizeof(float));
}

/* A run goes across memory, which the hardware does not foresee. So each of its steps fetches, in
 * order, its share of what the next output row reads and writes. */
INLINE void prefetch_share(int stride, const rx_depthwise_row *row, const run *span,
                           int64_t channel) {
    int64_t done = span->position * row->channels + channel * RUN_PIXELS;
    int64_t share = RUN_PIXELS * LANES, inputs_per_output = (int64_t)stride * stride;
    prefetch_floats(row->ahead, done * inputs_per_output, share * inputs_per_output);
    prefetch_floats(row->out, row->axis->out_extent * row->channels + done, share);
}

INLINE void slide_run(int size, int stride, bool ragged, lane_inputs inputs,
                      const rx_depthwise_row *row, const run *span) {
    int64_t channels = row->channels, lines = inputs == OWN_CHANNELS ? 1 : row->group_inputs;
    for (int64_t channel = 0; channel + LANES <= channels; channel += LANES) {
        if (row->ahead)
            prefetch_share(stride, row, span, channel);
        vec sums[RUN_PIXELS];
        UNROLLED
        for (int p = 0; p < RUN_PIXELS; p++)
            sums[p] = splat(0);
        int64_t first = inputs == OWN_CHANNELS ? channel : channel / row->group_outputs * lines;
        const float *weights = row->weights + channel;
        for (int64_t y = 0; y < row->row_count; y++)
            for (int64_t i = 0; i < lines; i++, weights += size * channels)
                slide_line(size, stride, ragged, inputs, row, span, line_at(row, y) + first + i,
                           weights, sums);
        store_run(ragged, row, span, channel, sums);
    }
}

/* The whole vectors of channels, for a window of a constant size without dilation. */
INLINE void slide(int size, int stride, lane_inputs inputs, const rx_depthwise_row *given) {
    rx_depthwise_row row = *given; /* which the stores cannot be taken to change */
    for (int64_t position = 0; position < row.axis->out_extent; position += RUN_PIXELS) {
        int64_t start = position * stride - row.axis->pad_before;
        run span = {position, row.axis->out_extent - position, start, -start,
                    row.axis->extent - start};
        if (span.count < RUN_PIXELS || span.first > size / 2 ||
            span.end < run_columns(size, stride) - size / 2)
            slide_run(size, stride, true, inputs, &row, &span);
        else
            slide_run(size, stride, false, inputs, &row, &span);
    }
}

static bool is_window(const rx_frame_axis *axis, int size, int stride) {
    return axis->size == size && axis->stride == stride && axis->dilation == 1;
}

static void depthwise(const rx_depthwise_row *row) {
    int64_t done = row->channels - row->channels % LANES;
    if (is_window(row->axis, 3, 1))
        slide(3, 1, OWN_CHANNELS, row);
    else if (is_window(row->axis, 3, 2))
        slide(3, 2, OWN_CHANNELS, row);
    else if (is_window(row->axis, 5, 1))
        slide(5, 1, OWN_CHANNELS, row);
    else if (is_window(row->axis, 5, 2))
        slide(5, 2, OWN_CHANNELS, row);
    else if (is_window(row->axis, 7, 1))
        slide(7, 1, OWN_CHANNELS, row);
    else
        done = 0;
    if (done < row->channels)
        convolve_any(row, done);
}

INLINE void slide_groups(lane_inputs inputs, const rx_depthwise_row *row) {
    if (row->axis->stride == 1)
        slide(RX_GROUPED_WINDOW, 1, inputs, row);
    else
        slide(RX_GROUPED_WINDOW, 2, inputs, row);
}

static void grouped(const rx_depthwise_row *row) {
    if (row->group_outputs < LANES)
        slide_groups(TWO_GROUPS, row);
    else
        slide_groups(ONE_GROUP, row);
}

INLINE void pool_block(int vectors, int64_t lanes, const float *x, const rx_taps *taps, bool is_max,
                       float divisor, float *out) {
    vec totals[LONE_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        totals[v] = splat(is_max ? -INFINITY : 0);
    for (int64_t z = 0; z < taps[RX_DEPTH].count; z++) {
        for (int64_t y = 0; y < taps[RX_HEIGHT].count; y++) {
            const float *line = x + z * taps[RX_DEPTH].step + y * taps[RX_HEIGHT].step;
            for (int64_t i = 0; i < taps[RX_WIDTH].count; i++) {
                UNROLLED
                for (int v = 0; v < vectors; v++) {
                    vec next = load_up_to(line + i * taps[RX_WIDTH].step + v * LANES, lanes);
                    totals[v] = is_max ? maximum(next, totals[v]) : next + totals[v];
                }
            }
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        store_up_to(out + v * LANES, is_max ? totals[v] : totals[v] / divisor, lanes);
}

INLINE void pool_channels(const float *x, const rx_taps *taps, int64_t channels, bool is_max,
                          float divisor, float *out) {
    int64_t at = 0;
    for (; at + LONE_VECTORS * LANES <= channels; at += LONE_VECTORS * LANES)
        pool_block(LONE_VECTORS, LANES, x + at, taps, is_max, divisor, out + at);
    for (; at + LANES <= channels; at += LANES)
        pool_block(1, LANES, x + at, taps, is_max, divisor, out + at);
    if (at < channels)
        pool_block(1, channels - at, x + at, taps, is_max, divisor, out + at);
}

static void pool(const float *x, const rx_patch *patch, int64_t channels, bool is_max,
                 float divisor, float *out) {
    if (is_max)
        pool_channels(x + patch->offset, patch->taps, channels, true, divisor, out);
    else
        pool_channels(x + patch->offset, patch->taps, channels, false, divisor, out);
}

const rx_vector_windows ISA(rx_vector_windows) = {
    .depthwise = depthwise, .grouped = grouped, .pool = pool};
