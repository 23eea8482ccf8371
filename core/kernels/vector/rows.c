/* Kernels over one dense row: folds, softmax and normalization. */
#include "kernels/vector/functions.h"

#define ACCUMULATORS 4
/* Rows that are read side by side: few enough for the hardware to prefetch them all. */
#define STREAMS 8
/* Sums of blocks this long are added up in double, so that long rows stay accurate. */
#define SUM_BLOCK (256 * LANES)
/* An attention weight below exp of this cannot move a sum, and would breed subnormal products. */
#define LEAST_WEIGHT_EXPONENT (-64.0f)

typedef vec combiner(vec, vec);

/* What a fold takes from up to `count` elements at `at`. */
typedef struct row {
    const float *x, *other;
    float *out;
    float shift, scale;
} row;
typedef vec term(const row *in, int64_t at, int64_t count);

INLINE vec plus(vec a, vec b) {
    return a + b;
}

INLINE vec times(vec a, vec b) {
    return a * b;
}

INLINE float fold_lanes(combiner *combine, vec x) {
    UNROLLED
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        vec partners = x;
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            partners[lane] = x[lane ^ distance];
        x = combine(x, partners);
    }
    return x[0];
}

INLINE float fold_range(combiner *combine, float identity, term *next, const row *in, int64_t at,
                        int64_t end) {
    vec totals[ACCUMULATORS];
    UNROLLED
    for (int i = 0; i < ACCUMULATORS; i++)
        totals[i] = splat(identity);
    for (; at + ACCUMULATORS * LANES <= end; at += ACCUMULATORS * LANES) {
        UNROLLED
        for (int i = 0; i < ACCUMULATORS; i++)
            totals[i] = combine(next(in, at + i * LANES, LANES), totals[i]);
    }
    vec total = combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]));
    for (; at < end; at += LANES)
        total = combine(fill_after(next(in, at, end - at), end - at, identity), total);
    return fold_lanes(combine, total);
}

INLINE double sum_of(term *next, const row *in, int64_t count) {
    double sum = -0.0;
    for (int64_t at = 0; at < count; at += SUM_BLOCK)
        sum += fold_range(plus, -0.0f, next, in, at, rx_lesser(at + SUM_BLOCK, count));
    return sum;
}

INLINE vec element(const row *in, int64_t at, int64_t count) {
    return load_up_to(in->x + at, count);
}

INLINE vec product(const row *in, int64_t at, int64_t count) {
    return element(in, at, count) * load_up_to(in->other + at, count);
}

INLINE vec deviation(const row *in, int64_t at, int64_t count) {
    return element(in, at, count) - in->shift;
}

INLINE vec squared_deviation(const row *in, int64_t at, int64_t count) {
    return deviation(in, at, count) * deviation(in, at, count);
}

INLINE vec softmax_weight(const row *in, int64_t at, int64_t count) {
    return exp_down_to(deviation(in, at, count), LEAST_NORMAL_EXPONENT);
}

INLINE vec stored(const row *in, int64_t at, int64_t count, vec x) {
    store_up_to(in->out + at, x, count);
    return x;
}

INLINE vec stored_softmax_weight(const row *in, int64_t at, int64_t count) {
    return stored(in, at, count, softmax_weight(in, at, count));
}

INLINE vec stored_attention_weight(const row *in, int64_t at, int64_t count) {
    return stored(in, at, count, exp_down_to(deviation(in, at, count), LEAST_WEIGHT_EXPONENT));
}

INLINE vec stored_score(const row *in, int64_t at, int64_t count) {
    vec score = element(in, at, count) * in->scale;
    return stored(in, at, count, in->other ? score + load_up_to(in->other + at, count) : score);
}

static float fold(rx_scalar_op op, const float *x, int64_t count) {
    row in = {.x = x};
    switch (op) {
    case RX_SCALAR_MULTIPLY:
        return fold_range(times, 1, element, &in, 0, count);
    case RX_SCALAR_MAXIMUM:
        return fold_range(maximum, -INFINITY, element, &in, 0, count);
    case RX_SCALAR_MINIMUM:
        return fold_range(minimum, INFINITY, element, &in, 0, count);
    default:
        return (float)sum_of(element, &in, count);
    }
}

