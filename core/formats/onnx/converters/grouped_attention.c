/* GroupQueryAttention of com.microsoft. Each sequence of the batch has its own length, so its new
 * keys go to its own place in the cache. */
#include "formats/onnx/converters/attention.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_KEYS,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITIONS,
    BIAS,
    SINKS,
    KEY_SCALE,
    VALUE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    QUERY_LENGTHS,
    INPUT_COUNT,
};

/* One call. Its nodes are int64[batch, 1], and count tokens from the start of each sequence. */
typedef struct step {
    onnx_call *call;
    const rx_dim *queries, *new_keys; /* no new keys come if the layer uses another's cache */
    const rx_dim *total, *capacity;   /* of the longest sequence, and of the cache that comes in */
    int64_t window;                   /* -1 for none */
    bool slides;                      /* the cache holds only the latest tokens */
    rx_node *length;                  /* with the new tokens */
    rx_node *valid;                   /* how many of the new tokens are not padding */
    rx_node *evicted;                 /* how many tokens the cache has lost before its first row */
    rx_node *kept;                    /* how many rows of the cache are in use */
} step;

static void read_operands(rx_builder *b, const onnx_call *call, rx_node *parts[3]) {
    if (rx_onnx_optional(call, KEY)) {
        for (size_t i = QUERY; i <= VALUE; i++)
            parts[i] = rx_onnx_split_heads(call, rx_onnx_ranked(call, i, 3, 3),
                                           i == QUERY ? "num_heads" : "kv_num_heads");
        return;
    }
    const rx_dim *shared = rx_int(b, rx_onnx_positive(call, "kv_num_heads", 0));
    const rx_dim *heads[] = {rx_int(b, rx_onnx_positive(call, "num_heads", 0)), shared, shared};
    const rx_dim *all = rx_dim_add(heads[0], rx_dim_mul_int(shared, 2));
    rx_node *packed = rx_onnx_ranked(call, QUERY, 3, 3);
    packed = rx_onnx_regroup(b, packed, 2, 3, 2,
                             ONNX_DIMS(all, rx_onnx_divide_evenly(b, packed, 2, all)));
    rx_onnx_cut(b, packed, 2, (onnx_dims){heads, 3}, parts);
}

static void refuse_quantized_cache(rx_builder *b, const onnx_call *call) {
    const char *kinds = "NONE|PER_TENSOR|PER_CHANNEL";
    if (rx_onnx_choice(call, "k_quant_type", kinds) ||
        rx_onnx_choice(call, "v_quant_type", kinds) || rx_onnx_flag(call, "kv_cache_bit_width", 0))
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "a quantized cache is not supported");
    rx_onnx_ignore_input(call, KEY_SCALE);
    rx_onnx_ignore_input(call, VALUE_SCALE);
}

/* ---- Lengths ---- */

/* A cache that is full drops all but the last `window - 1` tokens at once. */
static rx_node *evicted_at(rx_builder *b, const step *s, rx_node *length) {
    if (!s->slides)
        return rx_scalar_int(b, RX_INT64, 0);
    const rx_dim *at_once = rx_dim_add_int(s->capacity, 1 - s->window);
    rx_node *excess = rx_onnx_binary_dim(b, "subtract", length, rx_int(b, s->window));
    rx_node *times =
        rx_onnx_binary_dim(b, "divide", rx_binary_scalar(b, "maximum", excess, 0), at_once);
    return rx_onnx_binary_dim(b, "multiply", times, at_once);
}

static void check_lengths(rx_builder *b, const step *s) {
    RX_REQUIRE(b, rx_cond_or(rx_cond_eq(s->new_keys, s->queries), rx_cond_eq_int(s->new_keys, 0)),
               RX_CODE_SHAPE_MISMATCH, "there must be %s new keys, one for each query, or none",
               rx_dim_string(s->queries));
    if (s->slides)
        RX_REQUIRE(b, rx_cond_at_least(s->capacity, s->window), RX_CODE_SHAPE_MISMATCH,
                   "a cache of %s tokens cannot hold the window of %" PRId64,
                   rx_dim_string(s->capacity), s->window);
    else if (!rx_onnx_optional(s->call, QUERY_LENGTHS))
        RX_REQUIRE(b, rx_cond_le(s->total, rx_dim_add(s->capacity, s->new_keys)),
                   RX_CODE_SHAPE_MISMATCH,
                   "the total length, %s, is more than the %s cached and %s new tokens",
                   rx_dim_string(s->total), rx_dim_string(s->capacity), rx_dim_string(s->new_keys));
}

