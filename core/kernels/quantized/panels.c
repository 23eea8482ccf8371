/* Packs matrices of bytes into panels of signed quads. */
#include <string.h>

#include "base/memory.h"
#include "kernels/quantized/drivers.h"

int64_t rx_byte_panels_size(const rx_isa *isa, int64_t quads, int64_t columns) {
    return rx_checked_mul(quads + 1, rx_round_up(columns, isa->lanes) * RX_QUAD);
}

rx_packed rx_new_byte_weights(rx_cpu *cpu, rx_arena *arena, rx_packing packing, int64_t size) {
    void *data = arena ? rx_arena_buffer(arena, (size_t)size) : rx_scratch(cpu, size, 1);
    return (rx_packed){.packing = packing, .data = data, .size = (size_t)size};
}

rx_tensor rx_in_whole_quads(rx_cpu *cpu, const rx_tensor *x, uint8_t filler) {
    int last = x->rank - 1;
    rx_tensor copy = *x;
    copy.shape[last] = rx_round_up(x->shape[last], RX_QUAD);
    copy = rx_scratch_tensor(cpu, x->dtype, copy.rank, copy.shape);
    if (copy.shape[last] != x->shape[last])
        memset(copy.data, filler, rx_tensor_bytes(&copy));
    rx_tensor inside = rx_tensor_slice(&copy, last, 0, x->shape[last], 1);
    rx_kernel_copy(cpu, x, &inside);
    return copy;
}

/* Either the rows of a matrix are dense, or its columns are, in whole quads. */
typedef struct packer {
    const rx_isa *isa;
    rx_walk matrices;
    int64_t depth, columns, depth_step, column_step;
    uint8_t flip;
    char *out;
} packer;

static void interleave_rows(const packer *job, const uint8_t *from, int64_t columns, int64_t width,
                            uint32_t *quads) {
    uint8_t nothing[RX_WIDEST_BYTE_PANEL];
    memset(nothing, job->flip, sizeof nothing);
    for (int64_t k = 0; k < job->depth; k += RX_QUAD, quads += width) {
        const uint8_t *rows[RX_QUAD];
        for (int64_t i = 0; i < RX_QUAD; i++)
            rows[i] = k + i < job->depth ? from + (k + i) * job->depth_step : nothing;
        job->isa->byte_loops->interleave(rows, columns, quads);
    }
}

static void pack_panel(const packer *job, int64_t matrix, int64_t column) {
    const rx_isa *isa = job->isa;
    int64_t rows = rx_pieces(job->depth, RX_QUAD);
    int64_t columns = rx_lesser(rx_byte_panel_width(isa), job->columns - column);
    int64_t width = rx_round_up(columns, isa->lanes);
    uint32_t *start = (void *)(job->out + matrix * rx_byte_panels_size(isa, rows, job->columns));
    uint32_t *quads = start + column * rows;
    const char *from = (char *)rx_walk_at(&job->matrices, matrix) + column * job->column_step;
    if (columns < width)
        memset(quads, job->flip, (size_t)(rows * width * RX_QUAD));
    if (job->column_step == 1)
        interleave_rows(job, (const uint8_t *)from, columns, width, quads);
    else
        isa->layouts->transpose(&(rx_matrix){from, rows, columns, RX_QUAD, job->column_step}, quads,
                                width * RX_QUAD);
    int32_t *totals = (int32_t *)start + rows * rx_round_up(job->columns, isa->lanes);
    isa->byte_products->seal(quads, rows, width, job->flip, rx_stored_flip(isa), totals + column);
}

static void pack_panels(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const packer *job = argument;
    int64_t width = rx_byte_panel_width(job->isa), panels = rx_pieces(job->columns, width);
    for (int64_t i = begin; i < end; i++)
        pack_panel(job, i / panels, i % panels * width);
}

rx_packed rx_pack_byte_panels(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b) {
    int last = b->rank - 1;
    rx_tensor from = *b;
    uint8_t flip = rx_flip_of(b->dtype);
    bool has_quads = b->strides[last - 1] == 1 && b->shape[last - 1] % RX_QUAD == 0;
    if (b->strides[last] != 1 && !has_quads) {
        from = rx_axis_last(b, last - 1);
        from = rx_in_whole_quads(cpu, &from, flip);
        from = rx_axis_last(&from, last - 1);
    }
    packer job = {.isa = cpu->isa,
                  .matrices = rx_walk_of_axes(&from, 0, last - 1),
                  .depth = from.shape[last - 1],
                  .columns = from.shape[last],
                  .depth_step = from.strides[last - 1],
                  .column_step = from.strides[last],
                  .flip = flip};
    int64_t size = rx_byte_panels_size(cpu->isa, rx_pieces(job.depth, RX_QUAD), job.columns);
    rx_packed packed =
        rx_new_byte_weights(cpu, arena, RX_PACKED_PANELS, rx_checked_mul(size, job.matrices.count));
    job.out = packed.data;
    int64_t width = rx_byte_panel_width(cpu->isa);
    rx_parallel_ranges(cpu, job.matrices.count * rx_pieces(job.columns, width),
                       rx_grain(rx_greater(job.depth, 1) * width / RX_QUAD), pack_panels, &job);
    return packed;
}