INLINE void fold_rows_with(combiner *combine, float *out, const char *x, const int64_t *offsets,
                           int64_t rows, int64_t count) {
    int64_t at = 0;
    for (; at + ACCUMULATORS * LANES <= count; at += ACCUMULATORS * LANES) {
        vec totals[ACCUMULATORS];
        UNROLLED
        for (int i = 0; i < ACCUMULATORS; i++)
            totals[i] = load(out + at + i * LANES);
        for (int64_t r = 0; r < rows; r++) {
            const float *line = (const void *)(x + offsets[r]);
            UNROLLED
            for (int i = 0; i < ACCUMULATORS; i++)
                totals[i] = combine(totals[i], load(line + at + i * LANES));
        }
        UNROLLED
        for (int i = 0; i < ACCUMULATORS; i++)
            store(out + at + i * LANES, totals[i]);
    }
    for (; at < count; at += LANES) {
        vec total = load_up_to(out + at, count - at);
        for (int64_t r = 0; r < rows; r++)
            total = combine(total, load_up_to((const float *)(x + offsets[r]) + at, count - at));
        store_up_to(out + at, total, count - at);
    }
}

static void fold_rows(rx_scalar_op op, float *out, const char *x, const int64_t *offsets,
                      int64_t rows, int64_t count) {
    for (int64_t first = 0; first < rows; first += STREAMS) {
        int64_t some = rx_lesser(rows - first, STREAMS);
        if (op == RX_SCALAR_ADD)
            fold_rows_with(plus, out, x, offsets + first, some, count);
        else if (op == RX_SCALAR_MULTIPLY)
            fold_rows_with(times, out, x, offsets + first, some, count);
        else if (op == RX_SCALAR_MAXIMUM)
            fold_rows_with(maximum, out, x, offsets + first, some, count);
        else
            fold_rows_with(minimum, out, x, offsets + first, some, count);
    }
}

static float dot(const float *a, const float *b, int64_t count) {
    return (float)sum_of(product, &(row){.x = a, .other = b}, count);
}

/* Folds find the first block that holds the extreme, and only that one is searched. */
static int64_t find_extreme(const void *elements, int64_t count, bool largest) {
    const int64_t block = 32 * LANES;
    const float *x = elements;
    float best = x[0];
    int64_t at = 0;
    for (int64_t start = 0; start < count && !isnan(best); start += block) {
        float extreme = fold(largest ? RX_SCALAR_MAXIMUM : RX_SCALAR_MINIMUM, x + start,
                             rx_lesser(block, count - start));
        if (isnan(extreme) || (largest ? extreme > best : extreme < best)) {
            best = extreme;
            at = start;
        }
    }
    while (x[at] != best && !isnan(x[at]))
        at++;
    return at;
}

static void rescale(float *out, const float *x, float factor, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store(out + i, load(x + i) * factor);
    if (i < count)
        store_some(out + i, load_some(x + i, count - i) * factor, count - i);
}

/* The peak may miss a NaN, which still spreads through the sum. */
static void softmax(const rx_row_options *options, void *out, const void *x, int64_t count) {
    row in = {.x = x, .out = out};
    in.shift = fold_range(larger, -INFINITY, element, &in, 0, count);
    if (!options->logarithm) {
        rescale(out, out, (float)(1 / sum_of(stored_softmax_weight, &in, count)), count);
        return;
    }
    float log_sum = logf((float)sum_of(softmax_weight, &in, count));
    for (int64_t i = 0; i < count; i += LANES)
        stored(&in, i, count - i, deviation(&in, i, count - i) - log_sum);
}

static float weigh(float *scores, const float *bias, float scale, int64_t count, float *peak) {
    row in = {.x = scores, .other = bias, .out = scores, .scale = scale};
    float largest = fold_range(larger, -INFINITY, stored_score, &in, 0, count);
    *peak = largest > *peak ? largest : *peak;
    in.shift = *peak == -INFINITY ? 0 : *peak;
    return fold_range(plus, 0, stored_attention_weight, &in, 0, count);
}

static void normalize(const rx_row_options *options, void *out, const void *x, int64_t count) {
    row in = {.x = x, .out = out};
    if (options->center)
        in.shift = (float)(sum_of(element, &in, count) / (double)count);
    double variance = sum_of(squared_deviation, &in, count) / (double)count;
    float factor = (float)(1 / sqrt(variance + options->epsilon));
    const float *scale = options->scale, *bias = options->bias;
    for (int64_t i = 0; i < count; i += LANES) {
        vec result = deviation(&in, i, count - i) * factor;
        if (scale)
            result *= load_up_to(scale + i, count - i);
        if (bias)
            result += load_up_to(bias + i, count - i);
        stored(&in, i, count - i, result);
    }
}

const rx_vector_rows ISA(rx_vector_rows) = {
    .fold = fold,
    .fold_rows = fold_rows,
    .dot = dot,
    .find_extreme = find_extreme,
    .softmax = softmax,
    .normalize = normalize,
    .weigh = weigh,
    .rescale = rescale,
};
