/* Typed loops over dense, aligned arrays: what the generic kernels are made of. */
#ifndef RX_KERNELS_ELEMENTS_LOOPS_H
#define RX_KERNELS_ELEMENTS_LOOPS_H

#include "kernels/cpu/cpu.h"
#include "kernels/elements/scalar.h"
#include "kernels/elements/walk.h"

/* The elements that a kernel handles at once: a few such arrays stay in the first-level cache. */
#define RX_TILE 1024

/* Room for a tile of any dtype. */
typedef union rx_tile_buffer {
    _Alignas(64) char bytes[RX_TILE * sizeof(int64_t)];
    int8_t int8[RX_TILE];
    int16_t int16[RX_TILE];
    int32_t int32[RX_TILE];
    int64_t int64[RX_TILE];
    float float32[RX_TILE];
    double float64[RX_TILE];
} rx_tile_buffer;

/* `out` may be one of the operands, if their elements have the same size. */
typedef void rx_loop(void *out, const void *const *operands, int64_t count);

/* The loops of one dtype that arithmetic happens in. */
typedef struct rx_typed_loops {
    /* NULL for a cast, and where the dtype is not allowed. Integers divided by zero give 0. */
    rx_loop *scalar[RX_SCALAR_COUNT];
    /* sums += *factor * row */
    void (*multiply_add)(void *sums, const void *factor, const void *row, int64_t count);
    /* The first position of the largest or least element, or of the first NaN. */
    int64_t (*find_extreme)(const void *elements, int64_t count, bool largest);
    bool (*has_zero)(const void *elements, int64_t count);
} rx_typed_loops;

/* The references. `dtype` is no 16-bit float. */
const rx_typed_loops *rx_loops_of(rx_dtype dtype);
rx_loop *rx_reference_cast(rx_dtype from, rx_dtype to);
/* Its part for the narrow dtypes, which are cast only to themselves and to rx_dtype_computed, and
 * only from the dtype that rx_narrowed_by_way_of gives. */
rx_loop *rx_narrow_cast(rx_dtype from, rx_dtype to);
rx_dtype rx_narrowed_by_way_of(rx_dtype from, rx_dtype to);

/* The tuned loop if `cpu` has one, or else the reference. A cast to the same dtype is NULL. */
rx_loop *rx_scalar_loop(const rx_cpu *cpu, rx_scalar_op op, rx_dtype dtype);
rx_loop *rx_cast_loop(const rx_cpu *cpu, rx_dtype from, rx_dtype to);

static inline void rx_apply(rx_loop *loop, void *out, const void *a, const void *b, int64_t count) {
    loop(out, (const void *[]){a, b}, count);
}

/* rx_walk_view for at most RX_TILE elements, through `cast` unless that is NULL. */
const void *rx_walk_load(const rx_walk *walk, rx_loop *cast, int64_t position, int64_t count,
                         void *buffer);

#endif
