/* Writing elements at the positions that a tensor holds. One thread does it, since the order of
 * updates to one position decides the result. */
#include <string.h>

#include "kernels/indexing/indexing.h"

/* Each offset, in bytes from `out`, takes `block` consecutive updates. */
typedef struct scattering {
    char *out;
    const void *updates;
    const int64_t *offsets;
    int64_t count, block;
} scattering;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
#define COMBINE_EACH(type, combined)                                                               \
    for (int64_t i = 0; i < job->count; i++) {                                                     \
        type *to = (type *)(job->out + job->offsets[i]);                                           \
        const type *from = (const type *)job->updates + i * job->block;                            \
        for (int64_t k = 0; k < job->block; k++) {                                                 \
            type old = to[k], update = from[k];                                                    \
            to[k] = combined;                                                                      \
        }                                                                                          \
    }

/* Sums and products happen in `wrapping`. Only a NaN differs from itself. */
#define COMBINING_LOOPS(name, type, wrapping)                                                      \
    static void name(const scattering *job, rx_scatter_reduction reduction) {                      \
        if (reduction == RX_SCATTER_ADD)                                                           \
            COMBINE_EACH(wrapping, old + update)                                                   \
        else if (reduction == RX_SCATTER_MUL)                                                      \
            COMBINE_EACH(wrapping, old *update)                                                    \
        else if (reduction == RX_SCATTER_MEAN)                                                     \
            COMBINE_EACH(type, (type)((wrapping)old + (wrapping)update) / 2)                       \
        else if (reduction == RX_SCATTER_MIN)                                                      \
            COMBINE_EACH(type, update < old || update != update ? update : old)                    \
        else                                                                                       \
            COMBINE_EACH(type, update > old || update != update ? update : old)                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(misc-redundant-expression,readability-function-cognitive-complexity)
COMBINING_LOOPS(combine_signed, int64_t, uint64_t)
COMBINING_LOOPS(combine_unsigned, uint64_t, uint64_t)
COMBINING_LOOPS(combine_floats, float, float)
COMBINING_LOOPS(combine_doubles, double, double)
// NOLINTEND(misc-redundant-expression,readability-function-cognitive-complexity)

static inline void replace_sized(const scattering *job, size_t bytes) {
    for (int64_t i = 0; i < job->count; i++)
        memcpy(job->out + job->offsets[i], (const char *)job->updates + (size_t)i * bytes, bytes);
}

static void apply(const scattering *job, rx_scatter_reduction reduction, rx_dtype dtype) {
    size_t bytes = (size_t)job->block * rx_dtype_size(dtype);
    if (reduction == RX_SCATTER_UPDATE && bytes == 4)
        replace_sized(job, 4);
    else if (reduction == RX_SCATTER_UPDATE && bytes == 8)
        replace_sized(job, 8);
    else if (reduction == RX_SCATTER_UPDATE)
        replace_sized(job, bytes);
    else if (dtype == RX_FLOAT32)
        combine_floats(job, reduction);
    else if (dtype == RX_FLOAT64)
        combine_doubles(job, reduction);
    else if (dtype == RX_UINT64)
        combine_unsigned(job, reduction);
    else
        combine_signed(job, reduction);
}

void rx_kernel_scatter(rx_cpu *cpu, rx_scatter_reduction reduction, const rx_tensor *indices,
                       const rx_tensor *updates, int axis, const rx_tensor *out) {
    if (rx_tensor_count(indices) == 0)
        return;
    rx_dtype dtype = reduction == RX_SCATTER_UPDATE ? out->dtype : rx_dtype_widened(out->dtype);
    rx_tensor staged = rx_row_major(cpu, out, dtype);

    /* Where the indices are broadcast over whole trailing axes, one of them moves a block. */
    rx_tensor starts = *indices;
    int64_t block = 1;
    for (int inner = out->rank - 1; inner > axis; inner--) {
        int64_t extent = out->shape[inner];
        if (starts.shape[inner] != extent || (starts.strides[inner] != 0 && extent != 1))
            break;
        block *= extent;
        starts.shape[inner] = 1;
    }
    scattering job = {.out = staged.data, .count = rx_tensor_count(&starts), .block = block};
    job.offsets = rx_element_offsets(cpu, &staged, &starts, axis);
    job.updates = rx_row_major(cpu, updates, dtype).data;
    apply(&job, reduction, dtype);
    rx_deliver(cpu, &staged, out);
}
