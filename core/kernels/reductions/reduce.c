/* Reductions. Elements are combined pairwise, in a tree that depends on shape and strides alone.
 *
 * Where the reduced axes are innermost in memory, each output folds dense tiles of its elements.
 * Otherwise a strip of neighbouring outputs accumulates whole rows. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "kernels/cpu/isa.h"

/* Rows that a strip accumulates one after the other, at the leaves of the tree. */
#define ROWS_PER_LEAF 64
/* Dense float32 elements need no tile, and the vector kernel keeps a long sum accurate itself. */
#define ELEMENTS_PER_DENSE_LEAF 65536
/* With fewer strips than this, the reduced elements are shared out among the threads too. */
#define ENOUGH_TASKS 16
#define ELEMENTS_PER_PIECE 65536
/* Folding fewer elements than this costs more in calls than in arithmetic. */
#define SHORTEST_FOLD 16

typedef struct reducer {
    rx_walk kept, reduced;
    rx_loop *widen, *combine;
    rx_scalar_op op;
    const rx_vector_rows *tuned; /* or NULL */
    bool folds, folds_in_place;
    int64_t leaf; /* the most elements of an output that one leaf of the tree reduces */
    int64_t size; /* of a computed element */
    int64_t strip, strips, pieces;
    char *partials; /* [pieces, kept] */
} reducer;

static void fold_tile(const reducer *job, int64_t output, int64_t first, int64_t count, void *out) {
    rx_walk elements = job->reduced;
    elements.data = rx_walk_at(&job->kept, output);
    rx_tile_buffer buffer;
    const char *x = rx_walk_load(&elements, job->widen, first, count, &buffer);
    if (job->tuned) {
        *(float *)out = job->tuned->fold(job->op, (const void *)x, count);
        return;
    }
    for (; count > 1; count -= count / 2, x = buffer.bytes) {
        int64_t half = count / 2;
        rx_apply(job->combine, &buffer, x, x + (count - half) * job->size, half);
        if (count % 2)
            memmove(buffer.bytes + half * job->size, x + half * job->size, (size_t)job->size);
    }
    memcpy(out, x, (size_t)job->size);
}

/* For dense float32 rows, which are read where they lie. */
static void accumulate_in_place(const reducer *job, int64_t output, int64_t width,
                                const int64_t *offsets, int64_t count, float *out) {
    int64_t length = job->kept.shape[job->kept.rank - 1];
    for (int64_t done = 0, run; done < width; done += run) {
        run = rx_lesser(width - done, length - (output + done) % length);
        const char *x = rx_walk_at(&job->kept, output + done);
        memcpy(out + done, x + offsets[0], (size_t)run * sizeof(float));
        job->tuned->fold_rows(job->op, out + done, x, offsets + 1, count - 1, run);
    }
}

static void accumulate_rows(const reducer *job, int64_t output, int64_t width, int64_t first,
                            int64_t count, void *out) {
    int64_t offsets[ROWS_PER_LEAF];
    rx_walk_offsets(&job->reduced, first, count, offsets);
    if (job->tuned && !job->widen && job->kept.steps[job->kept.rank - 1] == sizeof(float)) {
        accumulate_in_place(job, output, width, offsets, count, out);
        return;
    }
    rx_walk row = job->kept;
    rx_tile_buffer buffer;
    for (int64_t i = 0; i < count; i++) {
        row.data = job->kept.data + offsets[i];
        const void *x = rx_walk_load(&row, job->widen, output, width, &buffer);
        if (i == 0)
            memcpy(out, x, (size_t)(width * job->size));
        else
            rx_apply(job->combine, out, out, x, width);
    }
}

/* Reduces `count` elements from `first`, for each of `width` outputs. */
static void reduce_tree(const reducer *job, int64_t output, int64_t width, int64_t first,
                        int64_t count, void *out) {
    if (count > job->leaf) {
        int64_t half = rx_round_up(count / 2, job->leaf);
        rx_tile_buffer second;
        reduce_tree(job, output, width, first, half, out);
        reduce_tree(job, output, width, first + half, count - half, &second);
        rx_apply(job->combine, out, out, &second, width);
    } else if (job->folds_in_place) {
        const float *line = rx_walk_at(&job->kept, output);
        *(float *)out = job->tuned->fold(job->op, line + first, count);
    } else if (job->folds) {
        fold_tile(job, output, first, count, out);
    } else {
        accumulate_rows(job, output, width, first, count, out);
    }
}

