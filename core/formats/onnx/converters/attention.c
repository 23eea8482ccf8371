/* Attention and rotary embeddings of the default domain. */
#include <math.h>

#include "formats/onnx/converters/attention.h"

rx_node *rx_onnx_split_heads(const onnx_call *call, rx_node *x, const char *name) {
    rx_builder *b = call->b;
    const rx_dim *heads = rx_int(b, rx_onnx_positive(call, name, 0));
    return rx_onnx_regroup(b, x, 2, 3, 2, ONNX_DIMS(heads, rx_onnx_divide_evenly(b, x, 2, heads)));
}

void rx_onnx_check_heads(const onnx_call *call, const rx_node *x, const char *name) {
    int64_t heads = rx_onnx_int(call, name, 0);
    if (heads != 0)
        rx_check_extent(call->b, x, 2, rx_int(call->b, heads),
                        rx_format(call->b->arena, "the attribute `%s`", name));
}

rx_node *rx_onnx_swap_heads(rx_builder *b, rx_node *x) {
    return ONNX_PERMUTE(b, x, 0, 2, 1, 3);
}

rx_node *rx_onnx_extend_cache(rx_builder *b, rx_node *past, rx_node **operand) {
    rx_node *present = rx_onnx_swap_heads(b, *operand);
    if (past) {
        present = rx_concat(b, RX_ARGS(past, present), 2);
        *operand = rx_onnx_swap_heads(b, present);
    }
    return present;
}

void rx_onnx_add_bias(rx_builder *b, onnx_attention *attention, rx_node *bias) {
    attention->bias = attention->bias ? rx_binary(b, "add", attention->bias, bias) : bias;
}

void rx_onnx_mask_scores(rx_builder *b, onnx_attention *attention, rx_node *visible,
                         double penalty) {
    rx_dtype dtype = attention->query->type->dtype;
    rx_node *zero = rx_scalar(b, dtype, 0);
    rx_onnx_add_bias(b, attention, rx_where(b, visible, zero, rx_scalar(b, dtype, penalty)));
}

void rx_onnx_mask_lengths(rx_builder *b, onnx_attention *attention, rx_node *lengths,
                          double penalty) {
    rx_node *keys = rx_iota(b, attention->key->type->shape[1]);
    rx_node *ends = rx_along_axis(b, rx_cast(b, lengths, RX_INT64), 0, 4);
    rx_onnx_mask_scores(b, attention, rx_binary(b, "less", keys, ends), penalty);
}

void rx_onnx_mask_window(rx_builder *b, onnx_attention *attention, rx_node *positions,
                         int64_t before, int64_t after) {
    rx_node *ahead =
        rx_binary(b, "subtract", rx_iota(b, attention->key->type->shape[1]), positions);
    if (before >= 0)
        rx_onnx_mask_scores(b, attention,
                            rx_onnx_binary_dim(b, "greater_equal", ahead, rx_int(b, -before)),
                            -INFINITY);
    if (after >= 0)
        rx_onnx_mask_scores(
            b, attention, rx_onnx_binary_dim(b, "less_equal", ahead, rx_int(b, after)), -INFINITY);
}

static rx_node *query_positions(rx_builder *b, const onnx_attention *a, rx_node *first) {
    return rx_binary(b, "add", rx_onnx_positions(b, RX_INT64, a->query->type->shape[1], 0, 2),
                     first);
}

static void spell_out_causal_mask(rx_builder *b, onnx_attention *a) {
    if (a->causal_offset)
        rx_onnx_mask_window(
            b, a, query_positions(b, a, rx_dim_tensor(b, RX_INT64, a->causal_offset)), -1, 0);
    a->causal_offset = NULL;
}

rx_node *rx_onnx_scale_scores(rx_builder *b, rx_node *scores, double scale, const rx_dim *width) {
    if (scale != 0)
        return rx_binary_scalar(b, "multiply", scores, scale);
    return rx_binary(b, "multiply", scores,
                     rx_unary(b, "rsqrt", rx_dim_tensor(b, scores->type->dtype, width)));
}

