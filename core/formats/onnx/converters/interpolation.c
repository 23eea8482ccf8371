#include "formats/onnx/converters/interpolation.h"

onnx_interpolation rx_onnx_interpolation(const onnx_call *call, const char *fallback) {
    if (!rx_onnx_has(call, "mode"))
        return strcmp(fallback, "nearest") == 0 ? ONNX_NEAREST : ONNX_LINEAR;
    int choice = rx_onnx_choice(call, "mode", "nearest|linear|cubic|bilinear|bicubic");
    return (onnx_interpolation)(choice > ONNX_CUBIC ? choice - 2 : choice);
}

rx_node *rx_onnx_neighbours(rx_builder *b, rx_node *coordinates, const rx_dim *reach) {
    const rx_type *type = coordinates->type;
    rx_node *steps = rx_onnx_positions(b, type->dtype, rx_dim_mul_int(reach, 2), 0, type->rank + 1);
    steps = rx_onnx_binary_dim(b, "subtract", steps, rx_dim_add_int(reach, -1));
    return rx_map(b, "add(floor(x0), x1)", RX_ARGS(coordinates, steps));
}

rx_node *rx_onnx_weigh(rx_builder *b, onnx_interpolation interpolation, double cubic_coefficient,
                       rx_node *distances) {
    if (interpolation == ONNX_LINEAR)
        return ONNX_FORMULA(b, "maximum(subtract(x1, abs(x0)), x2)", distances, 1, 0);
    /* Keys' cubic convolution, in factors: both pieces vanish at 1, and the outer one at 2. */
    rx_node *d = ONNX_FORMULA(b, "minimum(abs(x0), x1)", distances, 2);
    rx_node *inner = ONNX_FORMULA(b, "subtract(multiply(x0, subtract(multiply(x1, x0), x2)), x2)",
                                  d, cubic_coefficient + 2, 1);
    rx_node *outer = ONNX_FORMULA(b, "t0 = subtract(x0, x2); multiply(x1, multiply(t0, t0))", d,
                                  cubic_coefficient, 2);
    return rx_map(b, "multiply(subtract(x0, x3), where(less(x0, x3), x1, x2))",
                  RX_ARGS(d, inner, outer, rx_scalar(b, d->type->dtype, 1)));
}

rx_node *rx_onnx_is_inside(rx_builder *b, rx_node *positions, const rx_dim *extent) {
    rx_node *from_first = rx_binary_scalar(b, "greater_equal", positions, 0);
    rx_node *to_last = rx_onnx_binary_dim(b, "less_equal", positions, rx_dim_add_int(extent, -1));
    return rx_binary(b, "logical_and", from_first, to_last);
}

rx_node *rx_onnx_mask_outside(rx_builder *b, rx_node *weights, rx_node *positions,
                              const rx_dim *extent) {
    rx_node *inside = rx_onnx_is_inside(b, positions, extent);
    return rx_where(b, inside, weights, rx_scalar(b, weights->type->dtype, 0));
}