static void reduce_strips(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const reducer *job = argument;
    for (int64_t task = begin; task < end; task++) {
        int64_t piece = task / job->strips, output = task % job->strips * job->strip;
        int64_t first = rx_piece_start(job->reduced.count, job->pieces, piece);
        int64_t count = rx_piece_start(job->reduced.count, job->pieces, piece + 1) - first;
        reduce_tree(job, output, rx_lesser(job->strip, job->kept.count - output), first, count,
                    job->partials + (piece * job->kept.count + output) * job->size);
    }
}

static bool should_fold(const rx_walk *kept, const rx_walk *reduced) {
    if (reduced->count < SHORTEST_FOLD)
        return false;
    return kept->count < SHORTEST_FOLD / 4 ||
           (reduced->steps[reduced->rank - 1] != 0 &&
            imaxabs(reduced->steps[reduced->rank - 1]) < imaxabs(kept->steps[kept->rank - 1]));
}

/* `out` is row-major in the computed dtype, and no axis of `x` is empty. */
static void combine_all(rx_cpu *cpu, rx_scalar_op op, const rx_tensor *kept,
                        const rx_tensor *reduced, const rx_tensor *out) {
    reducer job = {
        .kept = rx_walk_of(kept),
        .reduced = rx_walk_of(reduced),
        .widen = rx_cast_loop(cpu, kept->dtype, out->dtype),
        .combine = rx_scalar_loop(cpu, op, out->dtype),
        .op = op,
        .tuned = rx_is_tuned(cpu, out->dtype) ? cpu->isa->rows : NULL,
        .size = (int64_t)rx_dtype_size(out->dtype),
        .pieces = 1,
        .partials = out->data,
    };
    job.folds = should_fold(&job.kept, &job.reduced);
    job.folds_in_place = job.folds && job.tuned && !job.widen && rx_walk_is_dense(&job.reduced);
    job.leaf = job.folds_in_place ? ELEMENTS_PER_DENSE_LEAF : job.folds ? RX_TILE : ROWS_PER_LEAF;
    job.strip = job.folds ? 1 : rx_lesser(RX_TILE, job.kept.count);
    job.strips = rx_pieces(job.kept.count, job.strip);
    int64_t strip_elements = job.strip * job.reduced.count;
    if (job.strips < ENOUGH_TASKS)
        job.pieces = rx_lesser(ENOUGH_TASKS, rx_pieces(strip_elements, ELEMENTS_PER_PIECE));
    int64_t row_bytes = job.kept.count * job.size;
    if (job.pieces > 1)
        job.partials = rx_scratch(cpu, job.pieces, (size_t)row_bytes);

    rx_parallel_ranges(cpu, job.pieces * job.strips, rx_grain(strip_elements / job.pieces),
                       reduce_strips, &job);
    for (int64_t piece = 1; piece < job.pieces; piece++)
        rx_apply(job.combine, out->data, piece == 1 ? job.partials : out->data,
                 job.partials + piece * row_bytes, job.kept.count);
}

static void divide_sums(const rx_tensor *sums, int64_t divisor) {
    int64_t count = rx_tensor_count(sums);
    if (sums->dtype == RX_FLOAT32) {
        for (float *sum = sums->data; count-- > 0; sum++)
            *sum = (float)(*sum / (double)divisor);
    } else if (sums->dtype == RX_FLOAT64) {
        for (double *sum = sums->data; count-- > 0; sum++)
            *sum /= (double)divisor;
    } else if (sums->dtype == RX_UINT64) {
        for (uint64_t *sum = sums->data; count-- > 0; sum++)
            *sum /= (uint64_t)divisor;
    } else {
        size_t size = rx_dtype_size(sums->dtype);
        for (char *sum = sums->data; count-- > 0; sum += size)
            rx_store_int(sums->dtype, sum, rx_load_int(sums->dtype, sum) / divisor);
    }
}

