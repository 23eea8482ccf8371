/* Operators that read an image at computed points: grids and deformable convolution. */
#include "formats/onnx/converters/interpolation.h"
#include "formats/onnx/converters/windows.h"

typedef enum border_mode { ZEROS, BORDER, REFLECTION } border_mode;

typedef struct sampler {
    onnx_interpolation interpolation;
    border_mode border;
    bool align_corners;
} sampler;

/* Brings positions back into the image, by the border's rule. */
static rx_node *bring_inside(rx_builder *b, const sampler *how, rx_node *positions,
                             const rx_dim *extent) {
    if (how->border == REFLECTION) {
        /* The mirrors stand on the outer elements' centres, or else on their edges. */
        rx_dtype dtype = positions->type->dtype;
        const rx_dim *span = rx_dim_max(rx_dim_add_int(extent, -how->align_corners), rx_int(b, 1));
        rx_node *period = rx_cast(b, rx_dim_tensor(b, RX_INT64, rx_dim_mul_int(span, 2)), dtype);
        positions = rx_map(
            b, "t0 = floor_mod(add(x0, x2), x1); subtract(minimum(t0, subtract(x1, t0)), x2)",
            RX_ARGS(positions, period, rx_scalar(b, dtype, how->align_corners ? 0 : 0.5)));
    }
    positions = rx_binary_scalar(b, "maximum", positions, 0);
    return rx_onnx_binary_dim(b, "minimum", positions, rx_dim_add_int(extent, -1));
}

/* Both are [taps, batch, points]. */
typedef struct taps {
    rx_node *offsets, *weights;
} taps;

static taps axis_taps(rx_builder *b, const sampler *how, rx_node *coordinates,
                      const rx_dim *extent) {
    RX_ASSERT(coordinates != NULL);
    rx_node *positions, *weights;
    if (how->border != ZEROS && how->interpolation != ONNX_CUBIC)
        coordinates = bring_inside(b, how, coordinates, extent);
    if (how->interpolation == ONNX_NEAREST) {
        positions = rx_insert_axis(b, rx_unary(b, "round", coordinates), 0);
        weights = rx_full(b, positions->type->dtype, 1, 3, positions->type->shape);
    } else {
        positions =
            rx_onnx_neighbours(b, coordinates, rx_int(b, rx_onnx_reach(how->interpolation)));
        weights = rx_onnx_weigh(b, how->interpolation, -0.75,
                                rx_binary(b, "subtract", positions, coordinates));
    }
    if (how->border == ZEROS)
        weights = rx_onnx_mask_outside(b, weights, positions, extent);
    return (taps){rx_cast(b, bring_inside(b, how, positions, extent), RX_INT64), weights};
}

/* Applies `op` to every pair of a tap of `outer` and one of `inner`. */
static rx_node *pair_taps(rx_builder *b, const char *op, rx_node *outer, rx_node *inner) {
    return rx_onnx_merge_axes(b, rx_binary(b, op, rx_insert_axis(b, outer, 1), inner), 0, 2);
}

/* Reads x [batch, channels, spatial...] at points whose coordinates on each spatial axis are
 * [batch, points], and gives [batch, channels, points]. */
static rx_node *sample(rx_builder *b, const sampler *how, rx_node *x, rx_node *const *coordinates) {
    int rank = x->type->rank;
    const rx_dim *const *shape = x->type->shape;
    taps all = axis_taps(b, how, coordinates[0], shape[2]);
    for (int axis = 3; axis < rank; axis++) {
        taps next = axis_taps(b, how, coordinates[axis - 2], shape[axis]);
        all.offsets = pair_taps(
            b, "add", rx_onnx_binary_dim(b, "multiply", all.offsets, shape[axis]), next.offsets);
        all.weights = pair_taps(b, "multiply", all.weights, next.weights);
    }
    /* With channels last, each tap copies one run of them. */
    const rx_dim *area = rx_onnx_volume(b, x, 2, rank);
    rx_node *images =
        rx_onnx_binary_dim(b, "multiply", rx_onnx_positions(b, RX_INT64, shape[0], 1, 3), area);
    rx_node *pixels = rx_onnx_merge_axes(b, rx_move_axis(b, x, 1, rank - 1), 0, rank - 1);
    rx_node *values = rx_onnx_take(b, pixels, rx_binary(b, "add", all.offsets, images), 0);
    rx_node *weights = rx_insert_axis(b, rx_cast(b, all.weights, x->type->dtype), 3);
    rx_node *sums =
        rx_reduce(b, "sum", rx_binary(b, "multiply", values, weights), rx_axis_range(0, 1), false);
    return rx_onnx_transpose(b, sums);
}

