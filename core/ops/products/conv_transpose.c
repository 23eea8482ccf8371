/* Transposed convolution. `variant` is the spatial rank. */
#include "ops/images/patches.h"
#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

#define MOST_AXES (3 + 2 * RX_MAX_SPATIAL_RANK)

/* [groups * a, b, ...] as [groups, a, b, ...]. */
static rx_node *split_groups(rx_builder *b, rx_node *weight, int64_t groups) {
    const rx_type *type = weight->type;
    const rx_dim *shape[MOST_AXES] = {rx_int(b, groups),
                                      rx_dim_floor_div_int(type->shape[0], groups)};
    for (int axis = 1; axis < type->rank; axis++)
        shape[axis + 1] = type->shape[axis];
    return rx_reshape(b, weight, type->rank + 1, shape);
}

/* Without strides it is a convolution with the mirrored weight, and needs no patches. NULL where
 * that would take negative or unknown padding. */
static rx_node *as_convolution(rx_builder *b, rx_node *x, rx_node *weight, const rx_window *window,
                               int64_t groups) {
    int rank = window->rank;
    int64_t padding[2 * RX_MAX_SPATIAL_RANK];
    const rx_dim *const *shape = weight->type->shape;
    for (int i = 0; i < rank; i++) {
        const rx_dim *size = shape[2 + i];
        if (window->stride[i] > 1 || !rx_dim_is_int(size) || size->value > RX_MAX_WINDOW_VALUE)
            return NULL;
        int64_t reach = (size->value - 1) * window->dilation[i];
        padding[i] = reach - window->pad_before[i];
        padding[rank + i] = reach - window->pad_after[i];
        if (padding[i] < 0 || padding[rank + i] < 0 || reach > RX_MAX_WINDOW_VALUE)
            return NULL;
    }
    const rx_dim *swapped[MOST_AXES] = {rx_dim_mul_int(shape[1], groups),
                                        rx_dim_floor_div_int(shape[0], groups)};
    for (int axis = 2; axis < 2 + rank; axis++) {
        swapped[axis] = shape[axis];
        weight = rx_reversed(b, weight, axis);
    }
    weight = rx_move_axis(b, split_groups(b, weight, groups), 2, 1);
    return rx_emit(b, "conv", RX_ARGS(x, rx_reshape(b, weight, 2 + rank, swapped)),
                   RX_WITH({"padding", RX_INT_ARRAY(padding, 2 * rank)},
                           {"dilation", RX_INT_ARRAY(window->dilation, rank)},
                           {"groups", RX_INT(groups)}));
}

/* What each pixel of `x` adds to its patch, in the order [pixels, taps, channels]. */
static rx_node *weighted_pixels(rx_builder *b, rx_node *x, rx_node *weight, int64_t groups) {
    int last = x->type->rank - 1;
    const rx_dim *const *shape = weight->type->shape;
    const rx_dim *pixels = rx_dim_mul(
        x->type->shape[0], rx_dim_product(b->dims, x->type->shape + 2, (size_t)last - 1));
    const rx_dim *taps = rx_dim_product(b->dims, shape + 2, (size_t)last - 1);
    const rx_dim *group_count = rx_int(b, groups), *inner = rx_dim_floor_div_int(shape[0], groups);
    const rx_dim *columns = rx_dim_mul(taps, shape[1]);
    x = rx_move_axis(b, x, 1, last);
    weight = rx_move_axis(b, weight, 1, last);
    if (groups == 1) {
        x = rx_reshape(b, x, 2, (const rx_dim *[]){pixels, inner});
        return rx_binary(b, "matmul", x,
                         rx_reshape(b, weight, 2, (const rx_dim *[]){inner, columns}));
    }
    if (rx_dim_is(inner, 1) && rx_dim_is(shape[1], 1)) {
        x = rx_reshape(b, x, 3, (const rx_dim *[]){pixels, inner, group_count});
        weight = rx_reshape(b, weight, 2, (const rx_dim *[]){group_count, taps});
        return rx_binary(b, "multiply", x, rx_move_axis(b, weight, 0, 1));
    }
    x = rx_move_axis(b, rx_reshape(b, x, 3, (const rx_dim *[]){pixels, group_count, inner}), 1, 0);
    weight = rx_reshape(b, weight, 3, (const rx_dim *[]){group_count, inner, columns});
    rx_node *product = rx_reshape(b, rx_binary(b, "matmul", x, weight), 4,
                                  (const rx_dim *[]){group_count, pixels, taps, shape[1]});
    return rx_move_axis(b, product, 0, 2);
}

