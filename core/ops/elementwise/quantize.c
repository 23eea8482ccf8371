/* Between floats and scaled integers or narrow floats. `variant` is 1 for quantize.
 *
 * Every spelling of quantization in every format comes here. A scale or a zero point is one value,
 * a vector along `axis`, or, with `block_size`, a tensor with one value for each block. */
#include "ops/elementwise/quantize.h"

#include "ops/toolkit/family.h"
#include "tensor/narrow.h"

#define LARGEST_FLOAT16 65504

enum { DATA, SCALE, ZERO_POINT };

bool rx_has_block_parameters(const rx_node *call) {
    return call->op->axes.channels && rx_given_attr(call, "block_size");
}

static bool is_per_tensor(const rx_node *parameter) {
    return rx_static_count(parameter->type) == 1;
}

static void require_one_or(rx_builder *b, const rx_node *parameter, int axis, const rx_dim *wanted,
                           const char *description) {
    const rx_dim *count = parameter->type->shape[axis];
    RX_REQUIRE(b, rx_cond_or(rx_cond_eq(count, wanted), rx_cond_eq_int(count, 1)),
               RX_CODE_SHAPE_MISMATCH, "%s must be 1 or equal %s",
               rx_describe_extent(b, parameter, axis), description);
}

static void check_vector(rx_builder *b, const rx_node *call, size_t index) {
    const rx_node *x = call->args[DATA], *parameter = call->args[index];
    rx_check_rank(b, call, index, 1);
    if (!rx_has_rank(x->type) || !rx_has_rank(parameter->type))
        return;
    if (x->type->rank == 0) {
        rx_check_extent(b, parameter, 0, rx_int(b, 1), "since the data is a scalar");
        return;
    }
    int axis = rx_checked_axis(call, "axis", x->type->rank);
    require_one_or(b, parameter, 0, x->type->shape[axis], rx_describe_extent(b, x, axis));
}

static const rx_dim *block_size_of(rx_builder *b, const rx_node *call) {
    return rx_int(b, rx_has_block_parameters(call) ? rx_attr_int(call, "block_size") : 1);
}

static void check_blocks(rx_builder *b, const rx_node *call, size_t index) {
    const rx_node *x = call->args[DATA], *parameter = call->args[index];
    if (!rx_has_rank(x->type))
        return;
    rx_check_rank(b, call, index, x->type->rank);
    for (int axis = 0; axis < parameter->type->rank; axis++) {
        const rx_dim *count = x->type->shape[axis];
        const char *description = rx_describe_extent(b, x, axis);
        if (axis == rx_checked_axis(call, "axis", x->type->rank)) {
            count = rx_dim_ceil_div(count, block_size_of(b, call));
            description = rx_format(b->arena, "%s, the number of blocks in %s",
                                    rx_dim_string(count), description);
        }
        require_one_or(b, parameter, axis, count, description);
    }
}

static void check_precision(rx_builder *b, const rx_node *call) {
    const rx_attr *precision = rx_given_attr(call, "precision");
    if (precision &&
        (!rx_dtype_is(precision->dtype, RX_FLOATS) || rx_dtype_is_narrow(precision->dtype)))
        rx_fail(b, rx_at_attr(b, "precision"), RX_CODE_INVALID_DTYPE,
                "`precision` must be a float dtype of 16 bits or more, not %s",
                rx_dtype_name(precision->dtype));
}

static const rx_type *infer_quantization(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[DATA];
    rx_dtype dtype = rx_attr_dtype(call, "out_dtype");
    bool is_quantized = rx_dtype_is(dtype, RX_INTEGERS) || rx_dtype_is_narrow(dtype);
    if (call->op->variant ? !is_quantized : !rx_dtype_is(dtype, RX_FLOATS))
        rx_fail(b, rx_at_attr(b, "out_dtype"), RX_CODE_INVALID_DTYPE,
                "`out_dtype` must be %s dtype, not %s",
                call->op->variant ? "an integer or a narrow float" : "a float",
                rx_dtype_name(dtype));
    if (x->type->rank > 0)
        rx_axis_attr(b, call, "axis", x->type->rank);
    if (rx_has_block_parameters(call))
        rx_check_at_least(b, call, "block_size", 1);
    check_precision(b, call);
    for (size_t i = SCALE; i <= ZERO_POINT; i++) {
        if (!rx_arg(call, i) || is_per_tensor(call->args[i]))
            continue;
        if (rx_has_block_parameters(call))
            check_blocks(b, call, i);
        else
            check_vector(b, call, i);
    }
    return rx_type_like(b->arena, x->type, dtype);
}

