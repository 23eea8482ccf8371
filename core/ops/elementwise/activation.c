/* Elementwise operators that are a short formula. */
#include "ops/toolkit/family.h"

static rx_node *legalize_relu(rx_builder *b, const rx_node *call) {
    return rx_binary(b, "maximum", call->args[0], rx_scalar(b, call->type->dtype, 0));
}

static rx_node *legalize_relu6(rx_builder *b, const rx_node *call) {
    return rx_binary_scalar(b, "minimum", legalize_relu(b, call), 6);
}

/* A bound outside the range of an integer dtype must saturate, not wrap. */
static rx_node *bound_for(rx_builder *b, rx_node *bound, rx_dtype dtype) {
    bound = rx_as_tensor(b, bound);
    if (bound->type->dtype != dtype && rx_dtype_is(dtype, RX_INTEGERS) && dtype != RX_INT64)
        bound = rx_cast(b, bound, RX_FLOAT64);
    return rx_cast(b, bound, dtype);
}

static const rx_type *infer_clip(rx_builder *b, const rx_node *call) {
    for (size_t i = 1; i < call->arg_count; i++)
        rx_check_rank(b, call, i, 0);
    return rx_infer_like_first(b, call);
}

static rx_node *legalize_clip(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = call->type->dtype;
    rx_node *raised = rx_binary(b, "maximum", call->args[0], bound_for(b, call->args[1], dtype));
    return rx_binary(b, "minimum", raised, bound_for(b, call->args[2], dtype));
}

static rx_node *legalize_leaky_relu(rx_builder *b, const rx_node *call) {
    rx_node *x = rx_widen(b, call->args[0]);
    double alpha = rx_attr_float(call, "alpha");
    rx_node *y = rx_formula(b, "where(x > 0, x, x * alpha)", RX_NAMED(x, alpha));
    return rx_cast(b, y, call->type->dtype);
}

static rx_node *legalize_selu(rx_builder *b, const rx_node *call) {
    const double alpha = 1.6732632423543772, scale = 1.0507009873554805;
    rx_node *x = rx_widen(b, call->args[0]);
    rx_node *y =
        rx_formula(b, "scale * where(x > 0, x, alpha * expm1(x))", RX_NAMED(x, alpha, scale));
    return rx_cast(b, y, call->type->dtype);
}

static rx_node *legalize_softplus(rx_builder *b, const rx_node *call) {
    rx_node *x = rx_widen(b, call->args[0]);
    double beta = rx_attr_float(call, "beta"), threshold = rx_attr_float(call, "threshold");
    rx_node *y = rx_formula(b, "t = x * beta; where(t > threshold, x, log_add_exp(t, 0) / beta)",
                            RX_NAMED(x, beta, threshold));
    return rx_cast(b, y, call->type->dtype);
}

static const rx_type *infer_prelu(rx_builder *b, const rx_node *call) {
    const rx_node *data = call->args[0], *alpha = call->args[1];
    rx_check_rank(b, call, 1, 1);
    if (rx_has_rank(data->type)) {
        int axis = rx_axis_attr(b, call, "axis", data->type->rank);
        if (rx_has_rank(alpha->type))
            rx_check_broadcast_to(b, alpha, 1, &data->type->shape[axis]);
    }
    return rx_infer_like_first(b, call);
}

static rx_node *legalize_prelu(rx_builder *b, const rx_node *call) {
    int rank = call->type->rank;
    rx_node *alpha = rx_along_axis(b, call->args[1], rx_checked_axis(call, "axis", rank), rank);
    rx_node *x = call->args[0];
    return rx_formula(b, "where(x > 0, x, x * alpha)", RX_NAMED(x, alpha));
}

static const rx_type *infer_fma(rx_builder *b, const rx_node *call) {
    const rx_node *ranked = NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        const rx_node *x = call->args[i];
        if (ranked)
            rx_check_rank(b, call, i, ranked->type->rank);
        else if (rx_has_rank(x->type))
            ranked = x;
        for (int axis = 0; ranked && axis < x->type->rank; axis++)
            rx_same_extent(b, ranked, axis, x, axis);
    }
    return rx_type_like(b->arena, (ranked ? ranked : call->args[0])->type, rx_shared_dtype(call));
}

