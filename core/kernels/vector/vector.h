/* The vector of the instruction set that this file is being compiled for.
 *
 * Arithmetic, comparisons and bit operations are the compiler's vector extensions. A set's header
 * adds its sizes and the few operations that those cannot express:
 *
 *   ISA(name)               the name with the set's suffix
 *   LANES, PANEL_VECTORS    floats in a vector, and vectors across a panel of a product
 *   splat, mul_add, root
 *   splat_halves            one float in the lower half of the lanes, and another in the upper
 *   larger, smaller         NaN if the second operand is; unspecified if only the first is
 *   nonzero_lanes           a bit for each lane that is not zero, or is NaN
 *   load_some, store_some   fewer than LANES; the other lanes load as 0
 *   transpose_square        of SQUARE_SIDE rows and columns
 *   load_float16, store_float16, where HAS_FLOAT16 is defined */
#ifndef RX_KERNELS_VECTOR_VECTOR_H
#define RX_KERNELS_VECTOR_VECTOR_H

#include <string.h>

#include "kernels/cpu/isa.h"

/* Register blocks are written as loops over arrays, with counts that are constant once inlined. */
#ifdef __SANITIZE_ADDRESS__
/* With every access instrumented, the unrolled code would take a minute to compile. */
#define INLINE static inline
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#endif

#if defined(RX_ISA_avx512)
#include "kernels/vector/avx512.h"
#elif defined(RX_ISA_avx2)
#include "kernels/vector/avx2.h"
#elif defined(RX_ISA_neon)
#include "kernels/vector/neon.h"
#else
#include "kernels/vector/portable.h"
#endif

/* build.mk compiles some sources for each extension of a set too. Those name what they export with
 * EXTENDED(name), and test the compiler's macros for the instructions that they may use. */
#ifndef RX_EXTENSION
#define RX_EXTENSION portable
#endif
#define JOINED(name, suffix) name##_##suffix
#define WITH_SUFFIX(name, suffix) JOINED(name, suffix)
#define EXTENDED(name) WITH_SUFFIX(name, RX_EXTENSION)

#define PANEL_WIDTH (PANEL_VECTORS * LANES)
#define LINE_FLOATS 16 /* in a cache line */

/* A comparison gives one, with all bits set in the lanes where it holds. */
typedef int32_t mask __attribute__((vector_size(sizeof(vec))));
typedef uint32_t words __attribute__((vector_size(sizeof(vec))));
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(1), may_alias));

extern const rx_vector_loops ISA(rx_vector_loops);
extern const rx_vector_rows ISA(rx_vector_rows);
extern const rx_vector_attention ISA(rx_vector_attention);
extern const rx_vector_products ISA(rx_vector_products);
extern const rx_vector_layouts ISA(rx_vector_layouts);
extern const rx_vector_windows ISA(rx_vector_windows);
extern const rx_vector_winograd ISA(rx_vector_winograd);

INLINE vec load(const void *from) {
    return *(const unaligned_vec *)from;
}

INLINE void store(void *to, vec x) {
    *(unaligned_vec *)to = x;
}

/* A whole vector if `count` allows it. */
INLINE vec load_up_to(const float *from, int64_t count) {
    return count >= LANES ? load(from) : load_some(from, count);
}

INLINE void store_up_to(float *to, vec x, int64_t count) {
    if (count >= LANES)
        store(to, x);
    else
        store_some(to, x, count);
}

/* The line `distance` bytes further on, which may lie past the end of the array. */
INLINE void prefetch(const void *from, int64_t distance) {
    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)distance));
}

INLINE vec choose(mask condition, vec a, vec b) {
    return (vec)((condition & (mask)a) | (~condition & (mask)b));
}

INLINE vec zero_where(mask condition, vec x) {
    return (vec)(~condition & (mask)x);
}

/* `x` in the first `count` lanes, and `filler` in the rest. */
INLINE vec fill_after(vec x, int64_t count, float filler) {
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return count >= LANES ? x : choose(load(numbers) < splat((float)count), x, splat(filler));
}

INLINE vec magnitude(vec x) {
    return (vec)((words)x & 0x7fffffffu);
}

/* For an `x` that is not negative. */
INLINE vec with_sign_of(vec x, vec sign) {
    return (vec)((words)x | ((words)sign & 0x80000000u));
}

INLINE mask is_nan(vec x) {
    return x != x; /* NOLINT(misc-redundant-expression) */
}

/* NaN if either is. A lane with all bits set is a NaN. */
INLINE vec maximum(vec a, vec b) {
    return (vec)((mask)larger(a, b) | is_nan(a));
}

INLINE vec minimum(vec a, vec b) {
    return (vec)((mask)smaller(a, b) | is_nan(a));
}

INLINE vec clamp(vec x, float low, float high) {
    return smaller(splat(high), larger(splat(low), x));
}

/* By way of fours, which every instruction set adds at once. */
#define DEFINE_SUM_OF_LANES(element, vector)                                                       \
    INLINE element sum_of_lanes(vector x) {                                                        \
        typedef element four __attribute__((vector_size(4 * sizeof(element))));                    \
        union {                                                                                    \
            vector whole;                                                                          \
            four parts[LANES / 4];                                                                 \
        } lanes = {x};                                                                             \
        four sum = lanes.parts[0];                                                                 \
        for (int i = 1; i < LANES / 4; i++)                                                        \
            sum += lanes.parts[i];                                                                 \
        return (sum[0] + sum[2]) + (sum[1] + sum[3]);                                              \
    }

/* Finishes up to `count` outputs, which start at `offset` and in `column`. */
INLINE vec finished(vec x, const rx_finish *finish, int64_t offset, int64_t column, int64_t count) {
    if (finish->bias)
        x += load_up_to(finish->bias + column, count);
    if (finish->residual)
        x += load_up_to(finish->residual + offset, count);
    return finish->clamps ? clamp(x, finish->low, finish->high) : x;
}

#endif
