/* Sends each product, convolution and attention to the tuned kernels or to the references. */
#include "kernels/reference/reference.h"
#include "kernels/tuned/tuned.h"

/* The tuned convolution stores its padding, and the reference does not. */
#define MOST_PADDED_POSITIONS 65536.0

static bool suits_tuned(const rx_cpu *cpu, const rx_tensor *operand) {
    return rx_is_tuned(cpu, operand->dtype) && rx_tensor_count(operand) > 0;
}

const rx_packed *rx_pack_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b) {
    return suits_tuned(cpu, b) ? rx_tuned_pack_matmul(cpu, arena, b) : NULL;
}

void rx_kernel_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b, const rx_packed *packed,
                      const rx_epilogue *epilogue, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    if (suits_tuned(cpu, a) && (rx_is_tuned(cpu, out->dtype) || (packed && !b->data)))
        rx_tuned_matmul(cpu, a, b, packed, epilogue, out);
    else
        rx_reference_matmul(cpu, a, b, epilogue, out);
}

static bool conv_suits_tuned(const rx_cpu *cpu, const rx_window *window, const rx_tensor *weight) {
    double padded = 1;
    for (int i = 0; i < window->rank; i++)
        padded *= 1 + (double)window->pad_before[i] + (double)window->pad_after[i];
    return suits_tuned(cpu, weight) && padded <= MOST_PADDED_POSITIONS;
}

const rx_packed *rx_pack_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                              const rx_tensor *weight) {
    if (!conv_suits_tuned(cpu, &conv->window, weight))
        return NULL;
    rx_packed packed = rx_tuned_pack_conv(cpu, arena, conv, weight);
    return RX_COPY_ARRAY(arena, rx_packed, &packed, 1);
}

void rx_kernel_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                    const rx_tensor *weight, const rx_packed *packed, const rx_epilogue *epilogue,
                    const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    if (!conv_suits_tuned(cpu, &conv->window, weight) ||
        !(rx_is_tuned(cpu, out->dtype) || (packed && !weight->data))) {
        rx_reference_conv(cpu, conv, x, weight, epilogue, out);
        return;
    }
    rx_packed weights = packed ? *packed : rx_tuned_pack_conv(cpu, NULL, conv, weight);
    rx_tuned_conv(cpu, conv, x, weight, &weights, epilogue, out);
}

void rx_kernel_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                         const rx_tensor *key, const rx_tensor *value, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    if (suits_tuned(cpu, key) && rx_suits_decoding(query, key, value))
        rx_tuned_decoding(cpu, how, query, key, value, out);
    else if (suits_tuned(cpu, key))
        rx_tuned_attention(cpu, how, query, key, value, out);
    else
        rx_reference_attention(cpu, how, query, key, value, out);
}
