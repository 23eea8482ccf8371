/* Adds to each lane the four products of a quad of unsigned activations, less INPUT_SHIFT, with a
 * quad of signed weights. Nothing saturates, and sums wrap.
 *
 * Each operand is first spread into the form that `add_dots` takes, once for all its uses. A tile
 * of TILE_HEIGHT rows and TILE_VECTORS vectors fits the registers beside those forms. */
#ifndef RX_KERNELS_VECTOR_BYTE_DOTS_H
#define RX_KERNELS_VECTOR_BYTE_DOTS_H

#include "kernels/vector/bytes.h"

#if defined(RX_ISA_avx512) || defined(RX_ISA_neon)
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
/* NEON multiplies bytes of one sign, and GCC spills a higher tile there. */
#ifdef __ARM_FEATURE_DOTPROD
#define TILE_HEIGHT 5
#define INPUT_SHIFT RX_SIGN_BIT
#else
#define TILE_HEIGHT 6
#define INPUT_SHIFT 0
#endif

typedef words spread;

INLINE spread spread_inputs(words quads) {
    return quads ^ (INPUT_SHIFT * 0x01010101u);
}

INLINE spread spread_weights(words quads) {
    return quads;
}

/* GCC 12 copies the sums to and fro around the intrinsics of x86. */
INLINE words add_dots(words sums, spread inputs, spread weights) {
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
#elif defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
#else
    sums = (words)vdotq_s32((int32x4_t)sums, (int8x16_t)inputs, (int8x16_t)weights);
#endif
    return sums;
}

#else
/* Without an instruction that is exact for bytes, they are widened to 16 bits. */
#ifdef RX_ISA_neon
#define TILE_HEIGHT 3
#else
#define TILE_HEIGHT 4
#endif
#define INPUT_SHIFT 0

typedef uint16_t unsigned_shorts __attribute__((vector_size(sizeof(vec))));

typedef struct spread {
    shorts even, odd;
} spread;

INLINE spread spread_inputs(words quads) {
    return (spread){(shorts)quads & 0xff, (shorts)((unsigned_shorts)quads >> 8)};
}

INLINE spread spread_weights(words quads) {
    return (spread){(shorts)((unsigned_shorts)quads << 8) >> 8, (shorts)quads >> 8};
}

/* A product of an unsigned byte and a signed one fits 16 bits. */
INLINE words add_pairs(words sums, shorts a, shorts b) {
#if defined(BYTES_AVX512)
    return sums + (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(RX_ISA_avx2)
    return sums + (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(RX_ISA_neon)
    return (words)vpadalq_s16((int32x4_t)sums, (int16x8_t)(a * b));
#else
    words products = (words)(a * b);
    return sums + (words)(((mask)(products << 16) >> 16) + ((mask)products >> 16));
#endif
}

INLINE words add_dots(words sums, spread inputs, spread weights) {
    return add_pairs(add_pairs(sums, inputs.even, weights.even), inputs.odd, weights.odd);
}
#endif

#endif
