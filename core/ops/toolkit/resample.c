#include "ops/toolkit/resample.h"

#include <string.h>

#include "ops/toolkit/compose.h"
#include "ops/toolkit/formula.h"

/* Where in the input the output position `at` lies. */
static const struct transformation {
    const char *name, *dividing, *multiplying;
} transformations[] = {
    {"asymmetric", "at / scale", "at * (from / to)"},
    {"half_pixel", "(at + 0.5) / scale - 0.5", "(at + 0.5) * (from / to) - 0.5"},
    {"half_pixel_symmetric", "(at + 0.5) / scale - 0.5 + from * 0.5 * (1 - to / length)"},
    {"pytorch_half_pixel", "where(to > 1, (at + 0.5) / scale - 0.5, at)",
     "where(to > 1, (at + 0.5) * (from / to) - 0.5, 0)"},
    {"tf_half_pixel_for_nn", "(at + 0.5) / scale", "(at + 0.5) * (from / to)"},
    {"align_corners", "where(to > 1, at * (from - 1) / (to - 1), at)",
     "at * ((from - 1) / max(to - 1, 1))"},
    {"tf_crop_and_resize",
     "share = where(to > 1, at / (to - 1), 0.5); (start + share * (end - start)) * (from - 1)",
     "last = from - 1; along = at * (end - start) * last;"
     "where(to > 1, start * last + along / (to - 1), 0.5 * (start + end) * last)"},
};

static const struct rounding {
    const char *name, *formula;
} roundings[] = {
    {"round", "int64(round(at))"},
    {"round_prefer_floor", "int64(ceil(at - 0.5))"},
    {"round_prefer_ceil", "int64(floor(at + 0.5))"},
    {"floor", "int64(floor(at + rounding_margin))"},
    {"ceil", "int64(ceil(at - rounding_margin))"},
};

static const char *coordinate_formula(const rx_resampling *how) {
    for (size_t i = 0; i < RX_COUNT_OF(transformations); i++)
        if (strcmp(transformations[i].name, how->transformation) == 0)
            return how->divides_by_scale ? transformations[i].dividing
                                         : transformations[i].multiplying;
    rx_throw(RX_CODE_INTERNAL_ERROR, "there is no transformation `%s`", how->transformation);
}

static const char *rounding_formula(const char *name) {
    for (size_t i = 0; i < RX_COUNT_OF(roundings); i++)
        if (strcmp(roundings[i].name, name) == 0)
            return roundings[i].formula;
    rx_throw(RX_CODE_INTERNAL_ERROR, "there is no rounding `%s`", name);
}

rx_node *rx_axis_scale(rx_builder *b, const rx_resampled_axis *a, rx_dtype dtype) {
    if (a->scale != 0)
        return rx_scalar(b, dtype, a->scale);
    rx_node *to = rx_dim_tensor(b, dtype, a->to);
    return rx_binary(b, "divide", to, rx_dim_tensor(b, dtype, a->from));
}

static rx_node *source_coordinates(rx_builder *b, const rx_resampling *how,
                                   const rx_resampled_axis *a) {
    rx_dtype dtype = how->coordinate_dtype;
    rx_node *at = rx_positions(b, dtype, a->to);
    rx_node *from = rx_dim_tensor(b, dtype, a->from);
    rx_node *to = rx_dim_tensor(b, dtype, a->to);
    rx_node *scale = how->divides_by_scale ? rx_axis_scale(b, a, dtype) : NULL;
    /* What `to` was before it became a whole number. */
    rx_node *length = a->scale != 0 ? rx_binary(b, "multiply", from, scale) : to;
    return rx_formula(b, coordinate_formula(how),
                      RX_NAMED(at, from, to, scale, length, a->start, a->end));
}

static rx_node *without_outside(rx_builder *b, rx_node *weights, rx_node *positions,
                                const rx_dim *extent) {
    rx_node *outside = rx_is_outside(b, positions, extent);
    return rx_formula(b, "where(outside, 0, weights)", RX_NAMED(weights, outside));
}

static void normalize(rx_builder *b, rx_axis_taps *taps) {
    rx_node *sum = taps->weights[0];
    for (int i = 1; i < taps->count; i++)
        sum = rx_binary(b, "add", sum, taps->weights[i]);
    for (int i = 0; i < taps->count; i++)
        taps->weights[i] = rx_binary(b, "divide", taps->weights[i], sum);
}

/* Shrinking by a factor widens the filter by that factor. */
static rx_node *widened_weights(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *a,
                                rx_node *positions, rx_node *at) {
    rx_node *scale = rx_axis_scale(b, a, at->type->dtype);
    rx_node *distance =
        rx_formula(b, "(positions - at) * min(scale, 1)", RX_NAMED(positions, at, scale));
    return rx_tap_weight(b, how->interpolation, how->cubic_alpha, distance);
}

