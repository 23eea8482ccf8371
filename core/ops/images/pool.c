/* Pooling with a window of fixed size. `variant` is the spatial rank, or 0 for the primitive. */
#include <string.h>

#include "kernels/images/patches.h"
#include "ops/images/patches.h"
#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

static rx_layout layout_of(rx_builder *b, const rx_node *call, const char *name, int rank) {
    const char *standard = rx_standard_layout(b, "NC", rank);
    return call->op->variant ? rx_layout_attr(b, call, name, "layout", standard)
                             : rx_parse_layout(b, name, standard, standard);
}

/* The data is the last argument. */
static rx_type *pooled_type(rx_builder *b, const rx_node *call, rx_dtype dtype) {
    if (call->op->variant == 0 && !rx_has_rank(call->args[0]->type))
        return rx_tensor_type(b->arena, dtype, RX_UNKNOWN_RANK, NULL);
    int rank = call->op->variant ? call->op->variant : rx_spatial_rank(b, call);
    rx_check_window(b, call, rank);
    rx_check_per_axis(b, call, "pool_size", rank, 1);
    rx_layout in = layout_of(b, call, "layout", rank), out = layout_of(b, call, "out_layout", rank);
    const rx_dim *const *data = rx_standard_shape(b, call, call->arg_count - 1, &in);
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {data ? data[0] : NULL, data ? data[1] : NULL};
    rx_window window = rx_window_of(call, rank);
    for (int axis = 0; data && axis < rank; axis++)
        shape[2 + axis] = rx_window_places(b, call, &window, axis, data[2 + axis],
                                           rx_int(b, rx_per_axis(call, "pool_size", axis)),
                                           rx_attr_bool(call, "ceil_mode"));
    return rx_laid_out_type(b, dtype, shape, &out);
}

static const rx_type *infer_pool(rx_builder *b, const rx_node *call) {
    bool gives_places = call->op->variant == 0 && rx_attr_is(call, "mode", "argmax");
    return pooled_type(b, call, gives_places ? RX_INT64 : call->args[0]->type->dtype);
}

static const rx_type *infer_backward(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[1]->type, *pooled = pooled_type(b, call, data->dtype);
    rx_check_rank(b, call, 0, pooled->rank);
    for (int axis = 0; axis < call->args[0]->type->rank; axis++)
        if (pooled->shape[axis])
            rx_check_extent(b, call->args[0], axis, pooled->shape[axis], "as in the pooled data");
    return rx_type_like(b->arena, data, data->dtype);
}

/* The primitive, with the window attributes of `call`. */
static rx_node *pool_like(rx_builder *b, const rx_node *call, const char *mode, rx_node *data) {
    rx_attrs attrs = RX_WITH(
        {"mode", RX_STRING(mode)}, {"pool_size", *rx_attr_of(call, "pool_size")},
        {"strides", *rx_attr_of(call, "strides")}, {"padding", *rx_attr_of(call, "padding")},
        {"dilation", *rx_attr_of(call, "dilation")}, {"ceil_mode", *rx_attr_of(call, "ceil_mode")});
    return rx_emit(b, "pool", RX_ARGS(data), attrs);
}

/* [batch, positions, channels], which is how pooling lays out its results. */
static rx_node *as_rows(rx_builder *b, rx_node *image) {
    const rx_type *type = image->type;
    const rx_dim *shape[] = {type->shape[0],
                             rx_dim_product(b->dims, type->shape + 2, (size_t)type->rank - 2),
                             type->shape[1]};
    return rx_reshape(b, rx_move_axis(b, image, 1, type->rank - 1), 3, shape);
}

static rx_node *onto_maxima(rx_builder *b, const rx_node *call, rx_node *data, rx_node *gradient) {
    int rank = data->type->rank;
    const rx_dim *const *shape = data->type->shape;
    rx_node *places = as_rows(b, pool_like(b, call, "argmax", data));
    /* A window that holds only padding points at -1, so a spare last row takes its share. */
    const rx_dim *area = rx_dim_product(b->dims, shape + 2, (size_t)rank - 2);
    const rx_dim *rows[] = {shape[0], rx_dim_add_int(area, 1), shape[1]};
    rx_node *zeros = rx_full(b, gradient->type->dtype, 0, 3, rows);
    rx_node *sums = rx_scatter_elements(b, "add", zeros, places, as_rows(b, gradient), 1);
    const rx_dim *channels_last[2 + RX_MAX_SPATIAL_RANK];
    for (int axis = 0; axis < rank; axis++)
        channels_last[axis] = shape[axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1];
    sums = rx_reshape(b, rx_slice(b, sums, 1, rx_int(b, 0), area, 1), rank, channels_last);
    return rx_move_axis(b, sums, rank - 1, 1);
}

