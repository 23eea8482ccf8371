/* Strided iteration: the elements of a view, numbered in row-major order.
 *
 * A kernel permutes its tensors into the order it wants, then reads and writes ranges of positions
 * as dense arrays. With an axis moved last, line i along it is the range from i * extent. A walk
 * never changes, so threads share it. Its data may be unaligned. */
#ifndef RX_KERNELS_ELEMENTS_WALK_H
#define RX_KERNELS_ELEMENTS_WALK_H

#include "kernels/cpu/counts.h"
#include "tensor/tensor.h"

typedef struct rx_walk {
    char *data;
    int64_t count, element_size;
    int rank; /* at least 1, after merging the axes that continue each other */
    int64_t shape[RX_MAX_RANK];
    int64_t steps[RX_MAX_RANK]; /* in bytes */
} rx_walk;

rx_walk rx_walk_of(const rx_tensor *tensor);
/* Over the axes from `first` up to `end` alone, with the others at index 0. */
rx_walk rx_walk_of_axes(const rx_tensor *tensor, int first, int end);

static inline bool rx_walk_is_dense(const rx_walk *walk) {
    return walk->rank == 1 && walk->steps[0] == walk->element_size;
}

/* In bytes from `data`. */
static inline int64_t rx_walk_offset(const rx_walk *walk, int64_t position) {
    int64_t offset = 0;
    for (int axis = walk->rank - 1; axis > 0; axis--) {
        offset += position % walk->shape[axis] * walk->steps[axis];
        position /= walk->shape[axis];
    }
    return offset + position * walk->steps[0];
}

static inline void *rx_walk_at(const rx_walk *walk, int64_t position) {
    return walk->data + rx_walk_offset(walk, position);
}

void rx_walk_read(const rx_walk *walk, int64_t position, int64_t count, void *out);
void rx_walk_write(const rx_walk *walk, int64_t position, int64_t count, const void *elements);
/* The elements where they lie, if that is a dense and aligned array; otherwise read to `buffer`. */
const void *rx_walk_view(const rx_walk *walk, int64_t position, int64_t count, void *buffer);
/* rx_walk_offset for each position of a range. */
void rx_walk_offsets(const rx_walk *walk, int64_t position, int64_t count, int64_t *out);

/* Copies `count` elements of 1, 2, 4 or 8 bytes that lie a step of bytes apart. */
void rx_copy_strided(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count,
                     int64_t element_size);

/* A view with `axis` last and the others in their order. */
rx_tensor rx_axis_last(const rx_tensor *tensor, int axis);
/* A view of `axes` alone, with the others at index 0. */
rx_tensor rx_select_axes(const rx_tensor *tensor, rx_axis_set axes);

#endif