static rx_node *per_sequence(rx_builder *b, const onnx_call *call, size_t index,
                             const rx_dim *batch) {
    return ONNX_RESHAPE(b, rx_cast(b, rx_onnx_input(call, index), RX_INT64), batch, rx_int(b, 1));
}

static step read_step(rx_builder *b, onnx_call *call, rx_node *const parts[3]) {
    const rx_dim *batch = parts[QUERY]->type->shape[0];
    step s = {.call = call,
              .queries = parts[QUERY]->type->shape[1],
              .new_keys = parts[KEY]->type->shape[1],
              .total = rx_onnx_dim(call, TOTAL_LENGTH),
              .capacity = rx_int(b, 0),
              .window = rx_onnx_int(call, "local_window_size", -1),
              .slides = rx_onnx_flag(call, "sliding_window_cache", false)};
    if (s.window != -1 || s.slides)
        rx_onnx_positive(call, "local_window_size", 0);
    if (rx_onnx_optional(call, PAST_KEY) || rx_onnx_optional(call, PAST_VALUE))
        s.capacity = rx_same_extent(b, rx_onnx_ranked(call, PAST_KEY, 4, 4), 2,
                                    rx_onnx_ranked(call, PAST_VALUE, 4, 4), 2);
    check_lengths(b, &s);
    s.length = rx_binary_scalar(b, "add", per_sequence(b, call, LAST_KEYS, batch), 1);
    s.valid = rx_onnx_binary_dim(b, "minimum", s.length, s.queries);
    if (rx_onnx_optional(call, QUERY_LENGTHS))
        s.valid = rx_binary(b, "minimum", s.valid, per_sequence(b, call, QUERY_LENGTHS, batch));
    rx_node *before =
        rx_binary(b, "subtract", s.length, rx_onnx_binary_dim(b, "minimum", s.valid, s.new_keys));
    s.evicted = evicted_at(b, &s, before);
    s.kept = rx_binary(b, "subtract", before, s.evicted);
    return s;
}

/* [batch, queries] */
static rx_node *query_positions(rx_builder *b, const step *s) {
    rx_node *first = rx_binary(b, "subtract", s->length, s->valid);
    return rx_binary(b, "add", first, rx_iota(b, s->queries));
}

/* ---- Queries and keys ---- */

static void normalize_heads(rx_builder *b, const onnx_call *call, rx_node *parts[3]) {
    static const char *const epsilons[] = {[QUERY] = "q_norm_epsilon", [KEY] = "k_norm_epsilon"};
    double shared = rx_onnx_float(call, "qk_norm_epsilon", 1e-6);
    bool wanted = rx_onnx_optional(call, QUERY_NORM) || rx_onnx_optional(call, KEY_NORM);
    for (size_t i = QUERY; i <= KEY; i++) {
        double epsilon = rx_onnx_float(call, epsilons[i], shared);
        if (wanted)
            parts[i] = rx_emit(b, "nn.rms_norm",
                               RX_ARGS(parts[i], rx_onnx_ranked(call, QUERY_NORM + i, 1, 1)),
                               RX_WITH({"axes", RX_INTS(3)}, {"epsilon", RX_FLOAT(epsilon)}));
    }
}

