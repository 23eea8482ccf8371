/* The softmax and its kin. `variant` is the rx_softmax_kind. */
#include "ops/toolkit/family.h"

static const rx_type *infer_softmax(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[0]->type;
    if (rx_has_rank(data))
        rx_axis_attr(b, call, "axis", data->rank);
    return rx_infer_like_first(b, call);
}

static void lower_softmax(const rx_node *call, void *lowered) {
    rx_softmax_params *params = lowered;
    params->axis = rx_checked_axis(call, "axis", call->type->rank);
    params->kind = (rx_softmax_kind)call->op->variant;
}

static void softmax_gradient(rx_builder *b, rx_pullback *back) {
    int axis = rx_checked_axis(back->call, "axis", back->call->type->rank);
    bool is_log = back->call->op->variant == RX_LOG_SOFTMAX;
    rx_node *y = rx_widen(b, back->call), *gradient = rx_widen(b, back->gradient);
    rx_node *total = rx_reduce(b, "sum", is_log ? gradient : rx_binary(b, "multiply", gradient, y),
                               rx_axis_range(axis, axis + 1), true);
    back->out[0] = rx_formula(b, is_log ? "gradient - exp(y) * total" : "y * (gradient - total)",
                              RX_NAMED(gradient, y, total));
}

#define SOFTMAX(op_name, kind, sentence)                                                           \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}),                                 \
        .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)}), .variant = (kind),                   \
        .axes = {RX_AXES_ALONG, "axis"}, .infer = infer_softmax, .gradient = softmax_gradient,     \
        .primitive = &rx_primitive_softmax, .lower = lower_softmax                                 \
    }

const rx_op rx_softmax_ops[] = {
    SOFTMAX("nn.softmax", RX_SOFTMAX, "Turns scores along an axis into weights that sum to 1."),
    SOFTMAX("nn.log_softmax", RX_LOG_SOFTMAX, "The logarithm of the softmax, without overflow."),
    SOFTMAX("nn.fast_softmax", RX_FAST_SOFTMAX, "The softmax, with an approximate exponential."),
    {0},
};
