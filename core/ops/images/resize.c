/* Resizing images, one axis after the other. `variant` is the spatial rank. */
#include "ops/toolkit/family.h"
#include "ops/toolkit/interpolate.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

static rx_layout layout_of(rx_builder *b, const rx_node *call) {
    return rx_layout_attr(b, call, "layout", NULL, rx_standard_layout(b, "NC", call->op->variant));
}

static const rx_type *infer_resize(rx_builder *b, const rx_node *call) {
    int rank = call->op->variant;
    const rx_type *size = call->args[1]->type;
    const rx_attr *roi = rx_attr_of(call, "roi");
    rx_check_rank(b, call, 1, rank);
    if (roi->kind != RX_ATTR_NULL && roi->count != 1 && roi->count != 2 * (size_t)rank)
        rx_fail(b, rx_at_attr(b, "roi"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `roi` must have %d starts and then %d ends, but has %zu values", rank,
                rank, roi->count);
    rx_layout layout = layout_of(b, call);
    const rx_dim *const *data = rx_standard_shape(b, call, 0, &layout);
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {data ? data[0] : NULL, data ? data[1] : NULL};
    for (int i = 0; i < size->rank; i++) {
        shape[2 + i] = size->shape[i];
        if (data)
            RX_REQUIRE(
                b, rx_cond_or(rx_cond_at_least(data[2 + i], 1), rx_cond_eq_int(size->shape[i], 0)),
                RX_CODE_SHAPE_MISMATCH, "there is nothing to resize where %s is 0",
                rx_describe_standard_extent(b, call->args[0], &layout, 2 + i));
    }
    return rx_laid_out_type(b, rx_dtype_or(call, "out_dtype", call->args[0]->type->dtype), shape,
                            &layout);
}

static bool transforms_by(const rx_node *call, const char *mode) {
    return rx_attr_is(call, "coordinate_transformation_mode", mode);
}

/* Of the output position x0, the input's extent x1 and the output's x2; a crop is x3 to x4. */
static const char *coordinate_formula(const rx_node *call) {
    if (transforms_by(call, "half_pixel"))
        return "subtract(multiply(add(x0, 0.5), divide(x1, x2)), 0.5)";
    if (transforms_by(call, "pytorch_half_pixel"))
        return "where(greater(x2, 1), subtract(multiply(add(x0, 0.5), divide(x1, x2)), 0.5), 0)";
    if (transforms_by(call, "tf_half_pixel_for_nn"))
        return "multiply(add(x0, 0.5), divide(x1, x2))";
    if (transforms_by(call, "align_corners"))
        return "multiply(x0, divide(subtract(x1, 1), maximum(subtract(x2, 1), 1)))";
    if (transforms_by(call, "asymmetric"))
        return "multiply(x0, divide(x1, x2))";
    return "last = subtract(x1, 1); along = multiply(multiply(x0, subtract(x4, x3)), last);"
           "where(greater(x2, 1), add(multiply(x3, last), divide(along, subtract(x2, 1))),"
           "multiply(multiply(0.5, add(x3, x4)), last))";
}

/* Where in the input each output position of a spatial axis lies. */
static rx_node *source_coordinates(rx_builder *b, const rx_node *call, int spatial_axis,
                                   const rx_dim *extent, rx_dtype dtype) {
    const rx_dim *size = call->args[1]->type->shape[spatial_axis];
    rx_node *operands[5] = {rx_positions(b, dtype, size)};
    size_t count = 1;
    operands[count++] = rx_dim_tensor(b, dtype, extent);
    operands[count++] = rx_dim_tensor(b, dtype, size);
    const rx_attr *roi = rx_attr_of(call, "roi");
    for (int end = 0; end < 2 && transforms_by(call, "tf_crop_and_resize"); end++) {
        int index = end * call->op->variant + spatial_axis;
        operands[count++] =
            rx_scalar(b, dtype, roi->count ? roi->reals[(size_t)index % roi->count] : 0);
    }
    return rx_formula(b, coordinate_formula(call), (rx_nodes){operands, count});
}

static const char *rounding_formula(const rx_node *call) {
    bool by_default = rx_attr_is(call, "rounding_method", "");
    if (rx_attr_is(call, "rounding_method", "round") ||
        (by_default && transforms_by(call, "align_corners")))
        return "int64(round(x0))";
    if (rx_attr_is(call, "rounding_method", "round_prefer_floor"))
        return "int64(ceil(subtract(x0, 0.5)))";
    if (rx_attr_is(call, "rounding_method", "round_prefer_ceil"))
        return "int64(floor(add(x0, 0.5)))";
    /* The margin keeps a coordinate that should be whole from going the wrong way. */
    return rx_attr_is(call, "rounding_method", "ceil") ? "int64(ceil(subtract(x0, 0.00001)))"
                                                       : "int64(floor(add(x0, 0.00001)))";
}

static void exclude_outside(rx_builder *b, rx_axis_taps *taps, const rx_dim *extent) {
    rx_node *sum = NULL;
    for (int i = 0; i < taps->count; i++) {
        taps->weights[i] =
            rx_formula(b, "where(x1, 0, x0)",
                       RX_ARGS(taps->weights[i], rx_is_outside(b, taps->positions[i], extent)));
        sum = sum ? rx_binary(b, "add", sum, taps->weights[i]) : taps->weights[i];
    }
    for (int i = 0; i < taps->count; i++)
        taps->weights[i] = rx_binary(b, "divide", taps->weights[i], sum);
}

static rx_node *interpolate(rx_builder *b, const rx_node *call, rx_node *x, int axis, rx_node *at) {
    bool is_cubic = rx_attr_is(call, "method", "cubic");
    rx_axis_taps taps =
        is_cubic ? rx_cubic_taps(b, at, rx_attr_float(call, "cubic_alpha")) : rx_linear_taps(b, at);
    if (is_cubic && rx_attr_int(call, "cubic_exclude"))
        exclude_outside(b, &taps, x->type->shape[axis]);
    rx_node *sum = NULL;
    for (int i = 0; i < taps.count; i++) {
        rx_node *term = rx_take_clamped(b, x, rx_cast(b, taps.positions[i], RX_INT64), axis);
        term =
            rx_binary(b, "multiply", term, rx_along_axis(b, taps.weights[i], axis, x->type->rank));
        sum = sum ? rx_binary(b, "add", sum, term) : term;
    }
    return sum;
}

static rx_node *legalize_resize(rx_builder *b, const rx_node *call) {
    rx_layout layout = layout_of(b, call);
    rx_node *x = rx_to_standard(b, call->args[0], &layout), *outside = NULL;
    const rx_type *data = x->type;
    bool is_nearest = rx_attr_is(call, "method", "nearest_neighbor");
    /* Which neighbour is nearest must not depend on the dtype of the data. */
    rx_dtype real = is_nearest ? RX_FLOAT32 : rx_real_dtype(data->dtype);
    x = is_nearest ? x : rx_cast(b, x, real);
    /* The innermost axis is the slowest to gather, so it goes while an enlarged image is small. */
    for (int axis = data->rank - 1; axis >= 2; axis--) {
        rx_node *at = source_coordinates(b, call, axis - 2, data->shape[axis], real);
        x = is_nearest
                ? rx_take_clamped(b, x, rx_formula(b, rounding_formula(call), RX_ARGS(at)), axis)
                : interpolate(b, call, x, axis, at);
        if (transforms_by(call, "tf_crop_and_resize")) {
            at = rx_along_axis(b, rx_is_outside(b, at, data->shape[axis]), axis, data->rank);
            outside = outside ? rx_binary(b, "logical_or", outside, at) : at;
        }
    }
    x = rx_cast(b, x, call->type->dtype);
    if (outside)
        x = rx_where(b, outside,
                     rx_scalar(b, x->type->dtype, rx_attr_float(call, "extrapolation_value")), x);
    return rx_from_standard(b, x, &layout);
}

#define TRANSFORMATIONS                                                                            \
    "half_pixel|align_corners|asymmetric|pytorch_half_pixel|tf_half_pixel_for_nn|"                 \
    "tf_crop_and_resize"
#define ROUNDINGS "round|floor|ceil|round_prefer_floor|round_prefer_ceil|"

#define RESIZE(op_name, rank, layout, rounding, sentence)                                          \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"size", RX_TAKES_SHAPE}),                  \
        .attrs = RX_ATTRS(                                                                         \
            {"roi", RX_ATTR_FLOATS, RX_NONE}, {"layout", RX_ATTR_STRING, RX_STRING(layout)},       \
            {"method", RX_ATTR_STRING, RX_STRING("linear"), "nearest_neighbor|linear|cubic"},      \
            {"coordinate_transformation_mode", RX_ATTR_STRING, RX_STRING("half_pixel"),            \
             TRANSFORMATIONS},                                                                     \
            {"rounding_method", RX_ATTR_STRING, RX_STRING(rounding), ROUNDINGS},                   \
            {"cubic_alpha", RX_ATTR_FLOAT, RX_FLOAT(-0.75)},                                       \
            {"cubic_exclude", RX_ATTR_INT, RX_INT(0)},                                             \
            {"extrapolation_value", RX_ATTR_FLOAT, RX_FLOAT(0)},                                   \
            {"out_dtype", RX_ATTR_DTYPE, RX_NONE}),                                                \
        .variant = (rank), .axes = {RX_AXES_IMAGE, "layout"}, .infer = infer_resize,               \
        .legalize = legalize_resize                                                                \
    }

const rx_op rx_resize_ops[] = {
    RESIZE("image.resize2d", 2, "NCHW", "round", "Resamples the height and width to `size`."),
    RESIZE("image.resize3d", 3, "NCDHW", "", "Resamples the depth, height and width to `size`."),
    {0},
};
