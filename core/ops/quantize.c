/* Between floats and scaled integers. `variant` is 1 for quantize. */
#include "ops/family.h"

#define LARGEST_FLOAT16 65504

static bool is_per_tensor(const rx_node *parameter) {
    return rx_static_count(parameter->type) == 1;
}

static const rx_type *infer_quantization(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    rx_dtype dtype = rx_attr_dtype(call, "out_dtype");
    bool is_quantized = rx_dtype_is(dtype, RX_INTEGERS) ||
                        (rx_dtype_is(dtype, RX_FLOATS) && !rx_dtype_executes(dtype));
    if (call->op->variant ? !is_quantized : !rx_dtype_is(dtype, RX_FLOATS))
        rx_fail(b, rx_at_attr(b, "out_dtype"), RX_CODE_INVALID_DTYPE,
                "`out_dtype` must be %s dtype, not %s",
                call->op->variant ? "an integer or a narrow float" : "a float",
                rx_dtype_name(dtype));
    if (x->type->rank > 0)
        rx_axis_attr(b, call, "axis", x->type->rank);
    for (size_t i = 1; i < 3; i++) {
        const rx_node *parameter = call->args[i];
        if (is_per_tensor(parameter))
            continue;
        rx_check_rank(b, call, i, 1);
        if (!rx_has_rank(x->type) || !rx_has_rank(parameter->type))
            continue;
        if (x->type->rank == 0) {
            rx_check_extent(b, parameter, 0, rx_int(b, 1), "since the data is a scalar");
            continue;
        }
        int axis = rx_checked_axis(call, "axis", x->type->rank);
        const rx_dim *count = parameter->type->shape[0];
        const rx_cond *matches = rx_cond_eq(count, x->type->shape[axis]);
        RX_REQUIRE(b, rx_cond_or(matches, rx_cond_eq_int(count, 1)), RX_CODE_SHAPE_MISMATCH,
                   "%s must be 1 or equal %s", rx_describe_extent(b, parameter, 0),
                   rx_describe_extent(b, x, axis));
    }
    return rx_type_like(b->arena, x->type, dtype);
}

/* A scale or a zero point in `dtype`, shaped to broadcast to the data. */
static rx_node *parameter_as(rx_builder *b, const rx_node *call, size_t index, rx_dtype dtype) {
    rx_node *parameter = rx_cast(b, call->args[index], dtype);
    if (is_per_tensor(parameter) || call->type->rank == 0)
        return rx_reshape(b, parameter, 0, NULL);
    int rank = call->type->rank, axis = rx_checked_axis(call, "axis", rank);
    parameter = rx_broadcast(b, parameter, 1, call->type->shape + axis);
    return rx_along_axis(b, parameter, axis, rank);
}

static rx_node *legalize_quantize(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->type->dtype;
    rx_dtype real = call->args[0]->type->dtype == RX_FLOAT64 ? RX_FLOAT64 : RX_FLOAT32;
    rx_node *x = rx_cast(b, call->args[0], real);
    x = rx_binary(b, "divide", x, parameter_as(b, call, 1, real));
    x = rx_dtype_is(dtype, RX_INTEGERS) ? rx_unary(b, "round", x) : x;
    /* float32 does not hold every 32-bit integer. */
    x = rx_cast(b, x, rx_dtype_bits(dtype) >= 32 ? RX_FLOAT64 : real);
    return rx_cast(b, rx_binary(b, "add", x, parameter_as(b, call, 2, x->type->dtype)), dtype);
}

static rx_node *legalize_dequantize(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->type->dtype, real = dtype == RX_FLOAT64 ? RX_FLOAT64 : RX_FLOAT32;
    rx_dtype exact = rx_dtype_bits(call->args[0]->type->dtype) >= 32 ? RX_FLOAT64 : real;
    rx_node *x = rx_cast(b, call->args[0], exact);
    x = rx_cast(b, rx_binary(b, "subtract", x, parameter_as(b, call, 2, exact)), real);
    x = rx_binary(b, "multiply", x, parameter_as(b, call, 1, real));
    if (dtype == RX_FLOAT16) {
        x = rx_binary_scalar(b, "minimum", x, LARGEST_FLOAT16);
        x = rx_binary_scalar(b, "maximum", x, -LARGEST_FLOAT16);
    }
    return rx_cast(b, x, dtype);
}

const rx_op rx_quantize_ops[] = {
    {.name = "quantize",
     .doc =
         "`round(data / scale) + zero_point`, saturated; each parameter is one value, or one for "
         "each index of `axis`.",
     .params =
         RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}, {"scale", RX_TAKES_TENSOR, RX_FLOATS},
                   {"zero_point", RX_TAKES_TENSOR, RX_NUMBERS}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)},
                       {"out_dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_INT8)}),
     .variant = 1,
     .flags = RX_OP_NO_GRADIENT,
     .axes = {RX_AXES_ALONG, .channels = "axis"},
     .infer = infer_quantization,
     .legalize = legalize_quantize},
    {.name = "dequantize",
     .doc = "`(data - zero_point) * scale`; each parameter is one value, or one for each index of "
            "`axis`.",
     .params =
         RX_PARAMS({"data", RX_TAKES_TENSOR, RX_NUMBERS}, {"scale", RX_TAKES_TENSOR, RX_FLOATS},
                   {"zero_point", RX_TAKES_TENSOR, RX_NUMBERS}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)},
                       {"out_dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_FLOAT32)}),
     .axes = {RX_AXES_ALONG, .channels = "axis"},
     .infer = infer_quantization,
     .legalize = legalize_dequantize},
    {0},
};
