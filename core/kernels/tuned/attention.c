/* Attention in blocks of queries and keys, with a running softmax.
 *
 * A thread packs the keys and values of one head, and keeps them while its tasks stay with that
 * head. Each query carries the peak and the sum of its weights from one block of keys to the next,
 * and rescales what it has gathered when the peak rises. Keys that a mask hides are skipped. */
#include <math.h>
#include <string.h>

#include "kernels/reference/reference.h"
#include "kernels/tuned/tuned.h"

#define BLOCK_QUERIES 24
/* A multiple of every panel width. */
#define BLOCK_KEYS 512
/* Keeps the rows of scores from falling into the same cache sets. */
#define SKEW 16
/* With less than this in the squares of their operands and of the scale, scores are far smaller
 * than what a mask adds. */
#define MODERATE_SQUARES 1e12f

typedef struct attention {
    const rx_isa *isa;
    const rx_attention *how;
    rx_tensor query, key, value, bias, out;
    int64_t key_count, width, value_width, heads_per_key, query_blocks, score_stride;
    int64_t query_offsets[BLOCK_QUERIES], score_offsets[BLOCK_QUERIES];
    rx_tensor unmasked; /* see rx_unmasked_keys */
    rx_workspace keys, values, scores;
    int64_t key_floats, value_floats; /* in the panels of one head */
    int64_t held[RX_MAX_THREADS];     /* 1 + the head that each thread has packed, over the batch */
    bool holds_moderate[RX_MAX_THREADS];
    /* Whether a key that is hidden from a query could reach it all the same, as 0 times infinity.
     */
    bool may_leak[RX_MAX_THREADS];
} attention;

typedef struct query_block {
    int64_t batch, head, first, count;
    const float *keys, *values; /* panels */
    float *scores, *out;
    float peaks[BLOCK_QUERIES], sums[BLOCK_QUERIES];
    bool has_gathered;
} query_block;

static float *row_of(const rx_tensor *tensor, int64_t i, int64_t j, int64_t k) {
    return (float *)tensor->data + i * tensor->strides[0] + j * tensor->strides[1] +
           k * tensor->strides[2];
}

static bool is_moderate(const rx_isa *isa, const float *x, int64_t count) {
    return isa->rows->dot(x, x, count) < MODERATE_SQUARES;
}

/* Errs toward false, where the squares overflow. */
static bool is_finite(const rx_isa *isa, const float *x, int64_t count) {
    return isfinite(isa->rows->dot(x, x, count));
}

/* The first query sees the fewest of the last keys, and the last the fewest of the first. */
static bool hides_keys(const attention *job) {
    return rx_visible_keys(job->how, 0, job->key_count).end < job->key_count ||
           rx_visible_keys(job->how, job->out.shape[1] - 1, job->key_count).first > 0;
}

static void pack_head(attention *job, query_block *block, int thread) {
    int64_t head = block->head / job->heads_per_key;
    int64_t identity = 1 + block->batch * job->key.shape[2] + head;
    float *keys = rx_workspace_of(&job->keys, thread);
    float *values = rx_workspace_of(&job->values, thread);
    block->keys = keys;
    block->values = values;
    if (job->held[thread] == identity)
        return;
    job->held[thread] = identity;
    rx_matrix key = {(char *)row_of(&job->key, block->batch, 0, head), job->width, job->key_count,
                     job->key.strides[3] * RX_FLOAT_BYTES, job->key.strides[1] * RX_FLOAT_BYTES};
    rx_matrix value = {(char *)row_of(&job->value, block->batch, 0, head), job->key_count,
                       job->value_width, job->value.strides[1] * RX_FLOAT_BYTES,
                       job->value.strides[3] * RX_FLOAT_BYTES};
    job->isa->layouts->pack(&key, keys);
    job->isa->layouts->pack(&value, values);
    job->holds_moderate[thread] = job->unmasked.data &&
                                  is_moderate(job->isa, keys, job->key_floats) &&
                                  is_moderate(job->isa, values, job->value_floats);
    job->may_leak[thread] = hides_keys(job) && !is_finite(job->isa, values, job->value_floats);
}

/* A masked key still counts where it brings a NaN, or a score as large as the mask. */
static int64_t end_of_unmasked(const attention *job, const query_block *block, int thread) {
    if (!job->holds_moderate[thread])
        return job->key_count;
    const int64_t *steps = job->unmasked.strides, *counts = job->unmasked.data;
    counts += block->batch * steps[0] + block->head * steps[1];
    int64_t end = 0;
    for (int64_t query = block->first; query < block->first + block->count; query++)
        end = rx_greater(end, counts[query * steps[2]]);
    for (int64_t row = 0; end < job->key_count && row < block->count; row++)
        if (!is_moderate(job->isa,
                         row_of(&job->query, block->batch, block->first + row, block->head),
                         job->width))
            return job->key_count;
    return end;
}

