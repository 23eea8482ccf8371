/* Tensors made from attributes and shapes. */
#include "formats/onnx/converters/shared.h"
#include "tensor/strings.h"

static rx_tensor new_vector(rx_builder *b, rx_dtype dtype, size_t count) {
    return rx_tensor_new(b->arena, dtype, 1, &(int64_t){(int64_t)count});
}

rx_node *rx_onnx_int_vector(rx_builder *b, onnx_ints items) {
    rx_tensor vector = new_vector(b, RX_INT64, items.count);
    for (size_t i = 0; i < items.count; i++)
        ((int64_t *)vector.data)[i] = items.items[i];
    return rx_build_const(b, &vector);
}

rx_node *rx_onnx_float_vector(rx_builder *b, rx_dtype dtype, onnx_floats items) {
    rx_tensor vector = new_vector(b, dtype, items.count);
    for (size_t i = 0, size = rx_dtype_size(dtype); i < items.count; i++)
        rx_store_double(dtype, (char *)vector.data + i * size, items.items[i]);
    return rx_build_const(b, &vector);
}

rx_node *rx_onnx_string_vector(rx_builder *b, onnx_names items) {
    rx_tensor vector = new_vector(b, RX_DTYPE_STRING, items.count);
    for (size_t i = 0; i < items.count; i++)
        ((uint64_t *)vector.data)[i] =
            rx_hold_string(b->arena, (rx_bytes){items.items[i], strlen(items.items[i])});
    return rx_build_const(b, &vector);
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
        return rx_onnx_int_vector(b, rx_onnx_ints(call, "value_ints"));
    if (rx_onnx_has(call, "value_floats"))
        return rx_onnx_float_vector(b, RX_FLOAT32, rx_onnx_floats(call, "value_floats"));
    if (rx_onnx_has(call, "value_strings"))
        return rx_onnx_string_vector(b, rx_onnx_strings(call, "value_strings"));
    const char *string = rx_onnx_string(call, "value_string", NULL);
    if (string)
        return rx_reshape(b, rx_onnx_string_vector(b, (onnx_names){&string, 1}), 0, NULL);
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
