/* A tensor is a strided view of memory that something else owns.
 *
 * Transposes, slices and broadcasts only change the view, and a channels-last image is an NCHW
 * shape with other strides. Kernels take any strides and pick their fast path from them. */
#ifndef RX_TENSOR_TENSOR_H
#define RX_TENSOR_TENSOR_H

#include "base/arena.h"
#include "relax/limits.h"
#include "tensor/dtype.h"

/* Bit i stands for axis i. */
typedef uint32_t rx_axis_set;

static inline bool rx_has_axis(rx_axis_set axes, int axis) {
    return (axes >> axis & 1) != 0;
}

/* The axes from `first` up to, but without, `end`. */
static inline rx_axis_set rx_axis_range(int first, int end) {
    return ((rx_axis_set)1 << end) - ((rx_axis_set)1 << first);
}

typedef struct rx_tensor {
    rx_dtype dtype;
    int rank;
    void *data; /* the element at index 0; NULL only for weights that are absent */
    int64_t shape[RX_MAX_RANK];
    int64_t strides[RX_MAX_RANK]; /* in elements; may be 0 or negative */
} rx_tensor;

/* A row-major tensor without data. Throws on a negative extent, or a size that overflows. */
rx_tensor rx_tensor_of(rx_dtype dtype, int rank, const int64_t *shape);
/* The same with data, not zeroed, in `arena`. */
rx_tensor rx_tensor_new(rx_arena *arena, rx_dtype dtype, int rank, const int64_t *shape);
/* Makes the tensor dense in the order `axes`, outermost first. */
void rx_tensor_lay_out(rx_tensor *tensor, const int *axes);
/* The order of its axes in memory, outermost first. One along which it does not move has no say,
 * and keeps its place. */
void rx_tensor_axis_order(const rx_tensor *tensor, int *out_axes);
/* Makes the tensor dense with axis 1 innermost. */
void rx_tensor_lay_out_channels_last(rx_tensor *tensor);

int64_t rx_tensor_count(const rx_tensor *tensor);
size_t rx_tensor_bytes(const rx_tensor *tensor);
bool rx_tensor_is_row_major(const rx_tensor *tensor);
/* Whether the elements fill one block of memory, from `data` up, in some order of the axes. */
bool rx_tensor_is_dense(const rx_tensor *tensor);
/* Weights that point into an uploaded file may be unaligned. */
bool rx_tensor_is_aligned(const rx_tensor *tensor);
/* The element at a row-major position, for the paths where speed does not matter. */
void *rx_tensor_element(const rx_tensor *tensor, int64_t position);
/* "float32[2, 3]" */
const char *rx_tensor_string(rx_arena *arena, const rx_tensor *tensor);

/* Views. Their arguments must fit the tensor. */
rx_tensor rx_tensor_permute(const rx_tensor *tensor, const int *axes);
rx_tensor rx_tensor_broadcast(const rx_tensor *tensor, int rank, const int64_t *shape);
rx_tensor rx_tensor_slice(const rx_tensor *tensor, int axis, int64_t start, int64_t count,
                          int64_t step);
/* False if the strides cannot express the new shape, so that it takes a copy. */
bool rx_tensor_reshape(const rx_tensor *tensor, int rank, const int64_t *shape, rx_tensor *out);

#endif
