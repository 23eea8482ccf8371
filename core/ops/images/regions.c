/* Pooling over regions of interest. `variant` is 1 for the transpose, which spreads bins. */
#include <math.h>

#include "kernels/images/detection.h"
#include "ops/shapes/pad.h"
#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

static void check_regions(rx_builder *b, const rx_node *call) {
    rx_check_per_axis(b, call, "pooled_size", 2, 1);
    rx_check_rank(b, call, RX_REGIONS_DATA, 4);
    rx_check_rank(b, call, RX_REGIONS_BOXES, 2);
    if (rx_has_rank(call->args[RX_REGIONS_BOXES]->type))
        rx_check_extent(b, call->args[RX_REGIONS_BOXES], 1, rx_int(b, 5),
                        "for the image, left, top, right and bottom of a region");
}

static void check_sample_ratio(rx_builder *b, const rx_node *call) {
    if (rx_attr_int(call, "sample_ratio") > RX_MAX_REGION_SAMPLES)
        rx_fail(b, rx_at_attr(b, "sample_ratio"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `sample_ratio` must be at most %d, not %" PRId64, RX_MAX_REGION_SAMPLES,
                rx_attr_int(call, "sample_ratio"));
}

static const rx_type *pooled_type(rx_builder *b, const rx_node *call, const char *layout_name) {
    check_regions(b, call);
    rx_layout layout = rx_parse_layout(b, "layout", layout_name, "NCHW");
    const rx_type *rois = call->args[RX_REGIONS_BOXES]->type;
    const rx_dim *const *data = rx_standard_shape(b, call, RX_REGIONS_DATA, &layout);
    const rx_dim *shape[] = {rx_has_rank(rois) ? rois->shape[0] : NULL, data ? data[1] : NULL,
                             rx_int(b, rx_per_axis(call, "pooled_size", 0)),
                             rx_int(b, rx_per_axis(call, "pooled_size", 1))};
    return rx_laid_out_type(b, call->args[RX_REGIONS_DATA]->type->dtype, shape, &layout);
}

static const rx_type *infer_pool_regions(rx_builder *b, const rx_node *call) {
    check_sample_ratio(b, call);
    const rx_type *result = pooled_type(b, call, "NCHW");
    const rx_node *data = call->args[RX_REGIONS_DATA], *guide = rx_arg(call, RX_REGIONS_GUIDE);
    if (guide)
        rx_check_rank(b, call, RX_REGIONS_GUIDE, 4);
    for (int axis = 0; guide && rx_has_rank(data->type) && axis < guide->type->rank; axis++)
        rx_same_extent(b, guide, axis, data, axis);
    return result;
}

static const rx_type *infer_spread_regions(rx_builder *b, const rx_node *call) {
    const rx_node *bins = call->args[RX_REGIONS_DATA], *rois = call->args[RX_REGIONS_BOXES],
                  *guide = call->args[RX_REGIONS_GUIDE];
    check_sample_ratio(b, call);
    check_regions(b, call);
    rx_check_rank(b, call, RX_REGIONS_GUIDE, 4);
    if (rx_has_rank(bins->type) && rx_has_rank(rois->type) && rx_has_rank(guide->type)) {
        rx_same_extent(b, bins, 0, rois, 0);
        rx_same_extent(b, bins, 1, guide, 1);
        for (int i = 0; i < 2; i++)
            rx_check_extent(b, bins, 2 + i, rx_int(b, rx_per_axis(call, "pooled_size", i)),
                            "as `pooled_size` says");
    }
    return rx_type_like(b->arena, guide->type, bins->type->dtype);
}

static void lower_regions(const rx_node *call, void *params) {
    rx_regions *how = params;
    how->mode = rx_attr_is(call, "mode", "avg")   ? RX_REGION_AVERAGE
                : rx_attr_is(call, "mode", "max") ? RX_REGION_MAX
                                                  : RX_REGION_MAX_PIXEL;
    how->scale = rx_attr_float(call, "spatial_scale");
    how->samples = rx_attr_int(call, "sample_ratio");
    how->aligned = rx_attr_bool(call, "aligned");
}

/* ---- The gradient ---- */

/* That for the boxes visits every sample. Its tensors broadcast to these axes, of which BINS and
 * SAMPLES are two each: down, then across. */
enum { REGIONS, BINS, SAMPLES = BINS + 2, CHANNELS = SAMPLES + 2, GRID_RANK };

/* The samples along one axis of the image, as kernels/images/regions.c places them. */
typedef struct samples {
    const rx_dim *most; /* in any bin */
    rx_node *count;     /* in this bin; at least 1 */
    rx_node *exists;    /* it is one of those */
    rx_node *near;      /* it exists, and is not so far outside the image that it counts as 0 */
    rx_node *moves;     /* it is not held at the border */
    rx_node *pull;      /* how much of a move of the box's far edge it makes */
    rx_node *pixels[2]; /* int64: before and after it */
    rx_node *fraction;  /* of the way between them */
} samples;

static rx_node *box_column(rx_builder *b, const rx_node *call, int column) {
    rx_node *boxes = call->args[RX_REGIONS_BOXES];
    boxes = rx_cast(b, boxes, boxes->type->dtype == RX_FLOAT64 ? RX_FLOAT64 : RX_FLOAT32);
    return rx_along_axis(b, rx_pick(b, boxes, 1, column), REGIONS, GRID_RANK);
}

static rx_node *grid_positions(rx_builder *b, rx_dtype dtype, const rx_dim *count, int axis) {
    return rx_along_axis(b, rx_positions(b, dtype, count), axis, GRID_RANK);
}

/* Sets `most`, `count` and `exists`. Returns how far along its box each sample lies, from 0 to 1.
 */
static rx_node *spread_samples(rx_builder *b, const rx_node *call, int axis, rx_node *length,
                               samples *out) {
    rx_dtype dtype = length->type->dtype;
    int64_t bins = rx_per_axis(call, "pooled_size", axis),
            asked = rx_attr_int(call, "sample_ratio");
    rx_node *count = rx_scalar_int(b, dtype, asked);
    out->most = rx_int(b, asked);
    if (asked <= 0) {
        size_t one;
        count = rx_unary(b, "ceil", rx_binary_scalar(b, "divide", length, (double)bins));
        rx_node *most = rx_cast(b, rx_unary(b, "max", count), RX_INT64);
        out->most = rx_dim_max(rx_read_dims(b, most, &one)[0], rx_int(b, 1));
    }
    rx_node *number = grid_positions(b, dtype, out->most, SAMPLES + axis);
    out->exists = rx_binary(b, "less", number, count);
    out->count = rx_binary_scalar(b, "maximum", count, 1);
    rx_node *bin = grid_positions(b, dtype, rx_int(b, bins), BINS + axis);
    rx_node *along =
        rx_formula(b, "bin + (number + 0.5) / count", RX_NAMED(number, out->count, bin));
    return rx_binary_scalar(b, "divide", along, (double)bins);
}

static samples place_samples(rx_builder *b, const rx_node *call, int axis, const rx_type *images) {
    double scale = rx_attr_float(call, "spatial_scale");
    rx_node *low = rx_binary_scalar(b, "multiply", box_column(b, call, 2 - axis), scale);
    rx_node *high = rx_binary_scalar(b, "multiply", box_column(b, call, 4 - axis), scale);
    rx_node *given = rx_binary(b, "subtract", high, low);
    /* A box that is not finite gets no gradient, as if it lay outside the image. */
    low = rx_formula(b, "where(isfinite(given), low, -4)", RX_NAMED(low, given));
    given = rx_formula(b, "where(isfinite(given), given, 0)", RX_NAMED(given));
    rx_node *length =
        rx_attr_bool(call, "aligned") ? given : rx_binary_scalar(b, "maximum", given, 1);

    samples placed = {0};
    rx_node *along = spread_samples(b, call, axis, length, &placed);
    placed.pull = rx_formula(b, "where(length == given, along, 0)", RX_NAMED(along, length, given));
    rx_node *at = rx_formula(b, "low + along * length", RX_NAMED(low, along, length));
    rx_node *last = rx_dim_tensor(b, at->type->dtype, rx_dim_add_int(images->shape[2 + axis], -1));
    placed.near =
        rx_formula(b, "exists and at >= -1 and at <= last + 1", RX_NAMED(at, last, placed.exists));
    placed.moves = rx_formula(b, "at >= 0 and at < last", RX_NAMED(at, last));
    at = rx_formula(b, "max(min(at, last), 0)", RX_NAMED(at, last));
    placed.pixels[0] = rx_formula(b, "int64(at)", RX_NAMED(at));
    placed.pixels[1] = rx_formula(b, "int64(min(floor(at) + 1, last))", RX_NAMED(at, last));
    placed.fraction = rx_cast(b, rx_formula(b, "at - floor(at)", RX_NAMED(at)), images->dtype);
    return placed;
}

/* The four pixels around each sample, by row and then column. */
typedef struct surroundings {
    rx_node *at[2][2];
} surroundings;

static surroundings surroundings_in(rx_builder *b, const rx_node *call, rx_node *images,
                                    const samples *along) {
    const rx_dim *const *shape = images->type->shape;
    /* A spare row lets there be something to take from an empty image. */
    rx_node *pixels = rx_as_matrix(b, rx_move_axis(b, images, 1, 3));
    pixels = rx_pad_axis(b, pixels, 0, rx_int(b, 0), rx_int(b, 1), "constant",
                         rx_scalar(b, images->type->dtype, 0));
    rx_node *image = rx_cast(b, box_column(b, call, 0), RX_INT64);
    rx_node *height = rx_dim_tensor(b, RX_INT64, shape[2]);
    rx_node *width = rx_dim_tensor(b, RX_INT64, shape[3]);
    surroundings found;
    for (int row = 0; row < 2; row++) {
        for (int column = 0; column < 2; column++) {
            rx_node *y = along[0].pixels[row];
            rx_node *x = along[1].pixels[column];
            rx_node *index = rx_formula(b, "(image * height + y) * width + x",
                                        RX_NAMED(image, height, y, width, x));
            found.at[row][column] =
                rx_take_clamped(b, pixels, rx_remove_axis(b, index, CHANNELS), 0);
        }
    }
    return found;
}

static rx_node *between(rx_builder *b, rx_node *first, rx_node *second, const samples *along) {
    return rx_formula(b, "first + (second - first) * fraction",
                      RX_NAMED(first, second, along->fraction));
}

/* Interpolated along the other axis, in the row or column `side` of `axis`. */
static rx_node *value_on_side(rx_builder *b, const surroundings *around, const samples *along,
                              int axis, int side) {
    if (axis == 0)
        return between(b, around->at[side][0], around->at[side][1], &along[1]);
    return between(b, around->at[0][side], around->at[1][side], &along[0]);
}

/* Whether each sample of `guide` is the largest of its bin. */
static rx_node *is_winner(rx_builder *b, const surroundings *guide, const samples *along,
                          rx_node *near) {
    rx_node *above = value_on_side(b, guide, along, 0, 0);
    rx_node *value = between(b, above, value_on_side(b, guide, along, 0, 1), &along[0]);
    rx_node *exists = rx_binary(b, "logical_and", along[0].exists, along[1].exists);
    rx_node *absent = rx_scalar(b, value->type->dtype, -INFINITY);
    value = rx_formula(b, "where(exists, where(near, value, 0), absent)",
                       RX_NAMED(value, near, exists, absent));
    rx_type *merged = rx_type_copy(b->arena, value->type);
    merged->shape[SAMPLES] = rx_dim_mul(along[0].most, along[1].most);
    merged->shape[SAMPLES + 1] = rx_int(b, 1);
    rx_node *winner = rx_emit(b, "argmax", RX_ARGS(rx_reshape(b, value, GRID_RANK, merged->shape)),
                              RX_WITH({"axis", RX_INT(SAMPLES)}, {"keepdims", RX_FLAG(true)}));
    rx_node *numbers = rx_reshape(b, rx_iota(b, merged->shape[SAMPLES]), 3,
                                  (const rx_dim *[]){along[0].most, along[1].most, rx_int(b, 1)});
    return rx_binary(b, "equal", winner, numbers);
}

/* How much each sample counts in the sum of `bins` times the pooled images. */
static rx_node *sample_weights(rx_builder *b, const rx_node *call, rx_node *bins, rx_node *guide,
                               const samples *along, rx_node *near) {
    const rx_dim *shape[GRID_RANK] = {call->args[RX_REGIONS_BOXES]->type->shape[0]};
    for (int axis = 0; axis < 2; axis++) {
        shape[BINS + axis] = rx_int(b, rx_per_axis(call, "pooled_size", axis));
        shape[SAMPLES + axis] = rx_int(b, 1);
    }
    shape[CHANNELS] = guide->type->shape[1];
    bins = rx_reshape(b, rx_move_axis(b, bins, 1, 3), GRID_RANK, shape);
    if (rx_attr_is(call, "mode", "avg")) {
        rx_node *count = rx_binary(b, "multiply", along[0].count, along[1].count);
        return rx_binary(b, "divide", bins, rx_cast(b, count, bins->type->dtype));
    }
    surroundings around = surroundings_in(b, call, guide, along);
    return rx_masked(b, bins, is_winner(b, &around, along, near));
}

static rx_node *sum_by_region(rx_builder *b, rx_node *x) {
    return rx_insert_axis(b, rx_reduce(b, "sum", x, rx_axis_range(BINS, GRID_RANK), false), 1);
}

/* Of the sum of `bins` times the pooled `images`. The three tensors have one dtype. */
static rx_node *boxes_gradient(rx_builder *b, const rx_node *call, rx_node *images, rx_node *bins,
                               rx_node *guide) {
    samples along[2];
    for (int axis = 0; axis < 2; axis++)
        along[axis] = place_samples(b, call, axis, images->type);
    rx_node *near = rx_binary(b, "logical_and", along[0].near, along[1].near);
    guide = rx_reshape(b, guide, 4, images->type->shape);
    rx_node *weights = sample_weights(b, call, bins, guide, along, near);
    surroundings around = surroundings_in(b, call, images, along);
    rx_node *columns[5];
    for (int axis = 0; axis < 2; axis++) {
        rx_node *before = value_on_side(b, &around, along, axis, 0);
        rx_node *after = value_on_side(b, &around, along, axis, 1);
        rx_node *slope =
            rx_formula(b, "weights * (after - before)", RX_NAMED(weights, before, after));
        slope = rx_reduce(b, "sum", slope, rx_axis_range(CHANNELS, GRID_RANK), true);
        rx_node *moves = along[axis].moves;
        slope = rx_formula(b, "where(near and moves, slope, 0)", RX_NAMED(slope, near, moves));
        rx_node *pull = rx_cast(b, along[axis].pull, slope->type->dtype);
        columns[4 - axis] = sum_by_region(b, rx_binary(b, "multiply", slope, pull));
        columns[2 - axis] = rx_binary(b, "subtract", sum_by_region(b, slope), columns[4 - axis]);
    }
    columns[0] = rx_filled(b, columns[1]->type, 0);
    return rx_binary_scalar(b, "multiply", rx_concat(b, (rx_nodes){columns, 5}, 1),
                            rx_attr_float(call, "spatial_scale"));
}

/* Under one guide, each primitive is the transpose of the other. */
static void regions_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    bool spreads = call->op->variant;
    rx_node *guide =
        call->args[rx_arg(call, RX_REGIONS_GUIDE) ? RX_REGIONS_GUIDE : RX_REGIONS_DATA];
    back->out[RX_REGIONS_DATA] = rx_emit(
        b, spreads ? "pool_regions" : "spread_regions",
        RX_ARGS(back->gradient, call->args[RX_REGIONS_BOXES], guide), rx_attrs_of(b->arena, call));
    if (!back->wanted[RX_REGIONS_BOXES] || rx_attr_is(call, "mode", "max_pixel"))
        return;
    rx_node *data = rx_widen(b, call->args[RX_REGIONS_DATA]),
            *gradient = rx_widen(b, back->gradient);
    guide = rx_cast(b, guide, data->type->dtype);
    back->out[RX_REGIONS_BOXES] = spreads ? boxes_gradient(b, call, gradient, data, guide)
                                          : boxes_gradient(b, call, data, gradient, guide);
}