static void score(const attention *job, const query_block *block, rx_key_range keys) {
    int64_t width = job->isa->panel_width;
    rx_panel_product product = {
        .a = (char *)row_of(&job->query, block->batch, block->first, block->head),
        .row_offsets = job->query_offsets,
        .segment_offsets = &(int64_t){0},
        .rows = block->count,
        .segment_count = 1,
        .segment_length = job->width,
        .c_stride = job->score_stride,
    };
    for (int64_t key = keys.first; key < keys.end; key += width) {
        product.panel = block->keys + key * job->width;
        product.next_panel = product.panel + width * job->width;
        product.c = block->scores + (key - keys.first);
        product.columns = rx_round_up(rx_lesser(width, keys.end - key), width / 2);
        job->isa->products->multiply(&product);
    }
}

/* Turns one query's scores into weights, which are 0 for the keys that it does not see. */
static void weigh(const attention *job, query_block *block, int64_t row, rx_key_range keys) {
    int64_t query = block->first + row, count = keys.end - keys.first;
    rx_key_range seen = rx_visible_keys(job->how, query, job->key_count);
    int64_t first = rx_lesser(rx_greater(seen.first - keys.first, 0), count);
    int64_t end = rx_lesser(rx_greater(seen.end - keys.first, first), count);
    float *scores = block->scores + row * job->score_stride;
    if (end - first < count) {
        memset(scores, 0, (size_t)first * sizeof(float));
        memset(scores + end, 0, (size_t)(count - end) * sizeof(float));
    }
    if (first == end)
        return;

    const float *bias = NULL;
    if (job->how->bias)
        bias = row_of(&job->bias, block->batch, block->head, query) + keys.first + first;
    float old_peak = block->peaks[row];
    float sum = job->isa->rows->weigh(scores + first, bias, (float)job->how->scale, end - first,
                                      &block->peaks[row]);
    if (block->has_gathered && block->peaks[row] > old_peak) {
        float fading = expf(old_peak - block->peaks[row]);
        float *out = block->out + row * job->out.strides[1];
        job->isa->rows->rescale(out, out, fading, job->value_width);
        block->sums[row] *= fading;
    }
    block->sums[row] += sum;
}

/* Adds the weighted values of `keys` to `rows` outputs. `scores` starts at the first of both. */
static void gather_rows(const attention *job, const query_block *block, const float *scores,
                        float *out, int64_t rows, rx_key_range keys) {
    int64_t width = job->isa->panel_width;
    rx_panel_product product = {
        .a = (const char *)scores,
        .row_offsets = job->score_offsets,
        .segment_offsets = &(int64_t){0},
        .rows = rows,
        .segment_count = 1,
        .segment_length = keys.end - keys.first,
        .c_stride = job->out.strides[1],
        .accumulates = block->has_gathered,
    };
    for (int64_t column = 0; column < job->value_width; column += width) {
        product.panel = block->values + column * job->key_count + keys.first * width;
        product.next_panel = block->values + (column + width) * job->key_count;
        product.c = out + column;
        product.columns = rx_lesser(width, job->value_width - column);
        job->isa->products->multiply(&product);
    }
}

/* Row by row, each over no more keys than it sees. */
static void gather_visible(const attention *job, const query_block *block, rx_key_range keys) {
    for (int64_t row = 0; row < block->count; row++) {
        rx_key_range seen = rx_visible_keys(job->how, block->first + row, job->key_count);
        seen = (rx_key_range){rx_greater(seen.first, keys.first), rx_lesser(seen.end, keys.end)};
        float *out = block->out + row * job->out.strides[1];
        if (seen.first < seen.end)
            gather_rows(job, block,
                        block->scores + row * job->score_stride + seen.first - keys.first, out, 1,
                        seen);
        else if (!block->has_gathered)
            memset(out, 0, (size_t)job->value_width * sizeof(float));
    }
}

static void weigh_nothing(const attention *job, const query_block *block, int64_t row, float *out) {
    memset(out, 0, (size_t)job->value_width * sizeof(float));
    int64_t floats = job->value_floats;
    if (is_moderate(job->isa, block->values, floats))
        return;
    rx_key_range keys = rx_visible_keys(job->how, block->first + row, job->key_count);
    for (int64_t key = keys.first; key < keys.end; key++) {
        const float *value =
            row_of(&job->value, block->batch, key, block->head / job->heads_per_key);
        for (int64_t i = 0; i < job->value_width; i++)
            out[i] += 0 * value[i * job->value.strides[3]];
    }
}

