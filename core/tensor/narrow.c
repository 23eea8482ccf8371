#include "tensor/narrow.h"

#include "tensor/half.h"

#define FLOAT_MANTISSA_BITS 23
#define FLOAT_BIAS 127

/* What a format spends on values that are not finite. */
typedef enum specials {
    ALL_FINITE,
    LAST_IS_NAN,
    MINUS_ZERO_IS_NAN,
    LAST_EXPONENT, /* infinity and NaN, as in IEEE 754 */
} specials;

typedef struct format {
    int exponent_bits, mantissa_bits, bias;
    specials specials;
} format;

static const format formats[RX_DTYPE_COUNT] = {
    [RX_FLOAT4_E2M1FN] = {2, 1, 1, ALL_FINITE},
    [RX_FLOAT6_E2M3FN] = {2, 3, 1, ALL_FINITE},
    [RX_FLOAT6_E3M2FN] = {3, 2, 3, ALL_FINITE},
    [RX_FLOAT8_E3M4] = {3, 4, 3, LAST_EXPONENT},
    [RX_FLOAT8_E4M3] = {4, 3, 7, LAST_EXPONENT},
    [RX_FLOAT8_E4M3B11FNUZ] = {4, 3, 11, MINUS_ZERO_IS_NAN},
    [RX_FLOAT8_E4M3FN] = {4, 3, 7, LAST_IS_NAN},
    [RX_FLOAT8_E4M3FNUZ] = {4, 3, 8, MINUS_ZERO_IS_NAN},
    [RX_FLOAT8_E5M2] = {5, 2, 15, LAST_EXPONENT},
    [RX_FLOAT8_E5M2FNUZ] = {5, 2, 16, MINUS_ZERO_IS_NAN},
    [RX_FLOAT8_E8M0FNU] = {8, 0, 127, LAST_IS_NAN}, /* powers of two, without a sign or a zero */
};

static int sign_bit(const format *f) {
    return 1 << (f->exponent_bits + f->mantissa_bits);
}

static int largest_code(const format *f) {
    int reserved =
        f->specials == LAST_EXPONENT ? 1 << f->mantissa_bits : f->specials == LAST_IS_NAN;
    return sign_bit(f) - 1 - reserved;
}

static float power_of_two(int exponent) {
    return rx_float_from_bits((uint32_t)(exponent + FLOAT_BIAS) << FLOAT_MANTISSA_BITS);
}

static float magnitude_of(const format *f, int code) {
    if (code > largest_code(f))
        return f->specials == LAST_EXPONENT && code == largest_code(f) + 1 ? INFINITY : NAN;
    if (f->mantissa_bits == 0)
        return ldexpf(1, code - f->bias);
    if (code < 1 << f->mantissa_bits)
        return (float)code * power_of_two(1 - f->bias - f->mantissa_bits);
    uint32_t rebiased = (uint32_t)(code + ((FLOAT_BIAS - f->bias) << f->mantissa_bits));
    return rx_float_from_bits(rebiased << (FLOAT_MANTISSA_BITS - f->mantissa_bits));
}

float rx_narrow_float_value(rx_dtype dtype, uint8_t code) {
    const format *f = &formats[dtype];
    if (f->specials == MINUS_ZERO_IS_NAN && code == sign_bit(f))
        return NAN;
    float magnitude = magnitude_of(f, code & (sign_bit(f) - 1));
    return code & sign_bit(f) ? -magnitude : magnitude;
}

double rx_narrow_float_largest(rx_dtype dtype) {
    return magnitude_of(&formats[dtype], largest_code(&formats[dtype]));
}

/* As if the exponent had no upper end. */
static int nearest_code(const format *f, double magnitude) {
    int least_exponent = 1 - f->bias;
    int exponent = magnitude < power_of_two(least_exponent) ? least_exponent : ilogb(magnitude);
    int steps = (int)nearbyint(ldexp(magnitude, f->mantissa_bits - exponent));
    return ((exponent - least_exponent) << f->mantissa_bits) + steps;
}

/* With no mantissa to be even, a tie goes up. */
static uint8_t nearest_power(const format *f, double value) {
    if (!(value > 0) || isinf(value))
        return UINT8_MAX;
    int exponent = ilogb(value), code = exponent + f->bias + (ldexp(value, -exponent) >= 1.5);
    return (uint8_t)(code < 0 ? 0 : code > UINT8_MAX ? UINT8_MAX : code);
}

static int code_of_nan(const format *f) {
    if (f->specials == LAST_EXPONENT)
        return largest_code(f) + 1 + (1 << (f->mantissa_bits - 1));
    return f->specials == ALL_FINITE ? 0 : largest_code(f) + 1;
}

uint8_t rx_narrow_float_code(rx_dtype dtype, double value) {
    const format *f = &formats[dtype];
    if (f->mantissa_bits == 0)
        return nearest_power(f, value);
    if (isnan(value))
        return (uint8_t)code_of_nan(f);
    int overflow = largest_code(f) + (f->specials != ALL_FINITE);
    int code = isinf(value) ? overflow : nearest_code(f, fabs(value));
    code = code < overflow ? code : overflow;
    bool has_sign = signbit(value) && (code != 0 || f->specials != MINUS_ZERO_IS_NAN);
    return (uint8_t)(has_sign ? code | sign_bit(f) : code);
}
