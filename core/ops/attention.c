/* Scaled dot-product attention over operands [batch, sequence, heads, width]. */
#include <math.h>

#include "ops/epilogue.h"
#include "ops/family.h"

enum { BATCH, SEQUENCE, HEADS, WIDTH };

static void check_operands(rx_builder *b, const rx_node *call) {
    const rx_node *query = call->args[0], *key = call->args[1], *value = call->args[2];
    rx_same_extent(b, query, BATCH, key, BATCH);
    rx_same_extent(b, query, BATCH, value, BATCH);
    rx_same_extent(b, query, WIDTH, key, WIDTH);
    rx_same_extent(b, key, SEQUENCE, value, SEQUENCE);
    const rx_dim *heads = query->type->shape[HEADS],
                 *shared = rx_same_extent(b, key, HEADS, value, HEADS);
    const rx_cond *grouped = rx_cond_eq(heads, shared);
    if (!rx_dim_is(shared, 0)) {
        const rx_cond *divides = rx_cond_eq_int(rx_dim_mod(heads, shared), 0);
        grouped = rx_cond_or(grouped, rx_cond_and(divides, rx_cond_at_least(shared, 1)));
    }
    RX_REQUIRE(b, grouped, RX_CODE_SHAPE_MISMATCH,
               "the query's heads, %s, must be a multiple of the key's, %s",
               rx_describe_extent(b, query, HEADS), rx_describe_extent(b, key, HEADS));
}

static void note_unequal_lengths(rx_builder *b, const rx_node *call) {
    const rx_dim *queries = call->args[0]->type->shape[SEQUENCE],
                 *keys = call->args[1]->type->shape[SEQUENCE];
    if (!rx_attr_is(call, "causal_mask", "TopLeft") || queries == keys || b->lowering)
        return;
    rx_diagnostic *note = rx_complain(
        b, rx_at_attr(b, "causal_mask"), RX_CODE_SUSPICIOUS_MASK,
        "with %s queries and %s keys, \"TopLeft\" lets the first query see only the first key",
        rx_dim_string(queries), rx_dim_string(keys));
    note->severity = RX_NOTE;
    rx_hint(b->diagnostics, note, "decoding with a key-value cache needs \"BottomRight\"");
}

static const rx_type *attended_type(rx_builder *b, const rx_node *call) {
    const rx_type *query = call->args[0]->type, *key = call->args[1]->type,
                  *value = call->args[2]->type;
    for (size_t i = 0; i < 3; i++)
        rx_check_rank(b, call, i, 4);
    rx_check_at_least(b, call, "window_size", 1);
    rx_type *result = rx_tensor_type(b->arena, rx_shared_dtype(call), 4,
                                     rx_has_rank(query) ? query->shape : NULL);
    result->shape[WIDTH] = rx_has_rank(value) ? value->shape[WIDTH] : NULL;
    if (rx_has_rank(query) && rx_has_rank(key) && rx_has_rank(value))
        check_operands(b, call);
    return result;
}

static const rx_type *infer_attention(rx_builder *b, const rx_node *call) {
    const rx_type *query = call->args[0]->type, *key = call->args[1]->type,
                  *result = attended_type(b, call);
    if (!rx_has_rank(query) || !rx_has_rank(key))
        return result;
    note_unequal_lengths(b, call);
    const rx_dim *scores[] = {query->shape[BATCH], query->shape[HEADS], query->shape[SEQUENCE],
                              key->shape[SEQUENCE]};
    if (rx_arg(call, 3))
        rx_check_broadcast_to(b, call->args[3], 4, scores);
    return result;
}

static rx_node *legalize_attention(rx_builder *b, const rx_node *call) {
    return rx_emit(b, "nn.attention_bias", (rx_nodes){call->args, 3}, rx_attrs_of(b->arena, call));
}

static const rx_dim *cost_of_attention(const rx_dim *results, const rx_node *call) {
    const rx_dim *both = rx_dim_add(results, rx_type_count(results->table, call->args[0]->type));
    return rx_dim_mul(rx_dim_mul_int(both, 2), call->args[1]->type->shape[SEQUENCE]);
}

static rx_attention attention_of(const rx_node *call, const rx_tensor *query,
                                 const rx_tensor *key) {
    rx_attention how = {
        .scale = rx_attr_is_null(call, "scale") ? 1 / sqrt((double)query->shape[WIDTH])
                                                : rx_attr_float(call, "scale"),
        .window = rx_attr_int(call, "window_size"),
        .masked_row_is_nan = call->op == &rx_spelt_out_attention,
    };
    how.causal = how.window > 0 || !rx_attr_is_null(call, "causal_mask");
    if (!rx_attr_is(call, "causal_mask", "TopLeft"))
        how.causal_offset = imaxabs(key->shape[SEQUENCE] - query->shape[SEQUENCE]);
    return how;
}

static void run_attention(rx_launch *launch) {
    const rx_tensor *query = rx_input(launch, 0), *key = rx_input(launch, 1);
    rx_attention how = attention_of(launch->call, query, key);
    rx_tensor bias;
    if (rx_input(launch, 3)) {
        int64_t scores[] = {query->shape[BATCH], query->shape[HEADS], query->shape[SEQUENCE],
                            key->shape[SEQUENCE]};
        bias = rx_tensor_broadcast(rx_input(launch, 3), 4, scores);
        how.bias = &bias;
    }
    rx_kernel_attention(launch->cpu, &how, query, key, rx_input(launch, 2), rx_output(launch));
}

