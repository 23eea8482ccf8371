/* Numbers to and from decimal text: exact, and the same in every locale. */
#ifndef RX_FORMATS_DECIMAL_H
#define RX_FORMATS_DECIMAL_H

#include "tensor/dtype.h"

/* digits * 10^exponent */
typedef struct rx_decimal {
    uint64_t digits;
    int64_t exponent;
    bool negative;
    bool truncated;   /* digits other than 0 did not fit */
    const char *text; /* for the rare number that needs all of them */
    const char *text_end;
} rx_decimal;

/* `text` must start with a number in JSON's grammar; `text_end` of the result is where it ends. */
rx_decimal rx_decimal_read(const char *text, const char *limit);
/* A double that rx_store_double rounds to the value of the float `dtype` nearest to `decimal`. */
double rx_decimal_to_float(const rx_decimal *decimal, rx_dtype dtype);

typedef enum rx_wholeness { RX_WHOLE, RX_FRACTIONAL, RX_HUGE } rx_wholeness;
/* Gives the magnitude of a whole number that fits in 64 bits, however it is written. */
rx_wholeness rx_decimal_magnitude(const rx_decimal *decimal, uint64_t *out_magnitude);

/* Room for whatever the functions below write. None adds a terminator, and each returns the end. */
#define RX_DECIMAL_SIZE 48

char *rx_print_uint(char *out, uint64_t value);
char *rx_print_int(char *out, int64_t value);
/* The shortest text that reads back as the finite `value`, always with a point or an exponent. */
char *rx_print_float(char *out, float value);
char *rx_print_double(char *out, double value);

/* 5^n for n up to RX_LARGEST_POWER_OF_5, the last that fits in 63 bits. */
#define RX_LARGEST_POWER_OF_5 27
extern const uint64_t rx_powers_of_5[RX_LARGEST_POWER_OF_5 + 1];

#endif
