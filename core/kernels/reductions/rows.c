/* Softmax and normalization: kernels that turn each dense row into another. */
#include "kernels/cpu/isa.h"
#include "kernels/reference/reference.h"

typedef struct row_job {
    rx_row_kernel *kernel;
    rx_row_options options;
    const char *x;
    char *out;
    int64_t length, row_bytes;
} row_job;

static void run_rows(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const row_job *job = argument;
    for (int64_t row = begin; row < end; row++)
        job->kernel(&job->options, job->out + row * job->row_bytes, job->x + row * job->row_bytes,
                    job->length);
}

/* `x` and `out` have any strides, and their rows are the last `job->length` elements. */
static void map_rows(rx_cpu *cpu, row_job *job, rx_dtype dtype, const rx_tensor *x,
                     const rx_tensor *out) {
    if (rx_tensor_count(x) == 0)
        return;
    rx_tensor rows = rx_row_major(cpu, x, dtype), result = *out;
    if (out->dtype != dtype || !rx_tensor_is_row_major(out))
        result = rows.data != x->data ? rows : rx_scratch_tensor(cpu, dtype, x->rank, x->shape);
    job->x = rows.data;
    job->out = result.data;
    job->row_bytes = job->length * (int64_t)rx_dtype_size(dtype);
    rx_parallel_ranges(cpu, rx_tensor_count(x) / job->length, rx_grain(2 * job->length), run_rows,
                       job);
    rx_deliver(cpu, &result, out);
}

void rx_kernel_softmax(rx_cpu *cpu, rx_softmax_kind kind, const rx_tensor *x, int axis,
                       const rx_tensor *out) {
    bool tuned = rx_is_tuned(cpu, x->dtype);
    row_job job = {
        .kernel = tuned ? cpu->isa->rows->softmax : rx_reference_softmax,
        .options = {.logarithm = kind == RX_LOG_SOFTMAX},
        .length = x->shape[axis],
    };
    rx_tensor lines = rx_axis_last(x, axis), out_lines = rx_axis_last(out, axis);
    map_rows(cpu, &job, tuned ? RX_FLOAT32 : RX_FLOAT64, &lines, &out_lines);
}

void rx_kernel_normalize(rx_cpu *cpu, const rx_normalization *how, const rx_tensor *x,
                         const rx_tensor *out) {
    bool tuned = rx_is_tuned(cpu, x->dtype);
    rx_dtype dtype = tuned ? RX_FLOAT32 : RX_FLOAT64;
    row_job job = {
        .kernel = tuned ? cpu->isa->rows->normalize : rx_reference_normalize,
        .options = {.center = how->center, .epsilon = how->epsilon},
        .length = rx_walk_of_axes(x, x->rank - how->axis_count, x->rank).count,
    };
    if (how->scale)
        job.options.scale = rx_row_major(cpu, how->scale, dtype).data;
    if (how->bias)
        job.options.bias = rx_row_major(cpu, how->bias, dtype).data;
    map_rows(cpu, &job, dtype, x, out);
}
