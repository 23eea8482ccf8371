/* Normalization whose scale and bias have one value for each channel. */
#include "ops/toolkit/family.h"

enum { DATA, GAMMA, BETA, MOVING_MEAN, MOVING_VARIANCE };

/* Checks the vectors against the channel axis, which it returns; -1 for data of unknown rank. */
static int check_vectors(rx_builder *b, const rx_node *call, const char *axis_name) {
    const rx_node *data = call->args[DATA];
    int axis = rx_has_rank(data->type) ? rx_axis_attr(b, call, axis_name, data->type->rank) : -1;
    const rx_node *model = axis < 0 ? NULL : data;
    for (size_t i = GAMMA; i < call->arg_count; i++) {
        rx_check_rank(b, call, i, 1);
        if (!rx_has_rank(call->args[i]->type))
            continue;
        model = model ? model : call->args[i];
        rx_same_extent(b, call->args[i], 0, model, axis < 0 ? 0 : axis);
    }
    return axis;
}

/* A vector argument, widened, in the shape that broadcasts along the data's channels. */
static rx_node *per_channel(rx_builder *b, const rx_node *call, size_t index, int axis) {
    const rx_type *data = call->args[DATA]->type;
    rx_node *vector = rx_reshape(b, rx_widen(b, call->args[index]), 1, &data->shape[axis]);
    return rx_along_axis(b, vector, axis, data->rank);
}

static rx_node *scale_and_shift(rx_builder *b, const rx_node *call, rx_node *x, int axis) {
    if (rx_attr_bool(call, "scale"))
        x = rx_binary(b, "multiply", x, per_channel(b, call, GAMMA, axis));
    if (rx_attr_bool(call, "center"))
        x = rx_binary(b, "add", x, per_channel(b, call, BETA, axis));
    return rx_cast(b, x, call->args[DATA]->type->dtype);
}

static const rx_type *infer_batch_norm(rx_builder *b, const rx_node *call) {
    check_vectors(b, call, "axis");
    const rx_type *fields[] = {rx_infer_like_first(b, call), NULL, NULL};
    for (size_t i = 1; i < RX_COUNT_OF(fields); i++) {
        const rx_type *moving = call->args[MOVING_MEAN + i - 1]->type;
        fields[i] =
            rx_tensor_type(b->arena, moving->dtype, 1, rx_has_rank(moving) ? moving->shape : NULL);
    }
    return rx_tuple_type(b->arena, fields, RX_COUNT_OF(fields));
}

static rx_node *inverse_deviation(rx_builder *b, const rx_node *call, rx_node *variance) {
    rx_node *epsilon = rx_scalar(b, variance->type->dtype, rx_attr_float(call, "epsilon"));
    return rx_formula(b, "rsqrt(variance + epsilon)", RX_NAMED(variance, epsilon));
}

/* One product and one sum, which the optimizer can move into a convolution. */
static rx_node *with_moving_statistics(rx_builder *b, const rx_node *call, int axis) {
    rx_node *factor = inverse_deviation(b, call, per_channel(b, call, MOVING_VARIANCE, axis));
    if (rx_attr_bool(call, "scale"))
        factor = rx_binary(b, "multiply", factor, per_channel(b, call, GAMMA, axis));
    rx_node *mean = per_channel(b, call, MOVING_MEAN, axis);
    rx_node *shift = rx_formula(b, "-(factor * mean)", RX_NAMED(factor, mean));
    if (rx_attr_bool(call, "center"))
        shift = rx_binary(b, "add", shift, per_channel(b, call, BETA, axis));
    rx_node *scaled = rx_binary(b, "multiply", rx_widen(b, call->args[DATA]), factor);
    rx_node *out = rx_cast(b, rx_binary(b, "add", scaled, shift), call->args[DATA]->type->dtype);
    return rx_build_tuple(b, RX_ARGS(out, call->args[MOVING_MEAN], call->args[MOVING_VARIANCE]));
}

