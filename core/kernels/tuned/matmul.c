/* Matrix products on the tuned kernels. */
#include <math.h>

#include "kernels/reference/reference.h"
#include "kernels/tuned/tuned.h"

/* The columns that one task packs: long enough runs of a row for the hardware to prefetch. */
#define PACKING_COLUMNS 256
/* Up to this many rows or columns, dot products beat packing. */
#define FEW_LINES 2

rx_ending rx_ending_of(rx_cpu *cpu, const rx_epilogue *epilogue, bool channels_last) {
    static const rx_scalar_op functions[] = {[RX_ACTIVATION_GELU] = RX_SCALAR_GELU,
                                             [RX_ACTIVATION_GELU_TANH] = RX_SCALAR_GELU_TANH,
                                             [RX_ACTIVATION_SILU] = RX_SCALAR_SILU};
    if (!epilogue)
        return (rx_ending){0};
    rx_ending ending = {.finish = {.clamps = epilogue->activation == RX_ACTIVATION_CLAMP,
                                   .low = epilogue->low,
                                   .high = epilogue->high}};
    if (epilogue->bias)
        ending.finish.bias = rx_row_major(cpu, epilogue->bias, RX_FLOAT32).data;
    if (epilogue->residual && channels_last)
        ending.finish.residual = rx_channels_last(cpu, epilogue->residual, RX_FLOAT32).data;
    else if (epilogue->residual)
        ending.finish.residual = rx_row_major(cpu, epilogue->residual, RX_FLOAT32).data;
    if (epilogue->activation != RX_ACTIVATION_NONE && !ending.finish.clamps)
        ending.activation = rx_scalar_loop(cpu, functions[epilogue->activation], RX_FLOAT32);
    return ending;
}

int64_t rx_panels_size(const rx_isa *isa, int64_t rows, int64_t columns) {
    return rx_checked_mul(rows, rx_round_up(columns, isa->panel_width));
}

typedef struct packer {
    const rx_isa *isa;
    const rx_matrix *matrix;
    float *panels;
} packer;

static void pack_columns(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const packer *job = argument;
    rx_matrix part = *job->matrix;
    part.data += begin * part.column_step;
    part.columns = end - begin;
    job->isa->layouts->pack(&part, job->panels + begin * part.rows);
}

void rx_pack_panels(rx_cpu *cpu, const rx_matrix *matrix, float *panels) {
    rx_parallel_ranges(cpu, matrix->columns, PACKING_COLUMNS, pack_columns,
                       &(packer){cpu->isa, matrix, panels});
}

/* Any strides and alignment will do for packing, so only another dtype takes a copy. */
static rx_tensor as_float32(rx_cpu *cpu, const rx_tensor *b) {
    return b->dtype == RX_FLOAT32 ? *b : rx_dense_rows(cpu, b, RX_FLOAT32);
}

static rx_matrix first_matrix(const rx_tensor *b) {
    int last = b->rank - 1;
    return (rx_matrix){b->data, b->shape[last - 1], b->shape[last],
                       b->strides[last - 1] * RX_FLOAT_BYTES, b->strides[last] * RX_FLOAT_BYTES};
}

const rx_packed *rx_tuned_pack_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b) {
    if (b->shape[1] <= FEW_LINES)
        return NULL;
    rx_tensor floats = as_float32(cpu, b);
    rx_matrix matrix = first_matrix(&floats);
    int64_t size = rx_panels_size(cpu->isa, matrix.rows, matrix.columns);
    rx_packed *packed = RX_NEW(arena, rx_packed);
    packed->packing = RX_PACKED_PANELS;
    packed->size = (size_t)rx_checked_mul(size, RX_FLOAT_BYTES);
    packed->data = rx_arena_buffer(arena, packed->size);
    rx_pack_panels(cpu, &matrix, packed->data);
    packed->is_finite = isfinite(cpu->isa->rows->dot(packed->data, packed->data, size));
    return packed;
}