/* ---- Laying the parameters over the data ---- */

/* Whole blocks get an axis of their own, over which the parameters broadcast without a copy. */
static bool splits_into_blocks(rx_builder *b, const rx_node *call) {
    int rank = call->type->rank;
    const rx_dim *size = block_size_of(b, call);
    if (size->value == 1 || rank == 0 || rank == RX_MAX_RANK)
        return false;
    return rx_dim_is(rx_dim_mod(call->type->shape[rx_checked_axis(call, "axis", rank)], size), 0);
}

static rx_node *data_in_blocks(rx_builder *b, const rx_node *call) {
    if (!splits_into_blocks(b, call))
        return call->args[DATA];
    int rank = call->type->rank, axis = rx_checked_axis(call, "axis", rank);
    const rx_dim *shape[RX_MAX_RANK];
    for (int i = 0; i < rank; i++)
        shape[i + (i > axis)] = call->type->shape[i];
    shape[axis + 1] = block_size_of(b, call);
    shape[axis] = rx_dim_floor_div(shape[axis], shape[axis + 1]);
    return rx_reshape(b, call->args[DATA], rank + 1, shape);
}

static rx_node *out_of_blocks(rx_builder *b, const rx_node *call, rx_node *x) {
    return rx_reshape(b, x, call->type->rank, call->type->shape);
}

/* Repeats a parameter of the data's rank on the axes where only the run knows whether it must. */
static rx_node *with_known_extents(rx_builder *b, const rx_node *call, rx_node *parameter,
                                   int axis) {
    const rx_dim *shape[RX_MAX_RANK];
    for (int i = 0; i < call->type->rank; i++) {
        const rx_dim *own = parameter->type->shape[i], *whole = call->type->shape[i];
        whole = i == axis ? rx_dim_ceil_div(whole, block_size_of(b, call)) : whole;
        shape[i] = rx_dim_is(own, 1) ? own : whole;
    }
    return rx_broadcast(b, parameter, call->type->rank, shape);
}

/* A scale or a zero point in `dtype`, shaped to broadcast to data_in_blocks. */
static rx_node *parameter_as(rx_builder *b, const rx_node *call, size_t index, rx_dtype dtype) {
    rx_node *parameter = rx_round_to(b, call->args[index], dtype);
    if (is_per_tensor(parameter) || call->type->rank == 0)
        return rx_reshape(b, parameter, 0, NULL);
    int rank = call->type->rank, axis = rx_checked_axis(call, "axis", rank);
    if (!rx_has_block_parameters(call))
        return rx_along_axis(b, rx_broadcast(b, parameter, 1, call->type->shape + axis), axis,
                             rank);
    parameter = with_known_extents(b, call, parameter, axis);
    if (splits_into_blocks(b, call))
        return rx_insert_axis(b, parameter, axis + 1);
    const rx_dim *size = block_size_of(b, call);
    if (size->value == 1 || rx_dim_is(parameter->type->shape[axis], 1))
        return parameter;
    rx_node *positions = rx_iota(b, call->type->shape[axis]);
    rx_node *blocks = rx_binary(b, "divide", positions, rx_scalar_int(b, RX_INT64, size->value));
    return rx_emit(b, "take", RX_ARGS(parameter, blocks), RX_WITH({"axis", RX_INT(axis)}));
}

/* ---- The arithmetic ---- */

static rx_node *clamp_magnitude(rx_builder *b, rx_node *x, double largest) {
    return rx_binary_scalar(b, "maximum", rx_binary_scalar(b, "minimum", x, largest), -largest);
}

