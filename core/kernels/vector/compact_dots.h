/* The instructions for dot products of short numbers, where the extension has any.
 *
 * With HAS_INT4_DOTS, and for larger codes with HAS_INT8_DOTS, a sum goes from begin_dots through
 * add_dots to end_dots. Each step adds to a lane the products of its four codes, less CODE_BIAS if
 * they have 8 bits, with four signed bytes. Over one run of activations no sum saturates. */
#ifndef RX_KERNELS_VECTOR_COMPACT_DOTS_H
#define RX_KERNELS_VECTOR_COMPACT_DOTS_H

#include "kernels/vector/compact.h"

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define HAS_INT4_DOTS
#define HAS_INT8_DOTS

INLINE mask begin_dots(int32_t start) {
    return (mask){0} + start;
}

INLINE mask end_dots(mask sums, int32_t start) {
    (void)start;
    return sums;
}

#ifdef __ARM_FEATURE_DOTPROD
#define CODE_BIAS 128
#else
#define CODE_BIAS 0
#endif

/* GCC 12 copies the sums to and fro around the intrinsics of x86. */
INLINE mask add_dots(mask sums, words codes, words bytes) {
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(bytes));
#elif defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(codes), "x"(bytes));
#else
    sums = (mask)vdotq_s32((int32x4_t)sums, (int8x16_t)codes, (int8x16_t)bytes);
#endif
    return sums;
}

#elif defined(RX_ISA_avx2) || (defined(RX_ISA_avx512) && !defined(RX_EMULATED_AVX512))
/* The sums have 16 bits until the end: 16 products of at most 15 * 127 fit. */
#define HAS_INT4_DOTS
#define CODE_BIAS 0

INLINE mask begin_dots(int32_t start) {
    (void)start;
    return (mask){0};
}

#ifdef RX_ISA_avx512
INLINE mask add_dots(mask sums, words codes, words bytes) {
    return (mask)_mm512_add_epi16((__m512i)sums,
                                  _mm512_maddubs_epi16((__m512i)codes, (__m512i)bytes));
}

INLINE mask end_dots(mask sums, int32_t start) {
    return (mask)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1)) + start;
}
#else
INLINE mask add_dots(mask sums, words codes, words bytes) {
    return (mask)_mm256_add_epi16((__m256i)sums,
                                  _mm256_maddubs_epi16((__m256i)codes, (__m256i)bytes));
}

INLINE mask end_dots(mask sums, int32_t start) {
    return (mask)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1)) + start;
}
#endif
#endif

#ifdef HAS_INT4_DOTS
DEFINE_SUM_OF_LANES(int32_t, mask)

/* For a run of activations: the largest of some words that are not negative, and their low bytes.
 */
#if defined(RX_ISA_avx512)
INLINE mask larger_words(mask a, mask b) {
    return (mask)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE int32_t largest_word(mask x) {
    return _mm512_reduce_max_epi32((__m512i)x);
}

INLINE void store_low_bytes(int8_t *to, mask x) {
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)x));
}
#elif defined(RX_ISA_avx2)
INLINE mask larger_words(mask a, mask b) {
    return (mask)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE int32_t largest_word(mask x) {
    x = larger_words(x, (mask)_mm256_permute2x128_si256((__m256i)x, (__m256i)x, 1));
    x = larger_words(x, (mask)_mm256_shuffle_epi32((__m256i)x, 0x4e));
    return larger_words(x, (mask)_mm256_shuffle_epi32((__m256i)x, 0xb1))[0];
}

INLINE void store_low_bytes(int8_t *to, mask x) {
    __m256i bytes = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                                    _mm256_extracti128_si256(bytes, 1)));
}
#else
INLINE mask larger_words(mask a, mask b) {
    return (mask)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE int32_t largest_word(mask x) {
    return vmaxvq_s32((int32x4_t)x);
}

INLINE void store_low_bytes(int8_t *to, mask x) {
    FOR_EACH (i, LANES)
        to[i] = (int8_t)x[i];
}
#endif
#endif

#endif
