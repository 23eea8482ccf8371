#include "kernels/elements/walk.h"

#include <string.h>

rx_walk rx_walk_of_axes(const rx_tensor *tensor, int first, int end) {
    int64_t size = (int64_t)rx_dtype_size(tensor->dtype);
    rx_walk walk = {.data = tensor->data, .count = 1, .element_size = size};
    for (int axis = first; axis < end; axis++) {
        int64_t extent = tensor->shape[axis];
        if (extent == 1)
            continue;
        int64_t step = tensor->strides[axis] * size;
        if (walk.rank > 0 && walk.steps[walk.rank - 1] == step * extent)
            walk.shape[walk.rank - 1] *= extent;
        else
            walk.shape[walk.rank++] = extent;
        walk.steps[walk.rank - 1] = step;
        walk.count *= extent;
    }
    if (walk.count <= 1) {
        walk.rank = 1;
        walk.shape[0] = walk.count;
        walk.steps[0] = size;
    }
    return walk;
}

rx_walk rx_walk_of(const rx_tensor *tensor) {
    return rx_walk_of_axes(tensor, 0, tensor->rank);
}

/* Goes through a range in runs: stretches along the last axis. */
typedef struct cursor {
    const rx_walk *walk;
    int64_t index[RX_MAX_RANK];
    int64_t offset, step, run, left;
} cursor;

static inline void seek(cursor *at, const rx_walk *walk, int64_t position, int64_t count) {
    int last = walk->rank - 1;
    at->walk = walk;
    at->step = walk->steps[last];
    at->left = count;
    at->offset = at->run = 0;
    if (count == 0)
        return;
    for (int axis = last; axis > 0; axis--) {
        at->index[axis] = position % walk->shape[axis];
        at->offset += at->index[axis] * walk->steps[axis];
        position /= walk->shape[axis];
    }
    at->index[0] = position;
    at->offset += position * walk->steps[0];
    at->run = rx_lesser(count, walk->shape[last] - at->index[last]);
}

static inline void next_run(cursor *at) {
    const rx_walk *walk = at->walk;
    int last = walk->rank - 1;
    at->left -= at->run;
    at->run = rx_lesser(at->left, walk->shape[last]);
    if (at->run == 0)
        return;
    at->offset -= at->index[last] * at->step;
    at->index[last] = 0;
    for (int axis = last - 1; axis >= 0; axis--) {
        at->offset += walk->steps[axis];
        if (++at->index[axis] < walk->shape[axis])
            return;
        at->offset -= walk->shape[axis] * walk->steps[axis];
        at->index[axis] = 0;
    }
}

/* Inlined with a constant size, each memcpy is one move. */
static inline void copy_sized(char *to, int64_t to_step, const char *from, int64_t from_step,
                              int64_t count, size_t size) {
    if (from_step == 0 && to_step == (int64_t)size) {
        char element[8];
        memcpy(element, from, size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to + i * (int64_t)size, element, size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

void rx_copy_strided(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count,
                     int64_t element_size) {
    if (to_step == element_size && from_step == element_size)
        memmove(to, from, (size_t)(count * element_size));
    else if (element_size == 4)
        copy_sized(to, to_step, from, from_step, count, 4);
    else if (element_size == 8)
        copy_sized(to, to_step, from, from_step, count, 8);
    else if (element_size == 2)
        copy_sized(to, to_step, from, from_step, count, 2);
    else
        copy_sized(to, to_step, from, from_step, count, 1);
}

static void read_runs(cursor *at, char *out) {
    int64_t size = at->walk->element_size;
    for (; at->run > 0; next_run(at)) {
        rx_copy_strided(out, size, at->walk->data + at->offset, at->step, at->run, size);
        out += at->run * size;
    }
}

void rx_walk_read(const rx_walk *walk, int64_t position, int64_t count, void *out) {
    cursor at;
    seek(&at, walk, position, count);
    read_runs(&at, out);
}

void rx_walk_write(const rx_walk *walk, int64_t position, int64_t count, const void *elements) {
    const char *from = elements;
    int64_t size = walk->element_size;
    cursor at;
    for (seek(&at, walk, position, count); at.run > 0; next_run(&at)) {
        rx_copy_strided(walk->data + at.offset, at.step, from, size, at.run, size);
        from += at.run * size;
    }
}

const void *rx_walk_view(const rx_walk *walk, int64_t position, int64_t count, void *buffer) {
    cursor at;
    seek(&at, walk, position, count);
    bool aligned = ((uintptr_t)walk->data & (uintptr_t)(walk->element_size - 1)) == 0;
    if (count > 0 && at.run == count && at.step == walk->element_size && aligned)
        return walk->data + at.offset;
    read_runs(&at, buffer);
    return buffer;
}

void rx_walk_offsets(const rx_walk *walk, int64_t position, int64_t count, int64_t *out) {
    cursor at;
    for (seek(&at, walk, position, count); at.run > 0; next_run(&at))
        for (int64_t left = at.run, offset = at.offset, step = at.step; left > 0;
             left--, offset += step)
            *out++ = offset;
}

rx_tensor rx_axis_last(const rx_tensor *tensor, int axis) {
    int axes[RX_MAX_RANK] = {0};
    for (int i = 0; i < tensor->rank; i++)
        axes[i] = i == tensor->rank - 1 ? axis : i + (i >= axis);
    return rx_tensor_permute(tensor, axes);
}

rx_tensor rx_select_axes(const rx_tensor *tensor, rx_axis_set axes) {
    rx_tensor view = {.dtype = tensor->dtype, .data = tensor->data};
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (axes >> axis & 1) {
            view.shape[view.rank] = tensor->shape[axis];
            view.strides[view.rank++] = tensor->strides[axis];
        }
    }
    return view;
}
