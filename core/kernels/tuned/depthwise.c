/* Depthwise convolution, and two others that become one when their input is made row by row.
 *
 * Such rows go round a ring that is as high as the window, so they never leave the cache:
 * - A pointwise convolution before a depthwise one makes a row just before it is wanted.
 * - With groups of a few channels, each input row is spread into one line for each channel of a
 *   group, which holds that channel under all of the group's outputs. The usual sizes of group are
 *   spread in registers instead, and need no ring. */
#include <string.h>

#include "kernels/tuned/tuned.h"

/* Half of a usual second-level cache. */
#define MOST_CACHED_FLOATS 65536

typedef struct depthwise depthwise;
typedef void row_maker(const depthwise *job, const float *input_row, float *lines);

struct depthwise {
    const rx_isa *isa;
    rx_frame frame;
    rx_frame_axis across;   /* of the rows that the window reads */
    rx_depthwise_row first; /* with the pointers at the starts of the tensors */
    const rx_ending *ending;
    void (*convolve)(const rx_depthwise_row *row);

    bool streams; /* the input is too large to be in the cache */

    row_maker *make_row;
    int64_t inputs;      /* channels of the input */
    int64_t group_lines; /* that are made of one of its rows */
    int64_t bands;       /* of one image */
    rx_workspace rings;

    const float *panels; /* the rest is for a pointwise convolution */
    const int64_t *pixel_offsets;
    rx_ending expanded;
};

static void describe(depthwise *job, rx_cpu *cpu, const rx_window *window, const rx_tensor *image,
                     const float *weights, const rx_tensor *out) {
    job->isa = cpu->isa;
    job->convolve = cpu->isa->windows->depthwise;
    job->frame = rx_frame_of(window, image, out);
    job->inputs = image->shape[1];
    job->group_lines = 1;
    job->across = job->frame.axes[RX_WIDTH];
    job->across.step = out->shape[1];
    const rx_frame_axis *axis = &job->across;
    int64_t inner_starts = axis->extent + axis->pad_before - (axis->size - 1) * axis->dilation;
    job->first = (rx_depthwise_row){
        .x = image->data,
        .weights = weights,
        .channels = out->shape[1],
        .axis = axis,
        .inner_first = rx_pieces(axis->pad_before, axis->stride),
        .inner_end =
            rx_lesser(axis->out_extent, rx_pieces(rx_greater(inner_starts, 0), axis->stride)),
        .out = out->data,
        .group_inputs = 1,
    };
}

/* `row` has its input. `index` counts the output rows of the whole batch. */
static void convolve_row(const depthwise *job, rx_depthwise_row *row, rx_taps taps, int64_t index) {
    int64_t length = job->across.out_extent * row->channels;
    int64_t weight_lines = job->group_lines * row->group_inputs;
    row->weights += taps.first * weight_lines * job->across.size * row->channels;
    row->row_count = taps.count * job->group_lines;
    row->out += index * length;
    row->finish = rx_finish_at(&job->ending->finish, index * length, 0);
    job->convolve(row);
    rx_activate(job->ending, row->out, length);
}

static void convolve_in_place(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const depthwise *job = argument;
    const rx_frame_axis *down = &job->frame.axes[RX_HEIGHT];
    for (int64_t index = begin; index < end; index++) {
        rx_taps taps = rx_taps_at(down, index % down->out_extent);
        rx_depthwise_row row = job->first;
        row.x += index / down->out_extent * job->frame.batch_step + taps.offset;
        row.row_step = taps.step;
        row.ahead = job->streams ? row.x + taps.count * down->step : NULL;
        convolve_row(job, &row, taps, index);
    }
}

/* ---- Through a ring ---- */

static void convolve_band(void *argument, int64_t index, int thread) {
    const depthwise *job = argument;
    const rx_frame_axis *down = &job->frame.axes[RX_HEIGHT];
    int64_t image = index / job->bands, band = index % job->bands;
    int64_t line = job->across.extent * job->first.channels, slot = line * job->group_lines;
    const float *input = job->first.x + image * job->frame.batch_step;
    float *ring = rx_workspace_of(&job->rings, thread);
    int64_t end = rx_piece_start(down->out_extent, job->bands, band + 1), made = 0;
    for (int64_t y = rx_piece_start(down->out_extent, job->bands, band); y < end; y++) {
        rx_taps taps = rx_taps_at(down, y);
        int64_t top = taps.count ? y * down->stride - down->pad_before + taps.first : 0;
        for (made = rx_greater(made, top); line > 0 && made < top + taps.count; made++)
            job->make_row(job, input + made * down->step, ring + made % down->size * slot);
        rx_depthwise_row row = job->first;
        row.x = ring + top % down->size * slot;
        row.row_step = line;
        row.wrap_row = (down->size - top % down->size) * job->group_lines;
        row.wrap_step = down->size * slot;
        convolve_row(job, &row, taps, image * down->out_extent + y);
    }
}

/* Neighbouring bands both make the rows between them, so there are as few as the threads allow. */
static void convolve_through_rings(rx_cpu *cpu, depthwise *job, int64_t batch) {
    const rx_frame_axis *down = &job->frame.axes[RX_HEIGHT];
    int64_t line = rx_checked_mul(job->across.extent, job->first.channels);
    int threads = rx_thread_count(cpu);
    job->rings =
        rx_workspace_new(cpu, rx_checked_mul(line, down->size * job->group_lines), sizeof(float));
    job->bands = batch % threads ? rx_lesser(threads, down->out_extent) : 1;
    rx_parallel_for(cpu, batch * job->bands, convolve_band, job);
}