static rx_axis_taps taps_at(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *a,
                            rx_node *at) {
    if (!a->reach)
        return how->interpolation == RX_CUBIC ? rx_cubic_taps(b, at, how->cubic_alpha)
                                              : rx_linear_taps(b, at);
    rx_axis_taps taps = {.count = 2 * (int)a->reach->value};
    for (int i = 0; i < taps.count; i++) {
        double step = (double)(i + 1 - a->reach->value);
        taps.positions[i] = rx_formula(b, "floor(at) + step", RX_NAMED(at, step));
        taps.weights[i] = widened_weights(b, how, a, taps.positions[i], at);
    }
    return taps;
}

/* Gathers the taps one by one, which lets their sum be one pass. */
static rx_node *sum_few_taps(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *a,
                             rx_node *x, rx_node *at) {
    rx_axis_taps taps = taps_at(b, how, a, at);
    for (int i = 0; how->excludes_outside && i < taps.count; i++)
        taps.weights[i] = without_outside(b, taps.weights[i], taps.positions[i], a->from);
    if (how->excludes_outside || a->reach)
        normalize(b, &taps);
    rx_node *sum = NULL;
    for (int i = 0; i < taps.count; i++) {
        rx_node *term = rx_take_clamped(b, x, rx_cast(b, taps.positions[i], RX_INT64), a->axis);
        rx_node *weight = rx_cast(b, taps.weights[i], x->type->dtype);
        term = rx_binary(b, "multiply", term, rx_along_axis(b, weight, a->axis, x->type->rank));
        sum = sum ? rx_binary(b, "add", sum, term) : term;
    }
    return sum;
}

/* Gathers them all at once, on an axis of their own. */
static rx_node *sum_many_taps(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *a,
                              rx_node *x, rx_node *at) {
    rx_node *tap =
        rx_insert_axis(b, rx_positions(b, at->type->dtype, rx_dim_mul_int(a->reach, 2)), 1);
    rx_node *before = rx_dim_tensor(b, at->type->dtype, rx_dim_add_int(a->reach, -1));
    rx_node *positions = rx_formula(b, "floor(at) + (tap - before)", RX_NAMED(at, tap, before));
    rx_node *weights = widened_weights(b, how, a, positions, at);
    if (how->excludes_outside)
        weights = without_outside(b, weights, positions, a->from);
    weights =
        rx_binary(b, "divide", weights, rx_reduce(b, "sum", weights, rx_axis_range(0, 1), true));
    weights = rx_cast(b, weights, x->type->dtype);
    for (int i = a->axis + 1; i < x->type->rank; i++)
        weights = rx_insert_axis(b, weights, weights->type->rank);
    rx_node *values = rx_take_clamped(b, x, rx_cast(b, positions, RX_INT64), a->axis);
    return rx_reduce(b, "sum", rx_binary(b, "multiply", values, weights),
                     rx_axis_range(a->axis, a->axis + 1), false);
}

static rx_node *resample_axis(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *a,
                              rx_node *x, rx_node *at) {
    if (how->interpolation == RX_NEAREST) {
        rx_node *nearest =
            rx_formula(b, rounding_formula(a->rounding), RX_NAMED(at, how->rounding_margin));
        return rx_take_clamped(b, x, nearest, a->axis);
    }
    bool has_few_taps =
        !a->reach || (rx_dim_is_int(a->reach) && a->reach->value <= RX_MOST_TAPS / 2);
    return has_few_taps ? sum_few_taps(b, how, a, x, at) : sum_many_taps(b, how, a, x, at);
}

rx_node *rx_resample(rx_builder *b, const rx_resampling *how, const rx_resampled_axis *axes,
                     int count, rx_node *x) {
    rx_node *outside = NULL;
    /* The innermost axis is the slowest to gather, so it goes while an enlarged image is small. */
    for (int i = count - 1; i >= 0; i--) {
        const rx_resampled_axis *a = &axes[i];
        rx_node *at = source_coordinates(b, how, a);
        x = resample_axis(b, how, a, x, at);
        if (!a->start)
            continue;
        rx_node *beyond = rx_along_axis(b, rx_is_outside(b, at, a->from), a->axis, x->type->rank);
        outside = outside ? rx_binary(b, "logical_or", outside, beyond) : beyond;
    }
    x = rx_cast(b, x, how->out_dtype);
    return outside ? rx_where(b, outside, rx_scalar(b, how->out_dtype, how->extrapolation), x) : x;
}
