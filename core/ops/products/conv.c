/* Convolution. `variant` is the spatial rank, or 0 for the primitive, which has any. */
#include "ops/images/patches.h"
#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

typedef struct layouts {
    rx_layout data, weight, out;
} layouts;

static layouts read_layouts(rx_builder *b, const rx_node *call, int rank) {
    const char *image = rx_standard_layout(b, "NC", rank),
               *filter = rx_standard_layout(b, "OI", rank);
    if (call->op->variant == 0) {
        rx_layout standard = rx_parse_layout(b, "", image, image);
        return (layouts){standard, rx_parse_layout(b, "", filter, filter), standard};
    }
    layouts read = {.data = rx_layout_attr(b, call, "data_layout", NULL, image)};
    read.weight = rx_layout_attr(b, call, "kernel_layout", NULL, filter);
    read.out = rx_layout_attr(b, call, "out_layout", "data_layout", image);
    return read;
}

static void check_channels(rx_builder *b, const rx_node *call, const layouts *in,
                           const rx_dim *const *data, const rx_dim *const *weight) {
    int64_t groups = rx_attr_int(call, "groups");
    RX_REQUIRE(b, rx_cond_eq(data[1], rx_dim_mul_int(weight[1], groups)), RX_CODE_SHAPE_MISMATCH,
               "the data's channels, %s, must equal the weight's input channels, %s%s",
               rx_describe_standard_extent(b, call->args[0], &in->data, 1),
               rx_describe_standard_extent(b, call->args[1], &in->weight, 1),
               groups == 1 ? "" : rx_format(b->arena, ", times %" PRId64 " groups", groups));
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(weight[0], rx_int(b, groups)), 0),
               RX_CODE_SHAPE_MISMATCH,
               "the weight's output channels, %s, must divide into %" PRId64 " groups",
               rx_describe_standard_extent(b, call->args[1], &in->weight, 0), groups);
}

static const rx_type *infer_conv(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = rx_product_dtype(b, call);
    if (call->op->variant == 0 && !rx_has_rank(call->args[0]->type))
        return rx_tensor_type(b->arena, dtype, RX_UNKNOWN_RANK, NULL);
    int rank = call->op->variant ? call->op->variant : rx_spatial_rank(b, call);
    rx_check_window(b, call, rank);
    rx_check_at_least(b, call, "groups", 1);
    layouts in = read_layouts(b, call, rank);
    const rx_dim *const *data = rx_standard_shape(b, call, 0, &in.data);
    const rx_dim *const *weight = rx_standard_shape(b, call, 1, &in.weight);
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {data ? data[0] : NULL,
                                                    weight ? weight[0] : NULL};
    if (data && weight) {
        check_channels(b, call, &in, data, weight);
        rx_window window = rx_window_of(call, rank);
        for (int axis = 0; axis < rank; axis++)
            shape[2 + axis] =
                rx_window_places(b, call, &window, axis, data[2 + axis], weight[2 + axis], false);
    }
    return rx_laid_out_type(b, dtype, shape, &in.out);
}

static rx_node *legalize_conv(rx_builder *b, const rx_node *call) {
    rx_node *data = call->args[0], *weight = call->args[1];
    if (data->type->dtype != weight->type->dtype) {
        data = rx_cast(b, data, call->type->dtype);
        weight = rx_cast(b, weight, call->type->dtype);
    } else if (call->op->variant == 0) {
        return NULL;
    }
    layouts in =
        read_layouts(b, call, call->op->variant ? call->op->variant : data->type->rank - 2);
    data = rx_to_standard(b, data, &in.data);
    weight = rx_to_standard(b, weight, &in.weight);
    rx_attrs shared = rx_attrs_of(b->arena, call);
    shared.count = rx_op_attr_count(&rx_conv_ops[0]);
    return rx_from_standard(b, rx_emit(b, "conv", RX_ARGS(data, weight), shared), &in.out);
}

/* Each result meets all the weights of its output channel. */
static const rx_dim *cost_of_conv(const rx_dim *results, const rx_node *call) {
    return rx_convolution_cost(results, call, 'O');
}

/* Without the size of its window, which is the weight's. */
static rx_convolution convolution_of(const rx_node *call) {
    rx_convolution conv = {rx_window_of(call, call->type->rank - 2), rx_attr_int(call, "groups"),
                           1};
    for (int axis = 0; axis < conv.window.rank; axis++) {
        const rx_dim *places = call->type->shape[2 + axis];
        conv.output_area =
            rx_dim_is_int(places) ? rx_checked_mul(conv.output_area, places->value) : 0;
    }
    return conv;
}

