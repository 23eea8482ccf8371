/* A kernel for one dense row of a softmax or a normalization. */
#ifndef RX_KERNELS_REDUCTIONS_ROWS_H
#define RX_KERNELS_REDUCTIONS_ROWS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct rx_row_options {
    bool logarithm; /* of a softmax */
    /* The rest is as in rx_normalization, with arrays of the row's dtype. */
    bool center;
    double epsilon;
    const void *scale, *bias;
} rx_row_options;

/* The row is not empty, and `out` may be `x`. */
typedef void rx_row_kernel(const rx_row_options *options, void *out, const void *x, int64_t count);

#endif
