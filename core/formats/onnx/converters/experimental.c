/* Operators that ONNX tried out before opset 10 and then withdrew. Converters from Caffe and Core
 * ML wrote them, and ONNX Runtime still runs them. */
#include "formats/onnx/converters/shared.h"

static rx_node *convert_scale(rx_builder *b, onnx_call *call) {
    return rx_binary_scalar(b, "multiply", rx_onnx_input(call, 0), rx_onnx_float(call, "scale", 1));
}

static rx_node *convert_image_scaler(rx_builder *b, onnx_call *call) {
    rx_dtype dtype = rx_onnx_ranked(call, 0, 4, 4)->type->dtype;
    rx_node *scaled = convert_scale(b, call);
    onnx_floats given = rx_onnx_floats(call, "bias");
    if (given.count == 0)
        return scaled;
    rx_tensor bias = rx_tensor_new(b->arena, dtype, 1, (const int64_t[]){(int64_t)given.count});
    for (size_t i = 0; i < given.count; i++)
        rx_store_double(dtype, (char *)bias.data + i * rx_dtype_size(dtype), given.items[i]);
    return rx_onnx_add_channel_bias(b, scaled, rx_build_const(b, &bias));
}

/* `border` is left, top, right and bottom. `scale`, a height and a width, replaces the last two. */
static rx_node *convert_crop(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 4, 4);
    int64_t border[4], size[2];
    rx_onnx_required(call, "border");
    rx_onnx_fill_ints(call, "border", 4, 0, border);
    rx_onnx_fill_ints(call, "scale", 2, 0, size);
    for (int i = 0; i < 2; i++) {
        const rx_dim *rest = rx_dim_add_int(x->type->shape[i + 2], -border[1 - i]);
        const rx_dim *kept = rx_onnx_ints(call, "scale").count > 0
                                 ? rx_int(b, size[i])
                                 : rx_dim_add_int(rest, -border[3 - i]);
        RX_REQUIRE(b, rx_cond_and(rx_cond_at_least(kept, 0), rx_cond_le(kept, rest)),
                   RX_CODE_SHAPE_MISMATCH, "the crop does not fit %s",
                   rx_describe_extent(b, x, i + 2));
        x = rx_slice(b, x, i + 2, rx_int(b, border[1 - i]), kept, 1);
    }
    return x;
}

static const onnx_converter converters[] = {
    {"Crop", 1, 1, convert_crop},
    {"ImageScaler", 1, 1, convert_image_scaler},
    {"Scale", 1, 1, convert_scale, NULL, ONNX_ANY_RANK},
    {0},
};

const onnx_family rx_onnx_experimental = {converters};
