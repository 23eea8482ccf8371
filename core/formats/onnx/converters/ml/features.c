/* The operators that prepare numeric features. */
#include <math.h>

#include "formats/onnx/converters/ml/ml.h"

static rx_node *as_floats(rx_builder *b, rx_node *x) {
    return x->type->dtype == RX_FLOAT64 ? x : rx_cast(b, x, RX_FLOAT32);
}

/* A vector with one item for all features of `x`, or one for each, ready to broadcast. */
static rx_node *for_features(rx_builder *b, const rx_node *x, rx_node *vector, const char *name) {
    if (rx_static_count(vector->type) == 1)
        return rx_reshape(b, vector, 0, NULL);
    rx_check_extent(b, x, x->type->rank - 1, vector->type->shape[0],
                    rx_format(b->arena, "the length of attribute `%s`", name));
    return vector;
}

static rx_node *apply_to_features(const onnx_call *call, const char *op, rx_node *x,
                                  const char *name) {
    rx_builder *b = call->b;
    onnx_floats given = rx_onnx_floats(call, name);
    if (given.count == 0)
        return x;
    rx_node *vector = rx_onnx_float_vector(b, x->type->dtype, given);
    return rx_binary(b, op, x, for_features(b, x, vector, name));
}

static rx_node *convert_scaler(rx_builder *b, onnx_call *call) {
    rx_node *x = as_floats(b, rx_onnx_ranked(call, 0, 1, RX_MAX_RANK));
    x = apply_to_features(call, "subtract", x, "offset");
    return rx_cast(b, apply_to_features(call, "multiply", x, "scale"), RX_FLOAT32);
}

static rx_node *convert_imputer(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 1, RX_MAX_RANK), *values, *missing;
    rx_dtype dtype = x->type->dtype;
    bool is_real = rx_dtype_is(dtype, RX_FLOATS);
    const char *name = is_real ? "imputed_value_floats" : "imputed_value_int64s";
    double real_mark = rx_onnx_float(call, "replaced_value_float", 0);
    int64_t whole_mark = rx_onnx_int(call, "replaced_value_int64", 0);
    rx_onnx_required(call, name);
    if (is_real) {
        values = rx_onnx_float_vector(b, dtype, rx_onnx_floats(call, name));
        missing =
            isnan(real_mark) ? rx_unary(b, "isnan", x) : rx_binary_scalar(b, "equal", x, real_mark);
    } else {
        values = rx_cast(b, rx_onnx_int_vector(b, rx_onnx_ints(call, name)), dtype);
        missing = rx_binary(b, "equal", x, rx_scalar_int(b, RX_INT64, whole_mark));
    }
    return rx_where(b, missing, for_features(b, x, values, name), x);
}

static rx_node *convert_normalizer(rx_builder *b, onnx_call *call) {
    enum { MAX, L1, L2 };
    int norm = rx_onnx_choice(call, "norm", "MAX|L1|L2");
    rx_node *x = as_floats(b, rx_onnx_ranked(call, 0, 1, 2));
    rx_node *terms = norm == MAX ? x : rx_unary(b, norm == L1 ? "abs" : "square", x);
    rx_axis_set last = rx_axis_range(x->type->rank - 1, x->type->rank);
    rx_node *size = rx_reduce(b, norm == MAX ? "max" : "sum", terms, last, true);
    size = norm == L2 ? rx_unary(b, "sqrt", size) : size;
    return rx_cast(b, rx_formula(b, "x / where(size == 0, 1, size)", RX_NAMED(x, size)),
                   RX_FLOAT32);
}

static rx_node *convert_binarizer(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_node *threshold = rx_scalar(b, RX_FLOAT32, rx_onnx_float(call, "threshold", 0));
    return rx_cast(b, rx_binary(b, "greater", x, threshold), x->type->dtype);
}

/* Each input is cut, or filled with zeros, to the width that it is said to have. */
static rx_node *convert_feature_vectorizer(rx_builder *b, onnx_call *call) {
    onnx_ints widths = rx_onnx_ints(call, "inputdimensions");
    size_t count = call->inputs.count;
    if (widths.count > 0)
        rx_ml_check_count(call, "inputdimensions", widths.count, count, "one for each input");
    rx_node **parts = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++) {
        rx_node *x = rx_cast(b, rx_onnx_ranked(call, i, 1, RX_MAX_RANK), RX_FLOAT32);
        parts[i] = x->type->rank == 1 ? rx_insert_axis(b, x, 0)
                                      : rx_onnx_merge_axes(b, x, 1, x->type->rank);
        if (widths.count > 0 && widths.items[i] < 0)
            rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `inputdimensions` must not be negative");
        if (widths.count > 0)
            parts[i] = rx_onnx_resize_axis(b, parts[i], 1, rx_int(b, widths.items[i]));
    }
    return rx_concat(b, (rx_nodes){parts, count}, 1);
}

/* A vector gives a row, as exporters expect of ONNX Runtime. */
static rx_node *convert_feature_extractor(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 1, RX_MAX_RANK), *indices = rx_onnx_input(call, 1);
    indices = ONNX_RESHAPE(b, indices, rx_type_count(b->dims, indices->type));
    rx_node *picked = rx_onnx_take(b, x, indices, x->type->rank - 1);
    return x->type->rank == 1 ? rx_insert_axis(b, picked, 0) : picked;
}

static const onnx_converter converters[] = {
    {"ArrayFeatureExtractor", 2, 2, convert_feature_extractor},
    {"Binarizer", 1, 1, convert_binarizer, NULL, ONNX_ANY_RANK},
    {"FeatureVectorizer", 1, ONNX_MANY, convert_feature_vectorizer},
    {"Imputer", 1, 1, convert_imputer},
    {"Normalizer", 1, 1, convert_normalizer},
    {"Scaler", 1, 1, convert_scaler},
    {0},
};

const onnx_family rx_onnx_ml_features = {.ml = converters};