static rx_node *convert_grid_sample(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 3, RX_MAX_RANK), *coordinates[RX_MAX_RANK] = {0};
    int rank = x->type->rank, spatial = rank - 2;
    rx_node *grid = rx_onnx_ranked(call, 1, rank, rank);
    rx_same_extent(b, x, 0, grid, 0);
    rx_check_extent(b, grid, rank - 1, rx_int(b, spatial), "the number of spatial axes");
    sampler how = {rx_onnx_interpolation(call, "linear"),
                   (border_mode)rx_onnx_choice(call, "padding_mode", "zeros|border|reflection"),
                   rx_onnx_flag(call, "align_corners", false)};
    rx_node *points = rx_onnx_merge_axes(b, rx_onnx_widen(b, grid), 1, rank - 1);
    for (int axis = 0; axis < spatial; axis++) {
        /* The grid lists the last axis first, and runs from -1 to 1. */
        rx_node *shifted =
            rx_binary_scalar(b, "add", rx_onnx_select(b, points, 2, spatial - 1 - axis), 1);
        const rx_dim *span = rx_dim_add_int(x->type->shape[axis + 2], -how.align_corners);
        coordinates[axis] =
            ONNX_FORMULA(b, "divide(subtract(x0, x1), x2)",
                         rx_onnx_binary_dim(b, "multiply", shifted, span), !how.align_corners, 2);
    }
    rx_node *y = sample(b, &how, rx_onnx_as_real(b, x), coordinates);
    return rx_cast(b, rx_onnx_regroup(b, y, 2, 3, spatial, grid->type->shape + 1), x->type->dtype);
}

static rx_node *convert_affine_grid(rx_builder *b, onnx_call *call) {
    rx_node *theta = rx_onnx_ranked(call, 0, 3, 3), *columns[4];
    onnx_dims size = rx_onnx_extents(call, 1);
    if (size.count != 4 && size.count != 5)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "`size` must have 4 or 5 items, not %d",
                size.count);
    int spatial = size.count - 2;
    const rx_dim *const *extents = size.items + 2;
    rx_check_extent(b, theta, 1, rx_int(b, spatial), "the number of spatial axes");
    bool aligned = rx_onnx_flag(call, "align_corners", false);
    for (int axis = 0; axis < spatial; axis++) {
        const rx_dim *span = rx_dim_max(rx_dim_add_int(extents[axis], -aligned), rx_int(b, 1));
        rx_node *at = rx_onnx_positions(b, RX_FLOAT64, extents[axis], axis, spatial);
        at = rx_onnx_binary_dim(b, "divide", ONNX_FORMULA(b, "add(add(x0, x0), x1)", at, !aligned),
                                span);
        columns[spatial - 1 - axis] =
            rx_broadcast(b, rx_binary_scalar(b, "subtract", at, 1), spatial, extents);
    }
    columns[spatial] = rx_full(b, RX_FLOAT64, 1, spatial, extents);
    rx_node *points = rx_onnx_stack(b, (rx_nodes){columns, (size_t)spatial + 1}, spatial);
    points = rx_onnx_merge_axes(b, points, 0, spatial);
    rx_node *moved =
        rx_binary(b, "matmul", points, rx_onnx_transpose(b, rx_cast(b, theta, RX_FLOAT64)));
    return rx_cast(b, rx_onnx_regroup(b, moved, 1, 2, spatial, extents), theta->type->dtype);
}