/* In a first prompt, the very first of the given positions is where every sequence starts. */
static rx_node *given_positions(rx_builder *b, const step *s) {
    rx_node *given = rx_onnx_ranked(s->call, POSITIONS, 2, 2);
    rx_check_extent(b, given, 0, s->length->type->shape[0], "the size of the batch");
    RX_REQUIRE(b, rx_cond_le(s->queries, given->type->shape[1]), RX_CODE_SHAPE_MISMATCH,
               "%s is less than the %s queries", rx_describe_extent(b, given, 1),
               rx_dim_string(s->queries));
    rx_node *own = rx_onnx_piece(b, given, 1, 0, s->queries);
    if (rx_onnx_optional(s->call, QUERY_LENGTHS))
        return own;
    rx_node *first =
        rx_onnx_take(b, rx_unary(b, "flatten", given), rx_scalar_int(b, RX_INT64, 0), 0);
    rx_node *counted = rx_binary(b, "add", first, rx_iota(b, s->queries));
    rx_node *is_first_prompt =
        rx_onnx_binary_dim(b, "equal", rx_dim_tensor(b, RX_INT64, s->total), s->queries);
    return rx_where(b, is_first_prompt, counted, own);
}

static void rotate_heads(rx_builder *b, const step *s, rx_node *parts[3]) {
    const onnx_call *call = s->call;
    bool interleaved = rx_onnx_flag(call, "rotary_interleaved", false);
    if (!rx_onnx_flag(call, "do_rotary", false)) {
        for (size_t i = COSINES; i <= POSITIONS; i++)
            rx_onnx_ignore_input(call, i);
        return;
    }
    rx_node *positions =
        rx_onnx_optional(call, POSITIONS) ? given_positions(b, s) : query_positions(b, s);
    /* The padding of a chunk may lie past the end of the tables. */
    if (rx_onnx_optional(call, QUERY_LENGTHS)) {
        rx_node *query = rx_iota(b, s->queries);

        positions =
            rx_formula(b, "positions * int64(query < valid)", RX_NAMED(positions, query, s->valid));
    }
    for (size_t i = QUERY; i <= KEY; i++) {
        rx_node *own = rx_onnx_piece(b, positions, 1, 0, parts[i]->type->shape[1]);
        rx_node *cosines = rx_onnx_take(b, rx_onnx_ranked(call, COSINES, 2, 2), own, 0);
        rx_node *sines = rx_onnx_take(b, rx_onnx_ranked(call, SINES, 2, 2), own, 0);
        parts[i] = rx_onnx_rotate(b, parts[i], cosines, sines, interleaved);
    }
}

/* ---- The cache, which is [batch, heads, rows, width] ---- */

/* From [batch, rows], to broadcast with a cache, or as the queries of the scores. */
static rx_node *as_rows(rx_builder *b, rx_node *x) {
    return rx_insert_axis(b, rx_insert_axis(b, x, 1), 3);
}

static rx_node *first_rows(rx_builder *b, rx_node *cache, rx_node *counts) {
    rx_node *used = as_rows(b, rx_binary(b, "less", rx_iota(b, cache->type->shape[2]), counts));
    return rx_where(b, used, cache, rx_scalar(b, cache->type->dtype, 0));
}

typedef struct cache_write {
    const step *s;
    rx_node *past, *fresh;
    const rx_dim *rows; /* of the result */
} cache_write;

/* Rows that are not in use may hold anything, and a weight of 0 would not hide a NaN. */
static rx_node *scatter_rows(rx_builder *b, const cache_write *w) {
    rx_node *grown = rx_onnx_resize_axis(b, first_rows(b, w->past, w->s->kept), 2, w->rows);
    rx_node *places = as_rows(b, rx_binary(b, "add", w->s->kept, rx_iota(b, w->s->new_keys)));
    return rx_scatter_elements(b, "update", grown,
                               rx_broadcast(b, places, 4, w->fresh->type->shape), w->fresh, 2);
}

static rx_node *build_write(rx_builder *b, void *argument, int branch) {
    const cache_write *w = argument;
    /* In 16 bits like the other branch, whose result would otherwise be widened to match. */
    if (branch == 1)
        return rx_round_to(b, scatter_rows(b, w), w->past->type->dtype);
    /* All of them, but counted so that both branches have one type. */
    rx_node *added = rx_slice(b, w->fresh, 2, rx_int(b, 0), rx_dim_sub(w->rows, w->s->capacity), 1);
    return rx_concat(b, RX_ARGS(w->past, added), 2);
}

