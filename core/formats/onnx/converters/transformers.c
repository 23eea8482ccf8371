/* The attention operators of com.microsoft, which ONNX Runtime's optimizers and exporters write. */
#include "formats/onnx/converters/attention.h"
#include "formats/onnx/converters/quantized.h"

static void refuse_if(const onnx_call *call, bool used, const char *what) {
    if (used)
        rx_fail(call->b, NULL, RX_CODE_UNSUPPORTED, "%s is not supported", what);
}

/* A vector is the length of each sequence, alone or with more after it: the starts, or 2 * batch +
 * 2 offsets for kernels that pack the batch. */
static void apply_mask_vector(rx_builder *b, onnx_call *call, rx_node *mask, double penalty,
                              onnx_attention *a) {
    const rx_dim *batch = a->query->type->shape[0], *size = mask->type->shape[0];
    int64_t sequences = size == batch ? 0 : rx_onnx_known_dim(call, batch);
    int64_t more = size == batch ? 0 : rx_onnx_known_dim(call, size) - sequences;
    if (more != sequences && more != rx_checked_add(rx_checked_mul(2, sequences), 2))
        rx_check_extent(b, mask, 0, batch, "the size of the batch");
    rx_onnx_mask_lengths(b, a, rx_onnx_piece(b, mask, 0, 0, batch), penalty);
    if (more == 0 || more != sequences)
        return;
    rx_node *starts =
        rx_along_axis(b, rx_cast(b, rx_onnx_piece(b, mask, 0, 1, batch), RX_INT64), 0, 4);
    rx_onnx_mask_scores(
        b, a, rx_binary(b, "less_equal", starts, rx_iota(b, a->key->type->shape[1])), penalty);
}

/* Any other mask has 1 for each key that may be seen: [batch, keys] or [batch, queries, keys]. */
static void apply_padding_mask(rx_builder *b, onnx_call *call, size_t index, onnx_attention *a) {
    double penalty = rx_onnx_float(call, "mask_filter_value", -10000);
    if (!rx_onnx_optional(call, index))
        return;
    rx_node *mask = rx_onnx_ranked(call, index, 1, 3);
    if (mask->type->rank == 1) {
        apply_mask_vector(b, call, mask, penalty, a);
        return;
    }
    rx_node *visible = rx_binary_scalar(b, "greater", mask, 0);
    while (visible->type->rank < 4)
        visible = rx_insert_axis(b, visible, 1);
    rx_onnx_mask_scores(b, a, visible, penalty);
}

/* The queries follow the `past` keys. Where there are more new keys than queries, ONNX Runtime lets
 * the last query see them all. */
static void apply_one_way_mask(rx_builder *b, onnx_attention *a, const rx_dim *past) {
    const rx_dim *queries = a->query->type->shape[1], *keys = a->key->type->shape[1];
    if (rx_dim_add(past, queries) == keys) {
        a->causal_offset = past;
        return;
    }
    rx_node *steps = rx_onnx_positions(b, RX_INT64, queries, 0, 2);
    rx_node *is_last = rx_onnx_binary_dim(b, "equal", steps, rx_dim_add_int(queries, -1));
    rx_node *positions = rx_onnx_binary_dim(b, "add", steps, past);
    rx_onnx_mask_window(b, a, rx_where(b, is_last, rx_dim_tensor(b, RX_INT64, keys), positions), -1,
                        0);
}

/* Output 3, which only MultiHeadAttention has, is the scores before the softmax. */
static rx_node *attend_and_merge(rx_builder *b, onnx_call *call, onnx_attention *a,
                                 const rx_dim *new_keys, size_t mask, size_t bias) {
    a->scale = rx_onnx_float(call, "scale", 0);
    if (rx_onnx_flag(call, "unidirectional", false))
        apply_one_way_mask(b, a, rx_dim_sub(a->key->type->shape[1], new_keys));
    if (rx_onnx_optional(call, bias))
        rx_onnx_add_bias(b, a, rx_onnx_input(call, bias));
    apply_padding_mask(b, call, mask, a);
    if (!rx_onnx_wants(call, 3))
        return rx_onnx_merge_axes(b, rx_onnx_attend(b, a), 2, 4);
    rx_node *stages[ONNX_STAGE_COUNT], *y = rx_onnx_attend_in_stages(b, a, stages);
    rx_onnx_set_output(call, 3, rx_cast(b, stages[ONNX_STAGE_BIASED], y->type->dtype));
    return rx_onnx_merge_axes(b, y, 2, 4);
}