static rx_node *moved_toward(rx_builder *b, const rx_node *call, size_t index, rx_node *batch) {
    const rx_type *type = call->args[index]->type;
    rx_node *old = rx_widen(b, call->args[index]);
    rx_node *momentum = rx_scalar(b, old->type->dtype, rx_attr_float(call, "momentum"));
    rx_node *fresh = rx_reshape(b, batch, 1, type->shape);
    rx_node *moved =
        rx_formula(b, "(1 - momentum) * old + momentum * fresh", RX_NAMED(old, momentum, fresh));
    return rx_cast(b, moved, type->dtype);
}

static rx_node *legalize_batch_norm(rx_builder *b, const rx_node *call) {
    int rank = call->args[DATA]->type->rank, axis = rx_checked_axis(call, "axis", rank);
    if (!rx_attr_bool(call, "training"))
        return with_moving_statistics(b, call, axis);
    rx_axis_set others = rx_axis_range(0, rank) & ~rx_axis_range(axis, axis + 1);
    rx_node *x = rx_widen(b, call->args[DATA]), *mean = rx_reduce(b, "mean", x, others, true);
    x = rx_binary(b, "subtract", x, mean);
    rx_node *variance = rx_reduce(b, "mean", rx_binary(b, "multiply", x, x), others, true);
    x = rx_binary(b, "multiply", x, inverse_deviation(b, call, variance));
    x = scale_and_shift(b, call, x, axis);
    mean = moved_toward(b, call, MOVING_MEAN, mean);
    return rx_build_tuple(b, RX_ARGS(x, mean, moved_toward(b, call, MOVING_VARIANCE, variance)));
}

/* Returns the channel axis, like check_vectors. */
static int check_channels_and_axes(rx_builder *b, const rx_node *call) {
    int channel = check_vectors(b, call, "channel_axis");
    if (channel >= 0 &&
        rx_has_axis(rx_axes_attr(b, call, "axes", call->args[DATA]->type->rank), channel))
        rx_fail(b, rx_at_attr(b, "axes"), RX_CODE_AXIS_REPEATED,
                "`axes` must not hold the channel axis, %d", channel);
    return channel;
}

static const rx_type *infer_instance_norm(rx_builder *b, const rx_node *call) {
    check_channels_and_axes(b, call);
    return rx_infer_like_first(b, call);
}

static const rx_type *infer_group_norm(rx_builder *b, const rx_node *call) {
    const rx_node *data = call->args[DATA];
    rx_check_at_least(b, call, "num_groups", 1);
    int channel = check_channels_and_axes(b, call);
    const rx_dim *groups = rx_int(b, rx_attr_int(call, "num_groups"));
    if (channel >= 0)
        RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(data->type->shape[channel], groups), 0),
                   RX_CODE_SHAPE_MISMATCH, "the channels, %s, must divide into %s groups",
                   rx_describe_extent(b, data, channel), rx_dim_string(groups));
    return rx_infer_like_first(b, call);
}

/* Gives `axes` a mean of 0 and a variance of 1. */
static rx_node *standardize(rx_builder *b, const rx_node *call, rx_node *x, rx_axis_set axes) {
    int rank = x->type->rank, order[RX_MAX_RANK] = {0}, inverse[RX_MAX_RANK] = {0};
    int count = __builtin_popcount(axes);
    for (int axis = 0, kept = 0, moved = rank - count; axis < rank; axis++) {
        inverse[axis] = rx_has_axis(axes, axis) ? moved++ : kept++;
        order[inverse[axis]] = axis;
    }
    x = rx_emit(b, "normalize", RX_ARGS(rx_permute(b, rx_widen(b, x), order)),
                RX_WITH({"axis_count", RX_INT(count)}, {"epsilon", *rx_attr_of(call, "epsilon")}));
    return rx_permute(b, x, inverse);
}

