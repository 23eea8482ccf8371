/* The kernel behind products of 8-bit integers.
 *
 * Each 4-byte element of `a` and of the panel is a pair of 16-bit integers that follow each other
 * in depth, and one instruction multiplies two pairs and adds both products. Unlike the
 * instructions for bytes that AVX2 has, it cannot saturate. Sums are 32 bits wide, and wrap. */
#include "kernels/vector/vector.h"

#if defined(RX_ISA_avx512)
INLINE words pair_dot(words a, words b) {
    return (words)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}
#elif defined(RX_ISA_avx2)
INLINE words pair_dot(words a, words b) {
    return (words)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}
#elif defined(RX_ISA_neon)
INLINE words pair_dot(words a, words b) {
    int16x8_t left = (int16x8_t)a, right = (int16x8_t)b;
    return (words)vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                             vmull_high_s16(left, right));
}
#else
INLINE words pair_dot(words a, words b) {
    mask low = ((mask)(a << 16) >> 16) * ((mask)(b << 16) >> 16);
    return (words)(low + ((mask)a >> 16) * ((mask)b >> 16));
}
#endif

/* Lower than the tiles of floats: here each product needs a register before it is added. */
#define TILE_HEIGHT 4

typedef words tile_sums[TILE_HEIGHT][PANEL_VECTORS];

INLINE void add_segment(tile_sums sums, int rows, const char *const *a, const float *panel,
                        int64_t length) {
    _Pragma("GCC unroll 2")
    for (int64_t k = 0; k < length; k++, panel += PANEL_WIDTH) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            uint32_t pair;
            memcpy(&pair, a[r] + k * (int64_t)sizeof pair, sizeof pair);
            UNROLLED
            for (int v = 0; v < PANEL_VECTORS; v++)
                sums[r][v] += pair_dot((words){0} + pair, (words)load(panel + v * LANES));
        }
    }
}

INLINE void multiply_tile(int rows, const rx_panel_product *product, int64_t first_row) {
    tile_sums sums = {0};
    for (int64_t segment = 0; segment < product->segment_count; segment++) {
        const char *a[TILE_HEIGHT];
        UNROLLED
        for (int r = 0; r < rows; r++)
            a[r] = product->a + product->segment_offsets[segment] +
                   product->row_offsets[first_row + r];
        add_segment(sums, rows, a, product->panel + segment * product->segment_length * PANEL_WIDTH,
                    product->segment_length);
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < PANEL_VECTORS; v++) {
            int64_t count = product->columns - v * LANES;
            if (count <= 0)
                continue;
            float *c = product->c + (first_row + r) * product->c_stride + v * LANES;
            words earlier = product->accumulates ? (words)load_up_to(c, count) : (words){0};
            store_up_to(c, (vec)(sums[r][v] + earlier), count);
        }
    }
}

void ISA(rx_multiply_pairs)(const rx_panel_product *product) {
    int64_t floats = product->segment_count * product->segment_length * PANEL_WIDTH;
    int64_t share = rx_pieces(floats, rx_pieces(product->rows, TILE_HEIGHT)), fetched = 0, row = 0;
    for (; row + TILE_HEIGHT <= product->rows; row += TILE_HEIGHT) {
        /* The tiles fetch the next panel between them. */
        for (int64_t end = fetched + share; fetched < end; fetched += LINE_FLOATS)
            prefetch(product->next_panel, fetched * (int64_t)sizeof(float));
        multiply_tile(TILE_HEIGHT, product, row);
    }
    for (; row < product->rows; row++)
        multiply_tile(1, product, row);
}