/* `projected` holds the queries, keys and values side by side, and `past` both caches. */
static rx_node *attend_packed(rx_builder *b, onnx_call *call, rx_node *projected, size_t mask,
                              size_t past, size_t bias) {
    refuse_if(call, rx_onnx_flag(call, "do_rotary", false), "attribute `do_rotary`");
    refuse_if(call, rx_onnx_flag(call, "past_present_share_buffer", false),
              "a shared cache buffer");
    ONNX_IGNORE(call, "rotary_embedding_dim"); /* without `do_rotary` */
    int64_t given[3];
    const rx_dim *widths[3];
    rx_onnx_fill_ints(call, "qkv_hidden_sizes", 3, 0, given);
    for (int i = 0; i < 3; i++)
        widths[i] = given[i] > 0 ? rx_int(b, given[i])
                                 : rx_onnx_divide_evenly(b, projected, 2, rx_int(b, 3));
    rx_node *parts[3], *caches[2];
    rx_onnx_cut(b, projected, 2, (onnx_dims){widths, 3}, parts);
    for (int i = 0; i < 3; i++)
        parts[i] = rx_onnx_split_heads(call, parts[i], "num_heads");
    rx_node *both = rx_onnx_optional(call, past) ? rx_onnx_ranked(call, past, 5, 5) : NULL;
    for (int i = 0; i < 2; i++)
        caches[i] =
            rx_onnx_extend_cache(b, both ? rx_onnx_select(b, both, 0, i) : NULL, &parts[i + 1]);
    if (rx_onnx_wants(call, 1))
        rx_onnx_set_output(call, 1, rx_onnx_stack(b, (rx_nodes){caches, 2}, 0));
    return attend_and_merge(b, call, &(onnx_attention){parts[0], parts[1], parts[2]},
                            projected->type->shape[1], mask, bias);
}

static rx_node *convert_attention(rx_builder *b, onnx_call *call) {
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, ATTENTION_BIAS, PAST_LENGTH };
    rx_onnx_ignore_input(call, PAST_LENGTH); /* it serves only a shared cache buffer */
    rx_node *x = rx_onnx_ranked(call, INPUT, 3, 3);
    rx_node *projected = rx_binary(b, "matmul", x, rx_onnx_ranked(call, WEIGHTS, 2, 2));
    if (rx_onnx_optional(call, BIAS))
        projected = rx_binary(b, "add", projected, rx_onnx_ranked(call, BIAS, 1, 1));
    return attend_packed(b, call, projected, MASK, PAST, ATTENTION_BIAS);
}

static rx_node *convert_quantized_attention(rx_builder *b, onnx_call *call) {
    enum {
        INPUT,
        WEIGHT,
        BIAS,
        INPUT_SCALE,
        WEIGHT_SCALE,
        MASK,
        INPUT_ZERO,
        WEIGHT_ZERO,
        PAST,
        NONE
    };
    onnx_quantized x = {rx_onnx_ranked(call, INPUT, 3, 3), rx_onnx_input(call, INPUT_SCALE),
                        rx_onnx_optional(call, INPUT_ZERO)};
    onnx_quantized weight = {rx_onnx_ranked(call, WEIGHT, 2, 2),
                             rx_onnx_ranked(call, WEIGHT_SCALE, 0, 1),
                             rx_onnx_optional(call, WEIGHT_ZERO)};
    rx_node *projected =
        rx_binary(b, "add", rx_onnx_real_product(b, x, weight), rx_onnx_ranked(call, BIAS, 1, 1));
    return attend_packed(b, call, projected, MASK, PAST, NONE);
}

/* ---- MultiHeadAttention ---- */

enum {
    MHA_QUERY,
    MHA_KEY,
    MHA_VALUE,
    MHA_BIAS,
    MHA_MASK,
    MHA_ATTENTION_BIAS,
    MHA_PAST_KEY,
    MHA_PAST_VALUE,
    MHA_PAST_LENGTH,
    MHA_BEAMS,
    MHA_INPUT_COUNT,
};

