/* What the drivers of products of bytes share. */
#ifndef RX_KERNELS_QUANTIZED_DRIVERS_H
#define RX_KERNELS_QUANTIZED_DRIVERS_H

#include "kernels/quantized/loops.h"
#include "kernels/tuned/tuned.h"

/* Sums are finished in blocks of at most this many rows of a panel, from the first-level cache. */
#define RX_BLOCK_ROWS INT64_C(54)

typedef struct rx_sum_block {
    _Alignas(64) int32_t sums[RX_BLOCK_ROWS * RX_WIDEST_BYTE_PANEL];
} rx_sum_block;

/* ---- ending.c ---- */

/* An rx_byte_product made ready for an output, whose rows are all its columns or channels. */
typedef struct rx_byte_ending {
    const rx_isa *isa;
    const rx_byte_product *how;
    rx_dtype dtype;
    char *out;
    int64_t columns;
    const int32_t *weight_zeros; /* of the weights as they are packed; NULL if all are 0 */
    const int32_t *offsets;
    const float *scales;
    rx_ending floats;
    rx_walk operand_rows[RX_MAX_BYTE_STEPS]; /* of a table, only the data counts */
} rx_byte_ending;

/* `axis` is that of the columns, and the innermost of `out` in memory. */
rx_byte_ending rx_byte_ending_of(rx_cpu *cpu, const rx_byte_product *how, rx_dtype weights,
                                 const rx_tensor *out, int axis);

/* A block of raw sums, and its place in the output. */
typedef struct rx_raw_sums {
    const int32_t *sums, *column_totals;
    const int32_t *row_totals; /* NULL if the weights' zeros are out of the sums already */
    int64_t row, rows, column, columns;
    int32_t center; /* of rx_centered_rows, or 0 */
} rx_raw_sums;

/* The rows of a block lie far apart, where the hardware does not look ahead. */
void rx_prefetch_operands(const rx_byte_ending *ending, const rx_raw_sums *raw);
void rx_finish_sums(const rx_byte_ending *ending, const rx_raw_sums *raw);
/* Finishes the sum of one output, which does not fit an int32. */
void rx_finish_wide_sum(const rx_byte_ending *ending, int64_t row, int64_t column, int64_t sum);

/* ---- panels.c. A packed matrix is its panels, and then the total of each column. ---- */

static inline uint8_t rx_flip_of(rx_dtype weights) {
    return weights == RX_UINT8 ? RX_SIGN_BIT : 0;
}

/* What turns the weights in a panel back into signed ones. */
static inline uint8_t rx_stored_flip(const rx_isa *isa) {
    return isa->byte_products->centered ? RX_SIGN_BIT : 0;
}

/* In bytes. */
int64_t rx_byte_panels_size(const rx_isa *isa, int64_t quads, int64_t columns);
/* Room for packed weights: in `arena`, or in scratch memory if that is NULL. */
rx_packed rx_new_byte_weights(rx_cpu *cpu, rx_arena *arena, rx_packing packing, int64_t size);
/* Packs each matrix of `b` [..., depth, columns] in turn. */
rx_packed rx_pack_byte_panels(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b);
/* A row-major copy whose last axis is filled up to whole quads with `filler`. */
rx_tensor rx_in_whole_quads(rx_cpu *cpu, const rx_tensor *x, uint8_t filler);

/* ---- gemm.c ---- */

/* A batch of products, whose rows are as in rx_gemm. */
typedef struct rx_byte_gemm {
    rx_walk a_rows, a_batch;
    const int64_t *segment_offsets;
    int64_t segment_count, segment_length;
    const char *packed; /* each matrix in turn */
    int64_t columns;
    bool batch_is_groups; /* its products lie side by side in the output, and not in a stack */
} rx_byte_gemm;

/* The most scratch memory that each thread takes. */
int64_t rx_byte_gemm_scratch(int64_t rows, int64_t quads);
void rx_run_byte_gemm(rx_cpu *cpu, const rx_byte_gemm *gemm, const rx_byte_ending *ending);

/* ---- depthwise.c: each channel by itself, over one or two axes ---- */

rx_packed rx_pack_byte_depthwise(rx_cpu *cpu, rx_arena *arena, const rx_tensor *weight);
void rx_byte_depthwise(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                       const rx_packed *packed, const rx_byte_ending *ending, const rx_tensor *out);

#endif
