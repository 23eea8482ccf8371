/* The reference loops, made for each dtype by including the templates beside this file.
 *
 * A template sees the element type T, and names what it defines with TYPED(name). */
#include <tgmath.h>

#include "kernels/elements/loops.h"

#define PASTE(a, b) a##_##b
#define JOIN(a, b) PASTE(a, b)
#define TYPED(name) JOIN(name, SUFFIX)

/* A loop that stores `formula`, of the operand `a`, or of `a` and `b`, as a `result`. */
#define UNARY(name, result, formula)                                                               \
    static void TYPED(name)(void *out, const void *const *operands, int64_t count) {               \
        const T *first = operands[0];                                                              \
        for (int64_t i = 0; i < count; i++) {                                                      \
            T a = first[i];                                                                        \
            ((result *)out)[i] = (result)(formula);                                                \
        }                                                                                          \
    }
#define BINARY(name, result, formula)                                                              \
    static void TYPED(name)(void *out, const void *const *operands, int64_t count) {               \
        const T *first = operands[0], *second = operands[1];                                       \
        for (int64_t i = 0; i < count; i++) {                                                      \
            T a = first[i], b = second[i];                                                         \
            ((result *)out)[i] = (result)(formula);                                                \
        }                                                                                          \
    }
#define ENTRY(op, name) [RX_SCALAR_##op] = TYPED(name)

/* What common_loops.inc defines. */
#define COMMON_ENTRIES                                                                             \
    ENTRY(WHERE, where), ENTRY(EQUAL, equal), ENTRY(NOT_EQUAL, not_equal), ENTRY(LESS, less),      \
        ENTRY(LESS_EQUAL, less_equal), ENTRY(GREATER, greater),                                    \
        ENTRY(GREATER_EQUAL, greater_equal), ENTRY(MAXIMUM, maximum), ENTRY(MINIMUM, minimum)

static void all_true(void *out, const void *const *operands, int64_t count) {
    (void)operands;
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = 1;
}

static void all_false(void *out, const void *const *operands, int64_t count) {
    (void)operands;
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = 0;
}

/* WRAPPING is an unsigned type that holds T and is not promoted to int. */
#define SUFFIX int8
#define T int8_t
#define WRAPPING uint32_t
#define IS_SIGNED 1
#include "kernels/reference/integer_loops.inc"

#define SUFFIX int16
#define T int16_t
#define WRAPPING uint32_t
#define IS_SIGNED 1
#include "kernels/reference/integer_loops.inc"

#define SUFFIX int32
#define T int32_t
#define WRAPPING uint32_t
#define IS_SIGNED 1
#include "kernels/reference/integer_loops.inc"

#define SUFFIX int64
#define T int64_t
#define WRAPPING uint64_t
#define IS_SIGNED 1
#include "kernels/reference/integer_loops.inc"

#define SUFFIX uint8
#define T uint8_t
#define WRAPPING uint32_t
#define IS_SIGNED 0
#include "kernels/reference/integer_loops.inc"

#define SUFFIX uint16
#define T uint16_t
#define WRAPPING uint32_t
#define IS_SIGNED 0
#include "kernels/reference/integer_loops.inc"

#define SUFFIX uint32
#define T uint32_t
#define WRAPPING uint32_t
#define IS_SIGNED 0
#include "kernels/reference/integer_loops.inc"

#define SUFFIX uint64
#define T uint64_t
#define WRAPPING uint64_t
#define IS_SIGNED 0
#include "kernels/reference/integer_loops.inc"

#define SUFFIX float32
#define T float
#include "kernels/reference/float_loops.inc"

#define SUFFIX float64
#define T double
#include "kernels/reference/float_loops.inc"

/* Bool borrows the loops of uint8 that keep to 0 and 1. */
#define SUFFIX uint8
#define T uint8_t

UNARY(logical_not, T, !a)

static void multiply_add_bool(void *sums, const void *factor, const void *row, int64_t count) {
    if (*(const uint8_t *)factor)
        rx_apply(bitwise_or_uint8, sums, sums, row, count);
}

static const rx_typed_loops loops_bool = {
    .scalar = {COMMON_ENTRIES, ENTRY(ADD, bitwise_or), ENTRY(SUBTRACT, bitwise_xor),
               ENTRY(MULTIPLY, bitwise_and), ENTRY(BITWISE_AND, bitwise_and),
               ENTRY(BITWISE_OR, bitwise_or), ENTRY(BITWISE_XOR, bitwise_xor),
               ENTRY(BITWISE_NOT, logical_not), ENTRY(ABS, same), ENTRY(CEIL, same),
               ENTRY(FLOOR, same), ENTRY(ROUND, same),
               ENTRY(TRUNC, same), [RX_SCALAR_ISFINITE] = all_true, [RX_SCALAR_ISINF] = all_false,
               [RX_SCALAR_ISNAN] = all_false},
    .multiply_add = multiply_add_bool,
    .find_extreme = find_extreme_uint8,
    .has_zero = has_zero_uint8,
};

const rx_typed_loops *rx_loops_of(rx_dtype dtype) {
    static const rx_typed_loops *const tables[RX_DTYPE_COUNT] = {
        [RX_BOOL] = &loops_bool,       [RX_INT8] = &loops_int8,       [RX_INT16] = &loops_int16,
        [RX_INT32] = &loops_int32,     [RX_INT64] = &loops_int64,     [RX_UINT8] = &loops_uint8,
        [RX_UINT16] = &loops_uint16,   [RX_UINT32] = &loops_uint32,   [RX_UINT64] = &loops_uint64,
        [RX_FLOAT32] = &loops_float32, [RX_FLOAT64] = &loops_float64,
    };
    RX_ASSERT(tables[dtype]);
    return tables[dtype];
}
