/* What a kernel runs on: an instruction set, threads and scratch memory.
 *
 * Rules for every kernel:
 * - The caller has checked shapes and dtypes and allocated the output, which the kernel fills
 *   entirely. Inputs have any strides and any dtype that executes; empty tensors are fine.
 * - The same inputs give the same bits whatever the number of threads.
 * - float16 and bfloat16 are computed in float32, integers wrap, and NaN propagates as in NumPy.
 * - Faults in the data (an index out of range, division by zero) are thrown on the calling thread.
 */
#ifndef RX_KERNELS_CPU_CPU_H
#define RX_KERNELS_CPU_CPU_H

#include "tensor/pool.h"
#include "tensor/tensor.h"

/* The tuned kernels of one instruction set. */
typedef struct rx_isa rx_isa;
typedef struct rx_threads rx_threads;

/* All zeros but for `pool` is one thread on the reference kernels. */
typedef struct rx_cpu {
    const rx_isa *isa;   /* NULL: the plain reference kernels alone */
    rx_threads *threads; /* may be NULL */
    int thread_count;    /* how many of them this run may use, the caller's included */
    rx_pool *pool;
    rx_buffer *scratch; /* a list, until rx_release_scratch */
    /* May be NULL. Compiling calls it now and then, so that the pages of a mapped file of weights
     * do not stay in memory beside what is made of them. */
    rx_action *page_out;
    void *page_out_argument;
    size_t bytes_read; /* since the last call */
} rx_cpu;

static inline void rx_count_weights_read(rx_cpu *cpu, size_t bytes) {
    enum { BYTES_BETWEEN_CALLS = 32 << 20 };
    cpu->bytes_read += bytes;
    if (cpu->page_out && cpu->bytes_read >= BYTES_BETWEEN_CALLS) {
        cpu->page_out(cpu->page_out_argument);
        cpu->bytes_read = 0;
    }
}

/* The best that this processor has, or another that it has if the variable RELAX_ISA names one.
 * The name "reference" gives NULL. */
const rx_isa *rx_isa_best(void);
/* Those that this processor has, best first, and NULL after the last. */
const rx_isa *rx_isa_available(int index);
const char *rx_isa_name(const rx_isa *isa);

/* Threads start when first needed and sleep when idle. Throws when out of memory. */
rx_threads *rx_threads_new(void);
void rx_threads_free(rx_threads *threads);

/* Calls `task` for each index below `count`; `thread` is below rx_thread_count(cpu). A task takes
 * no scratch memory. What one throws stops there, and is thrown from here once every thread is
 * done. */
typedef void rx_task(void *argument, int64_t index, int thread);
void rx_parallel_for(rx_cpu *cpu, int64_t count, rx_task *task, void *argument);

/* The same over consecutive ranges of [0, count), each `grain` long but for the last. */
typedef void rx_range_task(void *argument, int64_t begin, int64_t end, int thread);
void rx_parallel_ranges(rx_cpu *cpu, int64_t count, int64_t grain, rx_range_task *task,
                        void *argument);
/* The grain that makes a range worth a task, for items that touch `cost` elements each. */
int64_t rx_grain(int64_t cost);

static inline int rx_thread_count(const rx_cpu *cpu) {
    return cpu->threads && cpu->thread_count > 1 ? cpu->thread_count : 1;
}

/* Scratch memory is not zeroed, and lasts until the executor releases it after the operator. */
void *rx_scratch(rx_cpu *cpu, int64_t count, size_t size);
void *rx_scratch_zeros(rx_cpu *cpu, int64_t count, size_t size);
rx_tensor rx_scratch_tensor(rx_cpu *cpu, rx_dtype dtype, int rank, const int64_t *shape);
void rx_release_scratch(rx_cpu *cpu);

/* Scratch memory of which each thread has its own aligned part. */
typedef struct rx_workspace {
    char *data;
    size_t stride;
} rx_workspace;

rx_workspace rx_workspace_new(rx_cpu *cpu, int64_t count, size_t size);

static inline void *rx_workspace_of(const rx_workspace *workspace, int thread) {
    return workspace->data + (size_t)thread * workspace->stride;
}

/* `tensor` itself if it is row-major, aligned and of that dtype; otherwise such a scratch copy. */
rx_tensor rx_row_major(rx_cpu *cpu, const rx_tensor *tensor, rx_dtype dtype);
/* The same for a tensor that is dense with axis 1 innermost. */
rx_tensor rx_channels_last(rx_cpu *cpu, const rx_tensor *tensor, rx_dtype dtype);
/* Like rx_row_major, but only the last axis need be dense, and a broadcast of the other axes stays
 * one. */
rx_tensor rx_dense_rows(rx_cpu *cpu, const rx_tensor *tensor, rx_dtype dtype);

/* Where to compute a dense `out` in `dtype`: `out` itself, or scratch memory laid out like it.
 * rx_deliver then moves the result to `out` if it is not there. */
rx_tensor rx_staging(rx_cpu *cpu, const rx_tensor *out, rx_dtype dtype);
void rx_deliver(rx_cpu *cpu, const rx_tensor *staged, const rx_tensor *out);

#endif
