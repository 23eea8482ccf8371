/* The gradient of attention, which computes the whole matrix of weights again. */
#include <math.h>

#include "ops/family.h"
#include "ops/formula.h"

enum { QUERY, KEY, VALUE, BIAS };
enum { BATCH, SEQUENCE, HEADS, WIDTH };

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
                        : rx_map(b, "add(x0, abs(x1))", RX_ARGS(at.queries, at.offset));
    int64_t window = rx_attr_int(call, "window_size");
    return rx_map(b, "bitwise_and(less_equal(x1, x0), less(subtract(x0, x1), x2))",
                  RX_ARGS(last, at.keys, rx_scalar_int(b, RX_INT64, window ? window : INT64_MAX)));
}

/* [batch, key heads, heads for each of those, sequence, width] */
static rx_node *by_head(rx_builder *b, rx_node *x, const rx_dim *const *leading,
                        const rx_dim *group, const rx_dim *length, const rx_dim *width) {
    const rx_dim *shape[] = {leading[0], length, leading[1], group, width};
    return rx_move_axis(b, rx_reshape(b, rx_widen(b, x), 5, shape), 1, 3);
}

/* A row that is wholly masked has weights of 0. */
static rx_node *weights_of(rx_builder *b, rx_node *scores) {
    rx_node *seen = rx_formula(b, "int32(not_equal(x0, x1))",
                               RX_ARGS(scores, rx_scalar(b, scores->type->dtype, -INFINITY)));
    seen = rx_cast(b, rx_reduce(b, "sum", seen, rx_axis_range(4, 5), true), RX_BOOL);
    rx_node *weights =
        rx_unary(b, "nn.softmax", rx_formula(b, "where(x1, x0, 0)", RX_ARGS(scores, seen)));
    return rx_formula(b, "where(x1, x0, 0)", RX_ARGS(weights, seen));
}

/* `bias` and `allowed` may be NULL. */
static void pull_back(rx_builder *b, rx_pullback *back, rx_node *bias, rx_node *allowed) {
    const rx_node *call = back->call;
    const rx_dim *const *queries = call->args[QUERY]->type->shape;
    const rx_dim *const *values = call->args[VALUE]->type->shape, *one = rx_int(b, 1);
    const rx_dim *leading[] = {queries[BATCH], values[HEADS]};
    const rx_dim *group = rx_dim_floor_div(queries[HEADS], rx_dim_max(values[HEADS], one));
    group = queries[HEADS] == values[HEADS] ? one : group;
    rx_node *query =
        by_head(b, call->args[QUERY], leading, group, queries[SEQUENCE], queries[WIDTH]);
    rx_node *key = by_head(b, call->args[KEY], leading, one, values[SEQUENCE], queries[WIDTH]);
    rx_node *value = by_head(b, call->args[VALUE], leading, one, values[SEQUENCE], values[WIDTH]);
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
    pulls = rx_map(b, "multiply(x0, subtract(x1, x2))", RX_ARGS(weights, pulls, mean));
    if (bias)
        back->out[BIAS] = rx_unbroadcast(b, rx_reshape(b, pulls, 4, flat), bias->type);
    pulls = rx_binary(b, "multiply", pulls, scale);
    back->out[QUERY] = rx_binary(b, "matmul", pulls, key);
    back->out[KEY] = rx_binary(b, "matmul", rx_transposed(b, pulls), query);
    back->out[VALUE] = rx_binary(b, "matmul", rx_transposed(b, weights), gradient);
    const rx_node *operands[] = {query, key, value};
    for (int i = QUERY; i <= VALUE; i++)
        back->out[i] = rx_move_axis(b, rx_unbroadcast(b, back->out[i], operands[i]->type), 3, 1);
}

void rx_attention_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_dim *queries = call->args[QUERY]->type->shape[SEQUENCE];
    const rx_dim *keys = call->args[VALUE]->type->shape[SEQUENCE];
    places at = {rx_insert_axis(b, rx_iota(b, queries), 1)};
    at.keys = rx_iota(b, keys);
    at.offset = rx_dim_tensor(b, RX_INT64, rx_dim_sub(keys, queries));
    pull_back(b, back, rx_arg(call, BIAS), is_causal(call) ? causal_mask(b, call, at) : NULL);
}

/* The sequence that each position is in. */
static rx_node *sequences_of(rx_builder *b, rx_node *starts, rx_node *positions) {
    rx_node *begun =
        rx_emit(b, "bucketize", RX_ARGS(positions, starts), RX_WITH({"right", RX_FLAG(true)}));
    return rx_binary_scalar(b, "subtract", begun, 1);
}

void rx_var_len_gradient(rx_builder *b, rx_pullback *back) {
    enum { QUERY_STARTS = 3, KEY_STARTS };
    const rx_node *call = back->call;
    rx_node *starts[2] = {rx_cast(b, call->args[QUERY_STARTS], RX_INT64)};
    starts[1] = rx_arg(call, KEY_STARTS) ? rx_cast(b, call->args[KEY_STARTS], RX_INT64) : starts[0];
    rx_node *positions[2] = {
        rx_insert_axis(b, rx_iota(b, call->args[QUERY]->type->shape[SEQUENCE]), 1)};
    positions[1] = rx_iota(b, call->args[VALUE]->type->shape[SEQUENCE]);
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
