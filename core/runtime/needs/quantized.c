/* The scratch memory of the primitives on bytes. It follows the drivers in kernels/quantized/. */
#include "runtime/quantized.h"
#include "kernels/quantized/drivers.h"
#include "runtime/needs.h"

/* A copy of each vector, the residual and each operand. An operand is copied only where its columns
 * are not dense, and then with the rows that differ. */
static int64_t ending_need(const rx_launch *launch, int axis) {
    const rx_tensor *out = &launch->result->tensor, *residual = rx_input(launch, RX_BYTES_RESIDUAL);
    int64_t vectors = RX_BYTES_RESIDUAL - RX_BYTES_WEIGHT_ZEROS;
    int64_t bytes = vectors * (out->shape[axis] + RX_WIDEST_BYTE_PANEL) * (int64_t)sizeof(float);
    bytes += axis == out->rank - 1 ? rx_row_major_need(residual, RX_FLOAT32)
                                   : rx_channels_last_need(residual, RX_FLOAT32);
    const rx_byte_steps *steps = &((const rx_byte_product_params *)launch->call->params)->steps;
    for (int i = 0; i < steps->count; i++) {
        if (steps->items[i].kind == RX_BYTE_LOOKUP)
            continue;
        rx_tensor operand = *rx_input(launch, RX_BYTES_OPERANDS + (size_t)i);
        operand = rx_tensor_broadcast(&operand, out->rank, out->shape);
        operand = rx_axis_last(&operand, axis);
        bytes += rx_dense_rows_need(&operand, RX_UINT8);
    }
    return bytes;
}

/* The panels of some matrices, and the copies that they may be made from. */
static int64_t packing_need(int64_t matrices, int64_t depth, int64_t columns, int copies) {
    int64_t lanes = RX_WIDEST_BYTE_PANEL / RX_BYTE_VECTORS;
    int64_t size = rx_checked_mul(depth + 2 * RX_QUAD, rx_round_up(columns, lanes));
    return rx_checked_mul(size, (1 + copies) * matrices);
}

int64_t rx_byte_matmul_scratch(const rx_launch *launch) {
    const rx_tensor *out = &launch->result->tensor, *a = rx_input(launch, RX_BYTES_DATA);
    int last = out->rank - 1;
    int64_t depth = a->shape[a->rank - 1], rows = rx_walk_of_axes(out, 0, last).count;
    int64_t bytes =
        ending_need(launch, last) +
        rx_workspace_need(launch, rx_byte_gemm_scratch(rows, rx_pieces(depth, RX_QUAD)));
    /* Without packed weights, the depth may end within a quad in another run. */
    bool has_whole_quads = launch->call->packed && depth % RX_QUAD == 0;
    bytes +=
        has_whole_quads ? rx_dense_rows_need(a, RX_UINT8) : rx_checked_mul(rows, depth + RX_QUAD);
    if (launch->call->packed)
        return bytes;
    const rx_tensor *b = rx_input(launch, RX_BYTES_WEIGHT);
    int copies = b->strides[b->rank - 1] != 1 || b->shape[b->rank - 1] == 1;
    return bytes +
           packing_need(rx_walk_of_axes(out, 0, last - 1).count, depth, out->shape[last], copies);
}

static int64_t depthwise_need(const rx_launch *launch, int64_t padded_width) {
    const rx_tensor *x = rx_input(launch, RX_BYTES_DATA),
                    *weight = rx_input(launch, RX_BYTES_WEIGHT);
    int64_t line = rx_checked_mul(padded_width, x->shape[1]);
    int64_t quads = rx_checked_mul(line, rx_pieces(weight->shape[weight->rank - 2], RX_QUAD));
    return rx_channels_last_need(x, RX_UINT8) + line +
           rx_workspace_need(launch, (quads + RX_WIDEST_BYTE_PANEL) * RX_QUAD);
}

int64_t rx_byte_conv_scratch(const rx_launch *launch) {
    const rx_convolution *conv =
        &((const rx_byte_product_params *)launch->call->params)->convolution;
    const rx_tensor *x = rx_input(launch, RX_BYTES_DATA),
                    *weight = rx_input(launch, RX_BYTES_WEIGHT);
    const rx_packed *packed = launch->call->packed;
    int64_t image = x->shape[0] * x->shape[1], taps = 1, width = 0;
    bool is_copied = !packed || weight->shape[1] % RX_QUAD != 0;
    for (int i = 0; i < conv->window.rank; i++) {
        width = x->shape[2 + i] + conv->window.pad_before[i] + conv->window.pad_after[i];
        image = rx_checked_mul(image, width);
        taps *= weight->shape[2 + i];
        is_copied |= width > x->shape[2 + i];
    }
    int64_t bytes = ending_need(launch, 1) + taps * (int64_t)sizeof(int64_t);
    if (packed && packed->packing == RX_PACKED_DEPTHWISE)
        return bytes + depthwise_need(launch, width);
    int64_t quads = taps * rx_pieces(weight->shape[1], RX_QUAD);
    int64_t pixels = rx_tensor_count(&launch->result->tensor) / rx_greater(weight->shape[0], 1);
    bytes += is_copied ? image + RX_QUAD : rx_channels_last_need(x, RX_UINT8);
    bytes += rx_workspace_need(launch, rx_byte_gemm_scratch(pixels, quads));
    if (packed)
        return bytes;
    return bytes + packing_need(conv->groups, quads * RX_QUAD, weight->shape[0] / conv->groups, 2) +
           (conv->groups > 1 ? depthwise_need(launch, width) : 0);
}

int64_t rx_byte_rows_scratch(const rx_launch *launch) {
    const rx_tensor *x = rx_input(launch, 0);
    int axes = ((const rx_byte_rows_params *)launch->call->params)->axis_count;
    int64_t floats = rx_walk_of_axes(x, x->rank - axes, x->rank).count + RX_BYTE_TILE;
    return rx_row_major_need(x, RX_UINT8) + rx_row_major_need(rx_input(launch, 1), RX_FLOAT32) +
           rx_row_major_need(rx_input(launch, 2), RX_FLOAT32) +
           rx_workspace_need(launch, floats * (int64_t)sizeof(float));
}
