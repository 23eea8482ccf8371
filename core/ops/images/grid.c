/* Grids [batch, coordinates, spatial...] run from -1 to 1, with the last axis's coordinate first.
 */
#include <string.h>

#include "ops/toolkit/family.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/sample.h"
#include "ops/toolkit/window.h"

static const rx_type *infer_affine_grid(rx_builder *b, const rx_node *call) {
    const rx_node *matrices = call->args[0];
    const rx_type *size = call->args[1]->type;
    rx_check_rank(b, call, 0, 3);
    if (!rx_has_rank(size))
        return rx_tensor_type(b->arena, matrices->type->dtype, RX_UNKNOWN_RANK, NULL);
    if (size->rank != 2 && size->rank != 3)
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_RANK_MISMATCH, "%s must have 2 or 3 extents",
                rx_describe_arg(b, call, 1));
    rx_type *result = rx_tensor_type(b->arena, matrices->type->dtype, 2 + size->rank, NULL);
    result->shape[1] = rx_int(b, size->rank);
    for (int i = 0; i < size->rank; i++)
        result->shape[2 + i] = size->shape[i];
    if (rx_has_rank(matrices->type)) {
        rx_check_extent(b, matrices, 1, result->shape[1], "a row for each spatial axis");
        rx_check_extent(b, matrices, 2, rx_int(b, size->rank + 1),
                        "a column for each spatial axis and one for the offset");
        result->shape[0] = matrices->type->shape[0];
    }
    return result;
}

/* A column of the matrices, in the rank of the grid. */
static rx_node *column_of(rx_builder *b, rx_node *matrices, int column, int rank) {
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {matrices->type->shape[0], rx_int(b, rank - 2)};
    for (int axis = 2; axis < rank; axis++)
        shape[axis] = rx_int(b, 1);
    return rx_reshape(b, rx_pick(b, matrices, 2, column), rank, shape);
}

static rx_node *legalize_affine_grid(rx_builder *b, const rx_node *call) {
    const rx_type *size = call->args[1]->type;
    int rank = 2 + size->rank;
    rx_dtype real = rx_real_dtype(call->type->dtype);
    const char *formula = rx_attr_bool(call, "align_corners") ? "(at + at) / max(extent - 1, 1) - 1"
                                                              : "(at + at + 1) / extent - 1";
    rx_node *matrices = rx_cast(b, call->args[0], real);
    rx_node *grid = column_of(b, matrices, size->rank, rank);
    for (int i = 0; i < size->rank; i++) {
        rx_node *at = rx_positions(b, real, size->shape[i]);
        rx_node *extent = rx_dim_tensor(b, real, size->shape[i]);
        at = rx_formula(b, formula, RX_NAMED(at, extent));
        at = rx_along_axis(b, at, 2 + i, rank);
        rx_node *column = column_of(b, matrices, size->rank - 1 - i, rank);
        grid = rx_formula(b, "grid + at * column", RX_NAMED(grid, at, column));
    }
    return rx_cast(b, grid, call->type->dtype);
}

static rx_layout layout_of(rx_builder *b, const rx_node *call) {
    bool has_depth = strchr(rx_attr_string(call, "layout"), 'D') != NULL;
    return rx_layout_attr(b, call, "layout", NULL, has_depth ? "NCDHW" : "NCHW");
}

static const rx_type *infer_grid_sample(rx_builder *b, const rx_node *call) {
    rx_layout layout = layout_of(b, call);
    int rank = layout.standard_rank;
    const rx_node *grid = call->args[1];
    const rx_dim *const *data = rx_standard_shape(b, call, 0, &layout);
    const rx_dim *shape[2 + RX_MAX_SPATIAL_RANK] = {data ? data[0] : NULL, data ? data[1] : NULL};
    rx_check_rank(b, call, 1, rank);
    if (rx_has_rank(grid->type))
        rx_check_extent(b, grid, 1, rx_int(b, rank - 2),
                        "since a grid is [batch, coordinates, spatial...]");
    if (data && rx_has_rank(grid->type))
        RX_REQUIRE(b, rx_cond_eq(data[0], grid->type->shape[0]), RX_CODE_SHAPE_MISMATCH,
                   "the data's batch, %s, must equal the grid's, %s",
                   rx_describe_standard_extent(b, call->args[0], &layout, 0),
                   rx_describe_extent(b, grid, 0));
    for (int axis = 2; axis < rank; axis++) {
        shape[axis] = rx_has_rank(grid->type) ? grid->type->shape[axis] : NULL;
        if (data)
            RX_REQUIRE(b, rx_cond_at_least(data[axis], 1), RX_CODE_SHAPE_MISMATCH,
                       "there is nothing to sample where %s is 0",
                       rx_describe_standard_extent(b, call->args[0], &layout, axis));
    }
    return rx_laid_out_type(b, call->args[0]->type->dtype, shape, &layout);
}

