/* Normalization over axes that the scale and the bias span. */
#include "ops/toolkit/family.h"

/* Each later argument has the extents of the data on `axes`, in that order. */
static void check_parameters(rx_builder *b, const rx_node *call, const int *axes, int count) {
    for (size_t i = 1; i < call->arg_count; i++) {
        const rx_node *parameter = rx_arg(call, i);
        if (!parameter)
            continue;
        rx_check_rank(b, call, i, count);
        for (int k = 0; axes && k < parameter->type->rank; k++)
            rx_same_extent(b, parameter, k, call->args[0], axes[k]);
    }
}

static const rx_type *infer_normalize(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[0]->type;
    int64_t count = rx_attr_int(call, "axis_count");
    if (count < 0 || count > (rx_has_rank(data) ? data->rank : RX_MAX_RANK))
        rx_fail(b, rx_at_attr(b, "axis_count"), RX_CODE_AXIS_OUT_OF_RANGE,
                "`axis_count` is %" PRId64 ", but must be from 0 to the rank of %s", count,
                rx_describe_arg(b, call, 0));
    int axes[RX_MAX_RANK] = {0};
    for (int k = 0; k < count; k++)
        axes[k] = data->rank - (int)count + k;
    check_parameters(b, call, rx_has_rank(data) ? axes : NULL, (int)count);
    return rx_infer_like_first(b, call);
}

static void lower_normalize(const rx_node *call, void *params) {
    rx_normalization *how = params;
    how->axis_count = (int)rx_attr_int(call, "axis_count");
    how->center = rx_attr_bool(call, "center");
    how->epsilon = rx_attr_float(call, "epsilon");
}

static void normalize_gradient(rx_builder *b, rx_pullback *back) {
    enum { DATA, SCALE, BIAS };
    const rx_node *call = back->call;
    int rank = call->type->rank, count = (int)rx_attr_int(call, "axis_count");
    rx_axis_set axes = rx_axis_range(rank - count, rank), others = rx_axis_range(0, rank - count);
    bool centers = rx_attr_bool(call, "center");
    rx_node *x = rx_widen(b, call->args[DATA]), *gradient = rx_widen(b, back->gradient);
    x = centers ? rx_centered(b, x, axes) : x;
    rx_node *factor = rx_reduce(b, "mean", rx_binary(b, "multiply", x, x), axes, true);
    factor =
        rx_unary(b, "rsqrt", rx_binary_scalar(b, "add", factor, rx_attr_float(call, "epsilon")));
    x = rx_binary(b, "multiply", x, factor);
    if (rx_arg(call, BIAS))
        back->out[BIAS] = rx_reduce(b, "sum", gradient, others, false);
    if (rx_arg(call, SCALE)) {
        back->out[SCALE] =
            rx_reduce(b, "sum", rx_binary(b, "multiply", gradient, x), others, false);
        rx_node *scale = rx_widen(b, call->args[SCALE]);
        gradient = rx_binary(b, "multiply", gradient,
                             rx_reshape(b, scale, count, x->type->shape + rank - count));
    }
    rx_node *along = rx_reduce(b, "mean", rx_binary(b, "multiply", gradient, x), axes, true);
    gradient = centers ? rx_centered(b, gradient, axes) : gradient;
    back->out[DATA] =
        rx_formula(b, "(gradient - x * along) * factor", RX_NAMED(gradient, x, along, factor));
}

static void relate_normalize(rx_axis_labels *labels) {
    int kept = labels->call->type->rank - (int)rx_attr_int(labels->call, "axis_count");
    rx_follow_leading(labels, 0, kept, kept);
}

static const rx_type *infer_over_axes(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[0]->type;
    const rx_attr *given = rx_attr_of(call, "axes");
    int axes[RX_MAX_RANK] = {0};
    if (rx_has_rank(data))
        rx_check_axes(b, "axes", given->ints, given->count, data->rank, axes);
    check_parameters(b, call, rx_has_rank(data) ? axes : NULL, (int)given->count);
    return rx_infer_like_first(b, call);
}