/* How many taps each window counts along one spatial axis. */
static rx_node *counted_taps(rx_builder *b, const rx_window *window, int i, const rx_dim *extent,
                             const rx_dim *places, bool counts_padding) {
    int64_t before = window->pad_before[i], after = counts_padding ? window->pad_after[i] : 0;
    rx_node *start = rx_binary_scalar(b, "multiply", rx_iota(b, places), (double)window->stride[i]);
    rx_node *low = rx_scalar_int(b, RX_INT64, counts_padding ? 0 : before);
    rx_node *high = rx_dim_tensor(b, RX_INT64, rx_dim_add_int(extent, before + after));
    rx_node *dilation = rx_scalar_int(b, RX_INT64, window->dilation[i]);
    rx_node *size = rx_scalar_int(b, RX_INT64, window->size[i]);
    return rx_formula(b,
                      "first = max(-((start - low) // dilation), 0);"
                      "end = min(-((start - high) // dilation), size);"
                      "max(end - first, 1)",
                      RX_NAMED(start, low, high, dilation, size));
}

static rx_node *over_windows(rx_builder *b, const rx_node *call, const rx_type *data,
                             rx_node *gradient, bool counts_padding) {
    int rank = data->rank - 2;
    rx_window window = rx_window_of(call, rank);
    const rx_dim *patches[2 + 2 * RX_MAX_SPATIAL_RANK] = {gradient->type->shape[0]};
    rx_node *area = rx_scalar(b, gradient->type->dtype, 1);
    for (int i = 0; i < rank; i++) {
        window.size[i] = rx_per_axis(call, "pool_size", i);
        patches[1 + i] = gradient->type->shape[2 + i];
        patches[1 + rank + i] = rx_int(b, window.size[i]);
        rx_node *taps =
            counted_taps(b, &window, i, data->shape[2 + i], patches[1 + i], counts_padding);
        taps = rx_along_axis(b, rx_cast(b, taps, area->type->dtype), 2 + i, data->rank);
        area = rx_binary(b, "multiply", area, taps);
    }
    patches[1 + 2 * rank] = gradient->type->shape[1];
    rx_node *shares = rx_move_axis(b, rx_binary(b, "divide", gradient, area), 1, rank + 1);
    for (int i = 0; i < rank; i++)
        shares = rx_insert_axis(b, shares, rank + 1);
    return rx_overlap_add(b, rx_broadcast(b, shares, 2 + 2 * rank, patches), &window,
                          data->shape + 2);
}

/* The gradient for `data`. Both tensors are in the standard layout. */
static rx_node *data_gradient(rx_builder *b, const rx_node *call, const char *mode, rx_node *data,
                              rx_node *output_grad) {
    rx_node *gradient = rx_widen(b, output_grad);
    gradient = strcmp(mode, "max") == 0
                   ? onto_maxima(b, call, data, gradient)
                   : over_windows(b, call, data->type, gradient, strcmp(mode, "average") != 0);
    return rx_cast(b, gradient, data->type->dtype);
}

/* Also for the backward operators, whose first argument is the gradient of the output. */
static rx_node *legalize_pool(rx_builder *b, const rx_node *call, const char *mode) {
    int rank = call->op->variant;
    rx_layout in = layout_of(b, call, "layout", rank), out = layout_of(b, call, "out_layout", rank);
    rx_node *data = rx_to_standard(b, call->args[call->arg_count - 1], &in);
    if (call->arg_count == 1)
        return rx_from_standard(b, pool_like(b, call, mode, data), &out);
    const rx_type *pooled = pooled_type(b, call, data->type->dtype);
    rx_node *gradient =
        rx_to_standard(b, rx_reshape(b, call->args[0], pooled->rank, pooled->shape), &out);
    return rx_from_standard(b, data_gradient(b, call, mode, data, gradient), &in);
}

