/* Under a `precision`, a convolution whose window is one pixel becomes a product with compact
 * weights. This comes last, when its batch norm has gone into those weights. */
#include "ops/products/compact.h"
#include "ops/toolkit/compose.h"
#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/window.h"
#include "passes/compact/compact.h"
#include "passes/toolkit/rewrite.h"

/* With fewer channels, rounding the input costs more than the product gains. */
#define LEAST_CHANNELS 64

typedef struct conversion {
    rx_arena *weights;
    rx_cpu *cpu;
} conversion;

static bool is_pointwise(const rx_node *call) {
    if (call->op->primitive != &rx_primitive_conv || rx_call_is_open(call))
        return false;
    const rx_node *weight = rx_resolve(call->args[1]);
    if (weight->kind != RX_NODE_CONST || !weight->tensor->data ||
        weight->type->dtype != RX_FLOAT32 || call->type->dtype != RX_FLOAT32)
        return false;
    rx_window window = rx_window_of(call, call->type->rank - 2);
    const int64_t *shape = weight->tensor->shape;
    for (int axis = 0; axis < window.rank; axis++)
        if (shape[2 + axis] != 1 || window.pad_before[axis] || window.pad_after[axis])
            return false;
    return rx_attr_int(call, "groups") == 1 && shape[0] >= LEAST_CHANNELS &&
           shape[1] >= LEAST_CHANNELS;
}

static rx_node *channels_last(rx_builder *b, rx_node *x) {
    return x ? rx_move_axis(b, x, 1, x->type->rank - 1) : NULL;
}

static rx_node *pixels_of(rx_builder *b, const rx_node *conv) {
    rx_node *x = conv->args[0];
    rx_window window = rx_window_of(conv, conv->type->rank - 2);
    for (int axis = 2; axis < conv->type->rank; axis++)
        if (window.stride[axis - 2] > 1)
            x = rx_slice(b, x, axis, rx_int(b, 0), conv->type->shape[axis],
                         window.stride[axis - 2]);
    return channels_last(b, x);
}

static rx_node *emit_product(rx_builder *b, const rx_node *conv, const rx_compact *weights) {
    rx_epilogue epilogue = {0};
    rx_lower_epilogue(conv, &epilogue);
    rx_node *pixels = pixels_of(b, conv), *matrix = rx_compact_matrix(b, weights, true);
    rx_node *residual = channels_last(b, rx_arg(conv, RX_EPILOGUE_RESIDUAL));
    rx_call_parts parts = {RX_ARGS(pixels, matrix, rx_arg(conv, RX_EPILOGUE_BIAS), residual),
                           RX_WITH({"activation", RX_INT(epilogue.activation)},
                                   {"low", RX_FLOAT(epilogue.low)},
                                   {"high", RX_FLOAT(epilogue.high)})};
    return rx_move_axis(b, rx_build_op(b, &rx_fused_matmul, parts), conv->type->rank - 1, 1);
}

static void convert(rx_builder *b, void *argument, rx_node *call) {
    const conversion *work = argument;
    if (!is_pointwise(call))
        return;
    rx_tensor matrix = *rx_resolve(call->args[1])->tensor;
    matrix.rank = 2;
    /* In 4 bits, trained image networks lose their answers, and are no faster. */
    rx_weight_format format =
        b->module->precision == RX_BFLOAT16 ? RX_WEIGHTS_BFLOAT16 : RX_WEIGHTS_INT8;
    rx_compact weights;
    bool is_packed = rx_pack_floats(work->cpu, work->weights, &matrix, format, &weights);
    rx_release_scratch(work->cpu);
    rx_count_weights_read(work->cpu, rx_tensor_bytes(&matrix));
    if (is_packed)
        rx_replace_node(b, call, emit_product(b, call, &weights));
}

void rx_compact_pointwise(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                          rx_cpu *cpu) {
    rx_rewrite_calls(module, diagnostics, convert, &(conversion){weights, cpu});
}
