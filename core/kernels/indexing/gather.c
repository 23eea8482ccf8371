/* The gathers. Each turns its indices into byte offsets, checking them on the way, and then copies
 * the block of elements at each offset. */
#include <inttypes.h>
#include <string.h>

#include "kernels/elements/walk.h"
#include "kernels/indexing/indexing.h"
#include "kernels/kernels.h"

/* out[o, i, :] is the walk `block`, from outer[o] + offsets[i]. */
typedef struct gathering {
    rx_walk outer, block;
    const int64_t *offsets;
    int64_t offset_count;
    char *out;
} gathering;

static inline void gather_sized(char *out, const char *base, const int64_t *offsets, int64_t count,
                                size_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(out + (size_t)i * size, base + offsets[i], size);
}

static void gather_run(const gathering *job, char *out, char *base, const int64_t *offsets,
                       int64_t count) {
    rx_walk block = job->block;
    int64_t bytes = block.count * block.element_size;
    if (!rx_walk_is_dense(&block)) {
        for (int64_t i = 0; i < count; i++) {
            block.data = base + offsets[i];
            rx_walk_read(&block, 0, block.count, out + i * bytes);
        }
    } else if (bytes == 4) {
        gather_sized(out, base, offsets, count, 4);
    } else if (bytes == 8) {
        gather_sized(out, base, offsets, count, 8);
    } else {
        gather_sized(out, base, offsets, count, (size_t)bytes);
    }
}

static void gather_range(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const gathering *job = argument;
    while (begin < end) {
        int64_t first = begin % job->offset_count;
        int64_t count = rx_lesser(end - begin, job->offset_count - first);
        gather_run(job, job->out + begin * job->block.count * job->block.element_size,
                   rx_walk_at(&job->outer, begin / job->offset_count), job->offsets + first, count);
        begin += count;
    }
}

/* The axes of `x` before `outer_end` repeat the gather, and those from `block_start` are copied. */
static void gather(rx_cpu *cpu, const rx_tensor *x, int outer_end, int block_start,
                   const int64_t *offsets, int64_t count, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    gathering job = {rx_walk_of_axes(x, 0, outer_end), rx_walk_of_axes(x, block_start, x->rank),
                     offsets, count, out->data};
    rx_parallel_ranges(cpu, job.outer.count * count, rx_grain(job.block.count), gather_range, &job);
}

/* `is_huge` marks a uint64 that reads as a negative int64. */
static int64_t resolve_outlier(int64_t index, bool is_huge, int axis, int64_t extent,
                               rx_index_mode mode) {
    if (mode == RX_INDEX_WRAP && extent > 0 && is_huge)
        return (int64_t)((uint64_t)index % (uint64_t)extent);
    if (mode == RX_INDEX_WRAP && extent > 0)
        return (index % extent + extent) % extent;
    if (mode == RX_INDEX_CLIP && extent > 0)
        return index < 0 && !is_huge ? 0 : extent - 1;
    if (index < 0 && index >= -extent && !is_huge)
        return index + extent;
    bool negative = index < 0 && !is_huge;
    rx_throw(RX_CODE_INDEX_OUT_OF_RANGE,
             "index %s%" PRIu64 " is out of range for axis %d, whose extent is %" PRId64,
             negative ? "-" : "", negative ? 0 - (uint64_t)index : (uint64_t)index, axis, extent);
}

/* Adds to each offset that of its index along `axis` of `x`. */
static void add_offsets(rx_cpu *cpu, const rx_tensor *x, int axis, const rx_tensor *indices,
                        rx_index_mode mode, int64_t *offsets) {
    const int64_t *values = rx_row_major(cpu, indices, RX_INT64).data;
    int64_t count = rx_tensor_count(indices), extent = x->shape[axis];
    int64_t step = x->strides[axis] * (int64_t)rx_dtype_size(x->dtype);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = values[i];
        if (index < 0 || index >= extent)
            index = resolve_outlier(index, index < 0 && indices->dtype == RX_UINT64, axis, extent,
                                    mode);
        offsets[i] += index * step;
    }
}

/* For each position of `indices`, its offset in `x` along the axes that they share. */
static int64_t *shared_offsets(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices,
                               rx_axis_set shared) {
    rx_tensor view = *indices;
    view.dtype = x->dtype;
    for (int axis = 0; axis < view.rank; axis++)
        view.strides[axis] = shared >> axis & 1 ? x->strides[axis] : 0;
    rx_walk walk = rx_walk_of(&view);
    int64_t *offsets = rx_scratch(cpu, walk.count, sizeof *offsets);
    rx_walk_offsets(&walk, 0, walk.count, offsets);
    return offsets;
}

void rx_kernel_take(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices, int axis,
                    rx_index_mode mode, const rx_tensor *out) {
    int64_t *offsets = shared_offsets(cpu, x, indices, 0);
    add_offsets(cpu, x, axis, indices, mode, offsets);
    rx_tensor source = *x;
    if (indices->rank == 1) {
        int order[RX_MAX_RANK], place = 0;
        rx_tensor_axis_order(out, order);
        source = rx_tensor_permute(x, order);
        while (order[place] != axis)
            place++;
        axis = place;
    }
    gather(cpu, &source, axis, axis + 1, offsets, rx_tensor_count(indices), out);
}

const int64_t *rx_element_offsets(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices,
                                  int axis) {
    int64_t *offsets = shared_offsets(cpu, x, indices, ~(1u << axis));
    add_offsets(cpu, x, axis, indices, RX_INDEX_CHECK, offsets);
    return offsets;
}

void rx_kernel_gather_elements(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices, int axis,
                               const rx_tensor *out) {
    const int64_t *offsets = rx_element_offsets(cpu, x, indices, axis);
    gather(cpu, x, 0, x->rank, offsets, rx_tensor_count(indices), out);
}

void rx_kernel_gather_nd(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices, int batch_rank,
                         const rx_tensor *out) {
    int last = indices->rank - 1, depth = (int)indices->shape[last];
    rx_tensor points = rx_select_axes(indices, ~(1u << last));
    int64_t *offsets = shared_offsets(cpu, x, &points, (1u << batch_rank) - 1);
    for (int i = 0; i < depth; i++) {
        rx_tensor column = rx_tensor_slice(indices, last, i, 1, 1);
        add_offsets(cpu, x, batch_rank + i, &column, RX_INDEX_CHECK, offsets);
    }
    gather(cpu, x, 0, batch_rank + depth, offsets, rx_tensor_count(&points), out);
}
