/* Compact weights that meet rounded activations in the processor's short dot products.
 *
 * A tile of the output goes through the whole depth. With integers, the sums of each run of
 * activations are exact, and are then scaled and added to totals in float32. */
#include <float.h>

#include "kernels/vector/compact_dots.h"
#include "tensor/half.h"

#ifdef HAS_INT4_DOTS

#ifdef RX_ISA_avx512
#define TILE_ROWS 6
#else
#define TILE_ROWS 4
#endif
/* A single row has registers for more columns. */
#define MOST_VECTORS 4
#define RUN_VECTORS (RX_ROUNDED_RUN / LANES)
/* Added to a small float, this leaves it rounded in the low bits. */
#define ROUNDER 0x1.8p23F

#define FOR_TILE(row, column)                                                                      \
    FOR_EACH (row, at->rows)                                                                       \
        FOR_EACH (column, at->vectors)

/* The first three are constant once inlined. */
typedef struct tile {
    rx_weight_format format;
    int rows, vectors;
    int64_t strip_bytes;
    const char *strips[MOST_VECTORS], *a[TILE_ROWS];
    const rx_rounded_run *runs[TILE_ROWS];
} tile;

typedef vec tile_totals[TILE_ROWS][MOST_VECTORS];
typedef mask tile_dots[TILE_ROWS][MOST_VECTORS];

INLINE words repeated_word(const char *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (words){0} + word;
}

/* ---- Integers ---- */

/* The largest magnitude becomes 127. One that is not finite makes the scale NaN. */
static void round_to_bytes(const rx_compact_layout *layout, const float *row, int64_t count,
                           void *rounded, rx_rounded_run *runs) {
    int64_t run_count = count / RX_ROUNDED_RUN;
    for (int64_t i = 0; i < run_count; i++) {
        mask largest = {0};
        FOR_EACH (v, RUN_VECTORS)
            largest =
                larger_words(largest, (mask)magnitude(load(row + (i * RUN_VECTORS + v) * LANES)));
        float scale = rx_float_from_bits((uint32_t)largest_word(largest)) / INT8_MAX;
        runs[i].scale = scale < FLT_MIN ? FLT_MIN : scale <= FLT_MAX ? scale : NAN;
    }
    int32_t zero = layout->zero - (layout->format == RX_WEIGHTS_INT8 ? CODE_BIAS : 0);
    for (int64_t i = 0; i < run_count; i++) {
        vec inverse = splat(1 / runs[i].scale);
        mask sums = {0};
        FOR_EACH (v, RUN_VECTORS) {
            int64_t k = (i * RUN_VECTORS + v) * LANES;
            words codes = (words)mul_add(load(row + k), inverse, splat(ROUNDER));
            store_low_bytes((int8_t *)rounded + k, (mask)codes);
            sums += (mask)(codes << 24) >> 24;
        }
        int32_t sum = sum_of_lanes(sums);
        runs[i].sum = (float)sum;
        runs[i].start = -zero * sum;
    }
}

/* Four rows of codes, which lie `shift` bits up in the line at `offset`. */
INLINE void add_codes(tile_dots dots, const tile *at, int64_t offset, int shift, int64_t k) {
    words codes[MOST_VECTORS];
    FOR_EACH (v, at->vectors) {
        words line = (words)load(at->strips[v] + offset);
        codes[v] = at->format == RX_WEIGHTS_INT4 ? line >> shift & 0x0f0f0f0fU
                                                 : line ^ CODE_BIAS * 0x01010101U;
    }
    FOR_EACH (r, at->rows) {
        words bytes = repeated_word(at->a[r] + k);
        FOR_EACH (v, at->vectors)
            dots[r][v] = add_dots(dots[r][v], codes[v], bytes);
    }
}

