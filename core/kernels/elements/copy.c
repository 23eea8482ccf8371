/* Copies between layouts and dtypes, in the memory order of the output. */
#include "kernels/cpu/isa.h"

/* A transposition moves blocks of about this side, whose cache lines are all used up. */
#define BLOCK_SIDE 64

typedef struct linear_copy {
    rx_walk from, to;
    rx_loop *cast;
} linear_copy;

static void copy_range(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const linear_copy *job = argument;
    bool dense = rx_walk_is_dense(&job->to);
    if (!job->cast && dense) {
        rx_walk_read(&job->from, begin, end - begin, rx_walk_at(&job->to, begin));
        return;
    }
    if (!job->cast && rx_walk_is_dense(&job->from)) {
        rx_walk_write(&job->to, begin, end - begin, rx_walk_at(&job->from, begin));
        return;
    }
    rx_tile_buffer buffer;
    for (int64_t at = begin; at < end; at += RX_TILE) {
        int64_t count = rx_lesser(RX_TILE, end - at);
        if (dense)
            rx_walk_load(&job->from, job->cast, at, count, rx_walk_at(&job->to, at));
        else
            rx_walk_write(&job->to, at, count,
                          rx_walk_load(&job->from, job->cast, at, count, &buffer));
    }
}

/* Matrices whose rows are dense in the output, and whose columns are dense in the input. */
typedef struct transposition {
    const rx_isa *isa;
    rx_walk from, to; /* over the matrices */
    int64_t rows, columns, block_rows, block_columns;
    int64_t from_stride, to_stride; /* in elements, between the dense lines */
} transposition;

static void transpose_block(const transposition *job, char *to, const char *from, int64_t rows,
                            int64_t columns) {
    int64_t size = job->to.element_size;
    int64_t from_step = job->from_stride * size, to_step = job->to_stride * size;
    if (job->isa && size == 4)
        job->isa->layouts->transpose(&(rx_matrix){from, rows, columns, size, from_step}, to,
                                     to_step);
    else if (columns >= rows)
        for (int64_t row = 0; row < rows; row++)
            rx_copy_strided(to + row * to_step, size, from + row * size, from_step, columns, size);
    else
        for (int64_t column = 0; column < columns; column++)
            rx_copy_strided(to + column * size, to_step, from + column * from_step, size, rows,
                            size);
}

static void transpose_blocks(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const transposition *job = argument;
    int64_t size = job->to.element_size;
    int64_t across = rx_pieces(job->columns, job->block_columns);
    int64_t down = rx_pieces(job->rows, job->block_rows);
    for (int64_t block = begin; block < end; block++) {
        int64_t column = block % across * job->block_columns;
        int64_t row = block / across % down * job->block_rows;
        int64_t matrix = block / across / down;
        char *to = rx_walk_at(&job->to, matrix);
        const char *from = rx_walk_at(&job->from, matrix);
        transpose_block(job, to + (row * job->to_stride + column) * size,
                        from + (column * job->from_stride + row) * size,
                        rx_lesser(job->block_rows, job->rows - row),
                        rx_lesser(job->block_columns, job->columns - column));
    }
}

static void transpose(rx_cpu *cpu, const rx_tensor *from, const rx_tensor *to, int row_axis) {
    int last = to->rank - 1;
    rx_axis_set others = ~((1u << row_axis) | (1u << last));
    rx_tensor from_matrices = rx_select_axes(from, others);
    rx_tensor to_matrices = rx_select_axes(to, others);
    transposition job = {
        .isa = cpu->isa,
        .from = rx_walk_of(&from_matrices),
        .to = rx_walk_of(&to_matrices),
        .rows = to->shape[row_axis],
        .columns = to->shape[last],
        .from_stride = from->strides[last],
        .to_stride = to->strides[row_axis],
    };
    /* A thin matrix gets long blocks. */
    int64_t area = (int64_t)BLOCK_SIDE * BLOCK_SIDE;
    job.block_rows = rx_lesser(job.rows, area / rx_lesser(job.columns, BLOCK_SIDE));
    job.block_columns = rx_lesser(job.columns, area / rx_lesser(job.rows, BLOCK_SIDE));
    int64_t blocks = job.to.count * rx_pieces(job.rows, job.block_rows) *
                     rx_pieces(job.columns, job.block_columns);
    rx_parallel_ranges(cpu, blocks, rx_grain(job.block_rows * job.block_columns), transpose_blocks,
                       &job);
}

/* Drops the axes of one element, and merges those that continue each other in both views. */
static void merge_axes(rx_tensor *a, rx_tensor *b) {
    int rank = 0;
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t extent = a->shape[axis];
        if (extent == 1)
            continue;
        if (rank > 0 && a->strides[rank - 1] == a->strides[axis] * extent &&
            b->strides[rank - 1] == b->strides[axis] * extent)
            extent *= a->shape[--rank];
        a->shape[rank] = b->shape[rank] = extent;
        a->strides[rank] = a->strides[axis];
        b->strides[rank++] = b->strides[axis];
    }
    a->rank = b->rank = rank;
}

/* The axis that is dense in `from` where the last is dense in `to` alone, or -1. */
static int transposed_axis(const rx_tensor *from, const rx_tensor *to) {
    int last = to->rank - 1;
    if (last < 1 || to->strides[last] != 1 || from->strides[last] == 1)
        return -1;
    for (int axis = 0; axis < last; axis++)
        if (from->strides[axis] == 1 && from->strides[last] != 0)
            return axis;
    return -1;
}

void rx_kernel_copy(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    int order[RX_MAX_RANK];
    rx_tensor_axis_order(out, order);
    rx_tensor from = rx_tensor_permute(x, order), to = rx_tensor_permute(out, order);
    merge_axes(&from, &to);

    int row_axis = x->dtype == out->dtype ? transposed_axis(&from, &to) : -1;
    if (row_axis >= 0) {
        transpose(cpu, &from, &to, row_axis);
        return;
    }
    linear_copy job = {rx_walk_of(&from), rx_walk_of(&to), rx_cast_loop(cpu, x->dtype, out->dtype)};
    rx_parallel_ranges(cpu, job.to.count, 4 * rx_grain(1), copy_range, &job);
}

void rx_kernel_iota(const rx_tensor *out) {
    int64_t *elements = out->data, count = rx_tensor_count(out);
    for (int64_t i = 0; i < count; i++)
        elements[i] = i;
}
