/* The numbers that read back as a float form an interval. It is scaled exactly to integers with a
 * digit or two to spare, and digits are dropped for as long as an integer remains inside. The C
 * library prints the floats whose scaling would pass 128 bits. */
#include "formats/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned __int128 uint128;

/* mantissa * 2^exponent */
typedef struct binary {
    uint64_t mantissa;
    int exponent;
    int precision;   /* the bits of a normal mantissa */
    int most_digits; /* that any float of this precision needs */
} binary;

/* digits * 10^exponent */
typedef struct shortest {
    uint64_t digits;
    int exponent;
} shortest;

static uint64_t power_of_10(int exponent) {
    return rx_powers_of_5[exponent] << exponent;
}

static int digit_count(uint64_t value) {
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12; /* times log10(2) */
    return guess + ((value | 1) >= power_of_10(guess));
}

/* Eight characters, by splitting the number in ever narrower lanes. */
static uint64_t eight_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8 | UINT64_C(0x3030303030303030);
}

/* The last `count` digits of `value`. It may write over the seven bytes after them. */
static char *print_digits(char *out, uint64_t value, int count) {
    if (count > 8) {
        out = print_digits(out, value / 100000000, count - 8);
        count = 8;
    }
    uint64_t characters = eight_digits((uint32_t)(value % 100000000)) >> (64 - 8 * count);
    memcpy(out, &characters, sizeof characters);
    return out + count;
}

char *rx_print_uint(char *out, uint64_t value) {
    return print_digits(out, value, digit_count(value));
}

char *rx_print_int(char *out, int64_t value) {
    *out = '-';
    return rx_print_uint(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* Multiplies by 5^fives * 2^twos. */
typedef struct scaling {
    uint128 multiplier, divisor;
    int right_shift;
} scaling;

static uint128 wide_power_of_5(int exponent) {
    if (exponent <= RX_LARGEST_POWER_OF_5)
        return rx_powers_of_5[exponent];
    return (uint128)rx_powers_of_5[RX_LARGEST_POWER_OF_5] *
           rx_powers_of_5[exponent - RX_LARGEST_POWER_OF_5];
}

/* False if a number of `bits` would overflow on the way. */
static bool plan_scaling(int fives, int twos, int bits, scaling *out) {
    int left_shift = twos > 0 ? twos : 0;
    int power_bits = abs(fives) * 2378 / 1024 + 1; /* times log2(5) */
    if (power_bits > 124 || bits + left_shift + (fives > 0 ? power_bits : 0) > 128 || twos < -127)
        return false;
    out->multiplier = (fives > 0 ? wide_power_of_5(fives) : 1) << left_shift;
    out->divisor = fives < 0 ? wide_power_of_5(-fives) : 1;
    out->right_shift = left_shift - twos;
    return true;
}

static inline uint64_t scale_down(uint64_t value, const scaling *by, bool *out_exact) {
    uint128 product = value * by->multiplier;
    uint128 shifted = product >> by->right_shift;
    *out_exact = shifted << by->right_shift == product;
    if (by->divisor == 1)
        return (uint64_t)shifted;
    *out_exact &= shifted % by->divisor == 0;
    return (uint64_t)(shifted / by->divisor);
}

static inline bool shorten(binary value, shortest *out) {
    int leading_digit = (value.exponent + value.precision - 1) * 78913 >> 18; /* times log10(2) */
    int tens = value.most_digits - 1 - leading_digit;
    scaling by;
    if (!plan_scaling(tens, tens + value.exponent - 2, value.precision + 3, &by))
        return false;

    /* In quarters of the last place. Below a power of two the floats lie twice as close. */
    uint64_t middle = 4 * value.mantissa;
    uint64_t below = value.mantissa == UINT64_C(1) << (value.precision - 1) ? 1 : 2;
    bool ends_read_back = value.mantissa % 2 == 0, exact;
    uint64_t low = scale_down(middle - below, &by, &exact);
    low += !(exact && ends_read_back);
    uint64_t high = scale_down(middle + 2, &by, &exact);
    high -= exact && !ends_read_back;
    uint64_t twice = scale_down(2 * middle, &by, &exact);

    for (; (low + 9) / 10 <= high / 10; tens--) {
        low = (low + 9) / 10;
        high /= 10;
        exact &= twice % 10 == 0;
        twice /= 10;
    }
    uint64_t nearest = (twice + 1) / 2;
    if (exact && twice % 2)
        nearest &= ~UINT64_C(1);
    *out = (shortest){nearest < low ? low : nearest > high ? high : nearest, -tens};
    return true;
}

static shortest round_to_digits(double value, int count) {
    char text[RX_DECIMAL_SIZE];
    (void)snprintf(text, sizeof text, "%.*e", count - 1, value);
    shortest rounded = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9')
            rounded.digits = rounded.digits * 10 + (uint64_t)(*at - '0');
    rounded.exponent = (int)strtol(at + 1, NULL, 10) - (count - 1);
    return rounded;
}

static bool reads_back(shortest candidate, double value, bool single) {
    char text[2 * RX_DECIMAL_SIZE];
    char *end = rx_print_uint(text, candidate.digits);
    *end++ = 'e';
    *rx_print_int(end, candidate.exponent) = '\0';
    return (single ? strtof(text, NULL) : strtod(text, NULL)) == value;
}

static shortest shorten_slowly(double value, bool single, bool subnormal) {
    shortest best;
    for (int count = subnormal ? 1 : single ? 6 : 15;; count++) {
        best = round_to_digits(value, count);
        if (reads_back(best, value, single))
            break;
        /* At a power of two the interval is lopsided, and may hold only the next one up. */
        best.digits++;
        if (reads_back(best, value, single))
            break;
    }
    for (; best.digits % 10 == 0; best.exponent++)
        best.digits /= 10;
    return best;
}

/* The digits of `value`, with a point after the first `whole` of them. */
static char *print_with_point(char *out, uint64_t value, int count, int whole) {
    char *end = print_digits(out + 1, value, count);
    for (int i = 0; i < whole; i++)
        out[i] = out[i + 1];
    out[whole] = '.';
    return end;
}

static char *lay_out(char *out, shortest value) {
    int count = digit_count(value.digits), whole = count + value.exponent;
    if (whole < -3 || whole > 16) {
        out = print_with_point(out, value.digits, count, 1) - (count == 1);
        *out++ = 'e';
        return rx_print_int(out, whole - 1);
    }
    if (whole <= 0)
        return print_with_point(out, value.digits, count - whole + 1, 1);
    if (value.exponent < 0)
        return print_with_point(out, value.digits, count, whole);
    return print_with_point(out, value.digits * power_of_10(value.exponent + 1), whole + 1, whole);
}

static inline char *print_real(char *out, double value, bool single) {
    *out = '-';
    out += signbit(value) != 0;
    value = fabs(value);
    if (value == 0)
        return print_with_point(out, 0, 2, 1);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int precision = single ? 24 : 53;
    uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    binary parts = {.mantissa = mantissa >> (53 - precision),
                    .exponent = (int)(bits >> 52) - 1022 - precision,
                    .precision = precision,
                    .most_digits = single ? 9 : 17};
    bool subnormal = value < (single ? 0x1p-126 : 0x1p-1022);
    shortest best;
    if (subnormal || !shorten(parts, &best))
        best = shorten_slowly(value, single, subnormal);
    return lay_out(out, best);
}

char *rx_print_float(char *out, float value) {
    return print_real(out, value, true);
}

char *rx_print_double(char *out, double value) {
    return print_real(out, value, false);
}
