/* Transcendental functions on vectors. Each polynomial is a weighted minimax fit on the range
 * beside it. docs/kernels.md states the errors, and the tests hold the functions to them. */
#ifndef RX_KERNELS_VECTOR_FUNCTIONS_H
#define RX_KERNELS_VECTOR_FUNCTIONS_H

#include <math.h>

#include "kernels/vector/vector.h"

/* Adding this rounds to a whole number, and leaves that number plus the bias of a float's exponent
 * in the low bits. */
#define ROUNDER (0x1.8p23f + 127)
/* Below this, an exponential is subnormal. */
#define LEAST_NORMAL_EXPONENT (-87.3f)

INLINE vec polynomial(vec x, const float *coefficients, int count) {
    vec sum = splat(coefficients[0]);
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = mul_add(sum, x, splat(coefficients[i]));
    return sum;
}

/* The highest power comes first. */
#define POLYNOMIAL(x, coefficients) polynomial(x, coefficients, RX_COUNT_OF(coefficients))

/* 2^n, from n + ROUNDER. */
INLINE vec power_of_two(vec rounded) {
    return (vec)((words)rounded << 23);
}

/* exp(x) / 2^n, for the n nearest to x / log(2). The first part of log(2) multiplies exactly. */
INLINE vec exp_fraction(vec x, vec n) {
    static const float series[] = {0.00138146256f,
                                   0.00836873706f,
                                   0.041668389f,
                                   0.166665211f,
                                   0.49999994f,
                                   1,
                                   1}; /* |r| <= log(2) / 2 */
    vec r = mul_add(n, splat(2.12194440e-4f), mul_add(n, splat(-0.693359375f), x));
    return POLYNOMIAL(r, series);
}

/* For x <= 0. Gives 0 below `least`: subnormal numbers slow down whatever uses them next. */
INLINE vec exp_down_to(vec x, float least) {
    vec bounded = larger(splat(least), x);
    vec rounded = mul_add(bounded, splat((float)M_LOG2E), splat(ROUNDER));
    vec scale = zero_where(x < splat(least), power_of_two(rounded));
    return exp_fraction(bounded, rounded - ROUNDER) * scale;
}

/* Scaling in two steps reaches both infinity and the subnormal numbers. */
INLINE vec exponential(vec x) {
    vec bounded = clamp(zero_where(x < splat(-104), x), -104, 89);
    vec n = mul_add(bounded, splat((float)M_LOG2E), splat(ROUNDER)) - ROUNDER;
    vec half = mul_add(n, splat(0.5f), splat(ROUNDER));
    vec rest = n - (half - ROUNDER) + ROUNDER;
    vec result = exp_fraction(bounded, n) * power_of_two(half) * power_of_two(rest);
    return zero_where(x < splat(-104), result);
}

/* 2^x for x from -126 to 0. */
INLINE vec binary_exponential(vec x) {
    static const float series[] = {0.00132647716f, 0.00967151392f, 0.0555073358f,
                                   0.240222424f,   0.693147004f,   1}; /* |r| <= 1/2 */
    vec rounded = x + ROUNDER;
    return POLYNOMIAL(x - (rounded - ROUNDER), series) * power_of_two(rounded);
}

INLINE vec sigmoid(vec x) {
    vec small = exp_down_to(-magnitude(x), LEAST_NORMAL_EXPONENT);
    return choose(x < splat(0), small, splat(1)) / (small + 1);
}

INLINE vec hyperbolic_tangent(vec x) {
    static const float series[] = {-0.00571704051f, 0.0206505843f, -0.0537434965f, 0.133314908f,
                                   -0.333332837f}; /* |x| <= 0.625 */
    vec size = magnitude(x), square = size * size;
    vec near = mul_add(POLYNOMIAL(square, series) * square, size, size);
    vec small = exp_down_to(size * -2, -40);
    return with_sign_of(choose(size < splat(0.625f), near, (1 - small) / (1 + small)), x);
}

INLINE vec error_function(vec x) {
    static const float series[] = {7.88912294e-05f, -0.000802084222f, 0.00518953567f,
                                   -0.0268544443f,  0.112836003f,     -0.37612626f,
                                   0.128379166f}; /* |x| <= 1 */
    static const float log2_erfc[] = {-0.00165970798f, 0.0213203207f, -0.127872095f,
                                      -0.944227934f,   -1.61212301f,  -0.00385444472f}; /* 1 to 4 */
    vec size = smaller(splat(4), magnitude(x));
    vec near = mul_add(POLYNOMIAL(size * size, series), size, size);
    vec far = 1 - binary_exponential(POLYNOMIAL(size, log2_erfc));
    return with_sign_of(choose(size < splat(1), near, far), x);
}

/* 1 + exp(x), which is infinite from a little before the true value would be. */
INLINE vec one_plus_exp(vec x) {
    vec bounded = clamp(x, -20, 88.5f);
    vec rounded = mul_add(bounded, splat((float)M_LOG2E), splat(ROUNDER));
    return mul_add(exp_fraction(bounded, rounded - ROUNDER), power_of_two(rounded), splat(1));
}

INLINE vec silu(vec x) {
    return x / one_plus_exp(-x);
}

/* x times the normal distribution function, whose tail is 2 to a polynomial. */
INLINE vec gelu(vec x) {
    static const float log2_tail[] = {
        1.22557185e-06f, 1.39980466e-05f, -0.000655334909f, 0.00776228728f,
        -0.0529720522f,  -0.459063441f,   -1.15111923f,     -1}; /* 0 to 6 */
    vec size = smaller(splat(6), magnitude(x));
    vec tail = zero_where(size >= splat(6), binary_exponential(POLYNOMIAL(size, log2_tail)));
    return x * choose(x < splat(0), tail, 1 - tail);
}

INLINE vec gelu_tanh(vec x) {
    const float slope = (float)(M_2_SQRTPI * M_SQRT2);
    return x / one_plus_exp(x * mul_add(x * x, splat(-0.044715f * slope), splat(-slope)));
}

#endif
