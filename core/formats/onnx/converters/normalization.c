/* Softmax and the normalizations. */
#include "formats/onnx/converters/shared.h"

static rx_node *hardmax(rx_builder *b, rx_node *x, int axis) {
    rx_node *best = rx_emit(b, "argmax", RX_ARGS(x),
                            RX_WITH({"axis", RX_INT(axis)}, {"keepdims", RX_FLAG(true)}));
    rx_node *positions = rx_onnx_positions(b, RX_INT64, x->type->shape[axis], axis, x->type->rank);
    return rx_cast(b, rx_binary(b, "equal", best, positions), x->type->dtype);
}

/* Before opset 13, all the axes from `axis` on count as one. */
static rx_node *convert_softmax(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int rank = x->type->rank, axis = rx_onnx_axis(call, "axis", call->opset < 13 ? 1 : -1, rank);
    rx_node *rows = call->opset < 13 ? rx_onnx_merge_axes(b, x, axis, rank) : x;
    const char *op = call->converter->variant;
    rx_node *result = op ? rx_emit(b, op, RX_ARGS(rows), RX_WITH({"axis", RX_INT(axis)}))
                         : hardmax(b, rows, axis);
    return rows == x ? result : rx_onnx_reshape_like(b, result, x);
}

static double epsilon_of(const onnx_call *call, double fallback) {
    return rx_onnx_float(call, "epsilon", fallback);
}

typedef struct moments {
    rx_node *mean, *variance;
} moments;

static moments moments_of(rx_builder *b, rx_node *x, rx_axis_set axes, bool center) {
    x = rx_widen(b, x);
    rx_node *mean = rx_reduce(b, "mean", x, axes, true);
    rx_node *squares = rx_unary(b, "square", center ? rx_binary(b, "subtract", x, mean) : x);
    return (moments){mean, rx_reduce(b, "mean", squares, axes, true)};
}

static rx_node *inverse_deviation(rx_builder *b, rx_node *variance, double epsilon) {
    return rx_formula(b, "rsqrt(variance + epsilon)", RX_NAMED(variance, epsilon));
}

/* ---- Over the last axes ---- */

typedef struct normalization {
    int axis; /* the first of them */
    bool center;
    double epsilon;
    rx_node *scale, *bias; /* either may be NULL */
} normalization;

/* Whether the kernel can apply it as it is: with the dtype and the last extents of `x`. */
static bool spans_last_axes(const rx_node *operand, const rx_node *x, int axis) {
    const rx_type *type = operand->type;
    bool spans = type->dtype == x->type->dtype && type->rank == x->type->rank - axis;
    for (int i = 0; spans && i < type->rank; i++)
        spans = !rx_dim_is(type->shape[i], 1) || rx_dim_is(x->type->shape[axis + i], 1);
    return spans;
}

static rx_node *normalize_last_axes(rx_builder *b, rx_node *x, const normalization *how) {
    int count = x->type->rank - how->axis;
    int64_t axes[RX_MAX_RANK];
    for (int i = 0; i < count; i++)
        axes[i] = how->axis + i;
    const rx_dim *const *shape = x->type->shape + how->axis;
    bool takes_scale = how->scale && spans_last_axes(how->scale, x, how->axis);
    bool takes_bias =
        how->center && takes_scale && how->bias && spans_last_axes(how->bias, x, how->axis);
    rx_node *args[3] = {x, takes_scale ? how->scale : rx_full(b, x->type->dtype, 1, count, shape)};
    if (how->center)
        args[2] = takes_bias ? how->bias : rx_full(b, x->type->dtype, 0, count, shape);
    rx_node *y = rx_emit(
        b, how->center ? "nn.layer_norm" : "nn.rms_norm", (rx_nodes){args, how->center ? 3 : 2},
        RX_WITH({"axes", RX_INT_ARRAY(axes, count)}, {"epsilon", RX_FLOAT(how->epsilon)}));
    if (how->scale && !takes_scale) {
        rx_check_broadcast_to(b, how->scale, x->type->rank, x->type->shape);
        y = rx_binary(b, "multiply", rx_cast(b, y, how->scale->type->dtype), how->scale);
    }
    if (how->bias && !takes_bias) {
        rx_check_broadcast_to(b, how->bias, x->type->rank, x->type->shape);
        y = rx_binary(b, "add", y, how->bias);
    }
    return y;
}