/* Inlined with a constant `outputs`, the inner loop is one store. */
static inline void spread_line(float *restrict line, const float *restrict from, int64_t groups,
                               int64_t inputs, int64_t outputs) {
    for (int64_t group = 0; group < groups; group++, from += inputs, line += outputs) {
        float value = *from, four[4] = {value, value, value, value};
        if (outputs <= 4)
            memcpy(line, four, (size_t)outputs * sizeof(float));
        for (int64_t i = 0; outputs > 4 && i < outputs; i++)
            line[i] = value;
    }
}

static void spread_row(const depthwise *job, const float *input_row, float *lines) {
    int64_t inputs = job->group_lines, outputs = job->first.channels / (job->inputs / inputs);
    int64_t groups = job->across.extent * job->inputs / inputs;
    for (int64_t i = 0; i < inputs; i++, lines += groups * outputs) {
        if (outputs == 4)
            spread_line(lines, input_row + i, groups, inputs, 4);
        else if (outputs == 2)
            spread_line(lines, input_row + i, groups, inputs, 2);
        else if (outputs == 1)
            spread_line(lines, input_row + i, groups, inputs, 1);
        else
            spread_line(lines, input_row + i, groups, inputs, outputs);
    }
}

bool rx_suits_grouped(const rx_isa *isa, const rx_convolution *conv, int64_t output_channels) {
    const rx_window *window = &conv->window;
    int across = window->rank - 1;
    int64_t outputs = output_channels / conv->groups;
    bool fills_vectors =
        outputs % isa->lanes == 0 || (2 * outputs == isa->lanes && conv->groups % 2 == 0);
    return fills_vectors && outputs <= isa->panel_width / 2 &&
           window->size[across] == RX_GROUPED_WINDOW && window->stride[across] <= 2 &&
           window->dilation[across] == 1;
}

void rx_depthwise_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                       const rx_packed *packed, const rx_ending *ending, const rx_tensor *out) {
    depthwise job = {.ending = ending, .make_row = spread_row};
    describe(&job, cpu, &conv->window, x, packed->data, out);
    int64_t inputs = x->shape[1] / conv->groups, outputs = out->shape[1] / conv->groups;
    if (rx_suits_grouped(cpu->isa, conv, out->shape[1])) {
        job.convolve = cpu->isa->windows->grouped;
        job.across.step = x->shape[1];
        job.first.group_inputs = inputs;
        job.first.group_outputs = outputs;
    } else if (inputs > 1 || outputs > 1) {
        job.group_lines = inputs;
        convolve_through_rings(cpu, &job, out->shape[0]);
        return;
    }
    int64_t width = job.across.out_extent;
    job.streams = rx_tensor_count(x) > MOST_CACHED_FLOATS;
    rx_parallel_ranges(cpu, job.frame.pixels / width, rx_grain(4 * width * out->shape[1]),
                       convolve_in_place, &job);
}

/* ---- After a pointwise convolution ---- */

static void expand_row(const depthwise *job, const float *input_row, float *line) {
    int64_t width = job->isa->panel_width, channels = job->first.channels;
    rx_panel_product product = {
        .a = (const char *)input_row,
        .row_offsets = job->pixel_offsets,
        .segment_offsets = &(int64_t){0},
        .rows = job->across.extent,
        .segment_count = 1,
        .segment_length = job->inputs,
        .next_panel = job->panels,
        .c_stride = channels,
    };
    for (int64_t column = 0; column < channels; column += width) {
        product.panel = product.next_panel;
        product.next_panel += job->inputs * width;
        product.c = line + column;
        product.columns = rx_lesser(width, channels - column);
        product.finish = rx_finish_at(&job->expanded.finish, 0, column);
        job->isa->products->multiply(&product);
    }
    rx_activate(&job->expanded, line, product.rows * channels);
}

const rx_packed *rx_pack_expansion(rx_cpu *cpu, rx_arena *arena, const rx_tensor *pointwise,
                                   const rx_tensor *weight) {
    rx_matrix matrix = {pointwise->data, pointwise->shape[1], pointwise->shape[0],
                        pointwise->strides[1] * RX_FLOAT_BYTES,
                        pointwise->strides[0] * RX_FLOAT_BYTES};
    int64_t panels = rx_panels_size(cpu->isa, matrix.rows, matrix.columns);
    rx_packed *packed = RX_NEW(arena, rx_packed);
    packed->packing = RX_PACKED_EXPANSION;
    packed->size = (size_t)rx_checked_mul(panels + rx_tensor_count(weight), RX_FLOAT_BYTES);
    packed->data = rx_arena_buffer(arena, packed->size);
    rx_pack_panels(cpu, &matrix, packed->data);
    rx_pack_depthwise(cpu, weight, (float *)packed->data + panels);
    return packed;
}

void rx_kernel_expanded_conv(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                             const rx_packed *packed, const rx_epilogue *expanded,
                             const rx_epilogue *epilogue, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor image = rx_channels_last(cpu, x, RX_FLOAT32);
    rx_ending ending = rx_ending_of(cpu, epilogue, true);
    depthwise job = {.ending = &ending,
                     .make_row = expand_row,
                     .panels = packed->data,
                     .expanded = rx_ending_of(cpu, expanded, true)};
    int64_t panels = rx_panels_size(cpu->isa, x->shape[1], out->shape[1]);
    describe(&job, cpu, window, &image, job.panels + panels, out);
    int64_t *offsets = rx_scratch(cpu, job.across.extent, sizeof *offsets);
    for (int64_t i = 0; i < job.across.extent; i++)
        offsets[i] = i * job.inputs * RX_FLOAT_BYTES;
    job.pixel_offsets = offsets;
    convolve_through_rings(cpu, &job, out->shape[0]);
}