static rx_node *legalize_instance_norm(rx_builder *b, const rx_node *call) {
    int rank = call->type->rank;
    rx_node *x = standardize(b, call, call->args[DATA], rx_checked_axes(call, "axes", rank));
    return scale_and_shift(b, call, x, rx_checked_axis(call, "channel_axis", rank));
}

static rx_node *legalize_group_norm(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[DATA]->type;
    int channel = rx_checked_axis(call, "channel_axis", data->rank);
    const rx_dim *grouped[RX_MAX_RANK + 1];
    for (int axis = 0; axis < data->rank; axis++)
        grouped[axis + (axis > channel)] = data->shape[axis];
    grouped[channel] = rx_int(b, rx_attr_int(call, "num_groups"));
    grouped[channel + 1] = rx_dim_floor_div(data->shape[channel], grouped[channel]);
    rx_axis_set given = rx_checked_axes(call, "axes", data->rank);
    rx_axis_set before = given & rx_axis_range(0, channel);
    rx_axis_set axes = before | rx_axis_range(channel + 1, channel + 2) | (given & ~before) << 1;
    rx_node *x = rx_reshape(b, call->args[DATA], data->rank + 1, grouped);
    x = rx_reshape(b, standardize(b, call, x, axes), data->rank, data->shape);
    return scale_and_shift(b, call, x, channel);
}

/* A part of the channels would not hold `num_groups` groups. */
static void relate_group_norm(rx_axis_labels *labels) {
    rx_keep_whole(labels, rx_checked_axis(labels->call, "channel_axis", labels->call->type->rank));
}

// clang-format off
#define FLOATS(name) {name, RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE}
#define OPERANDS FLOATS("data"), FLOATS("gamma"), FLOATS("beta")
#define AXES {"channel_axis", RX_ATTR_INT, RX_REQUIRED}, {"axes", RX_ATTR_INTS, RX_REQUIRED}
#define SHARED_ATTRS                                                                               \
    {"epsilon", RX_ATTR_FLOAT, RX_FLOAT(1e-5)}, {"center", RX_ATTR_BOOL, RX_FLAG(true)},           \
    {"scale", RX_ATTR_BOOL, RX_FLAG(true)}
// clang-format on

const rx_op rx_channel_norm_ops[] = {
    {.name = "nn.batch_norm",
     .doc = "Normalizes each channel by the batch's statistics in training, or else by the moving "
            "ones; returns the result and the new moving mean and variance.",
     .params = RX_PARAMS(OPERANDS, FLOATS("moving_mean"), FLOATS("moving_var")),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_REQUIRED}, SHARED_ATTRS,
                       {"momentum", RX_ATTR_FLOAT, RX_FLOAT(0.1)},
                       {"training", RX_ATTR_BOOL, RX_FLAG(true)}),
     .axes = {RX_AXES_ALONG, .channels = "axis"},
     .infer = infer_batch_norm,
     .legalize = legalize_batch_norm},
    {.name = "nn.group_norm",
     .doc = "Normalizes each group of channels over `axes`, then applies gamma and beta.",
     .params = RX_PARAMS(OPERANDS),
     .attrs = RX_ATTRS({"num_groups", RX_ATTR_INT, RX_REQUIRED}, AXES, SHARED_ATTRS),
     .axes = {RX_AXES_ALONG, "axes", "channel_axis", .relate = relate_group_norm},
     .infer = infer_group_norm,
     .legalize = legalize_group_norm},
    {.name = "nn.instance_norm",
     .doc = "Normalizes each channel over `axes`, then applies gamma and beta.",
     .params = RX_PARAMS(OPERANDS),
     .attrs = RX_ATTRS(AXES, SHARED_ATTRS),
     .axes = {RX_AXES_ALONG, "axes", "channel_axis"},
     .infer = infer_instance_norm,
     .legalize = legalize_instance_norm},
    {0},
};