/* [batch, heads, sequence, width], with each head as often as queries share it. */
static rx_node *heads_for_queries(rx_builder *b, const onnx_attention *a, rx_node *x) {
    const rx_dim *const *shape = x->type->shape;
    const rx_dim *share = rx_onnx_divide_evenly(b, a->query, 2, shape[2]);
    x = rx_insert_axis(b, rx_onnx_swap_heads(b, rx_widen(b, x)), 2);
    x = rx_broadcast(b, x, 5, ONNX_DIMS(shape[0], shape[2], share, shape[1], shape[3]));
    return rx_onnx_merge_axes(b, x, 1, 3);
}

static rx_node *capped(rx_builder *b, const onnx_attention *a, rx_node *scores) {
    if (a->softcap <= 0)
        return scores;
    return rx_formula(b, "softcap * tanh(scores / softcap)", RX_NAMED(scores, a->softcap));
}

static rx_node *weights_of(rx_builder *b, const onnx_attention *a, rx_node *scores) {
    if (!a->sinks)
        return rx_unary(b, "nn.softmax", scores);
    const rx_dim *const *shape = scores->type->shape;
    rx_node *sinks = rx_broadcast(b, rx_cast(b, a->sinks, scores->type->dtype), 4,
                                  ONNX_DIMS(shape[0], shape[1], shape[2], rx_int(b, 1)));
    rx_node *all = rx_unary(b, "nn.softmax", rx_concat(b, RX_ARGS(scores, sinks), 3));
    return rx_onnx_piece(b, all, 3, 0, shape[3]);
}

rx_node *rx_onnx_attend_in_stages(rx_builder *b, onnx_attention *a,
                                  rx_node *out_stages[ONNX_STAGE_COUNT]) {
    spell_out_causal_mask(b, a);
    rx_node *query = rx_onnx_swap_heads(b, rx_widen(b, a->query));
    rx_node *scores =
        rx_binary(b, "matmul", query, rx_transposed(b, heads_for_queries(b, a, a->key)));
    rx_node *zero = rx_scalar(b, scores->type->dtype, 0);
    rx_node *bias = a->bias ? rx_cast(b, a->bias, scores->type->dtype) : zero;
    rx_check_broadcast_to(b, bias, 4, scores->type->shape);
    out_stages[ONNX_STAGE_PRODUCT] = scores =
        rx_onnx_scale_scores(b, scores, a->scale, query->type->shape[3]);
    out_stages[ONNX_STAGE_CAPPED] = scores = capped(b, a, scores);
    out_stages[ONNX_STAGE_BIASED] = scores = rx_binary(b, "add", scores, bias);
    /* A hidden key has no weight even where all are hidden. */
    rx_node *hidden = rx_binary_scalar(b, "equal", bias, -INFINITY);
    rx_node *weights =
        rx_where(b, hidden, zero, weights_of(b, a, rx_where(b, hidden, bias, scores)));
    out_stages[ONNX_STAGE_WEIGHTS] = weights;
    rx_node *y = rx_binary(b, "matmul", weights, heads_for_queries(b, a, a->value));
    return rx_cast(b, rx_onnx_swap_heads(b, y), a->query->type->dtype);
}

rx_node *rx_onnx_attend(rx_builder *b, onnx_attention *a) {
    rx_node *stages[ONNX_STAGE_COUNT];
    if (a->softcap > 0 || a->sinks)
        return rx_onnx_attend_in_stages(b, a, stages);
    const rx_dim *const *shape = a->query->type->shape, *keys = a->key->type->shape[1];
    if (a->causal_offset != rx_dim_sub(keys, shape[1]))
        spell_out_causal_mask(b, a);
    rx_node *bias = a->bias;
    if (bias)
        bias = rx_broadcast(b, rx_cast(b, bias, a->query->type->dtype), 4,
                            ONNX_DIMS(shape[0], shape[2], shape[1], keys));
    rx_attr scale = a->scale != 0 ? (rx_attr)RX_FLOAT(a->scale) : (rx_attr)RX_NONE;
    rx_attr causal = a->causal_offset ? (rx_attr)RX_STRING("BottomRight") : (rx_attr)RX_NONE;
    return rx_emit(b, bias ? "nn.attention_bias" : "nn.attention",
                   RX_ARGS(a->query, a->key, a->value, bias),
                   RX_WITH({"scale", scale}, {"causal_mask", causal}));
}