rx_node *rx_transposed_conv(rx_builder *b, rx_node *x, rx_node *weight, const rx_window *window,
                            int64_t groups, const rx_dim *const *spatial) {
    rx_node *direct = as_convolution(b, x, weight, window, groups);
    if (direct)
        return direct;
    int rank = window->rank;
    const rx_dim *shape[MOST_AXES] = {x->type->shape[0]};
    for (int i = 0; i < rank; i++) {
        shape[1 + i] = x->type->shape[2 + i];
        shape[1 + rank + i] = weight->type->shape[2 + i];
    }
    shape[1 + 2 * rank] = rx_dim_mul_int(weight->type->shape[1], groups);
    rx_node *patches = rx_reshape(b, weighted_pixels(b, x, weight, groups), 2 * rank + 2, shape);
    return rx_overlap_add(b, patches, window, spatial);
}

static rx_layout layout_of(rx_builder *b, const rx_node *call, const char *name) {
    return rx_layout_attr(b, call, name, "data_layout",
                          rx_standard_layout(b, "NC", call->op->variant));
}

static rx_layout weight_layout_of(rx_builder *b, const rx_node *call) {
    return rx_layout_attr(b, call, "kernel_layout", NULL,
                          rx_standard_layout(b, "IO", call->op->variant));
}

static void check_attributes(rx_builder *b, const rx_node *call) {
    int rank = call->op->variant;
    rx_check_window(b, call, rank);
    rx_check_per_axis(b, call, "output_padding", rank, 0);
    rx_check_at_least(b, call, "groups", 1);
    for (int i = 0; i < rank; i++) {
        int64_t extra = rx_per_axis(call, "output_padding", i);
        if (extra >= rx_per_axis(call, "strides", i))
            rx_fail(b, rx_at_attr(b, "output_padding"), RX_CODE_INVALID_ATTRIBUTE,
                    "`output_padding` is %" PRId64 " on spatial axis %d, but must be less than "
                    "the stride, %" PRId64,
                    extra, i, rx_per_axis(call, "strides", i));
    }
}

static const rx_dim *output_extent(rx_builder *b, const rx_node *call, int axis,
                                   const rx_dim *extent, const rx_dim *size) {
    rx_window window = rx_window_of(call, call->op->variant);
    int64_t padding = window.pad_before[axis] + window.pad_after[axis];
    const rx_dim *span =
        rx_dim_add(rx_dim_mul_int(rx_dim_add_int(extent, -1), window.stride[axis]),
                   rx_dim_mul_int(rx_dim_add_int(size, -1), window.dilation[axis]));
    span = rx_dim_add_int(span, 1 + rx_per_axis(call, "output_padding", axis));
    RX_REQUIRE(b, rx_cond_at_least(size, 1), RX_CODE_SHAPE_MISMATCH,
               "the window is empty on spatial axis %d", axis);
    RX_REQUIRE(b, rx_cond_at_least(span, padding + 1), RX_CODE_SHAPE_MISMATCH,
               "a padding of %" PRId64 " must leave some of the %s positions on spatial axis %d",
               padding, rx_dim_string(span), axis);
    return rx_dim_add_int(span, -padding);
}

