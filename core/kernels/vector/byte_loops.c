/* Loops that make bytes, read them, and finish the sums of their products. */
#include "kernels/vector/bytes.h"

/* ---- Quads ---- */

#if defined(BYTES_AVX512) || defined(RX_ISA_avx2)
#ifdef BYTES_AVX512
#define UNPACK(half, bits, a, b) (words) _mm512_unpack##half##_epi##bits((__m512i)(a), (__m512i)(b))
#define FOR_UNPACKING(x)                                                                           \
    (words) _mm512_permutexvar_epi32(                                                              \
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), (__m512i)(x))
#else
#define UNPACK(half, bits, a, b) (words) _mm256_unpack##half##_epi##bits((__m256i)(a), (__m256i)(b))
#define FOR_UNPACKING(x)                                                                           \
    (words) _mm256_permutevar8x32_epi32((__m256i)(x), _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7))
#endif

/* Unpacking stays within each 16 bytes, so the bytes first go where it will take them from. */
INLINE void make_quads(words *quads, const bytes *rows) {
    words r[RX_QUAD];
    FOR_VECTORS (i)
        r[i] = FOR_UNPACKING(rows[i]);
    words first = UNPACK(lo, 8, r[0], r[1]), second = UNPACK(lo, 8, r[2], r[3]);
    quads[0] = UNPACK(lo, 16, first, second);
    quads[1] = UNPACK(hi, 16, first, second);
    first = UNPACK(hi, 8, r[0], r[1]);
    second = UNPACK(hi, 8, r[2], r[3]);
    quads[2] = UNPACK(lo, 16, first, second);
    quads[3] = UNPACK(hi, 16, first, second);
}
#elif defined(RX_ISA_neon)
INLINE void make_quads(words *quads, const bytes *rows) {
    vst4q_u8((uint8_t *)quads, (uint8x16x4_t){{rows[0], rows[1], rows[2], rows[3]}});
}
#else
INLINE void make_quads(words *quads, const bytes *rows) {
    FOR_VECTORS (v) {
        quads[v] = (words){0};
        FOR_VECTORS (i)
            quads[v] |= (words)widen_bytes((const uint8_t *)&rows[i] + v * LANES) << (8 * (int)i);
    }
}
#endif

INLINE void interleave_some(const uint8_t *const *from, int64_t at, int64_t count, uint32_t *to) {
    bytes rows[RX_QUAD];
    words quads[RX_BYTE_VECTORS];
    FOR_VECTORS (i)
        rows[i] = load_bytes(from[i] + at, count);
    make_quads(quads, rows);
    FOR_VECTORS (v)
        if (count > v * LANES)
            store_up_to((float *)to + at + v * LANES, (vec)quads[v], count - v * LANES);
}

static void interleave(const uint8_t *const *four_rows, int64_t count, uint32_t *quads) {
    const uint8_t *from[] = {four_rows[0], four_rows[1], four_rows[2], four_rows[3]};
    int64_t at = 0;
    for (; at + BYTE_LANES <= count; at += BYTE_LANES)
        interleave_some(from, at, BYTE_LANES, quads);
    if (at < count)
        interleave_some(from, at, count - at, quads);
}

/* ---- Finishing sums ---- */

/* What stays the same down a vector of columns. */
typedef struct column_terms {
    words offset, weight_zero;
    vec scale, bias;
} column_terms;

INLINE column_terms terms_at(const rx_byte_sums *in, int64_t column) {
    column_terms terms = {.scale = splat(1)};
    int64_t count = in->columns - column;
    if (count <= 0)
        return terms;
    terms.offset = load_words(in->column_totals + column) * (uint32_t)-in->x_zero;
    if (in->offsets)
        terms.offset += load_words(in->offsets + column);
    if (in->weight_zeros)
        terms.weight_zero = load_words(in->weight_zeros + column);
    if (in->scales)
        terms.scale = load_up_to(in->scales + column, count);
    if (in->finish.bias)
        terms.bias = load_up_to(in->finish.bias + column, count);
    return terms;
}

INLINE mask true_sums(const int32_t *raw, const column_terms *terms, const int32_t *row_totals,
                      int64_t row) {
    words sums = load_words(raw + row * BYTE_LANES) + terms->offset;
    return (mask)(row_totals ? sums - terms->weight_zero * (uint32_t)row_totals[row] : sums);
}

static void to_integers(const rx_byte_sums *in) {
    for (int64_t column = 0; column < in->columns; column += LANES) {
        column_terms terms = terms_at(in, column);
        for (int64_t row = 0; row < in->rows; row++)
            store_up_to((float *)in->out + row * in->out_stride + column,
                        (vec)true_sums(in->sums + column, &terms, in->row_totals, row),
                        in->columns - column);
    }
}

