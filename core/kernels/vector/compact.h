/* What the kernels for compact weights share. */
#ifndef RX_KERNELS_VECTOR_COMPACT_H
#define RX_KERNELS_VECTOR_COMPACT_H

#include "kernels/compact/products.h"
#include "kernels/vector/vector.h"

extern const rx_exact_kernels ISA(rx_exact_kernels)[RX_WEIGHT_FORMAT_COUNT];
extern const rx_rounding_kernels EXTENDED(rx_rounding_kernels)[RX_WEIGHT_FORMAT_COUNT];
void ISA(rx_loosen)(const rx_tight_strip *strip, const char *tight, char *loose);

#define FOR_EACH(index, count)                                                                     \
    UNROLLED                                                                                       \
    for (int index = 0; index < (count); index++)

INLINE vec to_floats(mask integers) {
    return __builtin_convertvector(integers, vec);
}

/* The first line of the vector that starts at `column`, in which a column has `size` bytes. Past
 * the last strip it is that strip again, so that a tile need not know where the columns end. */
INLINE const char *first_line(const rx_compact_product *product, int64_t column, int64_t size) {
    int64_t strip = rx_lesser(column, product->end - 1) / RX_STRIP_COLUMNS - product->first_strip;
    return product->weights + strip * product->strip_bytes + column % RX_STRIP_COLUMNS * size;
}

/* Fetches what `vectors` vectors will read there after their strips. A
 * strip is too short for the hardware to learn its course. */
INLINE void fetch_next(const char *line, int vectors, int64_t strip_bytes) {
    uintptr_t distance = (uintptr_t)(rx_pieces(vectors * LANES, RX_STRIP_COLUMNS) * strip_bytes);
    __builtin_prefetch((const void *)((uintptr_t)line + distance));
}

/* Finishes and stores as much of a vector of outputs as the product has. */
INLINE void store_outputs(const rx_compact_product *product, int64_t row, int64_t column, vec x) {
    int64_t offset = row * product->layout->columns + column, count = product->end - column;
    if (count > 0)
        store_up_to(product->c + offset, finished(x, &product->finish, offset, column, count),
                    count);
}

#endif