/* Whether every sequence fills the cache, and that grows by the new tokens. */
static rx_node *only_appends(rx_builder *b, const step *s, const rx_dim *rows) {
    rx_node *misfit = rx_onnx_binary_dim(b, "not_equal", s->kept, s->capacity);
    rx_node *misfits =
        rx_reduce(b, "sum", rx_cast(b, misfit, RX_INT64), rx_axis_range(0, 2), false);
    rx_node *shortfall =
        rx_dim_tensor(b, RX_INT64, rx_dim_sub(rx_dim_add(s->capacity, s->new_keys), rows));
    return rx_formula(b, "misfits == 0 and shortfall == 0", RX_NAMED(misfits, shortfall));
}

/* The cache that comes in as input `index`, with room for `fresh`, and that written to it. */
static rx_node *write_cache(rx_builder *b, const step *s, size_t index, rx_node *fresh) {
    fresh = rx_onnx_swap_heads(b, fresh);
    rx_node *past = rx_onnx_optional(s->call, index);
    past = past ? past : rx_onnx_piece(b, fresh, 2, 0, s->capacity);
    if (rx_onnx_optional(s->call, QUERY_LENGTHS))
        fresh = first_rows(b, fresh, s->valid);
    const rx_dim *rows =
        s->slides ? rx_dim_add(s->capacity, s->new_keys) : rx_dim_max(s->total, s->capacity);
    cache_write w = {s, past, fresh, rows};
    const rx_dim *growth = rx_dim_sub(rows, s->capacity);
    if (rx_dim_is(growth, 0) || rx_cond_is_false(rx_cond_eq(growth, s->new_keys)))
        return scatter_rows(b, &w);
    /* A state's cache then grows where it lies. */
    for (int axis = 0; axis < 4; axis++)
        if (axis != 2)
            rx_same_extent(b, past, axis, fresh, axis);
    return rx_build_if(b, only_appends(b, s, rows), build_write, &w);
}

/* Takes `cache` back to its capacity, with the rows that stay at its start. */
static rx_node *slide(rx_builder *b, const step *s, rx_node *cache) {
    rx_node *evicted = evicted_at(b, s, s->length);
    rx_node *dropped = rx_binary(b, "subtract", evicted, s->evicted);
    rx_node *rows =
        rx_onnx_binary_dim(b, "minimum", rx_binary(b, "add", dropped, rx_iota(b, s->capacity)),
                           rx_dim_add_int(cache->type->shape[2], -1));
    rx_type *result = rx_type_copy(b->arena, cache->type);
    result->shape[2] = s->capacity;
    cache = rx_gather_elements(b, cache, rx_broadcast(b, as_rows(b, rows), 4, result->shape), 2);
    return first_rows(b, cache, rx_binary(b, "subtract", s->length, evicted));
}

/* ---- The scores ---- */

static void hide_keys(rx_builder *b, const step *s, onnx_attention *a) {
    rx_node *last = rx_binary_scalar(b, "subtract", s->length, 1);
    bool causal = rx_onnx_flag(s->call, "causal", true);
    if (!causal && s->window != -1)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `local_window_size` needs `causal`");
    /* Padding sees what the last token does, and without `causal` so does every query. */
    rx_node *positions = causal ? rx_binary(b, "minimum", query_positions(b, s), last) : last;
    rx_onnx_mask_window(b, a, as_rows(b, rx_binary(b, "subtract", positions, s->evicted)),
                        s->window > 0 ? s->window - 1 : -1, 0);
}

/* Its columns are positions in the sequence, whatever the cache has dropped. */
static rx_node *bias_for_rows(rx_builder *b, const step *s, const rx_dim *rows) {
    rx_node *bias = rx_onnx_ranked(s->call, BIAS, 4, 4);
    const rx_dim *const *shape = bias->type->shape;
    RX_REQUIRE(b, rx_cond_le(s->total, shape[3]), RX_CODE_SHAPE_MISMATCH,
               "%s is less than the total length, %s", rx_describe_extent(b, bias, 3),
               rx_dim_string(s->total));
    if (!s->slides)
        return rx_onnx_resize_axis(b, bias, 3, rows);
    const rx_dim *batch = s->length->type->shape[0], *one = rx_int(b, 1);
    rx_node *columns =
        rx_onnx_binary_dim(b, "minimum", rx_binary(b, "add", s->evicted, rx_iota(b, rows)),
                           rx_dim_add_int(shape[3], -1));
    columns = rx_broadcast(b, ONNX_RESHAPE(b, columns, batch, one, one, rows), 4,
                           ONNX_DIMS(batch, shape[1], shape[2], rows));
    bias = rx_broadcast(b, bias, 4, ONNX_DIMS(batch, shape[1], shape[2], shape[3]));
    return rx_gather_elements(b, bias, columns, 3);
}