static rx_node *attention_operand(rx_builder *b, const onnx_call *call, size_t index,
                                  const char *heads) {
    rx_node *x = rx_onnx_ranked(call, index, 3, 4);
    if (x->type->rank == 3)
        return rx_onnx_split_heads(call, x, heads);
    x = rx_onnx_swap_heads(b, x);
    rx_onnx_check_heads(call, x, heads);
    return x;
}

static void apply_mask(rx_builder *b, const onnx_call *call, onnx_attention *a) {
    rx_node *mask = rx_onnx_ranked(call, 3, 1, 4);
    int last = mask->type->rank - 1;
    bool is_bool = mask->type->dtype == RX_BOOL;
    /* From opset 24, a mask that is too short hides the rest. */
    if (call->opset >= 24) {
        const rx_dim *missing = rx_dim_sub(a->key->type->shape[1], mask->type->shape[last]);
        mask = rx_onnx_pad_axis(b, mask, last, rx_int(b, 0), rx_dim_max(missing, rx_int(b, 0)),
                                rx_scalar(b, mask->type->dtype, is_bool ? 0 : -INFINITY));
    }
    if (is_bool)
        rx_onnx_mask_scores(b, a, mask, -INFINITY);
    else
        rx_onnx_add_bias(b, a, rx_cast(b, mask, a->query->type->dtype));
}

/* The queries follow the `past` keys, or else end where the keys of their sequence do. */
static void apply_window(rx_builder *b, const onnx_call *call, onnx_attention *a,
                         const rx_dim *past) {
    bool causal = rx_onnx_flag(call, "is_causal", false);
    int64_t before = rx_onnx_int(call, "left_window_size", -1),
            after = rx_onnx_int(call, "right_window_size", -1);
    if (before < -1 || after < -1)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "the size of a window must be -1 or more");
    if (rx_onnx_optional(call, 6) && rx_onnx_optional(call, 4))
        rx_fail(b, NULL, RX_CODE_ARGUMENT_COUNT, "takes `nonpad_kv_seqlen` or a past, not both");
    if (causal)
        after = 0;
    rx_node *first = rx_dim_tensor(b, RX_INT64, past);
    if (rx_onnx_optional(call, 6)) {
        rx_node *lengths = rx_cast(b, rx_onnx_ranked(call, 6, 1, 1), RX_INT64);
        rx_onnx_mask_lengths(b, a, lengths, -INFINITY);
        first = rx_onnx_binary_dim(b, "subtract", rx_along_axis(b, lengths, 0, 4),
                                   a->query->type->shape[1]);
    } else if (causal) {
        a->causal_offset = past;
        after = -1;
    }
    if (before >= 0 || after >= 0)
        rx_onnx_mask_window(b, a, query_positions(b, a, first), before, after);
}

static rx_node *convert_attention(rx_builder *b, onnx_call *call) {
    onnx_attention a = {.scale = rx_onnx_float(call, "scale", 0),
                        .softcap = rx_onnx_float(call, "softcap", 0)};
    if (a.scale == 0 && rx_onnx_has(call, "scale"))
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `scale` must not be 0");
    a.query = attention_operand(b, call, 0, "q_num_heads");
    a.key = attention_operand(b, call, 1, "kv_num_heads");
    a.value = attention_operand(b, call, 2, "kv_num_heads");
    const rx_dim *new_keys = a.key->type->shape[1];
    rx_onnx_set_output(call, 1, rx_onnx_extend_cache(b, rx_onnx_optional(call, 4), &a.key));
    rx_onnx_set_output(call, 2, rx_onnx_extend_cache(b, rx_onnx_optional(call, 5), &a.value));
    a.value = rx_cast(b, a.value, a.query->type->dtype);
    apply_window(b, call, &a, rx_dim_sub(a.key->type->shape[1], new_keys));
    if (rx_onnx_optional(call, 3))
        apply_mask(b, call, &a);

    ONNX_IGNORE(call, "softmax_precision"); /* it is float32 or better, whatever the operands */
    rx_node *y, *stages[ONNX_STAGE_COUNT];
    int64_t stage = rx_onnx_int(call, "qk_matmul_output_mode", ONNX_STAGE_PRODUCT);
    if (rx_onnx_wants(call, 3)) {
        if (stage < 0 || stage >= ONNX_STAGE_COUNT)
            rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `qk_matmul_output_mode` must be from 0 to 3");
        y = rx_onnx_attend_in_stages(b, &a, stages);
        rx_onnx_set_output(call, 3, rx_cast(b, stages[stage], y->type->dtype));
    } else {
        y = rx_onnx_attend(b, &a);
    }
    return rx_onnx_input(call, 0)->type->rank == 3 ? rx_onnx_merge_axes(b, y, 2, 4)
                                                   : rx_onnx_swap_heads(b, y);
}

