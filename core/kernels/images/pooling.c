/* Pooling over channels-last images: each tap of a window combines all the channels at once. */
#include "kernels/quantized/loops.h"

/* The tuned kernel sums in float32, one tap after the other. */
#define MOST_TUNED_TAPS 4096.0

typedef struct pooler {
    const rx_vector_windows *tuned; /* or NULL */
    const rx_byte_loops *bytes;     /* likewise */
    rx_pooling pooling;
    rx_frame frame;
    rx_dtype dtype;
    rx_loop *combine;
    int64_t channels, size;
    const char *x;
    char *out;
} pooler;

static double divisor_of(const pooler *job, const rx_patch *patch) {
    if (job->pooling == RX_POOL_AVERAGE)
        return (double)patch->count;
    double count = 1;
    for (int i = 0; i < RX_MAX_SPATIAL_RANK; i++) {
        rx_frame_axis padded = job->frame.axes[i];
        padded.extent += padded.pad_before + padded.pad_after;
        padded.pad_before = padded.step = 0;
        count *= (double)rx_taps_at(&padded, patch->position[i]).count;
    }
    return count;
}

static void pool_patch(const pooler *job, const rx_patch *patch, char *out) {
    bool is_max = job->pooling == RX_POOL_MAX;
    if (job->tuned) {
        job->tuned->pool((const void *)job->x, patch, job->channels, is_max,
                         is_max ? 1 : (float)divisor_of(job, patch), (void *)out);
        return;
    }
    if (job->bytes) {
        job->bytes->pool((const uint8_t *)job->x, patch, job->channels, (uint8_t *)out);
        return;
    }
    int64_t start;
    rx_reduce_nothing(is_max ? RX_REDUCE_MAX : RX_REDUCE_SUM, job->dtype, &start);
    rx_copy_strided(out, job->size, &start, 0, job->channels, job->size);
    for (int64_t i = 0; i < patch->count; i++) {
        const char *x = job->x + rx_patch_tap(&job->frame, patch, i).offset * job->size;
        rx_apply(job->combine, out, out, x, job->channels);
    }
    if (is_max)
        return;
    double divisor = divisor_of(job, patch), *sums = (void *)out;
    for (int64_t i = 0; i < job->channels; i++)
        sums[i] /= divisor;
}

static void pool_pixels(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const pooler *job = argument;
    rx_patch patch = rx_patch_at(&job->frame, begin);
    for (int64_t pixel = begin; pixel < end; pixel++) {
        if (pixel > begin)
            rx_advance_patch(&job->frame, pixel - 1, &patch);
        pool_patch(job, &patch, job->out + pixel * job->channels * job->size);
    }
}

void rx_kernel_pool(rx_cpu *cpu, rx_pooling pooling, const rx_window *window, const rx_tensor *x,
                    const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    bool is_max = pooling == RX_POOL_MAX;
    double taps = 1;
    for (int i = 0; i < window->rank; i++)
        taps *= (double)window->size[i];
    bool tuned = rx_is_tuned(cpu, x->dtype) && (is_max || taps <= MOST_TUNED_TAPS);
    rx_dtype dtype = is_max || tuned ? rx_dtype_computed(x->dtype) : RX_FLOAT64;
    rx_tensor image = rx_channels_last(cpu, x, dtype), result = rx_staging(cpu, out, dtype);
    pooler job = {
        .tuned = tuned ? cpu->isa->windows : NULL,
        .bytes = cpu->isa && dtype == RX_UINT8 ? cpu->isa->byte_loops : NULL,
        .pooling = pooling,
        .frame = rx_frame_of(window, &image, out),
        .dtype = dtype,
        .combine = rx_scalar_loop(cpu, is_max ? RX_SCALAR_MAXIMUM : RX_SCALAR_ADD, dtype),
        .channels = x->shape[1],
        .size = (int64_t)rx_dtype_size(dtype),
        .x = image.data,
        .out = result.data,
    };
    rx_parallel_ranges(cpu, job.frame.pixels, rx_grain(4 * job.channels), pool_pixels, &job);
    rx_deliver(cpu, &result, out);
}
