#include "tensor/tensor.h"

#include <inttypes.h>

#include "base/text.h"

rx_tensor rx_tensor_of(rx_dtype dtype, int rank, const int64_t *shape) {
    RX_ASSERT(rank >= 0 && rank <= RX_MAX_RANK);
    rx_tensor tensor = {.dtype = dtype, .rank = rank};
    /* Zero extents count as 1, so that no product of some of the extents can overflow later. */
    int64_t stride = 1, bits;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (shape[axis] < 0)
            rx_throw(RX_CODE_INVALID_DIMENSION, "axis %d has the negative extent %" PRId64, axis,
                     shape[axis]);
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = stride;
        if (__builtin_mul_overflow(stride, shape[axis] ? shape[axis] : 1, &stride) ||
            __builtin_mul_overflow(stride, 64, &bits))
            rx_throw(RX_CODE_OVERFLOW,
                     "the size of a tensor with the extent %" PRId64
                     " on axis %d does not fit in 64 bits",
                     shape[axis], axis);
    }
    return tensor;
}

rx_tensor rx_tensor_new(rx_arena *arena, rx_dtype dtype, int rank, const int64_t *shape) {
    rx_tensor tensor = rx_tensor_of(dtype, rank, shape);
    tensor.data = rx_arena_buffer(arena, rx_tensor_bytes(&tensor));
    return tensor;
}

void rx_tensor_lay_out(rx_tensor *tensor, const int *axes) {
    int64_t stride = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        tensor->strides[axes[i]] = stride;
        stride *= tensor->shape[axes[i]] ? tensor->shape[axes[i]] : 1;
    }
}

void rx_tensor_axis_order(const rx_tensor *tensor, int *out_axes) {
    int places[RX_MAX_RANK], moving = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        out_axes[axis] = axis;
        int64_t step = imaxabs(tensor->strides[axis]);
        if (tensor->shape[axis] == 1 || step == 0)
            continue;
        int at = moving;
        places[moving++] = axis;
        for (; at > 0 && imaxabs(tensor->strides[out_axes[places[at - 1]]]) < step; at--)
            out_axes[places[at]] = out_axes[places[at - 1]];
        out_axes[places[at]] = axis;
    }
}

void rx_tensor_lay_out_channels_last(rx_tensor *tensor) {
    int axes[RX_MAX_RANK] = {0};
    for (int i = 1; i < tensor->rank; i++)
        axes[i] = i + 1 < tensor->rank ? i + 1 : 1;
    rx_tensor_lay_out(tensor, axes);
}

int64_t rx_tensor_count(const rx_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

size_t rx_tensor_bytes(const rx_tensor *tensor) {
    return (size_t)rx_tensor_count(tensor) * rx_dtype_size(tensor->dtype);
}

bool rx_tensor_is_row_major(const rx_tensor *tensor) {
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != stride)
            return rx_tensor_count(tensor) == 0;
        stride *= tensor->shape[axis];
    }
    return true;
}

bool rx_tensor_is_dense(const rx_tensor *tensor) {
    int64_t count = rx_tensor_count(tensor), covered = 1;
    while (covered < count) {
        int axis = 0;
        while (axis < tensor->rank &&
               (tensor->shape[axis] == 1 || tensor->strides[axis] != covered))
            axis++;
        if (axis == tensor->rank)
            return false;
        covered *= tensor->shape[axis];
    }
    return true;
}

bool rx_tensor_is_aligned(const rx_tensor *tensor) {
    return (uintptr_t)tensor->data % rx_dtype_size(tensor->dtype) == 0;
}

void *rx_tensor_element(const rx_tensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        offset += position % tensor->shape[axis] * tensor->strides[axis];
        position /= tensor->shape[axis];
    }
    return (char *)tensor->data + offset * (int64_t)rx_dtype_size(tensor->dtype);
}

const char *rx_tensor_string(rx_arena *arena, const rx_tensor *tensor) {
    return rx_format(arena, "%s%s", rx_dtype_name(tensor->dtype),
                     rx_ints_string(arena, tensor->shape, (size_t)tensor->rank));
}

rx_tensor rx_tensor_permute(const rx_tensor *tensor, const int *axes) {
    rx_tensor view = *tensor;
    for (int i = 0; i < tensor->rank; i++) {
        view.shape[i] = tensor->shape[axes[i]];
        view.strides[i] = tensor->strides[axes[i]];
    }
    return view;
}

rx_tensor rx_tensor_broadcast(const rx_tensor *tensor, int rank, const int64_t *shape) {
    RX_ASSERT(rank >= tensor->rank);
    rx_tensor view = rx_tensor_of(tensor->dtype, rank, shape);
    view.data = tensor->data;
    for (int axis = 0; axis < rank; axis++) {
        int own = axis - (rank - tensor->rank);
        bool repeated = own < 0 || tensor->shape[own] == 1;
        RX_ASSERT(repeated || tensor->shape[own] == shape[axis]);
        view.strides[axis] = repeated ? 0 : tensor->strides[own];
    }
    return view;
}

rx_tensor rx_tensor_slice(const rx_tensor *tensor, int axis, int64_t start, int64_t count,
                          int64_t step) {
    rx_tensor view = *tensor;
    RX_ASSERT(count >= 0);
    view.shape[axis] = count;
    if (count == 0)
        return view;
    int64_t last = rx_checked_add(start, rx_checked_mul(count - 1, step));
    RX_ASSERT(start >= 0 && start < tensor->shape[axis] && last >= 0 && last < tensor->shape[axis]);
    if (count > 1)
        view.strides[axis] *= step;
    if (view.data && rx_tensor_count(tensor) > 0)
        view.data = (char *)view.data +
                    start * tensor->strides[axis] * (int64_t)rx_dtype_size(tensor->dtype);
    return view;
}

bool rx_tensor_reshape(const rx_tensor *tensor, int rank, const int64_t *shape, rx_tensor *out) {
    rx_tensor view = rx_tensor_of(tensor->dtype, rank, shape);
    view.data = tensor->data;
    RX_ASSERT(rx_tensor_count(&view) == rx_tensor_count(tensor));
    /* From the innermost axis out, cut the new axes from runs of evenly spaced elements. */
    int source = tensor->rank - 1;
    int64_t run = 1, stride = 1;
    for (int axis = rank - 1; axis >= 0 && !rx_tensor_is_row_major(tensor); axis--) {
        for (; run % shape[axis] != 0; source--) {
            if (tensor->shape[source] == 1)
                continue;
            if (run == 1)
                stride = tensor->strides[source];
            else if (tensor->strides[source] != run * stride)
                return false;
            run *= tensor->shape[source];
        }
        view.strides[axis] = stride;
        run /= shape[axis];
        stride *= shape[axis];
    }
    *out = view;
    return true;
}