static void lower_conv(const rx_node *call, void *lowered) {
    rx_conv_params *params = lowered;
    params->convolution = convolution_of(call);
    rx_lower_epilogue(call, &params->epilogue);
}

/* Sums, over all places, the output's gradient times the patch of the input there. */
static rx_node *weight_gradient(rx_builder *b, rx_node *x, const rx_type *weight, rx_node *gradient,
                                const rx_window *window, int64_t group_count) {
    int last = weight->rank - 1;
    rx_node *patches = rx_unfold(b, x, window, gradient->type->shape + 2, weight->shape + 2);
    gradient = rx_as_matrix(b, rx_move_axis(b, gradient, 1, last));
    const rx_dim *places = gradient->type->shape[0], *groups = rx_int(b, group_count);
    const rx_dim *taps = rx_dim_product(b->dims, weight->shape + 2, (size_t)window->rank);
    const rx_dim *inputs = weight->shape[1], *outputs = rx_dim_floor_div(weight->shape[0], groups);
    patches = rx_reshape(b, patches, 4, (const rx_dim *[]){places, taps, groups, inputs});
    rx_node *sums;
    if (rx_dim_is(inputs, 1) && rx_dim_is(outputs, 1)) {
        gradient = rx_reshape(b, gradient, 4, (const rx_dim *[]){places, inputs, groups, outputs});
        sums = rx_reduce(b, "sum", rx_binary(b, "multiply", patches, gradient), rx_axis_range(0, 1),
                         false);
        sums = rx_move_axis(b, sums, 1, 0);
    } else {
        gradient = rx_reshape(b, gradient, 3, (const rx_dim *[]){places, groups, outputs});
        gradient = rx_move_axis(b, gradient, 0, 2);
        patches = rx_reshape(b, rx_move_axis(b, patches, 2, 0), 3,
                             (const rx_dim *[]){groups, places, rx_dim_mul(taps, inputs)});
        sums = rx_binary(b, "matmul", gradient, patches);
    }
    const rx_dim *inputs_last[2 + RX_MAX_SPATIAL_RANK];
    for (int axis = 0; axis <= last; axis++)
        inputs_last[axis] = weight->shape[axis == 0 ? 0 : axis == last ? 1 : axis + 1];
    return rx_move_axis(b, rx_reshape(b, sums, weight->rank, inputs_last), last, 1);
}

static void conv_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    rx_node *x = rx_widen(b, call->args[0]), *weight = rx_widen(b, call->args[1]);
    rx_node *gradient = rx_cast(b, back->gradient, x->type->dtype);
    rx_window window = rx_window_of(call, x->type->rank - 2);
    int64_t groups = rx_attr_int(call, "groups");
    if (back->wanted[0])
        back->out[0] = rx_transposed_conv(b, gradient, weight, &window, groups, x->type->shape + 2);
    if (back->wanted[1])
        back->out[1] = weight_gradient(b, x, weight->type, gradient, &window, groups);
}

// clang-format off
#define OPERANDS {"data", RX_TAKES_TENSOR}, {"weight", RX_TAKES_TENSOR}
/* These come first in every schema here, so that a call can hand them on. */
#define SHARED_ATTRS                                                                               \
    {"strides", RX_ATTR_INTS, RX_INTS(1)}, {"padding", RX_ATTR_INTS, RX_INTS(0)},                  \
    {"dilation", RX_ATTR_INTS, RX_INTS(1)}, {"groups", RX_ATTR_INT, RX_INT(1)},                    \
    {"out_dtype", RX_ATTR_DTYPE, RX_NONE}
// clang-format on

#define CONV(op_name, rank, spatial, sentence)                                                     \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS(OPERANDS),                       \
        .attrs = RX_ATTRS(SHARED_ATTRS, {"data_layout", RX_ATTR_STRING, RX_STRING("NC" spatial)},  \
                          {"kernel_layout", RX_ATTR_STRING, RX_STRING("OI" spatial)},              \
                          {"out_layout", RX_ATTR_STRING, RX_NONE}),                                \
        .variant = (rank), .axes = {RX_AXES_CONVOLVED, "data_layout"}, .infer = infer_conv,        \
        .legalize = legalize_conv, .cost = cost_of_conv                                            \
    }

