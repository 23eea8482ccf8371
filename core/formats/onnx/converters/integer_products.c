/* Matrix products and convolutions of quantized operands.
 *
 * They are read as ONNX defines them, as products of int32 differences. The optimizer finds the
 * bytes behind those. */
#include "formats/onnx/converters/quantized.h"
#include "formats/onnx/converters/windows.h"

rx_node *rx_onnx_centered(rx_builder *b, rx_node *bytes, rx_node *zero) {
    if (bytes->type->dtype != RX_INT8 && bytes->type->dtype != RX_UINT8)
        rx_fail(b, NULL, RX_CODE_INVALID_DTYPE, "%s must be int8 or uint8", rx_describe(b, bytes));
    rx_node *wide = rx_cast(b, bytes, RX_INT32);
    if (!zero)
        return wide;
    zero = rx_static_count(zero->type) == 1 ? rx_reshape(b, zero, 0, NULL) : zero;
    return rx_binary(b, "subtract", wide, rx_cast(b, zero, RX_INT32));
}

/* A vector of scales or zero points is by row for the left operand. */
static rx_node *by_row(rx_builder *b, rx_node *operand) {
    bool is_vector = operand && operand->type->rank == 1 && rx_static_count(operand->type) != 1;
    return is_vector ? rx_insert_axis(b, operand, 1) : operand;
}

static rx_node *integer_product(rx_builder *b, onnx_quantized left, onnx_quantized right) {
    if (left.data->type->rank == 0 || right.data->type->rank == 0)
        return rx_binary(b, "matmul", left.data, right.data); /* which says what is wrong */
    bool is_row = left.data->type->rank == 1, is_column = right.data->type->rank == 1;
    rx_node *rows = is_row ? rx_insert_axis(b, left.data, 0) : left.data;
    rx_node *columns = is_column ? rx_insert_axis(b, right.data, 1) : right.data;
    rows = rx_onnx_centered(b, rows, by_row(b, left.zero));
    rx_node *sums = rx_binary(b, "matmul", rows, rx_onnx_centered(b, columns, right.zero));
    if (is_row)
        sums = rx_remove_axis(b, sums, sums->type->rank - 2);
    return is_column ? rx_remove_axis(b, sums, sums->type->rank - 1) : sums;
}

static rx_node *joint_scale(rx_builder *b, rx_node *left, rx_node *right) {
    rx_node *factors[] = {left, right};
    for (size_t i = 0; i < 2; i++) {
        factors[i] = rx_widen(b, factors[i]);
        if (factors[i]->type->rank == 1 && rx_static_count(factors[i]->type) == 1)
            factors[i] = rx_remove_axis(b, factors[i], 0);
    }
    return rx_binary(b, "multiply", factors[0], factors[1]);
}

/* 8-bit floats have no integer kernel. */
static rx_node *product_of_floats(rx_builder *b, onnx_quantized left, onnx_quantized right) {
    left.scale = by_row(b, left.scale);
    left.zero = by_row(b, left.zero);
    rx_node *rows = rx_onnx_dequantize(b, left);
    return rx_binary(b, "matmul", rows, rx_onnx_dequantize(b, right));
}

rx_node *rx_onnx_real_product(rx_builder *b, onnx_quantized left, onnx_quantized right) {
    if (rx_dtype_is_narrow(left.data->type->dtype) || rx_dtype_is_narrow(right.data->type->dtype))
        return product_of_floats(b, left, right);
    rx_node *sums = integer_product(b, left, right);
    return rx_onnx_dequantize(
        b, (onnx_quantized){sums, joint_scale(b, by_row(b, left.scale), right.scale)});
}

/* To the type of the zero point that follows the scale at `index`. */
static rx_node *requantize(rx_builder *b, const onnx_call *call, rx_node *real, size_t index) {
    onnx_quantized y = {real, rx_onnx_scalar(call, index)};
    y.zero = rx_onnx_scalar(call, index + 1);
    return rx_onnx_quantize(b, y, y.zero->type->dtype);
}

static rx_node *add_optional(rx_builder *b, const onnx_call *call, rx_node *x, size_t index) {
    return rx_onnx_optional(call, index) ? rx_binary(b, "add", x, rx_onnx_input(call, index)) : x;
}

/* ---- Matrices ---- */

static rx_node *convert_matmul_integer(rx_builder *b, onnx_call *call) {
    return integer_product(
        b, (onnx_quantized){rx_onnx_input(call, 0), .zero = rx_onnx_optional(call, 2)},
        (onnx_quantized){rx_onnx_input(call, 1), .zero = rx_onnx_optional(call, 3)});
}

static rx_node *convert_qlinear_matmul(rx_builder *b, onnx_call *call) {
    rx_node *real =
        rx_onnx_real_product(b, rx_onnx_quantized_input(call, 0), rx_onnx_quantized_input(call, 3));
    return requantize(b, call, real, 6);
}