static rx_node *sinks_of(rx_builder *b, const onnx_call *call, const rx_node *query) {
    bool is_smooth = rx_onnx_int(call, "smooth_softmax", 0) == 1;
    if (!rx_onnx_optional(call, SINKS))
        return is_smooth ? rx_scalar(b, query->type->dtype, 0) : NULL;
    rx_node *sinks = rx_onnx_ranked(call, SINKS, 1, 1);
    rx_check_extent(b, sinks, 0, query->type->shape[2], "the number of heads");
    return rx_along_axis(b, sinks, 1, 4);
}

/* Also gives output 3: the scores before the softmax or after it, with 0 for hidden keys. */
static rx_node *attend_showing_scores(rx_builder *b, const step *s, onnx_attention *a,
                                      rx_node *mask) {
    enum { BEFORE_SOFTMAX = 1, AFTER_SOFTMAX };
    int64_t shown = rx_onnx_int(s->call, "qk_output", 0);
    if (shown != BEFORE_SOFTMAX && shown != AFTER_SOFTMAX)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "output 3 needs `qk_output` to be 1 or 2");
    if (s->slides)
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "output 3 is not supported with a sliding cache");
    rx_node *stages[ONNX_STAGE_COUNT], *y = rx_onnx_attend_in_stages(b, a, stages);
    rx_node *scores = stages[shown == BEFORE_SOFTMAX ? ONNX_STAGE_BIASED : ONNX_STAGE_WEIGHTS];
    scores = rx_formula(b, "where(isinf(mask), 0, scores)", RX_NAMED(scores, mask));
    rx_onnx_set_output(s->call, 3,
                       rx_cast(b, rx_onnx_resize_axis(b, scores, 3, s->total), y->type->dtype));
    return y;
}

static rx_node *convert_group_query_attention(rx_builder *b, onnx_call *call) {
    refuse_quantized_cache(b, call);
    rx_node *parts[3];
    read_operands(b, call, parts);
    step s = read_step(b, call, parts);
    normalize_heads(b, call, parts);
    rotate_heads(b, &s, parts);
    for (size_t i = KEY; i <= VALUE; i++) {
        rx_node *cache = write_cache(b, &s, i + PAST_KEY - KEY, parts[i]);
        rx_onnx_set_output(call, i, s.slides ? slide(b, &s, cache) : cache);
        parts[i] = rx_onnx_swap_heads(b, cache);
    }
    onnx_attention a = {parts[QUERY],
                        parts[KEY],
                        parts[VALUE],
                        .scale = rx_onnx_float(call, "scale", 0),
                        .softcap = rx_onnx_float(call, "softcap", 0),
                        .sinks = sinks_of(b, call, parts[QUERY])};
    hide_keys(b, &s, &a);
    rx_node *mask = a.bias;
    if (rx_onnx_optional(call, BIAS))
        rx_onnx_add_bias(b, &a, bias_for_rows(b, &s, a.key->type->shape[1]));
    ONNX_IGNORE(call, "qk_output"); /* without its output */
    rx_node *y =
        rx_onnx_wants(call, 3) ? attend_showing_scores(b, &s, &a, mask) : rx_onnx_attend(b, &a);
    return rx_onnx_merge_axes(b, y, 2, 4);
}

static const onnx_converter converters[] = {
    {"GroupQueryAttention", 7, INPUT_COUNT, convert_group_query_attention,
     .note = "Without a quantized cache."},
    {0},
};

const onnx_family rx_onnx_grouped_attention = {NULL, converters};
