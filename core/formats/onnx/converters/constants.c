/* Tensors made from attributes and shapes. */
#include "formats/onnx/converters/shared.h"

static rx_node *constant_from_list(rx_builder *b, const onnx_call *call, const char *name,
                                   rx_dtype dtype) {
    onnx_ints ints = dtype == RX_INT64 ? rx_onnx_ints(call, name) : (onnx_ints){0};
    onnx_floats floats = dtype == RX_INT64 ? (onnx_floats){0} : rx_onnx_floats(call, name);
    rx_tensor tensor =
        rx_tensor_new(b->arena, dtype, 1, (const int64_t[]){(int64_t)(ints.count + floats.count)});
    for (size_t i = 0; i < ints.count; i++)
        ((int64_t *)tensor.data)[i] = ints.items[i];
    for (size_t i = 0; i < floats.count; i++)
        ((float *)tensor.data)[i] = (float)floats.items[i];
    return rx_build_const(b, &tensor);
}

static rx_node *convert_constant(rx_builder *b, onnx_call *call) {
    if (rx_onnx_has(call, "value"))
        return rx_onnx_tensor_attribute(call, "value");
    if (rx_onnx_has(call, "sparse_value"))
        return rx_onnx_tensor_attribute(call, "sparse_value");
    if (rx_onnx_has(call, "value_int"))
        return rx_scalar_int(b, RX_INT64, rx_onnx_int(call, "value_int", 0));
    if (rx_onnx_has(call, "value_float"))
        return rx_scalar(b, RX_FLOAT32, rx_onnx_float(call, "value_float", 0));
    if (rx_onnx_has(call, "value_ints"))
        return constant_from_list(b, call, "value_ints", RX_INT64);
    if (rx_onnx_has(call, "value_floats"))
        return constant_from_list(b, call, "value_floats", RX_FLOAT32);
    if (rx_onnx_has(call, "value_string") || rx_onnx_has(call, "value_strings"))
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "the ONNX type STRING is not supported");
    rx_fail(b, NULL, RX_CODE_MISSING_ATTRIBUTE, "attribute `value` is required");
}

static rx_node *convert_constant_of_shape(rx_builder *b, onnx_call *call) {
    rx_node *shape = rx_onnx_input(call, 0);
    rx_node *value = rx_onnx_has(call, "value") ? rx_onnx_tensor_attribute(call, "value")
                                                : rx_scalar(b, RX_FLOAT32, 0);
    if (rx_static_count(value->type) != 1)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `value` must have one element");
    /* A postponed node keeps no tensor attribute, so Expand takes the value as an input. */
    return rx_onnx_apply(call, "Expand", RX_ARGS(rx_reshape(b, value, 0, NULL), shape));
}

static rx_node *float_range(rx_builder *b, onnx_call *call) {
    rx_node *start = rx_cast(b, rx_onnx_scalar(call, 0), RX_FLOAT64);
    rx_node *limit = rx_cast(b, rx_onnx_scalar(call, 1), RX_FLOAT64);
    rx_node *delta = rx_cast(b, rx_onnx_scalar(call, 2), RX_FLOAT64);
    rx_node *count =
        rx_formula(b, "int64(ceil((limit - start) / delta))", RX_NAMED(start, limit, delta));
    const rx_dim *length = rx_dim_max(rx_onnx_integer(b, count), rx_int(b, 0));
    rx_node *steps = rx_iota(b, length);
    return rx_formula(b, "start + float64(steps) * delta", RX_NAMED(start, steps, delta));
}

static rx_node *convert_range(rx_builder *b, onnx_call *call) {
    rx_dtype dtype = rx_onnx_input(call, 0)->type->dtype;
    ONNX_IGNORE(call, "stash_type"); /* float64 is as exact as any that it can name */
    if (rx_dtype_is(dtype, RX_FLOATS))
        return rx_cast(b, float_range(b, call), dtype);
    rx_node *prims[3];
    for (size_t i = 0; i < 3; i++)
        prims[i] = rx_prim(b, rx_onnx_dim(call, i));
    return rx_emit(b, "arange", (rx_nodes){prims, 3}, RX_WITH({"dtype", RX_DTYPE(dtype)}));
}

static rx_node *convert_eye_like(rx_builder *b, onnx_call *call) {
    const rx_type *type = rx_onnx_ranked(call, 0, 2, 2)->type;
    rx_node *rows = rx_onnx_positions(b, RX_INT64, type->shape[0], 0, 2);
    rx_node *offsets = rx_binary(b, "subtract", rx_iota(b, type->shape[1]), rows);
    rx_node *diagonal =
        rx_onnx_binary_dim(b, "equal", offsets, rx_int(b, rx_onnx_int(call, "k", 0)));
    return rx_cast(b, diagonal, rx_onnx_dtype_attribute(call, "dtype", type->dtype));
}

static rx_node *convert_trilu(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    const rx_dim *const *matrix = x->type->shape + x->type->rank - 2;
    rx_node *k =
        rx_onnx_optional(call, 1) ? rx_onnx_scalar(call, 1) : rx_scalar_int(b, RX_INT64, 0);
    rx_node *rows = rx_onnx_positions(b, RX_INT64, matrix[0], 0, 2);
    rx_node *offsets = rx_binary(b, "subtract", rx_iota(b, matrix[1]), rows);
    const char *test = rx_onnx_flag(call, "upper", true) ? "greater_equal" : "less_equal";
    rx_node *kept = rx_binary(b, test, offsets, k);
    return rx_where(b, kept, x, rx_scalar(b, x->type->dtype, 0));
}

static const onnx_converter converters[] = {
    {"Constant", 0, 0, convert_constant},
    {"ConstantOfShape", 1, 1, convert_constant_of_shape, NULL, ONNX_ANY_VALUE},
    {"EyeLike", 1, 1, convert_eye_like},
    {"Range", 3, 3, convert_range},
    {"Trilu", 1, 2, convert_trilu},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"Trilu", 1, 2, convert_trilu},
    {0},
};

const onnx_family rx_onnx_constants = {converters, microsoft_converters};
