/* Attention for a few queries, as when a language model writes one token.
 *
 * Packing the keys would cost more than using them, so they are read where they lie, once for all
 * the heads that share them. A task takes a stretch of keys by itself, and the stretches' sums are
 * then brought to one peak and added. Their length is fixed, so the threads do not change the
 * result. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/reference/reference.h"
#include "kernels/tuned/tuned.h"

#define MOST_QUERIES 4

enum { BATCH, SEQUENCE, HEADS, WIDTH };

/* What one head of one query gathers from one stretch. */
typedef struct part {
    float peak, sum;
    float values[];
} part;

typedef struct decoding {
    const rx_cpu *cpu;
    const rx_isa *isa;
    const rx_attention *how;
    rx_tensor query, bias, out;
    const rx_tensor *key, *value;
    int64_t stretches, heads_per_key;
    float *parts;         /* [batch, queries, heads, stretches] */
    rx_workspace widened; /* for a stretch of 16-bit keys and one of values */
} decoding;

typedef struct place {
    int64_t batch, query, stretch, key_head;
    rx_key_range keys;
    rx_row_run key_rows, value_rows;
} place;

static float *row_of(const rx_tensor *tensor, int64_t i, int64_t j, int64_t k) {
    return (float *)tensor->data + i * tensor->strides[0] + j * tensor->strides[1] +
           k * tensor->strides[2];
}

static int64_t part_floats(int64_t value_width) {
    return (int64_t)(sizeof(part) / sizeof(float)) + value_width;
}

/* `row` counts the heads of all queries. */
static part *part_of(const decoding *job, int64_t row, int64_t stretch) {
    return (part *)(job->parts +
                    (row * job->stretches + stretch) * part_floats(job->out.shape[WIDTH]));
}

static place place_of(const decoding *job, int64_t task) {
    int64_t key_heads = job->key->shape[HEADS], queries = job->out.shape[SEQUENCE];
    place at = {.key_head = task % key_heads, .query = task / key_heads % queries};
    task /= key_heads * queries;
    at.stretch = task % job->stretches;
    at.batch = task / job->stretches;
    rx_key_range seen = rx_visible_keys(job->how, at.query, job->key->shape[SEQUENCE]);
    at.keys = (rx_key_range){rx_greater(seen.first, at.stretch * RX_STRETCH_KEYS),
                             rx_lesser(seen.end, (at.stretch + 1) * RX_STRETCH_KEYS)};
    return at;
}

static const char *first_of(const rx_tensor *tensor, const place *at) {
    int64_t offset = at->batch * tensor->strides[BATCH] + at->key_head * tensor->strides[HEADS] +
                     at->keys.first * tensor->strides[SEQUENCE];
    return (const char *)tensor->data + offset * (int64_t)rx_dtype_size(tensor->dtype);
}

/* 16-bit floats are widened into `room`. Memory is never idle if each stretch prefetches the next.
 */
static rx_row_run run_of(const decoding *job, const rx_tensor *tensor, const place *at,
                         float *room) {
    int64_t size = (int64_t)rx_dtype_size(tensor->dtype), step = tensor->strides[SEQUENCE] * size;
    int64_t ahead = rx_lesser(RX_STRETCH_KEYS, tensor->shape[SEQUENCE] - at->keys.end) * step;
    int64_t count = at->keys.end - at->keys.first, width = tensor->shape[WIDTH];
    const char *row = first_of(tensor, at);
    if (tensor->dtype == RX_FLOAT32)
        return (rx_row_run){(const float *)row, count, tensor->strides[SEQUENCE], width, ahead};
    rx_loop *widen = rx_cast_loop(job->cpu, tensor->dtype, RX_FLOAT32);
    for (int64_t i = 0; i < count; i++, row += step) {
        for (int64_t line = 0; line < width * size; line += RX_ALIGNMENT)
            __builtin_prefetch(row + ahead + line);
        rx_apply(widen, room + i * width, row, NULL, width);
    }
    return (rx_row_run){room, count, width, width};
}