/* Moves the axes to the end for the primitive, and back. */
static rx_node *normalize_over_axes(rx_builder *b, const rx_node *call, rx_node *scale,
                                    rx_node *bias, bool center) {
    const rx_attr *given = rx_attr_of(call, "axes");
    int rank = call->type->rank, order[RX_MAX_RANK] = {0}, inverse[RX_MAX_RANK] = {0};
    rx_axis_set axes =
        rx_check_axes(b, "axes", given->ints, given->count, rank, order + rank - given->count);
    for (int axis = 0, next = 0; axis < rank; axis++)
        if (!rx_has_axis(axes, axis))
            order[next++] = axis;
    for (int i = 0; i < rank; i++)
        inverse[order[i]] = i;
    rx_attrs attrs =
        RX_WITH({"axis_count", RX_INT((int64_t)given->count)}, {"center", RX_FLAG(center)},
                {"epsilon", *rx_attr_of(call, "epsilon")});
    rx_node *data = rx_permute(b, call->args[0], order);
    return rx_permute(b, rx_emit(b, "normalize", RX_ARGS(data, scale, bias), attrs), inverse);
}

static rx_node *legalize_layer_norm(rx_builder *b, const rx_node *call) {
    return normalize_over_axes(b, call, rx_attr_bool(call, "scale") ? call->args[1] : NULL,
                               rx_attr_bool(call, "center") ? call->args[2] : NULL, true);
}

static rx_node *legalize_rms_norm(rx_builder *b, const rx_node *call) {
    return normalize_over_axes(b, call, call->args[1], NULL, false);
}

// clang-format off
#define FLOAT_TENSOR(name, flags) {name, RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE | (flags)}
#define EPSILON {"epsilon", RX_ATTR_FLOAT, RX_FLOAT(1e-5)}
// clang-format on

const rx_op rx_normalize_ops[] = {
    {.name = "normalize",
     .doc =
         "Scales the last axes to a mean square of 1, after centering them if asked, then applies "
         "a scale and a bias.",
     .params = RX_PARAMS(FLOAT_TENSOR("data", 0), FLOAT_TENSOR("scale", RX_OPTIONAL),
                         FLOAT_TENSOR("bias", RX_OPTIONAL)),
     .attrs = RX_ATTRS({"axis_count", RX_ATTR_INT, RX_INT(1)},
                       {"center", RX_ATTR_BOOL, RX_FLAG(true)}, EPSILON),
     .axes = {.relate = relate_normalize},
     .infer = infer_normalize,
     .gradient = normalize_gradient,
     .primitive = &rx_primitive_normalize,
     .lower = lower_normalize},
    {.name = "nn.layer_norm",
     .doc = "Gives `axes` a mean of 0 and a variance of 1, then applies gamma and beta.",
     .params =
         RX_PARAMS(FLOAT_TENSOR("data", 0), FLOAT_TENSOR("gamma", 0), FLOAT_TENSOR("beta", 0)),
     .attrs =
         RX_ATTRS({"axes", RX_ATTR_INTS, RX_REQUIRED}, EPSILON,
                  {"center", RX_ATTR_BOOL, RX_FLAG(true)}, {"scale", RX_ATTR_BOOL, RX_FLAG(true)}),
     .axes = {RX_AXES_ALONG, "axes"},
     .infer = infer_over_axes,
     .legalize = legalize_layer_norm},
    {.name = "nn.rms_norm",
     .doc = "Gives `axes` a mean square of 1, then applies a weight.",
     .params = RX_PARAMS(FLOAT_TENSOR("data", 0), FLOAT_TENSOR("weight", 0)),
     .attrs = RX_ATTRS({"axes", RX_ATTR_INTS, RX_INTS(-1)}, EPSILON),
     .axes = {RX_AXES_ALONG, "axes"},
     .infer = infer_over_axes,
     .legalize = legalize_rms_norm},
    {0},
};
