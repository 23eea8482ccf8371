/* Operators that read an image at computed points: grids and deformable convolution. */
#include "formats/onnx/converters/windows.h"
#include "ops/toolkit/sample.h"

/* Beside a border of zeros, a point that is not a number reads 0, as one far outside does. */
static rx_node *sample(rx_builder *b, const rx_sampling *how, rx_node *x, rx_node **coordinates) {
    for (int axis = 0; how->border == RX_BORDER_ZEROS && axis < x->type->rank - 2; axis++) {
        rx_node *at = coordinates[axis];
        coordinates[axis] = rx_formula(b, "where(isnan(at), -4, at)", RX_NAMED(at));
    }
    return rx_sample(b, how, x, coordinates);
}

static rx_node *convert_grid_sample(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 3, RX_MAX_RANK), *coordinates[RX_MAX_RANK] = {0};
    int rank = x->type->rank, spatial = rank - 2;
    rx_node *grid = rx_onnx_ranked(call, 1, rank, rank);
    rx_same_extent(b, x, 0, grid, 0);
    rx_check_extent(b, grid, rank - 1, rx_int(b, spatial), "the number of spatial axes");
    rx_sampling how = {rx_onnx_interpolation(call, RX_LINEAR),
                       (rx_border)rx_onnx_choice(call, "padding_mode", "zeros|border|reflection"),
                       rx_onnx_flag(call, "align_corners", false)};
    grid = rx_widen(b, grid);
    /* The grid lists the last axis first. */
    for (int axis = 0; axis < spatial; axis++)
        coordinates[axis] = rx_grid_to_pixels(
            b, &how, rx_pick(b, grid, rank - 1, spatial - 1 - axis), x->type->shape[axis + 2]);
    return rx_cast(b, sample(b, &how, rx_onnx_as_real(b, x), coordinates), x->type->dtype);
}

static rx_node *convert_affine_grid(rx_builder *b, onnx_call *call) {
    rx_node *theta = rx_onnx_ranked(call, 0, 3, 3);
    onnx_dims size = rx_onnx_extents(call, 1);
    if (size.count != 4 && size.count != 5)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "`size` must have 4 or 5 items, not %d",
                size.count);
    int spatial = size.count - 2;

    rx_check_extent(b, theta, 1, rx_int(b, spatial), "the number of spatial axes");
    rx_node *matrices = rx_cast(b, theta, RX_FLOAT64);
    rx_node *grid = rx_emit(
        b, "image.affine_grid", RX_ARGS(matrices, rx_build_shape(b, spatial, size.items + 2)),
        RX_WITH({"align_corners", RX_FLAG(rx_onnx_flag(call, "align_corners", false))}));
    return rx_cast(b, rx_move_axis(b, grid, 1, spatial + 1), theta->type->dtype);
}

/* Samples the moved taps into columns, as [batch, channels * taps, positions]. */
static rx_node *deformed_columns(rx_builder *b, const onnx_call *call, const onnx_window *window,
                                 const rx_dim *const *counts) {
    rx_node *x = rx_widen(b, rx_onnx_input(call, 0)), *coordinates[RX_MAX_RANK] = {0};
    const rx_dim *groups = rx_int(b, rx_onnx_positive(call, "offset_group", 1));
    const rx_dim *images = rx_dim_mul(x->type->shape[0], groups);
    const rx_dim *tap_count = rx_dim_product(b->dims, window->size, (size_t)window->rank);
    const rx_dim *positions = rx_dim_product(b->dims, counts, (size_t)window->rank);
    rx_node *shifts = ONNX_RESHAPE(b, rx_widen(b, rx_onnx_input(call, 2)), images, tap_count,
                                   rx_int(b, window->rank), positions);
    for (int axis = 0; axis < window->rank; axis++) {
        rx_node *plain =
            rx_cast(b, rx_onnx_tap_coordinates(b, window, counts, axis), x->type->dtype);
        rx_node *moved = rx_binary(b, "add", rx_onnx_select(b, shifts, 2, axis), plain);
        coordinates[axis] = rx_insert_axis(b, rx_onnx_merge_axes(b, moved, 1, 3), 2);
    }
    rx_node *grouped =
        rx_onnx_regroup(b, x, 0, 2, 2, ONNX_DIMS(images, rx_onnx_divide_evenly(b, x, 1, groups)));
    rx_node *columns = sample(b, &(rx_sampling){RX_LINEAR, RX_BORDER_ZEROS}, grouped, coordinates);
    if (rx_onnx_optional(call, 4)) {
        rx_node *mask = rx_widen(b, rx_onnx_input(call, 4));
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
    rx_node *filters =
        ONNX_RESHAPE(b, rx_widen(b, weight), groups, per_group, rx_onnx_volume(b, weight, 1, rank));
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
