/* Resize and Upsample. Interpolation is separable, so each axis is resized by itself: every output
 * position gathers a few neighbours and weighs them. */
#include <math.h>

#include "formats/onnx/converters/interpolation.h"

typedef enum coordinate_mode {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL_FOR_NN,
    TF_CROP_AND_RESIZE,
} coordinate_mode;

typedef enum rounding { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } rounding;

/* Up to this many taps are gathered one by one, which lets their sum be one pass. */
enum { MOST_UNROLLED_TAPS = 4 };
/* A scale that is a multiple of one over this gives a symbolic extent exactly. */
enum { SCALE_DENOMINATOR = 1024 };

typedef struct resizing {
    onnx_interpolation interpolation;
    coordinate_mode coordinates;
    rounding rounding;
    bool legacy; /* before opset 11 */
    bool antialias, exclude_outside;
    double cubic_coefficient, extrapolation;
    rx_node *roi; /* the starts of the resized axes, then their ends */
} resizing;

typedef struct resized_axis {
    int axis;
    const rx_dim *from, *to;
    double scale; /* 0 where it is just `to / from` */
    int64_t roi_start, roi_end;
} resized_axis;

static rx_node *real_dim(rx_builder *b, const rx_dim *dim, rx_dtype dtype) {
    return rx_cast(b, rx_dim_tensor(b, RX_INT64, dim), dtype);
}

static rx_node *scale_of(rx_builder *b, const resized_axis *a, rx_dtype dtype) {
    if (a->scale != 0)
        return rx_scalar(b, dtype, a->scale);
    return rx_onnx_binary_dim(b, "divide", real_dim(b, a->to, dtype), a->from);
}

/* Where in the input each output position lies. A scale's `length` need not be a whole number. */
static rx_node *source_coordinates(rx_builder *b, const resizing *how, const resized_axis *a,
                                   rx_dtype dtype) {
    rx_node *at = rx_cast(b, rx_iota(b, a->to), dtype), *scale = scale_of(b, a, dtype);
    rx_node *from = real_dim(b, a->from, dtype), *to = real_dim(b, a->to, dtype);
    rx_node *length = a->scale != 0 ? rx_binary(b, "multiply", from, scale) : to;
    rx_node *half = rx_scalar(b, dtype, 0.5), *one = rx_scalar(b, dtype, 1);
    switch (how->coordinates) {
    case ASYMMETRIC:
        return rx_binary(b, "divide", at, scale);
    case TF_HALF_PIXEL_FOR_NN:
        return rx_map(b, "divide(add(x0, x1), x2)", RX_ARGS(at, half, scale));
    case ALIGN_CORNERS:
        return rx_map(
            b,
            "where(greater(x2, x3), divide(multiply(x0, subtract(x1, x3)), subtract(x2, x3)), x0)",
            RX_ARGS(at, from, to, one));
    case TF_CROP_AND_RESIZE: {
        rx_node *start = rx_cast(b, rx_onnx_select(b, how->roi, 0, a->roi_start), dtype);
        rx_node *end = rx_cast(b, rx_onnx_select(b, how->roi, 0, a->roi_end), dtype);
        rx_node *share = rx_map(b, "where(greater(x1, x2), divide(x0, subtract(x1, x2)), x3)",
                                RX_ARGS(at, to, one, half));
        return rx_map(b, "multiply(add(x1, multiply(x0, subtract(x2, x1))), subtract(x3, x4))",
                      RX_ARGS(share, start, end, from, one));
    }
    default:
        break;
    }
    rx_node *centered =
        rx_map(b, "subtract(divide(add(x0, x1), x2), x1)", RX_ARGS(at, half, scale));
    if (how->coordinates == PYTORCH_HALF_PIXEL)
        return rx_map(b, "where(greater(x1, x2), x0, x3)", RX_ARGS(centered, to, one, at));
    if (how->coordinates == HALF_PIXEL_SYMMETRIC)
        return rx_map(b, "add(x0, multiply(multiply(x1, x2), subtract(x3, divide(x4, x5))))",
                      RX_ARGS(centered, from, half, one, to, length));
    return centered;
}