typedef struct dot_products {
    const rx_isa *isa;
    rx_walk a_rows, b_columns;
    int64_t m, n, k;
    float *out;
} dot_products;

static void run_dots(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const dot_products *job = argument;
    for (int64_t i = begin; i < end; i++) {
        /* The few lines of one operand take turns on each line of the other. */
        int64_t batch = i / (job->m * job->n), within = i % (job->m * job->n);
        int64_t row = batch * job->m + (job->m < job->n ? within % job->m : within / job->n);
        int64_t column = job->m < job->n ? within / job->m : within % job->n;
        job->out[row * job->n + column] =
            job->isa->rows->dot(rx_walk_at(&job->a_rows, row),
                                rx_walk_at(&job->b_columns, batch * job->n + column), job->k);
    }
}

static bool suits_dots(const rx_tensor *a, const rx_tensor *b) {
    int last = b->rank - 1;
    bool has_few_rows = a->shape[last - 1] <= FEW_LINES && b->strides[last - 1] == 1;
    return b->shape[last - 1] >= 32 && (has_few_rows || b->shape[last] <= FEW_LINES);
}

static void multiply_by_dots(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b,
                             const rx_tensor *out) {
    int last = out->rank - 1;
    rx_tensor columns = rx_axis_last(b, last - 1);
    columns = rx_dense_rows(cpu, &columns, RX_FLOAT32);
    dot_products job = {cpu->isa,
                        rx_walk_of_axes(a, 0, last),
                        rx_walk_of_axes(&columns, 0, last),
                        out->shape[last - 1],
                        out->shape[last],
                        a->shape[last],
                        out->data};
    rx_parallel_ranges(cpu, rx_tensor_count(out), rx_grain(job.k), run_dots, &job);
}

/* The leading axes from which on `b` stays the same: they just give `a` more rows. */
static int first_row_axis(const rx_tensor *b) {
    int axis = b->rank - 2;
    while (axis > 0 && (b->shape[axis - 1] == 1 || b->strides[axis - 1] == 0))
        axis--;
    return axis;
}

static void multiply_by_panels(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b,
                               const rx_packed *packed, const rx_epilogue *epilogue,
                               const rx_tensor *out) {
    int last = out->rank - 1, row_axis = packed ? 0 : first_row_axis(b);
    rx_gemm gemm = {
        .a_rows = rx_walk_of_axes(a, row_axis, last),
        .a_batch = rx_walk_of_axes(a, 0, row_axis),
        .segment_offsets = &(int64_t){0},
        .segment_count = 1,
        .segment_length = a->shape[last],
        .c = out->data,
        .columns = out->shape[last],
        .c_stride = out->shape[last],
        .ending = rx_ending_of(cpu, epilogue, false),
    };
    gemm.c_batch_stride = gemm.a_rows.count * gemm.columns;
    if (packed) {
        gemm.panels = packed->data;
        gemm.skips_zeros = packed->is_finite;
    } else {
        rx_tensor floats = as_float32(cpu, b);
        gemm.b_batch = rx_walk_of_axes(&floats, 0, row_axis);
        gemm.b = first_matrix(&floats);
    }
    rx_run_gemm(cpu, &gemm);
}

void rx_tuned_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b, const rx_packed *packed,
                     const rx_epilogue *epilogue, const rx_tensor *out) {
    rx_tensor rows = rx_dense_rows(cpu, a, RX_FLOAT32), result = rx_staging(cpu, out, RX_FLOAT32);
    if (!packed && suits_dots(a, b)) {
        multiply_by_dots(cpu, &rows, b, &result);
        rx_reference_epilogue(cpu, epilogue, out->rank - 1, &result);
    } else {
        multiply_by_panels(cpu, &rows, b, packed, epilogue, &result);
    }
    rx_deliver(cpu, &result, out);
}