/* The optional outputs that follow the result: the mean that is taken off, then 1 / deviation. */
static void set_statistics(rx_builder *b, onnx_call *call, rx_node *x, const normalization *how,
                           size_t inverse_output) {
    rx_dtype dtype = rx_onnx_dtype_attribute(call, "stash_type", RX_FLOAT32);
    if (!rx_onnx_wants(call, 1) && !rx_onnx_wants(call, inverse_output))
        return;
    moments m = moments_of(b, x, rx_axis_range(how->axis, x->type->rank), how->center);
    rx_onnx_set_output(call, 1,
                       rx_cast(b, how->center ? m.mean : rx_filled(b, m.mean->type, 0), dtype));
    rx_onnx_set_output(call, inverse_output,
                       rx_cast(b, inverse_deviation(b, m.variance, how->epsilon), dtype));
}

static rx_node *convert_layer_norm(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    normalization how = {.axis = rx_onnx_axis(call, "axis", -1, x->type->rank),
                         .center = !rx_onnx_is_variant(call, "rms"),
                         .epsilon = epsilon_of(call, 1e-5),
                         .scale = rx_onnx_input(call, 1),
                         .bias = rx_onnx_optional(call, 2)};
    set_statistics(b, call, x, &how, how.center ? 2 : 1);
    return normalize_last_axes(b, x, &how);
}

static rx_node *convert_skip_layer_norm(rx_builder *b, onnx_call *call) {
    bool center = !rx_onnx_is_variant(call, "rms");
    rx_node *sum = rx_onnx_ranked(call, 0, 2, 3), *bias = rx_onnx_optional(call, center ? 4 : 3);
    if (bias)
        sum = rx_binary(b, "add", sum, bias);
    sum = rx_binary(b, "add", sum, rx_onnx_input(call, 1));
    normalization how = {.axis = sum->type->rank - 1,
                         .center = center,
                         .epsilon = epsilon_of(call, 1e-12),
                         .scale = rx_onnx_input(call, 2),
                         .bias = center ? rx_onnx_optional(call, 3) : NULL};
    set_statistics(b, call, sum, &how, 2);
    rx_onnx_set_output(call, 3, sum);
    return normalize_last_axes(b, sum, &how);
}

static rx_node *convert_embed_layer_norm(rx_builder *b, onnx_call *call) {
    rx_node *ids = rx_onnx_ranked(call, 0, 2, 2), *positions = rx_onnx_optional(call, 8);
    rx_node *sum = rx_onnx_take(b, rx_onnx_ranked(call, 2, 2, 2), ids, 0);
    if (!positions)
        positions = rx_iota(b, ids->type->shape[1]);
    sum = rx_binary(b, "add", sum, rx_onnx_take(b, rx_onnx_ranked(call, 3, 2, 2), positions, 0));
    if (rx_onnx_optional(call, 1))
        sum = rx_binary(b, "add", sum,
                        rx_onnx_take(b, rx_onnx_ranked(call, 4, 2, 2), rx_onnx_input(call, 1), 0));
    ONNX_IGNORE(call, "mask_index_type"); /* it says only whether the output is of use */
    rx_node *lengths = rx_full(b, RX_INT32, 0, 1, ids->type->shape);
    if (rx_onnx_optional(call, 7)) {
        rx_node *mask = rx_onnx_ranked(call, 7, 2, 2);
        rx_node *kept = rx_formula(b, "int32(mask == 1)", RX_NAMED(mask));
        lengths = rx_reduce(b, "sum", kept, rx_axis_range(1, 2), false);
    }
    rx_onnx_set_output(call, 1, lengths);
    rx_onnx_set_output(call, 2, sum);
    normalization how = {sum->type->rank - 1, true, epsilon_of(call, 1e-12), rx_onnx_input(call, 5),
                         rx_onnx_input(call, 6)};
    return normalize_last_axes(b, sum, &how);
}

/* ---- By channel ---- */

/* An input with a value for each index of axis 1 of `x`, shaped and cast to broadcast with it. */
static rx_node *per_channel(rx_builder *b, const onnx_call *call, size_t index, const rx_node *x) {
    rx_node *vector = rx_onnx_ranked(call, index, 1, 1);
    int rank = x->type->rank;
    rx_check_extent(b, vector, 0, rank > 1 ? x->type->shape[1] : rx_int(b, 1),
                    "the number of channels");
    vector = rx_cast(b, vector, rx_dtype_computed(x->type->dtype));
    return rank > 1 ? rx_along_axis(b, vector, 1, rank) : vector;
}

