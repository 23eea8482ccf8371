#include "ops/toolkit/sample.h"

#include "ops/toolkit/compose.h"
#include "ops/toolkit/formula.h"

#define CUBIC_ALPHA (-0.75)
/* Each pixel that a point reads is a gather of its own, and each axis multiplies their number. */
#define MOST_PIXELS_PER_POINT 4096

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

typedef struct sampler {
    const rx_type *image;
    rx_node *pixels; /* [batch * spatial..., channels], so that each tap copies one run */
    rx_axis_taps taps[RX_MAX_RANK];
} sampler;

/* Interpolates over `axis` and those after it. `row` counts the pixels over the axes before it. */
static rx_node *sum_taps(rx_builder *b, const sampler *s, int axis, rx_node *row) {
    if (axis == s->image->rank)
        return rx_take_clamped(b, s->pixels, rx_remove_axis(b, row, row->type->rank - 1), 0);
    const rx_axis_taps *taps = &s->taps[axis];
    rx_node *size = rx_dim_tensor(b, RX_INT64, s->image->shape[axis]), *sum = NULL;
    for (int i = 0; i < taps->count; i++) {
        rx_node *at = taps->positions[i];
        rx_node *term = sum_taps(b, s, axis + 1,
                                 rx_formula(b, "row * size + int64(at)", RX_NAMED(row, size, at)));
        if (taps->weights[i])
            term = rx_binary(b, "multiply", term, rx_cast(b, taps->weights[i], s->image->dtype));
        rx_node *outside = rx_is_outside(b, at, s->image->shape[axis]);
        term = rx_formula(b, "where(outside, 0, term)", RX_NAMED(term, outside));
        sum = sum ? rx_binary(b, "add", sum, term) : term;
    }
    return sum;
}

rx_node *rx_sample(rx_builder *b, const rx_sampling *how, rx_node *image,
                   rx_node *const *coordinates) {
    int rank = image->type->rank, pixels_per_point = 1;
    const rx_dim *const *shape = image->type->shape;
    const rx_dim *flat[] = {
        rx_dim_mul(shape[0], rx_dim_product(b->dims, shape + 2, (size_t)rank - 2)), shape[1]};
    sampler s = {image->type, rx_reshape(b, rx_move_axis(b, image, 1, rank - 1), 2, flat)};
    for (int axis = 2; axis < rank; axis++) {
        s.taps[axis] = taps_at(b, how, coordinates[axis - 2], shape[axis]);
        pixels_per_point *= s.taps[axis].count;
        if (pixels_per_point > MOST_PIXELS_PER_POINT)
            rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED,
                    "interpolating over %d axes passes the limit of %d pixels for each point",
                    rank - 2, MOST_PIXELS_PER_POINT);
    }
    const rx_type *points = coordinates[0]->type;
    rx_node *batch = rx_along_axis(b, rx_iota(b, points->shape[0]), 0, points->rank);
    return rx_move_axis(b, sum_taps(b, &s, 2, batch), points->rank - 1, 1);
}
