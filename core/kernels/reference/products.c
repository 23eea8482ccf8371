/* Matrix products and convolution, as sums of scaled rows. */
#include <string.h>

#include "kernels/elements/loops.h"
#include "kernels/images/frame.h"
#include "kernels/kernels.h"
#include "kernels/reference/reference.h"

static rx_dtype summed_dtype(const rx_tensor *out) {
    return rx_dtype_is(out->dtype, RX_FLOATS) ? RX_FLOAT64 : out->dtype;
}

typedef struct product {
    const rx_typed_loops *loops;
    rx_walk a_rows, b_matrices;
    int64_t m, n, k, size, b_step;
    char *out;
} product;

static void multiply_rows(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const product *job = argument;
    for (int64_t row = begin; row < end; row++) {
        char *sums = job->out + row * job->n * job->size;
        memset(sums, 0, (size_t)(job->n * job->size));
        if (job->k == 0)
            continue;
        const char *a = rx_walk_at(&job->a_rows, row);
        const char *b = rx_walk_at(&job->b_matrices, row / job->m);
        for (int64_t i = 0; i < job->k; i++)
            job->loops->multiply_add(sums, a + i * job->size, b + i * job->b_step, job->n);
    }
}

void rx_reference_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b,
                         const rx_epilogue *epilogue, const rx_tensor *out) {
    rx_dtype dtype = summed_dtype(out);
    rx_tensor left = rx_dense_rows(cpu, a, dtype), right = rx_dense_rows(cpu, b, dtype);
    rx_tensor sums = rx_staging(cpu, out, dtype);
    product job = {
        .loops = rx_loops_of(dtype),
        .a_rows = rx_walk_of_axes(&left, 0, a->rank - 1),
        .b_matrices = rx_walk_of_axes(&right, 0, b->rank - 2),
        .m = a->shape[a->rank - 2],
        .n = b->shape[b->rank - 1],
        .k = a->shape[a->rank - 1],
        .size = (int64_t)rx_dtype_size(dtype),
        .out = sums.data,
    };
    job.b_step = job.k > 1 ? right.strides[b->rank - 2] * job.size : 0;
    rx_parallel_ranges(cpu, job.a_rows.count, rx_grain(job.n * job.k), multiply_rows, &job);
    rx_deliver(cpu, &sums, out);
    rx_reference_epilogue(cpu, epilogue, out->rank - 1, out);
}

typedef struct convolution {
    const rx_typed_loops *loops;
    rx_frame frame;
    int64_t groups, group_inputs, group_outputs, size;
    const char *x, *weights; /* [window..., in channels / groups, out channels] */
    char *out;
} convolution;

static void add_tap(const convolution *job, rx_tap tap, char *sums) {
    int64_t size = job->size, outputs = job->groups * job->group_outputs;
    const char *x = job->x + tap.offset * size;
    const char *weights = job->weights + tap.place * job->group_inputs * outputs * size;
    for (int64_t group = 0; group < job->groups; group++) {
        int64_t first = group * job->group_outputs;
        for (int64_t i = 0; i < job->group_inputs; i++, x += size)
            job->loops->multiply_add(sums + first * size, x, weights + (i * outputs + first) * size,
                                     job->group_outputs);
    }
}

static void convolve_pixels(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const convolution *job = argument;
    int64_t pixel_bytes = job->groups * job->group_outputs * job->size;
    for (int64_t pixel = begin; pixel < end; pixel++) {
        char *sums = job->out + pixel * pixel_bytes;
        memset(sums, 0, (size_t)pixel_bytes);
        rx_patch patch = rx_patch_at(&job->frame, pixel);
        for (int64_t i = 0; i < patch.count && job->group_inputs > 0; i++)
            add_tap(job, rx_patch_tap(&job->frame, &patch, i), sums);
    }
}

void rx_reference_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                       const rx_tensor *weight, const rx_epilogue *epilogue, const rx_tensor *out) {
    rx_dtype dtype = summed_dtype(out);
    rx_tensor image = rx_channels_last(cpu, x, dtype), sums = rx_staging(cpu, out, dtype);
    rx_tensor weights = rx_axis_last(weight, 1);
    weights = rx_axis_last(&weights, 0);
    convolution job = {
        .loops = rx_loops_of(dtype),
        .frame = rx_frame_of(&conv->window, &image, out),
        .groups = conv->groups,
        .group_inputs = weight->shape[1],
        .group_outputs = weight->shape[0] / conv->groups,
        .size = (int64_t)rx_dtype_size(dtype),
        .x = image.data,
        .weights = rx_row_major(cpu, &weights, dtype).data,
        .out = sums.data,
    };
    rx_parallel_ranges(cpu, job.frame.pixels, rx_grain(rx_tensor_count(weight)), convolve_pixels,
                       &job);
    rx_deliver(cpu, &sums, out);
    rx_reference_epilogue(cpu, epilogue, 1, out);
}
