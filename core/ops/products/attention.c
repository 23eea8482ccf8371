/* Scaled dot-product attention over operands [batch, sequence, heads, width]. */
#include <math.h>

#include "ops/toolkit/epilogue.h"
#include "ops/toolkit/family.h"

enum { BATCH, SEQUENCE, HEADS, WIDTH };

static void check_operands(rx_builder *b, const rx_node *call) {
    const rx_node *query = call->args[RX_ATTENTION_QUERY], *key = call->args[RX_ATTENTION_KEY],
                  *value = call->args[RX_ATTENTION_VALUE];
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
    const rx_dim *queries = call->args[RX_ATTENTION_QUERY]->type->shape[SEQUENCE],
                 *keys = call->args[RX_ATTENTION_KEY]->type->shape[SEQUENCE];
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
    const rx_type *query = call->args[RX_ATTENTION_QUERY]->type,
                  *key = call->args[RX_ATTENTION_KEY]->type,
                  *value = call->args[RX_ATTENTION_VALUE]->type;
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
    const rx_type *query = call->args[RX_ATTENTION_QUERY]->type,
                  *key = call->args[RX_ATTENTION_KEY]->type, *result = attended_type(b, call);
    if (!rx_has_rank(query) || !rx_has_rank(key))
        return result;
    note_unequal_lengths(b, call);
    const rx_dim *scores[] = {query->shape[BATCH], query->shape[HEADS], query->shape[SEQUENCE],
                              key->shape[SEQUENCE]};
    if (rx_arg(call, RX_ATTENTION_BIAS))
        rx_check_broadcast_to(b, call->args[RX_ATTENTION_BIAS], 4, scores);
    return result;
}

static rx_node *legalize_attention(rx_builder *b, const rx_node *call) {
    return rx_emit(b, "nn.attention_bias", (rx_nodes){call->args, 3}, rx_attrs_of(b->arena, call));
}

static const rx_dim *cost_of_attention(const rx_dim *results, const rx_node *call) {
    const rx_dim *both =
        rx_dim_add(results, rx_type_count(results->table, call->args[RX_ATTENTION_QUERY]->type));
    return rx_dim_mul(rx_dim_mul_int(both, 2), call->args[RX_ATTENTION_KEY]->type->shape[SEQUENCE]);
}

static void relate_attention(rx_axis_labels *labels) {
    enum { BIAS_HEADS = 1 };
    if (rx_arg(labels->call, RX_ATTENTION_BIAS) && rx_operand_rank(labels, RX_ATTENTION_BIAS) != 4)
        return;
    for (size_t i = RX_ATTENTION_QUERY; i <= RX_ATTENTION_BIAS && rx_arg(labels->call, i); i++) {
        rx_follow(labels, i, BATCH, BATCH);
        rx_follow(labels, i, i == RX_ATTENTION_BIAS ? BIAS_HEADS : HEADS, HEADS);
    }
}

static void lower_attention(const rx_node *call, void *lowered) {
    rx_attention_params *params = lowered;
    params->how.scale = rx_attr_float(call, "scale");
    params->how.window = rx_attr_int(call, "window_size");
    params->how.causal = params->how.window > 0 || !rx_attr_is_null(call, "causal_mask");
    params->how.void_row = (rx_void_row)call->op->variant;
    params->scales_by_width = rx_attr_is_null(call, "scale");
    params->aligns_ends = !rx_attr_is(call, "causal_mask", "TopLeft");
}

/* ---- Sequences of several lengths, end to end in a batch of one ---- */

static const rx_type *infer_var_len(rx_builder *b, const rx_node *call) {
    const rx_type *result = attended_type(b, call);
    if (rx_has_rank(call->args[RX_ATTENTION_QUERY]->type))
        rx_check_extent(b, call->args[RX_ATTENTION_QUERY], BATCH, rx_int(b, 1),
                        "as the sequences lie end to end");
    const rx_node *queries = call->args[RX_ATTENTION_QUERY_STARTS],
                  *keys = rx_arg(call, RX_ATTENTION_KEY_STARTS);
    rx_check_rank(b, call, RX_ATTENTION_QUERY_STARTS, 1);
    if (keys)
        rx_check_rank(b, call, RX_ATTENTION_KEY_STARTS, 1);
    if (keys && rx_has_rank(queries->type) && rx_has_rank(keys->type))
        rx_same_extent(b, queries, 0, keys, 0);
    return result;
}

/* ---- Gradients, which compute the whole matrix of weights again ---- */

/* Each query as a column [queries, 1], and each key as a row [keys]. */
typedef struct places {
    rx_node *queries, *keys;
    rx_node *offset; /* how much the lengths of the two differ */
} places;

static bool is_causal(const rx_node *call) {
    return !rx_attr_is_null(call, "causal_mask") || !rx_attr_is_null(call, "window_size");
}

