/* Resize and Upsample. */
#include <math.h>

#include "formats/onnx/converters/shared.h"
#include "ops/toolkit/resample.h"

/* A scale that is a multiple of one over this gives a symbolic extent exactly. */
enum { SCALE_DENOMINATOR = 1024 };

typedef struct resizing {
    rx_resampling resampling;
    const char *rounding;
    bool legacy; /* before opset 11 */
    bool antialias;
    rx_node *roi; /* the starts of the resized axes, then their ends */
} resizing;

/* How many taps on each side the filter has once it is widened. */
static const rx_dim *widened_reach(rx_builder *b, rx_interpolation interpolation,
                                   const rx_resampled_axis *a) {
    int plain = interpolation == RX_CUBIC ? 2 : 1;
    rx_node *scale = rx_axis_scale(b, a, RX_FLOAT64);
    rx_node *widened = rx_formula(b, "int64(ceil(plain / min(scale, 1)))", RX_NAMED(scale, plain));
    return rx_dim_min(rx_dim_max(rx_onnx_integer(b, widened), rx_int(b, plain)),
                      rx_dim_mul_int(rx_dim_add_int(a->from, 1), plain));
}

static rx_node *resize_axes(rx_builder *b, const resizing *how, rx_resampled_axis *axes, int count,
                            rx_node *x) {
    rx_resampling resampling = how->resampling;
    bool nearest = resampling.interpolation == RX_NEAREST;
    /* In float32, a position that lies on a pixel by the scale's intent also rounds to it. */
    rx_dtype real = nearest ? RX_FLOAT32 : RX_FLOAT64;
    int changed = 0;
    for (int i = 0; i < count; i++) {
        rx_resampled_axis a = axes[i];
        if (!how->roi && a.from == a.to && (a.scale == 0 || a.scale == 1))
            continue;
        a.rounding = how->legacy && a.scale < 1 ? "ceil" : how->rounding;
        if (how->roi) {
            a.start = rx_cast(b, rx_onnx_select(b, how->roi, 0, i), real);
            a.end = rx_cast(b, rx_onnx_select(b, how->roi, 0, count + i), real);
        }
        if (how->antialias && !nearest)
            a.reach = widened_reach(b, resampling.interpolation, &a);
        axes[changed++] = a;
    }
    rx_node *y = nearest ? x : rx_onnx_as_real(b, x);
    resampling.coordinate_dtype = real;
    resampling.out_dtype = y->type->dtype;
    y = rx_resample(b, &resampling, axes, changed, y);
    if (!nearest && !rx_dtype_is(x->type->dtype, RX_FLOATS))
        y = rx_unary(b, "round", y);
    return rx_cast(b, y, x->type->dtype);
}

static const rx_dim *scaled_extent(rx_builder *b, const rx_dim *extent, double scale) {
    if (!(scale > 0 && scale < 0x1p31))
        rx_fail(b, NULL, RX_CODE_INVALID_ARGUMENT, "a scale must be positive and finite, not %g",
                scale);
    double numerator = scale * SCALE_DENOMINATOR;
    if (numerator == floor(numerator))
        return rx_dim_floor_div_int(rx_dim_mul_int(extent, (int64_t)numerator), SCALE_DENOMINATOR);
    rx_node *from = rx_dim_tensor(b, RX_FLOAT32, extent);
    rx_node *product = rx_formula(b, "int64(from * scale)", RX_NAMED(from, scale));
    return rx_onnx_name_extent(b, rx_dim_max(rx_onnx_integer(b, product), rx_int(b, 0)));
}

static void check_item_count(rx_builder *b, const char *operand, size_t given, int wanted) {
    if (given != (size_t)wanted)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "`%s` must have %d items, not %zu", operand,
                wanted, given);
}

static void apply_scales(rx_builder *b, onnx_floats scales, rx_resampled_axis *axes, int count) {
    check_item_count(b, "scales", scales.count, count);
    for (int i = 0; i < count; i++) {
        axes[i].scale = scales.items[i];
        axes[i].to = scaled_extent(b, axes[i].from, scales.items[i]);
    }
}

