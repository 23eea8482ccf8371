/* Layers of decoders that carry a state of fixed size from one call to the next. */
#include "formats/onnx/converters/attention.h"

static rx_node *convert_causal_conv(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 3, 3), *weight = rx_onnx_ranked(call, 1, 3, 3);
    const rx_dim *const *shape = x->type->shape;
    rx_onnx_expect(call, x->type->dtype, 3);
    int64_t dilation = rx_onnx_positive(call, "dilation", 1),
            channels = rx_onnx_known_dim(call, weight->type->shape[0]);
    const rx_dim *history = rx_dim_mul_int(rx_dim_add_int(weight->type->shape[2], -1), dilation);
    rx_node *past = rx_onnx_optional(call, 3)
                        ? rx_onnx_ranked(call, 3, 3, 3)
                        : rx_full(b, x->type->dtype, 0, 3, ONNX_DIMS(shape[0], shape[1], history));
    rx_check_extent(b, past, 2, history, "the reach of the kernel");
    rx_node *joined = rx_concat(b, RX_ARGS(past, x), 2);
    rx_onnx_set_output(call, 1, rx_slice(b, joined, 2, shape[2], history, 1));
    /* One more position, which is then dropped, lets the window fit an empty input too. */
    rx_node *wide = rx_widen(b, joined);
    rx_node *y = rx_emit(b, "nn.conv1d", RX_ARGS(wide, rx_widen(b, weight)),
                         RX_WITH({"dilation", RX_INT(dilation)}, {"groups", RX_INT(channels)},
                                 {"padding", RX_INTS(0, 1)}));
    y = rx_onnx_piece(b, y, 2, 0, shape[2]);
    if (rx_onnx_optional(call, 2))
        y = rx_onnx_add_channel_bias(b, y, rx_widen(b, rx_onnx_input(call, 2)));
    if (rx_onnx_choice(call, "activation", "none|silu|swish") != 0)
        y = rx_unary(b, "nn.silu", y);
    return rx_cast(b, y, x->type->dtype);
}

/* Each operand is float32[batch, sequence, state heads, ...]. */
typedef struct linear_attention {
    rx_node *queries;      /* [..., queries for each state, key width] */
    rx_node *keys;         /* [..., 1, key width] */
    rx_node *values;       /* [..., 1, value width] */
    rx_node *decay, *rate; /* [..., key width or 1, 1] and [..., 1, 1]; either may be NULL */
    rx_node *first_state;  /* [batch, state heads, key width, value width] */
    bool collects_states;
} linear_attention;

static rx_node *build_token_step(rx_builder *b, void *argument, rx_nodes params) {
    const linear_attention *a = argument;
    rx_node *token = params.items[0], *state = params.items[1];
    rx_node *key = rx_onnx_take(b, a->keys, token, 1),
            *value = rx_onnx_take(b, a->values, token, 1);
    if (a->decay)
        state = rx_binary(b, "multiply", state, rx_onnx_take(b, a->decay, token, 1));
    if (a->rate) {
        value = rx_binary(b, "subtract", value, rx_binary(b, "matmul", key, state));
        value = rx_binary(b, "multiply", value, rx_onnx_take(b, a->rate, token, 1));
    }
    rx_node *key_column = rx_transposed(b, key);
    state = rx_formula(b, "state + key_column * value", RX_NAMED(state, key_column, value));
    /* Without a token, only the inferred shapes say what the loop collects. */
    state = rx_onnx_reshape_like(b, state, a->first_state);
    rx_node *results[] = {
        state, rx_binary(b, "matmul", rx_onnx_take(b, a->queries, token, 1), state), state};
    return rx_onnx_go_on(b, (rx_nodes){results, a->collects_states ? 3 : 2});
}

