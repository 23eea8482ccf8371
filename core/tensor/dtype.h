/* Element types. */
#ifndef RX_TENSOR_DTYPE_H
#define RX_TENSOR_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum rx_dtype {
    RX_DTYPE_UNKNOWN,
    RX_BOOL, /* one byte, 0 or 1 */
    RX_INT8,
    RX_INT16,
    RX_INT32,
    RX_INT64,
    RX_UINT8,
    RX_UINT16,
    RX_UINT32,
    RX_UINT64,
    RX_FLOAT16,
    RX_BFLOAT16,
    RX_FLOAT32,
    RX_FLOAT64,
    /* These are narrow: they are cast, quantized and moved, but have no arithmetic. An element
     * lies in the low bits of a byte of its own. */
    RX_INT2,
    RX_UINT2,
    RX_INT4,
    RX_UINT4,
    RX_FLOAT4_E2M1FN,
    RX_FLOAT6_E2M3FN,
    RX_FLOAT6_E3M2FN,
    RX_FLOAT8_E3M4,
    RX_FLOAT8_E4M3,
    RX_FLOAT8_E4M3B11FNUZ,
    RX_FLOAT8_E4M3FN,
    RX_FLOAT8_E4M3FNUZ,
    RX_FLOAT8_E5M2,
    RX_FLOAT8_E5M2FNUZ,
    RX_FLOAT8_E8M0FNU,
    RX_DTYPE_STRING, /* see strings.h */
    RX_DTYPE_COUNT
} rx_dtype;

/* Sets of dtypes, as bit masks. */
typedef enum rx_dtype_class {
    RX_BOOLS = 1,
    RX_SIGNED = 2,
    RX_UNSIGNED = 4,
    RX_FLOATS = 8,
    RX_STRINGS = 16,
    RX_INTEGERS = RX_SIGNED | RX_UNSIGNED,
    RX_NUMBERS = RX_INTEGERS | RX_FLOATS,
    RX_ALL_DTYPES = RX_NUMBERS | RX_BOOLS, /* that have arithmetic */
} rx_dtype_class;

const char *rx_dtype_name(rx_dtype dtype);
/* RX_DTYPE_UNKNOWN if no dtype has that name. */
rx_dtype rx_dtype_named(const char *name);
/* The dtype that a wrong name most likely meant, or NULL. */
const char *rx_dtype_nearest(const char *name);
int rx_dtype_bits(rx_dtype dtype);
/* Bytes, rounded up. */
size_t rx_dtype_size(rx_dtype dtype);
/* False for an unknown dtype. */
bool rx_dtype_is(rx_dtype dtype, unsigned classes);

static inline bool rx_dtype_executes(rx_dtype dtype) {
    return dtype >= RX_BOOL && dtype <= RX_FLOAT64;
}

static inline bool rx_dtype_is_narrow(rx_dtype dtype) {
    return dtype > RX_FLOAT64 && dtype != RX_DTYPE_STRING;
}

static inline bool rx_dtype_is_half(rx_dtype dtype) {
    return dtype == RX_FLOAT16 || dtype == RX_BFLOAT16;
}

/* The dtype that arithmetic happens in: float32 for smaller floats, int8 for smaller integers.
 * Strings are compared by their handles. */
static inline rx_dtype rx_dtype_computed(rx_dtype dtype) {
    if (dtype == RX_DTYPE_STRING)
        return RX_INT64;
    if (rx_dtype_is_narrow(dtype))
        return rx_dtype_is(dtype, RX_FLOATS) ? RX_FLOAT32 : RX_INT8;
    return rx_dtype_is_half(dtype) ? RX_FLOAT32 : dtype;
}

/* One element at any alignment, for the paths where speed does not matter. Storing an integer
 * wraps; storing a float in an integer dtype saturates, with 0 for NaN. */
double rx_load_double(rx_dtype dtype, const void *element);
int64_t rx_load_int(rx_dtype dtype, const void *element);
void rx_store_double(rx_dtype dtype, void *element, double value);
void rx_store_int(rx_dtype dtype, void *element, int64_t value);
/* Whether an integer dtype, or bool, holds `value` exactly. */
bool rx_dtype_holds(rx_dtype dtype, int64_t value);

#endif