/* Returns the offset of the next run. */
INLINE int64_t dot_run(tile_dots dots, const tile *at, int64_t offset, int64_t run) {
    FOR_TILE (r, v)
        dots[r][v] = begin_dots(at->runs[r][run].start);
    int64_t k = run * RX_ROUNDED_RUN, end = k + RX_ROUNDED_RUN;
    _Pragma("GCC unroll 1")
    for (; k < end; k += 4, offset += RX_LINE_BYTES) {
        FOR_EACH (v, at->vectors)
            fetch_next(at->strips[v] + offset, at->vectors, at->strip_bytes);
        add_codes(dots, at, offset, 0, k);
        if (at->format == RX_WEIGHTS_INT4)
            add_codes(dots, at, offset, 4, k += 4);
    }
    return offset;
}

/* `parameters` is the offset of the block's scales. */
INLINE void add_scaled(tile_totals totals, tile_dots dots, const tile *at, int64_t parameters,
                       int64_t run, bool has_zeros) {
    FOR_EACH (v, at->vectors) {
        const char *scales = at->strips[v] + parameters;
        vec scale = load(scales);
        fetch_next(scales, at->vectors, at->strip_bytes);
        FOR_EACH (r, at->rows) {
            const rx_rounded_run *own = &at->runs[r][run];
            vec dot = to_floats(end_dots(dots[r][v], own->start));
            if (has_zeros)
                dot = mul_add(load(scales + RX_LINE_BYTES), splat(-own->sum), dot);
            totals[r][v] = mul_add(dot * scale, splat(own->scale), totals[r][v]);
        }
    }
}

INLINE void add_offsets(tile_totals totals, const tile *at, int64_t offsets, int64_t run) {
    FOR_TILE (r, v)
        totals[r][v] = mul_add(load(at->strips[v] + offsets),
                               splat(at->runs[r][run].sum * at->runs[r][run].scale), totals[r][v]);
}

INLINE void sum_integers(tile_totals totals, const tile *at, const rx_compact_product *product) {
    int64_t runs_in_block = product->layout->block / RX_ROUNDED_RUN;
    bool has_zeros = product->layout->has_zeros, has_offsets = product->layout->has_offsets;
    for (int64_t block = 0, run = 0; run < product->run_count; block += product->block_bytes) {
        for (int64_t offset = block, end = run + runs_in_block; run < end; run++) {
            tile_dots dots;
            offset = dot_run(dots, at, offset, run);
            if (has_zeros)
                add_scaled(totals, dots, at, block + product->element_bytes, run, true);
            else
                add_scaled(totals, dots, at, block + product->element_bytes, run, false);
            if (has_offsets)
                add_offsets(totals, at, block + product->block_bytes - RX_LINE_BYTES, run);
        }
    }
}

/* ---- bfloat16 ---- */

#ifdef __AVX512BF16__
static void round_to_bfloat16(const rx_compact_layout *layout, const float *row, int64_t count,
                              void *rounded, rx_rounded_run *runs) {
    (void)layout;
    (void)runs;
    for (int64_t k = 0; k < count; k += 2 * LANES)
        store((uint16_t *)rounded + k,
              (vec)_mm512_cvtne2ps_pbh(load(row + k + LANES), load(row + k)));
}

INLINE void sum_bfloat16(tile_totals totals, const tile *at, const rx_compact_product *product) {
    for (int64_t k = 0, offset = 0; k < product->a_step; k += 4, offset += RX_LINE_BYTES) {
        vec pairs[MOST_VECTORS];
        FOR_EACH (v, at->vectors) {
            fetch_next(at->strips[v] + offset, at->vectors, at->strip_bytes);
            pairs[v] = load(at->strips[v] + offset);
        }
        FOR_TILE (r, v)
            totals[r][v] = _mm512_dpbf16_ps(totals[r][v], (__m512bh)pairs[v],
                                            (__m512bh)repeated_word(at->a[r] + k));
    }
}
#endif

/* ---- Tiles ---- */

static void store_tile(tile_totals totals, int rows, int vectors, const rx_compact_product *product,
                       int64_t row, int64_t column) {
    const rx_compact_layout layout = *product->layout;
    rx_compact_product own = *product; /* which no store can change, so it stays in registers */
    own.layout = &layout;
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < vectors; v++)
            store_outputs(&own, row + r, column + v * LANES, totals[r][v]);
}

