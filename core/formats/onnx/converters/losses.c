/* The losses of classification. */
#include "formats/onnx/converters/shared.h"

static rx_node *negative_log_likelihood(rx_builder *b, const onnx_call *call,
                                        rx_node *log_probabilities) {
    enum { MEAN, SUM, NONE };
    int reduction = rx_onnx_choice(call, "reduction", "mean|sum|none"),
        rank = log_probabilities->type->rank;
    rx_node *targets = rx_cast(b, rx_onnx_ranked(call, 1, rank - 1, rank - 1), RX_INT64);
    rx_node *weights = rx_onnx_optional(call, 2) ? rx_onnx_ranked(call, 2, 1, 1) : NULL;
    /* Without the attribute no target is ignored, and no class has this number. */
    int64_t ignored = rx_onnx_int(call, "ignore_index", INT64_MIN);
    static const char *const names[] = {[MEAN] = "mean", [SUM] = "sum", [NONE] = "none"};
    return rx_emit(
        b, "nn.nll_loss", RX_ARGS(log_probabilities, targets, weights),
        RX_WITH({"reduction", RX_STRING(names[reduction])}, {"ignore_index", RX_INT(ignored)}));
}

static rx_node *convert_negative_log_likelihood(rx_builder *b, onnx_call *call) {
    return negative_log_likelihood(b, call, rx_onnx_ranked(call, 0, 2, RX_MAX_RANK));
}

static rx_node *convert_cross_entropy(rx_builder *b, onnx_call *call) {
    rx_node *scores = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    rx_node *log_probabilities =
        rx_emit(b, "nn.log_softmax", RX_ARGS(scores), RX_WITH({"axis", RX_INT(1)}));
    rx_onnx_set_output(call, 1, log_probabilities);
    return negative_log_likelihood(b, call, log_probabilities);
}

static const onnx_converter converters[] = {
    {"NegativeLogLikelihoodLoss", 2, 3, convert_negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", 2, 3, convert_cross_entropy},
    {0},
};

const onnx_family rx_onnx_losses = {converters};
