/* Running sums and products. The lines of a range of columns advance together, so that a scan along
 * an outer axis reads memory in order. */
#include "kernels/cpu/counts.h"
#include "kernels/indexing/indexing.h"

#define COLUMNS_PER_TASK 1024

/* Scans `width` columns of `extent` rows that lie `stride` elements apart. */
typedef void scan_loop(void *out, const void *x, int64_t extent, int64_t stride, int64_t width,
                       bool exclusive);

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and an operator
#define SCAN_LOOP(name, type, operator, identity)                                                  \
    static void name(void *out, const void *x, int64_t extent, int64_t stride, int64_t width,      \
                     bool exclusive) {                                                             \
        type *restrict to = out;                                                                   \
        const type *restrict from = x;                                                             \
        for (int64_t column = 0; column < width; column++)                                         \
            to[column] = exclusive ? identity : from[column];                                      \
        from += exclusive ? 0 : stride;                                                            \
        if (stride == 1) {                                                                         \
            type total = to[0];                                                                    \
            for (int64_t row = 1; row < extent; row++)                                             \
                to[row] = total = total operator from[row - 1];                                    \
            return;                                                                                \
        }                                                                                          \
        for (int64_t at = 0; at < (extent - 1) * stride; at += stride)                             \
            for (int64_t column = at; column < at + width; column++)                               \
                to[column + stride] = to[column] operator from[column];                            \
    }
// NOLINTEND(bugprone-macro-parentheses)

SCAN_LOOP(add_integers, uint64_t, +, 0)
SCAN_LOOP(add_floats, float, +, 0)
SCAN_LOOP(add_doubles, double, +, 0)
SCAN_LOOP(multiply_integers, uint64_t, *, 1)
SCAN_LOOP(multiply_floats, float, *, 1)
SCAN_LOOP(multiply_doubles, double, *, 1)

typedef struct scan {
    scan_loop *loop;
    const char *x;
    char *out;
    int64_t extent, columns, element_size;
    bool exclusive;
} scan;

static void scan_range(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const scan *job = argument;
    int64_t pieces = rx_pieces(job->columns, COLUMNS_PER_TASK);
    for (int64_t task = begin; task < end; task++) {
        int64_t column = task % pieces * COLUMNS_PER_TASK;
        int64_t offset = (task / pieces * job->extent * job->columns + column) * job->element_size;
        job->loop(job->out + offset, job->x + offset, job->extent, job->columns,
                  rx_lesser(COLUMNS_PER_TASK, job->columns - column), job->exclusive);
    }
}

static scan_loop *loop_for(rx_dtype dtype, bool multiplies) {
    if (dtype == RX_FLOAT32)
        return multiplies ? multiply_floats : add_floats;
    if (dtype == RX_FLOAT64)
        return multiplies ? multiply_doubles : add_doubles;
    return multiplies ? multiply_integers : add_integers;
}

void rx_kernel_scan(rx_cpu *cpu, bool multiplies, bool exclusive, const rx_tensor *x, int axis,
                    const rx_tensor *out) {
    int64_t count = rx_tensor_count(x), extent = x->shape[axis], columns = 1;
    if (count == 0)
        return;
    for (int inner = axis + 1; inner < x->rank; inner++)
        columns *= x->shape[inner];
    rx_dtype dtype = rx_dtype_widened(x->dtype);
    rx_tensor dense = rx_row_major(cpu, x, dtype), staged = rx_staging(cpu, out, dtype);
    scan job = {.loop = loop_for(dtype, multiplies),
                .x = dense.data,
                .out = staged.data,
                .extent = extent,
                .columns = columns,
                .element_size = (int64_t)rx_dtype_size(dtype),
                .exclusive = exclusive};
    rx_parallel_ranges(cpu, count / extent / columns * rx_pieces(columns, COLUMNS_PER_TASK),
                       rx_grain(extent * rx_lesser(columns, COLUMNS_PER_TASK)), scan_range, &job);
    rx_deliver(cpu, &staged, out);
}
