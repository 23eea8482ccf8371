#include "ops/toolkit/interpolate.h"

#include "ops/toolkit/compose.h"
#include "ops/toolkit/formula.h"

rx_axis_taps rx_linear_taps(rx_builder *b, rx_node *at) {
    rx_axis_taps taps = {.count = 2, .positions = {rx_unary(b, "floor", at)}};
    taps.positions[1] = rx_binary_scalar(b, "add", taps.positions[0], 1);
    taps.weights[1] = rx_binary(b, "subtract", at, taps.positions[0]);
    taps.weights[0] = rx_formula(b, "subtract(1, x0)", RX_ARGS(taps.weights[1]));
    return taps;
}

rx_axis_taps rx_cubic_taps(rx_builder *b, rx_node *at, double alpha) {
    /* Of the distance x0 to the nearer tap on that side, and alpha. */
    const char *near = "add(multiply(multiply(x0, x0), subtract(multiply(add(x1, 2), x0), "
                       "add(x1, 3))), 1)";
    const char *far = "rest = subtract(1, x0); multiply(multiply(x1, x0), multiply(rest, rest))";
    rx_axis_taps linear = rx_linear_taps(b, at), taps = {.count = 4};
    rx_node *slope = rx_scalar(b, at->type->dtype, alpha);
    for (int i = 0; i < taps.count; i++) {
        taps.positions[i] = rx_binary_scalar(b, "add", linear.positions[0], i - 1);
        taps.weights[i] =
            rx_formula(b, i == 1 || i == 2 ? near : far, RX_ARGS(linear.weights[i < 2], slope));
    }
    return taps;
}

rx_node *rx_is_outside(rx_builder *b, rx_node *at, const rx_dim *extent) {
    return rx_formula(b, "bitwise_or(less(x0, 0), greater(x0, subtract(x1, 1)))",
                      RX_ARGS(at, rx_dim_tensor(b, at->type->dtype, extent)));
}
