/* Matrix products of bytes. */
#include "kernels/quantized/drivers.h"

rx_packed rx_pack_byte_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b) {
    return rx_pack_byte_panels(cpu, arena, b);
}

/* The leading axes from which on `b` stays the same: they just give `a` more rows. */
static int first_shared_axis(const rx_tensor *b) {
    int axis = b->rank - 2;
    while (axis > 0 && (b->shape[axis - 1] == 1 || b->strides[axis - 1] == 0))
        axis--;
    return axis;
}

/* ---- Sums that are empty, or that may not fit an int32. They are rare, and take plain loops. ----
 */

typedef struct wide_product {
    const rx_byte_gemm *gemm;
    const rx_byte_ending *ending;
} wide_product;

static int64_t wide_sum(const wide_product *job, int64_t row, int64_t column) {
    const rx_byte_gemm *gemm = job->gemm;
    const rx_isa *isa = job->ending->isa;
    int64_t batch = row / gemm->a_rows.count, quads = rx_pieces(gemm->segment_length, RX_QUAD);
    int64_t within = column % rx_byte_panel_width(isa), first = column - within;
    int64_t width =
        rx_lesser(rx_byte_panel_width(isa), rx_round_up(gemm->columns - first, isa->lanes));
    const uint8_t *weights = (const uint8_t *)gemm->packed +
                             batch * rx_byte_panels_size(isa, quads, gemm->columns) +
                             (first * quads + within) * RX_QUAD;
    const uint8_t *a = (const uint8_t *)rx_walk_at(&gemm->a_rows, row % gemm->a_rows.count) +
                       rx_walk_offset(&gemm->a_batch, batch);
    int64_t zero = job->ending->weight_zeros ? job->ending->weight_zeros[column] : 0, sum = 0;
    for (int64_t k = 0; k < gemm->segment_length; k++) {
        uint8_t stored = weights[k / RX_QUAD * RX_QUAD * width + k % RX_QUAD];
        sum += (a[k] - job->ending->how->x_zero) * ((int8_t)(stored ^ rx_stored_flip(isa)) - zero);
    }
    return sum;
}

static void multiply_widely(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const wide_product *job = argument;
    for (int64_t i = begin; i < end; i++) {
        int64_t row = i / job->gemm->columns, column = i % job->gemm->columns;
        rx_finish_wide_sum(job->ending, row, column, wide_sum(job, row, column));
    }
}

/* The loops read whole quads, which a row that ends within one may not have. */
static rx_tensor readable_rows(rx_cpu *cpu, const rx_tensor *a) {
    if (a->shape[a->rank - 1] % RX_QUAD == 0)
        return rx_dense_rows(cpu, a, RX_UINT8);
    return rx_in_whole_quads(cpu, a, 0);
}

void rx_kernel_byte_matmul(rx_cpu *cpu, const rx_byte_product *how, const rx_tensor *a,
                           const rx_tensor *b, const rx_packed *packed, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    int last = out->rank - 1, row_axis = packed ? 0 : first_shared_axis(b);
    rx_tensor rows = readable_rows(cpu, a);
    rx_tensor distinct = rx_select_axes(b, ~rx_axis_range(row_axis, last - 1));
    rx_byte_gemm gemm = {
        .a_rows = rx_walk_of_axes(&rows, row_axis, last),
        .a_batch = rx_walk_of_axes(&rows, 0, row_axis),
        .segment_offsets = &(int64_t){0},
        .segment_count = 1,
        .segment_length = a->shape[last],
        .packed = packed ? packed->data : rx_pack_byte_panels(cpu, NULL, &distinct).data,
        .columns = out->shape[last],
    };
    rx_byte_ending ending = rx_byte_ending_of(cpu, how, b->dtype, out, last);
    bool is_too_deep = gemm.segment_length > RX_DEEPEST_BYTE_SUM && out->dtype != RX_INT32;
    if (is_too_deep || gemm.segment_length == 0)
        rx_parallel_ranges(cpu, rx_tensor_count(out), rx_grain(gemm.segment_length + 1),
                           multiply_widely, &(wide_product){&gemm, &ending});
    else
        rx_run_byte_gemm(cpu, &gemm, &ending);
}
