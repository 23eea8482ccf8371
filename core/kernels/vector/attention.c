/* The queries that share keys and values, against those where they lie. */
#include "kernels/vector/vector.h"

#if LANES == 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif LANES == 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#else
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#endif

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif

/* Vectors of a value that are summed at once, for each query. */
#define COLUMNS (LANES == 16 ? 4 : 2)

/* Lane i of the result is the sum of the lanes of `sums[i]`. */
INLINE vec add_lanes_of_each(vec *sums) {
    UNROLLED
    for (int count = LANES / 2; count > 0; count /= 2) {
        UNROLLED
        for (int i = 0; i < count; i++) {
            vec a = sums[2 * i], b = sums[2 * i + 1];
            sums[i] = PICK(a, b, EVEN_LANES) + PICK(a, b, ODD_LANES);
        }
    }
    return sums[0];
}

/* Adds `floats` columns of the products. Each query has `span` sums, one for each key; those from
 * `count` on repeat the last key. */
INLINE void add_products(vec *sums, const rx_row_run *queries, int rows, const float *key,
                         const rx_row_run *keys, int span, int64_t count, int64_t column,
                         int64_t floats) {
    vec parts[RX_SHARING_QUERIES];
    UNROLLED
    for (int row = 0; row < rows; row++)
        parts[row] = load_up_to(queries->data + row * queries->stride + column, floats);
    UNROLLED
    for (int k = 0; k < span; k++) {
        vec part = load_up_to(key + column, floats);
        prefetch(key + column, keys->ahead);
        UNROLLED
        for (int row = 0; row < rows; row++)
            sums[row * span + k] = mul_add(parts[row], part, sums[row * span + k]);
        key += k + 1 < count ? keys->stride : 0;
    }
}

INLINE void score_span(const rx_row_run *queries, int rows, const rx_row_run *keys, int64_t first,
                       int span, int64_t count, float *out) {
    const float *key = keys->data + first * keys->stride;
    vec sums[LANES];
    UNROLLED
    for (int k = 0; k < LANES; k++)
        sums[k] = splat(0);
    int64_t column = 0;
    for (; column + LANES <= keys->width; column += LANES)
        add_products(sums, queries, rows, key, keys, span, count, column, LANES);
    if (column < keys->width)
        add_products(sums, queries, rows, key, keys, span, count, column, keys->width - column);
    float scores[LANES];
    store(scores, add_lanes_of_each(sums));
    UNROLLED
    for (int row = 0; row < rows; row++)
        memcpy(out + row * RX_STRETCH_KEYS + first, scores + row * span,
               (size_t)span * sizeof(float));
}

INLINE void score_rows(rx_row_run queries, int rows, rx_row_run keys, float *out) {
    const int span = LANES / (rows == 3 ? 4 : rows);
    int64_t first = 0;
    for (; first + span <= keys.count; first += span)
        score_span(&queries, rows, &keys, first, span, span, out);
    if (first < keys.count)
        score_span(&queries, rows, &keys, first, span, keys.count - first, out);
}

static void score(const rx_row_run *queries, const rx_row_run *keys, float *out) {
    if (queries->count == 1)
        score_rows(*queries, 1, *keys, out);
    else if (queries->count == 2)
        score_rows(*queries, 2, *keys, out);
    else if (queries->count == 3)
        score_rows(*queries, 3, *keys, out);
    else
        score_rows(*queries, 4, *keys, out);
}

INLINE void gather_columns(const float *weights, int rows, const rx_row_run *values, int64_t column,
                           int vectors, int64_t floats, float *out, int64_t out_stride) {
    vec sums[RX_SHARING_QUERIES * COLUMNS];
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        sums[i] = splat(0);
    for (int64_t k = 0; k < values->count; k++) {
        const float *value = values->data + k * values->stride + column;
        UNROLLED
        for (int i = 0; i < vectors; i++) {
            vec part = load_up_to(value + i * LANES, floats);
            prefetch(value + i * LANES, values->ahead);
            UNROLLED
            for (int row = 0; row < rows; row++)
                sums[row * vectors + i] = mul_add(splat(weights[row * RX_STRETCH_KEYS + k]), part,
                                                  sums[row * vectors + i]);
        }
    }
    UNROLLED
    for (int i = 0; i < rows * vectors; i++)
        store_up_to(out + i / vectors * out_stride + column + i % vectors * LANES, sums[i], floats);
}

INLINE void gather_rows(const float *weights, int rows, rx_row_run values, float *out,
                        int64_t out_stride) {
    int64_t column = 0;
    for (; column + COLUMNS * LANES <= values.width; column += COLUMNS * LANES)
        gather_columns(weights, rows, &values, column, COLUMNS, LANES, out, out_stride);
    for (; column < values.width; column += LANES)
        gather_columns(weights, rows, &values, column, 1, values.width - column, out, out_stride);
}

static void gather(const float *weights, int64_t rows, const rx_row_run *values, float *out,
                   int64_t out_stride) {
    if (rows == 1)
        gather_rows(weights, 1, *values, out, out_stride);
    else if (rows == 2)
        gather_rows(weights, 2, *values, out, out_stride);
    else if (rows == 3)
        gather_rows(weights, 3, *values, out, out_stride);
    else
        gather_rows(weights, 4, *values, out, out_stride);
}

const rx_vector_attention ISA(rx_vector_attention) = {.score = score, .gather = gather};
