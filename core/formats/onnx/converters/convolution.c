/* Convolutions, plain and transposed, and the folding of columns back into an image. */
#include "formats/onnx/converters/elementwise.h"
#include "formats/onnx/converters/quantized.h"
#include "formats/onnx/converters/windows.h"

enum { MOST_SPATIAL_AXES = 3 };

static onnx_window window_of_weight(const onnx_call *call, const rx_node *x,
                                    const rx_node *weight) {
    rx_builder *b = call->b;
    int rank = x->type->rank;
    if (rank < 3 || rank > 2 + MOST_SPATIAL_AXES)
        rx_fail(b, NULL, rank < 3 ? RX_CODE_RANK_MISMATCH : RX_CODE_UNSUPPORTED,
                "the input, %s, must have rank 3 to 5", rx_describe(b, x));
    if (weight->type->rank != rank)
        rx_fail(b, NULL, RX_CODE_RANK_MISMATCH, "the weight, %s, must have rank %d like the input",
                rx_describe(b, weight), rank);
    return rx_onnx_read_window(call, rank - 2, weight->type->shape + 2);
}

rx_node *rx_onnx_convolve(const onnx_call *call, rx_node *x, rx_node *weight, rx_node *zero) {
    static const char *const ops[] = {"nn.conv1d", "nn.conv2d", "nn.conv3d"};
    onnx_window window = window_of_weight(call, x, weight);
    rx_onnx_fit_window(&window, x->type->shape + 2);
    int64_t pads[2 * MOST_SPATIAL_AXES];
    x = rx_onnx_settle_pads(call->b, x, &window,
                            zero ? zero : rx_scalar(call->b, x->type->dtype, 0), pads);
    x = zero ? rx_onnx_centered(call->b, x, zero) : x;
    return rx_emit(call->b, ops[window.rank - 1], RX_ARGS(x, weight),
                   RX_WITH({"strides", RX_INT_ARRAY(window.strides, window.rank)},
                           {"padding", RX_INT_ARRAY(pads, 2 * window.rank)},
                           {"dilation", RX_INT_ARRAY(window.dilations, window.rank)},
                           {"groups", RX_INT(rx_onnx_positive(call, "group", 1))}));
}

static rx_node *convert_conv(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_node *y = rx_onnx_convolve(call, x, rx_onnx_input(call, 1), NULL);
    return rx_onnx_add_channel_bias(b, y, rx_onnx_optional(call, 2));
}

/* A convolution, plus input 3 if there is one, through an activation if there is one. */
static rx_node *convert_fused_conv(rx_builder *b, onnx_call *call) {
    rx_node *y = convert_conv(b, call), *addend = rx_onnx_optional(call, 3);
    if (addend) {
        rx_check_broadcast_to(b, addend, y->type->rank, y->type->shape);
        y = rx_binary(b, "add", y, addend);
    }
    onnx_floats given = rx_onnx_floats(call, "activation_params");
    if (!rx_onnx_has(call, "activation"))
        return y;
    const onnx_activation *activation = rx_onnx_named_activation(call);
    size_t count = (activation->parameters[0] != NULL) + (activation->parameters[1] != NULL);
    if (given.count < count)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `activation_params` must have %zu items for %s", count,
                activation->name);
    double parameters[2] = {activation->defaults[0], activation->defaults[1]};
    for (size_t i = 0; i < count; i++)
        parameters[i] = given.items[i];
    return rx_onnx_activate(b, activation, y, parameters);
}

/* The extent that `output_shape` or `auto_pad` asks for, or NULL where the pads decide. */
static const rx_dim *wanted_extent(const onnx_call *call, const onnx_window *window,
                                   const rx_node *x, int axis) {
    onnx_ints shape = rx_onnx_ints(call, "output_shape");
    size_t rank = (size_t)window->rank;
    if (shape.count != 0 && shape.count != rank && shape.count != rank + 2)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `output_shape` must have %zu items, not %zu", rank, shape.count);
    if (shape.count != 0)
        return rx_int(call->b, shape.items[shape.count - rank + (size_t)axis]);
    if (window->auto_pad == ONNX_SAME_UPPER || window->auto_pad == ONNX_SAME_LOWER)
        return rx_dim_mul_int(x->type->shape[axis + 2], window->strides[axis]);
    return NULL;
}

