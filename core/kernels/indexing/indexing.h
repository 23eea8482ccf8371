/* The kernels that scan, order, search and scatter. cpu.h has the rules that they all follow.
 * Outputs are row-major. */
#ifndef RX_KERNELS_INDEXING_INDEXING_H
#define RX_KERNELS_INDEXING_INDEXING_H

#include "kernels/cpu/cpu.h"

/* Running sums or products along `axis`. `out` has the dtype and shape of `x`. An exclusive scan
 * leaves each element out of its own result. */
void rx_kernel_scan(rx_cpu *cpu, bool multiplies, bool exclusive, const rx_tensor *x, int axis,
                    const rx_tensor *out);

/* In the order of these three, NaN comes after infinity, and the two zeros are equal. Each writes
 * int64 positions. */

/* The first positions of a stable sort along `axis`: as many as `out` has room for there. */
void rx_kernel_argsort(rx_cpu *cpu, const rx_tensor *x, int axis, bool descending,
                       const rx_tensor *out);
/* The stable lexicographic order of the rows of a matrix. */
void rx_kernel_argsort_rows(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *out);
/* For each value, how many elements of a sorted row come before it; with `right`, equal ones count.
 * `rows` has the shape of `values` and picks each one's row, or is NULL for the first. */
void rx_kernel_search_sorted(rx_cpu *cpu, const rx_tensor *sorted, const rx_tensor *values,
                             const rx_tensor *rows, bool right, const rx_tensor *out);

/* `mask` is bool. `out` is int64[rank, count], for the count that the first function gives. */
int64_t rx_kernel_count_true(const rx_tensor *mask);
void rx_kernel_nonzero(const rx_tensor *mask, const rx_tensor *out);

typedef enum rx_scatter_reduction {
    RX_SCATTER_UPDATE,
    RX_SCATTER_ADD,
    RX_SCATTER_MUL,
    RX_SCATTER_MEAN, /* of the element so far and the update */
    RX_SCATTER_MIN,
    RX_SCATTER_MAX,
} rx_scatter_reduction;

/* The reverse of rx_kernel_gather_elements: combines `updates`, in row-major order, with what `out`
 * holds. */
void rx_kernel_scatter(rx_cpu *cpu, rx_scatter_reduction reduction, const rx_tensor *indices,
                       const rx_tensor *updates, int axis, const rx_tensor *out);

/* In scratch memory, the byte offset in `x` of each element that rx_kernel_gather_elements reads.
 */
const int64_t *rx_element_offsets(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices,
                                  int axis);

/* The one of int64, uint64, float32 and float64 that holds every value of `dtype`. */
static inline rx_dtype rx_dtype_widened(rx_dtype dtype) {
    if (rx_dtype_is(dtype, RX_FLOATS))
        return rx_dtype_computed(dtype);
    return dtype == RX_UINT64 ? RX_UINT64 : RX_INT64;
}

#endif
