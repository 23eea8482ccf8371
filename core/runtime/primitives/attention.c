/* Attention, over a batch or over sequences of several lengths. */
#include <inttypes.h>
#include <math.h>

#include "runtime/primitives.h"

enum { BATCH, SEQUENCE, HEADS, WIDTH };

static rx_attention attention_of(const rx_launch *launch, const rx_tensor *query,
                                 const rx_tensor *key) {
    const rx_attention_params *params = launch->call->params;
    rx_attention how = params->how;
    if (params->scales_by_width)
        how.scale = 1 / sqrt((double)query->shape[WIDTH]);
    if (params->aligns_ends)
        how.causal_offset = imaxabs(key->shape[SEQUENCE] - query->shape[SEQUENCE]);
    return how;
}

static void run_attention(rx_launch *launch) {
    const rx_tensor *query = rx_input(launch, RX_ATTENTION_QUERY),
                    *key = rx_input(launch, RX_ATTENTION_KEY);
    rx_attention how = attention_of(launch, query, key);
    rx_tensor bias;
    if (rx_input(launch, RX_ATTENTION_BIAS)) {
        int64_t scores[] = {query->shape[BATCH], query->shape[HEADS], query->shape[SEQUENCE],
                            key->shape[SEQUENCE]};
        bias = rx_tensor_broadcast(rx_input(launch, RX_ATTENTION_BIAS), 4, scores);
        how.bias = &bias;
    }
    rx_kernel_attention(launch->cpu, &how, query, key, rx_input(launch, RX_ATTENTION_VALUE),
                        rx_output(launch));
}

RX_PRIMITIVE(attention, .params_size = sizeof(rx_attention_params),
             .scratch = rx_attention_scratch);

/* The starts as int64, once they are known to cut `operand` into consecutive pieces. */
static const int64_t *read_starts(rx_launch *launch, size_t index, const rx_tensor *operand) {
    rx_tensor given = rx_row_major(launch->cpu, rx_input(launch, index), RX_INT64);
    const int64_t *starts = given.data;
    int64_t count = given.shape[0], total = operand->shape[SEQUENCE];
    bool rises = count > 0 && starts[0] == 0 && starts[count - 1] == total;
    for (int64_t i = 1; rises && i < count; i++)
        rises = starts[i - 1] <= starts[i];
    if (!rises)
        rx_throw(RX_CODE_INDEX_OUT_OF_RANGE,
                 "`%s` must go from 0 to the total length, %" PRId64 ", and never fall",
                 index == RX_ATTENTION_QUERY_STARTS ? "seqstart_q" : "seqstart_k", total);
    return starts;
}

static rx_tensor sequence_of(const rx_tensor *x, const int64_t *starts, int64_t index) {
    return rx_tensor_slice(x, SEQUENCE, starts[index], starts[index + 1] - starts[index], 1);
}

static void run_var_len_attention(rx_launch *launch) {
    const rx_tensor *out = rx_output(launch);
    size_t key_index = rx_input(launch, RX_ATTENTION_KEY_STARTS) ? RX_ATTENTION_KEY_STARTS
                                                                 : RX_ATTENTION_QUERY_STARTS;
    const int64_t *queries =
        read_starts(launch, RX_ATTENTION_QUERY_STARTS, rx_input(launch, RX_ATTENTION_QUERY));
    const int64_t *keys = read_starts(launch, key_index, rx_input(launch, RX_ATTENTION_KEY));
    for (int64_t i = 0; i + 1 < rx_input(launch, RX_ATTENTION_QUERY_STARTS)->shape[0]; i++) {
        rx_tensor query = sequence_of(rx_input(launch, RX_ATTENTION_QUERY), queries, i);
        rx_tensor key = sequence_of(rx_input(launch, RX_ATTENTION_KEY), keys, i);
        rx_tensor value = sequence_of(rx_input(launch, RX_ATTENTION_VALUE), keys, i);
        rx_tensor part = sequence_of(out, queries, i);
        rx_attention how = attention_of(launch, &query, &key);
        /* Scratch memory would otherwise pile up over the sequences. */
        rx_cpu cpu = *launch->cpu;
        cpu.scratch = NULL;
        rx_kernel_attention(&cpu, &how, &query, &key, &value, &part);
        rx_release_scratch(&cpu);
    }
}

RX_PRIMITIVE(var_len_attention, .params_size = sizeof(rx_attention_params));
