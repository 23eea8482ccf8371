/* Grids [batch, coordinates, spatial...] run from -1 to 1, with the last axis's coordinate first.
 */
#include <string.h>

#include "ops/toolkit/family.h"
#include "ops/toolkit/interpolate.h"
#include "ops/toolkit/layout.h"
#include "ops/toolkit/window.h"

#define CUBIC_ALPHA (-0.75)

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
    const char *formula = rx_attr_bool(call, "align_corners")
                              ? "subtract(divide(add(x0, x0), maximum(subtract(x1, 1), 1)), 1)"
                              : "subtract(divide(add(add(x0, x0), 1), x1), 1)";
    rx_node *matrices = rx_cast(b, call->args[0], real);
    rx_node *grid = column_of(b, matrices, size->rank, rank);
    for (int i = 0; i < size->rank; i++) {
        rx_node *at = rx_positions(b, real, size->shape[i]);
        at = rx_formula(b, formula, RX_ARGS(at, rx_dim_tensor(b, real, size->shape[i])));
        at = rx_along_axis(b, at, 2 + i, rank);
        grid = rx_map(b, "add(x0, multiply(x1, x2))",
                      RX_ARGS(grid, at, column_of(b, matrices, size->rank - 1 - i, rank)));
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

/* Brings a coordinate into the image, unless the padding is zeros. */
static rx_node *padded(rx_builder *b, const rx_node *call, rx_node *at, rx_node *extent) {
    if (rx_attr_is(call, "padding_mode", "zeros"))
        return at;
    if (rx_attr_is(call, "padding_mode", "reflection")) {
        /* The mirrors stand this far beyond the first and the last position. */
        rx_node *margin =
            rx_scalar(b, at->type->dtype, rx_attr_bool(call, "align_corners") ? 0 : 0.5);
        at = rx_formula(b,
                        "span = maximum(add(subtract(x1, 1), add(x2, x2)), 1);"
                        "along = mod(abs(add(x0, x2)), add(span, span));"
                        "subtract(minimum(along, subtract(add(span, span), along)), x2)",
                        RX_ARGS(at, extent, margin));
    }
    return rx_formula(b, "minimum(maximum(x0, 0), subtract(x1, 1))", RX_ARGS(at, extent));
}

static rx_axis_taps taps_of(rx_builder *b, const rx_node *call, rx_node *at, const rx_dim *size) {
    rx_node *extent = rx_dim_tensor(b, at->type->dtype, size);
    at = rx_formula(b,
                    rx_attr_bool(call, "align_corners")
                        ? "multiply(multiply(add(x0, 1), subtract(x1, 1)), 0.5)"
                        : "subtract(multiply(multiply(add(x0, 1), x1), 0.5), 0.5)",
                    RX_ARGS(at, extent));
    if (rx_attr_is(call, "method", "bicubic")) {
        rx_axis_taps taps = rx_cubic_taps(b, at, CUBIC_ALPHA);
        for (int i = 0; i < taps.count; i++)
            taps.positions[i] = padded(b, call, taps.positions[i], extent);
        return taps;
    }
    at = padded(b, call, at, extent);
    if (rx_attr_is(call, "method", "bilinear"))
        return rx_linear_taps(b, at);
    return (rx_axis_taps){.count = 1, .positions = {rx_unary(b, "round", at)}};
}

typedef struct sampler {
    const rx_type *image;
    rx_node *pixels; /* [batch * spatial..., channels] */
    rx_axis_taps taps[RX_MAX_SPATIAL_RANK];
} sampler;

/* Interpolates over `axis` and those after it. `row` counts the pixels over the axes before it. */
static rx_node *sample(rx_builder *b, const sampler *s, int axis, rx_node *row) {
    int rank = s->image->rank;
    if (axis == rank)
        return rx_take_clamped(b, s->pixels, rx_remove_axis(b, row, rank - 1), 0);
    const rx_axis_taps *taps = &s->taps[axis - 2];
    rx_node *extent = rx_dim_tensor(b, RX_INT64, s->image->shape[axis]), *sum = NULL;
    for (int i = 0; i < taps->count; i++) {
        rx_node *term = sample(b, s, axis + 1,
                               rx_map(b, "add(multiply(x0, x1), int64(x2))",
                                      RX_ARGS(row, extent, taps->positions[i])));
        if (taps->weights[i])
            term = rx_binary(b, "multiply", term, taps->weights[i]);
        term =
            rx_formula(b, "where(x1, 0, x0)",
                       RX_ARGS(term, rx_is_outside(b, taps->positions[i], s->image->shape[axis])));
        sum = sum ? rx_binary(b, "add", sum, term) : term;
    }
    return sum;
}

static rx_node *legalize_grid_sample(rx_builder *b, const rx_node *call) {
    rx_layout layout = layout_of(b, call);
    rx_node *image = rx_to_standard(b, call->args[0], &layout), *grid = call->args[1];
    int rank = image->type->rank;
    const rx_dim *const *shape = image->type->shape;
    rx_dtype real = rx_real_dtype(grid->type->dtype);
    if (!rx_attr_is(call, "method", "nearest")) {
        real = real == RX_FLOAT64 ? real : rx_real_dtype(image->type->dtype);
        image = rx_cast(b, image, real);
    }
    const rx_dim *flat[] = {
        rx_dim_mul(shape[0], rx_dim_product(b->dims, shape + 2, (size_t)rank - 2)), shape[1]};
    sampler s = {image->type, rx_reshape(b, rx_move_axis(b, image, 1, rank - 1), 2, flat)};
    grid = rx_move_axis(b, rx_cast(b, grid, real), 1, rank - 1);
    for (int axis = 2; axis < rank; axis++)
        s.taps[axis - 2] =
            taps_of(b, call, rx_pick(b, grid, rank - 1, rank - 1 - axis), shape[axis]);
    rx_node *batch = rx_along_axis(b, rx_iota(b, grid->type->shape[0]), 0, rank);
    rx_node *sampled = rx_cast(b, sample(b, &s, 2, batch), call->type->dtype);
    return rx_from_standard(b, rx_move_axis(b, sampled, rank - 1, 1), &layout);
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