/* Computes the whole result and then cuts or extends it, since the amounts may be symbolic. */
static rx_node *convert_conv_transpose(rx_builder *b, onnx_call *call) {
    static const char *const ops[] = {"nn.conv1d_transpose", "nn.conv2d_transpose",
                                      "nn.conv3d_transpose"};
    rx_node *x = rx_onnx_input(call, 0), *weight = rx_onnx_input(call, 1);
    onnx_window window = window_of_weight(call, x, weight);
    int64_t extra[MOST_SPATIAL_AXES];
    rx_onnx_fill_ints(call, "output_padding", window.rank, 0, extra);
    rx_node *y = rx_emit(b, ops[window.rank - 1], RX_ARGS(x, weight),
                         RX_WITH({"strides", RX_INT_ARRAY(window.strides, window.rank)},
                                 {"dilation", RX_INT_ARRAY(window.dilations, window.rank)},
                                 {"groups", RX_INT(rx_onnx_positive(call, "group", 1))}));
    rx_node *zero = rx_scalar(b, x->type->dtype, 0);
    for (int axis = 0; axis < window.rank; axis++) {
        const rx_dim *before = window.before[axis], *after = window.after[axis];
        const rx_dim *wanted = wanted_extent(call, &window, x, axis);
        if (wanted) {
            const rx_dim *total =
                rx_dim_sub(rx_dim_add_int(y->type->shape[axis + 2], extra[axis]), wanted);
            const rx_dim *cut = rx_dim_max(total, rx_int(b, 0));
            before =
                rx_dim_floor_div_int(rx_dim_add_int(cut, window.auto_pad != ONNX_SAME_UPPER), 2);
            after = rx_dim_sub(total, before);
        }
        y = rx_onnx_pad_axis(b, y, axis + 2, rx_dim_mul_int(before, -1),
                             rx_dim_sub(rx_int(b, extra[axis]), after), zero);
    }
    return rx_onnx_add_channel_bias(b, y, rx_onnx_optional(call, 2));
}

static rx_node *convert_col2im(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 3, 3);
    onnx_dims image = rx_onnx_extents(call, 1), block = rx_onnx_extents(call, 2);
    if (image.count != block.count || image.count == 0)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "the image has %d axes, but the block has %d",
                image.count, block.count);
    onnx_window window = rx_onnx_read_window(call, image.count, block.items);
    const rx_dim *counts[RX_MAX_RANK];
    for (int axis = 0; axis < image.count; axis++) {
        counts[axis] = rx_onnx_window_count(&window, axis, image.items[axis]);
        RX_REQUIRE(
            b,
            rx_cond_and(rx_cond_at_least(counts[axis], 1), rx_cond_at_least(block.items[axis], 1)),
            RX_CODE_SHAPE_MISMATCH, "on axis %d, the block does not fit the image", axis);
    }
    onnx_taps taps = rx_onnx_locate_taps(b, &window, counts, image.items);
    const rx_dim *const *grid = taps.offsets->type->shape;
    rx_check_extent(b, x, 2, grid[1], "the number of blocks");
    const rx_dim *channels = rx_onnx_divide_evenly(b, x, 1, grid[0]), *batch = x->type->shape[0];
    rx_node *columns = ONNX_RESHAPE(b, x, batch, channels, grid[0], grid[1]);
    columns = rx_where(b, taps.inside, columns, rx_scalar(b, x->type->dtype, 0));
    columns = rx_onnx_merge_axes(b, columns, 2, 4);
    rx_node *offsets =
        rx_broadcast(b, rx_unary(b, "flatten", taps.offsets), 3, columns->type->shape);
    const rx_dim *area = rx_dim_product(b->dims, image.items, (size_t)image.count);
    rx_node *blank = rx_full(b, x->type->dtype, 0, 3, ONNX_DIMS(batch, channels, area));
    rx_node *sums = rx_emit(b, "scatter_elements", RX_ARGS(blank, offsets, columns),
                            RX_WITH({"axis", RX_INT(2)}, {"reduction", RX_STRING("add")}));
    return rx_onnx_regroup(b, sums, 2, 3, image.count, image.items);
}

static const onnx_converter converters[] = {
    {"Col2Im", 3, 3, convert_col2im},
    {"Conv", 2, 3, convert_conv, .note = "One to three spatial axes."},
    {"ConvTranspose", 2, 3, convert_conv_transpose, .note = "One to three spatial axes."},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"FusedConv", 2, 4, convert_fused_conv, .note = "One to three spatial axes."},
    {0},
};

const onnx_family rx_onnx_convolution = {converters, microsoft_converters};