static rx_sampling sampling_of(const rx_node *call) {
    rx_sampling how = {RX_LINEAR, RX_BORDER_ZEROS, rx_attr_bool(call, "align_corners")};
    if (!rx_attr_is(call, "method", "bilinear"))
        how.interpolation = rx_attr_is(call, "method", "nearest") ? RX_NEAREST : RX_CUBIC;
    if (!rx_attr_is(call, "padding_mode", "zeros"))
        how.border =
            rx_attr_is(call, "padding_mode", "border") ? RX_BORDER_REPEATS : RX_BORDER_REFLECTS;
    return how;
}

static rx_node *legalize_grid_sample(rx_builder *b, const rx_node *call) {
    rx_layout layout = layout_of(b, call);
    rx_sampling how = sampling_of(call);
    rx_node *image = rx_to_standard(b, call->args[0], &layout), *grid = call->args[1];
    int rank = image->type->rank;
    rx_dtype real = rx_real_dtype(grid->type->dtype);
    if (how.interpolation != RX_NEAREST) {
        real = real == RX_FLOAT64 ? real : rx_real_dtype(image->type->dtype);
        image = rx_cast(b, image, real);
    }
    grid = rx_move_axis(b, rx_cast(b, grid, real), 1, rank - 1);
    rx_node *coordinates[RX_MAX_SPATIAL_RANK];
    for (int axis = 2; axis < rank; axis++)
        coordinates[axis - 2] = rx_grid_to_pixels(
            b, &how, rx_pick(b, grid, rank - 1, rank - 1 - axis), image->type->shape[axis]);
    rx_node *sampled = rx_cast(b, rx_sample(b, &how, image, coordinates), call->type->dtype);
    return rx_from_standard(b, sampled, &layout);
}

/* Each image has a grid of its own. */
static void relate_grid(rx_axis_labels *labels) {
    int batch = rx_axis_lettered(rx_out_layout(labels->call), 'N');
    if (batch >= 0)
        rx_follow(labels, 1, 0, batch);
}

const rx_op rx_grid_ops[] = {
    {.name = "image.affine_grid",
     .doc = "The grid [batch, 2, height, width], x first, that matrices [batch, 2, 3] give; or "
            "the same in three dimensions.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"size", RX_TAKES_SHAPE}),
     .attrs = RX_ATTRS({"align_corners", RX_ATTR_BOOL, RX_FLAG(true)}),
     .infer = infer_affine_grid,
     .legalize = legalize_affine_grid},
    {.name = "image.grid_sample",
     .doc = "Samples an image at a grid [batch, 2, height, width] from -1 to 1, x first; or a "
            "volume, with a layout such as \"NCDHW\".",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"grid", RX_TAKES_TENSOR}),
     .attrs =
         RX_ATTRS({"method", RX_ATTR_STRING, RX_STRING("bilinear"), "nearest|bilinear|bicubic"},
                  {"layout", RX_ATTR_STRING, RX_STRING("NCHW")},
                  {"padding_mode", RX_ATTR_STRING, RX_STRING("zeros"), "zeros|border|reflection"},
                  {"align_corners", RX_ATTR_BOOL, RX_FLAG(false)}),
     .axes = {RX_AXES_IMAGE, "layout", .relate = relate_grid},
     .infer = infer_grid_sample,
     .legalize = legalize_grid_sample},
    {0},
};
