#include "compile/weights.h"

#include <stdlib.h>

#include "base/memory.h"

/* Reading a smaller tensor where it lies would keep too much of the file around it in memory. */
#define LEAST_BYTES_LEFT_IN_FILE ((size_t)4 << 20)
/* A move keeps the low bits of an address, and so whether its elements are aligned. */
#define LARGEST_ELEMENT 16

/* A pointer of the program, and the bytes that are read through it. */
typedef struct rx_weight_use {
    void **pointer;
    uintptr_t start, end;
    size_t order;
    size_t offset; /* where it points in the block */
} rx_weight_use;

/* Uses whose bytes overlap, as those of views do, move together. */
typedef struct cluster {
    rx_weight_use *uses;
    size_t count, order;
    uintptr_t start, end;
} cluster;

typedef RX_VECTOR(cluster) cluster_list;

static rx_weight_use use_of_tensor(rx_tensor *tensor) {
    int64_t size = (int64_t)rx_dtype_size(tensor->dtype), lowest = 0, highest = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis] * size;
        *(reach < 0 ? &lowest : &highest) += reach;
    }
    const char *data = tensor->data;
    return (rx_weight_use){&tensor->data, (uintptr_t)(data + lowest),
                           (uintptr_t)(data + highest + size)};
}

static bool stays_in_file(const rx_weight_use *use, rx_bytes file) {
    uintptr_t start = (uintptr_t)file.data;
    return use->end - use->start >= LEAST_BYTES_LEFT_IN_FILE && use->start >= start &&
           use->end <= start + file.size;
}

static void find_uses(rx_weight_layout *layout, rx_program *program, rx_arena *arena,
                      rx_bytes file) {
    for (size_t i = 0; i < program->weighted.count; i++) {
        rx_weighted *weights = program->weighted.items[i];
        rx_weight_use use;
        if (weights->packed) {
            uintptr_t start = (uintptr_t)weights->packed->data;
            use = (rx_weight_use){&weights->packed->data, start, start + weights->packed->size};
        } else if (weights->is_read && rx_tensor_count(&weights->constant->tensor) > 0) {
            use = use_of_tensor(&weights->constant->tensor);
        } else {
            continue;
        }
        use.order = i;
        if (!stays_in_file(&use, file))
            RX_PUSH(arena, &layout->uses, use);
    }
}

static int by_address(const void *a, const void *b) {
    const rx_weight_use *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static int by_order(const void *a, const void *b) {
    const cluster *x = a, *y = b;
    return (x->order > y->order) - (x->order < y->order);
}

/* In the order of the plan, since addresses differ from one process to the next. */
static cluster_list find_clusters(const rx_weight_layout *layout, rx_arena *arena) {
    cluster_list clusters = {0};
    if (layout->uses.count == 0)
        return clusters;
    qsort(layout->uses.items, layout->uses.count, sizeof(rx_weight_use), by_address);
    for (size_t i = 0; i < layout->uses.count; i++) {
        rx_weight_use *use = &layout->uses.items[i];
        if (i == 0 || use->start >= clusters.items[clusters.count - 1].end)
            RX_PUSH(arena, &clusters, (cluster){use, 0, use->order, use->start, use->end});
        cluster *last = &clusters.items[clusters.count - 1];
        last->count++;
        last->order = use->order < last->order ? use->order : last->order;
        last->end = use->end > last->end ? use->end : last->end;
    }
    qsort(clusters.items, clusters.count, sizeof(cluster), by_order);
    return clusters;
}

static void append_cluster(rx_weight_layout *layout, rx_arena *arena, const cluster *group) {
    static const char zeros[RX_ALIGNMENT + LARGEST_ELEMENT];
    size_t padding = -layout->size % RX_ALIGNMENT + group->start % LARGEST_ELEMENT;
    layout->size += padding;
    for (size_t i = 0; i < group->count; i++)
        group->uses[i].offset = layout->size + ((uintptr_t)*group->uses[i].pointer - group->start);
    const char *first = *group->uses->pointer;
    rx_bytes content = {first - ((uintptr_t)first - group->start), group->end - group->start};
    RX_PUSH(arena, &layout->pieces, (rx_bytes){zeros, padding});
    RX_PUSH(arena, &layout->pieces, content);
    layout->size += content.size;
}

rx_weight_layout rx_lay_out_weights(rx_program *program, rx_arena *arena, rx_bytes file) {
    rx_weight_layout layout = {0};
    find_uses(&layout, program, arena, file);
    cluster_list clusters = find_clusters(&layout, arena);
    for (size_t i = 0; i < clusters.count; i++)
        append_cluster(&layout, arena, &clusters.items[i]);
    return layout;
}

void rx_move_weights(rx_program *program, const rx_weight_layout *layout, const void *block) {
    for (size_t i = 0; i < layout->uses.count; i++)
        *layout->uses.items[i].pointer = (char *)block + layout->uses.items[i].offset;
    for (size_t i = 0; i < program->weighted.count; i++) {
        rx_weighted *weights = program->weighted.items[i];
        if (weights->packed)
            continue;
        if (!weights->is_read)
            weights->constant->tensor.data = NULL;
        ((rx_node *)weights->node)->tensor = &weights->constant->tensor;
    }
    rx_arena_free(program->weights);
}

rx_weight_sizes rx_measure_weights(const rx_program *program) {
    rx_weight_sizes sizes = {0};
    for (size_t i = 0; i < program->weighted.count; i++) {
        const rx_weighted *weights = program->weighted.items[i];
        const rx_packed *packed = weights->packed;
        if (packed) {
            sizes.total += packed->size;
        } else if (weights->is_read && rx_tensor_count(&weights->constant->tensor) > 0) {
            rx_weight_use use = use_of_tensor(&weights->constant->tensor);
            sizes.total += use.end - use.start;
        }
        if (packed && packed->packing == RX_PACKED_WINOGRAD)
            sizes.winograd += packed->size;
    }
    return sizes;
}

size_t rx_program_bytes(const rx_program *program) {
    return program->weight_bytes;
}
