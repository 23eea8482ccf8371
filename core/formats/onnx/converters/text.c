/* The operators on text. None that makes new strings runs, which leaves the counting of n-grams. */
#include <stdlib.h>

#include "formats/onnx/converters/shared.h"

static int compare_ints(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* The same search, of `keys` now and of `*found` in the run: each becomes the position of its first
 * equal among the sorted keys, and what has no equal becomes `count`. */
static void number_keys(rx_builder *b, int64_t *keys, int64_t count, rx_node **found) {
    int64_t *sorted = RX_NEW_ARRAY(b->arena, int64_t, (size_t)count + 1);
    memcpy(sorted, keys, (size_t)count * sizeof *keys);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_ints);
    for (int64_t i = 0; i < count; i++) {
        int64_t low = 0, high = count;
        while (low < high) {
            int64_t middle = (low + high) / 2;
            if (sorted[middle] < keys[i])
                low = middle + 1;
            else
                high = middle;
        }
        keys[i] = low;
    }
    rx_node *positions = rx_binary(b, "bucketize", *found,
                                   rx_onnx_int_vector(b, (onnx_ints){sorted, (size_t)count}));
    rx_node *nearest = rx_onnx_take(
        b, rx_onnx_int_vector(b, (onnx_ints){sorted, (size_t)count + 1}), positions, 0);
    rx_node *sought = *found;
    rx_node *absent = rx_scalar_int(b, RX_INT64, count);
    *found = rx_formula(b, "where(sought == nearest, positions, absent)",
                        RX_NAMED(sought, nearest, positions, absent));
}

/* The n-grams of the pool that have one length. */
typedef struct gram_list {
    int64_t length, count;
    const int64_t *tokens, *outputs;
} gram_list;

/* For the n-grams of x [rows, tokens] whose tokens lie `step` apart, the output that each counts
 * towards, or `none`. They are numbered token by token, so the work is linear in the pool. */
static rx_node *match_grams(rx_builder *b, rx_node *x, gram_list grams, int64_t step,
                            int64_t none) {
    const rx_dim *extent = x->type->shape[1];
    const rx_dim *starts =
        rx_dim_max(rx_dim_add_int(extent, -rx_checked_mul(grams.length - 1, step)), rx_int(b, 0));
    int64_t *prefixes = RX_NEW_ARRAY(b->arena, int64_t, (size_t)grams.count);
    int64_t *tokens = RX_NEW_ARRAY(b->arena, int64_t, (size_t)grams.count);
    rx_node *matched = rx_scalar_int(b, RX_INT64, 0);
    for (int64_t k = 0; k < grams.length; k++) {
        rx_node *found = rx_slice(b, x, 1, rx_dim_min(rx_int(b, k * step), extent), starts, 1);
        for (int64_t i = 0; i < grams.count; i++)
            tokens[i] = grams.tokens[i * grams.length + k];
        number_keys(b, tokens, grams.count, &found);
        for (int64_t i = 0; i < grams.count; i++)
            prefixes[i] = prefixes[i] * (grams.count + 1) + tokens[i];
        matched = rx_binary(b, "add",
                            rx_onnx_binary_dim(b, "multiply", matched, rx_int(b, grams.count + 1)),
                            found);
        number_keys(b, prefixes, grams.count, &matched);
    }
    int64_t *outputs = RX_NEW_ARRAY(b->arena, int64_t, (size_t)grams.count + 1);
    outputs[grams.count] = none;
    for (int64_t i = 0; i < grams.count; i++)
        outputs[prefixes[i]] = grams.outputs[i];
    return rx_onnx_take(b, rx_onnx_int_vector(b, (onnx_ints){outputs, (size_t)grams.count + 1}),
                        matched, 0);
}

/* Gives the pool as integers. Strings, there and in `*x`, become their last position in it. */
static onnx_ints numbered_pool(rx_builder *b, const onnx_call *call, rx_node **x) {
    bool has_strings = (*x)->type->dtype == RX_DTYPE_STRING;
    rx_onnx_required(call, has_strings ? "pool_strings" : "pool_int64s");
    if (!has_strings) {
        *x = rx_cast(b, *x, RX_INT64);
        return rx_onnx_ints(call, "pool_int64s");
    }
    onnx_names pool = rx_onnx_strings(call, "pool_strings");
    int64_t *numbers = RX_NEW_ARRAY(b->arena, int64_t, pool.count);
    rx_table last = {0};
    for (size_t i = 0; i < pool.count; i++)
        rx_table_set(&last, b->arena, pool.items[i], &numbers[i]);
    for (size_t i = 0; i < pool.count; i++)
        numbers[i] = (int64_t *)rx_table_get(&last, pool.items[i]) - numbers;
    *x = rx_binary(b, "lookup", rx_onnx_string_vector(b, pool), *x);
    return (onnx_ints){numbers, pool.count};
}

