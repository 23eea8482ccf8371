/* NEON on AArch64: 32 registers of 4 floats. See vector.h. */
#ifndef RX_KERNELS_VECTOR_NEON_H
#define RX_KERNELS_VECTOR_NEON_H

#include <arm_neon.h>

#include "kernels/vector/quad.h"

#define ISA(name) name##_neon
#define LANES INT64_C(4)
#define PANEL_VECTORS 4
#define HAS_FLOAT16

INLINE vec splat(float x) {
    return vdupq_n_f32(x);
}

INLINE vec mul_add(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}

INLINE unsigned nonzero_lanes(vec x) {
    return vaddvq_u32(vbicq_u32((uint32x4_t){1, 2, 4, 8}, vceqzq_f32(x)));
}

INLINE vec root(vec x) {
    return vsqrtq_f32(x);
}

INLINE vec larger(vec a, vec b) {
    return vmaxq_f32(a, b);
}

INLINE vec smaller(vec a, vec b) {
    return vminq_f32(a, b);
}

INLINE vec load_float16(const uint16_t *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

INLINE void store_float16(uint16_t *to, vec x) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

#endif
