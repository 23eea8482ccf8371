#include "kernels/reference/reference.h"

const rx_packed *rx_pack_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b) {
    (void)cpu, (void)arena, (void)b;
    return NULL;
}

void rx_kernel_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b, const rx_packed *packed,
                      const rx_epilogue *epilogue, const rx_tensor *out) {
    (void)packed;
    if (rx_tensor_count(out) > 0)
        rx_reference_matmul(cpu, a, b, epilogue, out);
}

const rx_packed *rx_pack_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                              const rx_tensor *weight) {
    (void)cpu, (void)arena, (void)conv, (void)weight;
    return NULL;
}

void rx_kernel_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                    const rx_tensor *weight, const rx_packed *packed, const rx_epilogue *epilogue,
                    const rx_tensor *out) {
    (void)packed;
    if (rx_tensor_count(out) > 0)
        rx_reference_conv(cpu, conv, x, weight, epilogue, out);
}

void rx_kernel_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                         const rx_tensor *key, const rx_tensor *value, const rx_tensor *out) {
    if (rx_tensor_count(out) > 0)
        rx_reference_attention(cpu, how, query, key, value, out);
}
