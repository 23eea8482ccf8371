/* The operators that look categories up in a table. */
#include "formats/onnx/converters/ml/ml.h"

/* The widest dtype of the same kind. */
static rx_dtype key_dtype(rx_dtype dtype) {
    return rx_dtype_is(dtype, RX_FLOATS)     ? RX_FLOAT64
           : rx_dtype_is(dtype, RX_INTEGERS) ? RX_INT64
                                             : dtype;
}

static rx_node *positions_in(rx_builder *b, rx_node *keys, rx_node *x, bool must_find) {
    rx_dtype dtype = key_dtype(keys->type->dtype);
    if (x->type->dtype != RX_DTYPE_UNKNOWN && key_dtype(x->type->dtype) != dtype)
        rx_fail(b, NULL, RX_CODE_DTYPE_MISMATCH, "%s cannot be looked up among keys of %s",
                rx_describe(b, x), rx_dtype_name(keys->type->dtype));
    keys = rx_cast(b, keys, dtype);
    return rx_emit(b, "lookup", RX_ARGS(keys, rx_cast(b, x, dtype)),
                   RX_WITH({"must_find", RX_FLAG(must_find)}));
}

static rx_node *default_value(const onnx_call *call, rx_dtype dtype) {
    rx_builder *b = call->b;
    const char *string = rx_onnx_string(call, "default_string", "_Unused");
    int64_t whole = rx_onnx_int(call, "default_int64", -1);
    double real = rx_onnx_float(call, "default_float", -0.0);
    if (rx_onnx_has(call, "default_tensor")) {
        rx_node *given = rx_onnx_tensor_attribute(call, "default_tensor");
        if (given->type->dtype != dtype || rx_static_count(given->type) != 1)
            rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `default_tensor` must be one element of %s, like the values",
                    rx_dtype_name(dtype));
        return given;
    }
    if (dtype == RX_DTYPE_STRING)
        return rx_onnx_string_vector(b, (onnx_names){&string, 1});
    return rx_dtype_is(dtype, RX_FLOATS) ? rx_scalar(b, dtype, real)
                                         : rx_scalar_int(b, dtype, whole);
}

static rx_node *translate(const onnx_call *call, rx_node *keys, rx_node *values) {
    rx_builder *b = call->b;
    if (keys->type->rank != 1 || !rx_same_shape(keys->type, values->type))
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "its keys and values must be lists of one length, not %s and %s",
                rx_describe(b, keys), rx_describe(b, values));
    rx_node *x = rx_onnx_as_tensor(b, rx_onnx_input(call, 0));
    rx_node *positions = positions_in(b, keys, x, false);
    return rx_ml_take_or(b, values, positions, default_value(call, values->type->dtype));
}

/* The dtype of the input says which way. */
static rx_node *translate_either_way(onnx_call *call, rx_node *strings, rx_node *numbers) {
    rx_dtype dtype = rx_onnx_input(call, 0)->type->dtype;
    if (dtype == RX_DTYPE_UNKNOWN)
        rx_fail(call->b, NULL, RX_CODE_UNSUPPORTED,
                "the dtype of its input must be known before the run");
    return dtype == RX_DTYPE_STRING ? translate(call, strings, numbers)
                                    : translate(call, numbers, strings);
}

static rx_node *convert_category_mapper(rx_builder *b, onnx_call *call) {
    rx_node *strings = rx_onnx_string_vector(b, rx_onnx_strings(call, "cats_strings"));
    return translate_either_way(call, strings,
                                rx_onnx_int_vector(b, rx_onnx_ints(call, "cats_int64s")));
}

/* `side` is "keys" or "values". */
static rx_node *encoder_column(const onnx_call *call, const char *side) {
    enum { STRINGS, INTS, FLOATS, TENSOR };
    static const char *const endings[] = {"strings", "int64s", "floats", "tensor"};
    rx_builder *b = call->b;
    const char *name = NULL;
    int form = 0, given = 0;
    for (int i = STRINGS; i <= TENSOR; i++) {
        const char *candidate = rx_format(b->arena, "%s_%s", side, endings[i]);
        if (rx_onnx_has(call, candidate)) {
            name = candidate;
            form = i;
            given++;
        }
    }
    if (given != 1)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "needs one attribute `%s_*`, but has %d", side,
                given);
    if (form == STRINGS)
        return rx_onnx_string_vector(b, rx_onnx_strings(call, name));
    if (form == INTS)
        return rx_onnx_int_vector(b, rx_onnx_ints(call, name));
    return form == FLOATS ? rx_onnx_float_vector(b, RX_FLOAT32, rx_onnx_floats(call, name))
                          : rx_onnx_tensor_attribute(call, name);
}

static rx_node *convert_label_encoder(rx_builder *b, onnx_call *call) {
    if (call->opset < 2) {
        rx_node *classes = rx_onnx_string_vector(b, rx_onnx_strings(call, "classes_strings"));
        return translate_either_way(call, classes, rx_iota(b, classes->type->shape[0]));
    }
    rx_node *keys = encoder_column(call, "keys");
    return translate(call, keys, encoder_column(call, "values"));
}

static rx_node *convert_one_hot_encoder(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_node *categories = rx_ml_categories(call, "cats_int64s", "cats_strings");
    /* A float loses its fraction. A cast would also make the category 0 of a NaN. */
    if (rx_dtype_is(x->type->dtype, RX_FLOATS) && categories->type->dtype == RX_INT64) {
        x = rx_unary(b, "trunc", x);
        categories = rx_cast(b, categories, RX_FLOAT64);
    }
    rx_node *found = positions_in(b, categories, x, !rx_onnx_flag(call, "zeros", true));
    found = rx_insert_axis(b, found, x->type->rank);
    rx_node *all = rx_iota(b, categories->type->shape[0]);
    return rx_formula(b, "float32(found == all)", RX_NAMED(found, all));
}

static const onnx_converter converters[] = {
    {"CategoryMapper", 1, 1, convert_category_mapper, NULL, ONNX_ANY_VALUE},
    {"LabelEncoder", 1, 1, convert_label_encoder, NULL, ONNX_ANY_VALUE},
    {"OneHotEncoder", 1, 1, convert_one_hot_encoder},
    {0},
};

const onnx_family rx_onnx_ml_categories = {.ml = converters};