/* Input `index` as float32[batch, sequence, heads, rows, the rest]. */
static rx_node *by_head(rx_builder *b, const onnx_call *call, size_t index, const rx_dim *heads,
                        const rx_dim *rows) {
    rx_node *x = rx_cast(b, rx_onnx_ranked(call, index, 3, 3), RX_FLOAT32);
    const rx_dim *const *tokens = rx_onnx_ranked(call, 0, 3, 3)->type->shape;
    rx_check_extent(b, x, 0, tokens[0], "the size of the batch");
    rx_check_extent(b, x, 1, tokens[1], "the length of the sequence");
    const rx_dim *rest = rx_onnx_divide_evenly(b, x, 2, rx_dim_mul(heads, rows));
    return ONNX_RESHAPE(b, x, tokens[0], tokens[1], heads, rows, rest);
}

static rx_node *repeat_heads(rx_builder *b, rx_node *x, int64_t times) {
    return times == 1 ? x
                      : rx_emit(b, "repeat", RX_ARGS(x),
                                RX_WITH({"repeats", RX_INT(times)}, {"axis", RX_INT(2)}));
}

static rx_node *convert_linear_attention(rx_builder *b, onnx_call *call) {
    enum { QUERY, KEY, VALUE, PAST, DECAY, RATE };
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    int rule = rx_onnx_choice(call, "update_rule", "gated_delta|gated|delta|linear");
    int64_t query_heads = rx_onnx_positive(call, "q_num_heads", 0),
            key_heads = rx_onnx_positive(call, "kv_num_heads", 0);
    int64_t state_heads = rx_onnx_int(call, "v_num_heads", 0) != 0
                              ? rx_onnx_positive(call, "v_num_heads", 0)
                              : key_heads;
    if (query_heads % key_heads != 0 || state_heads % key_heads != 0)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "the other numbers of heads must be multiples of `kv_num_heads`");
    ONNX_IGNORE(call, "chunk_size"); /* a hint on speed */
    const rx_dim *one = rx_int(b, 1), *heads = rx_int(b, state_heads);
    linear_attention a = {.collects_states = rx_onnx_wants(call, 2)};
    a.queries = by_head(b, call, QUERY, rx_int(b, key_heads), rx_int(b, query_heads / key_heads));
    a.queries = repeat_heads(b, a.queries, state_heads / key_heads);
    a.keys =
        repeat_heads(b, by_head(b, call, KEY, rx_int(b, key_heads), one), state_heads / key_heads);
    a.values = by_head(b, call, VALUE, heads, one);
    if (rule == GATED || rule == GATED_DELTA)
        a.decay = rx_unary(b, "exp", rx_transposed(b, by_head(b, call, DECAY, heads, one)));
    if (rule == DELTA || rule == GATED_DELTA)
        a.rate = rx_insert_axis(
            b, rx_insert_axis(b, rx_cast(b, rx_onnx_ranked(call, RATE, 3, 3), RX_FLOAT32), 3), 3);

    const rx_dim *const *shape = a.keys->type->shape;
    rx_dtype dtype = rx_onnx_input(call, QUERY)->type->dtype;
    rx_node *past =
        rx_onnx_optional(call, PAST) ? rx_onnx_ranked(call, PAST, 4, 4) : rx_scalar(b, dtype, 0);
    a.first_state = rx_broadcast(b, rx_cast(b, past, RX_FLOAT32), 4,
                                 ONNX_DIMS(shape[0], heads, shape[4], a.values->type->shape[4]));
    rx_nodes results = rx_onnx_repeat(b, shape[1], RX_ARGS(a.first_state), build_token_step, &a);
    rx_onnx_set_output(call, 1, rx_cast(b, results.items[0], past->type->dtype));
    if (a.collects_states)
        rx_onnx_set_output(call, 2,
                           rx_cast(b, rx_move_axis(b, results.items[2], 0, 1), past->type->dtype));
    rx_node *y = rx_onnx_merge_axes(b, rx_move_axis(b, results.items[1], 0, 1), 2, 5);
    return rx_cast(b, rx_onnx_scale_scores(b, y, rx_onnx_float(call, "scale", 0), shape[4]), dtype);
}

static const onnx_converter converters[] = {
    {"CausalConvWithState", 2, 4, convert_causal_conv},
    {"LinearAttention", 3, 6, convert_linear_attention},
    {0},
};

const onnx_family rx_onnx_stateful = {converters};
