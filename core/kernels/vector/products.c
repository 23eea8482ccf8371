/* The register-blocked kernel behind matrix products, convolution and attention.
 *
 * A tile of the output stays in registers while one row of the panel at a time meets one element
 * of each row of `a`. Every output adds its terms in the same order whatever its tile's shape. */
#include "kernels/vector/vector.h"

#define CACHE_LINE 64

typedef vec tile_sums[RX_TILE_ROWS][PANEL_VECTORS];

/* The part of the next panel that one tile fetches: `step` more bytes for each row of its own. */
typedef struct prefetcher {
    uintptr_t address;
    uintptr_t step;
} prefetcher;

#define FOR_TILE(row, column)                                                                      \
    UNROLLED                                                                                       \
    for (int row = 0; row < rows; row++)                                                           \
        UNROLLED                                                                                   \
    for (int column = 0; column < vectors; column++)

INLINE void add_products(tile_sums sums, int rows, int vectors, const rx_panel_product *product,
                         int64_t first_row, prefetcher ahead) {
    const float *panel = product->panel;
    int64_t length = product->segment_length;
    for (int64_t segment = 0; segment < product->segment_count; segment++) {
        const char *start = product->a + product->segment_offsets[segment];
        const float *a[RX_TILE_ROWS];
        UNROLLED
        for (int r = 0; r < rows; r++)
            a[r] = (const void *)(start + product->row_offsets[first_row + r]);

        _Pragma("GCC unroll 4")
        for (int64_t k = 0; k < length; k++, panel += PANEL_WIDTH) {
            __builtin_prefetch((const void *)ahead.address, 0, 2); /* NOLINT(*-int-to-ptr) */
            ahead.address += ahead.step;
            vec b[PANEL_VECTORS];
            UNROLLED
            for (int v = 0; v < vectors; v++)
                b[v] = load(panel + v * LANES);
            FOR_TILE (r, v)
                sums[r][v] = mul_add(splat(a[r][k]), b[v], sums[r][v]);
        }
    }
}

INLINE void add_matrix(tile_sums sums, int rows, int vectors, const float *x, int64_t stride) {
    FOR_TILE (r, v)
        sums[r][v] += load(x + r * stride + v * LANES);
}

INLINE void store_whole(tile_sums sums, int rows, int vectors, const rx_panel_product *product,
                        int64_t first_row) {
    const rx_finish *finish = &product->finish;
    int64_t stride = product->c_stride;
    float *c = product->c + first_row * stride;
    if (product->accumulates)
        add_matrix(sums, rows, vectors, c, stride);
    if (finish->bias)
        add_matrix(sums, rows, vectors, finish->bias, 0);
    if (finish->residual)
        add_matrix(sums, rows, vectors, finish->residual + first_row * stride, stride);
    if (finish->clamps) {
        FOR_TILE (r, v)
            sums[r][v] = clamp(sums[r][v], finish->low, finish->high);
    }
    FOR_TILE (r, v)
        store(c + r * stride + v * LANES, sums[r][v]);
}

static void store_ragged(tile_sums sums, int rows, const rx_panel_product *product,
                         int64_t first_row) {
    for (int r = 0; r < rows; r++) {
        for (int64_t column = 0; column < product->columns; column += LANES) {
            int64_t offset = (first_row + r) * product->c_stride + column;
            int64_t count = product->columns - column;
            vec x = sums[r][column / LANES];
            if (product->accumulates)
                x += load_up_to(product->c + offset, count);
            store_up_to(product->c + offset, finished(x, &product->finish, offset, column, count),
                        count);
        }
    }
}

INLINE void multiply_tile(int rows, int vectors, const rx_panel_product *product, int64_t first_row,
                          prefetcher ahead) {
    tile_sums sums;
    FOR_TILE (r, v)
        sums[r][v] = splat(0);
    add_products(sums, rows, vectors, product, first_row, ahead);
    if (product->columns == vectors * LANES) {
        store_whole(sums, rows, vectors, product, first_row);
        return;
    }
    /* A copy, because sums whose address is taken would not stay in registers. */
    tile_sums spilled;
    FOR_TILE (r, v)
        spilled[r][v] = sums[r][v];
    store_ragged(spilled, rows, product, first_row);
}

typedef void tile_kernel(const rx_panel_product *product, int64_t first_row, prefetcher ahead);

#define TILE_KERNELS(rows)                                                                         \
    static void wide_##rows(const rx_panel_product *product, int64_t first, prefetcher ahead) {    \
        multiply_tile(rows, PANEL_VECTORS, product, first, ahead);                                 \
    }                                                                                              \
    static void narrow_##rows(const rx_panel_product *product, int64_t first, prefetcher ahead) {  \
        multiply_tile(rows, PANEL_VECTORS / 2, product, first, ahead);                             \
    }

TILE_KERNELS(1)
TILE_KERNELS(2)
TILE_KERNELS(3)
TILE_KERNELS(4)
TILE_KERNELS(5)
TILE_KERNELS(6)

/* The rows are shared evenly among the tiles: a last tile of one or two would wait on latency. */
static void multiply(const rx_panel_product *product) {
    static tile_kernel *const wide[] = {wide_1, wide_2, wide_3, wide_4, wide_5, wide_6};
    static tile_kernel *const narrow[] = {narrow_1, narrow_2, narrow_3,
                                          narrow_4, narrow_5, narrow_6};
    tile_kernel *const *kernels = product->columns > PANEL_WIDTH / 2 ? wide : narrow;

    int64_t tiles = rx_pieces(product->rows, RX_TILE_ROWS);
    int64_t height = product->rows / tiles, taller = product->rows % tiles;
    int64_t step = rx_lesser(CACHE_LINE, rx_pieces(PANEL_WIDTH * sizeof(float), tiles));
    prefetcher ahead = {(uintptr_t)product->next_panel, (uintptr_t)step};
    for (int64_t tile = 0, row = 0; tile < tiles; tile++) {
        int64_t rows = height + (tile < taller);
        kernels[rows - 1](product, row, ahead);
        row += rows;
        ahead.address += (uintptr_t)(step * product->segment_count * product->segment_length);
    }
}

const rx_vector_products ISA(rx_vector_products) = {.multiply = multiply};
