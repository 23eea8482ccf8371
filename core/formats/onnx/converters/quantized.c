/* Conversions between real numbers and small integers. */
#include "formats/onnx/converters/quantized.h"

#include <math.h>

onnx_quantized rx_onnx_quantized_input(const onnx_call *call, size_t first) {
    return (onnx_quantized){rx_onnx_input(call, first), rx_onnx_input(call, first + 1),
                            rx_onnx_optional(call, first + 2)};
}

rx_node *rx_onnx_dequantize(rx_builder *b, onnx_quantized x) {
    rx_node *scale = rx_onnx_widen(b, x.scale);
    rx_node *steps = rx_cast(b, x.data, scale->type->dtype);
    if (x.zero)
        steps = rx_binary(b, "subtract", steps, rx_cast(b, x.zero, scale->type->dtype));
    return rx_binary(b, "multiply", steps, scale);
}

rx_node *rx_onnx_quantize(rx_builder *b, onnx_quantized x, rx_dtype dtype) {
    rx_node *real = rx_cast(b, x.data, RX_FLOAT32);
    rx_node *steps = rx_binary(b, "divide", real, rx_cast(b, x.scale, RX_FLOAT32));
    if (!rx_dtype_is(dtype, RX_FLOATS))
        steps = rx_unary(b, "round", steps);
    if (x.zero)
        steps = rx_binary(b, "add", steps, rx_cast(b, x.zero, RX_FLOAT32));
    return rx_cast(b, steps, dtype);
}

onnx_quantized rx_onnx_quantize_dynamically(rx_builder *b, rx_node *x) {
    rx_node *all = rx_unary(b, "flatten", rx_cast(b, x, RX_FLOAT32));
    rx_node *low = rx_binary_scalar(b, "minimum", rx_reduce(b, "min", all, 1, false), 0);
    rx_node *high = rx_binary_scalar(b, "maximum", rx_reduce(b, "max", all, 1, false), 0);
    rx_node *scale = ONNX_FORMULA(b, "where(bool(x0), divide(x0, x1), x2)",
                                  rx_binary(b, "subtract", high, low), UINT8_MAX, 1);
    rx_node *zero = rx_map(b, "uint8(round(negative(divide(x0, x1))))", RX_ARGS(low, scale));
    return (onnx_quantized){rx_onnx_quantize(b, (onnx_quantized){x, scale, zero}, RX_UINT8), scale,
                            zero};
}

/* ---- Weights of fewer than 8 bits, and 8-bit floats ---- */

typedef struct small_float {
    rx_dtype dtype;
    int exponent_bits, mantissa_bits, bias;
} small_float;

static const small_float small_floats[] = {
    {RX_FLOAT4_E2M1FN, 2, 1, 1}, {RX_FLOAT8_E4M3FN, 4, 3, 7},    {RX_FLOAT8_E4M3FNUZ, 4, 3, 8},
    {RX_FLOAT8_E5M2, 5, 2, 15},  {RX_FLOAT8_E5M2FNUZ, 5, 2, 16}, {RX_FLOAT8_E8M0FNU, 8, 0, 127},
};

static double decode_small_float(const small_float *format, int bits) {
    int sign_bit = 1 << (format->exponent_bits + format->mantissa_bits),
        unit = 1 << format->mantissa_bits;
    int exponent = bits % sign_bit / unit, mantissa = bits % unit;
    double sign = bits & sign_bit ? -1 : 1;
    rx_dtype dtype = format->dtype;
    if (dtype == RX_FLOAT8_E8M0FNU)
        return bits == UINT8_MAX ? NAN : ldexp(1, bits - format->bias);
    if (dtype == RX_FLOAT8_E5M2 && exponent == sign_bit / unit - 1)
        return mantissa == 0 ? sign * INFINITY : NAN;
    if ((dtype == RX_FLOAT8_E4M3FN && bits % sign_bit == sign_bit - 1) ||
        ((dtype == RX_FLOAT8_E4M3FNUZ || dtype == RX_FLOAT8_E5M2FNUZ) && bits == sign_bit))
        return NAN;
    if (exponent == 0)
        return sign * ldexp(mantissa, 1 - format->bias - format->mantissa_bits);
    return sign * ldexp(unit + mantissa, exponent - format->bias - format->mantissa_bits);
}

rx_node *rx_onnx_widen_constant(rx_builder *b, rx_node *x) {
    if (rx_dtype_executes(x->type->dtype) || rx_resolve(x)->kind != RX_NODE_CONST)
        return x;
    rx_tensor bytes = *rx_resolve(x)->tensor;
    bytes.dtype = bytes.dtype == RX_INT4 ? RX_INT8 : RX_UINT8;
    if (x->type->dtype == RX_INT4 || x->type->dtype == RX_UINT4)
        return rx_build_const(b, &bytes);
    for (size_t i = 0; i < RX_COUNT_OF(small_floats); i++) {
        if (small_floats[i].dtype != x->type->dtype)
            continue;
        rx_tensor values = rx_tensor_new(b->arena, RX_FLOAT32, 1, (const int64_t[]){UINT8_MAX + 1});
        for (int bits = 0; bits <= UINT8_MAX; bits++)
            ((float *)values.data)[bits] = (float)decode_small_float(&small_floats[i], bits);
        rx_node *table = rx_build_const(b, &values);
        return rx_onnx_take(b, table, rx_build_const(b, &bytes), 0);
    }
    return x;
}

/* ---- The operators ---- */