static rx_node *scale_and_shift(rx_builder *b, rx_node *x, rx_node *scale, rx_node *shift) {
    rx_node *scaled = rx_binary(b, "multiply", rx_widen(b, x), scale);
    return rx_cast(b, rx_binary(b, "add", scaled, shift), x->type->dtype);
}

static rx_node *running_statistic(rx_builder *b, const onnx_call *call, size_t index,
                                  rx_node *current) {
    rx_node *old = rx_onnx_input(call, index);
    double momentum = rx_onnx_float(call, "momentum", 0.9);
    rx_node *kept =
        rx_binary_scalar(b, "multiply", rx_cast(b, old, current->type->dtype), momentum);
    rx_node *added = rx_binary_scalar(b, "multiply", rx_unary(b, "flatten", current), 1 - momentum);
    return rx_cast(b, rx_binary(b, "add", kept, added), old->type->dtype);
}

static rx_node *convert_batch_norm(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 1, RX_MAX_RANK), *operands[5];
    /* With `spatial` off, the operands have a value for each element of a sample. */
    bool spatial = rx_onnx_flag(call, "spatial", true) || rx_onnx_input(call, 1)->type->rank == 1;
    for (size_t i = 1; i < 5; i++)
        operands[i] = spatial ? per_channel(b, call, i, x) : rx_widen(b, rx_onnx_input(call, i));
    moments m = {operands[3], operands[4]};
    ONNX_IGNORE(call, "momentum", "is_test"); /* before opset 14, the outputs tell the mode */
    if (call->opset >= 14 ? rx_onnx_flag(call, "training_mode", false) : rx_onnx_wants(call, 1)) {
        m = moments_of(b, x, rx_axis_range(0, x->type->rank) & ~rx_axis_range(1, 2), true);
        rx_onnx_set_output(call, 1, running_statistic(b, call, 3, m.mean));
        rx_onnx_set_output(call, 2, running_statistic(b, call, 4, m.variance));
        rx_onnx_set_output(call, 3, rx_unary(b, "flatten", m.mean));
        rx_onnx_set_output(call, 4, rx_unary(b, "flatten", m.variance));
    }
    rx_node *scale = rx_binary(b, "multiply", operands[1],
                               inverse_deviation(b, m.variance, epsilon_of(call, 1e-5)));
    rx_node *shift = rx_binary(b, "subtract", operands[2], rx_binary(b, "multiply", m.mean, scale));
    return scale_and_shift(b, x, scale, shift);
}

/* [batch, groups, rest], normalized over the rest. */
static rx_node *normalize_groups(rx_builder *b, const onnx_call *call, rx_node *x,
                                 const rx_dim *groups, const rx_dim *group_size) {
    const rx_dim *rest = rx_dim_mul(group_size, rx_onnx_volume(b, x, 2, x->type->rank));
    normalization how = {.axis = 2, .center = true, .epsilon = epsilon_of(call, 1e-5)};
    return normalize_last_axes(b, ONNX_RESHAPE(b, x, x->type->shape[0], groups, rest), &how);
}

static rx_node *apply_channel_affine(rx_builder *b, const onnx_call *call, rx_node *x) {
    rx_node *scale = per_channel(b, call, 1, x);
    return scale_and_shift(b, x, scale, per_channel(b, call, 2, x));
}

static rx_node *convert_instance_norm(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    rx_node *y = normalize_groups(b, call, x, x->type->shape[1], rx_int(b, 1));
    return apply_channel_affine(b, call, rx_onnx_reshape_like(b, y, x));
}

/* Before opset 21, the scale and the bias are by group, though some exporters wrote them by
 * channel even then. */
static rx_node *convert_group_norm(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    const rx_dim *groups = rx_int(b, rx_onnx_positive(call, "num_groups", 0));
    ONNX_IGNORE(call, "stash_type"); /* the moments are summed in float32 or better */
    rx_node *y = normalize_groups(b, call, x, groups, rx_onnx_divide_evenly(b, x, 1, groups));
    if (call->opset < 21 && rx_onnx_ranked(call, 1, 1, 1)->type->shape[0] == groups)
        return rx_onnx_reshape_like(b, apply_channel_affine(b, call, y), x);
    return apply_channel_affine(b, call, rx_onnx_reshape_like(b, y, x));
}

