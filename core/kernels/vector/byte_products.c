/* The sums of products of bytes. They are stored raw, and byte_loops.c finishes them. */
#include "kernels/vector/byte_dots.h"

#ifndef HAS_SATURATING_PAIRS
#define LINE_BYTES 64

/* A part of a product that fits the registers. */
typedef struct tile {
    const rx_byte_lines *lines;
    const int64_t *row_offsets;
    const uint32_t *quads;
    int64_t width; /* of the panel */
    int32_t *sums;
    uintptr_t ahead, ahead_step; /* what to prefetch at each quad */
} tile;

INLINE words quad_at(const uint8_t *from) {
    uint32_t quad;
    memcpy(&quad, from, sizeof quad);
    return repeated(quad);
}

INLINE void add_quads(words (*sums)[TILE_VECTORS], int rows, int vectors, const uint8_t *const *a,
                      int64_t at, const uint32_t *quads) {
    spread weights[TILE_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        weights[v] = spread_weights(load_words(quads + v * LANES));
    UNROLLED
    for (int r = 0; r < rows; r++) {
        spread inputs = spread_inputs(quad_at(a[r] + at));
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = add_dots(sums[r][v], inputs, weights[v]);
    }
}

INLINE void multiply_tile(int rows, int vectors, tile *part) {
    const rx_byte_lines *lines = part->lines;
    const uint32_t *quads = part->quads;
    int64_t length = lines->segment_length, width = part->width, segment = 0;
    uintptr_t ahead = part->ahead, ahead_step = part->ahead_step;
    words sums[TILE_HEIGHT][TILE_VECTORS] = {0};
    do {
        const uint8_t *a[TILE_HEIGHT];
        UNROLLED
        for (int r = 0; r < rows; r++)
            a[r] = lines->data + (lines->segment_offsets[segment] + part->row_offsets[r]);
        int64_t at = 0;
        do {
            __builtin_prefetch((const void *)ahead, 0, 2);
            add_quads(sums, rows, vectors, a, at, quads);
            ahead += ahead_step;
            quads += width;
        } while ((at += RX_QUAD) < length);
    } while (++segment < lines->segment_count);
    part->ahead = ahead;
    int32_t *out = part->sums;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            store(out + r * BYTE_LANES + v * LANES, (vec)sums[r][v]);
    }
}

typedef void tile_kernel(tile *part);

/* Each size is a function of its own, so that nothing else competes for its registers. */
#define TILE(rows, vectors)                                                                        \
    static void tile_##rows##_by_##vectors(tile *part) {                                           \
        if ((rows) <= TILE_HEIGHT && (vectors) <= TILE_VECTORS)                                    \
            multiply_tile(rows, vectors, part);                                                    \
    }
#define TILE_NAME(rows, vectors) tile_##rows##_by_##vectors,
#define EACH_WIDTH(each, rows) each(rows, 1) each(rows, 2) each(rows, 3) each(rows, 4)
#define EACH_SIZE(each)                                                                            \
    EACH_WIDTH(each, 1)                                                                            \
    EACH_WIDTH(each, 2)                                                                            \
    EACH_WIDTH(each, 3) EACH_WIDTH(each, 4) EACH_WIDTH(each, 5) EACH_WIDTH(each, 6)

EACH_SIZE(TILE)

static tile_kernel *const tile_kernels[] = {EACH_SIZE(TILE_NAME)};

/* The tiles share the rows evenly, since a low one waits for its weights. */
static void multiply(const rx_byte_lines *lines, const rx_byte_panel *panel, int32_t *sums) {
    int64_t tiles = rx_pieces(lines->rows, TILE_HEIGHT), low = lines->rows / tiles;
    int64_t steps = tiles * rx_pieces(panel->vectors, TILE_VECTORS) * lines->segment_count *
                    rx_pieces(lines->segment_length, RX_QUAD);
    tile part = {.lines = lines,
                 .width = panel->vectors * LANES,
                 .ahead = (uintptr_t)panel->ahead,
                 .ahead_step =
                     (uintptr_t)rx_lesser(rx_pieces(panel->ahead_bytes, steps), LINE_BYTES)};
    for (int64_t v = 0; v < panel->vectors; v += TILE_VECTORS) {
        int64_t vectors = rx_lesser(TILE_VECTORS, panel->vectors - v);
        part.quads = panel->quads + v * LANES;
        for (int64_t i = 0, row = 0; i < tiles; i++) {
            int64_t rows = low + (i < lines->rows - low * tiles);
            part.row_offsets = lines->row_offsets + row;
            part.sums = sums + row * BYTE_LANES + v * LANES;
            tile_kernels[(rows - 1) * RX_BYTE_VECTORS + vectors - 1](&part);
            row += rows;
        }
    }
}

static void multiply_row(const uint8_t *row, const rx_byte_streams *panels, int32_t *out) {
    words sums[RX_ROW_PANELS][RX_BYTE_VECTORS] = {0};
    for (int64_t k = 0; k < panels->rows; k++) {
        spread inputs = spread_inputs(quad_at(row + k * RX_QUAD));
        const uint32_t *line = panels->quads + k * BYTE_LANES;
        FOR_STREAMS (p, v)
            sums[p][v] =
                add_dots(sums[p][v], inputs,
                         spread_weights(load_words(line + p * panels->stride + v * LANES)));
    }
    FOR_STREAMS (p, v)
        store(out + p * BYTE_LANES + v * LANES, (vec)sums[p][v]);
}
#endif

