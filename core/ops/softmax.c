#include "ops/family.h"

static const rx_type *infer_softmax(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[0]->type;
    if (rx_has_rank(data))
        rx_axis_attr(b, call, "axis", data->rank);
    return rx_infer_like_first(b, call);
}

static void run_softmax(rx_launch *launch) {
    const rx_tensor *data = rx_input(launch, 0);
    rx_kernel_softmax(launch->cpu, (rx_softmax_kind)launch->call->op->variant, data,
                      rx_checked_axis(launch->call, "axis", data->rank), rx_output(launch));
}

#define SOFTMAX(op_name, kind, sentence)                                                           \
    {                                                                                              \
        .name = (op_name), .doc = (sentence),                                                      \
        .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}),                                 \
        .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(-1)}), .variant = (kind),                   \
        .infer = infer_softmax, .gradient = rx_softmax_gradient, .run = run_softmax                \
    }

const rx_op rx_softmax_ops[] = {
    SOFTMAX("nn.softmax", RX_SOFTMAX, "Turns scores along an axis into weights that sum to 1."),
    SOFTMAX("nn.log_softmax", RX_LOG_SOFTMAX, "The logarithm of the softmax, without overflow."),
    SOFTMAX("nn.fast_softmax", RX_FAST_SOFTMAX, "The softmax, with an approximate exponential."),
    {0},
};
