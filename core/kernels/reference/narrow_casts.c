/* Casts of the narrow dtypes: to the dtype that they are computed in, and back from a wide one. */
#include "kernels/elements/loops.h"
#include "tensor/narrow.h"

static void widen(rx_dtype dtype, void *out, const uint8_t *codes, int64_t count) {
    if (rx_dtype_is(dtype, RX_FLOATS)) {
        for (int64_t i = 0; i < count; i++)
            ((float *)out)[i] = rx_narrow_float_value(dtype, codes[i]);
        return;
    }
    int mask = (1 << rx_dtype_bits(dtype)) - 1;
    int sign = rx_dtype_is(dtype, RX_SIGNED) ? (mask + 1) / 2 : 0;
    for (int64_t i = 0; i < count; i++)
        ((int8_t *)out)[i] = (int8_t)(((codes[i] & mask) ^ sign) - sign);
}

static void round_to(rx_dtype dtype, uint8_t *codes, const double *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        rx_store_double(dtype, &codes[i], values[i]);
}

static void wrap_to(rx_dtype dtype, uint8_t *codes, const int8_t *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        rx_store_int(dtype, &codes[i], values[i]);
}

#define EACH_NARROW_DTYPE(X)                                                                       \
    X(RX_INT2)                                                                                     \
    X(RX_UINT2)                                                                                    \
    X(RX_INT4)                                                                                     \
    X(RX_UINT4)                                                                                    \
    X(RX_FLOAT4_E2M1FN)                                                                            \
    X(RX_FLOAT6_E2M3FN)                                                                            \
    X(RX_FLOAT6_E3M2FN)                                                                            \
    X(RX_FLOAT8_E3M4)                                                                              \
    X(RX_FLOAT8_E4M3)                                                                              \
    X(RX_FLOAT8_E4M3B11FNUZ)                                                                       \
    X(RX_FLOAT8_E4M3FN)                                                                            \
    X(RX_FLOAT8_E4M3FNUZ)                                                                          \
    X(RX_FLOAT8_E5M2)                                                                              \
    X(RX_FLOAT8_E5M2FNUZ)                                                                          \
    X(RX_FLOAT8_E8M0FNU)

#define LOOP(function, dtype)                                                                      \
    static void function##_##dtype(void *out, const void *const *operands, int64_t count) {        \
        function(dtype, out, operands[0], count);                                                  \
    }
#define LOOPS(dtype) LOOP(widen, dtype) LOOP(round_to, dtype) LOOP(wrap_to, dtype)
#define ROW(dtype) [dtype] = {widen_##dtype, round_to_##dtype, wrap_to_##dtype},

EACH_NARROW_DTYPE(LOOPS)

static const struct {
    rx_loop *widen, *from_float64, *from_int8;
} casts[RX_DTYPE_COUNT] = {EACH_NARROW_DTYPE(ROW)};

rx_dtype rx_narrowed_by_way_of(rx_dtype from, rx_dtype to) {
    return rx_dtype_is(from, RX_FLOATS) || rx_dtype_is(to, RX_FLOATS) ? RX_FLOAT64 : RX_INT8;
}

rx_loop *rx_narrow_cast(rx_dtype from, rx_dtype to) {
    if (from == to)
        return rx_reference_cast(RX_UINT8, RX_UINT8);
    if (rx_dtype_is_narrow(from)) {
        RX_ASSERT(to == rx_dtype_computed(from));
        return casts[from].widen;
    }
    RX_ASSERT(from == rx_narrowed_by_way_of(from, to));
    return from == RX_FLOAT64 ? casts[to].from_float64 : casts[to].from_int8;
}