/* ---- Relax's operators ---- */

static const rx_type *infer_roi_pool(rx_builder *b, const rx_node *call) {
    return pooled_type(b, call, rx_attr_string(call, "layout"));
}

static const rx_type *infer_roi_align(rx_builder *b, const rx_node *call) {
    check_sample_ratio(b, call);
    return infer_roi_pool(b, call);
}

static rx_node *legalize_roi_align(rx_builder *b, const rx_node *call) {
    rx_layout layout = rx_layout_attr(b, call, "layout", NULL, "NCHW");
    rx_attrs attrs = rx_attrs_of(b->arena, call);
    attrs.count--; /* the layout, which comes last */
    rx_node *data = rx_to_standard(b, call->args[RX_REGIONS_DATA], &layout);
    return rx_from_standard(
        b, rx_emit(b, "pool_regions", RX_ARGS(data, call->args[RX_REGIONS_BOXES]), attrs), &layout);
}

static rx_node *legalize_roi_pool(rx_builder *b, const rx_node *call) {
    return rx_emit(b, "pool_regions",
                   RX_ARGS(call->args[RX_REGIONS_DATA], call->args[RX_REGIONS_BOXES]),
                   RX_WITH({"pooled_size", *rx_attr_of(call, "pooled_size")},
                           {"spatial_scale", *rx_attr_of(call, "spatial_scale")},
                           {"mode", RX_STRING("max_pixel")}));
}

