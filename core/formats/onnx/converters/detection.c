/* Regions of interest, and the suppression of overlapping boxes. */
#include <float.h>
#include <math.h>

#include "formats/onnx/converters/shared.h"

typedef struct region_pool {
    rx_node *x;
    rx_node *boxes;  /* [regions, 4]: left, top, right and bottom, in elements of `x` */
    rx_node *images; /* [regions] */
    int64_t bins[2]; /* down, then across */
    int64_t samples; /* in each bin and direction; 0 for one in each element */
    bool half_pixel, takes_maximum;
} region_pool;

/* Both are [2, bins, samples]. */
typedef struct bin_taps {
    rx_node *indices, *weights;
} bin_taps;

static bin_taps taps_of_bins(rx_builder *b, const region_pool *pool, rx_node *box, int axis) {
    rx_dtype dtype = box->type->dtype;
    const rx_dim *extent = pool->x->type->shape[axis + 2], *samples = rx_int(b, pool->samples);
    rx_node *start = rx_onnx_select(b, box, 0, 1 - axis);
    rx_node *size = rx_binary(b, "subtract", rx_onnx_select(b, box, 0, 3 - axis), start);
    if (!pool->half_pixel)
        size = rx_binary_scalar(b, "maximum", size, 1);
    rx_node *bin_size = rx_binary_scalar(b, "divide", size, (double)pool->bins[axis]);
    if (pool->samples == 0)
        samples = rx_dim_max(
            rx_onnx_integer(b, rx_formula(b, "int64(ceil(bin_size))", RX_NAMED(bin_size))),
            rx_int(b, 0));
    rx_node *within = rx_binary_scalar(b, "add", rx_onnx_positions(b, dtype, samples, 1, 2), 0.5);
    within = rx_onnx_binary_dim(b, "divide", within, samples);
    rx_node *bins = rx_onnx_positions(b, dtype, rx_int(b, pool->bins[axis]), 0, 2);
    rx_node *at = rx_formula(b, "start + (bins + within) * bin_size",
                             RX_NAMED(start, bins, within, bin_size));
    /* A sample up to one element outside the image reads its border, and one further out is 0. */
    rx_node *bound = rx_dim_tensor(b, dtype, rx_dim_add_int(extent, 1));
    rx_node *near = rx_formula(b, "at + 1 >= 0 and at + 1 <= bound", RX_NAMED(at, bound));
    const rx_dim *last = rx_dim_add_int(extent, -1);
    at = rx_onnx_binary_dim(b, "minimum", rx_binary_scalar(b, "maximum", at, 0), last);
    rx_axis_taps taps = rx_linear_taps(b, at);
    rx_node *positions = rx_onnx_stack(b, (rx_nodes){taps.positions, 2}, 0);
    rx_node *weights = rx_masked(b, rx_onnx_stack(b, (rx_nodes){taps.weights, 2}, 0), near);
    return (bin_taps){rx_onnx_binary_dim(b, "minimum", rx_cast(b, positions, RX_INT64), last),
                      weights};
}

/* Reduces the axes [2, bins, samples] that start at `axis` to the bins. ONNX takes the maximum of
 * the weighted corners, not of their sums, and since no weight is negative, that separates too. */
static rx_node *pool_axis(rx_builder *b, const region_pool *pool, rx_node *image, rx_node *box,
                          int axis) {
    bin_taps taps = taps_of_bins(b, pool, box, axis);
    rx_node *values = rx_onnx_take(b, image, taps.indices, axis);
    for (int i = axis + 1; i < 3; i++)
        taps.weights = rx_insert_axis(b, taps.weights, taps.weights->type->rank);
    rx_node *terms = rx_binary(b, "multiply", values, taps.weights);
    rx_axis_set axes = rx_axis_range(axis, axis + 1) | rx_axis_range(axis + 2, axis + 3);
    const rx_dim *samples = taps.indices->type->shape[2];
    if (!pool->takes_maximum)
        return rx_onnx_binary_dim(b, "divide", rx_reduce(b, "sum", terms, axes, false),
                                  rx_dim_max(samples, rx_int(b, 1)));
    rx_node *maxima = rx_reduce(b, "max", terms, axes, false);
    rx_node *sampled = rx_cast(b, rx_dim_tensor(b, RX_INT64, samples), RX_BOOL);
    return rx_where(b, sampled, maxima, rx_scalar(b, maxima->type->dtype, 0));
}

static rx_node *align_region(rx_builder *b, void *argument, rx_nodes params) {
    const region_pool *pool = argument;
    rx_node *box = rx_onnx_take(b, pool->boxes, params.items[0], 0);
    rx_node *image = rx_onnx_take(b, pool->x, rx_onnx_take(b, pool->images, params.items[0], 0), 0);
    image = pool_axis(b, pool, rx_move_axis(b, image, 0, 2), box, 0);
    return rx_onnx_go_on(b, RX_ARGS(rx_move_axis(b, pool_axis(b, pool, image, box, 1), 2, 0)));
}

