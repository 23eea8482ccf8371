#ifndef RX_BASE_INTEGERS_H
#define RX_BASE_INTEGERS_H

#include <stdint.h>

static inline int64_t rx_lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t rx_greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Python's, for a divisor other than 0. The one quotient that does not fit wraps. */
static inline int64_t rx_floor_div(int64_t a, int64_t b) {
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t rx_floor_mod(int64_t a, int64_t b) {
    int64_t remainder = b == -1 ? 0 : a % b;
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

#endif
