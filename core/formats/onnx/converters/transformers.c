/* The attention operators of com.microsoft, which ONNX Runtime's optimizers and exporters write. */
#include <math.h>

#include "formats/onnx/converters/attention.h"
#include "formats/onnx/converters/quantized.h"

static void refuse_if(const onnx_call *call, bool used, const char *what) {
    if (used)
        rx_fail(call->b, NULL, RX_CODE_UNSUPPORTED, "%s is not supported", what);
}

/* A mask is the length of each sequence, or the ends and then the starts, or 1 for each key that
 * may be seen: [batch, keys] or [batch, queries, keys]. */
static void apply_padding_mask(rx_builder *b, onnx_call *call, size_t index, onnx_attention *a) {
    double penalty = rx_onnx_float(call, "mask_filter_value", -10000);
    if (!rx_onnx_optional(call, index))
        return;
    rx_node *mask = rx_onnx_ranked(call, index, 1, 3);
    if (mask->type->rank > 1) {
        rx_node *visible = rx_binary_scalar(b, "greater", mask, 0);
        while (visible->type->rank < 4)
            visible = rx_insert_axis(b, visible, 1);
        rx_onnx_mask_scores(b, a, visible, penalty);
        return;
    }
    const rx_dim *batch = a->query->type->shape[0];
    if (mask->type->shape[0] == batch || rx_onnx_known_dim(call, mask->type->shape[0]) !=
                                             rx_checked_mul(2, rx_onnx_known_dim(call, batch))) {
        rx_check_extent(b, mask, 0, batch, "the size of the batch");
        rx_onnx_mask_lengths(b, a, mask, penalty);
        return;
    }
    rx_onnx_mask_lengths(b, a, rx_onnx_piece(b, mask, 0, 0, batch), penalty);
    rx_node *starts =
        rx_along_axis(b, rx_cast(b, rx_onnx_piece(b, mask, 0, 1, batch), RX_INT64), 0, 4);
    rx_onnx_mask_scores(
        b, a, rx_binary(b, "less_equal", starts, rx_iota(b, a->key->type->shape[1])), penalty);
}

static rx_node *attend_and_merge(rx_builder *b, onnx_call *call, onnx_attention *a, size_t mask,
                                 size_t bias) {
    a->scale = rx_onnx_float(call, "scale", 0);
    if (rx_onnx_flag(call, "unidirectional", false))
        a->causal_offset = rx_dim_sub(a->key->type->shape[1], a->query->type->shape[1]);
    if (rx_onnx_optional(call, bias))
        rx_onnx_add_bias(b, a, rx_onnx_input(call, bias));
    apply_padding_mask(b, call, mask, a);
    return rx_onnx_merge_axes(b, rx_onnx_attend(b, a), 2, 4);
}

/* `projected` holds the queries, keys and values side by side, and `past` both caches. */
static rx_node *attend_packed(rx_builder *b, onnx_call *call, rx_node *projected, size_t mask,
                              size_t past, size_t bias) {
    refuse_if(call, rx_onnx_flag(call, "do_rotary", false), "attribute `do_rotary`");
    refuse_if(call, rx_onnx_flag(call, "past_present_share_buffer", false),
              "a shared cache buffer");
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
    return attend_and_merge(b, call, &(onnx_attention){parts[0], parts[1], parts[2]}, mask, bias);
}

static rx_node *convert_attention(rx_builder *b, onnx_call *call) {
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, ATTENTION_BIAS };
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

static rx_node *convert_multi_head_attention(rx_builder *b, onnx_call *call) {
    enum { QUERY, KEY, VALUE, BIAS, MASK, ATTENTION_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH };
    refuse_if(call, call->inputs.count > PAST_LENGTH, "a shared cache buffer");
    rx_node *parts[3];
    const rx_dim *offset = rx_int(b, 0);
    for (size_t i = QUERY; i <= VALUE; i++) {
        /* An operand of rank 5 packs those that follow it too, on its axis 3. */
        size_t source = i;
        while (source > QUERY && !rx_onnx_optional(call, source))
            source--;
        rx_node *x = rx_onnx_ranked(call, source, source == i ? 3 : 5, 5);
        int rank = x->type->rank;
        parts[i] = rank == 5   ? rx_onnx_select(b, x, 3, (int64_t)(i - source))
                   : rank == 4 ? rx_onnx_swap_heads(b, x)
                               : rx_onnx_split_heads(call, x, "num_heads");
        const rx_dim *width = rx_onnx_volume(b, parts[i], 2, 4);
        if (rx_onnx_optional(call, BIAS) && rank != 4) {
            rx_node *bias = rx_slice(b, rx_onnx_ranked(call, BIAS, 1, 1), 0, offset, width, 1);
            parts[i] =
                rx_binary(b, "add", parts[i], rx_reshape(b, bias, 2, parts[i]->type->shape + 2));
        }
        offset = rx_dim_add(offset, width);
    }
    rx_onnx_set_output(call, 1,
                       rx_onnx_extend_cache(b, rx_onnx_optional(call, PAST_KEY), &parts[KEY]));
    rx_onnx_set_output(call, 2,
                       rx_onnx_extend_cache(b, rx_onnx_optional(call, PAST_VALUE), &parts[VALUE]));
    return attend_and_merge(b, call, &(onnx_attention){parts[QUERY], parts[KEY], parts[VALUE]},
                            MASK, ATTENTION_BIAS);
}

