/* The plain kernels: what the tuned ones are tested against, and the fallback for every dtype and
 * shape that those leave out. They sum floats in float64. Outputs are not empty. */
#ifndef RX_KERNELS_REFERENCE_REFERENCE_H
#define RX_KERNELS_REFERENCE_REFERENCE_H

#include "kernels/linear.h"
#include "kernels/reductions/rows.h"

/* For rows of float64. */
rx_row_kernel rx_reference_softmax, rx_reference_normalize;

void rx_reference_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b,
                         const rx_epilogue *epilogue, const rx_tensor *out);
void rx_reference_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                       const rx_tensor *weight, const rx_epilogue *epilogue, const rx_tensor *out);
void rx_reference_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                            const rx_tensor *key, const rx_tensor *value, const rx_tensor *out);

/* Applies `epilogue`, which may be NULL, to `out` in place. The bias runs along `bias_axis`. */
void rx_reference_epilogue(rx_cpu *cpu, const rx_epilogue *epilogue, int bias_axis,
                           const rx_tensor *out);

/* Positions from `first` up to `end`; none if `end` is not past `first`. */
typedef struct rx_key_range {
    int64_t first, end;
} rx_key_range;

/* The keys, of `key_count`, that a query sees. */
rx_key_range rx_visible_keys(const rx_attention *how, int64_t query, int64_t key_count);

#endif