rx_node *rx_onnx_rotate(rx_builder *b, rx_node *x, rx_node *cosines, rx_node *sines,
                        bool interleaved) {
    const rx_dim *pairs = rx_same_extent(b, cosines, 2, sines, 2), *two = rx_int(b, 2);
    const rx_dim *turned = rx_dim_mul(pairs, two), *rest = rx_dim_sub(x->type->shape[3], turned);
    RX_REQUIRE(b, rx_cond_at_least(rest, 0), RX_CODE_SHAPE_MISMATCH,
               "%s angles are too many for heads of width %s", rx_dim_string(pairs),
               rx_dim_string(x->type->shape[3]));
    int member_axis = interleaved ? 4 : 3;
    rx_node *paired = rx_onnx_regroup(b, rx_onnx_piece(b, x, 3, 0, turned), 3, 4, 2,
                                      interleaved ? ONNX_DIMS(pairs, two) : ONNX_DIMS(two, pairs));
    rx_node *u = rx_onnx_select(b, paired, member_axis, 0);
    rx_node *v = rx_onnx_select(b, paired, member_axis, 1);
    rx_node *cosine = rx_insert_axis(b, cosines, 2);
    rx_node *sine = rx_insert_axis(b, sines, 2);
    rx_node *first = rx_formula(b, "u * cosine - v * sine", RX_NAMED(u, v, cosine, sine));
    rx_node *second = rx_formula(b, "u * sine + v * cosine", RX_NAMED(u, v, cosine, sine));
    rx_node *y = rx_onnx_merge_axes(b, rx_onnx_stack(b, RX_ARGS(first, second), member_axis), 3, 5);
    return rx_dim_is(rest, 0) ? y : rx_concat(b, RX_ARGS(y, rx_slice(b, x, 3, turned, rest, 1)), 3);
}

static rx_node *angles(rx_builder *b, const onnx_call *call, size_t index, const rx_dim *pairs) {
    rx_node *table = rx_onnx_optional(call, 3) ? rx_onnx_ranked(call, index, 2, 2)
                                               : rx_onnx_ranked(call, index, 3, 3);
    rx_check_extent(b, table, table->type->rank - 1, pairs, "half of the width that is rotated");
    return rx_onnx_optional(call, 3) ? rx_onnx_take(b, table, rx_onnx_ranked(call, 3, 2, 2), 0)
                                     : table;
}

static rx_node *convert_rotary_embedding(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 3, 4);
    ONNX_IGNORE(call, "num_heads"); /* at rank 4 */
    x = x->type->rank == 3 ? rx_onnx_split_heads(call, x, "num_heads") : rx_onnx_swap_heads(b, x);
    int64_t width = rx_onnx_int(call, "rotary_embedding_dim", 0);
    const rx_dim *pairs = rx_dim_floor_div_int(width > 0 ? rx_int(b, width) : x->type->shape[3], 2);
    rx_node *cosines = angles(b, call, 1, pairs), *sines = angles(b, call, 2, pairs);
    rx_node *y = rx_onnx_rotate(b, x, cosines, sines, rx_onnx_flag(call, "interleaved", false));
    return rx_onnx_input(call, 0)->type->rank == 3 ? rx_onnx_merge_axes(b, y, 2, 4)
                                                   : rx_onnx_swap_heads(b, y);
}

static const onnx_converter converters[] = {
    {"Attention", 3, 7, convert_attention},
    {"RotaryEmbedding", 3, 4, convert_rotary_embedding},
    {0},
};

const onnx_family rx_onnx_attention = {converters};
