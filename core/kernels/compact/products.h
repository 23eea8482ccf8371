/* What an instruction set has for each format of compact weights, and how it is called. */
#ifndef RX_KERNELS_COMPACT_PRODUCTS_H
#define RX_KERNELS_COMPACT_PRODUCTS_H

#include "kernels/compact/tight.h"
#include "kernels/cpu/isa.h"

/* In float32, a sum is made in parts of this depth, each of which is then added to the total. */
#define RX_COMPACT_PART 256
/* The activations that share a scale when they are rounded to 8 bits. */
#define RX_ROUNDED_RUN 32

typedef struct rx_rounded_run {
    float scale, sum; /* the sum of the codes */
    int32_t start;    /* what the weights' common zero adds to a dot product with the codes */
} rx_rounded_run;

/* Some rows of a product, in the columns from `column` to `end`. The first of those starts a strip.
 * `c` and `finish` are for column 0. */
typedef struct rx_compact_product {
    const rx_compact_layout *layout;
    const char *weights;
    int64_t first_strip;                             /* the one at `weights` */
    int64_t strip_bytes, block_bytes, element_bytes; /* of the layout */
    int64_t column, end;

    const char *a; /* its rows are padded with zeros to whole blocks */
    int64_t rows, a_step;
    const rx_rounded_run *runs; /* for each row of 8-bit codes in turn */
    int64_t run_count;

    float *c;
    rx_finish finish;
} rx_compact_product;

/* For all columns, and without its rows. */
rx_compact_product rx_compact_product_of(const rx_compact_layout *layout, const void *weights);
/* The same product, reading loose strips. Those that were tight go to `room`. */
rx_compact_product rx_loosened(const rx_isa *isa, rx_compact_product product, void *room);

/* The rows that are decoded together: whole lines in every format. */
#define RX_EXPANDED_ROWS 8

/* For activations in float32. */
typedef struct rx_exact_kernels {
    /* Writes the float32 panel that starts at `column`, from row `start`. That must be a
     * multiple of RX_EXPANDED_ROWS, and `depth` is rounded up to one. */
    void (*expand)(const rx_compact_product *product, int64_t start, int64_t depth, float *panel);
    /* One row, with the sums that the kernel for panels would make. */
    void (*multiply_row)(const rx_compact_product *product);
} rx_exact_kernels;

/* For rounded activations. Both are NULL where the set would gain nothing by that. */
typedef struct rx_rounding_kernels {
    /* `count` is a multiple of RX_ROUNDED_RUN. */
    void (*round)(const rx_compact_layout *layout, const float *row, int64_t count, void *rounded,
                  rx_rounded_run *runs);
    void (*multiply)(const rx_compact_product *product);
} rx_rounding_kernels;

#endif