static void read_heads(rx_builder *b, const onnx_call *call, rx_node *parts[3]) {
    const rx_dim *offset = rx_int(b, 0);
    rx_node *biases =
        rx_onnx_optional(call, MHA_BIAS) ? rx_onnx_ranked(call, MHA_BIAS, 1, 1) : NULL;
    for (size_t i = MHA_QUERY; i <= MHA_VALUE; i++) {
        /* An operand of rank 5 packs those that follow it too, on its axis 3. */
        size_t source = i;
        while (source > MHA_QUERY && !rx_onnx_optional(call, source))
            source--;
        rx_node *x = rx_onnx_ranked(call, source, source == i ? 3 : 5, 5);
        int rank = x->type->rank;
        parts[i] = rank == 5   ? rx_onnx_select(b, x, 3, (int64_t)(i - source))
                   : rank == 4 ? rx_onnx_swap_heads(b, x)
                               : rx_onnx_split_heads(call, x, "num_heads");
        rx_onnx_check_heads(call, parts[i], "num_heads");
        const rx_dim *width = rx_onnx_volume(b, parts[i], 2, 4);
        if (biases && rank != 4) {
            rx_node *bias = rx_slice(b, biases, 0, offset, width, 1);
            parts[i] =
                rx_binary(b, "add", parts[i], rx_reshape(b, bias, 2, parts[i]->type->shape + 2));
        }
        offset = rx_dim_add(offset, width);
    }
    if (biases)
        rx_check_extent(b, biases, 0, offset, "the widths of the query, the key and the value");
}

/* In a beam search, each token of the past lies in the cache of the beam that made it. */
static rx_node *follow_beams(rx_builder *b, const onnx_call *call, rx_node *past) {
    const rx_dim *const *shape = past->type->shape, *one = rx_int(b, 1);
    rx_node *beams = rx_cast(b, rx_onnx_ranked(call, MHA_BEAMS, 3, 3), RX_INT64);
    const rx_dim *const *search = beams->type->shape;
    RX_REQUIRE(b, rx_cond_le(shape[2], search[2]), RX_CODE_SHAPE_MISMATCH,
               "%s is less than the length of the past", rx_describe_extent(b, beams, 2));
    rx_node *firsts = rx_onnx_binary_dim(
        b, "multiply", rx_onnx_positions(b, RX_INT64, search[0], 0, 3), search[1]);
    rx_node *sources = rx_binary(b, "add", firsts, rx_onnx_piece(b, beams, 2, 0, shape[2]));
    sources = ONNX_RESHAPE(b, sources, shape[0], one, shape[2], one);
    return rx_gather_elements(b, past, rx_broadcast(b, sources, 4, shape), 0);
}

/* As rx_onnx_extend_cache, for a cache of fixed size whose first rows are in use. */
static rx_node *fill_cache(rx_builder *b, onnx_call *call, size_t index, rx_node **operand) {
    rx_node *cache = rx_onnx_ranked(call, index, 4, 4), *parts[3];
    const rx_dim *used = rx_onnx_dim(call, MHA_PAST_LENGTH), *added = (*operand)->type->shape[1];
    const rx_dim *sizes[] = {used, added,
                             rx_dim_sub(cache->type->shape[2], rx_dim_add(used, added))};
    rx_onnx_cut(b, cache, 2, (onnx_dims){sizes, 3}, parts);
    parts[1] = rx_onnx_swap_heads(b, *operand);
    rx_onnx_extend_cache(
        b, rx_onnx_optional(call, MHA_BEAMS) ? follow_beams(b, call, parts[0]) : parts[0], operand);
    return rx_concat(b, (rx_nodes){parts, 3}, 2);
}

static rx_node *convert_multi_head_attention(rx_builder *b, onnx_call *call) {
    rx_node *parts[3];
    read_heads(b, call, parts);
    const rx_dim *new_keys = parts[MHA_KEY]->type->shape[1];
    /* Without a past there is nothing for these two to describe. */
    bool has_past = rx_onnx_optional(call, MHA_PAST_KEY) != NULL;
    bool is_fixed = rx_onnx_optional(call, MHA_PAST_LENGTH) && has_past;
    if (!has_past)
        rx_onnx_ignore_input(call, MHA_BEAMS);
    for (size_t i = MHA_KEY; i <= MHA_VALUE; i++) {
        size_t past = i + MHA_PAST_KEY - MHA_KEY;
        rx_onnx_set_output(call, i,
                           is_fixed
                               ? fill_cache(b, call, past, &parts[i])
                               : rx_onnx_extend_cache(b, rx_onnx_optional(call, past), &parts[i]));
    }
    onnx_attention a = {parts[MHA_QUERY], parts[MHA_KEY], parts[MHA_VALUE]};
    return attend_and_merge(b, call, &a, new_keys, MHA_MASK, MHA_ATTENTION_BIAS);
}

