/* Between bytes and lanes. Four vectors of numbers make one of bytes. */
#ifndef RX_KERNELS_VECTOR_BYTES_H
#define RX_KERNELS_VECTOR_BYTES_H

#include "kernels/quantized/loops.h"
#include "kernels/vector/vector.h"

/* An emulated AVX-512 takes the portable code. */
#if defined(RX_ISA_avx512) && !defined(RX_EMULATED_AVX512)
#define BYTES_AVX512
#endif

#if defined(RX_ISA_avx2) || defined(RX_ISA_avx512)
#if !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)
#define HAS_SATURATING_PAIRS
#endif
#endif

#define FOUR_ONES 0x01010101u
#define BYTE_LANES (RX_BYTE_VECTORS * LANES)
#define FOR_VECTORS(v)                                                                             \
    UNROLLED                                                                                       \
    for (int64_t v = 0; v < RX_BYTE_VECTORS; v++)

#define FOR_STREAMS(p, v)                                                                          \
    UNROLLED                                                                                       \
    for (int64_t p = 0; p < RX_ROW_PANELS; p++)                                                    \
        FOR_VECTORS (v)

extern const rx_byte_products EXTENDED(rx_byte_products);
extern const rx_centered_products ISA(rx_centered_products);
extern const rx_byte_loops ISA(rx_byte_loops);

typedef uint8_t bytes __attribute__((vector_size(sizeof(vec))));
typedef int16_t shorts __attribute__((vector_size(sizeof(vec))));

INLINE words load_words(const void *from) {
    return (words)load(from);
}

INLINE words repeated(uint32_t word) {
    return (words){0} + word;
}

DEFINE_SUM_OF_LANES(uint32_t, words)

/* Those after the first `count` are 0. */
INLINE bytes load_bytes(const uint8_t *from, int64_t count) {
    if (count >= BYTE_LANES)
        return (bytes)load(from);
#ifdef BYTES_AVX512
    return (bytes)_mm512_maskz_loadu_epi8((UINT64_C(1) << count) - 1, from);
#else
    bytes some = {0};
    memcpy(&some, from, (size_t)count);
    return some;
#endif
}

INLINE void store_bytes(uint8_t *to, bytes x, int64_t count) {
    if (count >= BYTE_LANES) {
        store(to, (vec)x);
        return;
    }
#ifdef BYTES_AVX512
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << count) - 1, (__m512i)x);
#else
    memcpy(to, &x, (size_t)count);
#endif
}

/* A lane for each of LANES bytes. */
INLINE mask widen_bytes(const uint8_t *from) {
#if defined(BYTES_AVX512)
    return (mask)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(RX_ISA_avx2)
    return (mask)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
#else
    uint8_t narrow __attribute__((vector_size(LANES)));
    uint16_t halves __attribute__((vector_size(2 * LANES)));
    memcpy(&narrow, from, sizeof narrow);
    halves = __builtin_convertvector(narrow, __typeof__(halves));
    return __builtin_convertvector(halves, mask);
#endif
}

/* Each of up to BYTE_LANES bytes, less `zero`. */
INLINE void load_centered(vec *out, const uint8_t *from, int64_t count, int32_t zero) {
    bytes some;
    if (count < BYTE_LANES) {
        some = load_bytes(from, count);
        from = (const uint8_t *)&some;
    }
    FOR_VECTORS (v)
        out[v] = __builtin_convertvector(widen_bytes(from + v * LANES) - zero, vec);
}

INLINE bytes larger_bytes(bytes a, bytes b) {
#if defined(BYTES_AVX512)
    return (bytes)_mm512_max_epu8((__m512i)a, (__m512i)b);
#elif defined(RX_ISA_avx2)
    return (bytes)_mm256_max_epu8((__m256i)a, (__m256i)b);
#else
    return (a & (bytes)(a > b)) | (b & ~(bytes)(a > b));
#endif
}

/* An rx_rounding in registers. */
typedef struct rounder {
    vec low, high; /* less the zero */
    bytes low_bytes;
    shorts zero;
} rounder;

INLINE rounder rounder_of(rx_rounding how) {
    return (rounder){splat((float)(how.low - how.zero)), splat((float)(how.high - how.zero)),
                     (bytes){0} + (uint8_t)how.low, (shorts){0} + (int16_t)how.zero};
}

/* NaN gives the lowest byte. On x86 it becomes the lowest integer, as numbers far below 0 do. */
#if defined(BYTES_AVX512)
INLINE bytes round_to_bytes(const vec *x, const rounder *how) {
    __m512i whole[RX_BYTE_VECTORS], zero = (__m512i)how->zero;
    FOR_VECTORS (v)
        whole[v] = _mm512_cvtps_epi32(smaller(how->high, x[v]));
    __m512i packed =
        _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32(whole[0], whole[1]), zero),
                            _mm512_adds_epi16(_mm512_packs_epi32(whole[2], whole[3]), zero));
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return larger_bytes((bytes)_mm512_permutexvar_epi32(order, packed), how->low_bytes);
}
#elif defined(RX_ISA_avx2)
INLINE bytes round_to_bytes(const vec *x, const rounder *how) {
    __m256i whole[RX_BYTE_VECTORS], zero = (__m256i)how->zero;
    FOR_VECTORS (v)
        whole[v] = _mm256_cvtps_epi32(smaller(how->high, x[v]));
    __m256i packed =
        _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32(whole[0], whole[1]), zero),
                            _mm256_adds_epi16(_mm256_packs_epi32(whole[2], whole[3]), zero));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return larger_bytes((bytes)_mm256_permutevar8x32_epi32(packed, order), how->low_bytes);
}
#elif defined(RX_ISA_neon)
INLINE bytes round_to_bytes(const vec *x, const rounder *how) {
    int32x4_t whole[RX_BYTE_VECTORS];
    FOR_VECTORS (v)
        whole[v] = vcvtnq_s32_f32(vminq_f32(how->high, vmaxnmq_f32(how->low, x[v])));
    shorts first = (shorts)vuzp1q_s16((int16x8_t)whole[0], (int16x8_t)whole[1]) + how->zero;
    shorts second = (shorts)vuzp1q_s16((int16x8_t)whole[2], (int16x8_t)whole[3]) + how->zero;
    return (bytes)vuzp1q_u8((uint8x16_t)first, (uint8x16_t)second);
}
#else
INLINE bytes round_to_bytes(const vec *x, const rounder *how) {
    bytes result = {0};
    FOR_VECTORS (v) {
        vec bounded = smaller(how->high, choose(x[v] > how->low, x[v], how->low));
        /* Adding this leaves the nearest integer in the low bits. */
        mask whole = (mask)(bounded + 0x1.8p23f) + how->zero[0];
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            result[v * LANES + lane] = (uint8_t)whole[lane];
    }
    return result;
}
#endif

#endif
