/* Resizing images, one axis after the other. `variant` is the spatial rank. */
#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/resample.h"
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

static const char *rounding_of(const rx_node *call) {
    if (!rx_attr_is(call, "rounding_method", ""))
        return rx_attr_string(call, "rounding_method");
    return transforms_by(call, "align_corners") ? "round" : "floor";
}

/* `roi` has all the starts and then all the ends, or one value for them all. */
static rx_node *crop_bound(rx_builder *b, const rx_node *call, int index, rx_dtype dtype) {
    const rx_attr *roi = rx_attr_of(call, "roi");
    if (!transforms_by(call, "tf_crop_and_resize"))
        return NULL;
    return rx_scalar(b, dtype, roi->count ? roi->reals[(size_t)index % roi->count] : 0);
}

static rx_node *legalize_resize(rx_builder *b, const rx_node *call) {
    rx_layout layout = layout_of(b, call);
    rx_node *x = rx_to_standard(b, call->args[0], &layout);
    bool is_nearest = rx_attr_is(call, "method", "nearest_neighbor");
    bool is_cubic = rx_attr_is(call, "method", "cubic");
    /* Which neighbour is nearest must not depend on the dtype of the data. */
    rx_dtype real = is_nearest ? RX_FLOAT32 : rx_real_dtype(x->type->dtype);
    rx_resampling how = {
        .interpolation = is_nearest ? RX_NEAREST
                         : is_cubic ? RX_CUBIC
                                    : RX_LINEAR,
        .transformation = rx_attr_string(call, "coordinate_transformation_mode"),
        .coordinate_dtype = real,
        .rounding_margin = 1e-5,
        .cubic_alpha = rx_attr_float(call, "cubic_alpha"),
        .excludes_outside = is_cubic && rx_attr_int(call, "cubic_exclude"),
        .extrapolation = rx_attr_float(call, "extrapolation_value"),
        .out_dtype = call->type->dtype,
    };
    int count = call->op->variant;
    rx_resampled_axis axes[RX_MAX_SPATIAL_RANK];
    for (int i = 0; i < count; i++) {
        axes[i] = (rx_resampled_axis){2 + i, x->type->shape[2 + i], call->args[1]->type->shape[i],
                                      .rounding = rounding_of(call)};
        axes[i].start = crop_bound(b, call, i, real);
        axes[i].end = crop_bound(b, call, count + i, real);
    }
    x = rx_resample(b, &how, axes, count, is_nearest ? x : rx_cast(b, x, real));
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
