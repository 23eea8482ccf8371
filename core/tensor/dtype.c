#include "tensor/dtype.h"

#include <string.h>

#include "base/suggest.h"
#include "tensor/half.h"
#include "tensor/narrow.h"

static const struct {
    const char *name;
    int bits;
    unsigned class;
} dtypes[RX_DTYPE_COUNT] = {
    [RX_DTYPE_UNKNOWN] = {"unknown", 0, 0},
    [RX_BOOL] = {"bool", 8, RX_BOOLS},
    [RX_INT8] = {"int8", 8, RX_SIGNED},
    [RX_INT16] = {"int16", 16, RX_SIGNED},
    [RX_INT32] = {"int32", 32, RX_SIGNED},
    [RX_INT64] = {"int64", 64, RX_SIGNED},
    [RX_UINT8] = {"uint8", 8, RX_UNSIGNED},
    [RX_UINT16] = {"uint16", 16, RX_UNSIGNED},
    [RX_UINT32] = {"uint32", 32, RX_UNSIGNED},
    [RX_UINT64] = {"uint64", 64, RX_UNSIGNED},
    [RX_FLOAT16] = {"float16", 16, RX_FLOATS},
    [RX_BFLOAT16] = {"bfloat16", 16, RX_FLOATS},
    [RX_FLOAT32] = {"float32", 32, RX_FLOATS},
    [RX_FLOAT64] = {"float64", 64, RX_FLOATS},
    [RX_INT2] = {"int2", 2, RX_SIGNED},
    [RX_UINT2] = {"uint2", 2, RX_UNSIGNED},
    [RX_INT4] = {"int4", 4, RX_SIGNED},
    [RX_UINT4] = {"uint4", 4, RX_UNSIGNED},
    [RX_FLOAT4_E2M1FN] = {"float4_e2m1fn", 4, RX_FLOATS},
    [RX_FLOAT6_E2M3FN] = {"float6_e2m3fn", 6, RX_FLOATS},
    [RX_FLOAT6_E3M2FN] = {"float6_e3m2fn", 6, RX_FLOATS},
    [RX_FLOAT8_E3M4] = {"float8_e3m4", 8, RX_FLOATS},
    [RX_FLOAT8_E4M3] = {"float8_e4m3", 8, RX_FLOATS},
    [RX_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", 8, RX_FLOATS},
    [RX_FLOAT8_E4M3FN] = {"float8_e4m3fn", 8, RX_FLOATS},
    [RX_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", 8, RX_FLOATS},
    [RX_FLOAT8_E5M2] = {"float8_e5m2", 8, RX_FLOATS},
    [RX_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", 8, RX_FLOATS},
    [RX_FLOAT8_E8M0FNU] = {"float8_e8m0fnu", 8, RX_FLOATS},
    [RX_DTYPE_STRING] = {"string", 64, RX_STRINGS},
};

typedef union scalar {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} scalar;

const char *rx_dtype_name(rx_dtype dtype) {
    return dtypes[dtype].name;
}

rx_dtype rx_dtype_named(const char *name) {
    for (rx_dtype dtype = RX_BOOL; dtype < RX_DTYPE_COUNT; dtype++)
        if (strcmp(dtypes[dtype].name, name) == 0)
            return dtype;
    return RX_DTYPE_UNKNOWN;
}

const char *rx_dtype_nearest(const char *name) {
    static const char *const nicknames[][2] = {
        {"float", "float32"}, {"f32", "float32"},  {"fp32", "float32"}, {"double", "float64"},
        {"f64", "float64"},   {"half", "float16"}, {"f16", "float16"},  {"fp16", "float16"},
        {"int", "int64"},     {"long", "int64"},   {"i64", "int64"},    {"i32", "int32"},
        {"bf16", "bfloat16"}, {"boolean", "bool"}, {"str", "string"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(nicknames); i++)
        if (strcmp(nicknames[i][0], name) == 0)
            return nicknames[i][1];
    rx_suggestion nearest = {.wanted = name};
    for (rx_dtype dtype = RX_BOOL; dtype < RX_DTYPE_COUNT; dtype++)
        rx_suggest(&nearest, dtypes[dtype].name);
    return nearest.best;
}

int rx_dtype_bits(rx_dtype dtype) {
    return dtypes[dtype].bits;
}

size_t rx_dtype_size(rx_dtype dtype) {
    return (size_t)(dtypes[dtype].bits + 7) / 8;
}

bool rx_dtype_is(rx_dtype dtype, unsigned classes) {
    return (dtypes[dtype].class & classes) != 0;
}

bool rx_dtype_holds(rx_dtype dtype, int64_t value) {
    int bits = dtype == RX_BOOL ? 1 : dtypes[dtype].bits;
    if (rx_dtype_is(dtype, RX_SIGNED))
        return bits == 64 ||
               (value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1));
    return value >= 0 && (bits == 64 || value < INT64_C(1) << bits);
}

static scalar load(rx_dtype dtype, const void *element) {
    scalar value = {.u64 = 0};
    memcpy(&value, element, rx_dtype_size(dtype));
    return value;
}

static int64_t low_bits(rx_dtype dtype, int64_t value) {
    return rx_dtype_is_narrow(dtype) ? value & ((1 << dtypes[dtype].bits) - 1) : value;
}

static int64_t saturate(rx_dtype dtype, double value) {
    int magnitude_bits = dtypes[dtype].bits - rx_dtype_is(dtype, RX_SIGNED);
    double end = ldexp(1, magnitude_bits);
    uint64_t largest = UINT64_MAX >> (64 - magnitude_bits);
    if (isnan(value))
        return 0;
    if (value >= end)
        return (int64_t)largest;
    if (rx_dtype_is(dtype, RX_UNSIGNED))
        return value <= 0 ? 0 : (int64_t)(uint64_t)value;
    return value <= -end ? -(int64_t)largest - 1 : (int64_t)value;
}

double rx_load_double(rx_dtype dtype, const void *element) {
    scalar value = load(dtype, element);
    switch (dtype) {
    case RX_FLOAT16:
        return rx_float16_to_float(value.u16);
    case RX_BFLOAT16:
        return rx_bfloat16_to_float(value.u16);
    case RX_FLOAT32:
        return value.f32;
    case RX_FLOAT64:
        return value.f64;
    case RX_UINT64:
        return (double)value.u64;
    default:
        return rx_dtype_is(dtype, RX_FLOATS) ? rx_narrow_float_value(dtype, value.u8)
                                             : (double)rx_load_int(dtype, element);
    }
}

int64_t rx_load_int(rx_dtype dtype, const void *element) {
    if (rx_dtype_is(dtype, RX_FLOATS))
        return saturate(RX_INT64, rx_load_double(dtype, element));
    scalar value = load(dtype, element);
    switch (dtype) {
    case RX_BOOL:
        return value.u8 != 0;
    case RX_INT8:
        return value.i8;
    case RX_INT16:
        return value.i16;
    case RX_INT32:
        return value.i32;
    case RX_INT2:
    case RX_INT4: {
        int64_t sign = INT64_C(1) << (dtypes[dtype].bits - 1);
        return (low_bits(dtype, value.i64) ^ sign) - sign;
    }
    default:
        return low_bits(dtype, value.i64);
    }
}

void rx_store_double(rx_dtype dtype, void *element, double value) {
    scalar stored = {.u64 = 0};
    if (dtype == RX_FLOAT16)
        stored.u16 = rx_float_to_float16(rx_double_to_odd_float(value));
    else if (dtype == RX_BFLOAT16)
        stored.u16 = rx_float_to_bfloat16(rx_double_to_odd_float(value));
    else if (dtype == RX_FLOAT32)
        stored.f32 = (float)value;
    else if (dtype == RX_FLOAT64)
        stored.f64 = value;
    else if (dtype == RX_BOOL)
        stored.u8 = value != 0;
    else if (rx_dtype_is(dtype, RX_INTEGERS))
        stored.i64 = low_bits(dtype, saturate(dtype, value));
    else if (rx_dtype_is_narrow(dtype))
        stored.u8 = rx_narrow_float_code(dtype, value);
    memcpy(element, &stored, rx_dtype_size(dtype));
}

void rx_store_int(rx_dtype dtype, void *element, int64_t value) {
    int64_t wrapped = low_bits(dtype, value);
    if (rx_dtype_is(dtype, RX_INTEGERS))
        memcpy(element, &wrapped, rx_dtype_size(dtype)); /* little-endian: the low bytes */
    else
        rx_store_double(dtype, element, (double)value);
}
