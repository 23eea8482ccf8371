/* The reference loop for each pair of dtypes. */
#include "kernels/elements/loops.h"
#include "tensor/half.h"

/* As a double, the largest 64-bit integer rounds up, so `>=` also catches the first that is too
 * large. */
#define SATURATED(type, low, high, x)                                                              \
    (isnan(x) ? 0 : (x) <= (double)(low) ? (low) : (x) >= (double)(high) ? (high) : (type)(x))
#define WRAPPED(type, low, high, x) (x)

#define NARROWED(x) _Generic((x), float : (x), default : rx_double_to_odd_float((double)(x)))

#define CAST(name, from, value_type, read, to, formula)                                            \
    static void name(void *out, const void *const *operands, int64_t count) {                      \
        const from *elements = operands[0];                                                        \
        for (int64_t i = 0; i < count; i++) {                                                      \
            value_type x = read(elements[i]);                                                      \
            ((to *)out)[i] = (to)(formula);                                                        \
        }                                                                                          \
    }

/* Defines from_NAME, the loops from elements of type `from`. `read` makes a `type` of one, and
 * `integer` says how that becomes an integer. */
#define CASTS_FROM(name, from, type, read, integer)                                                \
    CAST(name##_to_bool, from, type, read, uint8_t, x != 0)                                        \
    CAST(name##_to_int8, from, type, read, int8_t, integer(int8_t, INT8_MIN, INT8_MAX, x))         \
    CAST(name##_to_int16, from, type, read, int16_t, integer(int16_t, INT16_MIN, INT16_MAX, x))    \
    CAST(name##_to_int32, from, type, read, int32_t, integer(int32_t, INT32_MIN, INT32_MAX, x))    \
    CAST(name##_to_int64, from, type, read, int64_t, integer(int64_t, INT64_MIN, INT64_MAX, x))    \
    CAST(name##_to_uint8, from, type, read, uint8_t, integer(uint8_t, 0, UINT8_MAX, x))            \
    CAST(name##_to_uint16, from, type, read, uint16_t, integer(uint16_t, 0, UINT16_MAX, x))        \
    CAST(name##_to_uint32, from, type, read, uint32_t, integer(uint32_t, 0, UINT32_MAX, x))        \
    CAST(name##_to_uint64, from, type, read, uint64_t, integer(uint64_t, 0, UINT64_MAX, x))        \
    CAST(name##_to_float16, from, type, read, uint16_t, rx_float_to_float16(NARROWED(x)))          \
    CAST(name##_to_bfloat16, from, type, read, uint16_t, rx_float_to_bfloat16(NARROWED(x)))        \
    CAST(name##_to_float32, from, type, read, float, x)                                            \
    CAST(name##_to_float64, from, type, read, double, x)                                           \
    static rx_loop *const from_##name[RX_DTYPE_COUNT] = {                                          \
        [RX_BOOL] = name##_to_bool,         [RX_INT8] = name##_to_int8,                            \
        [RX_INT16] = name##_to_int16,       [RX_INT32] = name##_to_int32,                          \
        [RX_INT64] = name##_to_int64,       [RX_UINT8] = name##_to_uint8,                          \
        [RX_UINT16] = name##_to_uint16,     [RX_UINT32] = name##_to_uint32,                        \
        [RX_UINT64] = name##_to_uint64,     [RX_FLOAT16] = name##_to_float16,                      \
        [RX_BFLOAT16] = name##_to_bfloat16, [RX_FLOAT32] = name##_to_float32,                      \
        [RX_FLOAT64] = name##_to_float64}

#define AS_IT_IS(element) (element)

CASTS_FROM(int8, int8_t, int8_t, AS_IT_IS, WRAPPED);
CASTS_FROM(int16, int16_t, int16_t, AS_IT_IS, WRAPPED);
CASTS_FROM(int32, int32_t, int32_t, AS_IT_IS, WRAPPED);
CASTS_FROM(int64, int64_t, int64_t, AS_IT_IS, WRAPPED);
CASTS_FROM(uint8, uint8_t, uint8_t, AS_IT_IS, WRAPPED);
CASTS_FROM(uint16, uint16_t, uint16_t, AS_IT_IS, WRAPPED);
CASTS_FROM(uint32, uint32_t, uint32_t, AS_IT_IS, WRAPPED);
CASTS_FROM(uint64, uint64_t, uint64_t, AS_IT_IS, WRAPPED);
CASTS_FROM(float16, uint16_t, float, rx_float16_to_float, SATURATED);
CASTS_FROM(bfloat16, uint16_t, float, rx_bfloat16_to_float, SATURATED);
CASTS_FROM(float32, float, float, AS_IT_IS, SATURATED);
CASTS_FROM(float64, double, double, AS_IT_IS, SATURATED);

rx_loop *rx_reference_cast(rx_dtype from, rx_dtype to) {
    static rx_loop *const *const tables[RX_DTYPE_COUNT] = {
        [RX_BOOL] = from_uint8,      [RX_INT8] = from_int8,         [RX_INT16] = from_int16,
        [RX_INT32] = from_int32,     [RX_INT64] = from_int64,       [RX_UINT8] = from_uint8,
        [RX_UINT16] = from_uint16,   [RX_UINT32] = from_uint32,     [RX_UINT64] = from_uint64,
        [RX_FLOAT16] = from_float16, [RX_BFLOAT16] = from_bfloat16, [RX_FLOAT32] = from_float32,
        [RX_FLOAT64] = from_float64,
    };
    /* A map takes the handles of strings for integers. */
    if (from == RX_DTYPE_STRING || to == RX_DTYPE_STRING)
        return int64_to_int64;
    if (rx_dtype_is_narrow(from) || rx_dtype_is_narrow(to))
        return rx_narrow_cast(from, to);
    RX_ASSERT(rx_dtype_executes(from) && rx_dtype_executes(to));
    return tables[from][to];
}
