/* An epilogue as an elementwise map. */
#include "kernels/kernels.h"
#include "kernels/reference/reference.h"

static void apply_in_place(rx_cpu *cpu, rx_scalar_op op, const rx_tensor *operand,
                           const rx_tensor *out) {
    int count = operand ? 2 : 1;
    rx_tensor inputs[2] = {*out};
    if (operand)
        inputs[1] = rx_tensor_broadcast(operand, out->rank, out->shape);
    rx_scalar_step step = {.op = op, .operands = {0, 1}};
    rx_kernel_map(cpu, &(rx_expression){count, 1, &step}, inputs, out);
}

void rx_reference_epilogue(rx_cpu *cpu, const rx_epilogue *epilogue, int bias_axis,
                           const rx_tensor *out) {
    if (!epilogue)
        return;
    if (epilogue->bias) {
        rx_tensor bias = *epilogue->bias;
        while (bias.rank < out->rank - bias_axis)
            bias.shape[bias.rank++] = 1;
        apply_in_place(cpu, RX_SCALAR_ADD, &bias, out);
    }
    if (epilogue->residual)
        apply_in_place(cpu, RX_SCALAR_ADD, epilogue->residual, out);

    float low = epilogue->low, high = epilogue->high;
    switch (epilogue->activation) {
    case RX_ACTIVATION_NONE:
        break;
    case RX_ACTIVATION_CLAMP:
        apply_in_place(cpu, RX_SCALAR_MAXIMUM, &(rx_tensor){RX_FLOAT32, .data = &low}, out);
        apply_in_place(cpu, RX_SCALAR_MINIMUM, &(rx_tensor){RX_FLOAT32, .data = &high}, out);
        break;
    case RX_ACTIVATION_GELU:
        apply_in_place(cpu, RX_SCALAR_GELU, NULL, out);
        break;
    case RX_ACTIVATION_GELU_TANH:
        apply_in_place(cpu, RX_SCALAR_GELU_TANH, NULL, out);
        break;
    case RX_ACTIVATION_SILU:
        apply_in_place(cpu, RX_SCALAR_SILU, NULL, out);
        break;
    }
}