static rx_node *causal_mask(rx_builder *b, const rx_node *call, places at) {
    rx_node *last = rx_attr_is(call, "causal_mask", "TopLeft")
                        ? at.queries
                        : rx_formula(b, "queries + abs(offset)", RX_NAMED(at.queries, at.offset));
    int64_t window = rx_attr_int(call, "window_size");
    rx_node *reach = rx_scalar_int(b, RX_INT64, window ? window : INT64_MAX);
    return rx_formula(b, "keys <= last and last - keys < reach", RX_NAMED(last, at.keys, reach));
}

/* [batch, key heads, heads for each of those, sequence, width] */
static rx_node *by_head(rx_builder *b, rx_node *x, const rx_dim *const *leading,
                        const rx_dim *group, const rx_dim *length, const rx_dim *width) {
    const rx_dim *shape[] = {leading[0], length, leading[1], group, width};
    return rx_move_axis(b, rx_reshape(b, rx_widen(b, x), 5, shape), 1, 3);
}

/* A row that is wholly masked has weights of 0. */
static rx_node *weights_of(rx_builder *b, rx_node *scores) {
    const double hidden = -INFINITY;
    rx_node *seen = rx_formula(b, "int32(scores != hidden)", RX_NAMED(scores, hidden));
    seen = rx_cast(b, rx_reduce(b, "sum", seen, rx_axis_range(4, 5), true), RX_BOOL);
    rx_node *weights = rx_unary(b, "nn.softmax", rx_masked(b, scores, seen));
    return rx_masked(b, weights, seen);
}

/* `bias` and `allowed` may be NULL. */
static void pull_back(rx_builder *b, rx_pullback *back, rx_node *bias, rx_node *allowed) {
    const rx_node *call = back->call;
    const rx_dim *const *queries = call->args[RX_ATTENTION_QUERY]->type->shape;
    const rx_dim *const *values = call->args[RX_ATTENTION_VALUE]->type->shape, *one = rx_int(b, 1);
    const rx_dim *leading[] = {queries[BATCH], values[HEADS]};
    const rx_dim *group = rx_dim_floor_div(queries[HEADS], rx_dim_max(values[HEADS], one));
    group = queries[HEADS] == values[HEADS] ? one : group;
    rx_node *query = by_head(b, call->args[RX_ATTENTION_QUERY], leading, group, queries[SEQUENCE],
                             queries[WIDTH]);
    rx_node *key =
        by_head(b, call->args[RX_ATTENTION_KEY], leading, one, values[SEQUENCE], queries[WIDTH]);
    rx_node *value =
        by_head(b, call->args[RX_ATTENTION_VALUE], leading, one, values[SEQUENCE], values[WIDTH]);
    rx_node *gradient =
        by_head(b, back->gradient, leading, group, queries[SEQUENCE], values[WIDTH]);
    rx_dtype dtype = query->type->dtype;
    rx_node *scale = rx_attr_is_null(call, "scale")
                         ? rx_unary(b, "rsqrt", rx_dim_tensor(b, dtype, queries[WIDTH]))
                         : rx_scalar(b, dtype, rx_attr_float(call, "scale"));

    const rx_dim *flat[] = {queries[BATCH], queries[HEADS], queries[SEQUENCE], values[SEQUENCE]};
    rx_node *scores =
        rx_binary(b, "multiply", rx_binary(b, "matmul", query, rx_transposed(b, key)), scale);
    if (bias)
        scores = rx_binary(
            b, "add", scores,
            rx_reshape(b, rx_broadcast(b, rx_widen(b, bias), 4, flat), 5, scores->type->shape));
    if (allowed)
        scores = rx_where(b, allowed, scores, rx_scalar(b, dtype, -INFINITY));
    rx_node *weights = weights_of(b, scores);

    rx_node *pulls = rx_binary(b, "matmul", gradient, rx_transposed(b, value));
    rx_node *mean =
        rx_reduce(b, "sum", rx_binary(b, "multiply", pulls, weights), rx_axis_range(4, 5), true);
    pulls = rx_formula(b, "weights * (pulls - mean)", RX_NAMED(weights, pulls, mean));
    if (bias)
        back->out[RX_ATTENTION_BIAS] = rx_unbroadcast(b, rx_reshape(b, pulls, 4, flat), bias->type);
    pulls = rx_binary(b, "multiply", pulls, scale);
    back->out[RX_ATTENTION_QUERY] = rx_binary(b, "matmul", pulls, key);
    back->out[RX_ATTENTION_KEY] = rx_binary(b, "matmul", rx_transposed(b, pulls), query);
    back->out[RX_ATTENTION_VALUE] = rx_binary(b, "matmul", rx_transposed(b, weights), gradient);
    const rx_node *operands[] = {query, key, value};
    for (int i = RX_ATTENTION_QUERY; i <= RX_ATTENTION_VALUE; i++)
        back->out[i] = rx_move_axis(b, rx_unbroadcast(b, back->out[i], operands[i]->type), 3, 1);
}

