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

static const rx_type *infer_attention(rx_builder *b, const rx_node *call) {
    const rx_type *query = call->args[0]->type, *key = call->args[1]->type,
                  *value = call->args[2]->type;
    for (size_t i = 0; i < 3; i++)
        rx_check_rank(b, call, i, 4);
    rx_check_at_least(b, call, "window_size", 1);
    rx_type *result = rx_tensor_type(b->arena, rx_shared_dtype(call), 4,
                                     rx_has_rank(query) ? query->shape : NULL);
    result->shape[WIDTH] = rx_has_rank(value) ? value->shape[WIDTH] : NULL;
    if (!rx_has_rank(query) || !rx_has_rank(key) || !rx_has_rank(value))
        return result;
    check_operands(b, call);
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

static void run_attention(rx_launch *launch) {
    const rx_node *call = launch->call;
    const rx_tensor *query = rx_input(launch, 0), *key = rx_input(launch, 1);
    rx_attention how = {
        .scale = rx_attr_is_null(call, "scale") ? 1 / sqrt((double)query->shape[WIDTH])
                                                : rx_attr_float(call, "scale"),
        .window = rx_attr_int(call, "window_size"),
        .masked_row_is_nan = call->op == &rx_spelt_out_attention,
    };
    how.causal = how.window > 0 || !rx_attr_is_null(call, "causal_mask");
    if (!rx_attr_is(call, "causal_mask", "TopLeft"))
        how.causal_offset = imaxabs(key->shape[SEQUENCE] - query->shape[SEQUENCE]);
    rx_tensor bias;
    if (rx_input(launch, 3)) {
        int64_t scores[] = {query->shape[BATCH], query->shape[HEADS], query->shape[SEQUENCE],
                            key->shape[SEQUENCE]};
        bias = rx_tensor_broadcast(rx_input(launch, 3), 4, scores);
        how.bias = &bias;
    }
    rx_kernel_attention(launch->cpu, &how, query, key, rx_input(launch, 2), rx_output(launch));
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
     .legalize = legalize_attention},
    {.name = "nn.attention_bias",
     .doc = "Attention with a bias [batch, heads, queries, keys] added to the scores.",
     .params = RX_PARAMS(OPERANDS, OPERAND("bias", RX_OPTIONAL)),
     .attrs = attention_attrs,
     .infer = infer_attention,
     .run = run_attention},
    {0},
};