/* ---- RotaryEmbedding ---- */

enum { ROTARY_INPUT, ROTARY_POSITIONS, ROTARY_COSINES, ROTARY_SINES };

static rx_node *heads_to_rotate(rx_builder *b, const onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, ROTARY_INPUT, 3, 4);
    int64_t heads = rx_onnx_int(call, "num_heads", 0);
    if (x->type->rank == 4)
        return rx_onnx_swap_heads(b, x);
    if (heads != 0 || rx_onnx_int(call, "rotary_embedding_dim", 0) != 0)
        return rx_onnx_split_heads(call, x, "num_heads");
    const rx_dim *width =
        rx_dim_mul_int(rx_onnx_ranked(call, ROTARY_COSINES, 2, 2)->type->shape[1], 2);
    return rx_onnx_regroup(b, x, 2, 3, 2, ONNX_DIMS(rx_onnx_divide_evenly(b, x, 2, width), width));
}

/* A table may be as wide as half a head though less is rotated. ONNX Runtime then reads it as if it
 * were not: one row of `pairs` after the other. */
static rx_node *angles_at(rx_builder *b, const onnx_call *call, size_t index, rx_node *positions,
                          const rx_dim *head_width) {
    rx_node *table = rx_onnx_ranked(call, index, 2, 2);
    const rx_dim *const *shape = table->type->shape, *half = rx_dim_floor_div_int(head_width, 2);
    if (rx_onnx_int(call, "rotary_embedding_dim", 0) == 0) {
        rx_check_extent(b, table, 1, half, "half of the width of a head");
        return rx_onnx_take(b, table, positions, 0);
    }
    const rx_dim *pairs = rx_int(b, rx_onnx_positive(call, "rotary_embedding_dim", 0) / 2);
    if (shape[1] != pairs) {
        const rx_cond *is_wider = rx_cond_and(rx_cond_eq(shape[1], half), rx_cond_le(pairs, half));
        RX_REQUIRE(b, rx_cond_or(rx_cond_eq(shape[1], pairs), is_wider), RX_CODE_SHAPE_MISMATCH,
                   "%s must be half of `rotary_embedding_dim`, or of the width of a head",
                   rx_describe_extent(b, table, 1));
        rx_node *used =
            rx_onnx_piece(b, rx_unary(b, "flatten", table), 0, 0, rx_dim_mul(shape[0], pairs));
        table = ONNX_RESHAPE(b, used, shape[0], pairs);
    }
    return rx_onnx_take(b, table, positions, 0);
}

static rx_node *convert_rotary_embedding(rx_builder *b, onnx_call *call) {
    /* ONNX Runtime reads no `scale`, and a packed batch only lifts its limit on the length. */
    ONNX_IGNORE(call, "scale", "is_packed_batching");
    rx_node *heads = heads_to_rotate(b, call);
    const rx_dim *const *shape = heads->type->shape;
    rx_node *positions = rx_onnx_ranked(call, ROTARY_POSITIONS, 0, 2);
    /* One position is that of the first token. */
    if (positions->type->rank < 2) {
        rx_node *steps = rx_insert_axis(b, rx_iota(b, shape[1]), 0);
        positions = rx_binary(b, "add", steps, rx_onnx_scalar(call, ROTARY_POSITIONS));
    }
    rx_check_extent(b, positions, 1, shape[1], "the length of the sequence");
    rx_node *cosines = angles_at(b, call, ROTARY_COSINES, positions, shape[3]);
    rx_node *sines = angles_at(b, call, ROTARY_SINES, positions, shape[3]);
    rx_node *y = rx_onnx_rotate(b, heads, cosines, sines, rx_onnx_flag(call, "interleaved", false));
    return rx_onnx_input(call, ROTARY_INPUT)->type->rank == 4 ? rx_onnx_swap_heads(b, y)
                                                              : rx_onnx_merge_axes(b, y, 2, 4);
}

static const onnx_converter converters[] = {
    {"Attention", 2, 7, convert_attention, .note = "Without `do_rotary` or a shared cache buffer."},
    {"MultiHeadAttention", 1, MHA_INPUT_COUNT, convert_multi_head_attention},
    {"QAttention", 5, 9, convert_quantized_attention,
     .note = "Without `do_rotary` or a shared cache buffer."},
    {"RotaryEmbedding", 4, 4, convert_rotary_embedding},
    {0},
};

const onnx_family rx_onnx_transformers = {NULL, converters};