void rx_reduce_nothing(rx_reduction reduction, rx_dtype dtype, void *out) {
    static const double results[] = {
        [RX_REDUCE_SUM] = 0,         [RX_REDUCE_MEAN] = NAN,     [RX_REDUCE_PROD] = 1,
        [RX_REDUCE_MAX] = -INFINITY, [RX_REDUCE_MIN] = INFINITY,
    };
    bool is_false = dtype == RX_BOOL && (reduction == RX_REDUCE_MAX || reduction == RX_REDUCE_MEAN);
    rx_store_double(dtype, out, is_false ? 0 : results[reduction]);
}

static rx_tensor in_memory_order_of(const rx_tensor *tensor, const rx_tensor *model) {
    int order[RX_MAX_RANK];
    rx_tensor_axis_order(model, order);
    return rx_tensor_permute(tensor, order);
}

void rx_kernel_reduce(rx_cpu *cpu, rx_reduction reduction, const rx_tensor *x, rx_axis_set axes,
                      const rx_tensor *out) {
    static const rx_scalar_op combiners[] = {
        [RX_REDUCE_SUM] = RX_SCALAR_ADD,       [RX_REDUCE_MEAN] = RX_SCALAR_ADD,
        [RX_REDUCE_PROD] = RX_SCALAR_MULTIPLY, [RX_REDUCE_MAX] = RX_SCALAR_MAXIMUM,
        [RX_REDUCE_MIN] = RX_SCALAR_MINIMUM,
    };
    if (rx_tensor_count(x) == 0) {
        int64_t result, size = (int64_t)rx_dtype_size(out->dtype);
        rx_reduce_nothing(reduction, out->dtype, &result);
        rx_copy_strided(out->data, size, &result, 0, rx_tensor_count(out), size);
        return;
    }
    rx_tensor kept = rx_select_axes(x, ~axes), reduced = rx_select_axes(x, axes);
    rx_tensor target = rx_select_axes(out, ~axes);
    target = in_memory_order_of(&target, &kept);
    kept = in_memory_order_of(&kept, &kept);
    reduced = in_memory_order_of(&reduced, &reduced);

    rx_dtype computed = rx_dtype_computed(x->dtype);
    rx_tensor result = target;
    if (computed != target.dtype || !rx_tensor_is_row_major(&target))
        result = rx_scratch_tensor(cpu, computed, target.rank, target.shape);
    combine_all(cpu, combiners[reduction], &kept, &reduced, &result);
    if (reduction == RX_REDUCE_MEAN)
        divide_sums(&result, rx_tensor_count(&reduced));
    rx_deliver(cpu, &result, &target);
}

typedef struct search {
    const char *lines;
    int64_t length, size;
    int64_t (*find_extreme)(const void *elements, int64_t count, bool largest);
    bool largest;
    int64_t *out;
} search;

static void search_lines(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const search *job = argument;
    for (int64_t line = begin; line < end; line++)
        job->out[line] = job->find_extreme(job->lines + line * job->length * job->size, job->length,
                                           job->largest);
}

void rx_kernel_arg_reduce(rx_cpu *cpu, bool largest, const rx_tensor *x, int axis,
                          const rx_tensor *out) {
    rx_tensor lines = rx_axis_last(x, axis);
    lines = rx_row_major(cpu, &lines, rx_dtype_computed(x->dtype));
    search job = {
        .lines = lines.data,
        .length = x->shape[axis],
        .size = (int64_t)rx_dtype_size(lines.dtype),
        .find_extreme = rx_is_tuned(cpu, x->dtype) ? cpu->isa->rows->find_extreme
                                                   : rx_loops_of(lines.dtype)->find_extreme,
        .largest = largest,
        .out = out->data,
    };
    rx_parallel_ranges(cpu, rx_tensor_count(out), rx_grain(job.length), search_lines, &job);
}
