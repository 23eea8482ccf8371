/* The loops of one float type, whose functions <tgmath.h> picks. See typed_loops.c. */

#define IS_NAN(x) isnan(x)
#include "kernels/reference/common_loops.inc"

static inline T TYPED(floored_rest)(T a, T b) {
    T rest = fmod(a, b);
    if (rest == 0)
        return copysign((T)0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* floor(a / b) is one too large where the division rounds up to a whole number. */
static inline T TYPED(floored_quotient)(T a, T b) {
    if (b == 0)
        return a / b;
    T rest = fmod(a, b);
    T whole = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0));
    if (whole == 0)
        return copysign((T)0, a / b);
    T below = floor(whole);
    return whole - below > (T)0.5 ? below + 1 : below;
}

static inline T TYPED(log_of_sum)(T a, T b) {
    if (a == b) /* infinities too */
        return a + (T)M_LN2;
    return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

/* In double, because the exponential magnifies the rounding of its argument. */
static inline double TYPED(logistic)(double x) {
    double small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

static inline double TYPED(tanh_gelu)(double x) {
    return x * TYPED(logistic)(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x));
}

BINARY(add, T, a + b)
BINARY(subtract, T, a - b)
BINARY(multiply, T, (a) * (b))
BINARY(divide, T, a / b)
BINARY(mod, T, fmod(a, b))
BINARY(floor_divide, T, TYPED(floored_quotient)(a, b))
BINARY(floor_mod, T, TYPED(floored_rest)(a, b))
BINARY(power, T, pow(a, b))
BINARY(arc_tangent2, T, atan2(a, b))
BINARY(log_add_exp, T, TYPED(log_of_sum)(a, b))
UNARY(absolute, T, fabs(a))
UNARY(negative, T, -a)
UNARY(sign, T, isnan(a) ? a : (T)((a > 0) - (a < 0)))
UNARY(round_up, T, ceil(a))
UNARY(round_down, T, floor(a))
UNARY(round_even, T, rint(a))
UNARY(round_inward, T, trunc(a))
UNARY(is_finite, uint8_t, isfinite(a) != 0)
UNARY(is_infinite, uint8_t, isinf(a) != 0)
UNARY(is_nan, uint8_t, isnan(a) != 0)
UNARY(root, T, sqrt(a))
UNARY(inverse_root, T, 1 / sqrt(a))
UNARY(exponential, T, exp(a))
UNARY(exponential_less_1, T, expm1(a))
UNARY(logarithm, T, log(a))
UNARY(logarithm_of_1_plus, T, log1p(a))
UNARY(error_function, T, erf(a))
UNARY(sine, T, sin(a))
UNARY(cosine, T, cos(a))
UNARY(tangent, T, tan(a))
UNARY(arc_sine, T, asin(a))
UNARY(arc_cosine, T, acos(a))
UNARY(arc_tangent, T, atan(a))
UNARY(hyperbolic_sine, T, sinh(a))
UNARY(hyperbolic_cosine, T, cosh(a))
UNARY(hyperbolic_tangent, T, tanh(a))
UNARY(area_sine, T, asinh(a))
UNARY(area_cosine, T, acosh(a))
UNARY(area_tangent, T, atanh(a))
UNARY(sigmoid, T, TYPED(logistic)(a))
UNARY(silu, T, TYPED(logistic)(a) * a)
UNARY(gelu, T, 0.5 * a * erfc(-M_SQRT1_2 * a))
UNARY(gelu_tanh, T, TYPED(tanh_gelu)(a))

static void TYPED(multiply_add)(void *sums, const void *factor, const void *row, int64_t count) {
    const T *x = row, scale = *(const T *)factor;
    for (int64_t i = 0; i < count; i++)
        ((T *)sums)[i] += scale * x[i];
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
               ENTRY(ATAN2, arc_tangent2),
               ENTRY(LOG_ADD_EXP, log_add_exp),
               ENTRY(ABS, absolute),
               ENTRY(NEGATIVE, negative),
               ENTRY(SIGN, sign),
               ENTRY(CEIL, round_up),
               ENTRY(FLOOR, round_down),
               ENTRY(ROUND, round_even),
               ENTRY(TRUNC, round_inward),
               ENTRY(ISFINITE, is_finite),
               ENTRY(ISINF, is_infinite),
               ENTRY(ISNAN, is_nan),
               ENTRY(SQRT, root),
               ENTRY(RSQRT, inverse_root),
               ENTRY(EXP, exponential),
               ENTRY(EXPM1, exponential_less_1),
               ENTRY(LOG, logarithm),
               ENTRY(LOG1P, logarithm_of_1_plus),
               ENTRY(ERF, error_function),
               ENTRY(SIN, sine),
               ENTRY(COS, cosine),
               ENTRY(TAN, tangent),
               ENTRY(ASIN, arc_sine),
               ENTRY(ACOS, arc_cosine),
               ENTRY(ATAN, arc_tangent),
               ENTRY(SINH, hyperbolic_sine),
               ENTRY(COSH, hyperbolic_cosine),
               ENTRY(TANH, hyperbolic_tangent),
               ENTRY(ASINH, area_sine),
               ENTRY(ACOSH, area_cosine),
               ENTRY(ATANH, area_tangent),
               ENTRY(SIGMOID, sigmoid),
               ENTRY(SILU, silu),
               ENTRY(GELU, gelu),
               ENTRY(GELU_TANH, gelu_tanh)},
    .multiply_add = TYPED(multiply_add),
    .find_extreme = TYPED(find_extreme),
    .has_zero = TYPED(has_zero),
};

#undef SUFFIX
#undef T
