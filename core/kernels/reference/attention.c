/* Attention, one row of scores at a time. */
#include <math.h>

#include "kernels/cpu/counts.h"
#include "kernels/reference/reference.h"

typedef struct attention {
    const rx_attention *how;
    rx_tensor query, key, value, bias, out;
    rx_workspace scores;
} attention;

static double *row_of(const rx_tensor *tensor, int64_t i, int64_t j, int64_t k) {
    return (double *)tensor->data + i * tensor->strides[0] + j * tensor->strides[1] +
           k * tensor->strides[2];
}

rx_key_range rx_visible_keys(const rx_attention *how, int64_t query, int64_t key_count) {
    if (!how->causal)
        return (rx_key_range){0, key_count};
    int64_t end = rx_greater(rx_lesser(how->causal_offset, INT64_MAX / 2) + query + 1, 0);
    int64_t first = how->window > 0 ? rx_greater(end - how->window, 0) : 0;
    return (rx_key_range){rx_lesser(first, key_count), rx_lesser(end, key_count)};
}

static void attend(const attention *job, int64_t batch, int64_t query, int64_t head,
                   double *scores) {
    int64_t shared_head = head / (job->query.shape[2] / job->key.shape[2]);
    rx_key_range keys = rx_visible_keys(job->how, query, job->key.shape[1]);
    bool masked = true;
    for (int64_t j = keys.first; j < keys.end; j++) {
        double dot = 0;
        for (int64_t i = 0; i < job->query.shape[3]; i++)
            dot += row_of(&job->query, batch, query, head)[i] *
                   row_of(&job->key, batch, j, shared_head)[i];
        scores[j] = dot * job->how->scale;
        if (job->how->bias)
            scores[j] += row_of(&job->bias, batch, head, query)[j];
        masked &= scores[j] == -INFINITY;
    }

    double *out = row_of(&job->out, batch, query, head);
    int64_t width = job->out.shape[3];
    /* Over no keys, there is no weight to be NaN. */
    bool is_nan = masked && job->key.shape[1] > 0 && job->how->void_row == RX_VOID_ROW_IS_NAN;
    for (int64_t i = 0; i < width; i++)
        out[i] = is_nan ? NAN : 0;
    bool drops_nan = job->how->void_row == RX_VOID_ROW_WEIGHS_NOTHING;
    if (keys.first == keys.end || (masked && !drops_nan))
        return;
    rx_reference_softmax(&(rx_row_options){0}, scores + keys.first, scores + keys.first,
                         keys.end - keys.first);
    for (int64_t j = keys.first; j < keys.end; j++) {
        const double *value = row_of(&job->value, batch, j, shared_head);
        double weight = drops_nan && isnan(scores[j]) ? 0 : scores[j];
        for (int64_t i = 0; i < width; i++)
            out[i] += weight * value[i];
    }
}

static void attend_rows(void *argument, int64_t begin, int64_t end, int thread) {
    const attention *job = argument;
    int64_t queries = job->out.shape[1], heads = job->out.shape[2];
    for (int64_t row = begin; row < end; row++)
        attend(job, row / queries / heads, row % queries, row / queries % heads,
               rx_workspace_of(&job->scores, thread));
}

void rx_reference_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                            const rx_tensor *key, const rx_tensor *value, const rx_tensor *out) {
    attention job = {
        .how = how,
        .query = rx_dense_rows(cpu, query, RX_FLOAT64),
        .key = rx_dense_rows(cpu, key, RX_FLOAT64),
        .value = rx_dense_rows(cpu, value, RX_FLOAT64),
        .out = rx_staging(cpu, out, RX_FLOAT64),
        .scores = rx_workspace_new(cpu, key->shape[1], sizeof(double)),
    };
    if (how->bias)
        job.bias = rx_dense_rows(cpu, how->bias, RX_FLOAT64);
    rx_parallel_ranges(cpu, rx_tensor_count(out) / out->shape[3],
                       rx_grain(key->shape[1] * key->shape[3]), attend_rows, &job);
    rx_deliver(cpu, &job.out, out);
}