static const rx_type *infer_conv_transpose(rx_builder *b, const rx_node *call) {
    rx_dtype dtype = rx_product_dtype(b, call);
    check_attributes(b, call);
    int64_t groups = rx_attr_int(call, "groups");
    rx_layout in = layout_of(b, call, "data_layout"), filter = weight_layout_of(b, call);
    rx_layout out = layout_of(b, call, "out_layout");
    const rx_dim *const *data = rx_standard_shape(b, call, 0, &in);
    const rx_dim *const *weight = rx_standard_shape(b, call, 1, &filter);
    const rx_dim *shape[MOST_AXES] = {data ? data[0] : NULL,
                                      weight ? rx_dim_mul_int(weight[1], groups) : NULL};
    if (!data || !weight)
        return rx_laid_out_type(b, dtype, shape, &out);
    RX_REQUIRE(b, rx_cond_eq(data[1], weight[0]), RX_CODE_SHAPE_MISMATCH,
               "the data's channels, %s, must equal the weight's input channels, %s",
               rx_describe_standard_extent(b, call->args[0], &in, 1),
               rx_describe_standard_extent(b, call->args[1], &filter, 0));
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(weight[0], rx_int(b, groups)), 0),
               RX_CODE_SHAPE_MISMATCH,
               "the weight's input channels, %s, must divide into %" PRId64 " groups",
               rx_describe_standard_extent(b, call->args[1], &filter, 0), groups);
    for (int i = 0; i < call->op->variant; i++)
        shape[2 + i] = output_extent(b, call, i, data[2 + i], weight[2 + i]);
    return rx_laid_out_type(b, dtype, shape, &out);
}

static rx_node *legalize_conv_transpose(rx_builder *b, const rx_node *call) {
    rx_layout in = layout_of(b, call, "data_layout"), filter = weight_layout_of(b, call);
    rx_layout out = layout_of(b, call, "out_layout");
    rx_dtype dtype = rx_dtype_computed(call->type->dtype);
    rx_node *x = rx_cast(b, rx_to_standard(b, call->args[0], &in), dtype);
    rx_node *weight = rx_cast(b, rx_to_standard(b, call->args[1], &filter), dtype);
    rx_window window = rx_window_of(call, call->op->variant);
    const rx_dim *spatial[RX_MAX_SPATIAL_RANK];
    for (int i = 0; i < window.rank; i++)
        spatial[i] = output_extent(b, call, i, x->type->shape[2 + i], weight->type->shape[2 + i]);
    rx_node *image =
        rx_transposed_conv(b, x, weight, &window, rx_attr_int(call, "groups"), spatial);
    return rx_from_standard(b, rx_cast(b, image, call->type->dtype), &out);
}

/* Each element of the data meets all the weights of its input channel. */
static const rx_dim *cost_of_conv_transpose(const rx_dim *results, const rx_node *call) {
    return rx_convolution_cost(rx_type_count(results->table, call->args[0]->type), call, 'I');
}

#define CONV_TRANSPOSE(op_name, rank, spatial, sentence)                                           \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"weight", RX_TAKES_TENSOR}),               \
        .attrs = RX_ATTRS(                                                                         \
            {"strides", RX_ATTR_INTS, RX_INTS(1)}, {"padding", RX_ATTR_INTS, RX_INTS(0)},          \
            {"output_padding", RX_ATTR_INTS, RX_INTS(0)}, {"dilation", RX_ATTR_INTS, RX_INTS(1)},  \
            {"groups", RX_ATTR_INT, RX_INT(1)},                                                    \
            {"data_layout", RX_ATTR_STRING, RX_STRING("NC" spatial)},                              \
            {"kernel_layout", RX_ATTR_STRING, RX_STRING("IO" spatial)},                            \
            {"out_layout", RX_ATTR_STRING, RX_NONE}, {"out_dtype", RX_ATTR_DTYPE, RX_NONE}),       \
        .variant = (rank), .axes = {RX_AXES_CONVOLVED, "data_layout"},                             \
        .infer = infer_conv_transpose, .legalize = legalize_conv_transpose,                        \
        .cost = cost_of_conv_transpose                                                             \
    }

const rx_op rx_conv_transpose_ops[] = {
    CONV_TRANSPOSE("nn.conv1d_transpose", 1, "W", "Transposed convolution over one axis."),
    CONV_TRANSPOSE("nn.conv2d_transpose", 2, "HW", "Transposed convolution over two axes."),
    CONV_TRANSPOSE("nn.conv3d_transpose", 3, "DHW", "Transposed convolution over three axes."),
    {0},
};
