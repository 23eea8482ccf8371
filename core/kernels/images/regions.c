/* Pooling over regions of interest. A bin is a grid of samples, and a sample weighs four pixels. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "kernels/images/detection.h"

enum { ROWS, COLUMNS, BOX_LENGTH = 5, CORNERS = 4 };

typedef struct region_job {
    const rx_regions *how;
    bool spreads;
    int64_t channels, extents[2], bins[2];
    const double *boxes, *guide;
    double *images, *pooled; /* channels-last */
    rx_workspace winners;
} region_job;

/* The samples of a bin along one axis that lie in or near the image. */
typedef struct span {
    double start, step;
    int64_t count;
    double total; /* with those further out, which count as 0 */
} span;

typedef struct sample {
    int64_t offsets[CORNERS];
    double weights[CORNERS];
} sample;

typedef struct winner {
    double value;
    int64_t row, column; /* the row is -1 for a sample of 0 outside the image */
} winner;

static double rounded(const region_job *job, double value) {
    return rx_round_like(job->how->boxes->dtype, value);
}

static double scaled(const region_job *job, double coordinate) {
    return rounded(job, coordinate * rounded(job, job->how->scale));
}

static span pixels_of(const region_job *job, double low, double high, int axis, int64_t bin) {
    double extent = (double)job->extents[axis];
    low = floor(low + 0.5);
    double size = rounded(job, fmax(floor(high + 0.5) - low + 1, 1) / (double)job->bins[axis]);
    double first = fmin(fmax(low + floor(rounded(job, (double)bin * size)), 0), extent);
    double end = fmin(fmax(low + ceil(rounded(job, (double)(bin + 1) * size)), first), extent);
    return (span){first, 1, (int64_t)(end - first), end - first};
}

static span samples_of(const region_job *job, double low, double high, int axis, int64_t bin) {
    double length = rounded(job, high - low), extent = (double)job->extents[axis];
    double size =
        rounded(job, (job->how->aligned ? length : fmax(length, 1)) / (double)job->bins[axis]);
    double total = job->how->samples > 0 ? (double)job->how->samples : ceil(size);
    if (total <= 0 || extent == 0)
        return (span){0};
    /* A box may be upside down, and of any size: only the samples from -1 to `extent` are visited.
     */
    double step = fabs(size) / total, start = low + (double)bin * size + fmin(size, 0) + step / 2;
    double first = 0, last = start >= -1 && start <= extent ? total - 1 : -1;
    if (step > 0) {
        first = fmax(ceil((-1 - start) / step), 0);
        last = fmin(floor((extent - start) / step), total - 1);
    }
    double most = job->how->samples > 0 ? total : 2 * extent + 4;
    return (span){start + first * step, step, (int64_t)fmin(fmax(last - first + 1, 0), most),
                  total};
}

static sample sample_at(const region_job *job, const span *spans, int64_t row, int64_t column) {
    int64_t index[] = {row, column}, before[2];
    double fraction[2];
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        double at = spans[axis].start + (double)index[axis] * spans[axis].step;
        at = fmin(fmax(at, 0), (double)(job->extents[axis] - 1));
        before[axis] = (int64_t)at;
        fraction[axis] = at - (double)before[axis];
    }
    sample found;
    for (int corner = 0; corner < CORNERS; corner++) {
        int down = corner / 2, right = corner % 2;
        found.offsets[corner] =
            ((before[ROWS] + down) * job->extents[COLUMNS] + before[COLUMNS] + right) *
            job->channels;
        found.weights[corner] = (down ? fraction[ROWS] : 1 - fraction[ROWS]) *
                                (right ? fraction[COLUMNS] : 1 - fraction[COLUMNS]);
    }
    return found;
}

/* Adds a sample of `count` channels to a bin, or the bin to its pixels. A corner without weight
 * may lie past the image. */
static void transfer(const region_job *job, const sample *from, double share, double *image,
                     double *bin, int64_t count) {
    for (int corner = 0; corner < CORNERS; corner++) {
        if (from->weights[corner] == 0)
            continue;
        double weight = share * from->weights[corner], *pixel = image + from->offsets[corner];
        double *to = job->spreads ? pixel : bin;
        const double *source = job->spreads ? bin : pixel;
        for (int64_t c = 0; c < count; c++)
            to[c] += weight * source[c];
    }
}

static void find_winners(const region_job *job, const span *spans, const double *guide,
                         winner *winners) {
    bool has_zero = (double)spans[ROWS].count < spans[ROWS].total ||
                    (double)spans[COLUMNS].count < spans[COLUMNS].total;
    for (int64_t c = 0; c < job->channels; c++)
        winners[c] = has_zero ? (winner){0, -1} : (winner){-INFINITY};
    for (int64_t row = 0; row < spans[ROWS].count; row++) {
        for (int64_t column = 0; column < spans[COLUMNS].count; column++) {
            sample from = sample_at(job, spans, row, column);
            for (int64_t c = 0; c < job->channels; c++) {
                double value = 0;
                for (int k = 0; k < CORNERS; k++)
                    value +=
                        from.weights[k] == 0 ? 0 : from.weights[k] * guide[from.offsets[k] + c];
                if (!(value <= winners[c].value) && !isnan(winners[c].value))
                    winners[c] = (winner){value, row, column};
            }
        }
    }
}