rx_node *rx_saturate(rx_builder *b, rx_node *x, rx_dtype dtype) {
    return rx_cast(b, clamp_magnitude(b, x, rx_narrow_float_largest(dtype)), dtype);
}

static rx_node *with_zero_point(rx_builder *b, const rx_node *call, const char *op, rx_node *x) {
    if (!rx_arg(call, ZERO_POINT))
        return x;
    return rx_binary(b, op, x, parameter_as(b, call, ZERO_POINT, x->type->dtype));
}

static rx_node *legalize_quantize(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->type->dtype, precision = rx_attr_dtype(call, "precision");
    if (precision == RX_DTYPE_UNKNOWN)
        precision = call->args[DATA]->type->dtype == RX_FLOAT64 ? RX_FLOAT64 : RX_FLOAT32;
    rx_node *x = rx_round_to(b, data_in_blocks(b, call), precision);
    x = rx_binary(b, "divide", x, parameter_as(b, call, SCALE, precision));
    x = rx_widen(b, rx_round_to(b, x, precision));
    x = rx_dtype_is(dtype, RX_INTEGERS) ? rx_unary(b, "round", x) : x;
    /* float32 does not hold every 32-bit integer. */
    x = rx_dtype_bits(dtype) >= 32 ? rx_cast(b, x, RX_FLOAT64) : x;
    x = with_zero_point(b, call, "add", x);
    bool saturates = rx_dtype_is(dtype, RX_FLOATS) && rx_attr_bool(call, "saturate");
    return out_of_blocks(b, call, saturates ? rx_saturate(b, x, dtype) : rx_cast(b, x, dtype));
}

static rx_node *legalize_dequantize(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->type->dtype, real = dtype == RX_FLOAT64 ? RX_FLOAT64 : RX_FLOAT32;
    bool is_wide = rx_arg(call, ZERO_POINT) && rx_dtype_bits(call->args[DATA]->type->dtype) >= 32;
    rx_node *x = rx_cast(b, data_in_blocks(b, call), is_wide ? RX_FLOAT64 : real);
    x = rx_cast(b, with_zero_point(b, call, "subtract", x), real);
    x = rx_binary(b, "multiply", x, parameter_as(b, call, SCALE, real));
    x = dtype == RX_FLOAT16 ? clamp_magnitude(b, x, LARGEST_FLOAT16) : x;
    return out_of_blocks(b, call, rx_cast(b, x, dtype));
}

#define OPERANDS(data_dtypes)                                                                      \
    RX_PARAMS({"data", RX_TAKES_TENSOR, data_dtypes}, {"scale", RX_TAKES_TENSOR, RX_FLOATS},       \
              {"zero_point", RX_TAKES_TENSOR, RX_NUMBERS, RX_OPTIONAL})
#define PARAMETERS_DOC                                                                             \
    "each parameter is one value, one for each index of `axis`, or one for each block of "         \
    "`block_size` along it."

const rx_op rx_quantize_ops[] = {
    {.name = "quantize",
     .doc = "`round(data / scale) + zero_point`, saturated; " PARAMETERS_DOC,
     .params = OPERANDS(RX_FLOATS),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)},
                       {"out_dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_INT8)},
                       {"block_size", RX_ATTR_INT, RX_NONE}, {"precision", RX_ATTR_DTYPE, RX_NONE},
                       {"saturate", RX_ATTR_BOOL, RX_FLAG(true)}),
     .variant = 1,
     .flags = RX_OP_NO_GRADIENT,
     .axes = {RX_AXES_ALONG, .channels = "axis"},
     .infer = infer_quantization,
     .legalize = legalize_quantize},
    {.name = "dequantize",
     .doc = "`(data - zero_point) * scale`; " PARAMETERS_DOC,
     .params = OPERANDS(RX_NUMBERS),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)},
                       {"out_dtype", RX_ATTR_DTYPE, RX_DTYPE(RX_FLOAT32)},
                       {"block_size", RX_ATTR_INT, RX_NONE}),
     .axes = {RX_AXES_ALONG, .channels = "axis"},
     .infer = infer_quantization,
     .legalize = legalize_dequantize},
    {0},
};
