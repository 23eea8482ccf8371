/* The inner loops on bytes, which vector/byte_*.c has for each instruction set.
 *
 * A quad is the four bytes, neighbours in depth, that one lane multiplies and adds at once. A panel
 * has the signed weights of RX_BYTE_VECTORS vectors of columns, as rows of quads. The last panel of
 * a matrix has only the vectors that it needs. */
#ifndef RX_KERNELS_QUANTIZED_LOOPS_H
#define RX_KERNELS_QUANTIZED_LOOPS_H

#include "kernels/cpu/isa.h"
#include "kernels/quantized/quantized.h"

/* The bytes that are handled at once. */
#define RX_BYTE_TILE INT64_C(4096)
#define RX_QUAD INT64_C(4)
#define RX_BYTE_VECTORS 4
#define RX_WIDEST_BYTE_PANEL INT64_C(64)

static inline int64_t rx_byte_panel_width(const rx_isa *isa) {
    return RX_BYTE_VECTORS * isa->lanes;
}

/* Rows of bytes, each made of dense segments as in rx_panel_product. */
typedef struct rx_byte_lines {
    const uint8_t *data;
    const int64_t *row_offsets, *segment_offsets;
    int64_t rows, segment_count;
    int64_t segment_length; /* products read on to the end of its last quad */
} rx_byte_lines;

typedef struct rx_byte_panel {
    const uint32_t *quads;
    int64_t vectors;
    /* The bytes to prefetch meanwhile. */
    const char *ahead;
    int64_t ahead_bytes;
} rx_byte_panel;

/* RX_ROW_PANELS whole panels that lie `stride` quads apart, for a single row of one segment. Each
 * has a row of the sums. */
typedef struct rx_byte_streams {
    const uint32_t *quads;
    int64_t rows, stride;
} rx_byte_streams;

/* Outputs of a depthwise convolution along one row. A quad holds four rows of a channel. */
typedef struct rx_byte_window {
    const uint32_t *quads;
    const int64_t *tap_offsets;
    const uint32_t *weights;
    int64_t taps, weight_step, pixels, pixel_step, vectors; /* steps and offsets count quads */
    const int32_t *weight_zeros;                            /* or NULL */
    int32_t x_zero;
} rx_byte_window;

/* Raw sums, in rows as wide as a whole panel, and what corrects them. The integer vectors are
 * padded to whole vectors, and the others are not. */
typedef struct rx_byte_sums {
    const int32_t *sums;
    int64_t rows, columns;
    int32_t x_zero;
    const int32_t *column_totals, *offsets;   /* the second may be NULL */
    const int32_t *row_totals, *weight_zeros; /* both NULL, or neither */
    const float *scales;                      /* or NULL */
    rx_finish finish;
    rx_rounding rounding;
    void *out;
    int64_t out_stride;
} rx_byte_sums;

/* A step over rows of bytes. `out` may be `x`. */
typedef struct rx_byte_block {
    const uint8_t *x;
    uint8_t *out;
    int64_t rows, columns, stride;
    const uint8_t *operand;
    const int64_t *operand_offsets; /* of its rows, unless it is a table */
} rx_byte_block;

/* A quad that is too far from the center, and its bytes less the center, over 4. */
typedef struct rx_outlier {
    uint32_t row, quad, quarters;
} rx_outlier;

/* A dense copy of rx_byte_lines, in which each byte is less `center`. */
typedef struct rx_centered_rows {
    int32_t center;
    int64_t row_quads;
    uint32_t *quads;      /* with RX_WIDEST_BYTE_PANEL to spare */
    uint32_t *starts;     /* for each row, what its sums begin with */
    rx_outlier *outliers; /* with room for the most, and one to end the list */
    int64_t most_outliers;
    const rx_outlier *next_outlier;
} rx_centered_rows;

#define RX_CENTERED_TILE_ROWS 4

/* For sets whose products of bytes can saturate. The weights in their panels are 128 larger. */
typedef struct rx_centered_products {
    /* Returns how many of the rows it has taken before the list of outliers was full. */
    int64_t (*center)(const rx_byte_lines *lines, rx_centered_rows *out);
    /* For each panel, the rows must come in order from the first. */
    void (*multiply)(rx_centered_rows *rows, int64_t first, int64_t count,
                     const rx_byte_panel *panel, int32_t *sums);
    void (*multiply_row)(const rx_centered_rows *row, const rx_byte_streams *panels, int32_t *sums);
} rx_centered_products;

typedef struct rx_byte_products {
    /* What the products take from each activation before they multiply it. */
    int32_t input_shift;
    /* A set has either these two or `centered`. */
    void (*multiply)(const rx_byte_lines *lines, const rx_byte_panel *panel, int32_t *sums);
    void (*multiply_row)(const uint8_t *row, const rx_byte_streams *panels, int32_t *sums);
    const rx_centered_products *centered;
    void (*depthwise)(const rx_byte_window *window, int32_t *sums);
    /* The sum of each row's bytes, each less `zero`. */
    void (*total_rows)(const rx_byte_lines *lines, int32_t zero, int32_t *totals);
    /* Flips the bits of `flip` in each byte of a panel, sums each column, and then flips those of
     * `stored_flip`. */
    void (*seal)(uint32_t *quads, int64_t rows, int64_t width, uint8_t flip, uint8_t stored_flip,
                 int32_t *totals);
} rx_byte_products;

typedef struct rx_byte_loops {
    void (*interleave)(const uint8_t *const *four_rows, int64_t count, uint32_t *quads);
    void (*to_integers)(const rx_byte_sums *sums);
    void (*to_floats)(const rx_byte_sums *sums);
    void (*to_bytes)(const rx_byte_sums *sums);
    void (*step)(const rx_byte_step *step, const rx_byte_block *block);
    void (*quantize)(rx_byte_scale to, uint8_t of_nan, const float *x, int64_t count, uint8_t *out);
    void (*dequantize)(rx_byte_scale from, const uint8_t *x, int64_t count, float *out);
    /* The largest byte of each channel. */
    void (*pool)(const uint8_t *x, const rx_patch *patch, int64_t channels, uint8_t *out);
} rx_byte_loops;

#endif
