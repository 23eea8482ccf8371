#include "kernels/images/patches.h"

#include <math.h>
#include <string.h>

#include "kernels/elements/loops.h"
#include "kernels/images/frame.h"

#define LEAST_ROWS_FOR_TABLE 4

typedef struct patch_job {
    rx_frame frame;
    int64_t channels, size; /* of an element, in bytes */
    int64_t taps;
    const char *x;
    char *out;
    /* The strides of the patches that are read. */
    int64_t batch_step, place_steps[RX_MAX_SPATIAL_RANK], tap_steps[RX_MAX_SPATIAL_RANK];
    rx_loop *add;
    const rx_taps *columns; /* NULL, or what falls on each column of the image */
} patch_job;

static patch_job job_of(const rx_window *window, const rx_tensor *image, const rx_tensor *patches) {
    rx_tensor places = *image;
    patch_job job = {.channels = image->shape[1],
                     .size = (int64_t)rx_dtype_size(image->dtype),
                     .taps = 1,
                     .batch_step = patches->strides[0]};
    for (int i = 0; i < window->rank; i++) {
        int axis = RX_MAX_SPATIAL_RANK - window->rank + i;
        places.shape[2 + i] = patches->shape[1 + i];
        job.place_steps[axis] = patches->strides[1 + i];
        job.tap_steps[axis] = patches->strides[1 + window->rank + i];
        job.taps *= window->size[i];
    }
    job.frame = rx_frame_of(window, image, &places);
    return job;
}

static void unfold_patch(const patch_job *job, const rx_patch *patch, char *out) {
    const rx_frame_axis *axes = job->frame.axes;
    const rx_taps *depth = &patch->taps[RX_DEPTH], *height = &patch->taps[RX_HEIGHT],
                  *width = &patch->taps[RX_WIDTH];
    int64_t bytes = job->channels * job->size;
    /* Neighbouring taps are one run of memory, unless the window is dilated. */
    int64_t run = width->step == job->channels ? width->count : 1;
    if (patch->count < job->taps)
        memset(out, 0, (size_t)(job->taps * bytes));
    for (int64_t d = 0; patch->count > 0 && d < depth->count; d++) {
        for (int64_t h = 0; h < height->count; h++) {
            int64_t row = (depth->first + d) * axes[RX_HEIGHT].size + height->first + h;
            int64_t from = patch->offset + d * depth->step + h * height->step;
            for (int64_t w = 0; w < width->count; w += run)
                memcpy(out + (row * axes[RX_WIDTH].size + width->first + w) * bytes,
                       job->x + (from + w * width->step) * job->size, (size_t)(run * bytes));
        }
    }
}

static void unfold_places(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const patch_job *job = argument;
    for (int64_t place = begin; place < end; place++) {
        rx_patch patch = rx_patch_at(&job->frame, place);
        unfold_patch(job, &patch, job->out + place * job->taps * job->channels * job->size);
    }
}