const rx_op rx_fused_conv = {
    .name = "fused_conv",
    .params = RX_PARAMS(OPERANDS, RX_EPILOGUE_PARAMS),
    .attrs = RX_ATTRS(SHARED_ATTRS, RX_EPILOGUE_ATTRS),
    .flags = RX_OP_INTERNAL,
    .axes = {.channels_last = true},
    .infer = infer_conv,
    .primitive = &rx_primitive_conv,
    .lower = lower_conv,
};

static void lower_expanded(const rx_node *call, void *params) {
    lower_conv(call, params);
    rx_epilogue *expansion = &((rx_conv_params *)params)->expansion;
    expansion->activation = (rx_activation)rx_attr_int(call, "expansion_activation");
    expansion->low = (float)rx_attr_float(call, "expansion_low");
    expansion->high = (float)rx_attr_float(call, "expansion_high");
}

/* It takes the place of a call that has its type already, so it is never inferred. */
static const rx_op expanded_conv = {
    .name = "expanded_conv",
    .params = RX_PARAMS(OPERANDS, RX_EPILOGUE_PARAMS, {"expansion", RX_TAKES_TENSOR},
                        {"expansion_bias", RX_TAKES_TENSOR, 0, RX_OPTIONAL}),
    .attrs = RX_ATTRS(SHARED_ATTRS, RX_EPILOGUE_ATTRS,
                      {"expansion_activation", RX_ATTR_INT, RX_INT(RX_ACTIVATION_NONE)},
                      {"expansion_low", RX_ATTR_FLOAT, RX_FLOAT(0)},
                      {"expansion_high", RX_ATTR_FLOAT, RX_FLOAT(0)}),
    .flags = RX_OP_INTERNAL,
    .axes = {.channels_last = true},
    .primitive = &rx_primitive_expanded_conv,
    .lower = lower_expanded,
};

static rx_node *arg_or_null(rx_builder *b, const rx_node *call, size_t index) {
    return rx_arg(call, index) ? call->args[index] : rx_build_null(b);
}

void rx_absorb_expansion(rx_builder *b, rx_node *depthwise) {
    const rx_node *pointwise = depthwise->args[0];
    rx_node *args[] = {
        pointwise->args[0], depthwise->args[1], NULL, NULL, pointwise->args[1], NULL};
    args[RX_EPILOGUE_BIAS] = arg_or_null(b, depthwise, RX_EPILOGUE_BIAS);
    args[RX_EPILOGUE_RESIDUAL] = arg_or_null(b, depthwise, RX_EPILOGUE_RESIDUAL);
    args[RX_EXPANSION_BIAS] = arg_or_null(b, pointwise, RX_EPILOGUE_BIAS);

    /* The attributes of a fused call, and then the epilogue's once more. */
    size_t count = rx_op_attr_count(&expanded_conv), fused = rx_op_attr_count(&rx_fused_conv);
    rx_attr *attrs = RX_NEW_ARRAY(b->arena, rx_attr, count);
    for (size_t i = 0; i < count; i++) {
        const rx_node *source = i < fused ? depthwise : pointwise;
        size_t own = i < fused ? i : i - (count - fused);
        attrs[i] = own < rx_op_attr_count(source->op) ? source->attrs[own]
                                                      : expanded_conv.attrs[i].fallback;
    }
    depthwise->op = &expanded_conv;
    depthwise->attrs = attrs;
    depthwise->args = RX_COPY_ARRAY(b->arena, rx_node *, args, RX_COUNT_OF(args));
    depthwise->arg_count = RX_COUNT_OF(args);
}

const rx_op rx_conv_ops[] = {
    {.name = "conv",
     .doc = "Convolves data [batch, channels, ...] with a weight [out, in, ...] over 1 to 3 axes.",
     .params = RX_PARAMS(OPERANDS),
     .attrs = RX_ATTRS(SHARED_ATTRS),
     .axes = {RX_AXES_CONVOLVED, .channels_last = true},
     .infer = infer_conv,
     .legalize = legalize_conv,
     .cost = cost_of_conv,
     .gradient = conv_gradient,
     .primitive = &rx_primitive_conv,
     .lower = lower_conv},
    CONV("nn.conv1d", 1, "W", "Convolution over one axis."),
    CONV("nn.conv2d", 2, "HW", "Convolution over two axes."),
    CONV("nn.conv3d", 3, "DHW", "Convolution over three axes."),
    {0},
};