static rx_node *clamped_indices(rx_builder *b, rx_node *positions, const rx_dim *extent) {
    rx_node *indices = rx_binary_scalar(b, "maximum", rx_cast(b, positions, RX_INT64), 0);
    return rx_onnx_binary_dim(b, "minimum", indices, rx_dim_add_int(extent, -1));
}

static rx_node *take_nearest(rx_builder *b, const resizing *how, const resized_axis *a, rx_node *x,
                             rx_node *coordinates) {
    rounding rule = how->legacy && a->scale < 1 ? CEIL : how->rounding;
    rx_node *shifted = rx_binary_scalar(b, "add", coordinates,
                                        rule == PREFER_FLOOR  ? -0.5
                                        : rule == PREFER_CEIL ? 0.5
                                                              : 0);
    rx_node *nearest =
        rx_unary(b, rule == PREFER_FLOOR || rule == CEIL ? "ceil" : "floor", shifted);
    return rx_onnx_take(b, x, clamped_indices(b, nearest, a->from), a->axis);
}

/* `indices` and `weights` are [taps, positions]. */
static rx_node *weighted_sum(rx_builder *b, rx_node *x, int axis, rx_node *indices,
                             rx_node *weights) {
    int rank = x->type->rank;
    const rx_dim *taps = indices->type->shape[0];
    if (!rx_dim_is_int(taps) || taps->value > MOST_UNROLLED_TAPS) {
        rx_node *values = rx_onnx_take(b, x, indices, axis);
        for (int i = axis + 1; i < rank; i++)
            weights = rx_insert_axis(b, weights, weights->type->rank);
        rx_node *terms = rx_binary(b, "multiply", values, weights);
        return rx_reduce(b, "sum", terms, rx_axis_range(axis, axis + 1), false);
    }
    rx_node *sum = NULL;
    for (int64_t tap = 0; tap < taps->value; tap++) {
        rx_node *values = rx_onnx_take(b, x, rx_onnx_select(b, indices, 0, tap), axis);
        rx_node *weight = rx_along_axis(b, rx_onnx_select(b, weights, 0, tap), axis, rank);
        rx_node *term = rx_binary(b, "multiply", values, weight);
        sum = sum ? rx_binary(b, "add", sum, term) : term;
    }
    return sum;
}

static rx_node *interpolate(rx_builder *b, const resizing *how, const resized_axis *a, rx_node *x,
                            rx_node *coordinates) {
    const rx_dim *reach = rx_int(b, rx_onnx_reach(how->interpolation));
    rx_node *squeeze = NULL;
    if (how->antialias) {
        /* Shrinking by a factor widens the filter by that factor. */
        squeeze = rx_binary_scalar(b, "minimum", scale_of(b, a, RX_FLOAT64), 1);
        rx_node *widened =
            ONNX_FORMULA(b, "int64(ceil(divide(x1, x0)))", squeeze, (double)reach->value);
        reach = rx_dim_min(rx_dim_max(rx_onnx_integer(b, widened), reach),
                           rx_dim_mul(rx_dim_add_int(a->from, 1), reach));
    }
    rx_node *positions = rx_onnx_neighbours(b, coordinates, reach);
    rx_node *distances = rx_binary(b, "subtract", positions, coordinates);
    if (squeeze)
        distances = rx_binary(b, "multiply", distances, squeeze);
    rx_node *weights = rx_onnx_weigh(b, how->interpolation, how->cubic_coefficient, distances);
    if (how->exclude_outside)
        weights = rx_onnx_mask_outside(b, weights, positions, a->from);
    if (how->exclude_outside || how->antialias)
        weights = rx_binary(b, "divide", weights,
                            rx_reduce(b, "sum", weights, rx_axis_range(0, 1), true));
    weights = rx_cast(b, weights, x->type->dtype);
    return weighted_sum(b, x, a->axis, clamped_indices(b, positions, a->from), weights);
}

