/* Compact weights that are turned into float32 in registers, for activations that stay float32. */
#include "kernels/vector/compact.h"
#include "tensor/half.h"

#define STEP RX_EXPANDED_ROWS
#define ROW_VECTORS 4

/* A place in the strips of some vectors of columns. */
typedef struct cursor {
    const char *strips[ROW_VECTORS];
    int64_t offset, rows_left; /* of the block */
    vec scales[ROW_VECTORS], zeros[ROW_VECTORS], offsets[ROW_VECTORS];
} cursor;

INLINE bool has_codes(rx_weight_format format) {
    return format == RX_WEIGHTS_INT8 || format == RX_WEIGHTS_INT4;
}

INLINE int64_t step_bytes(rx_weight_format format) {
    return RX_LINE_BYTES * (format == RX_WEIGHTS_INT4 ? 1 : format == RX_WEIGHTS_INT8 ? 2 : 4);
}

/* Floats have no parameters, so to them a strip is one block. */
INLINE void enter_block(cursor *at, rx_weight_format format, int vectors,
                        const rx_compact_product *product, int64_t row) {
    const rx_compact_layout *layout = product->layout;
    int64_t block = has_codes(format) ? row / layout->block : 0;
    int64_t within = row - block * layout->block, start = block * product->block_bytes;
    at->offset = start + within / STEP * step_bytes(format);
    at->rows_left = has_codes(format) ? layout->block - within : INT64_MAX;
    if (!has_codes(format))
        return;
    FOR_EACH (v, vectors) {
        const char *scales = at->strips[v] + start + product->element_bytes;
        const char *last = at->strips[v] + start + product->block_bytes - RX_LINE_BYTES;
        fetch_next(scales, vectors, product->strip_bytes);
        at->scales[v] = load(scales);
        at->zeros[v] =
            layout->has_zeros ? load(scales + RX_LINE_BYTES) : splat((float)layout->zero);
        at->offsets[v] = layout->has_offsets ? load(last) : splat(0);
    }
}

INLINE void start_at(cursor *at, rx_weight_format format, int vectors,
                     const rx_compact_product *product, int64_t column, int64_t row) {
    FOR_EACH (v, vectors)
        at->strips[v] =
            first_line(product, column + v * LANES, format == RX_WEIGHTS_FLOAT16 ? 2 : 4);
    enter_block(at, format, vectors, product, row);
}

INLINE void begin_step(cursor *at, rx_weight_format format, int vectors,
                       const rx_compact_product *product, int64_t row) {
    if (has_codes(format) && at->rows_left == 0)
        enter_block(at, format, vectors, product, row);
    const int64_t lines = step_bytes(format) / RX_LINE_BYTES;
    FOR_EACH (v, vectors)
        FOR_EACH (line, lines)
            fetch_next(at->strips[v] + at->offset + (int64_t)line * RX_LINE_BYTES, vectors,
                       product->strip_bytes);
}

INLINE void end_step(cursor *at, rx_weight_format format) {
    at->offset += step_bytes(format);
    at->rows_left -= STEP;
}

INLINE vec widen_float16(const uint16_t *halves) {
#ifdef HAS_FLOAT16
    return load_float16(halves);
#else
    vec x = {0};
    FOR_EACH (i, LANES)
        x[i] = rx_float16_to_float(halves[i]);
    return x;
#endif
}

/* Row `k` of the step. */
INLINE vec decode(const cursor *at, rx_weight_format format, int v, int64_t k) {
    const char *lines = at->strips[v] + at->offset;
    if (format == RX_WEIGHTS_FLOAT16)
        return widen_float16((const uint16_t *)lines + k * RX_STRIP_COLUMNS);
    if (format == RX_WEIGHTS_BFLOAT16) {
        words pairs = (words)load(lines + k / 2 * RX_LINE_BYTES);
        return (vec)(k % 2 ? pairs & 0xffff0000U : pairs << 16);
    }
    words codes = format == RX_WEIGHTS_INT8
                      ? (words)load(lines + k / 4 * RX_LINE_BYTES) >> (int)(k % 4 * 8) & 255
                      : (words)load(lines) >> (int)(k % 4 * 8 + (k & 4)) & 15;
    return mul_add(to_floats((mask)codes) - at->zeros[v], at->scales[v], at->offsets[v]);
}

INLINE void expand(rx_weight_format format, const rx_compact_product *product, int64_t start,
                   int64_t depth, float *panel) {
    cursor at;
    start_at(&at, format, PANEL_VECTORS, product, product->column, start);
    for (int64_t row = start; row < start + depth; row += STEP, panel += STEP * PANEL_WIDTH) {
        begin_step(&at, format, PANEL_VECTORS, product, row);
        FOR_EACH (v, PANEL_VECTORS) {
            vec rows[STEP];
            FOR_EACH (k, STEP)
                rows[k] = decode(&at, format, v, k);
            FOR_EACH (k, STEP)
                store(panel + k * PANEL_WIDTH + v * LANES, rows[k]);
        }
        end_step(&at, format);
    }
}

INLINE void add_part(vec *totals, cursor *at, rx_weight_format format,
                     const rx_compact_product *product, int64_t start, int64_t end) {
    const float *a = (const float *)product->a;
    vec sums[ROW_VECTORS] = {0};
    for (int64_t row = start; row < end; row += STEP) {
        begin_step(at, format, ROW_VECTORS, product, row);
        FOR_EACH (k, STEP)
            FOR_EACH (v, ROW_VECTORS)
                sums[v] = mul_add(splat(a[row + k]), decode(at, format, v, k), sums[v]);
        end_step(at, format);
    }
    FOR_EACH (v, ROW_VECTORS)
        totals[v] += sums[v];
}

INLINE void multiply_row(rx_weight_format format, const rx_compact_product *product) {
    int64_t depth = product->layout->depth;
    for (int64_t column = product->column; column < product->end; column += ROW_VECTORS * LANES) {
        cursor at;
        vec totals[ROW_VECTORS] = {0};
        start_at(&at, format, ROW_VECTORS, product, column, 0);
        for (int64_t start = 0; start < depth; start += RX_COMPACT_PART)
            add_part(totals, &at, format, product, start,
                     rx_lesser(depth, start + RX_COMPACT_PART));
        FOR_EACH (v, ROW_VECTORS)
            store_outputs(product, 0, column + v * LANES, totals[v]);
    }
}

#define KERNELS(name, format)                                                                      \
    static void expand_##name(const rx_compact_product *product, int64_t start, int64_t depth,     \
                              float *panel) {                                                      \
        expand(format, product, start, depth, panel);                                              \
    }                                                                                              \
    static void multiply_##name(const rx_compact_product *product) {                               \
        multiply_row(format, product);                                                             \
    }

KERNELS(float16, RX_WEIGHTS_FLOAT16)
KERNELS(bfloat16, RX_WEIGHTS_BFLOAT16)
KERNELS(int8, RX_WEIGHTS_INT8)
KERNELS(int4, RX_WEIGHTS_INT4)

const rx_exact_kernels ISA(rx_exact_kernels)[RX_WEIGHT_FORMAT_COUNT] = {
    [RX_WEIGHTS_FLOAT16] = {expand_float16, multiply_float16},
    [RX_WEIGHTS_BFLOAT16] = {expand_bfloat16, multiply_bfloat16},
    [RX_WEIGHTS_INT8] = {expand_int8, multiply_int8},
    [RX_WEIGHTS_INT4] = {expand_int4, multiply_int4},
};