static void normalize(const attention *job, const query_block *block) {
    for (int64_t row = 0; row < block->count; row++) {
        float *out = block->out + row * job->out.strides[1];
        float sum = block->sums[row];
        if (job->how->void_row == RX_VOID_ROW_WEIGHS_NOTHING && !(sum > 0))
            weigh_nothing(job, block, row, out);
        else if (sum != 0)
            job->isa->rows->rescale(out, out, 1 / sum, job->value_width);
        else
            for (int64_t i = 0; i < job->value_width; i++)
                out[i] = job->how->void_row == RX_VOID_ROW_IS_NAN ? NAN : 0;
    }
}

static void attend(void *argument, int64_t index, int thread) {
    attention *job = argument;
    int64_t heads = job->out.shape[2], head = index / job->query_blocks;
    query_block block = {.batch = head / heads,
                         .head = head % heads,
                         .first = index % job->query_blocks * BLOCK_QUERIES,
                         .scores = rx_workspace_of(&job->scores, thread)};
    block.count = rx_lesser(BLOCK_QUERIES, job->out.shape[1] - block.first);
    block.out = row_of(&job->out, block.batch, block.first, block.head);
    for (int64_t row = 0; row < block.count; row++)
        block.peaks[row] = -INFINITY;
    pack_head(job, &block, thread);

    int64_t first = rx_visible_keys(job->how, block.first, job->key_count).first;
    int64_t end = rx_visible_keys(job->how, block.first + block.count - 1, job->key_count).end;
    end = rx_lesser(end, end_of_unmasked(job, &block, thread));
    for (first -= first % job->isa->panel_width; first < end; first += BLOCK_KEYS) {
        rx_key_range keys = {first, rx_lesser(first + BLOCK_KEYS, end)};
        score(job, &block, keys);
        for (int64_t row = 0; row < block.count; row++)
            weigh(job, &block, row, keys);
        if (job->may_leak[thread])
            gather_visible(job, &block, keys);
        else
            gather_rows(job, &block, block.scores, block.out, block.count, keys);
        block.has_gathered = true;
    }
    normalize(job, &block);
}

/* Packing takes any strides. */
static rx_tensor packable(rx_cpu *cpu, const rx_tensor *tensor) {
    bool is_ready = tensor->dtype == RX_FLOAT32 && rx_tensor_is_aligned(tensor);
    return is_ready ? *tensor : rx_dense_rows(cpu, tensor, RX_FLOAT32);
}

void rx_tuned_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                        const rx_tensor *key, const rx_tensor *value, const rx_tensor *out) {
    const rx_isa *isa = cpu->isa;
    attention job = {
        .isa = isa,
        .how = how,
        .query = rx_dense_rows(cpu, query, RX_FLOAT32),
        .key = packable(cpu, key),
        .value = packable(cpu, value),
        .out = rx_staging(cpu, out, RX_FLOAT32),
        .key_count = key->shape[1],
        .width = key->shape[3],
        .value_width = value->shape[3],
        .heads_per_key = query->shape[2] / key->shape[2],
        .query_blocks = rx_pieces(query->shape[1], BLOCK_QUERIES),
        .score_stride = rx_lesser(BLOCK_KEYS, rx_round_up(key->shape[1], isa->panel_width)) + SKEW,
    };
    if (how->bias)
        job.bias = rx_dense_rows(cpu, how->bias, RX_FLOAT32);
    /* Beside a causal mask, the keys that the bias leaves might all be hidden. */
    if (how->bias && !how->causal && how->scale * how->scale < MODERATE_SQUARES)
        job.unmasked = rx_unmasked_keys(cpu, &job.bias);
    for (int64_t row = 0; row < rx_lesser(BLOCK_QUERIES, query->shape[1]); row++) {
        job.query_offsets[row] = row * job.query.strides[1] * RX_FLOAT_BYTES;
        job.score_offsets[row] = row * job.score_stride * RX_FLOAT_BYTES;
    }
    job.key_floats = rx_panels_size(isa, job.width, job.key_count);
    job.value_floats = rx_panels_size(isa, job.key_count, job.value_width);
    job.keys = rx_workspace_new(cpu, job.key_floats, sizeof(float));
    job.values = rx_workspace_new(cpu, job.value_floats, sizeof(float));
    job.scores = rx_workspace_new(cpu, BLOCK_QUERIES * job.score_stride, sizeof(float));
    rx_parallel_for(cpu, out->shape[0] * out->shape[2] * job.query_blocks, attend, &job);
    rx_deliver(cpu, &job.out, out);
}