static int64_t stretch_floats(const rx_tensor *tensor) {
    return tensor->dtype == RX_FLOAT32 ? 0 : RX_STRETCH_KEYS * tensor->shape[WIDTH];
}

/* For `count` heads from `head` on, which share their keys. */
static void attend_with_heads(const decoding *job, const place *at, int64_t head, int64_t count) {
    int64_t row = (at->batch * job->out.shape[SEQUENCE] + at->query) * job->out.shape[HEADS] + head;
    rx_row_run queries = {row_of(&job->query, at->batch, at->query, head), count,
                          job->query.strides[HEADS]};
    rx_row_run keys = at->key_rows, values = at->value_rows;
    float weights[RX_SHARING_QUERIES * RX_STRETCH_KEYS];
    job->isa->attention->score(&queries, &keys, weights);
    for (int64_t i = 0; i < count; i++) {
        const float *bias =
            job->how->bias ? row_of(&job->bias, at->batch, head + i, at->query) + at->keys.first
                           : NULL;
        part *own = part_of(job, row + i, at->stretch);
        own->peak = -INFINITY;
        own->sum = job->isa->rows->weigh(weights + i * RX_STRETCH_KEYS, bias,
                                         (float)job->how->scale, keys.count, &own->peak);
    }
    job->isa->attention->gather(weights, count, &values, part_of(job, row, at->stretch)->values,
                                job->stretches * part_floats(values.width));
}

static void attend(void *argument, int64_t begin, int64_t end, int thread) {
    const decoding *job = argument;
    float *room = rx_workspace_of(&job->widened, thread);
    for (int64_t task = begin; task < end; task++) {
        place at = place_of(job, task);
        if (at.keys.first >= at.keys.end)
            continue;
        at.key_rows = run_of(job, job->key, &at, room);
        at.value_rows = run_of(job, job->value, &at, room + stretch_floats(job->key));
        for (int64_t head = 0; head < job->heads_per_key; head += RX_SHARING_QUERIES)
            attend_with_heads(job, &at, at.key_head * job->heads_per_key + head,
                              rx_lesser(RX_SHARING_QUERIES, job->heads_per_key - head));
    }
}

/* For a query that has no weights, or only NaN. */
static void fill_void_row(const decoding *job, int64_t row, rx_key_range seen, float *out) {
    int64_t heads = job->out.shape[HEADS], width = job->out.shape[WIDTH];
    int64_t batch = row / heads / job->out.shape[SEQUENCE];
    for (int64_t i = 0; i < width; i++)
        out[i] = job->how->void_row == RX_VOID_ROW_IS_NAN ? NAN : 0;
    for (int64_t key = seen.first;
         job->how->void_row == RX_VOID_ROW_WEIGHS_NOTHING && key < seen.end; key++) {
        place at = {batch, .key_head = row % heads / job->heads_per_key, .keys = {key}};
        const char *value = first_of(job->value, &at);
        for (int64_t i = 0; i < width; i++, value += rx_dtype_size(job->value->dtype))
            out[i] += 0 * (float)rx_load_double(job->value->dtype, value);
    }
}