/* float32[rows, width + 1], where the last column counts what is not in the pool. */
static rx_node *count_grams(rx_builder *b, const onnx_call *call, rx_node *x, int64_t width) {
    onnx_ints pool = numbered_pool(b, call, &x), starts = rx_onnx_ints(call, "ngram_counts");
    onnx_ints outputs = rx_onnx_ints(call, "ngram_indexes");
    int64_t shortest = rx_onnx_positive(call, "min_gram_length", 0),
            longest = rx_onnx_positive(call, "max_gram_length", 0);
    int64_t skips = rx_onnx_int(call, "max_skip_count", 0), seen = 0;
    if (skips > RX_MAX_ONNX_SKIPS)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "attribute `max_skip_count` must be at most %d",
                RX_MAX_ONNX_SKIPS);
    rx_node *one = rx_scalar(b, RX_FLOAT32, 1);
    rx_node *counts =
        rx_full(b, RX_FLOAT32, 0, 2, ONNX_DIMS(x->type->shape[0], rx_int(b, width + 1)));
    for (size_t i = 0; i < starts.count; i++) {
        int64_t start = starts.items[i],
                end = i + 1 < starts.count ? starts.items[i + 1] : (int64_t)pool.count;
        int64_t length = (int64_t)i + 1;
        if (start < 0 || end < start || end > (int64_t)pool.count ||
            seen + (end - start) / length > (int64_t)outputs.count)
            rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `ngram_counts` does not fit the pool and its indexes");
        gram_list grams = {length, (end - start) / length};
        if (grams.count == 0)
            continue;
        grams.tokens = pool.items + start;
        grams.outputs = outputs.items + seen;
        seen += grams.count;
        for (int64_t skip = 0;
             length >= shortest && length <= longest && skip <= (length > 1 ? skips : 0); skip++) {
            rx_node *hits = match_grams(b, x, grams, skip + 1, width);
            counts = rx_emit(b, "scatter_elements",
                             RX_ARGS(counts, hits, rx_broadcast(b, one, 2, hits->type->shape)),
                             RX_WITH({"axis", RX_INT(1)}, {"reduction", RX_STRING("add")}));
        }
    }
    return counts;
}

static rx_node *convert_tf_idf(rx_builder *b, onnx_call *call) {
    enum { TF, IDF, TFIDF };
    int mode = rx_onnx_choice(call, "mode", "TF|IDF|TFIDF");
    rx_node *x = rx_onnx_ranked(call, 0, 1, 2);
    onnx_ints outputs = rx_onnx_ints(call, "ngram_indexes");
    int64_t width = 0;
    for (size_t i = 0; i < outputs.count; i++) {
        if (outputs.items[i] < 0 || outputs.items[i] >= RX_MAX_ONNX_ITEMS)
            rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                    "attribute `ngram_indexes` must lie in [0, %d)", RX_MAX_ONNX_ITEMS);
        width = outputs.items[i] >= width ? outputs.items[i] + 1 : width;
    }
    rx_node *counts = count_grams(b, call, x->type->rank == 1 ? rx_insert_axis(b, x, 0) : x, width);
    counts = rx_onnx_piece(b, counts, 1, 0, rx_int(b, width));
    if (mode == IDF)
        counts = rx_binary_scalar(b, "minimum", counts, 1);
    onnx_floats weights = rx_onnx_floats(call, "weights");
    if (mode != TF && weights.count > 0) {
        rx_tensor factors = rx_tensor_new(b->arena, RX_FLOAT32, 1, &width);
        for (size_t i = 0; i < (size_t)width; i++)
            ((float *)factors.data)[i] = i < weights.count ? (float)weights.items[i] : 1;
        counts = rx_binary(b, "multiply", counts, rx_build_const(b, &factors));
    }
    return x->type->rank == 1 ? rx_remove_axis(b, counts, 0) : counts;
}

static const char no_strings[] = "Strings are only looked up, compared and moved.";

static const onnx_converter converters[] = {
    {"ImageDecoder", .note = "Decode images before they are sent."},
    {"RegexFullMatch", .note = no_strings},
    {"StringConcat", .note = no_strings},
    {"StringNormalizer", .note = no_strings},
    {"StringSplit", .note = no_strings},
    {"TfIdfVectorizer", 1, 1, convert_tf_idf},
    {0},
};

const onnx_family rx_onnx_text = {converters};