static void apply_sizes(rx_builder *b, onnx_call *call, rx_resampled_axis *axes, int count) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy = rx_onnx_choice(call, "keep_aspect_ratio_policy", "stretch|not_larger|not_smaller");
    onnx_dims sizes = rx_onnx_extents(call, 3);
    check_item_count(b, "sizes", (size_t)sizes.count, count);
    double scale = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; policy != STRETCH && i < count; i++) {
        double ratio = (double)rx_onnx_known_dim(call, sizes.items[i]) /
                       (double)rx_onnx_known_dim(call, axes[i].from);
        scale = policy == NOT_LARGER ? fmin(scale, ratio) : fmax(scale, ratio);
    }
    for (int i = 0; i < count; i++) {
        if (policy == STRETCH) {
            axes[i].to = rx_onnx_name_extent(b, sizes.items[i]);
            continue;
        }
        int64_t extent;
        rx_store_double(RX_INT64, &extent, scale * (double)axes[i].from->value + 0.5);
        axes[i].scale = scale;
        axes[i].to = rx_int(b, extent);
    }
}

/* Before opset 13, an operand that is not used must still be given, as an empty tensor. */
static bool has_items(onnx_call *call, size_t index) {
    const rx_node *operand = rx_onnx_optional(call, index);
    return operand && rx_onnx_known_dim(call, rx_type_count(call->b->dims, operand->type)) > 0;
}

/* A string attribute that must be one of `choices`, of which `first` is the default. */
static const char *chosen(onnx_call *call, const char *name, const char *first,
                          const char *choices) {
    return rx_onnx_choice(call, name, choices) > 0 ? rx_onnx_string(call, name, "") : first;
}

static resizing read_resizing(onnx_call *call, bool legacy) {
    resizing how = {
        .resampling = {.interpolation = rx_onnx_interpolation(call, RX_NEAREST),
                       .transformation = "asymmetric",
                       .divides_by_scale = true,
                       .cubic_alpha = rx_onnx_float(call, "cubic_coeff_a", -0.75),
                       .excludes_outside = rx_onnx_flag(call, "exclude_outside", false),
                       .extrapolation = rx_onnx_float(call, "extrapolation_value", 0)},
        .rounding = "floor",
        .legacy = legacy,
        .antialias = rx_onnx_flag(call, "antialias", false),
    };
    if (legacy)
        return how;
    how.rounding = chosen(call, "nearest_mode", "round_prefer_floor",
                          "round_prefer_floor|round_prefer_ceil|floor|ceil");
    how.resampling.transformation =
        chosen(call, "coordinate_transformation_mode", "half_pixel",
               "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
               "tf_half_pixel_for_nn|tf_crop_and_resize");
    if (strcmp(how.resampling.transformation, "tf_crop_and_resize") == 0)
        how.roi = rx_onnx_ranked(call, 1, 1, 1);
    else
        rx_onnx_ignore_input(call, 1);
    ONNX_IGNORE(call, "keep_aspect_ratio_policy"); /* it applies only to `sizes` */
    return how;
}

static onnx_floats legacy_scales(onnx_call *call) {
    if (rx_onnx_optional(call, 1))
        return rx_onnx_known_floats(call, 1);
    if (!rx_onnx_has(call, "height_scale"))
        return rx_onnx_floats(call, "scales");
    double scales[] = {1, 1, rx_onnx_float(call, "height_scale", 1),
                       rx_onnx_float(call, "width_scale", 1)};
    return (onnx_floats){RX_COPY_ARRAY(call->b->arena, double, scales, 4), 4};
}

static rx_node *convert_resize(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int rank = x->type->rank, listed[RX_MAX_RANK];
    rx_onnx_expect(call, x->type->dtype, rank);
    resizing how = read_resizing(call, call->opset < 11 || rx_onnx_is_variant(call, "legacy"));
    onnx_ints given_axes = rx_onnx_ints(call, "axes");
    rx_check_axes(b, "axes", given_axes.items, given_axes.count, rank, listed);
    int count = given_axes.count > 0 ? (int)given_axes.count : rank;
    rx_resampled_axis axes[RX_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        int axis = given_axes.count > 0 ? listed[i] : i;
        axes[i] = (rx_resampled_axis){axis, x->type->shape[axis]};
    }
    if (how.roi)
        rx_check_extent(b, how.roi, 0, rx_int(b, 2 * (int64_t)count),
                        "a start and an end for each axis");
    if (how.legacy)
        apply_scales(b, legacy_scales(call), axes, count);
    else if (has_items(call, 2) == has_items(call, 3))
        rx_fail(b, NULL, RX_CODE_ARGUMENT_COUNT, "needs either `scales` or `sizes`, and not both");
    else if (has_items(call, 2))
        apply_scales(b, rx_onnx_known_floats(call, 2), axes, count);
    else
        apply_sizes(b, call, axes, count);
    return resize_axes(b, &how, axes, count, x);
}

static const onnx_converter converters[] = {
    {"Resize", 1, 4, convert_resize},
    {"Upsample", 1, 2, convert_resize, "legacy"},
    {0},
};

const onnx_family rx_onnx_resize = {converters};