static void attention_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_dim *queries = call->args[RX_ATTENTION_QUERY]->type->shape[SEQUENCE];
    const rx_dim *keys = call->args[RX_ATTENTION_VALUE]->type->shape[SEQUENCE];
    places at = {rx_insert_axis(b, rx_iota(b, queries), 1)};
    at.keys = rx_iota(b, keys);
    at.offset = rx_dim_tensor(b, RX_INT64, rx_dim_sub(keys, queries));
    pull_back(b, back, rx_arg(call, RX_ATTENTION_BIAS),
              is_causal(call) ? causal_mask(b, call, at) : NULL);
}

/* The sequence that each position is in. */
static rx_node *sequences_of(rx_builder *b, rx_node *starts, rx_node *positions) {
    rx_node *begun =
        rx_emit(b, "bucketize", RX_ARGS(positions, starts), RX_WITH({"right", RX_FLAG(true)}));
    return rx_binary_scalar(b, "subtract", begun, 1);
}

static void var_len_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    rx_node *starts[2] = {rx_cast(b, call->args[RX_ATTENTION_QUERY_STARTS], RX_INT64)};
    starts[1] = rx_arg(call, RX_ATTENTION_KEY_STARTS)
                    ? rx_cast(b, call->args[RX_ATTENTION_KEY_STARTS], RX_INT64)
                    : starts[0];
    rx_node *positions[2] = {
        rx_insert_axis(b, rx_iota(b, call->args[RX_ATTENTION_QUERY]->type->shape[SEQUENCE]), 1)};
    positions[1] = rx_iota(b, call->args[RX_ATTENTION_VALUE]->type->shape[SEQUENCE]);
    rx_node *sequences[2], *lengths[2];
    for (int i = 0; i < 2; i++) {
        sequences[i] = sequences_of(b, starts[i], positions[i]);
        positions[i] =
            rx_binary(b, "subtract", positions[i], rx_take_clamped(b, starts[i], sequences[i], 0));
        rx_node *end =
            rx_take_clamped(b, starts[i], rx_binary_scalar(b, "add", sequences[0], 1), 0);
        lengths[i] = rx_binary(b, "subtract", end, rx_take_clamped(b, starts[i], sequences[0], 0));
    }
    rx_node *allowed = rx_binary(b, "equal", sequences[0], sequences[1]);
    if (is_causal(call)) {
        places at = {positions[0], positions[1], rx_binary(b, "subtract", lengths[0], lengths[1])};
        allowed = rx_binary(b, "logical_and", allowed, causal_mask(b, call, at));
    }
    pull_back(b, back, NULL, allowed);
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

#define SPELT_OUT(void_row)                                                                        \
    {                                                                                              \
        .name = "spelt_out_attention",                                                             \
        .params = RX_PARAMS(OPERANDS, OPERAND("bias", RX_OPTIONAL)), .attrs = attention_attrs,     \
        .flags = RX_OP_INTERNAL, .variant = (void_row), .infer = infer_attention,                  \
        .primitive = &rx_primitive_attention, .lower = lower_attention                             \
    }

const rx_op rx_spelt_out_attention = SPELT_OUT(RX_VOID_ROW_IS_NAN);
const rx_op rx_spelt_out_safe_attention = SPELT_OUT(RX_VOID_ROW_WEIGHS_NOTHING);

const rx_op rx_attention_ops[] = {
    {.name = "nn.attention",
     .doc = "Attention, in which key and value may have fewer heads; a window keeps the last keys "
            "that the causal mask, by default \"BottomRight\", allows.",
     .params = RX_PARAMS(OPERANDS),
     .attrs = attention_attrs,
     .axes = {.relate = relate_attention},
     .infer = infer_attention,
     .cost = cost_of_attention,
     .legalize = legalize_attention},
    {.name = "nn.attention_bias",
     .doc = "Attention with a bias [batch, heads, queries, keys] added to the scores.",
     .params = RX_PARAMS(OPERANDS, OPERAND("bias", RX_OPTIONAL)),
     .attrs = attention_attrs,
     .axes = {.relate = relate_attention},
     .infer = infer_attention,
     .cost = cost_of_attention,
     .gradient = attention_gradient,
     .primitive = &rx_primitive_attention,
     .lower = lower_attention},
    {.name = "nn.attention_var_len",
     .doc = "Attention within each of several sequences that lie end to end in a batch of one; the "
            "starts run from 0 to the total length, and the longest lengths are not needed.",
     .params = RX_PARAMS(OPERANDS, {"seqstart_q", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"seqstart_k", RX_TAKES_TENSOR, RX_INTEGERS, RX_OPTIONAL},
                         {"max_seqlen_q", RX_TAKES_OPERAND, RX_INTEGERS, RX_OPTIONAL},
                         {"max_seqlen_k", RX_TAKES_OPERAND, RX_INTEGERS, RX_OPTIONAL}),
     .attrs = attention_attrs,
     .infer = infer_var_len,
     .gradient = var_len_gradient,
     .primitive = &rx_primitive_var_len_attention,
     .lower = lower_attention},
    {0},
};