static rx_node *convert_matmul_integer_to_float(rx_builder *b, onnx_call *call) {
    onnx_quantized operands[2];
    for (size_t i = 0; i < 2; i++)
        operands[i] = (onnx_quantized){rx_onnx_input(call, i), rx_onnx_input(call, i + 2),
                                       rx_onnx_optional(call, i + 4)};
    rx_node *real = rx_onnx_real_product(b, operands[0], operands[1]);
    return add_optional(b, call, rx_cast(b, real, operands[0].scale->type->dtype), 6);
}

static rx_node *convert_dynamic_quantize_matmul(rx_builder *b, onnx_call *call) {
    onnx_quantized left = rx_onnx_quantize_dynamically(b, rx_onnx_input(call, 0));
    return add_optional(b, call, rx_onnx_real_product(b, left, rx_onnx_quantized_input(call, 1)),
                        4);
}

static rx_node *convert_qgemm(rx_builder *b, onnx_call *call) {
    onnx_quantized operands[2];
    for (size_t i = 0; i < 2; i++) {
        operands[i] = rx_onnx_quantized_input(call, 3 * i);
        rx_onnx_ranked(call, 3 * i, 2, 2);
        if (rx_onnx_flag(call, i == 0 ? "transA" : "transB", false))
            operands[i].data = rx_transposed(b, operands[i].data);
    }
    rx_node *sums = add_optional(b, call, integer_product(b, operands[0], operands[1]), 6);
    rx_node *scale = joint_scale(b, operands[0].scale, operands[1].scale);
    scale = rx_binary_scalar(b, "multiply", scale, rx_onnx_float(call, "alpha", 1));
    rx_node *real = rx_onnx_dequantize(b, (onnx_quantized){sums, scale});
    /* The zero point decides whether the result is quantized; a scale alone only divides it. */
    onnx_quantized y = {real, rx_onnx_optional(call, 7) ? rx_onnx_scalar(call, 7) : NULL};
    if (!rx_onnx_optional(call, 8))
        return y.scale ? rx_binary(b, "divide", real, y.scale) : real;
    y.scale = y.scale ? y.scale : rx_scalar(b, RX_FLOAT32, 1);
    y.zero = rx_onnx_scalar(call, 8);
    return rx_onnx_quantize(b, y, y.zero->type->dtype);
}

/* ---- Convolutions ---- */

/* A scale or a zero point of the weight, which may be by output channel. */
static rx_node *by_channel(rx_builder *b, rx_node *operand, int axis, int rank) {
    return operand->type->rank == 1 ? rx_along_axis(b, operand, axis, rank) : operand;
}

static rx_node *integer_convolution(rx_builder *b, const onnx_call *call, onnx_quantized input,
                                    onnx_quantized weight) {
    int rank = weight.data->type->rank;
    rx_node *zeros = weight.zero && rank > 0 ? by_channel(b, weight.zero, 0, rank) : NULL;
    rx_node *weights = rx_onnx_centered(b, weight.data, zeros);
    rx_node *zero =
        input.zero ? rx_reshape(b, input.zero, 0, NULL) : rx_scalar(b, input.data->type->dtype, 0);
    return rx_onnx_convolve(call, input.data, weights, zero);
}

static rx_node *convert_conv_integer(rx_builder *b, onnx_call *call) {
    return integer_convolution(
        b, call, (onnx_quantized){rx_onnx_input(call, 0), .zero = rx_onnx_optional(call, 2)},
        (onnx_quantized){rx_onnx_input(call, 1), .zero = rx_onnx_optional(call, 3)});
}

static rx_node *convert_qlinear_conv(rx_builder *b, onnx_call *call) {
    onnx_quantized x = rx_onnx_quantized_input(call, 0), w = rx_onnx_quantized_input(call, 3);
    bool channels_last = rx_onnx_flag(call, "channels_last", false);
    int last = rx_onnx_ranked(call, 0, 3, RX_MAX_RANK)->type->rank - 1;
    x.data = channels_last ? rx_move_axis(b, x.data, last, 1) : x.data;
    rx_node *sums =
        rx_onnx_add_channel_bias(b, integer_convolution(b, call, x, w), rx_onnx_optional(call, 8));
    rx_node *scale = by_channel(b, joint_scale(b, x.scale, w.scale), 1, sums->type->rank);
    rx_node *y = requantize(b, call, rx_onnx_dequantize(b, (onnx_quantized){sums, scale}), 6);
    return channels_last ? rx_move_axis(b, y, 1, last) : y;
}

static const onnx_converter converters[] = {
    {"ConvInteger", 2, 4, convert_conv_integer, .note = "One to three spatial axes."},
    {"MatMulInteger", 2, 4, convert_matmul_integer},
    {"QLinearConv", 8, 9, convert_qlinear_conv, .note = "One to three spatial axes."},
    {"QLinearMatMul", 8, 8, convert_qlinear_matmul},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"DynamicQuantizeMatMul", 3, 5, convert_dynamic_quantize_matmul},
    {"MatMulIntegerToFloat", 4, 7, convert_matmul_integer_to_float},
    {"QGemm", 6, 9, convert_qgemm},
    {"QLinearConv", 8, 9, convert_qlinear_conv, .note = "One to three spatial axes."},
    {0},
};

const onnx_family rx_onnx_integer_products = {converters, microsoft_converters};
