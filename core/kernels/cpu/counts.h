/* Arithmetic on counts that are known not to overflow. */
#ifndef RX_KERNELS_CPU_COUNTS_H
#define RX_KERNELS_CPU_COUNTS_H

#include "base/integers.h"

/* How many pieces of `size` it takes to cover `count`, which is not negative. */
static inline int64_t rx_pieces(int64_t count, int64_t size) {
    return count / size + (count % size != 0);
}

static inline int64_t rx_round_up(int64_t count, int64_t multiple) {
    return rx_pieces(count, multiple) * multiple;
}

/* Where piece `index` starts when `count` is cut into `pieces` that differ by at most one. */
static inline int64_t rx_piece_start(int64_t count, int64_t pieces, int64_t index) {
    return count / pieces * index + rx_lesser(index, count % pieces);
}

#endif
