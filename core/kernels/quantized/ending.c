/* From the raw sums of a product to its output, a block at a time while that is in the cache. */
#include "kernels/quantized/drivers.h"

/* A copy that the loops may read in whole vectors from any column, less `shift`. It is NULL if that
 * leaves only zeros. `vector` may be NULL for zeros. */
static const int32_t *padded_integers(rx_cpu *cpu, const rx_tensor *vector, int64_t count,
                                      int32_t shift) {
    if (!vector && !shift)
        return NULL;
    int32_t *copy = rx_scratch_zeros(cpu, count + RX_WIDEST_BYTE_PANEL, sizeof *copy), any = 0;
    const int32_t *given = vector ? vector->data : copy;
    int64_t stride = vector ? vector->strides[0] : 0;
    for (int64_t i = count; i-- > 0;)
        any |= copy[i] = given[i * stride] - shift;
    return any ? copy : NULL;
}

static rx_walk rows_of_operand(rx_cpu *cpu, const rx_tensor *operand, const rx_tensor *out,
                               int axis) {
    rx_tensor whole = rx_tensor_broadcast(operand, out->rank, out->shape);
    whole = rx_axis_last(&whole, axis);
    whole = rx_dense_rows(cpu, &whole, whole.dtype);
    return rx_walk_of_axes(&whole, 0, whole.rank - 1);
}

rx_byte_ending rx_byte_ending_of(rx_cpu *cpu, const rx_byte_product *how, rx_dtype weights,
                                 const rx_tensor *out, int axis) {
    rx_byte_ending ending = {cpu->isa, how, out->dtype, out->data, out->shape[axis]};
    ending.weight_zeros =
        padded_integers(cpu, how->weight_zeros, ending.columns, rx_flip_of(weights));
    ending.offsets = padded_integers(cpu, how->offsets, ending.columns, 0);
    ending.scales = how->scales ? rx_row_major(cpu, how->scales, RX_FLOAT32).data : NULL;
    ending.floats = rx_ending_of(cpu, &how->epilogue, axis != out->rank - 1);
    for (int i = 0; i < how->steps.count; i++) {
        const rx_tensor *operand = &how->operands[i];
        if (how->steps.items[i].kind == RX_BYTE_LOOKUP)
            ending.operand_rows[i].data = operand->data;
        else
            ending.operand_rows[i] = rows_of_operand(cpu, operand, out, axis);
    }
    return ending;
}

static void take_steps(const rx_byte_ending *ending, const rx_raw_sums *raw, uint8_t *out) {
    int64_t offsets[RX_BLOCK_ROWS];
    rx_byte_block block = {out, out, raw->rows, raw->columns, ending->columns, NULL, offsets};
    for (int i = 0; i < ending->how->steps.count; i++) {
        const rx_byte_step *step = &ending->how->steps.items[i];
        block.operand = (const uint8_t *)ending->operand_rows[i].data;
        if (step->kind != RX_BYTE_LOOKUP) {
            block.operand += raw->column;
            rx_walk_offsets(&ending->operand_rows[i], raw->row, raw->rows, offsets);
        }
        ending->isa->byte_loops->step(step, &block);
    }
}

static void prefetch_rows(const char *first, int64_t step, int64_t rows, int64_t bytes) {
    enum { LINE_BYTES = 64 };
    for (int64_t row = 0; row < rows; row++)
        for (int64_t at = 0; at < bytes; at += LINE_BYTES)
            __builtin_prefetch(first + row * step + at, 0, 2);
}

void rx_prefetch_operands(const rx_byte_ending *ending, const rx_raw_sums *raw) {
    prefetch_rows((const char *)raw->column_totals, 0, 1, raw->columns * RX_QUAD);
    for (int i = 0; i < ending->how->steps.count; i++) {
        const rx_walk *rows = &ending->operand_rows[i];
        if (rows->rank == 1 && rows->steps[0] != 0)
            prefetch_rows(rows->data + raw->row * rows->steps[0] + raw->column, rows->steps[0],
                          raw->rows, raw->columns);
    }
}

static rx_byte_sums sums_of(const rx_byte_ending *ending, const rx_raw_sums *raw) {
    int64_t at = raw->row * ending->columns + raw->column;
    return (rx_byte_sums){
        .sums = raw->sums,
        .rows = raw->rows,
        .columns = raw->columns,
        .x_zero = ending->how->x_zero - ending->isa->byte_products->input_shift - raw->center,
        .column_totals = raw->column_totals,
        .offsets = ending->offsets ? ending->offsets + raw->column : NULL,
        .row_totals = raw->row_totals,
        .weight_zeros = raw->row_totals ? ending->weight_zeros + raw->column : NULL,
        .scales = ending->scales ? ending->scales + raw->column : NULL,
        .finish = rx_finish_at(&ending->floats.finish, at, raw->column),
        .rounding = ending->how->rounding,
        .out = ending->out + at * (ending->dtype == RX_UINT8 ? 1 : RX_FLOAT_BYTES),
        .out_stride = ending->columns,
    };
}

static void deliver(const rx_byte_ending *ending, const rx_raw_sums *raw,
                    const rx_byte_sums *sums) {
    const rx_byte_loops *loops = ending->isa->byte_loops;
    if (ending->dtype == RX_UINT8) {
        loops->to_bytes(sums);
        take_steps(ending, raw, sums->out);
    } else if (ending->dtype == RX_FLOAT32) {
        loops->to_floats(sums);
        for (int64_t row = 0; ending->floats.activation && row < raw->rows; row++)
            rx_activate(&ending->floats, (float *)sums->out + row * ending->columns, raw->columns);
    } else {
        loops->to_integers(sums);
    }
}

void rx_finish_sums(const rx_byte_ending *ending, const rx_raw_sums *raw) {
    rx_byte_sums sums = sums_of(ending, raw);
    deliver(ending, raw, &sums);
}

/* It goes through the loops as a 1, with the sum in its scale. */
void rx_finish_wide_sum(const rx_byte_ending *ending, int64_t row, int64_t column, int64_t sum) {
    static const int32_t one[RX_WIDEST_BYTE_PANEL] = {1}, zeros[RX_WIDEST_BYTE_PANEL];
    rx_raw_sums raw = {one, zeros, .row = row, .rows = 1, .column = column, .columns = 1};
    rx_byte_sums sums = sums_of(ending, &raw);
    sum += sums.offsets ? *sums.offsets : 0;
    if (ending->dtype == RX_INT32) {
        rx_store_int(RX_INT32, sums.out, sum);
        return;
    }
    float scale = (float)sum;
    scale *= sums.scales ? *sums.scales : 1;
    sums.offsets = NULL;
    sums.scales = &scale;
    deliver(ending, &raw, &sums);
}