INLINE void finish_floats(rx_byte_sums in, int64_t columns) {
    column_terms terms[RX_BYTE_VECTORS];
    FOR_VECTORS (v)
        terms[v] = terms_at(&in, v * LANES);
    in.finish.bias = NULL;
    for (int64_t row = 0; row < in.rows; row++) {
        FOR_VECTORS (v) {
            int64_t count = columns - v * LANES, at = row * in.out_stride + v * LANES;
            if (count <= 0)
                continue;
            mask sums = true_sums(in.sums + v * LANES, &terms[v], in.row_totals, row);
            vec x = __builtin_convertvector(sums, vec) * terms[v].scale + terms[v].bias;
            store_up_to((float *)in.out + at, finished(x, &in.finish, at, 0, count), count);
        }
    }
}

static void to_floats(const rx_byte_sums *in) {
    if (in->columns == BYTE_LANES)
        finish_floats(*in, BYTE_LANES);
    else
        finish_floats(*in, in->columns);
}

INLINE void finish_bytes(int vectors, const rx_byte_sums *in, const int32_t *row_totals) {
    column_terms terms[RX_BYTE_VECTORS];
    FOR_VECTORS (v)
        terms[v] = terms_at(in, v * LANES);
    rounder rounding = rounder_of(in->rounding);
    const int32_t *raw = in->sums;
    uint8_t *out = in->out;
    int64_t rows = in->rows, columns = in->columns, stride = in->out_stride;
    for (int64_t row = 0; row < rows; row++) {
        vec x[RX_BYTE_VECTORS] = {0};
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            mask sums = true_sums(raw + v * LANES, &terms[v], row_totals, row);
            x[v] = mul_add(__builtin_convertvector(sums, vec), terms[v].scale, terms[v].bias);
        }
        store_bytes(out + row * stride, round_to_bytes(x, &rounding), columns);
    }
}

/* The sums in the vectors past the last column are not set, and no result depends on them. */
static void to_bytes(const rx_byte_sums *in) {
    if (in->row_totals)
        finish_bytes(RX_BYTE_VECTORS, in, in->row_totals);
    else if (in->columns > 2 * LANES)
        finish_bytes(RX_BYTE_VECTORS, in, NULL);
    else
        finish_bytes(2, in, NULL);
}

/* ---- Steps ---- */

#if defined(BYTES_AVX512)
/* Picks among 128 pairs of bytes by the high 7 bits of the low byte of each index. */
INLINE __m512i look_up_pairs(const __m512i *table, __m512i indices, __mmask32 is_high) {
    return _mm512_mask_blend_epi16(is_high, _mm512_permutex2var_epi16(table[0], indices, table[1]),
                                   _mm512_permutex2var_epi16(table[2], indices, table[3]));
}

/* By pairs, since permuting single bytes would need VBMI. */
INLINE bytes look_up(const uint8_t *table, bytes x) {
    __m512i parts[RX_BYTE_VECTORS], all = (__m512i)x;
    FOR_VECTORS (v)
        parts[v] = _mm512_loadu_si512(table + v * BYTE_LANES);
    __m512i even = look_up_pairs(parts, _mm512_srli_epi16(all, 1),
                                 _mm512_test_epi16_mask(all, _mm512_set1_epi16(RX_SIGN_BIT)));
    __m512i odd = look_up_pairs(parts, _mm512_srli_epi16(all, 9), _mm512_movepi16_mask(all));
    even = _mm512_mask_srli_epi16(even, _mm512_test_epi16_mask(all, _mm512_set1_epi16(1)), even, 8);
    odd =
        _mm512_mask_slli_epi16(odd, _mm512_testn_epi16_mask(all, _mm512_set1_epi16(0x100)), odd, 8);
    return (bytes)_mm512_mask_blend_epi8(UINT64_C(0xaaaaaaaaaaaaaaaa), even, odd);
}
#define HAS_VECTOR_LOOKUP
#elif defined(RX_ISA_neon)
INLINE bytes look_up(const uint8_t *table, bytes x) {
    bytes found = {0};
    FOR_VECTORS (part)
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + 64 * part), x - (uint8_t)(64 * part));
    return found;
}
#define HAS_VECTOR_LOOKUP
#endif

INLINE void look_up_rows(rx_byte_block block) {
    for (int64_t row = 0; row < block.rows; row++) {
        const uint8_t *x = block.x + row * block.stride;
        uint8_t *out = block.out + row * block.stride;
#ifdef HAS_VECTOR_LOOKUP
        for (int64_t at = 0; at < block.columns; at += BYTE_LANES) {
            int64_t count = block.columns - at;
            store_bytes(out + at, look_up(block.operand, load_bytes(x + at, count)), count);
        }
#else
        _Pragma("GCC unroll 8")
        for (int64_t at = 0; at < block.columns; at++)
            out[at] = block.operand[x[at]];
#endif
    }
}

