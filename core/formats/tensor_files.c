#include "formats/tensor_files.h"

void rx_check_bools(const rx_tensor *dense) {
    const uint8_t *elements = dense->data;
    size_t count = dense->dtype == RX_BOOL ? rx_tensor_bytes(dense) : 0;
    for (size_t i = 0; i < count; i++)
        if (elements[i] > 1)
            rx_throw(RX_CODE_INVALID_VALUE, "a bool is the byte 0 or 1, but element %zu is %d", i,
                     elements[i]);
}

void rx_append_numbers(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor) {
    rx_text_reserve(out, rx_tensor_bytes(tensor));
    rx_tensor dense =
        rx_tensor_is_row_major(tensor) ? *tensor : rx_row_major(cpu, tensor, tensor->dtype);
    rx_text_append(out, dense.data, rx_tensor_bytes(&dense));
    rx_release_scratch(cpu);
}
