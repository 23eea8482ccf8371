/* AVX-512 F, DQ, BW and VL: 32 registers of 16 floats. See vector.h. */
#ifndef RX_KERNELS_VECTOR_AVX512_H
#define RX_KERNELS_VECTOR_AVX512_H

#include "kernels/vector/x86.h"

#define ISA(name) name##_avx512
#define LANES INT64_C(16)
#define PANEL_VECTORS 4
#define HAS_FLOAT16

typedef float vec __attribute__((vector_size(64)));

INLINE vec splat(float x) {
    return _mm512_set1_ps(x);
}

INLINE vec splat_halves(float low, float high) {
    return _mm512_mask_blend_ps(0xff00, splat(low), splat(high));
}

INLINE vec mul_add(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vec root(vec x) {
    return _mm512_sqrt_ps(x);
}

INLINE vec larger(vec a, vec b) {
    return _mm512_max_ps(a, b);
}

INLINE vec smaller(vec a, vec b) {
    return _mm512_min_ps(a, b);
}

INLINE unsigned nonzero_lanes(vec x) {
    return _mm512_test_epi32_mask(_mm512_castps_si512(x), _mm512_set1_epi32(INT32_MAX));
}

INLINE __mmask16 first_lanes(int64_t count) {
    return (__mmask16)((1u << count) - 1);
}

INLINE vec load_some(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

INLINE void store_some(float *to, vec x, int64_t count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

INLINE vec load_float16(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

INLINE void store_float16(uint16_t *to, vec x) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

#endif