INLINE bytes combined(bool adds, const rx_byte_step *step, const rounder *rounding,
                      const uint8_t *x, const uint8_t *operand, int64_t count) {
    vec own[RX_BYTE_VECTORS], other[RX_BYTE_VECTORS];
    load_centered(own, x, count, step->own.zero);
    load_centered(other, operand, count, step->operand.zero);
    FOR_VECTORS (v) {
        vec scaled = other[v] * step->operand.scale;
        own[v] = adds ? mul_add(own[v], splat(step->own.scale), scaled)
                      : own[v] * step->own.scale * scaled;
    }
    return round_to_bytes(own, rounding);
}

INLINE void combine_rows(bool adds, rx_byte_step step, rx_byte_block block) {
    rounder rounding = rounder_of(step.rounding);
    for (int64_t row = 0; row < block.rows; row++) {
        const uint8_t *x = block.x + row * block.stride;
        const uint8_t *operand = block.operand + block.operand_offsets[row];
        uint8_t *out = block.out + row * block.stride;
        int64_t at = 0;
        for (; at + BYTE_LANES <= block.columns; at += BYTE_LANES)
            store(out + at,
                  (vec)combined(adds, &step, &rounding, x + at, operand + at, BYTE_LANES));
        int64_t rest = block.columns - at;
        if (rest > 0)
            store_bytes(out + at, combined(adds, &step, &rounding, x + at, operand + at, rest),
                        rest);
    }
}

static void take_step(const rx_byte_step *step, const rx_byte_block *block) {
    if (step->kind == RX_BYTE_LOOKUP)
        look_up_rows(*block);
    else if (step->kind == RX_BYTE_ADD)
        combine_rows(true, *step, *block);
    else
        combine_rows(false, *step, *block);
}

/* ---- To and from floats ---- */

/* A product with the reciprocal would round some halves the other way. */
INLINE bytes quantized(const float *from, int64_t count, float scale, vec of_nan,
                       const rounder *rounding) {
    vec x[RX_BYTE_VECTORS] = {0};
    FOR_VECTORS (v) {
        if (count > v * LANES)
            x[v] = load_up_to(from + v * LANES, count - v * LANES) / scale;
        x[v] = choose(is_nan(x[v]), of_nan, x[v]);
    }
    return round_to_bytes(x, rounding);
}

static void quantize(rx_byte_scale to, uint8_t of_nan, const float *x, int64_t count,
                     uint8_t *out) {
    rounder rounding = rounder_of((rx_rounding){to.zero, 0, UINT8_MAX});
    vec stand_in = splat((float)(of_nan - to.zero));
    int64_t at = 0;
    for (; at + BYTE_LANES <= count; at += BYTE_LANES)
        store(out + at, (vec)quantized(x + at, BYTE_LANES, to.scale, stand_in, &rounding));
    if (at < count)
        store_bytes(out + at, quantized(x + at, count - at, to.scale, stand_in, &rounding),
                    count - at);
}

static void dequantize(rx_byte_scale from, const uint8_t *x, int64_t count, float *out) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
        store(out + at, __builtin_convertvector(widen_bytes(x + at) - from.zero, vec) * from.scale);
    for (; at < count; at++)
        out[at] = (float)(x[at] - from.zero) * from.scale;
}

static void pool(const uint8_t *x, const rx_patch *patch, int64_t channels, uint8_t *out) {
    const rx_taps *depth = &patch->taps[RX_DEPTH], *height = &patch->taps[RX_HEIGHT],
                  *width = &patch->taps[RX_WIDTH];
    for (int64_t at = 0; at < channels; at += BYTE_LANES) {
        bytes largest = {0};
        for (int64_t d = 0; d < depth->count; d++) {
            for (int64_t h = 0; h < height->count; h++) {
                int64_t row = patch->offset + d * depth->step + h * height->step + at;
                for (int64_t w = 0; w < width->count; w++)
                    largest =
                        larger_bytes(largest, load_bytes(x + row + w * width->step, channels - at));
            }
        }
        store_bytes(out + at, largest, channels - at);
    }
}

const rx_byte_loops ISA(rx_byte_loops) = {
    .interleave = interleave,
    .to_integers = to_integers,
    .to_floats = to_floats,
    .to_bytes = to_bytes,
    .step = take_step,
    .quantize = quantize,
    .dequantize = dequantize,
    .pool = pool,
};
