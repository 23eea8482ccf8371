/* Kernels that make each byte, or each row of bytes, by itself. */
#include "kernels/quantized/loops.h"

/* Over `x` in the order that `out` has in memory. */
static rx_walk walk_like(const rx_tensor *x, const rx_tensor *out) {
    int order[RX_MAX_RANK];
    rx_tensor_axis_order(out, order);
    rx_tensor whole = rx_tensor_broadcast(x, out->rank, out->shape);
    whole = rx_tensor_permute(&whole, order);
    return rx_walk_of(&whole);
}

typedef struct byte_map {
    const rx_byte_loops *loops;
    const rx_byte_steps *steps;
    rx_walk x, operands[RX_MAX_BYTE_STEPS];
    uint8_t *out;
} byte_map;

static void map_bytes(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const byte_map *job = argument;
    _Alignas(64) uint8_t buffer[RX_BYTE_TILE];
    for (int64_t at = begin; at < end; at += RX_BYTE_TILE) {
        rx_byte_block block = {.out = job->out + at,
                               .rows = 1,
                               .columns = rx_lesser(RX_BYTE_TILE, end - at),
                               .operand_offsets = &(int64_t){0}};
        block.x = rx_walk_view(&job->x, at, block.columns, block.out);
        for (int i = 0; i < job->steps->count; i++, block.x = block.out) {
            const rx_byte_step *step = &job->steps->items[i];
            block.operand = step->kind == RX_BYTE_LOOKUP
                                ? job->operands[i].data
                                : rx_walk_view(&job->operands[i], at, block.columns, buffer);
            job->loops->step(step, &block);
        }
    }
}

void rx_kernel_byte_map(rx_cpu *cpu, const rx_byte_steps *steps, const rx_tensor *x,
                        const rx_tensor *operands, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    byte_map job = {cpu->isa->byte_loops, steps, walk_like(x, out), .out = out->data};
    for (int i = 0; i < steps->count; i++)
        job.operands[i] = steps->items[i].kind == RX_BYTE_LOOKUP ? rx_walk_of(&operands[i])
                                                                 : walk_like(&operands[i], out);
    rx_parallel_ranges(cpu, job.x.count, rx_round_up(4 * rx_grain(1), RX_BYTE_TILE), map_bytes,
                       &job);
}

typedef struct quantizer {
    const rx_byte_loops *loops;
    rx_byte_scale to;
    uint8_t of_nan;
    rx_walk x;
    uint8_t *out;
} quantizer;

static void quantize_range(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const quantizer *job = argument;
    rx_tile_buffer buffer;
    for (int64_t at = begin; at < end; at += RX_TILE) {
        int64_t count = rx_lesser(RX_TILE, end - at);
        job->loops->quantize(job->to, job->of_nan, rx_walk_view(&job->x, at, count, &buffer), count,
                             job->out + at);
    }
}

void rx_kernel_quantize(rx_cpu *cpu, rx_byte_scale to, uint8_t of_nan, const rx_tensor *x,
                        const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    quantizer job = {cpu->isa->byte_loops, to, of_nan, walk_like(x, out), out->data};
    rx_parallel_ranges(cpu, job.x.count, rx_round_up(rx_grain(1), RX_TILE), quantize_range, &job);
}

typedef struct row_job {
    const rx_byte_loops *loops;
    const rx_byte_rows *how;
    const uint8_t *x;
    uint8_t *out;
    int64_t rows_at_once;
    rx_workspace floats;
} row_job;

static void run_byte_rows(void *argument, int64_t begin, int64_t end, int thread) {
    const row_job *job = argument;
    const rx_byte_rows *how = job->how;
    float *floats = rx_workspace_of(&job->floats, thread);
    for (int64_t row = begin; row < end; row += job->rows_at_once) {
        int64_t count = rx_lesser(job->rows_at_once, end - row) * how->length;
        job->loops->dequantize(how->from, job->x + row * how->length, count, floats);
        for (int64_t at = 0; at < count; at += how->length)
            how->kernel(&how->options, floats + at, floats + at, how->length);
        job->loops->quantize(how->to, how->of_nan, floats, count, job->out + row * how->length);
    }
}

void rx_kernel_byte_rows(rx_cpu *cpu, const rx_byte_rows *how, const rx_tensor *x,
                         const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    row_job job = {cpu->isa->byte_loops, how, rx_row_major(cpu, x, RX_UINT8).data, out->data,
                   rx_pieces(RX_BYTE_TILE, how->length)};
    job.floats = rx_workspace_new(cpu, job.rows_at_once * how->length, sizeof(float));
    rx_parallel_ranges(cpu, rx_tensor_count(out) / how->length, rx_grain(2 * how->length),
                       run_byte_rows, &job);
}
