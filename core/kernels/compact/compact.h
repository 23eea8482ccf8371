/* Compact weights: a constant matrix [depth, columns] that stays in 16, 8 or 4 bits an element
 * until it is in a register. cpu.h has the rules that these kernels follow.
 *
 * The bytes are the same for every instruction set. The matrix is cut into strips of 16 columns,
 * and a strip into blocks of rows. A block is a few lines of 64 bytes, in which each column has 4
 * bytes: first its elements, then the float32 scales, and then any zeros and offsets. An integer
 * code stands for (code - zero) * scale + offset. */
#ifndef RX_KERNELS_COMPACT_COMPACT_H
#define RX_KERNELS_COMPACT_COMPACT_H

#include "kernels/linear.h"

#define RX_STRIP_COLUMNS 16
#define RX_LINE_BYTES 64
/* The rows of a block are a multiple of this. */
#define RX_LEAST_BLOCK 16
#define RX_PALETTE_SIZE 16

typedef enum rx_weight_format {
    RX_WEIGHTS_FLOAT16,  /* a line holds two rows, one after the other */
    RX_WEIGHTS_BFLOAT16, /* a column's 4 bytes hold two rows */
    RX_WEIGHTS_INT8,     /* they hold four, unsigned */
    RX_WEIGHTS_INT4,     /* their low halves hold four, and their high halves the next four */
    RX_WEIGHT_FORMAT_COUNT
} rx_weight_format;

typedef struct rx_weight_traits {
    const char *name;
    int rows_per_line;
    int largest_code; /* 0 for floats, which have no scales */
} rx_weight_traits;

extern const rx_weight_traits rx_weight_formats[RX_WEIGHT_FORMAT_COUNT];

/* For one of the four dtypes that they are named after. */
rx_weight_format rx_weight_format_of(rx_dtype dtype);

typedef struct rx_compact_layout {
    rx_weight_format format;
    int64_t depth, columns;
    int64_t block; /* rows; the last block is padded */
    bool has_zeros, has_offsets;
    int32_t zero; /* of all the codes; 0 where each block has its own */
    /* For tight.h, or 0: the bits of a code, and one bit for each parameter that is factored. */
    int tight_bits;
    unsigned factored;
    bool has_palette; /* those bits pick one of these codes */
    uint8_t palette[RX_PALETTE_SIZE];
} rx_compact_layout;

/* Where the scales of a block start. */
static inline int64_t rx_block_element_bytes(const rx_compact_layout *layout) {
    return layout->block / rx_weight_formats[layout->format].rows_per_line * RX_LINE_BYTES;
}

static inline int64_t rx_block_bytes(const rx_compact_layout *layout) {
    bool has_scales = rx_weight_formats[layout->format].largest_code > 0;
    return rx_block_element_bytes(layout) +
           (int64_t)(has_scales + layout->has_zeros + layout->has_offsets) * RX_LINE_BYTES;
}

static inline int64_t rx_strip_bytes(const rx_compact_layout *layout) {
    return (layout->depth + layout->block - 1) / layout->block * rx_block_bytes(layout);
}

/* ---- Packing ---- */

typedef struct rx_compact {
    rx_compact_layout layout;
    rx_tensor bytes; /* a vector */
} rx_compact;

/* A matrix as its codes [columns, depth], and their parameters [columns, blocks]. They have any
 * dtypes, strides and alignment. */
typedef struct rx_coded_matrix {
    rx_tensor codes, scales, zeros, offsets; /* the last two may be without data */
    int64_t block;
    double limit;     /* the model clamps the values to this magnitude, which may be infinite */
    bool stays_loose; /* for a convolution */
} rx_coded_matrix;

/* Keeps the values as they are, in the smallest format that holds them. False where none does. */
bool rx_pack_coded(rx_cpu *cpu, rx_arena *arena, const rx_coded_matrix *matrix, rx_compact *out);
/* Rounds floats [columns, depth] to `format`. False where they do not fit it: only float16 goes to
 * float16, and nothing is rounded that is vast or not finite. */
bool rx_pack_floats(rx_cpu *cpu, rx_arena *arena, const rx_tensor *floats, rx_weight_format format,
                    rx_compact *out);

/* ---- Kernels, for a `cpu` that has an instruction set ---- */

/* float32 `a` [..., depth] times the weights, into a row-major `out`. With `may_round`, and where
 * the processor gains by it, `a` is first rounded: to bfloat16 for such weights, and to 8 bits in
 * runs of 32 for integers. A row has the same bits however many others there are. */
void rx_kernel_compact_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_compact_layout *layout,
                              const void *weights, bool may_round, const rx_epilogue *epilogue,
                              const rx_tensor *out);

/* The most scratch memory that takes, beside dense copies of `a` and of the epilogue. */
int64_t rx_compact_matmul_scratch(const rx_compact_layout *layout, int64_t rows, bool may_round,
                                  int threads);

/* One group, with loose weights whose depth goes through the window and then the channels. The rest
 * is as for rx_kernel_conv in float32. */
void rx_kernel_compact_conv(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                            const rx_compact_layout *layout, const void *weights,
                            const rx_epilogue *epilogue, const rx_tensor *out);

/* The scratch memory that each thread takes to read so many columns. */
int64_t rx_loosened_bytes(const rx_compact_layout *layout, int64_t columns);

/* Makes each of those columns a row of the float32 `out`. */
void rx_kernel_compact_columns(rx_cpu *cpu, const rx_compact_layout *layout, const void *weights,
                               const int64_t *columns, int64_t count, float *out);

#endif
