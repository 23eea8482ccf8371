/* Pooling with a window of fixed size. `variant` is the spatial rank, or 0 for the primitive. */
#include "ops/family.h"
#include "ops/layout.h"
#include "ops/window.h"

static rx_layout layout_of(rx_builder *b, const rx_node *call, const char *name, int rank) {
    const char *standard = rx_standard_layout(b, "NC", rank);
    return call->op->variant ? rx_layout_attr(b, call, name, "layout", standard)
                             : rx_parse_layout(b, name, standard, standard);
}

static const rx_type *infer_pool(rx_builder *b, const rx_node *call) {
    if (call->op->variant == 0 && !rx_has_rank(call->args[0]->type))
        return rx_infer_like_first(b, call);
    int rank = call->op->variant ? call->op->variant : rx_spatial_rank(b, call);
    rx_check_window(b, call, rank);
    rx_check_per_axis(b, call, "pool_size", rank, 1);
    rx_layout in = layout_of(b, call, "layout", rank), out = layout_of(b, call, "out_layout", rank);
    const rx_dim *const *data = rx_standard_shape(b, call, 0, &in);
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {data ? data[0] : NULL, data ? data[1] : NULL};
    rx_window window = rx_window_of(call, rank);
    for (int axis = 0; data && axis < rank; axis++)
        shape[2 + axis] = rx_window_places(b, call, &window, axis, data[2 + axis],
                                           rx_int(b, rx_per_axis(call, "pool_size", axis)),
                                           rx_attr_bool(call, "ceil_mode"));
    return rx_laid_out_type(b, call->args[0]->type->dtype, shape, &out);
}

static rx_node *legalize_pool(rx_builder *b, const rx_node *call, const char *mode) {
    int rank = call->op->variant;
    rx_layout in = layout_of(b, call, "layout", rank), out = layout_of(b, call, "out_layout", rank);
    rx_attrs attrs = RX_WITH(
        {"mode", RX_STRING(mode)}, {"pool_size", *rx_attr_of(call, "pool_size")},
        {"strides", *rx_attr_of(call, "strides")}, {"padding", *rx_attr_of(call, "padding")},
        {"dilation", *rx_attr_of(call, "dilation")}, {"ceil_mode", *rx_attr_of(call, "ceil_mode")});
    rx_node *data = rx_to_standard(b, call->args[0], &in);
    return rx_from_standard(b, rx_emit(b, "pool", RX_ARGS(data), attrs), &out);
}

static rx_node *legalize_max(rx_builder *b, const rx_node *call) {
    return legalize_pool(b, call, "max");
}

static rx_node *legalize_average(rx_builder *b, const rx_node *call) {
    return legalize_pool(b, call,
                         rx_attr_bool(call, "count_include_pad") ? "average_padded" : "average");
}

static void run_pool(rx_launch *launch) {
    const rx_node *call = launch->call;
    rx_tensor form = rx_form_of(launch, call->type);
    rx_tensor_lay_out_channels_last(&form);
    rx_window window = rx_window_of(call, form.rank - 2);
    for (int axis = 0; axis < window.rank; axis++)
        window.size[axis] = rx_per_axis(call, "pool_size", axis);
    rx_pooling pooling = rx_attr_is(call, "mode", "max")       ? RX_POOL_MAX
                         : rx_attr_is(call, "mode", "average") ? RX_POOL_AVERAGE
                                                               : RX_POOL_AVERAGE_PADDED;
    rx_kernel_pool(launch->cpu, pooling, &window, rx_input(launch, 0), rx_output_as(launch, &form));
}

// clang-format off
#define WINDOW_ATTRS                                                                               \
    {"pool_size", RX_ATTR_INTS, RX_INTS(1)}, {"strides", RX_ATTR_INTS, RX_INTS(1)},                \
    {"padding", RX_ATTR_INTS, RX_INTS(0)}, {"dilation", RX_ATTR_INTS, RX_INTS(1)},                 \
    {"ceil_mode", RX_ATTR_BOOL, RX_FLAG(false)}
// clang-format on

#define POOL(op_name, kind, rank, layout, counts_padding, sentence)                                \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),      \
        .attrs =                                                                                   \
            RX_ATTRS(WINDOW_ATTRS, {"count_include_pad", RX_ATTR_BOOL, RX_FLAG(counts_padding)},   \
                     {"layout", RX_ATTR_STRING, RX_STRING(layout)},                                \
                     {"out_layout", RX_ATTR_STRING, RX_NONE}),                                     \
        .variant = (rank), .infer = infer_pool, .legalize = legalize_##kind                        \
    }

const rx_op rx_pool_ops[] = {
    {.name = "pool",
     .doc = "The maximum or mean of each window over 1 to 3 axes of data [batch, channels, ...].",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"mode", RX_ATTR_STRING, RX_REQUIRED, "max|average|average_padded"},
                       WINDOW_ATTRS),
     .infer = infer_pool,
     .run = run_pool},
    POOL("nn.max_pool1d", max, 1, "NCW", false, "The maximum of each window over one axis."),
    POOL("nn.max_pool2d", max, 2, "NCHW", false, "The maximum of each window over two axes."),
    POOL("nn.max_pool3d", max, 3, "NCDHW", false, "The maximum of each window over three axes."),
    POOL("nn.avg_pool1d", average, 1, "NCW", true, "The mean of each window over one axis."),
    POOL("nn.avg_pool2d", average, 2, "NCHW", false, "The mean of each window over two axes."),
    POOL("nn.avg_pool3d", average, 3, "NCDHW", true, "The mean of each window over three axes."),
    {0},
};
