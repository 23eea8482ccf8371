/* The loops of one integer type. See typed_loops.c. */

#define IS_NAN(x) false
#include "kernels/reference/common_loops.inc"

static inline bool TYPED(is_negative)(T a) {
    /* For unsigned types, gcc warns of `a < 0`, and clang of these two in one expression. */
    bool is_below_one = a < 1;
    return is_below_one && a != 0;
}

static inline T TYPED(negated)(T a) {
    return (T)(0 - (WRAPPING)a);
}

/* The lowest value divided by -1 overflows, and traps. */
static inline T TYPED(quotient)(T a, T b) {
    if (IS_SIGNED && b == (T)-1)
        return TYPED(negated)(a);
    return (T)(b == 0 ? 0 : a / b);
}

static inline T TYPED(rest)(T a, T b) {
    return (T)(b == 0 || (IS_SIGNED && b == (T)-1) ? 0 : a % b);
}

/* Whether truncation rounded the quotient up. */
static inline bool TYPED(rounds_up)(T a, T b) {
    return TYPED(is_negative)(a) != TYPED(is_negative)(b) && TYPED(rest)(a, b) != 0;
}

static inline T TYPED(raised)(T base, T exponent) {
    bool is_unit = base == 1 || (IS_SIGNED && base == (T)-1);
    if (TYPED(is_negative)(exponent) && !is_unit)
        return 0;
    WRAPPING result = 1, square = (WRAPPING)base;
    for (WRAPPING bits = (WRAPPING)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result *= square;
        square *= square;
    }
    return (T)result;
}

static inline bool TYPED(shifts_out)(T count) {
    return (WRAPPING)count >= 8 * sizeof(T);
}

BINARY(add, T, (WRAPPING)a + (WRAPPING)b)
BINARY(subtract, T, (WRAPPING)a - (WRAPPING)b)
BINARY(multiply, T, ((WRAPPING)a) * ((WRAPPING)b))
BINARY(divide, T, TYPED(quotient)(a, b))
BINARY(mod, T, TYPED(rest)(a, b))
BINARY(floor_divide, T, TYPED(quotient)(a, b) - TYPED(rounds_up)(a, b))
BINARY(floor_mod, T, TYPED(rest)(a, b) + (TYPED(rounds_up)(a, b) ? b : 0))
BINARY(power, T, TYPED(raised)(a, b))
BINARY(bitwise_and, T, (a) & (b))
BINARY(bitwise_or, T, a | b)
BINARY(bitwise_xor, T, a ^ b)
BINARY(left_shift, T, TYPED(shifts_out)(b) ? 0 : (WRAPPING)a << b)
BINARY(right_shift, T, TYPED(shifts_out)(b) ? (T)(0 - TYPED(is_negative)(a)) : (T)(a >> b))
UNARY(bitwise_not, T, ~a)
UNARY(absolute, T, TYPED(is_negative)(a) ? TYPED(negated)(a) : a)
UNARY(negative, T, TYPED(negated)(a))
UNARY(sign, T, (a > 0) - TYPED(is_negative)(a))
UNARY(same, T, a)

static void TYPED(multiply_add)(void *sums, const void *factor, const void *row, int64_t count) {
    T *out = sums;
    const T *x = row, scale = *(const T *)factor;
    for (int64_t i = 0; i < count; i++)
        out[i] = (T)((WRAPPING)out[i] + (WRAPPING)scale * (WRAPPING)x[i]);
}

static const rx_typed_loops TYPED(loops) = {
    .scalar = {COMMON_ENTRIES,
               ENTRY(ADD, add),
               ENTRY(SUBTRACT, subtract),
               ENTRY(MULTIPLY, multiply),
               ENTRY(DIVIDE, divide),
               ENTRY(MOD, mod),
               ENTRY(FLOOR_DIVIDE, floor_divide),
               ENTRY(FLOOR_MOD, floor_mod),
               ENTRY(POWER, power),
               ENTRY(BITWISE_AND, bitwise_and),
               ENTRY(BITWISE_OR, bitwise_or),
               ENTRY(BITWISE_XOR, bitwise_xor),
               ENTRY(BITWISE_NOT, bitwise_not),
               ENTRY(LEFT_SHIFT, left_shift),
               ENTRY(RIGHT_SHIFT, right_shift),
               ENTRY(ABS, absolute),
               ENTRY(NEGATIVE, negative),
               ENTRY(SIGN, sign),
               ENTRY(CEIL, same),
               ENTRY(FLOOR, same),
               ENTRY(ROUND, same),
               ENTRY(TRUNC, same),
               [RX_SCALAR_ISFINITE] = all_true,
               [RX_SCALAR_ISINF] = all_false,
               [RX_SCALAR_ISNAN] = all_false},
    .multiply_add = TYPED(multiply_add),
    .find_extreme = TYPED(find_extreme),
    .has_zero = TYPED(has_zero),
};

#undef SUFFIX
#undef T
#undef WRAPPING
#undef IS_SIGNED
