/* AVX2 with FMA and F16C: 16 registers of 8 floats. See vector.h. */
#ifndef RX_KERNELS_VECTOR_AVX2_H
#define RX_KERNELS_VECTOR_AVX2_H

#include "kernels/vector/x86.h"

#define ISA(name) name##_avx2
#define LANES INT64_C(8)
#define PANEL_VECTORS 2
#define HAS_FLOAT16

typedef float vec __attribute__((vector_size(32)));

INLINE vec splat(float x) {
    return _mm256_set1_ps(x);
}

INLINE vec splat_halves(float low, float high) {
    return _mm256_blend_ps(splat(low), splat(high), 0xf0);
}

INLINE vec mul_add(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vec root(vec x) {
    return _mm256_sqrt_ps(x);
}

INLINE vec larger(vec a, vec b) {
    return _mm256_max_ps(a, b);
}

INLINE vec smaller(vec a, vec b) {
    return _mm256_min_ps(a, b);
}

INLINE unsigned nonzero_lanes(vec x) {
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(x, splat(0), _CMP_NEQ_UQ));
}

INLINE __m256i first_lanes(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec load_some(const float *from, int64_t count) {
    return _mm256_maskload_ps(from, first_lanes(count));
}

/* In pieces, because a masked store takes dozens of cycles on AMD's processors. */
INLINE void store_some(float *to, vec x, int64_t count) {
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) {
        _mm_storeu_ps(to, rest);
        rest = _mm256_extractf128_ps(x, 1);
        to += 4;
    }
    if (count & 2) {
        memcpy(to, &rest, 2 * sizeof(float));
        rest = _mm_movehl_ps(rest, rest);
        to += 2;
    }
    if (count & 1)
        *to = rest[0];
}

INLINE vec load_float16(const uint16_t *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

INLINE void store_float16(uint16_t *to, vec x) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#endif