/* Samples the moved taps into columns, as [batch, channels * taps, positions]. */
static rx_node *deformed_columns(rx_builder *b, const onnx_call *call, const onnx_window *window,
                                 const rx_dim *const *counts) {
    rx_node *x = rx_onnx_widen(b, rx_onnx_input(call, 0)), *coordinates[RX_MAX_RANK] = {0};
    const rx_dim *groups = rx_int(b, rx_onnx_positive(call, "offset_group", 1));
    const rx_dim *images = rx_dim_mul(x->type->shape[0], groups);
    const rx_dim *tap_count = rx_dim_product(b->dims, window->size, (size_t)window->rank);
    const rx_dim *positions = rx_dim_product(b->dims, counts, (size_t)window->rank);
    rx_node *shifts = ONNX_RESHAPE(b, rx_onnx_widen(b, rx_onnx_input(call, 2)), images, tap_count,
                                   rx_int(b, window->rank), positions);
    for (int axis = 0; axis < window->rank; axis++) {
        rx_node *plain =
            rx_cast(b, rx_onnx_tap_coordinates(b, window, counts, axis), x->type->dtype);
        rx_node *moved = rx_binary(b, "add", rx_onnx_select(b, shifts, 2, axis), plain);
        coordinates[axis] = rx_onnx_merge_axes(b, moved, 1, 3);
    }
    rx_node *grouped =
        rx_onnx_regroup(b, x, 0, 2, 2, ONNX_DIMS(images, rx_onnx_divide_evenly(b, x, 1, groups)));
    rx_node *columns = sample(b, &(sampler){ONNX_LINEAR, ZEROS}, grouped, coordinates);
    if (rx_onnx_optional(call, 4)) {
        rx_node *mask = rx_onnx_widen(b, rx_onnx_input(call, 4));
        columns = rx_binary(b, "multiply", columns,
                            ONNX_RESHAPE(b, mask, images, rx_int(b, 1), columns->type->shape[2]));
    }
    return ONNX_RESHAPE(b, columns, x->type->shape[0], rx_dim_mul(x->type->shape[1], tap_count),
                        positions);
}

static rx_node *convert_deform_conv(rx_builder *b, onnx_call *call) {
    const rx_type *input = rx_onnx_ranked(call, 0, 3, RX_MAX_RANK)->type;
    int rank = input->rank;
    rx_node *weight = rx_onnx_ranked(call, 1, rank, rank),
            *offsets = rx_onnx_ranked(call, 2, rank, rank);
    onnx_window window = rx_onnx_read_window(call, rank - 2, weight->type->shape + 2);
    const rx_dim *counts[RX_MAX_RANK], *groups = rx_int(b, rx_onnx_positive(call, "group", 1));
    for (int axis = 0; axis < window.rank; axis++) {
        counts[axis] = rx_onnx_window_count(&window, axis, input->shape[axis + 2]);
        rx_check_extent(b, offsets, axis + 2, counts[axis], "the extent of the output");
    }
    rx_node *columns = deformed_columns(b, call, &window, counts);
    columns = rx_onnx_regroup(b, columns, 1, 2, 2,
                              ONNX_DIMS(groups, rx_onnx_divide_evenly(b, columns, 1, groups)));
    const rx_dim *per_group = rx_onnx_divide_evenly(b, weight, 0, groups);
    rx_node *filters = ONNX_RESHAPE(b, rx_onnx_widen(b, weight), groups, per_group,
                                    rx_onnx_volume(b, weight, 1, rank));
    rx_node *y = rx_onnx_merge_axes(b, rx_binary(b, "matmul", filters, columns), 1, 3);
    y = rx_cast(b, rx_onnx_regroup(b, y, 2, 3, window.rank, counts), input->dtype);
    return rx_onnx_add_channel_bias(b, y, rx_onnx_optional(call, 3));
}

static const onnx_converter converters[] = {
    {"AffineGrid", 2, 2, convert_affine_grid},
    {"DeformConv", 3, 5, convert_deform_conv},
    {"GridSample", 2, 2, convert_grid_sample},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"GridSample", 2, 2, convert_grid_sample},
    {0},
};

const onnx_family rx_onnx_sampling = {converters, microsoft_converters};