/* ---- Depthwise windows ---- */

/* The weights of this many taps stay in registers. */
#define MOST_HELD_TAPS 5

INLINE void add_held_taps(int taps, bool continues, const rx_byte_window *window, int64_t first,
                          int64_t lane, int32_t *sums) {
    spread weights[MOST_HELD_TAPS];
    const uint32_t *inputs[MOST_HELD_TAPS];
    UNROLLED
    for (int t = 0; t < taps; t++) {
        weights[t] =
            spread_weights(load_words(window->weights + (first + t) * window->weight_step + lane));
        inputs[t] = window->quads + window->tap_offsets[first + t] + lane;
    }
    int64_t step = window->pixel_step, end = window->pixels * step;
    _Pragma("GCC unroll 2")
    for (int64_t at = 0; at < end; at += step, sums += BYTE_LANES) {
        words sum = continues ? load_words(sums) : (words){0};
        UNROLLED
        for (int t = 0; t < taps; t++)
            sum = add_dots(sum, spread_inputs(load_words(inputs[t] + at)), weights[t]);
        store(sums, (vec)sum);
    }
}

INLINE int64_t add_some_taps(bool continues, const rx_byte_window *window, int64_t first,
                             int64_t lane, int32_t *sums) {
    if (window->taps - first >= MOST_HELD_TAPS) {
        add_held_taps(MOST_HELD_TAPS, continues, window, first, lane, sums);
        return MOST_HELD_TAPS;
    }
    if (window->taps - first >= 3) {
        add_held_taps(3, continues, window, first, lane, sums);
        return 3;
    }
    add_held_taps(1, continues, window, first, lane, sums);
    return 1;
}

/* The rows that fill up a quad hold the zero point, so they add nothing to a window's total. */
static void subtract_weight_zeros(const rx_byte_window *window, int64_t lane, int32_t *sums) {
    spread ones = spread_weights(repeated(FOUR_ONES));
    uint32_t start = (uint32_t)(RX_QUAD * window->taps * (INPUT_SHIFT - window->x_zero));
    for (int64_t pixel = 0; pixel < window->pixels; pixel++, sums += BYTE_LANES) {
        const uint32_t *quads = window->quads + pixel * window->pixel_step + lane;
        words total = repeated(start);
        for (int64_t t = 0; t < window->taps; t++)
            total =
                add_dots(total, spread_inputs(load_words(quads + window->tap_offsets[t])), ones);
        store(sums, (vec)(load_words(sums) - total * load_words(window->weight_zeros + lane)));
    }
}

static void depthwise(const rx_byte_window *window, int32_t *sums) {
    for (int64_t lane = 0; lane < window->vectors * LANES; lane += LANES) {
        int64_t done = add_some_taps(false, window, 0, lane, sums + lane);
        while (done < window->taps)
            done += add_some_taps(true, window, done, lane, sums + lane);
        if (window->weight_zeros)
            subtract_weight_zeros(window, lane, sums + lane);
    }
}

/* ---- Totals, which take the zero points out of the sums ---- */

static void total_rows(const rx_byte_lines *lines, int32_t zero, int32_t *totals) {
    spread ones = spread_weights(repeated(FOUR_ONES));
    int64_t length = lines->segment_length;
    uint32_t start = (uint32_t)(lines->segment_count *
                                (rx_round_up(length, BYTE_LANES) * INPUT_SHIFT - length * zero));
    for (int64_t row = 0; row < lines->rows; row++) {
        words sums = {0};
        for (int64_t segment = 0; segment < lines->segment_count; segment++) {
            const uint8_t *a =
                lines->data + (lines->row_offsets[row] + lines->segment_offsets[segment]);
            for (int64_t at = 0; at < length; at += BYTE_LANES)
                sums = add_dots(sums, spread_inputs((words)load_bytes(a + at, length - at)), ones);
        }
        totals[row] = (int32_t)(start + sum_of_lanes(sums));
    }
}

static void seal(uint32_t *quads, int64_t rows, int64_t width, uint8_t flip, uint8_t stored_flip,
                 int32_t *totals) {
    spread ones = spread_inputs(repeated((INPUT_SHIFT + 1) * FOUR_ONES));
    for (int64_t lane = 0; lane < width; lane += LANES) {
        words sums = {0};
        for (int64_t row = 0; row < rows; row++) {
            uint32_t *at = quads + row * width + lane;
            words weights = load_words(at) ^ (flip * FOUR_ONES);
            store(at, (vec)(weights ^ (stored_flip * FOUR_ONES)));
            sums = add_dots(sums, ones, spread_weights(weights));
        }
        store(totals + lane, (vec)sums);
    }
}

const rx_byte_products EXTENDED(rx_byte_products) = {
    .input_shift = INPUT_SHIFT,
#ifdef HAS_SATURATING_PAIRS
    .centered = &ISA(rx_centered_products),
#else
    .multiply = multiply,
    .multiply_row = multiply_row,
#endif
    .depthwise = depthwise,
    .total_rows = total_rows,
    .seal = seal,
};