static rx_node *convert_roi_align(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 4, 4), *boxes = rx_onnx_ranked(call, 1, 2, 2);
    region_pool pool = {.x = rx_widen(b, x),
                        .images = rx_onnx_ranked(call, 2, 1, 1),
                        .bins = {rx_onnx_positive(call, "output_height", 1),
                                 rx_onnx_positive(call, "output_width", 1)},
                        .takes_maximum = rx_onnx_choice(call, "mode", "avg|max")};
    rx_onnx_fill_ints(call, "sampling_ratio", 1, 0, &pool.samples);
    pool.half_pixel = call->opset >= 16 && rx_onnx_choice(call, "coordinate_transformation_mode",
                                                          "half_pixel|output_half_pixel") == 0;
    rx_check_extent(b, boxes, 1, rx_int(b, 4), "the corners of a box");
    const rx_dim *count = rx_same_extent(b, boxes, 0, pool.images, 0);
    rx_node *corners = rx_widen(b, boxes);
    double scale = rx_onnx_float(call, "spatial_scale", 1);
    double shift = pool.half_pixel ? 0.5 : 0;
    pool.boxes = rx_formula(b, "corners * scale - shift", RX_NAMED(corners, scale, shift));
    if (pool.takes_maximum)
        return rx_cast(b, rx_onnx_repeat(b, count, RX_NO_ARGS, align_region, &pool).items[0],
                       x->type->dtype);
    rx_node *images = rx_insert_axis(b, rx_cast(b, pool.images, pool.boxes->type->dtype), 1);
    rx_node *regions = rx_concat(b, RX_ARGS(images, pool.boxes), 1);
    rx_node *means =
        rx_emit(b, "vision.roi_align", RX_ARGS(pool.x, regions),
                RX_WITH({"pooled_size", RX_INT_ARRAY(pool.bins, 2)}, {"spatial_scale", RX_FLOAT(1)},
                        {"sample_ratio", RX_INT(pool.samples > 0 ? pool.samples : -1)},
                        {"aligned", RX_FLAG(pool.half_pixel)}));
    return rx_cast(b, means, x->type->dtype);
}

static rx_node *convert_max_roi_pool(rx_builder *b, onnx_call *call) {
    int64_t size[2];
    rx_onnx_required(call, "pooled_shape");
    rx_onnx_fill_ints(call, "pooled_shape", 2, 1, size);
    return rx_emit(b, "vision.roi_pool", rx_onnx_inputs(call),
                   RX_WITH({"pooled_size", RX_INT_ARRAY(size, 2)},
                           {"spatial_scale", RX_FLOAT(rx_onnx_float(call, "spatial_scale", 1))}));
}

static rx_node *scalar_or(rx_builder *b, const onnx_call *call, size_t index, rx_dtype dtype,
                          double fallback) {
    const rx_node *given = rx_onnx_optional(call, index);
    return given && rx_static_count(given->type) != 0 ? rx_onnx_scalar(call, index)
                                                      : rx_scalar(b, dtype, fallback);
}

static rx_node *convert_non_max_suppression(rx_builder *b, onnx_call *call) {
    rx_node *boxes = rx_onnx_ranked(call, 0, 3, 3), *args[5];
    rx_check_extent(b, boxes, 2, rx_int(b, 4), "the corners of a box");
    rx_node *first = rx_onnx_piece(b, boxes, 2, 0, rx_int(b, 2));
    rx_node *second = rx_onnx_piece(b, boxes, 2, 1, rx_int(b, 2));
    bool centered = rx_onnx_flag(call, "center_point_box", false);
    if (centered)
        second = rx_binary_scalar(b, "multiply", second, 0.5);
    rx_node *low = rx_binary(b, centered ? "subtract" : "minimum", first, second);
    rx_node *high = rx_binary(b, centered ? "add" : "maximum", first, second);
    args[0] = rx_concat(b, RX_ARGS(low, high), 2);
    args[1] = rx_onnx_ranked(call, 1, 3, 3);
    args[2] = scalar_or(b, call, 2, RX_INT64, 0);
    /* The operator drops a box at the threshold, and ONNX only above it. */
    rx_node *threshold = scalar_or(b, call, 3, RX_FLOAT32, 0);
    double stretch = 1 + FLT_EPSILON;
    double tiny = FLT_MIN;
    args[3] = rx_formula(b, "threshold * stretch + tiny", RX_NAMED(threshold, stretch, tiny));
    args[4] = scalar_or(b, call, 4, RX_FLOAT32, -INFINITY);
    rx_nodes found = rx_fields(
        b, rx_emit(b, "vision.all_class_non_max_suppression", (rx_nodes){args, 5}, RX_NO_ATTRS));
    const rx_dim *kept =
        rx_onnx_name_extent(b, rx_dim_max(rx_onnx_integer(b, found.items[1]), rx_int(b, 0)));
    return rx_slice(b, found.items[0], 0, rx_int(b, 0), kept, 1);
}

static const onnx_converter converters[] = {
    {"MaxRoiPool", 2, 2, convert_max_roi_pool},
    {"NonMaxSuppression", 2, 5, convert_non_max_suppression},
    {"RoiAlign", 3, 3, convert_roi_align},
    {0},
};

const onnx_family rx_onnx_detection = {converters};
