/* A number with at most 19 digits and a modest exponent is scaled exactly in 128-bit integers. The
 * C library reads the others. */
#include "formats/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 uint128;

const uint64_t rx_powers_of_5[] = {1,
                                   5,
                                   25,
                                   125,
                                   625,
                                   3125,
                                   15625,
                                   78125,
                                   390625,
                                   1953125,
                                   9765625,
                                   48828125,
                                   244140625,
                                   1220703125,
                                   6103515625,
                                   30517578125,
                                   152587890625,
                                   762939453125,
                                   3814697265625,
                                   19073486328125,
                                   95367431640625,
                                   476837158203125,
                                   2384185791015625,
                                   11920928955078125,
                                   59604644775390625,
                                   298023223876953125,
                                   1490116119384765625,
                                   7450580596923828125};

/* Beyond any float, and any count of digits that could make up for it. */
#define LARGEST_EXPONENT (INT64_C(1) << 48)
/* No double lies so near a tie that more digits than this decide it. */
#define DECIDING_DIGITS 800

static bool is_digit(const char *at, const char *limit) {
    return at < limit && (unsigned)(*at - '0') < 10;
}

/* Returns false if the digit does not fit. */
static bool add_digit(rx_decimal *decimal, unsigned digit) {
    bool fits =
        decimal->digits < UINT64_MAX / 10 ||
        (decimal->digits == UINT64_MAX / 10 && digit <= UINT64_MAX % 10 && !decimal->truncated);
    if (fits)
        decimal->digits = decimal->digits * 10 + digit;
    else
        decimal->truncated |= digit != 0;
    return fits;
}

/* Takes up to eight digits at once, by adding neighbours in ever wider lanes. Returns how many,
 * which is 0 too where they might not fit, or the text is about to end. */
static int add_digits(rx_decimal *decimal, const char *at, const char *limit) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word;
    if (limit - at < 8 || decimal->digits >= UINT64_C(100000000000))
        return 0;
    memcpy(&word, at, sizeof word);
    word ^= '0' * ones;
    uint64_t others = (word | (word + 6 * ones)) & 0xf0 * ones;
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    decimal->digits = (decimal->digits * rx_powers_of_5[count] << count) +
                      ((word * 10000 + (word >> 32)) & UINT32_MAX);
    return count;
}

static inline const char *read_exponent(const char *at, const char *limit, int64_t *exponent) {
    if (at == limit || (*at != 'e' && *at != 'E'))
        return at;
    at++;
    bool negative = *at == '-';
    at += *at == '-' || *at == '+';
    int64_t magnitude = 0;
    for (; is_digit(at, limit); at++)
        if (magnitude < LARGEST_EXPONENT)
            magnitude = magnitude * 10 + (*at - '0');
    *exponent += negative ? -magnitude : magnitude;
    return at;
}

rx_decimal rx_decimal_read(const char *text, const char *limit) {
    rx_decimal decimal = {.negative = *text == '-', .text = text};
    const char *at = text + decimal.negative;
    for (; is_digit(at, limit); at++)
        decimal.exponent += !add_digit(&decimal, (unsigned)(*at - '0'));
    if (at < limit && *at == '.') {
        at++;
        for (int round = 0, count = 0; round < 2; round++, at += count) {
            count = add_digits(&decimal, at, limit);
            decimal.exponent -= count;
        }
        for (; is_digit(at, limit); at++)
            decimal.exponent -= add_digit(&decimal, (unsigned)(*at - '0'));
    }
    /* By way of a variable of its own, so that `decimal` can stay in registers. */
    int64_t exponent = 0;
    decimal.text_end = read_exponent(at, limit, &exponent);
    decimal.exponent += exponent;
    return decimal;
}

