/* Exact products of bytes on x86 without VNNI.
 *
 * Its instruction for bytes adds two products in 16 bits, and saturates. With unsigned weights that
 * cannot happen where the two activations lie, together, within 127 above and 127 below a center.
 * Nearly all do, once the center is near their zero point. A quad that does not is an outlier. It
 * is split into quarters and a remainder, both small. The remainder takes its place in a copy of
 * the rows, and the quarters go on a list, whose products are added afterwards. */
#include "kernels/vector/bytes.h"

#ifdef HAS_SATURATING_PAIRS

#define TILE_HEIGHT RX_CENTERED_TILE_ROWS
#define TILE_VECTORS (LANES / 4)
#define LINE_BYTES 64
#define QUADS_IN_MASK 64
/* In a sum of two bytes, these bits are set above 127. */
#define HIGH_BITS 0xff80ff80u

#define FOR_TILE(row, column)                                                                      \
    UNROLLED                                                                                       \
    for (int row = 0; row < rows; row++)                                                           \
        UNROLLED                                                                                   \
    for (int column = 0; column < vectors; column++)

#ifdef RX_ISA_avx512
#define X86(name, a, b) (words) _mm512_##name((__m512i)(a), (__m512i)(b))

INLINE unsigned lanes_with(words x, uint32_t bits) {
    return _mm512_test_epi32_mask((__m512i)x, (__m512i)repeated(bits));
}
#else
#define X86(name, a, b) (words) _mm256_##name((__m256i)(a), (__m256i)(b))

INLINE unsigned lanes_with(words x, uint32_t bits) {
    return (unsigned)_mm256_movemask_ps((vec)((x & bits) == 0)) ^ 0xffu;
}
#endif

INLINE words dots_times(uint32_t factor, words weights, words inputs) {
    return X86(madd_epi16, X86(maddubs_epi16, weights, inputs), repeated(factor * 0x00010001u));
}

/* ---- Centering ---- */

static void copy_rows(rx_byte_lines from, const rx_centered_rows *out) {
    int64_t quads = rx_pieces(from.segment_length, RX_QUAD), rest = quads % LANES;
    uint32_t centers = (uint32_t)(out->center * RX_QUAD * out->row_quads);
    uint32_t *to = out->quads, *starts = out->starts;
    bytes center = (bytes){0} + (uint8_t)out->center;
    for (int64_t row = 0; row < from.rows; row++) {
        words total = {0};
        for (int64_t segment = 0; segment < from.segment_count; segment++) {
            const uint8_t *a = from.data + (from.row_offsets[row] + from.segment_offsets[segment]);
            for (int64_t left = quads; left >= LANES; left -= LANES, a += BYTE_LANES, to += LANES) {
                total += X86(sad_epu8, load(a), (words){0});
                store(to, (vec)((bytes)load(a) - center));
            }
            if (rest == 0)
                continue;
            vec last = load_some((const float *)a, rest);
            total += X86(sad_epu8, last, (words){0});
            store(to, (vec)((bytes)last - center));
            to += rest;
        }
        /* This takes out what the products gain from weights that are 128 larger. */
        starts[row] = (centers - sum_of_lanes(total)) * RX_SIGN_BIT;
    }
    memset(to, 0, QUADS_IN_MASK * sizeof *to);
}

INLINE uint64_t mask_of_outliers(const uint32_t *quads, bytes center) {
    uint64_t outliers = 0;
    UNROLLED
    for (int at = 0; at < QUADS_IN_MASK; at += LANES) {
        bytes x = (bytes)load(quads + at) + center;
        words above = X86(maddubs_epi16, X86(subs_epu8, x, center), repeated(FOUR_ONES));
        words below = X86(maddubs_epi16, X86(subs_epu8, center, x), repeated(FOUR_ONES));
        outliers |= (uint64_t)lanes_with(above | below, HIGH_BITS) << at;
    }
    return outliers;
}

/* Leaves the remainders in `quad`, and returns the quarters. */
INLINE uint32_t split_quad(uint32_t *quad, int32_t center) {
    __m128i own = _mm_add_epi8(_mm_cvtsi32_si128((int)*quad), _mm_set1_epi8((char)center));
    __m128i wide = _mm_sub_epi16(_mm_cvtepu8_epi16(own), _mm_set1_epi16((short)center));
    __m128i quarters = _mm_srai_epi16(wide, 2);
    *quad &= 3 * FOUR_ONES;
    return (uint32_t)_mm_cvtsi128_si32(_mm_packs_epi16(quarters, quarters));
}

static int64_t center_rows(const rx_byte_lines *lines, rx_centered_rows *out) {
    copy_rows(*lines, out);
    const rx_centered_rows to = *out; /* which the stores cannot be taken to change */
    bytes center = (bytes){0} + (uint8_t)to.center;
    int64_t count = 0;
    for (int64_t at = 0; at < lines->rows * to.row_quads; at += QUADS_IN_MASK) {
        for (uint64_t left = mask_of_outliers(to.quads + at, center); left; left &= left - 1) {
            uint32_t position = (uint32_t)(at + __builtin_ctzll(left));
            if (count == to.most_outliers) {
                to.outliers[count].row = UINT32_MAX;
                return position / to.row_quads;
            }
            to.outliers[count++] =
                (rx_outlier){position / (uint32_t)to.row_quads, position % (uint32_t)to.row_quads,
                             split_quad(to.quads + position, to.center)};
        }
    }
    to.outliers[count].row = UINT32_MAX;
    return lines->rows;
}

