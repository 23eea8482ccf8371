/* The table of formats, and reading single columns back out of them. */
#include "kernels/compact/products.h"
#include "tensor/half.h"

const rx_weight_traits rx_weight_formats[RX_WEIGHT_FORMAT_COUNT] = {
    [RX_WEIGHTS_FLOAT16] = {"float16", 2},
    [RX_WEIGHTS_BFLOAT16] = {"bfloat16", 2},
    [RX_WEIGHTS_INT8] = {"int8", 4, UINT8_MAX},
    [RX_WEIGHTS_INT4] = {"int4", 8, 15},
};

rx_weight_format rx_weight_format_of(rx_dtype dtype) {
    return dtype == RX_FLOAT16    ? RX_WEIGHTS_FLOAT16
           : dtype == RX_BFLOAT16 ? RX_WEIGHTS_BFLOAT16
           : dtype == RX_INT8     ? RX_WEIGHTS_INT8
                                  : RX_WEIGHTS_INT4;
}

static void read_halves(rx_weight_format format, const uint16_t *block, int64_t lane, int64_t count,
                        float *out) {
    for (int64_t k = 0; k < count; k++)
        out[k] = format == RX_WEIGHTS_FLOAT16
                     ? rx_float16_to_float(block[k * RX_STRIP_COLUMNS + lane])
                     : rx_bfloat16_to_float(block[(k / 2 * RX_STRIP_COLUMNS + lane) * 2 + k % 2]);
}

static void read_codes(const rx_compact_layout *layout, const uint8_t *block, int64_t lane,
                       int64_t count, float *out) {
    const float *scale = (const float *)(block + rx_block_element_bytes(layout)) + lane;
    const float *last = (const float *)(block + rx_block_bytes(layout) - RX_LINE_BYTES) + lane;
    float zero = layout->has_zeros ? scale[RX_STRIP_COLUMNS] : (float)layout->zero;
    const uint8_t *own = block + lane * 4;
    for (int64_t k = 0; k < count; k++) {
        int code = layout->format == RX_WEIGHTS_INT8
                       ? own[k / 4 * RX_LINE_BYTES + k % 4]
                       : own[k / 8 * RX_LINE_BYTES + k % 4] >> (k & 4) & 15;
        out[k] = ((float)code - zero) * *scale;
    }
    for (int64_t k = 0; layout->has_offsets && k < count; k++)
        out[k] += *last;
}

typedef struct lookup {
    const rx_isa *isa;
    rx_compact_product whole;
    const int64_t *columns;
    float *out;
    rx_workspace strips;
} lookup;

static void read_column(const lookup *job, int64_t column, void *room, float *out) {
    const rx_compact_layout *layout = job->whole.layout;
    rx_compact_product part = job->whole;
    part.column = column;
    part.end = column + 1;
    part = rx_loosened(job->isa, part, room);
    const uint8_t *block = (const uint8_t *)part.weights +
                           (column / RX_STRIP_COLUMNS - part.first_strip) * part.strip_bytes;
    int64_t lane = column % RX_STRIP_COLUMNS, block_bytes = rx_block_bytes(layout);
    for (int64_t k = 0; k < layout->depth; k += layout->block, block += block_bytes) {
        int64_t count = rx_lesser(layout->block, layout->depth - k);
        if (rx_weight_formats[layout->format].largest_code)
            read_codes(layout, block, lane, count, out + k);
        else
            read_halves(layout->format, (const uint16_t *)block, lane, count, out + k);
    }
}

static void read_columns(void *argument, int64_t begin, int64_t end, int thread) {
    const lookup *job = argument;
    for (int64_t i = begin; i < end; i++)
        read_column(job, job->columns[i], rx_workspace_of(&job->strips, thread),
                    job->out + i * job->whole.layout->depth);
}

void rx_kernel_compact_columns(rx_cpu *cpu, const rx_compact_layout *layout, const void *weights,
                               const int64_t *columns, int64_t count, float *out) {
    lookup job = {cpu->isa, rx_compact_product_of(layout, weights), columns, out,
                  rx_workspace_new(cpu, rx_loosened_bytes(layout, 1), 1)};
    rx_parallel_ranges(cpu, count, rx_grain(layout->depth), read_columns, &job);
}