/* The C library gets the digits without their point, so that the locale does not matter. */
static double magnitude_slowly(const rx_decimal *decimal, rx_dtype dtype) {
    char plain[DECIDING_DIGITS + 2 + RX_DECIMAL_SIZE];
    size_t length = 0;
    int64_t exponent = 0;
    bool after_point = false, dropped = false;
    const char *at = decimal->text + decimal->negative;
    for (; at < decimal->text_end && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.') {
            after_point = true;
            continue;
        }
        exponent -= after_point;
        if (length == DECIDING_DIGITS) {
            dropped |= *at != '0';
            exponent++;
        } else if (length > 0 || *at != '0') {
            plain[length++] = *at;
        }
    }
    read_exponent(at, decimal->text_end, &exponent);
    plain[length++] = dropped ? '1' : '0';
    plain[length++] = 'e';
    *rx_print_int(plain + length, exponent - 1) = '\0';
    return dtype == RX_FLOAT32 ? strtof(plain, NULL) : strtod(plain, NULL);
}

static double power_of_2(int exponent) {
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Gives 62 or 63 leading bits of digits * 10^exponent, the last of which stands for all that follow
 * it, and the power of two that scales them. */
static int64_t leading_bits(uint64_t digits, int exponent, int *out_scale) {
    int digit_shift = __builtin_clzll(digits);
    uint64_t power = rx_powers_of_5[abs(exponent)];
    int power_shift = __builtin_clzll(power);
    digits <<= digit_shift;
    power <<= power_shift;
    if (exponent >= 0) {
        uint128 product = (uint128)digits * power;
        *out_scale = exponent + 65 - digit_shift - power_shift;
        return (int64_t)(product >> 65) | (product << 63 != 0);
    }
    uint128 dividend = (uint128)digits << 62;
    uint64_t quotient = (uint64_t)(dividend / power);
    *out_scale = exponent - 62 - digit_shift + power_shift;
    return (int64_t)quotient | ((uint128)quotient * power != dividend);
}

/* Where a double holds both the digits and the power of ten, one division rounds correctly. A
 * second rounding can go wrong only from a tie of the narrower dtype, whose low bits are all 0. */
static bool divide_once(const rx_decimal *decimal, rx_dtype dtype, double *out_magnitude) {
    enum { LARGEST_EXACT_POWER = 22 };
    if (decimal->digits >> 53 || decimal->exponent > 0 || decimal->exponent < -LARGEST_EXACT_POWER)
        return false;
    int tens = (int)-decimal->exponent;
    *out_magnitude = (double)(int64_t)decimal->digits /
                     ((double)(int64_t)rx_powers_of_5[tens] * power_of_2(tens));
    uint64_t bits;
    memcpy(&bits, out_magnitude, sizeof bits);
    return dtype == RX_FLOAT64 || (bits & 0xfffffff) != 0;
}

static double magnitude_of(const rx_decimal *decimal, rx_dtype dtype) {
    double magnitude;
    if (divide_once(decimal, dtype, &magnitude))
        return magnitude;
    if (decimal->digits == 0)
        return 0;
    if (decimal->truncated || llabs(decimal->exponent) > RX_LARGEST_POWER_OF_5)
        return magnitude_slowly(decimal, dtype);
    int scale;
    int64_t bits = leading_bits(decimal->digits, (int)decimal->exponent, &scale);
    /* For a narrower dtype, cut to what a double holds and keep a trace of the rest, so that only
     * the store rounds. */
    if (dtype != RX_FLOAT64)
        bits = (bits & ~INT64_C(0x7ff)) | (bits & 0x7ff ? 0x800 : 0);
    return (double)bits * power_of_2(scale);
}

double rx_decimal_to_float(const rx_decimal *decimal, rx_dtype dtype) {
    return copysign(magnitude_of(decimal, dtype), 0.5 - decimal->negative);
}

rx_wholeness rx_decimal_magnitude(const rx_decimal *decimal, uint64_t *out_magnitude) {
    uint64_t magnitude = decimal->digits;
    if (decimal->truncated)
        return decimal->exponent > 0 ? RX_HUGE : RX_FRACTIONAL;
    for (int64_t i = decimal->exponent; i < 0 && magnitude; i++) {
        if (magnitude % 10)
            return RX_FRACTIONAL;
        magnitude /= 10;
    }
    for (int64_t i = decimal->exponent; i > 0 && magnitude; i--)
        if (__builtin_mul_overflow(magnitude, 10, &magnitude))
            return RX_HUGE;
    *out_magnitude = magnitude;
    return RX_WHOLE;
}
