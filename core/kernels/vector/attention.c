/* One query against keys and values where they lie. */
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

/* Vectors of a value that are summed at once. */
#define COLUMNS 4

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

INLINE void fetch_row(const rx_lookahead *ahead, int64_t row) {
    for (int64_t at = ahead->first; at < ahead->end; at += ahead->step)
        prefetch(ahead->rows, row * ahead->stride + at);
}

/* Lanes from `count` on repeat the last key. */
INLINE vec score_keys(const float *query, const float *keys, int64_t stride, int64_t width,
                      int64_t count) {
    vec sums[LANES];
    UNROLLED
    for (int k = 0; k < LANES; k++)
        sums[k] = splat(0);
    int64_t i = 0;
    for (; i + LANES <= width; i += LANES) {
        vec part = load(query + i);
        const float *key = keys + i;
        UNROLLED
        for (int k = 0; k < LANES; k++) {
            sums[k] = mul_add(part, load(key), sums[k]);
            key += k + 1 < count ? stride : 0;
        }
    }
    if (i < width) {
        vec part = load_some(query + i, width - i);
        UNROLLED
        for (int k = 0; k < LANES; k++) {
            const float *key = keys + (k < count ? k : count - 1) * stride + i;
            sums[k] = mul_add(part, load_some(key, width - i), sums[k]);
        }
    }
    return add_lanes_of_each(sums);
}

static void score(const float *query, const rx_row_run *keys, const rx_lookahead *next,
                  float *out) {
    const rx_lookahead ahead = *next;
    const int64_t stride = keys->stride, width = keys->width, count = keys->count;
    for (int64_t first = 0; first < count; first += LANES) {
        const float *block = keys->data + first * stride;
        int64_t left = count - first;
        for (int64_t k = 0; k < LANES && k < left; k++)
            fetch_row(&ahead, first + k);
        if (left >= LANES)
            store(out + first, score_keys(query, block, stride, width, LANES));
        else
            store_some(out + first, score_keys(query, block, stride, width, left), left);
    }
}

INLINE void gather_columns(const float *weights, const rx_row_run *values, rx_lookahead ahead,
                           int64_t column, int vectors, int64_t floats, float *out) {
    vec sums[COLUMNS];
    UNROLLED
    for (int i = 0; i < vectors; i++)
        sums[i] = splat(0);
    const float *value = values->data + column;
    for (int64_t k = 0, count = values->count, stride = values->stride; k < count; k++) {
        vec weight = splat(weights[k]);
        fetch_row(&ahead, k);
        UNROLLED
        for (int i = 0; i < vectors; i++)
            sums[i] = mul_add(weight, load_up_to(value + k * stride + i * LANES, floats), sums[i]);
    }
    UNROLLED
    for (int i = 0; i < vectors; i++)
        store_up_to(out + column + i * LANES, sums[i], floats);
}

static void gather(const float *weights, const rx_row_run *values, const rx_lookahead *next,
                   float *out) {
    rx_lookahead ahead = *next;
    int64_t column = 0;
    for (; column + COLUMNS * LANES <= values->width; column += COLUMNS * LANES, ahead.end = 0)
        gather_columns(weights, values, ahead, column, COLUMNS, LANES, out);
    for (; column < values->width; column += LANES, ahead.end = 0)
        gather_columns(weights, values, ahead, column, 1, values->width - column, out);
}

const rx_vector_attention ISA(rx_vector_attention) = {.score = score, .gather = gather};
