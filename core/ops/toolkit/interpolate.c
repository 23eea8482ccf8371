#include "ops/toolkit/interpolate.h"

#include "ops/toolkit/compose.h"
#include "ops/toolkit/formula.h"

rx_axis_taps rx_linear_taps(rx_builder *b, rx_node *at) {
    rx_axis_taps taps = {.count = 2, .positions = {rx_unary(b, "floor", at)}};
    taps.positions[1] = rx_binary_scalar(b, "add", taps.positions[0], 1);
    rx_node *fraction = rx_binary(b, "subtract", at, taps.positions[0]);
    taps.weights[0] = rx_formula(b, "1 - fraction", RX_NAMED(fraction));
    taps.weights[1] = fraction;
    return taps;
}

/* The kernel at a distance of `d` for an inner tap, and of 1 + `d` for an outer one. */
static rx_node *cubic_weight(rx_builder *b, bool is_inner, rx_node *d, double alpha) {
    return rx_formula(b,
                      is_inner ? "d * d * ((alpha + 2) * d - (alpha + 3)) + 1"
                               : "rest = 1 - d; alpha * d * (rest * rest)",
                      RX_NAMED(d, alpha));
}

rx_axis_taps rx_cubic_taps(rx_builder *b, rx_node *at, double alpha) {
    rx_axis_taps linear = rx_linear_taps(b, at), taps = {.count = 4};
    for (int i = 0; i < taps.count; i++) {
        taps.positions[i] = rx_binary_scalar(b, "add", linear.positions[0], i - 1);
        taps.weights[i] = cubic_weight(b, i == 1 || i == 2, linear.weights[i < 2], alpha);
    }
    return taps;
}

rx_node *rx_tap_weight(rx_builder *b, rx_interpolation interpolation, double alpha,
                       rx_node *distance) {
    if (interpolation == RX_LINEAR)
        return rx_formula(b, "max(1 - abs(distance), 0)", RX_NAMED(distance));
    rx_node *d = rx_formula(b, "min(abs(distance), 2)", RX_NAMED(distance));
    rx_node *inner = cubic_weight(b, true, d, alpha);
    rx_node *outer = cubic_weight(b, false, rx_binary_scalar(b, "subtract", d, 1), alpha);
    return rx_formula(b, "where(d < 1, inner, outer)", RX_NAMED(d, inner, outer));
}

rx_node *rx_is_outside(rx_builder *b, rx_node *at, const rx_dim *extent) {
    rx_node *size = rx_dim_tensor(b, at->type->dtype, extent);
    return rx_formula(b, "at < 0 or at > size - 1", RX_NAMED(at, size));
}
