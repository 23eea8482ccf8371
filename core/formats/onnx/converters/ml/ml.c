#include "formats/onnx/converters/ml/ml.h"

#include <math.h>

void rx_ml_check_count(const onnx_call *call, const char *name, size_t count, size_t wanted,
                       const char *reason) {
    if (count != wanted)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must have %zu item%s, %s, not %zu", name, wanted,
                wanted == 1 ? "" : "s", reason, count);
}

rx_node *rx_ml_categories(const onnx_call *call, const char *ints, const char *strings) {
    onnx_ints numbers = rx_onnx_ints(call, ints);
    onnx_names names = rx_onnx_strings(call, strings);
    if ((numbers.count > 0) == (names.count > 0))
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "exactly one of the attributes `%s` and `%s` must have items", ints, strings);
    return names.count > 0 ? rx_onnx_string_vector(call->b, names)
                           : rx_onnx_int_vector(call->b, numbers);
}

rx_node *rx_ml_offsets(const onnx_call *call, const char *name, onnx_floats given, rx_dtype dtype,
                       int64_t count) {
    if (given.count == 0)
        return rx_scalar(call->b, dtype, 0);
    rx_ml_check_count(call, name, given.count, (size_t)count, "one for each score");
    return rx_onnx_float_vector(call->b, dtype, given);
}

/* Only this much waits for the run, where the rank is unknown. */
static rx_node *flattened_in_the_run(const onnx_call *call, rx_node *x) {
    rx_node *output = NULL;
    onnx_call flatten = {.b = call->b,
                         .converter = rx_onnx_find_converter("", "Flatten"),
                         .opset = 13,
                         .attributes = {&(onnx_attribute){"axis", .value = RX_INT(-1)}, 1},
                         .inputs = RX_ARGS(x),
                         .outputs = &output,
                         .wanted = (const bool[]){true},
                         .output_count = 1};
    rx_onnx_expect(&flatten, x->type->dtype, 2);
    rx_onnx_convert(&flatten);
    return output;
}

rx_node *rx_ml_rows(const onnx_call *call) {
    rx_builder *b = call->b;
    rx_node *x = rx_onnx_as_tensor(b, rx_onnx_input(call, 0));
    bool may_be_double = x->type->dtype == RX_FLOAT64 || x->type->dtype == RX_DTYPE_UNKNOWN;
    bool has_rank = rx_has_rank(x->type);
    if (has_rank)
        rx_onnx_ranked(call, 0, 1, 2);
    x = rx_cast(b, x, may_be_double ? RX_FLOAT64 : RX_FLOAT32);
    if (!has_rank)
        return flattened_in_the_run(call, x);
    return x->type->rank == 1 ? rx_insert_axis(b, x, 0) : x;
}

rx_node *rx_ml_take_or(rx_builder *b, rx_node *values, rx_node *positions, rx_node *fallback) {
    fallback = ONNX_RESHAPE(b, fallback, rx_int(b, 1));
    return rx_take_clamped(b, rx_concat(b, RX_ARGS(values, fallback), 0), positions, 0);
}

ml_transform rx_ml_post_transform(const onnx_call *call) {
    return (ml_transform)rx_onnx_choice(call, "post_transform",
                                        "NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT");
}

static rx_node *softmax(rx_builder *b, rx_node *scores) {
    return rx_emit(b, "nn.softmax", RX_ARGS(scores), RX_WITH({"axis", RX_INT(1)}));
}

/* Scores of 0 take no part, and stay 0. */
static rx_node *softmax_of_nonzero(rx_builder *b, rx_node *scores) {
    double tiny = 1e-7, left_out = -INFINITY;
    rx_node *shares = softmax(b, rx_formula(b, "where(abs(scores) <= tiny, left_out, scores)",
                                            RX_NAMED(scores, tiny, left_out)));
    return rx_formula(b, "where(abs(scores) <= tiny, 0, shares)", RX_NAMED(scores, tiny, shares));
}

/* With Winitzki's approximation of the inverse error function, as ONNX's reference has it. */
static rx_node *probit(rx_builder *b, rx_node *scores) {
    double a = 0.147, offset = 2 / (M_PI * a);
    rx_node *p = rx_cast(b, scores, RX_FLOAT64);
    rx_node *logarithm = rx_formula(b, "log(4 * p * (1 - p))", RX_NAMED(p));
    rx_node *size = rx_formula(
        b, "v = offset + logarithm / 2; sqrt(2 * max(sqrt(v * v - logarithm / a) - v, 0))",
        RX_NAMED(logarithm, offset, a));
    return rx_cast(b, rx_formula(b, "where(p < 0.5, -size, size)", RX_NAMED(p, size)),
                   scores->type->dtype);
}

rx_node *rx_ml_transformed(rx_builder *b, ml_transform transform, rx_node *scores) {
    switch (transform) {
    case ML_SOFTMAX:
        return softmax(b, scores);
    case ML_LOGISTIC:
        return rx_unary(b, "sigmoid", scores);
    case ML_SOFTMAX_ZERO:
        return softmax_of_nonzero(b, scores);
    case ML_PROBIT:
        return probit(b, scores);
    default:
        return scores;
    }
}

rx_node *rx_ml_both_classes(rx_builder *b, ml_transform transform, rx_node *score, bool is_margin) {
    rx_dtype dtype = score->type->dtype;
    rx_node *signs = rx_onnx_float_vector(b, dtype, (onnx_floats){(const double[]){-1, 1}, 2});
    rx_node *scores = rx_binary(b, "multiply", score, signs);
    if (!is_margin)
        scores =
            rx_binary(b, "add", scores,
                      rx_onnx_float_vector(b, dtype, (onnx_floats){(const double[]){1, 0}, 2}));
    return rx_ml_transformed(b, transform, scores);
}

rx_node *rx_ml_best_class(rx_builder *b, rx_node *scores) {
    return rx_emit(b, "argmax", RX_ARGS(scores), RX_WITH({"axis", RX_INT(1)}));
}

rx_node *rx_ml_class_above(rx_builder *b, rx_node *score, double threshold) {
    return rx_remove_axis(b, rx_formula(b, "int64(score > threshold)", RX_NAMED(score, threshold)),
                          1);
}

rx_node *rx_ml_classified(onnx_call *call, rx_node *labels, rx_node *classes, rx_node *scores) {
    rx_onnx_set_output(call, 1, rx_cast(call->b, scores, RX_FLOAT32));
    return rx_take_clamped(call->b, labels, classes, 0);
}
