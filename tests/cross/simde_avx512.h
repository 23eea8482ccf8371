/* Included ahead of the AVX-512 kernels, so that they run on a processor with AVX2 alone. */
#ifndef RX_TESTS_CROSS_SIMDE_AVX512_H
#define RX_TESTS_CROSS_SIMDE_AVX512_H

#include <immintrin.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* What the SIMDe of Debian 12 lacks. */

#ifndef _mm512_maskz_loadu_ps
static inline simde__m512 load_masked(unsigned lanes, const float *from) {
    simde__m512 x = simde_mm512_setzero_ps();
    for (int i = 0; i < 16; i++)
        if (lanes >> i & 1)
            x[i] = from[i];
    return x;
}
#define _mm512_maskz_loadu_ps load_masked
#endif

#ifndef _mm512_mask_storeu_ps
static inline void store_masked(float *to, unsigned lanes, simde__m512 x) {
    for (int i = 0; i < 16; i++)
        if (lanes >> i & 1)
            to[i] = x[i];
}
#define _mm512_mask_storeu_ps store_masked
#endif

#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

static inline simde__m512 widen_halves(__m256i halves) {
    __m256 parts[] = {_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                      _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
    return simde_mm512_loadu_ps(parts);
}
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps widen_halves

static inline __m256i narrow_to_halves(simde__m512 x) {
    __m256 parts[2];
    memcpy(parts, &x, sizeof parts);
    return _mm256_set_m128i(_mm256_cvtps_ph(parts[1], _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(parts[0], _MM_FROUND_TO_NEAREST_INT));
}
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(x, rounding) narrow_to_halves(x)

#endif
