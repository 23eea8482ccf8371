/* Conversions between element types. */
#include "formats/onnx/converters/shared.h"
#include "ops/elementwise/quantize.h"

#define LEAST_POWER 0x1p-127
#define GREATEST_POWER 0x1p127

typedef enum round_mode { ROUND_UP, ROUND_DOWN, ROUND_NEAREST } round_mode;

/* To float8_e8m0fnu. Our own cast gives the nearest power of two, and NaN for 0. */
static rx_node *to_power_of_two(rx_builder *b, rx_node *x, bool saturates, round_mode mode) {
    x = rx_unary(b, "abs", rx_cast(b, x, RX_FLOAT64));
    double least = LEAST_POWER;
    double greatest = GREATEST_POWER;
    rx_node *inside = rx_formula(b, "min(max(x, least), greatest)", RX_NAMED(x, least, greatest));
    x = saturates ? inside : rx_formula(b, "inside * float64(inside == x)", RX_NAMED(inside, x));
    if (mode == ROUND_UP)
        x = rx_formula(b, "p = float64(float8_e8m0fnu(x)); where(p < x, p + p, p)", RX_NAMED(x));
    else if (mode == ROUND_DOWN)
        x = rx_formula(b, "p = float64(float8_e8m0fnu(x)); where(p > x, p / 2, p)", RX_NAMED(x));
    return rx_cast(b, x, RX_FLOAT8_E8M0FNU);
}

/* Into these integers alone, ONNX rounds a float to the nearest. It leaves open what becomes of one
 * that is out of range, but its tests expect 0. */
static rx_node *to_narrow_integer(rx_builder *b, rx_node *x, rx_dtype dtype) {
    int count = 1 << rx_dtype_bits(dtype), least = rx_dtype_is(dtype, RX_SIGNED) ? -count / 2 : 0;
    rx_node *real = rx_cast(b, x, RX_FLOAT64);
    double below = least - 1;
    double above = least + count;
    x = rx_formula(b, "where(real > below and real < above, round(real), 0)",
                   RX_NAMED(real, below, above));
    return rx_cast(b, x, dtype);
}

static rx_node *cast_to(rx_builder *b, const onnx_call *call, rx_dtype dtype) {
    bool saturates = rx_onnx_flag(call, "saturate", true);
    round_mode mode = (round_mode)rx_onnx_choice(call, "round_mode", "up|down|nearest");
    rx_node *x = rx_onnx_input(call, 0);
    if ((dtype == RX_DTYPE_STRING) != (x->type->dtype == RX_DTYPE_STRING))
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED,
                "a cast between strings and numbers is not supported");
    if (!rx_dtype_is_narrow(dtype) || dtype == x->type->dtype)
        return rx_round_to(b, x, dtype);
    if (dtype == RX_FLOAT8_E8M0FNU)
        return to_power_of_two(b, x, saturates, mode);
    if (rx_dtype_is(dtype, RX_INTEGERS) && rx_dtype_is(x->type->dtype, RX_INTEGERS))
        return rx_cast(b, x, dtype);
    if (rx_dtype_is(dtype, RX_INTEGERS))
        return to_narrow_integer(b, x, dtype);
    if (!saturates)
        return rx_cast(b, x, dtype);
    return rx_saturate(b, rx_cast(b, x, RX_FLOAT64), dtype);
}

static rx_node *convert_cast(rx_builder *b, onnx_call *call) {
    return cast_to(b, call, rx_onnx_dtype_attribute(call, "to", RX_DTYPE_UNKNOWN));
}

static rx_node *convert_cast_like(rx_builder *b, onnx_call *call) {
    return cast_to(b, call, rx_onnx_input(call, 1)->type->dtype);
}

static rx_node *convert_bit_cast(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_dtype dtype = rx_onnx_dtype_attribute(call, "to", RX_DTYPE_UNKNOWN);
    if (rx_dtype_bits(dtype) != rx_dtype_bits(x->type->dtype))
        rx_fail(b, NULL, RX_CODE_INVALID_DTYPE, "%s cannot be read as %s, which has another width",
                rx_describe(b, x), rx_dtype_name(dtype));
    if (dtype == RX_BOOL || x->type->dtype == RX_BOOL)
        return rx_cast(b, x, dtype);
    return rx_emit(b, "memory.view", RX_ARGS(x, NULL, rx_build_dtype(b, dtype)), RX_NO_ATTRS);
}

static const onnx_converter converters[] = {
    {"BitCast", 1, 1, convert_bit_cast},
    {"Cast", 1, 1, convert_cast, NULL, ONNX_ANY_RANK, "Not between strings and numbers."},
    {"CastLike", 2, 2, convert_cast_like, NULL, ONNX_ANY_RANK, "Not between strings and numbers."},
    {0},
};

const onnx_family rx_onnx_casts = {converters};