static void pool_bin(const region_job *job, const span *spans, int64_t image, double *bin,
                     winner *winners) {
    if (job->how->mode == RX_REGION_AVERAGE) {
        double share = 1 / (spans[ROWS].total * spans[COLUMNS].total);
        for (int64_t row = 0; row < spans[ROWS].count; row++) {
            for (int64_t column = 0; column < spans[COLUMNS].count; column++) {
                sample from = sample_at(job, spans, row, column);
                transfer(job, &from, share, job->images + image, bin, job->channels);
            }
        }
        return;
    }
    find_winners(job, spans, job->guide + image, winners);
    for (int64_t c = 0; c < job->channels; c++) {
        if (winners[c].row < 0)
            continue;
        sample from = sample_at(job, spans, winners[c].row, winners[c].column);
        transfer(job, &from, 1, job->images + image + c, bin + c, 1);
    }
}

static void pool_bins(void *argument, int64_t begin, int64_t end, int thread) {
    const region_job *job = argument;
    int64_t image_size = job->extents[ROWS] * job->extents[COLUMNS] * job->channels;
    for (int64_t index = begin; index < end; index++) {
        int64_t place[] = {index / job->bins[COLUMNS] % job->bins[ROWS],
                           index % job->bins[COLUMNS]};
        const double *box = job->boxes + index / job->bins[COLUMNS] / job->bins[ROWS] * BOX_LENGTH;
        double *bin = job->pooled + index * job->channels;
        span spans[2] = {0};
        bool finite = true;
        for (int axis = ROWS; axis <= COLUMNS && finite; axis++) {
            double low = scaled(job, box[2 - axis]), high = scaled(job, box[4 - axis]);
            finite = isfinite(rounded(job, high - low));
            if (finite)
                spans[axis] = job->how->mode == RX_REGION_MAX_PIXEL
                                  ? pixels_of(job, low, high, axis, place[axis])
                                  : samples_of(job, low, high, axis, place[axis]);
        }
        for (int64_t c = 0; !job->spreads && c < job->channels; c++)
            bin[c] = finite ? 0 : NAN;
        if (spans[ROWS].count > 0 && spans[COLUMNS].count > 0)
            pool_bin(job, spans, (int64_t)box[0] * image_size, bin,
                     rx_workspace_of(&job->winners, thread));
    }
}

static region_job job_of(rx_cpu *cpu, const rx_regions *how, const rx_tensor *images,
                         const rx_tensor *bins) {
    region_job job = {
        .how = how,
        .channels = images->shape[1],
        .extents = {images->shape[2], images->shape[3]},
        .bins = {bins->shape[2], bins->shape[3]},
        .boxes = rx_row_major(cpu, how->boxes, RX_FLOAT64).data,
        .guide = images->data,
        .images = images->data,
        .pooled = bins->data,
        .winners = rx_workspace_new(cpu, images->shape[1], sizeof(winner)),
    };
    if (how->guide && how->mode != RX_REGION_AVERAGE)
        job.guide = rx_channels_last(cpu, how->guide, RX_FLOAT64).data;
    for (int64_t i = 0; i < bins->shape[0]; i++) {
        double image = job.boxes[i * BOX_LENGTH];
        if (!(image > -1 && image < (double)images->shape[0]))
            rx_throw(RX_CODE_INDEX_OUT_OF_RANGE,
                     "region %lld names image %g, but the batch holds %lld", (long long)i, image,
                     (long long)images->shape[0]);
    }
    return job;
}

void rx_kernel_pool_regions(rx_cpu *cpu, const rx_regions *how, const rx_tensor *images,
                            const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor dense = rx_channels_last(cpu, images, RX_FLOAT64);
    rx_tensor result = rx_staging(cpu, out, RX_FLOAT64);
    region_job job = job_of(cpu, how, &dense, &result);
    rx_parallel_ranges(cpu, rx_tensor_count(out) / job.channels, rx_grain(16 * job.channels),
                       pool_bins, &job);
    rx_deliver(cpu, &result, out);
}

void rx_kernel_spread_regions(rx_cpu *cpu, const rx_regions *how, const rx_tensor *bins,
                              const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor dense = rx_channels_last(cpu, bins, RX_FLOAT64);
    rx_tensor result = rx_staging(cpu, out, RX_FLOAT64);
    memset(result.data, 0, rx_tensor_bytes(&result));
    region_job job = job_of(cpu, how, &result, &dense);
    job.spreads = true;
    /* Regions overlap, so one thread adds them all. */
    pool_bins(&job, 0, rx_tensor_count(bins) / job.channels, 0);
    rx_deliver(cpu, &result, out);
}
