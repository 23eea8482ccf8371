/* Layer norm and RMS norm as exporters spell them, and then their scale and bias. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/optimizing/recognize.h"

enum { RMS, LAYER };
/* The arguments of `normalize` after its data. */
enum { SCALE = 1, BIAS };

/* The axes of a mean that keeps them; otherwise none. */
static rx_axis_set axes_of(const rx_match *m, const char *name) {
    const rx_node *mean = rx_hole_call(m, name);
    return rx_attr_bool(mean, "keepdims") ? rx_checked_axes(mean, "axis", mean->type->rank) : 0;
}

static bool are_last(rx_axis_set axes, int rank) {
    return axes == rx_axis_range(__builtin_ctz(axes), rank);
}

/* The kernel works on the last axes, and one other axis can be moved there. */
static bool has_usable_axes(const rx_match *m) {
    rx_axis_set axes = axes_of(m, "variance");
    return axes && rx_same_shape(rx_hole(m, "x")->type, m->root->type) &&
           (__builtin_popcount(axes) == 1 || are_last(axes, m->root->type->rank));
}

static bool means_agree(const rx_match *m) {
    rx_axis_set axes = axes_of(m, "variance");
    return axes_of(m, "average") == axes && axes_of(m, "average_again") == axes &&
           has_usable_axes(m);
}

static rx_node *emit_normalize(const rx_match *m) {
    rx_builder *b = m->b;
    rx_node *x = rx_hole(m, "x");
    rx_axis_set axes = axes_of(m, "variance");
    rx_attrs attrs = RX_WITH({"axis_count", RX_INT(__builtin_popcount(axes))},
                             {"center", RX_FLAG(m->rule->variant == LAYER)},
                             {"epsilon", RX_FLOAT(rx_hole_number(m, "epsilon"))});
    if (are_last(axes, x->type->rank))
        return rx_emit(b, "normalize", RX_ARGS(x), attrs);
    int axis = __builtin_ctz(axes), last = x->type->rank - 1;
    rx_node *moved = rx_move_axis(b, x, axis, last);
    return rx_move_axis(b, rx_emit(b, "normalize", RX_ARGS(moved), attrs), last, axis);
}

static rx_node *new_parameter(const rx_match *m) {
    return rx_hole(m, m->rule->variant == SCALE ? "scale" : "bias");
}

static bool spans_the_axes(const rx_match *m) {
    const rx_node *norm = rx_hole_call(m, "norm");
    int count = (int)rx_attr_int(norm, "axis_count");
    return rx_has_shape(new_parameter(m)->type, count,
                        norm->type->shape + norm->type->rank - count);
}

static rx_node *emit_with_parameter(const rx_match *m) {
    rx_node *args[] = {rx_hole(m, "x"), rx_hole(m, "scale"), NULL};
    args[m->rule->variant] = new_parameter(m);
    return rx_emit(m->b, "normalize", (rx_nodes){args, RX_COUNT_OF(args)},
                   rx_attrs_of(m->b->arena, rx_hole_call(m, "norm")));
}

static const rx_rule rules[] = {
    {"only(norm) * scale", RX_WHERE("norm = normalize(x)"), spans_the_axes,
     .emit = emit_with_parameter, .variant = SCALE},
    {"only(norm) + bias", RX_WHERE("norm = normalize(x, optional(scale))"), spans_the_axes,
     .emit = emit_with_parameter, .variant = BIAS},
    /* Some exporters subtract the mean twice, once for each use. */
    {"centered / sqrt(spread) or centered * (rsqrt(spread) or 1 / sqrt(spread))",
     RX_WHERE("centered = x - average", "average = mean(x)",
              "spread = variance + constant(epsilon)", "variance = mean(deviation * deviation)",
              "deviation = x - average_again", "average_again = mean(x)"),
     means_agree, .emit = emit_normalize, .variant = LAYER},
    {"x / sqrt(spread) or x * (rsqrt(spread) or 1 / sqrt(spread))",
     RX_WHERE("spread = variance + constant(epsilon)", "variance = mean(x * x)"), has_usable_axes,
     .emit = emit_normalize, .variant = RMS},
};

rx_rules rx_normalization_rules = RX_RULES(rules);