void rx_kernel_unfold(rx_cpu *cpu, const rx_window *window, const rx_tensor *image,
                      const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor dense = rx_channels_last(cpu, image, image->dtype);
    patch_job job = job_of(window, &dense, out);
    job.x = dense.data;
    job.out = out->data;
    rx_parallel_ranges(cpu, job.frame.pixels, rx_grain(job.taps * job.channels), unfold_places,
                       &job);
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

/* The taps that fall on one position of an axis, as offsets in the patches. */
static rx_taps taps_onto(const patch_job *job, int index, int64_t position) {
    const rx_frame_axis *axis = &job->frame.axes[index];
    int64_t target = position + axis->pad_before;
    int64_t beyond_last = target - (axis->out_extent - 1) * axis->stride;
    int64_t tap = rx_pieces(rx_greater(beyond_last, 0), axis->dilation);
    int64_t last = rx_lesser(axis->size - 1, target / axis->dilation);
    int64_t period = axis->stride / common_divisor(axis->stride, axis->dilation);
    if (axis->dilation == 1)
        tap += (target - tap) % axis->stride;
    for (int64_t tried = 1; tap <= last && (target - tap * axis->dilation) % axis->stride; tap++)
        if (tried++ == period)
            return (rx_taps){0};
    if (tap > last)
        return (rx_taps){0};
    int64_t place = (target - tap * axis->dilation) / axis->stride;
    rx_taps taps = {.count = (last - tap) / period + 1,
                    .offset = place * job->place_steps[index] + tap * job->tap_steps[index]};
    if (taps.count > 1)
        taps.step = period * job->tap_steps[index] -
                    period * axis->dilation / axis->stride * job->place_steps[index];
    return taps;
}

static void add_onto_pixel(const patch_job *job, const rx_taps *taps, int64_t offset, char *out) {
    const char *sum = NULL;
    offset += taps[RX_DEPTH].offset + taps[RX_HEIGHT].offset + taps[RX_WIDTH].offset;
    for (int64_t d = 0; d < taps[RX_DEPTH].count; d++) {
        for (int64_t h = 0; h < taps[RX_HEIGHT].count; h++) {
            int64_t row = offset + d * taps[RX_DEPTH].step + h * taps[RX_HEIGHT].step;
            for (int64_t w = 0; w < taps[RX_WIDTH].count; w++) {
                const char *term = job->x + (row + w * taps[RX_WIDTH].step) * job->size;
                if (sum)
                    rx_apply(job->add, out, sum, term, job->channels);
                sum = sum ? out : term;
            }
        }
    }
    if (!sum)
        memset(out, 0, (size_t)(job->channels * job->size));
    else if (sum != out)
        memcpy(out, sum, (size_t)(job->channels * job->size));
}

static void add_onto_pixels(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const patch_job *job = argument;
    const rx_frame_axis *axes = job->frame.axes;
    int64_t width = axes[RX_WIDTH].extent, height = axes[RX_HEIGHT].extent;
    for (int64_t pixel = begin; pixel < end;) {
        int64_t row = pixel / width, plane = row / height;
        int64_t offset = plane / axes[RX_DEPTH].extent * job->batch_step;
        rx_taps taps[RX_MAX_SPATIAL_RANK] = {
            taps_onto(job, RX_DEPTH, plane % axes[RX_DEPTH].extent),
            taps_onto(job, RX_HEIGHT, row % height),
        };
        for (int64_t x = pixel % width; x < width && pixel < end; x++, pixel++) {
            taps[RX_WIDTH] = job->columns ? job->columns[x] : taps_onto(job, RX_WIDTH, x);
            add_onto_pixel(job, taps, offset, job->out + pixel * job->channels * job->size);
        }
    }
}

/* NULL where too few rows would share them. */
static const rx_taps *taps_onto_columns(rx_cpu *cpu, const patch_job *job, int64_t pixels) {
    int64_t width = job->frame.axes[RX_WIDTH].extent;
    if (pixels / width < LEAST_ROWS_FOR_TABLE)
        return NULL;
    rx_taps *columns = rx_scratch(cpu, width, sizeof *columns);
    for (int64_t x = 0; x < width; x++)
        columns[x] = taps_onto(job, RX_WIDTH, x);
    return columns;
}

void rx_kernel_overlap_add(rx_cpu *cpu, const rx_window *window, const rx_tensor *patches,
                           const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    if (rx_tensor_count(patches) == 0) {
        memset(out->data, 0, rx_tensor_bytes(out));
        return;
    }
    rx_dtype dtype = rx_dtype_computed(out->dtype);
    rx_tensor rows = rx_dense_rows(cpu, patches, dtype), result = rx_staging(cpu, out, dtype);
    patch_job job = job_of(window, &result, &rows);
    job.x = rows.data;
    job.out = result.data;
    job.add = rx_scalar_loop(cpu, RX_SCALAR_ADD, dtype);
    int64_t pixels = rx_tensor_count(out) / job.channels;
    job.columns = taps_onto_columns(cpu, &job, pixels);
    rx_parallel_ranges(cpu, pixels, rx_grain(4 * job.channels), add_onto_pixels, &job);
    rx_deliver(cpu, &result, out);
}

typedef struct argmax_job {
    rx_frame frame;
    rx_dtype dtype;
    int64_t channels, area;
    const void *x;
    int64_t *out;
    rx_workspace best;
} argmax_job;

/* Lets one tap challenge the best so far in every channel. */
#define CHALLENGE(type, job, best, offset, position, out)                                          \
    for (int64_t c = 0; c < (job)->channels; c++) {                                                \
        type value = ((const type *)(job)->x)[(offset) + c], held = ((type *)(best))[c];           \
        bool wins = ((out)[c] < 0) | (!(value <= held) & !isnan((double)held));                    \
        ((type *)(best))[c] = wins ? value : held;                                                 \
        (out)[c] = wins ? (position) : (out)[c];                                                   \
    }

static void find_largest(void *argument, int64_t begin, int64_t end, int thread) {
    const argmax_job *job = argument;
    void *best = rx_workspace_of(&job->best, thread);
    memset(best, 0, (size_t)job->channels * rx_dtype_size(job->dtype));
    for (int64_t place = begin; place < end; place++) {
        rx_patch patch = rx_patch_at(&job->frame, place);
        int64_t *out = job->out + place * job->channels;
        memset(out, -1, (size_t)job->channels * sizeof *out);
        for (int64_t i = 0; i < patch.count; i++) {
            int64_t offset = rx_patch_tap(&job->frame, &patch, i).offset;
            int64_t position = offset / job->channels % job->area;
            if (job->dtype == RX_FLOAT32)
                CHALLENGE(float, job, best, offset, position, out)
            else
                CHALLENGE(double, job, best, offset, position, out)
        }
    }
}

void rx_kernel_pool_argmax(rx_cpu *cpu, const rx_window *window, const rx_tensor *image,
                           const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_dtype dtype = rx_dtype_computed(image->dtype) == RX_FLOAT32 ? RX_FLOAT32 : RX_FLOAT64;
    rx_tensor dense = rx_channels_last(cpu, image, dtype);
    argmax_job job = {
        .frame = rx_frame_of(window, &dense, out),
        .dtype = dtype,
        .channels = image->shape[1],
        .area = rx_tensor_count(image) / image->shape[0] / image->shape[1],
        .x = dense.data,
        .out = out->data,
        .best = rx_workspace_new(cpu, image->shape[1], rx_dtype_size(dtype)),
    };
    rx_parallel_ranges(cpu, job.frame.pixels, rx_grain(8 * job.channels), find_largest, &job);
}