static rx_node *legalize_max(rx_builder *b, const rx_node *call) {
    return legalize_pool(b, call, "max");
}

static rx_node *legalize_average(rx_builder *b, const rx_node *call) {
    return legalize_pool(b, call,
                         rx_attr_bool(call, "count_include_pad") ? "average_padded" : "average");
}

static void pool_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    back->out[0] =
        data_gradient(b, call, rx_attr_string(call, "mode"), call->args[0], back->gradient);
}

static void lower_pool(const rx_node *call, void *lowered) {
    rx_pool_params *params = lowered;
    params->window = rx_window_of(call, call->type->rank - 2);
    for (int axis = 0; axis < params->window.rank; axis++)
        params->window.size[axis] = rx_per_axis(call, "pool_size", axis);
    params->gives_positions = rx_attr_is(call, "mode", "argmax");
    params->pooling = rx_attr_is(call, "mode", "max")       ? RX_POOL_MAX
                      : rx_attr_is(call, "mode", "average") ? RX_POOL_AVERAGE
                                                            : RX_POOL_AVERAGE_PADDED;
}

// clang-format off
#define WINDOW_ATTRS                                                                               \
    {"pool_size", RX_ATTR_INTS, RX_INTS(1)}, {"strides", RX_ATTR_INTS, RX_INTS(1)},                \
    {"padding", RX_ATTR_INTS, RX_INTS(0)}, {"dilation", RX_ATTR_INTS, RX_INTS(1)},                 \
    {"ceil_mode", RX_ATTR_BOOL, RX_FLAG(false)}
#define LAID_OUT_ATTRS(layout, counts_padding)                                                     \
    RX_ATTRS(WINDOW_ATTRS, {"count_include_pad", RX_ATTR_BOOL, RX_FLAG(counts_padding)},           \
             {"layout", RX_ATTR_STRING, RX_STRING(layout)}, {"out_layout", RX_ATTR_STRING, RX_NONE})
// clang-format on

#define POOL(op_name, kind, rank, layout, counts_padding, sentence)                                \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),      \
        .attrs = LAID_OUT_ATTRS(layout, counts_padding), .variant = (rank),                        \
        .axes = {RX_AXES_IMAGE, "layout"}, .infer = infer_pool, .legalize = legalize_##kind        \
    }

#define BACKWARD(forward, kind)                                                                    \
    {                                                                                              \
        .name = "grad." forward "_backward",                                                       \
        .doc = "The gradient of `nn." forward "` for its data.",                                   \
        .params = RX_PARAMS({"output_grad", RX_TAKES_TENSOR, RX_NUMBERS, RX_SAME_DTYPE},           \
                            {"data", RX_TAKES_TENSOR, RX_NUMBERS, RX_SAME_DTYPE}),                 \
        .attrs = LAID_OUT_ATTRS("NCHW", false), .variant = 2, .infer = infer_backward,             \
        .legalize = legalize_##kind                                                                \
    }

const rx_op rx_pool_ops[] = {
    {.name = "pool",
     .doc = "The maximum or mean of each window over 1 to 3 axes of data [batch, channels, ...], "
            "or the row-major place of the maximum in its image.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"mode", RX_ATTR_STRING, RX_REQUIRED, "max|average|average_padded|argmax"},
                       WINDOW_ATTRS),
     .axes = {RX_AXES_IMAGE, .channels_last = true},
     .infer = infer_pool,
     .gradient = pool_gradient,
     .primitive = &rx_primitive_pool,
     .lower = lower_pool},
    POOL("nn.max_pool1d", max, 1, "NCW", false, "The maximum of each window over one axis."),
    POOL("nn.max_pool2d", max, 2, "NCHW", false, "The maximum of each window over two axes."),
    POOL("nn.max_pool3d", max, 3, "NCDHW", false, "The maximum of each window over three axes."),
    POOL("nn.avg_pool1d", average, 1, "NCW", true, "The mean of each window over one axis."),
    POOL("nn.avg_pool2d", average, 2, "NCHW", false, "The mean of each window over two axes."),
    POOL("nn.avg_pool3d", average, 3, "NCDHW", true, "The mean of each window over three axes."),
    BACKWARD("max_pool2d", max),
    BACKWARD("avg_pool2d", average),
    {0},
};
