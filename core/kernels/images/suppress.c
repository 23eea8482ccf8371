/* Non-maximum suppression. */
#include <math.h>
#include <stdlib.h>

#include "kernels/images/detection.h"

typedef struct candidate {
    double score, id;
    double low[2], high[2];
    int64_t index;
} candidate;

typedef struct suppressor {
    const rx_suppression *how;
    rx_dtype dtype;
    int64_t lists, count;
    const double *boxes, *ids, *scores;
    double *out;
    rx_workspace candidates;
} suppressor;

static int best_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Intersection over union; 0 for boxes that do not compete. */
static double overlap_of(const suppressor *job, const candidate *a, const candidate *b) {
    if (a->id != b->id)
        return 0;
    double shared = 1, first = 1, second = 1;
    for (int axis = 0; axis < 2; axis++) {
        double low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        double high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        if (!(high > low))
            return 0;
        shared *= high - low;
        first *= a->high[axis] - a->low[axis];
        second *= b->high[axis] - b->low[axis];
    }
    double overlap = rx_round_like(job->dtype, shared / (first + second - shared));
    return isnan(overlap) ? 0 : overlap;
}

static bool drops(const suppressor *job, const candidate *kept, const candidate *other) {
    return kept->id == other->id && overlap_of(job, kept, other) >= job->how->overlap;
}

/* Both move the boxes that they keep to the front, and count them. */
static int64_t suppress_hard(const suppressor *job, candidate *boxes, int64_t count) {
    qsort(boxes, (size_t)count, sizeof *boxes, best_first);
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < job->how->limit; i++) {
        int64_t rival = 0;
        while (rival < kept && !drops(job, &boxes[rival], &boxes[i]))
            rival++;
        if (rival == kept)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

static int64_t suppress_softly(const suppressor *job, candidate *boxes, int64_t count) {
    int64_t kept = 0;
    for (; kept < count && kept < job->how->limit; kept++) {
        int64_t best = kept;
        for (int64_t i = kept + 1; i < count; i++)
            best = best_first(&boxes[i], &boxes[best]) < 0 ? i : best;
        candidate chosen = boxes[best];
        boxes[best] = boxes[kept];
        boxes[kept] = chosen;
        int64_t end = kept + 1;
        for (int64_t i = end; i < count; i++) {
            double overlap = overlap_of(job, &chosen, &boxes[i]);
            boxes[i].score *= exp(-0.5 * overlap * overlap / job->how->sigma);
            if (boxes[i].score > job->how->threshold && !drops(job, &chosen, &boxes[i]))
                boxes[end++] = boxes[i];
        }
        count = end;
    }
    return kept;
}

static void suppress_list(void *argument, int64_t list, int thread) {
    const suppressor *job = argument;
    candidate *boxes = rx_workspace_of(&job->candidates, thread);
    const double *scores = job->scores + list * job->count;
    double *out = job->out + list * job->count;
    int64_t count = 0, first = list / job->lists * job->count;
    for (int64_t i = 0; i < job->count; i++) {
        const double *corners = job->boxes + 4 * (first + i);
        out[i] = -INFINITY;
        if (scores[i] > job->how->threshold)
            boxes[count++] =
                (candidate){scores[i],
                            job->ids ? job->ids[first + i] : 0,
                            {fmin(corners[0], corners[2]), fmin(corners[1], corners[3])},
                            {fmax(corners[0], corners[2]), fmax(corners[1], corners[3])},
                            i};
    }
    count =
        job->how->sigma > 0 ? suppress_softly(job, boxes, count) : suppress_hard(job, boxes, count);
    for (int64_t i = 0; i < count; i++)
        out[boxes[i].index] = boxes[i].score;
}

void rx_kernel_suppress(rx_cpu *cpu, const rx_suppression *how, const rx_tensor *boxes,
                        const rx_tensor *scores, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor result = rx_staging(cpu, out, RX_FLOAT64);
    suppressor job = {how, boxes->dtype, out->shape[1], out->shape[2], .out = result.data};
    job.boxes = rx_row_major(cpu, boxes, RX_FLOAT64).data;
    job.ids = how->ids ? rx_row_major(cpu, how->ids, RX_FLOAT64).data : NULL;
    job.scores = rx_row_major(cpu, scores, RX_FLOAT64).data;
    job.candidates = rx_workspace_new(cpu, job.count, sizeof(candidate));
    rx_parallel_for(cpu, out->shape[0] * job.lists, suppress_list, &job);
    rx_deliver(cpu, &result, out);
}
