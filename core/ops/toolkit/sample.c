#include "ops/toolkit/sample.h"

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/formula.h"

#define CUBIC_ALPHA (-0.75)

rx_node *rx_grid_to_pixels(rx_builder *b, const rx_sampling *how, rx_node *at,
                           const rx_dim *extent) {
    rx_node *size = rx_dim_tensor(b, at->type->dtype, extent);
    return rx_formula(
        b, how->aligns_corners ? "(at + 1) * (size - 1) * 0.5" : "(at + 1) * size * 0.5 - 0.5",
        RX_NAMED(at, size));
}

/* Brings a coordinate into the image, unless the border is zeros. */
static rx_node *brought_inside(rx_builder *b, const rx_sampling *how, rx_node *at,
                               const rx_dim *extent) {
    if (how->border == RX_BORDER_ZEROS)
        return at;
    rx_node *size = rx_dim_tensor(b, at->type->dtype, extent);
    if (how->border == RX_BORDER_REFLECTS) {
        /* The mirrors stand this far beyond the first and the last position. */
        double margin = how->aligns_corners ? 0 : 0.5;
        at = rx_formula(b,
                        "span = max(size - 1 + (margin + margin), 1); period = span + span;"
                        "along = mod(abs(at + margin), period);"
                        "min(along, period - along) - margin",
                        RX_NAMED(at, size, margin));
    }
    return rx_formula(b, "min(max(at, 0), size - 1)", RX_NAMED(at, size));
}

static rx_axis_taps taps_at(rx_builder *b, const rx_sampling *how, rx_node *at,
                            const rx_dim *extent) {
    if (how->interpolation == RX_CUBIC) {
        rx_axis_taps taps = rx_cubic_taps(b, at, CUBIC_ALPHA);
        for (int i = 0; i < taps.count; i++)
            taps.positions[i] = brought_inside(b, how, taps.positions[i], extent);
        return taps;
    }
    at = brought_inside(b, how, at, extent);
    if (how->interpolation == RX_LINEAR)
        return rx_linear_taps(b, at);
    return (rx_axis_taps){.count = 1, .positions = {rx_unary(b, "round", at)}};
}

/* What each point reads, as [taps, batch, points]. */
typedef struct reading {
    rx_node *rows;    /* count the pixels over the axes so far */
    rx_node *weights; /* NULL for the nearest pixel */
    rx_node *outside; /* NULL unless the border is zeros */
} reading;

static rx_node *stacked(rx_builder *b, rx_node **taps, int count) {
    return rx_emit(b, "stack", RX_ARGS(rx_build_tuple(b, (rx_nodes){taps, (size_t)count})),
                   RX_WITH({"axis", RX_INT(0)}));
}

static reading read_axis(rx_builder *b, const rx_sampling *how, rx_node *at, const rx_dim *extent) {
    rx_axis_taps taps = taps_at(b, how, at, extent);
    rx_node *positions = stacked(b, taps.positions, taps.count);
    reading axis = {rx_cast(b, positions, RX_INT64)};
    if (taps.weights[0])
        axis.weights = stacked(b, taps.weights, taps.count);
    if (how->border == RX_BORDER_ZEROS)
        axis.outside = rx_is_outside(b, positions, extent);
    return axis;
}

/* Applies `op` to every pair of a tap of `outer` and one of `inner`. */
static rx_node *paired(rx_builder *b, const char *op, rx_node *outer, rx_node *inner) {
    if (!outer)
        return NULL;
    rx_node *pairs = rx_binary(b, op, rx_insert_axis(b, outer, 1), inner);
    const rx_dim *const *shape = pairs->type->shape;
    return rx_reshape(b, pairs, 3,
                      (const rx_dim *[]){rx_dim_mul(shape[0], shape[1]), shape[2], shape[3]});
}

static reading read_points(rx_builder *b, const rx_sampling *how, const rx_type *image,
                           rx_node *const *coordinates) {
    const rx_type *points = coordinates[0]->type;
    const rx_dim *flat[] = {points->shape[0],
                            rx_dim_product(b->dims, points->shape + 1, (size_t)points->rank - 1)};
    const rx_dim *by_image[] = {rx_int(b, 1), flat[0], rx_int(b, 1)};
    reading all = {rx_reshape(b, rx_iota(b, flat[0]), 3, by_image)};
    for (int axis = 2; axis < image->rank; axis++) {
        const rx_dim *extent = image->shape[axis];
        reading next = read_axis(b, how, rx_reshape(b, coordinates[axis - 2], 2, flat), extent);
        all.rows = rx_binary(b, "multiply", all.rows, rx_dim_tensor(b, RX_INT64, extent));
        all.rows = paired(b, "add", all.rows, next.rows);
        all.weights = axis == 2 ? next.weights : paired(b, "multiply", all.weights, next.weights);
        all.outside = axis == 2 ? next.outside : paired(b, "logical_or", all.outside, next.outside);
    }
    return all;
}

/* Taps outside the image read a row of zeros, since a weight of 0 would not hide an infinite pixel.
 */
static rx_node *add_row_of_zeros(rx_builder *b, rx_node *pixels, reading *all) {
    const rx_type *type = pixels->type;
    rx_node *last = rx_dim_tensor(b, RX_INT64, type->shape[0]);
    all->rows =
        rx_formula(b, "where(outside, last, rows)", RX_NAMED(all->rows, all->outside, last));
    if (all->weights)
        all->weights =
            rx_formula(b, "where(outside, 0, weights)", RX_NAMED(all->weights, all->outside));
    rx_node *zeros =
        rx_full(b, type->dtype, 0, 2, (const rx_dim *[]){rx_int(b, 1), type->shape[1]});
    return rx_concat(b, RX_ARGS(pixels, zeros), 0);
}

rx_node *rx_sample(rx_builder *b, const rx_sampling *how, rx_node *image,
                   rx_node *const *coordinates) {
    const rx_type *type = image->type;
    reading all = read_points(b, how, type, coordinates);
    /* With channels last, each tap copies one run of them. */
    rx_node *pixels = rx_as_matrix(b, rx_move_axis(b, image, 1, type->rank - 1));
    rx_check_indexable(b, all.rows, pixels, 0);
    if (all.outside)
        pixels = add_row_of_zeros(b, pixels, &all);
    rx_node *values = rx_take_clamped(b, pixels, all.rows, 0);
    if (all.weights) {
        rx_node *weights = rx_insert_axis(b, rx_cast(b, all.weights, type->dtype), 3);
        values = rx_reduce(b, "sum", rx_binary(b, "multiply", values, weights), rx_axis_range(0, 1),
                           false);
    }
    rx_type *result = rx_type_copy(b->arena, coordinates[0]->type);
    result->shape[result->rank - 1] = type->shape[1];
    return rx_move_axis(b, rx_reshape(b, values, result->rank, result->shape), result->rank - 1, 1);
}