/* ---- Grouped queries ---- */

enum {
    GQA_QUERY,
    GQA_KEY,
    GQA_VALUE,
    GQA_PAST_KEY,
    GQA_PAST_VALUE,
    GQA_LAST_KEYS,
    GQA_TOTAL_LENGTH,
    GQA_COSINES,
    GQA_SINES,
    GQA_POSITIONS,
    GQA_BIAS,
    GQA_INPUT_COUNT,
};

static void read_grouped_operands(rx_builder *b, const onnx_call *call, rx_node *parts[3]) {
    if (rx_onnx_optional(call, GQA_KEY)) {
        for (size_t i = GQA_QUERY; i <= GQA_VALUE; i++)
            parts[i] = rx_onnx_split_heads(call, rx_onnx_ranked(call, i, 3, 3),
                                           i == GQA_QUERY ? "num_heads" : "kv_num_heads");
        return;
    }
    const rx_dim *shared = rx_int(b, rx_onnx_positive(call, "kv_num_heads", 0));
    const rx_dim *heads[] = {rx_int(b, rx_onnx_positive(call, "num_heads", 0)), shared, shared};
    const rx_dim *all = rx_dim_add(heads[0], rx_dim_mul_int(shared, 2));
    rx_node *packed = rx_onnx_ranked(call, GQA_QUERY, 3, 3);
    packed = rx_onnx_regroup(b, packed, 2, 3, 2,
                             ONNX_DIMS(all, rx_onnx_divide_evenly(b, packed, 2, all)));
    rx_onnx_cut(b, packed, 2, (onnx_dims){heads, 3}, parts);
}

/* The cache grown to `length`, with `fresh` written at `positions` [batch, sequence]. */
static rx_node *write_cache(rx_builder *b, const onnx_call *call, size_t index, rx_node *fresh,
                            rx_node *positions, const rx_dim *length) {
    fresh = rx_onnx_swap_heads(b, fresh);
    if (!rx_onnx_optional(call, index))
        return fresh;
    rx_node *past = rx_onnx_ranked(call, index, 4, 4);
    rx_node *grown = rx_onnx_resize_axis(b, past, 2, rx_dim_max(length, past->type->shape[2]));
    rx_node *indices = rx_insert_axis(b, rx_insert_axis(b, positions, 1), 3);
    indices = rx_broadcast(b, indices, 4, fresh->type->shape);
    return rx_emit(b, "scatter_elements", RX_ARGS(grown, indices, fresh),
                   RX_WITH({"axis", RX_INT(2)}));
}

static rx_node *rotate_at(rx_builder *b, const onnx_call *call, rx_node *x, size_t cosines,
                          rx_node *positions, const char *interleaved) {
    rx_node *angles[2];
    for (size_t i = 0; i < 2; i++)
        angles[i] = rx_onnx_take(b, rx_onnx_ranked(call, cosines + i, 2, 2), positions, 0);
    return rx_onnx_rotate(b, x, angles[0], angles[1], rx_onnx_flag(call, interleaved, false));
}

static void mask_grouped_keys(rx_builder *b, const onnx_call *call, onnx_attention *a,
                              rx_node *positions) {
    rx_node *queries = rx_insert_axis(b, rx_insert_axis(b, positions, 1), 3);
    int64_t window = rx_onnx_int(call, "local_window_size", -1);
    rx_onnx_mask_window(b, a, queries, window > 0 ? window - 1 : -1, 0);
    if (!rx_onnx_optional(call, GQA_BIAS))
        return;
    rx_node *bias = rx_onnx_ranked(call, GQA_BIAS, 4, 4);
    rx_onnx_add_bias(b, a, rx_onnx_resize_axis(b, bias, 3, a->key->type->shape[1]));
}

/* Each sequence of the batch has its own length, so its new keys go to its own place in the cache.
 */
