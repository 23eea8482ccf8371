/* Any processor, through the vector extensions alone. See vector.h. */
#ifndef RX_KERNELS_VECTOR_PORTABLE_H
#define RX_KERNELS_VECTOR_PORTABLE_H

#include <math.h>

#include "kernels/vector/quad.h"

#define ISA(name) name##_portable
#define LANES INT64_C(4)
#define PANEL_VECTORS 2

typedef int32_t quad_mask __attribute__((vector_size(16)));

INLINE vec splat(float x) {
    return (vec){x, x, x, x};
}

INLINE vec mul_add(vec a, vec b, vec c) {
    return a * b + c;
}

INLINE unsigned nonzero_lanes(vec x) {
    return (x[0] != 0) | (x[1] != 0) << 1 | (x[2] != 0) << 2 | (x[3] != 0) << 3;
}

INLINE vec root(vec x) {
    return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

INLINE vec larger(vec a, vec b) {
    return (vec)(((a > b) & (quad_mask)a) | (~(a > b) & (quad_mask)b));
}

INLINE vec smaller(vec a, vec b) {
    return (vec)(((a < b) & (quad_mask)a) | (~(a < b) & (quad_mask)b));
}

#endif