static rx_node *convert_lrn(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    int64_t size = rx_onnx_positive(call, "size", 0);
    rx_node *squares = rx_unary(b, "square", rx_widen(b, x));
    squares = ONNX_RESHAPE(b, squares, x->type->shape[0], rx_int(b, 1), x->type->shape[1],
                           rx_onnx_volume(b, x, 2, x->type->rank));
    rx_node *means = rx_emit(b, "nn.avg_pool2d", RX_ARGS(squares),
                             RX_WITH({"pool_size", RX_INTS(size, 1)},
                                     {"padding", RX_INTS((size - 1) / 2, 0, size / 2, 0)},
                                     {"count_include_pad", RX_FLAG(true)}));
    rx_node *mean_square = rx_onnx_reshape_like(b, means, x);
    double bias = rx_onnx_float(call, "bias", 1);
    double alpha = rx_onnx_float(call, "alpha", 1e-4);
    double beta = rx_onnx_float(call, "beta", 0.75);
    rx_node *divisor = rx_formula(b, "power(bias + alpha * mean_square, beta)",
                                  RX_NAMED(mean_square, bias, alpha, beta));
    return rx_cast(b, rx_binary(b, "divide", rx_widen(b, x), divisor), x->type->dtype);
}

/* ---- Over any axes ---- */

static rx_node *convert_lp_norm(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0), *wide = rx_widen(b, x);
    int axis = rx_onnx_axis(call, "axis", -1, x->type->rank);
    int64_t p = rx_onnx_int(call, "p", 2);
    if (p != 1 && p != 2)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `p` must be 1 or 2, not %" PRId64,
                p);
    rx_node *terms = rx_unary(b, p == 1 ? "abs" : "square", wide);
    rx_node *norm = rx_reduce(b, "sum", terms, rx_axis_range(axis, axis + 1), true);
    if (p == 2)
        norm = rx_unary(b, "sqrt", norm);
    rx_node *result = rx_formula(b, "where(bool(norm), wide / norm, norm)", RX_NAMED(wide, norm));
    return rx_cast(b, result, x->type->dtype);
}

static rx_node *convert_mean_variance_norm(rx_builder *b, onnx_call *call) {
    static const int64_t all_but_channels[] = {0, 2, 3};
    rx_node *x = rx_onnx_input(call, 0);
    onnx_ints axes =
        rx_onnx_has(call, "axes") ? rx_onnx_ints(call, "axes") : (onnx_ints){all_but_channels, 3};
    /* Before opset 9, ONNX Runtime has two flags in the place of `axes`. */
    if (rx_onnx_flag(call, "across_channels", false))
        axes.count = 0;
    rx_axis_set listed = rx_check_axes(b, "axes", axes.items, axes.count, x->type->rank, NULL);
    moments m = moments_of(b, x, listed ? listed : rx_axis_range(0, x->type->rank), true);
    double epsilon = epsilon_of(call, 1e-9);
    rx_node *deviation = rx_formula(b, "sqrt(variance) + epsilon", RX_NAMED(m.variance, epsilon));
    if (!rx_onnx_flag(call, "normalize_variance", true))
        deviation = rx_scalar(b, deviation->type->dtype, 1);
    rx_node *wide = rx_widen(b, x);
    rx_node *result = rx_formula(b, "(wide - mean) / deviation", RX_NAMED(wide, m.mean, deviation));
    return rx_cast(b, result, x->type->dtype);
}

static const onnx_converter converters[] = {
    {"BatchNormalization", 5, 5, convert_batch_norm},
    {"GroupNormalization", 3, 3, convert_group_norm},
    {"Hardmax", 1, 1, convert_softmax},
    {"InstanceNormalization", 3, 3, convert_instance_norm},
    {"LayerNormalization", 2, 3, convert_layer_norm},
    {"LogSoftmax", 1, 1, convert_softmax, "nn.log_softmax"},
    {"LpNormalization", 1, 1, convert_lp_norm},
    {"LRN", 1, 1, convert_lrn},
    {"MeanVarianceNormalization", 1, 1, convert_mean_variance_norm},
    {"RMSNormalization", 2, 2, convert_layer_norm, "rms"},
    {"SimplifiedLayerNormalization", 2, 2, convert_layer_norm, "rms",
     .note = "ONNX Runtime's name for RMSNormalization."},
    {"Softmax", 1, 1, convert_softmax, "nn.softmax"},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"EmbedLayerNormalization", 7, 9, convert_embed_layer_norm},
    {"SkipLayerNormalization", 3, 5, convert_skip_layer_norm},
    {"SkipSimplifiedLayerNormalization", 3, 4, convert_skip_layer_norm, "rms"},
    {0},
};

const onnx_family rx_onnx_normalization = {converters, microsoft_converters};