static rx_node *convert_group_query_attention(rx_builder *b, onnx_call *call) {
    refuse_if(call, call->inputs.count > GQA_INPUT_COUNT, "a head sink or a quantized cache");
    refuse_if(call, rx_onnx_int(call, "smooth_softmax", 0) > 0, "attribute `smooth_softmax`");
    ONNX_IGNORE(call, "rotary_interleaved");
    rx_node *parts[3];
    read_grouped_operands(b, call, parts);
    const rx_dim *const *shape = parts[GQA_QUERY]->type->shape;
    rx_node *last = ONNX_RESHAPE(b, rx_cast(b, rx_onnx_input(call, GQA_LAST_KEYS), RX_INT64),
                                 shape[0], rx_int(b, 1));
    rx_node *starts = rx_binary_scalar(
        b, "maximum", rx_onnx_binary_dim(b, "subtract", last, rx_dim_add_int(shape[1], -1)), 0);
    rx_node *positions = rx_binary(b, "add", starts, rx_iota(b, shape[1]));
    rx_node *turns = rx_onnx_optional(call, GQA_POSITIONS)
                         ? rx_onnx_ranked(call, GQA_POSITIONS, 2, 2)
                         : positions;
    for (size_t i = GQA_QUERY; i <= GQA_KEY && rx_onnx_flag(call, "do_rotary", false); i++)
        parts[i] = rotate_at(b, call, parts[i], GQA_COSINES, turns, "rotary_interleaved");
    const rx_dim *length = rx_onnx_dim(call, GQA_TOTAL_LENGTH);
    for (size_t i = GQA_KEY; i <= GQA_VALUE; i++) {
        rx_node *cache =
            write_cache(b, call, i + GQA_PAST_KEY - GQA_KEY, parts[i], positions, length);
        rx_onnx_set_output(call, i, cache);
        parts[i] = rx_onnx_swap_heads(b, cache);
    }
    onnx_attention a = {parts[GQA_QUERY], parts[GQA_KEY], parts[GQA_VALUE],
                        .scale = rx_onnx_float(call, "scale", 0),
                        .softcap = rx_onnx_float(call, "softcap", 0)};
    mask_grouped_keys(b, call, &a, positions);
    return rx_onnx_merge_axes(b, rx_onnx_attend(b, &a), 2, 4);
}

static rx_node *convert_rotary_embedding(rx_builder *b, onnx_call *call) {
    enum { INPUT, POSITIONS, COSINES };
    ONNX_IGNORE(call, "num_heads");
    rx_node *x = rx_onnx_ranked(call, INPUT, 3, 4),
            *positions = rx_onnx_ranked(call, POSITIONS, 0, 2), *heads;
    if (x->type->rank == 4) {
        heads = rx_onnx_swap_heads(b, x);
    } else if (rx_onnx_int(call, "num_heads", 0) > 0) {
        heads = rx_onnx_split_heads(call, x, "num_heads");
    } else {
        const rx_dim *width =
            rx_dim_mul_int(rx_onnx_ranked(call, COSINES, 2, 2)->type->shape[1], 2);
        heads =
            rx_onnx_regroup(b, x, 2, 3, 2, ONNX_DIMS(rx_onnx_divide_evenly(b, x, 2, width), width));
    }
    /* One position is that of the first token. */
    if (positions->type->rank < 2) {
        rx_node *steps = rx_insert_axis(
            b, rx_cast(b, rx_iota(b, heads->type->shape[1]), positions->type->dtype), 0);
        positions = rx_binary(b, "add", steps, rx_onnx_scalar(call, POSITIONS));
    }
    rx_node *y = rotate_at(b, call, heads, COSINES, positions, "interleaved");
    return x->type->rank == 4 ? rx_onnx_swap_heads(b, y) : rx_onnx_merge_axes(b, y, 2, 4);
}

static const onnx_converter converters[] = {
    {"Attention", 2, 7, convert_attention, .note = "Without `do_rotary` or a shared cache buffer."},
    {"GroupQueryAttention", 7, ONNX_MANY, convert_group_query_attention,
     .note = "Without head sinks, `smooth_softmax` or a quantized cache."},
    {"MultiHeadAttention", 1, ONNX_MANY, convert_multi_head_attention,
     .note = "Without a shared cache buffer."},
    {"QAttention", 5, 9, convert_quantized_attention,
     .note = "Without `do_rotary` or a shared cache buffer."},
    {"RotaryEmbedding", 4, 4, convert_rotary_embedding},
    {0},
};

const onnx_family rx_onnx_transformers = {NULL, converters};