/* The result's first axis counts regions, and a region may lie in any image. */
static void relate_regions(rx_axis_labels *labels) {
    rx_keep_whole(labels, 0);
}

// clang-format off
#define OPERANDS(first) {first, RX_TAKES_TENSOR}, {"rois", RX_TAKES_TENSOR}
#define BIN_ATTRS                                                                                  \
    {"pooled_size", RX_ATTR_INTS, RX_REQUIRED}, {"spatial_scale", RX_ATTR_FLOAT, RX_REQUIRED}
#define SAMPLE_ATTRS(modes)                                                                        \
    {"sample_ratio", RX_ATTR_INT, RX_INT(-1)}, {"aligned", RX_ATTR_BOOL, RX_FLAG(false)},          \
    {"mode", RX_ATTR_STRING, RX_STRING("avg"), modes}
// clang-format on

static const rx_attr_spec primitive_attrs[] = {BIN_ATTRS, SAMPLE_ATTRS("avg|max|max_pixel"), {0}};

const rx_op rx_regions_ops[] = {
    {.name = "pool_regions",
     .doc = "Pools each region of data [batch, channels, height, width] into bins; the maxima of "
            "`guide`, by default the data, choose the samples.",
     .params = RX_PARAMS(OPERANDS("data"), {"guide", RX_TAKES_TENSOR, 0, RX_OPTIONAL}),
     .attrs = primitive_attrs,
     .axes = {.channels_last = true},
     .infer = infer_pool_regions,
     .gradient = regions_gradient,
     .primitive = &rx_primitive_pool_regions,
     .lower = lower_regions},
    {.name = "spread_regions",
     .doc = "The transpose of `pool_regions`: adds bins to images with the shape of `guide`.",
     .params = RX_PARAMS(OPERANDS("bins"), {"guide", RX_TAKES_TENSOR}),
     .attrs = primitive_attrs,
     .variant = 1,
     .axes = {.channels_last = true},
     .infer = infer_spread_regions,
     .gradient = regions_gradient,
     .primitive = &rx_primitive_spread_regions,
     .lower = lower_regions},
    {.name = "vision.roi_align",
     .doc = "The mean or maximum of bilinear samples in each bin of each region (image, left, top, "
            "right, bottom); `aligned` only lifts the least size of 1.",
     .params = RX_PARAMS(OPERANDS("data")),
     .attrs = RX_ATTRS(BIN_ATTRS, SAMPLE_ATTRS("avg|max"),
                       {"layout", RX_ATTR_STRING, RX_STRING("NCHW"), "NCHW|NHWC"}),
     .axes = {RX_AXES_IMAGE, "layout", .relate = relate_regions},
     .infer = infer_roi_align,
     .legalize = legalize_roi_align},
    {.name = "vision.roi_pool",
     .doc = "The largest pixel in each bin of each region, or 0 for an empty bin.",
     .params = RX_PARAMS(OPERANDS("data")),
     .attrs = RX_ATTRS(BIN_ATTRS, {"layout", RX_ATTR_STRING, RX_STRING("NCHW"), "NCHW"}),
     .axes = {RX_AXES_IMAGE, "layout", .relate = relate_regions},
     .infer = infer_roi_pool,
     .legalize = legalize_roi_pool},
    {0},
};