static rx_node *resize_axes(rx_builder *b, const resizing *how, const resized_axis *axes, int count,
                            rx_node *x) {
    rx_dtype dtype = x->type->dtype;
    bool nearest = how->interpolation == ONNX_NEAREST;
    bool crops = how->coordinates == TF_CROP_AND_RESIZE;
    rx_node *y = nearest ? x : rx_onnx_as_real(b, x), *outside = NULL;
    /* The last axis goes first, while the tensor is small: its gather is the slowest. */
    for (int i = count - 1; i >= 0; i--) {
        const resized_axis *a = &axes[i];
        if (!crops && a->from == a->to && (a->scale == 0 || a->scale == 1))
            continue;
        /* In float32, a position that lies on a pixel by the scale's intent also rounds to it. */
        rx_node *coordinates = source_coordinates(b, how, a, nearest ? RX_FLOAT32 : RX_FLOAT64);
        y = nearest ? take_nearest(b, how, a, y, coordinates)
                    : interpolate(b, how, a, y, coordinates);
        if (!crops)
            continue;
        rx_node *beyond = rx_unary(b, "logical_not", rx_onnx_is_inside(b, coordinates, a->from));
        beyond = rx_along_axis(b, beyond, a->axis, x->type->rank);
        outside = outside ? rx_binary(b, "logical_or", outside, beyond) : beyond;
    }
    if (outside)
        y = rx_where(b, outside, rx_scalar(b, y->type->dtype, how->extrapolation), y);
    if (!nearest && !rx_dtype_is(dtype, RX_FLOATS))
        y = rx_unary(b, "round", y);
    return rx_cast(b, y, dtype);
}

static const rx_dim *scaled_extent(rx_builder *b, const rx_dim *extent, double scale) {
    if (!(scale > 0 && scale < 0x1p31))
        rx_fail(b, NULL, RX_CODE_INVALID_ARGUMENT, "a scale must be positive and finite, not %g",
                scale);
    double numerator = scale * SCALE_DENOMINATOR;
    if (numerator == floor(numerator))
        return rx_dim_floor_div_int(rx_dim_mul_int(extent, (int64_t)numerator), SCALE_DENOMINATOR);
    rx_node *product =
        ONNX_FORMULA(b, "int64(multiply(x0, x1))", real_dim(b, extent, RX_FLOAT32), scale);
    return rx_onnx_name_extent(b, rx_dim_max(rx_onnx_integer(b, product), rx_int(b, 0)));
}

static void check_item_count(rx_builder *b, const char *operand, size_t given, int wanted) {
    if (given != (size_t)wanted)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "`%s` must have %d items, not %zu", operand,
                wanted, given);
}

static void apply_scales(rx_builder *b, onnx_floats scales, resized_axis *axes, int count) {
    check_item_count(b, "scales", scales.count, count);
    for (int i = 0; i < count; i++) {
        axes[i].scale = scales.items[i];
        axes[i].to = scaled_extent(b, axes[i].from, scales.items[i]);
    }
}

static void apply_sizes(rx_builder *b, onnx_call *call, resized_axis *axes, int count) {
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

static resizing read_resizing(onnx_call *call, bool legacy) {
    resizing how = {.interpolation = rx_onnx_interpolation(call, "nearest"),
                    .coordinates = ASYMMETRIC,
                    .rounding = FLOOR,
                    .legacy = legacy,
                    .antialias = rx_onnx_flag(call, "antialias", false),
                    .exclude_outside = rx_onnx_flag(call, "exclude_outside", false),
                    .cubic_coefficient = rx_onnx_float(call, "cubic_coeff_a", -0.75),
                    .extrapolation = rx_onnx_float(call, "extrapolation_value", 0)};
    if (legacy)
        return how;
    how.rounding = (rounding)rx_onnx_choice(call, "nearest_mode",
                                            "round_prefer_floor|round_prefer_ceil|floor|ceil");
    how.coordinates = (coordinate_mode)rx_onnx_choice(
        call, "coordinate_transformation_mode",
        "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
        "tf_half_pixel_for_nn|tf_crop_and_resize");
    if (how.coordinates == TF_CROP_AND_RESIZE)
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
    resized_axis axes[RX_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        int axis = given_axes.count > 0 ? listed[i] : i;
        axes[i] = (resized_axis){axis, x->type->shape[axis], .roi_start = i, .roi_end = count + i};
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
