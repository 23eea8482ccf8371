/* What the instruction sets with four lanes share. See vector.h. */
#ifndef RX_KERNELS_VECTOR_QUAD_H
#define RX_KERNELS_VECTOR_QUAD_H

#define SQUARE_SIDE 4

typedef float vec __attribute__((vector_size(16)));

INLINE vec splat_halves(float low, float high) {
    return (vec){low, low, high, high};
}

INLINE vec load_some(const float *from, int64_t count) {
    return (vec){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

INLINE void store_some(float *to, vec x, int64_t count) {
    UNROLLED
    for (int i = 0; i < 3; i++)
        if (i < count)
            to[i] = x[i];
}

INLINE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step) {
    vec rows[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        memcpy(&rows[i], from + i * from_step, sizeof(vec));
    UNROLLED
    for (int i = 0; i < 4; i++) {
        vec column = {rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
        memcpy(to + i * to_step, &column, sizeof column);
    }
}

#endif