static void combine_row(const decoding *job, int64_t row) {
    int64_t width = job->out.shape[WIDTH],
            query = row / job->out.shape[HEADS] % job->out.shape[SEQUENCE];
    rx_key_range seen = rx_visible_keys(job->how, query, job->key->shape[SEQUENCE]);
    int64_t first = seen.first / RX_STRETCH_KEYS;
    int64_t end = seen.first < seen.end ? rx_pieces(seen.end, RX_STRETCH_KEYS) : first;
    float *out = (float *)job->out.data + row * width, peak = -INFINITY, sum = 0;
    for (int64_t i = first; i < end; i++)
        peak = fmaxf(peak, part_of(job, row, i)->peak);
    memset(out, 0, (size_t)width * sizeof(float));
    /* The stretches are to the row as keys are to a stretch. */
    for (int64_t start = first; start < end; start += RX_STRETCH_KEYS) {
        float fadings[RX_STRETCH_KEYS];
        rx_row_run run = {part_of(job, row, start)->values, rx_lesser(RX_STRETCH_KEYS, end - start),
                          part_floats(width), width};
        for (int64_t i = 0; i < run.count; i++) {
            const part *own = part_of(job, row, start + i);
            fadings[i] = own->peak == peak ? 1 : expf(own->peak - peak);
            sum += fadings[i] * own->sum;
        }
        /* The first part takes their sum, which is stored only once its own share is read. */
        float *gathered = part_of(job, row, start)->values;
        job->isa->attention->gather(fadings, 1, &run, gathered, 0);
        for (int64_t i = 0; i < width; i++)
            out[i] += gathered[i];
    }
    if (sum == 0 || (job->how->void_row == RX_VOID_ROW_WEIGHS_NOTHING && isnan(sum)))
        fill_void_row(job, row, seen, out);
    else
        job->isa->rows->rescale(out, out, 1 / sum, width);
}

static void combine(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    for (int64_t row = begin; row < end; row++)
        combine_row(argument, row);
}

static bool has_plain_rows(const rx_tensor *tensor) {
    return rx_dtype_computed(tensor->dtype) == RX_FLOAT32 && tensor->strides[WIDTH] == 1 &&
           rx_tensor_is_aligned(tensor);
}

bool rx_suits_decoding(const rx_tensor *query, const rx_tensor *key, const rx_tensor *value) {
    return query->shape[SEQUENCE] <= MOST_QUERIES && has_plain_rows(key) && has_plain_rows(value);
}

int64_t rx_widened_stretch_floats(const rx_tensor *key, const rx_tensor *value) {
    return stretch_floats(key) + stretch_floats(value);
}

int64_t rx_decoding_floats(const rx_tensor *key, const rx_tensor *out) {
    int64_t rows =
        out->shape[BATCH] * rx_lesser(out->shape[SEQUENCE], MOST_QUERIES) * out->shape[HEADS];
    return rx_checked_mul(rx_checked_mul(rows, rx_pieces(key->shape[SEQUENCE], RX_STRETCH_KEYS)),
                          part_floats(out->shape[WIDTH]));
}

void rx_tuned_decoding(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                       const rx_tensor *key, const rx_tensor *value, const rx_tensor *out) {
    decoding job = {.cpu = cpu,
                    .isa = cpu->isa,
                    .how = how,
                    .query = rx_dense_rows(cpu, query, RX_FLOAT32),
                    .out = rx_staging(cpu, out, RX_FLOAT32),
                    .key = key,
                    .value = value,
                    .stretches = rx_pieces(key->shape[SEQUENCE], RX_STRETCH_KEYS),
                    .heads_per_key = query->shape[HEADS] / key->shape[HEADS],
                    .parts = rx_scratch(cpu, rx_decoding_floats(key, out), sizeof(float))};
    job.widened = rx_workspace_new(cpu, rx_widened_stretch_floats(key, value), sizeof(float));
    if (how->bias)
        job.bias = rx_dense_rows(cpu, how->bias, RX_FLOAT32);
    int64_t queries = out->shape[BATCH] * out->shape[SEQUENCE];
    int64_t tasks = queries * job.stretches * key->shape[HEADS];
    /* A range starts with nothing prefetched, so each thread gets few. */
    int64_t grain =
        rx_pieces(tasks, rx_thread_count(cpu) == 1 ? 1 : 2 * (int64_t)rx_thread_count(cpu));
    rx_parallel_ranges(
        cpu, tasks,
        rx_greater(grain, rx_grain(RX_STRETCH_KEYS * key->shape[WIDTH] * job.heads_per_key)),
        attend, &job);
    rx_parallel_ranges(cpu, queries * out->shape[HEADS],
                       rx_grain(job.stretches * out->shape[WIDTH]), combine, &job);
    rx_deliver(cpu, &job.out, out);
}