static rx_node *legalize_fma(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0], *factor = call->args[1], *term = call->args[2];
    return rx_formula(b, "x * factor + term", RX_NAMED(x, factor, term));
}

static const rx_type *infer_masked_fill(rx_builder *b, const rx_node *call) {
    rx_check_rank(b, call, 2, 0);
    return rx_broadcast_type(b, call->args[0]->type->dtype, (rx_nodes){call->args, 2}, 0);
}

static rx_node *legalize_masked_fill(rx_builder *b, const rx_node *call) {
    rx_node *value = rx_cast(b, rx_as_tensor(b, call->args[2]), call->type->dtype);
    return rx_where(b, call->args[1], value, call->args[0]);
}

static const rx_type *infer_dropout(rx_builder *b, const rx_node *call) {
    double rate = rx_attr_float(call, "rate");
    if (!(rate >= 0 && rate <= 1))
        rx_fail(b, rx_at_attr(b, "rate"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `rate` must be from 0 to 1, not %g", rate);
    const rx_type *like = rx_infer_like_first(b, call);
    return rx_tuple_type(b->arena, (const rx_type *[]){like, like}, 2);
}

static rx_node *legalize_dropout(rx_builder *b, const rx_node *call) {
    return rx_build_tuple(b, RX_ARGS(call->args[0], rx_unary(b, "ones_like", call->args[0])));
}

const rx_op rx_activation_ops[] = {
    {.name = "nn.relu",
     .doc = "Replaces negative elements by 0.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = rx_infer_like_first,
     .legalize = legalize_relu},
    {.name = "nn.relu6",
     .doc = "Clips each element to the range from 0 to 6.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = rx_infer_like_first,
     .legalize = legalize_relu6},
    {.name = "clip",
     .doc = "Clips each element to a range; NaN stays NaN.",
     .params =
         RX_PARAMS({"x", RX_TAKES_TENSOR}, {"min", RX_TAKES_OPERAND}, {"max", RX_TAKES_OPERAND}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = infer_clip,
     .legalize = legalize_clip},
    {.name = "nn.leakyrelu",
     .doc = "Scales negative elements by `alpha`.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}),
     .attrs = RX_ATTRS({"alpha", RX_ATTR_FLOAT, RX_FLOAT(0.01)}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = rx_infer_like_first,
     .legalize = legalize_leaky_relu},
    {.name = "nn.prelu",
     .doc = "Scales negative elements by a slope for each index of `axis`.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE},
                         {"alpha", RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(1)}),
     .axes = {RX_AXES_ALONG, .channels = "axis"},
     .infer = infer_prelu,
     .legalize = legalize_prelu},
    {.name = "nn.selu",
     .doc = "The scaled exponential linear unit.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = rx_infer_like_first,
     .legalize = legalize_selu},
    {.name = "nn.softplus",
     .doc = "log(1 + exp(beta * x)) / beta, or x itself where beta * x passes `threshold`.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}),
     .attrs =
         RX_ATTRS({"beta", RX_ATTR_FLOAT, RX_FLOAT(1)}, {"threshold", RX_ATTR_FLOAT, RX_FLOAT(20)}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = rx_infer_like_first,
     .legalize = legalize_softplus},
    {.name = "nn.dropout",
     .doc = "Dropout as at inference: the data unchanged, and a mask of ones.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"rate", RX_ATTR_FLOAT, RX_FLOAT(0.5)}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = infer_dropout,
     .legalize = legalize_dropout},
    {.name = "ewise_fma",
     .doc = "x1 * x2 + x3, for tensors of one shape.",
     .params = RX_PARAMS({"x1", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"x2", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE},
                         {"x3", RX_TAKES_TENSOR, 0, RX_SAME_DTYPE}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = infer_fma,
     .legalize = legalize_fma},
    {.name = "masked_fill",
     .doc = "Puts a scalar wherever the mask is true.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"mask", RX_TAKES_TENSOR, RX_BOOLS},
                         {"value", RX_TAKES_OPERAND}),
     .axes = {RX_AXES_ELEMENTWISE},
     .infer = infer_masked_fill,
     .legalize = legalize_masked_fill},
    {0},
};
