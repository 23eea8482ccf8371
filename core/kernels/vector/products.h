/* What the kernel of products shares with the search for zeros in its rows. */
#ifndef RX_KERNELS_VECTOR_PRODUCTS_H
#define RX_KERNELS_VECTOR_PRODUCTS_H

#include "kernels/vector/vector.h"

bool ISA(rx_list_needed)(const rx_panel_product *product, uint16_t *out, int64_t capacity);

/* False if the segment is padding in all the rows. */
INLINE bool find_segment(const float **a, int rows, const rx_panel_product *product,
                         int64_t first_row, int64_t segment) {
    const int64_t *offsets = product->row_offsets + first_row;
    int64_t start = product->segment_offsets[segment];
    if (!product->present) {
        UNROLLED
        for (int r = 0; r < rows; r++)
            a[r] = (const void *)(product->a + start + offsets[r]);
        return true;
    }
    uint64_t bit = UINT64_C(1) << (product->first_segment + segment), any = 0;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        uint64_t present = product->present[first_row + r] & bit;
        a[r] = present ? (const void *)(product->a + (start + offsets[r])) : product->zeros;
        any |= present;
    }
    return any;
}

#endif