/* ---- Tiles ---- */

/* Some rows, and as many vectors of a panel as fit the registers. */
typedef struct strip {
    const uint32_t *inputs, *starts, *weights;
    int64_t row_quads, width;
    int32_t *sums;
    uintptr_t ahead, ahead_step; /* what to prefetch at each quad */
} strip;

INLINE void multiply_tile(int rows, int vectors, strip *at) {
    words sums[TILE_HEIGHT][TILE_VECTORS], weights[TILE_VECTORS];
    FOR_TILE (r, v)
        sums[r][v] = repeated(at->starts[r]);
    const uint32_t *line = at->weights;
    _Pragma("GCC unroll 2")
    for (int64_t k = 0; k < at->row_quads; k++, line += at->width) {
        __builtin_prefetch((const void *)at->ahead, 0, 2);
        at->ahead += at->ahead_step;
        FOR_TILE (r, v) {
            if (r == 0)
                weights[v] = load_words(line + v * LANES);
            sums[r][v] += dots_times(1, weights[v], repeated(at->inputs[r * at->row_quads + k]));
#ifndef RX_EMULATED_AVX512
            /* Or GCC would add two steps' products first, and spill them. */
            __asm__("" : "+v"(sums[r][v]));
#endif
        }
    }
    FOR_TILE (r, v)
        store(at->sums + r * BYTE_LANES + v * LANES, (vec)sums[r][v]);
    at->inputs += rows * at->row_quads;
    at->starts += rows;
    at->sums += rows * BYTE_LANES;
}

INLINE void multiply_strip(int vectors, strip *part, int64_t rows) {
    strip at = *part;
    for (; rows >= TILE_HEIGHT; rows -= TILE_HEIGHT)
        multiply_tile(TILE_HEIGHT, vectors, &at);
    if (rows & 2)
        multiply_tile(2, vectors, &at);
    if (rows & 1)
        multiply_tile(1, vectors, &at);
    part->ahead = at.ahead;
}

/* Returns the vectors that it took. */
static int64_t multiply_some_vectors(int64_t vectors, strip *part, int64_t rows) {
    if (vectors >= TILE_VECTORS) {
        multiply_strip(TILE_VECTORS, part, rows);
        return TILE_VECTORS;
    }
    multiply_strip(1, part, rows);
    return 1;
}

/* Returns the first outlier of a later row. */
INLINE const rx_outlier *add_outliers(int64_t vectors, const rx_outlier *next, int64_t first,
                                      int64_t end, const uint32_t *weights, int32_t *sums) {
    for (; next->row < end; next++) {
        words quarters = repeated(next->quarters);
        const uint32_t *line = weights + next->quad * vectors * LANES;
        int32_t *row = sums + (next->row - first) * BYTE_LANES;
        FOR_VECTORS (v)
            if (v < vectors)
                store(row + v * LANES,
                      (vec)(load_words(row + v * LANES) +
                            dots_times(4, load_words(line + v * LANES), quarters)));
    }
    return next;
}

static void multiply(rx_centered_rows *rows, int64_t first, int64_t count,
                     const rx_byte_panel *panel, int32_t *sums) {
    int64_t width = panel->vectors * LANES;
    int64_t steps =
        rx_pieces(count, TILE_HEIGHT) * rx_pieces(panel->vectors, TILE_VECTORS) * rows->row_quads;
    strip part = {.inputs = rows->quads + first * rows->row_quads,
                  .starts = rows->starts + first,
                  .row_quads = rows->row_quads,
                  .width = width,
                  .ahead = (uintptr_t)panel->ahead,
                  .ahead_step =
                      (uintptr_t)rx_lesser(rx_pieces(panel->ahead_bytes, steps), LINE_BYTES)};
    for (int64_t v = 0; v < panel->vectors;) {
        part.weights = panel->quads + v * LANES;
        part.sums = sums + v * LANES;
        v += multiply_some_vectors(panel->vectors - v, &part, count);
    }
    const rx_outlier *next = first == 0 ? rows->outliers : rows->next_outlier;
    if (panel->vectors == RX_BYTE_VECTORS)
        next = add_outliers(RX_BYTE_VECTORS, next, first, first + count, panel->quads, sums);
    else
        next = add_outliers(panel->vectors, next, first, first + count, panel->quads, sums);
    rows->next_outlier = next;
}

static void multiply_row(const rx_centered_rows *row, const rx_byte_streams *panels, int32_t *out) {
    words sums[RX_ROW_PANELS][RX_BYTE_VECTORS];
    FOR_STREAMS (p, v)
        sums[p][v] = repeated(*row->starts);
    for (int64_t k = 0; k < panels->rows; k++) {
        const uint32_t *line = panels->quads + k * BYTE_LANES;
        FOR_STREAMS (p, v)
            sums[p][v] += dots_times(1, load_words(line + p * panels->stride + v * LANES),
                                     repeated(row->quads[k]));
    }
    FOR_STREAMS (p, v)
        store(out + p * BYTE_LANES + v * LANES, (vec)sums[p][v]);
    for (int64_t p = 0; p < RX_ROW_PANELS; p++)
        add_outliers(RX_BYTE_VECTORS, row->outliers, 0, 1, panels->quads + p * panels->stride,
                     out + p * BYTE_LANES);
}

const rx_centered_products ISA(rx_centered_products) = {center_rows, multiply, multiply_row};
#endif
