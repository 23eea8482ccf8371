/* The Fourier transform, which Relax lacks and ONNX's DFT and STFT need. */
#include "kernels/reductions/fourier.h"
#include "ops/toolkit/family.h"

static const rx_type *infer_fft(rx_builder *b, const rx_node *call) {
    const rx_node *data = call->args[0];
    rx_check_min_rank(b, call, 0, 2);
    if (rx_has_rank(data->type))
        rx_check_extent(b, data, data->type->rank - 1, rx_int(b, 2),
                        "for a real and an imaginary part");
    return rx_infer_like_first(b, call);
}

static void lower_fft(const rx_node *call, void *params) {
    ((rx_fourier_params *)params)->inverse = rx_attr_bool(call, "inverse");
}

/* The transpose of the transform is its conjugate: the other direction, but for the length. */
static void fourier_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *type = back->call->type;
    bool inverse = rx_attr_bool(back->call, "inverse");
    rx_node *other = rx_emit(b, "signal.fft", RX_ARGS(rx_widen(b, back->gradient)),
                             RX_WITH({"inverse", RX_FLAG(!inverse)}));
    back->out[0] = rx_binary(b, inverse ? "divide" : "multiply", other,
                             rx_dim_tensor(b, other->type->dtype, type->shape[type->rank - 2]));
}

const rx_op rx_fourier_ops[] = {
    {.name = "signal.fft",
     .doc = "The discrete Fourier transform of [..., length, 2], which holds real and imaginary "
            "parts.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR, RX_FLOATS}),
     .attrs = RX_ATTRS({"inverse", RX_ATTR_BOOL, RX_FLAG(false)}),
     .infer = infer_fft,
     .gradient = fourier_gradient,
     .primitive = &rx_primitive_fourier,
     .lower = lower_fft},
    {0},
};
