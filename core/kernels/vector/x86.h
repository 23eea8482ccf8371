/* What AVX2 and AVX-512 share. See vector.h. */
#ifndef RX_KERNELS_VECTOR_X86_H
#define RX_KERNELS_VECTOR_X86_H

#include <immintrin.h>

#define SQUARE_SIDE 8

/* Loading the halves of a vector from two rows saves the shuffles that cross them. */
INLINE __m256 load_halves(const void *low, const void *high) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(low)), _mm_loadu_ps(high), 1);
}

INLINE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step) {
    UNROLLED
    for (int64_t half = 0; half < 2; half++, from += 16) {
        __m256 rows[4];
        UNROLLED
        for (int64_t i = 0; i < 4; i++)
            rows[i] = load_halves(from + i * from_step, from + (i + 4) * from_step);
        __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
        __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
        __m256 high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
        __m256 high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
        char *out = to + 4 * half * to_step;
        _mm256_storeu_ps((void *)out, _mm256_shuffle_ps(low01, low23, 0x44));
        _mm256_storeu_ps((void *)(out + to_step), _mm256_shuffle_ps(low01, low23, 0xee));
        _mm256_storeu_ps((void *)(out + 2 * to_step), _mm256_shuffle_ps(high01, high23, 0x44));
        _mm256_storeu_ps((void *)(out + 3 * to_step), _mm256_shuffle_ps(high01, high23, 0xee));
    }
}

#endif
