/* Scratch memory, and the copies in it that give a kernel the layout it wants. */
#include <string.h>

#include "base/memory.h"
#include "kernels/cpu/counts.h"
#include "kernels/kernels.h"

void *rx_scratch(rx_cpu *cpu, int64_t count, size_t size) {
    rx_buffer *buffer = rx_pool_take(cpu->pool, (size_t)rx_checked_mul(count, (int64_t)size));
    buffer->next = cpu->scratch;
    cpu->scratch = buffer;
    return buffer->data;
}

void *rx_scratch_zeros(rx_cpu *cpu, int64_t count, size_t size) {
    void *memory = rx_scratch(cpu, count, size);
    return memset(memory, 0, (size_t)count * size);
}

rx_tensor rx_scratch_tensor(rx_cpu *cpu, rx_dtype dtype, int rank, const int64_t *shape) {
    rx_tensor tensor = rx_tensor_of(dtype, rank, shape);
    tensor.data = rx_scratch(cpu, rx_tensor_count(&tensor), rx_dtype_size(dtype));
    return tensor;
}

void rx_release_scratch(rx_cpu *cpu) {
    while (cpu->scratch) {
        rx_buffer *buffer = cpu->scratch;
        cpu->scratch = buffer->next;
        rx_buffer_release(buffer);
    }
}

rx_workspace rx_workspace_new(rx_cpu *cpu, int64_t count, size_t size) {
    int64_t lines = rx_pieces(rx_checked_mul(count, (int64_t)size), RX_ALIGNMENT);
    size_t stride = (size_t)rx_checked_mul(lines, RX_ALIGNMENT);
    return (rx_workspace){rx_scratch(cpu, rx_thread_count(cpu), stride), stride};
}

static bool is_usable_as(const rx_tensor *tensor, rx_dtype dtype) {
    return tensor->dtype == dtype && rx_tensor_is_aligned(tensor);
}

rx_tensor rx_row_major(rx_cpu *cpu, const rx_tensor *tensor, rx_dtype dtype) {
    if (is_usable_as(tensor, dtype) && rx_tensor_is_row_major(tensor))
        return *tensor;
    rx_tensor copy = rx_scratch_tensor(cpu, dtype, tensor->rank, tensor->shape);
    rx_kernel_copy(cpu, tensor, &copy);
    return copy;
}

rx_tensor rx_channels_last(rx_cpu *cpu, const rx_tensor *tensor, rx_dtype dtype) {
    rx_tensor result = *tensor;
    result.dtype = dtype;
    rx_tensor_lay_out_channels_last(&result);
    bool fits = is_usable_as(tensor, dtype);
    for (int axis = 0; axis < tensor->rank; axis++)
        fits &= tensor->shape[axis] == 1 || tensor->strides[axis] == result.strides[axis];
    if (!fits) {
        result.data = rx_scratch(cpu, rx_tensor_count(tensor), rx_dtype_size(dtype));
        rx_kernel_copy(cpu, tensor, &result);
    }
    return result;
}

rx_tensor rx_dense_rows(rx_cpu *cpu, const rx_tensor *tensor, rx_dtype dtype) {
    int last = tensor->rank - 1;
    if (is_usable_as(tensor, dtype) && (tensor->strides[last] == 1 || tensor->shape[last] == 1))
        return *tensor;
    rx_tensor distinct = *tensor;
    for (int axis = 0; axis < last; axis++)
        if (tensor->strides[axis] == 0 && tensor->shape[axis] > 1)
            distinct.shape[axis] = 1;
    distinct = rx_row_major(cpu, &distinct, dtype);
    return rx_tensor_broadcast(&distinct, tensor->rank, tensor->shape);
}

rx_tensor rx_staging(rx_cpu *cpu, const rx_tensor *out, rx_dtype dtype) {
    rx_tensor staged = *out;
    if (dtype != out->dtype) {
        staged.dtype = dtype;
        staged.data = rx_scratch(cpu, rx_tensor_count(out), rx_dtype_size(dtype));
    }
    return staged;
}

void rx_deliver(rx_cpu *cpu, const rx_tensor *staged, const rx_tensor *out) {
    if (staged->data != out->data)
        rx_kernel_copy(cpu, staged, out);
}
