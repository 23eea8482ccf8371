/* Running sums and products. `variant` is 1 for products. */
#include "kernels/indexing/indexing.h"
#include "ops/toolkit/family.h"

static const rx_type *infer_scan(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_dtype dtype = rx_dtype_or(call, "dtype", x->dtype);
    if (rx_attr_is_null(call, "axis")) {
        const rx_dim *count = rx_has_rank(x) ? rx_type_count(b->dims, x) : NULL;
        return rx_tensor_type(b->arena, dtype, 1, &count);
    }
    if (rx_has_rank(x))
        rx_axis_attr(b, call, "axis", x->rank);
    return rx_type_like(b->arena, x, dtype);
}

/* The primitive has an axis, and keeps its dtype. */
static rx_node *legalize_scan(rx_builder *b, const rx_node *call) {
    rx_node *x = rx_cast(b, call->args[0], call->type->dtype);
    if (rx_attr_is_null(call, "axis"))
        x = rx_unary(b, "flatten", x);
    if (x == call->args[0])
        return NULL;
    return rx_emit(b, call->op->name, RX_ARGS(x),
                   RX_WITH({"axis", RX_INT(rx_attr_int(call, "axis"))},
                           {"exclusive", RX_FLAG(rx_attr_bool(call, "exclusive"))}));
}

static void lower_scan(const rx_node *call, void *lowered) {
    rx_scan_params *params = lowered;
    params->axis = rx_checked_axis(call, "axis", call->type->rank);
    params->multiplies = call->op->variant;
    params->exclusive = rx_attr_bool(call, "exclusive");
}

/* A factor's gradient is what follows it, divided by it. The first 0 gets what would follow if it
 * were 1, and past it all is 0. */
static rx_node *running_product_gradient(rx_builder *b, const rx_pullback *back, int axis,
                                         bool exclusive) {
    rx_node *x = back->call->args[0];
    rx_node *zeros = rx_scan(b, "cumsum", rx_formula(b, "int64(x == 0)", RX_NAMED(x)), axis, false);
    rx_node *is_zero = rx_binary_scalar(b, "equal", x, 0);
    rx_node *is_first = rx_formula(b, "zeros == 1 and is_zero", RX_NAMED(zeros, is_zero));
    rx_node *skipping = rx_formula(b, "where(is_first, 1, x)", RX_NAMED(x, is_first));
    rx_node *follows[] = {back->call, rx_scan(b, "cumprod", skipping, axis, exclusive)};
    for (int i = 0; i < 2; i++)
        follows[i] = rx_scan_backward(
            b, "cumsum", rx_binary(b, "multiply", back->gradient, follows[i]), axis, exclusive);
    rx_node *plain = follows[0];
    rx_node *at_first_zero = follows[1];
    return rx_formula(b, "where(is_first, at_first_zero, plain / where(x == 0, 1, x))",
                      RX_NAMED(x, plain, at_first_zero, is_first));
}

static void scan_gradient(rx_builder *b, rx_pullback *back) {
    int axis = rx_checked_axis(back->call, "axis", back->call->type->rank);
    bool exclusive = rx_attr_bool(back->call, "exclusive");
    back->out[0] = back->call->op->variant
                       ? running_product_gradient(b, back, axis, exclusive)
                       : rx_scan_backward(b, "cumsum", back->gradient, axis, exclusive);
}

#define SCAN(op_name, multiplies, sentence)                                                        \
    {                                                                                              \
        .name = (op_name), .doc = (sentence), .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),      \
        .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_NONE}, {"dtype", RX_ATTR_DTYPE, RX_NONE},       \
                          {"exclusive", RX_ATTR_BOOL, RX_FLAG(false), .nullable = true}),          \
        .variant = (multiplies), .axes = {RX_AXES_ALONG, "axis"}, .infer = infer_scan,             \
        .legalize = legalize_scan, .gradient = scan_gradient, .primitive = &rx_primitive_scan,     \
        .lower = lower_scan                                                                        \
    }

const rx_op rx_scan_ops[] = {
    SCAN("cumsum", 0, "The running sum along an axis, or of the flattened tensor."),
    SCAN("cumprod", 1, "The running product along an axis, or of the flattened tensor."),
    {0},
};