/* A scale or a zero point: one for all, one for each index of `axis`, or one for each block. */
static rx_node *spread(rx_builder *b, const onnx_call *call, size_t index) {
    rx_node *x = rx_onnx_input(call, 0),
            *operand = rx_onnx_widen_constant(b, rx_onnx_input(call, index));
    if (operand->type->rank == 0)
        return operand;
    if (rx_static_count(operand->type) == 1)
        return rx_reshape(b, operand, 0, NULL);
    int rank = x->type->rank, axis = rx_onnx_axis(call, "axis", 1, rank);
    const rx_dim *extent = x->type->shape[axis],
                 *block = rx_int(b, rx_onnx_int(call, "block_size", 0));
    if (block->value <= 0) {
        rx_check_extent(b, rx_onnx_ranked(call, index, 1, 1), 0, extent,
                        "one for each index of the axis");
        return rx_along_axis(b, operand, axis, rank);
    }
    rx_check_extent(b, rx_onnx_ranked(call, index, rank, rank), axis,
                    rx_dim_ceil_div(extent, block), "one for each block");
    return rx_onnx_take(b, operand, rx_onnx_binary_dim(b, "divide", rx_iota(b, extent), block),
                        axis);
}

static onnx_quantized spread_operands(rx_builder *b, const onnx_call *call) {
    onnx_quantized x = rx_onnx_quantized_input(call, 0);
    x.data = rx_onnx_widen_constant(b, x.data);
    x.scale = spread(b, call, 1);
    x.zero = x.zero ? spread(b, call, 2) : NULL;
    return x;
}

static rx_node *convert_quantize(rx_builder *b, onnx_call *call) {
    const rx_node *zero = rx_onnx_optional(call, 2);
    rx_dtype dtype =
        zero ? zero->type->dtype : rx_onnx_dtype_attribute(call, "output_dtype", RX_UINT8);
    return rx_onnx_quantize(b, spread_operands(b, call), dtype);
}

static rx_node *convert_dequantize(rx_builder *b, onnx_call *call) {
    onnx_quantized x = spread_operands(b, call);
    return rx_cast(b, rx_onnx_dequantize(b, x),
                   rx_onnx_dtype_attribute(call, "output_dtype", x.scale->type->dtype));
}

static rx_node *convert_dynamic_quantize(rx_builder *b, onnx_call *call) {
    onnx_quantized y = rx_onnx_quantize_dynamically(b, rx_onnx_input(call, 0));
    rx_onnx_set_output(call, 1, y.scale);
    rx_onnx_set_output(call, 2, y.zero);
    return y.data;
}

/* The variant, an operator of the default domain, on what `count` quantized inputs stand for. */
static rx_node *on_real_values(rx_builder *b, onnx_call *call, size_t count, size_t first,
                               size_t result_scale) {
    rx_node **inputs = RX_NEW_ARRAY(b->arena, rx_node *, count), *result = NULL;
    for (size_t i = 0; i < count; i++)
        inputs[i] = rx_onnx_dequantize(b, rx_onnx_quantized_input(call, first + 3 * i));
    bool channels_last = rx_onnx_flag(call, "channels_last", false);
    int last = inputs[0]->type->rank - 1;
    if (channels_last) {
        rx_onnx_ranked(call, first, 3, RX_MAX_RANK);
        inputs[0] = rx_move_axis(b, inputs[0], last, 1);
    }
    onnx_call inner = *call;
    inner.converter = rx_onnx_find_converter("", call->converter->variant);
    inner.opset = rx_onnx_int(call, "opset", call->opset);
    inner.inputs = (rx_nodes){inputs, count};
    inner.outputs = &result;
    inner.wanted = (const bool[]){true};
    inner.output_count = 1;
    rx_onnx_convert(&inner);
    onnx_quantized y = {channels_last ? rx_move_axis(b, result, 1, last) : result,
                        rx_onnx_input(call, result_scale),
                        rx_onnx_optional(call, result_scale + 1)};
    return rx_onnx_quantize(b, y, rx_onnx_input(call, first)->type->dtype);
}

static rx_node *convert_quantized_unary(rx_builder *b, onnx_call *call) {
    return on_real_values(b, call, 1, 0, 3);
}

static rx_node *convert_quantized_binary(rx_builder *b, onnx_call *call) {
    return on_real_values(b, call, 2, 0, 6);
}

static rx_node *convert_quantized_concat(rx_builder *b, onnx_call *call) {
    return on_real_values(b, call, call->inputs.count / 3, 2, 0);
}

static const onnx_converter converters[] = {
    {"DequantizeLinear", 2, 3, convert_dequantize,
     .note = "Runs on 4-bit and float8 data only where that is constant."},
    {"DynamicQuantizeLinear", 1, 1, convert_dynamic_quantize},
    {"QuantizeLinear", 2, 3, convert_quantize,
     .note = "Infers 4-bit and float8 results, but does not run them."},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"DequantizeLinear", 2, 3, convert_dequantize},
    {"QLinearAdd", 7, 8, convert_quantized_binary, "Add"},
    {"QLinearAveragePool", 4, 5, convert_quantized_unary, "AveragePool"},
    {"QLinearConcat", 5, ONNX_MANY, convert_quantized_concat, "Concat"},
    {"QLinearGlobalAveragePool", 4, 5, convert_quantized_unary, "GlobalAveragePool"},
    {"QLinearLeakyRelu", 4, 5, convert_quantized_unary, "LeakyRelu"},
    {"QLinearMul", 7, 8, convert_quantized_binary, "Mul"},
    {"QLinearSigmoid", 4, 5, convert_quantized_unary, "Sigmoid"},
    {"QLinearSoftmax", 4, 5, convert_quantized_unary, "Softmax"},
    {"QuantizeLinear", 2, 3, convert_quantize},
    {0},
};

const onnx_family rx_onnx_quantized = {converters, microsoft_converters};