INLINE void multiply_tile(tile *at, const rx_compact_product *product, int64_t row,
                          int64_t column) {
    at->strip_bytes = product->strip_bytes;
    FOR_EACH (v, at->vectors)
        at->strips[v] = first_line(product, column + v * LANES, 4);
    FOR_EACH (r, at->rows) {
        at->a[r] = product->a + (row + r) * product->a_step;
        at->runs[r] = product->runs + (row + r) * product->run_count;
    }
    tile_totals totals, spilled;
    FOR_TILE (r, v)
        totals[r][v] = splat(0);
#ifdef __AVX512BF16__
    if (at->format == RX_WEIGHTS_BFLOAT16)
        sum_bfloat16(totals, at, product);
#endif
    if (at->format != RX_WEIGHTS_BFLOAT16)
        sum_integers(totals, at, product);
    FOR_TILE (r, v)
        spilled[r][v] = totals[r][v];
    store_tile(spilled, at->rows, at->vectors, product, row, column);
}

typedef void tile_kernel(const rx_compact_product *product, int64_t row, int64_t column);

/* The rows are shared evenly among tiles whose height is the index into `kernels`. */
static void multiply_tiles(const rx_compact_product *product, tile_kernel *const *kernels) {
    int64_t tiles = rx_pieces(product->rows, TILE_ROWS);
    int64_t height = product->rows / tiles, taller = product->rows % tiles;
    int64_t width = product->rows == 1 ? MOST_VECTORS * LANES : PANEL_WIDTH;
    for (int64_t column = product->column; column < product->end; column += width) {
        for (int64_t i = 0, row = 0; i < tiles; i++) {
            kernels[height + (i < taller)](product, row, column);
            row += height + (i < taller);
        }
    }
}

#define TILE_KERNEL(name, format, rows)                                                            \
    static void name##_##rows(const rx_compact_product *product, int64_t row, int64_t column) {    \
        if ((rows) <= TILE_ROWS)                                                                   \
            multiply_tile(&(tile){format, rows, (rows) == 1 ? MOST_VECTORS : PANEL_VECTORS},       \
                          product, row, column);                                                   \
    }
#define KERNELS(name, format)                                                                      \
    TILE_KERNEL(name, format, 1)                                                                   \
    TILE_KERNEL(name, format, 2)                                                                   \
    TILE_KERNEL(name, format, 3)                                                                   \
    TILE_KERNEL(name, format, 4)                                                                   \
    TILE_KERNEL(name, format, 5)                                                                   \
    TILE_KERNEL(name, format, 6)                                                                   \
    static void multiply_##name(const rx_compact_product *product) {                               \
        static tile_kernel *const kernels[] = {NULL,     name##_1, name##_2, name##_3,             \
                                               name##_4, name##_5, name##_6};                      \
        multiply_tiles(product, kernels);                                                          \
    }

KERNELS(int4, RX_WEIGHTS_INT4)
#endif
#ifdef HAS_INT8_DOTS
KERNELS(int8, RX_WEIGHTS_INT8)
#endif
#ifdef __AVX512BF16__
KERNELS(bfloat16, RX_WEIGHTS_BFLOAT16)
#endif

const rx_rounding_kernels EXTENDED(rx_rounding_kernels)[RX_WEIGHT_FORMAT_COUNT] = {
    [RX_WEIGHTS_FLOAT16] = {0},
#ifdef __AVX512BF16__
    [RX_WEIGHTS_BFLOAT16] = {round_to_bfloat16, multiply_bfloat16},
#endif
#ifdef HAS_INT8_DOTS
    [RX_WEIGHTS_INT8] = {round_to_bytes, multiply_int8},
#endif
#ifdef HAS_INT4_DOTS
    [RX_WEIGHTS_INT4] = {round_to_bytes, multiply_int4},
#endif
};