/* ---- Sequences of several lengths, end to end in a batch of one ---- */

enum { QUERY_STARTS = 3, KEY_STARTS };

static const rx_type *infer_var_len(rx_builder *b, const rx_node *call) {
    const rx_type *result = attended_type(b, call);
    if (rx_has_rank(call->args[0]->type))
        rx_check_extent(b, call->args[0], BATCH, rx_int(b, 1), "as the sequences lie end to end");
    const rx_node *queries = call->args[QUERY_STARTS], *keys = rx_arg(call, KEY_STARTS);
    rx_check_rank(b, call, QUERY_STARTS, 1);
    if (keys)
        rx_check_rank(b, call, KEY_STARTS, 1);
    if (keys && rx_has_rank(queries->type) && rx_has_rank(keys->type))
        rx_same_extent(b, queries, 0, keys, 0);
    return result;
}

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
                 launch->call->op->params[index].name, total);
    return starts;
}

static rx_tensor sequence_of(const rx_tensor *x, const int64_t *starts, int64_t index) {
    return rx_tensor_slice(x, SEQUENCE, starts[index], starts[index + 1] - starts[index], 1);
}

static void run_var_len(rx_launch *launch) {
    const rx_tensor *out = rx_output(launch);
    size_t key_index = rx_input(launch, KEY_STARTS) ? KEY_STARTS : QUERY_STARTS;
    const int64_t *queries = read_starts(launch, QUERY_STARTS, rx_input(launch, 0));
    const int64_t *keys = read_starts(launch, key_index, rx_input(launch, 1));
    for (int64_t i = 0; i + 1 < rx_input(launch, QUERY_STARTS)->shape[0]; i++) {
        rx_tensor query = sequence_of(rx_input(launch, 0), queries, i);
        rx_tensor key = sequence_of(rx_input(launch, 1), keys, i);
        rx_tensor value = sequence_of(rx_input(launch, 2), keys, i);
        rx_tensor part = sequence_of(out, queries, i);
        rx_attention how = attention_of(launch->call, &query, &key);
        /* Scratch memory would otherwise pile up over the sequences. */
        rx_cpu cpu = *launch->cpu;
        cpu.scratch = NULL;
        rx_kernel_attention(&cpu, &how, &query, &key, &value, &part);
        rx_release_scratch(&cpu);
    }
}

// clang-format off
#define OPERAND(name, flags) {name, RX_TAKES_TENSOR, RX_FLOATS, RX_SAME_DTYPE | (flags)}
#define OPERANDS OPERAND("query", 0), OPERAND("key", 0), OPERAND("value", 0)
// clang-format on

static const rx_attr_spec attention_attrs[] = {
    {"scale", RX_ATTR_FLOAT, RX_NONE},
    {"causal_mask", RX_ATTR_STRING, RX_NONE, "TopLeft|BottomRight"},
    {"window_size", RX_ATTR_INT, RX_NONE},
    {0},
};

const rx_op rx_spelt_out_attention = {
    .name = "spelt_out_attention",
    .params = RX_PARAMS(OPERANDS, OPERAND("bias", RX_OPTIONAL)),
    .attrs = attention_attrs,
    .flags = RX_OP_INTERNAL,
    .infer = infer_attention,
    .run = run_attention,
};

const rx_op rx_attention_ops[] = {
    {.name = "nn.attention",
     .doc = "Attention, in which key and value may have fewer heads; a window keeps the last keys "
            "that the causal mask, by default \"BottomRight\", allows.",
     .params = RX_PARAMS(OPERANDS),
     .attrs = attention_attrs,
     .infer = infer_attention,
     .cost = cost_of_attention,
     .legalize = legalize_attention},
    {.name = "nn.attention_bias",
     .doc = "Attention with a bias [batch, heads, queries, keys] added to the scores.",
     .params = RX_PARAMS(OPERANDS, OPERAND("bias", RX_OPTIONAL)),
     .attrs = attention_attrs,
     .infer = infer_attention,
     .cost = cost_of_attention,
     .gradient = rx_attention_gradient,
     .run = run_attention},
    {.name = "nn.attention_var_len",
     .doc = "Attention within each of several sequences that lie end to end in a batch of one; the "
            "starts run from 0 to the total length, and the longest lengths are not needed.",
     .params = RX_PARAMS(OPERANDS, {"seqstart_q", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"seqstart_k", RX_TAKES_TENSOR, RX_INTEGERS, RX_OPTIONAL},
                         {"max_seqlen_q", RX_TAKES_OPERAND, RX_INTEGERS, RX_OPTIONAL},
                         {"max_seqlen_k", RX_TAKES_OPERAND, RX_INTEGERS, RX_OPTIONAL}),
     .attrs = attention_attrs,
     .infer = infer_var_len,
     .gradient = rx_var_len_gradient,
     .run = run_var_len},
    {0},
};
