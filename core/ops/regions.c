/* Pooling over regions of interest. */
#include "kernels/detection.h"
#include "ops/family.h"
#include "ops/layout.h"
#include "ops/window.h"

enum { DATA, ROIS, GUIDE };

static void check_regions(rx_builder *b, const rx_node *call) {
    rx_check_per_axis(b, call, "pooled_size", 2, 1);
    rx_check_rank(b, call, DATA, 4);
    rx_check_rank(b, call, ROIS, 2);
    if (rx_has_rank(call->args[ROIS]->type))
        rx_check_extent(b, call->args[ROIS], 1, rx_int(b, 5),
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
    const rx_type *rois = call->args[ROIS]->type;
    const rx_dim *const *data = rx_standard_shape(b, call, DATA, &layout);
    const rx_dim *shape[] = {rx_has_rank(rois) ? rois->shape[0] : NULL, data ? data[1] : NULL,
                             rx_int(b, rx_per_axis(call, "pooled_size", 0)),
                             rx_int(b, rx_per_axis(call, "pooled_size", 1))};
    return rx_laid_out_type(b, call->args[DATA]->type->dtype, shape, &layout);
}

static const rx_type *infer_pool_regions(rx_builder *b, const rx_node *call) {
    check_sample_ratio(b, call);
    const rx_type *result = pooled_type(b, call, "NCHW");
    const rx_node *data = call->args[DATA], *guide = rx_arg(call, GUIDE);
    if (guide)
        rx_check_rank(b, call, GUIDE, 4);
    for (int axis = 0; guide && rx_has_rank(data->type) && axis < guide->type->rank; axis++)
        rx_same_extent(b, guide, axis, data, axis);
    return result;
}

static const rx_type *infer_spread_regions(rx_builder *b, const rx_node *call) {
    const rx_node *bins = call->args[DATA], *rois = call->args[ROIS], *guide = call->args[GUIDE];
    check_sample_ratio(b, call);
    check_regions(b, call);
    rx_check_rank(b, call, GUIDE, 4);
    if (rx_has_rank(bins->type) && rx_has_rank(rois->type) && rx_has_rank(guide->type)) {
        rx_same_extent(b, bins, 0, rois, 0);
        rx_same_extent(b, bins, 1, guide, 1);
        for (int i = 0; i < 2; i++)
            rx_check_extent(b, bins, 2 + i, rx_int(b, rx_per_axis(call, "pooled_size", i)),
                            "as `pooled_size` says");
    }
    return rx_type_like(b->arena, guide->type, bins->type->dtype);
}

static void run_regions(rx_launch *launch) {
    const rx_node *call = launch->call;
    rx_regions how = {
        .mode = rx_attr_is(call, "mode", "avg")   ? RX_REGION_AVERAGE
                : rx_attr_is(call, "mode", "max") ? RX_REGION_MAX
                                                  : RX_REGION_MAX_PIXEL,
        .scale = rx_attr_float(call, "spatial_scale"),
        .samples = rx_attr_int(call, "sample_ratio"),
        .aligned = rx_attr_bool(call, "aligned"),
        .boxes = rx_input(launch, ROIS),
        .guide = rx_input(launch, GUIDE),
    };
    const rx_tensor *x = rx_input(launch, DATA), *out = rx_output_laid_out(launch);
    if (call->op->infer == infer_spread_regions)
        rx_kernel_spread_regions(launch->cpu, &how, x, out);
    else
        rx_kernel_pool_regions(launch->cpu, &how, x, out);
}

/* Under one guide, each primitive is the transpose of the other. */
static void regions_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    if (back->wanted[ROIS] && !rx_attr_is(call, "mode", "max_pixel")) {
        rx_complain(b, NULL, RX_CODE_NOT_DIFFERENTIABLE, "has no gradient for its `rois`")->hint =
            "pass them through grad.no_grad";
        rx_abandon();
    }
    rx_node *guide = call->args[rx_arg(call, GUIDE) ? GUIDE : DATA];
    back->out[DATA] =
        rx_emit(b, call->op->infer == infer_spread_regions ? "pool_regions" : "spread_regions",
                RX_ARGS(back->gradient, call->args[ROIS], guide), rx_attrs_of(b->arena, call));
}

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
    rx_node *data = rx_to_standard(b, call->args[DATA], &layout);
    return rx_from_standard(b, rx_emit(b, "pool_regions", RX_ARGS(data, call->args[ROIS]), attrs),
                            &layout);
}

static rx_node *legalize_roi_pool(rx_builder *b, const rx_node *call) {
    return rx_emit(b, "pool_regions", RX_ARGS(call->args[DATA], call->args[ROIS]),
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
     .run = run_regions},
    {.name = "spread_regions",
     .doc = "The transpose of `pool_regions`: adds bins to images with the shape of `guide`.",
     .params = RX_PARAMS(OPERANDS("bins"), {"guide", RX_TAKES_TENSOR}),
     .attrs = primitive_attrs,
     .axes = {.channels_last = true},
     .infer = infer_spread_regions,
     .gradient = regions_gradient,
     .run = run_regions},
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
