/* The register-blocked kernel behind matrix products, convolution and attention.
 *
 * A tile of the output stays in registers while one row of the panel at a time meets one element
 * of each row of `a`. Every output adds its terms in the same order whatever its tile's shape. */
#include "kernels/vector/products.h"

/* The most that one prefetch moves on: the hardware fetches lines in pairs. */
#define LONGEST_PREFETCH_STEP 128
/* From this depth on, a tile lasts long enough to fetch its outputs from memory meanwhile. */
#define DEPTH_TO_PREFETCH_OUTPUTS 48

typedef vec tile_sums[RX_TILE_ROWS][PANEL_VECTORS];

/* Moves `step` bytes through the next panel with each prefetch, so that the tiles of this
 * one cover it between them. It may run past the end, hence no pointer. */
typedef struct prefetcher {
    uintptr_t address;
    uintptr_t step;
    const uint16_t *needed; /* the next tile's part of that list */
} prefetcher;

#define FOR_TILE(row, column)                                                                      \
    UNROLLED                                                                                       \
    for (int row = 0; row < rows; row++)                                                           \
        UNROLLED                                                                                   \
    for (int column = 0; column < vectors; column++)

INLINE void add_step(tile_sums sums, int rows, int vectors, const float *const *a, int64_t k,
                     const float *panel_row) {
    vec b[PANEL_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        b[v] = load(panel_row + v * LANES);
    FOR_TILE (r, v)
        sums[r][v] = mul_add(splat(a[r][k]), b[v], sums[r][v]);
}

INLINE void add_products(tile_sums sums, int rows, int vectors, const rx_panel_product *product,
                         int64_t first_row, prefetcher *ahead) {
    const float *panel = product->panel;
    int64_t length = product->segment_length, segment = 0;
    do {
        const float *a[RX_TILE_ROWS];
        if (!find_segment(a, rows, product, first_row, segment)) {
            panel += length * PANEL_WIDTH;
            ahead->address += (uintptr_t)length * ahead->step;
            continue;
        }

        /* Unrolled by hand, or further, this loop makes GCC spill the sums. */
        _Pragma("GCC unroll 2")
        for (int64_t k = 0; k < length; k++, panel += PANEL_WIDTH) {
            __builtin_prefetch((const void *)ahead->address, 0, 2);
            ahead->address += ahead->step;
            add_step(sums, rows, vectors, a, k, panel);
        }
    } while (++segment < product->segment_count);
}

/* For each segment that is not padding, the list has a count and then so many positions. */
INLINE void add_needed_products(tile_sums sums, int rows, int vectors,
                                const rx_panel_product *product, int64_t first_row,
                                prefetcher *ahead) {
    const float *panel = product->panel;
    for (int64_t segment = 0; segment < product->segment_count;
         segment++, panel += product->segment_length * PANEL_WIDTH) {
        const float *a[RX_TILE_ROWS];
        if (!find_segment(a, rows, product, first_row, segment))
            continue;
        const uint16_t *next = ahead->needed + 1, *end = next + *ahead->needed;
        for (; next < end; next++) {
            __builtin_prefetch((const void *)ahead->address, 0, 2);
            ahead->address += ahead->step;
            add_step(sums, rows, vectors, a, *next, panel + *next * PANEL_WIDTH);
        }
        ahead->needed = end;
    }
}

/* A sum that has underflowed to -0 would otherwise tell whether the zeros after it were skipped. */
INLINE void clear_signs_of_zeros(tile_sums sums, int rows, int vectors,
                                 const rx_panel_product *product) {
    if (product->segment_length >= RX_LEAST_SEARCHED) {
        FOR_TILE (r, v)
            sums[r][v] += 0.0f;
    }
}

INLINE void add_matrix(tile_sums sums, int rows, int vectors, const float *x, int64_t stride) {
    UNROLLED
    for (int r = 0; r < rows; r++, x += stride) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] += load(x + v * LANES);
    }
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
    UNROLLED
    for (int r = 0; r < rows; r++, c += stride) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            store(c + v * LANES, sums[r][v]);
    }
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

INLINE void prefetch_outputs(int rows, const rx_panel_product *product, int64_t first_row) {
    UNROLLED
    for (int r = 0; r < rows; r++) {
        int64_t offset = (first_row + r) * product->c_stride;
        __builtin_prefetch(product->c + offset, 1);
        if (product->finish.residual)
            __builtin_prefetch(product->finish.residual + offset);
    }
}

INLINE void multiply_tile(int rows, int vectors, bool skips, const rx_panel_product *product,
                          int64_t first_row, prefetcher *ahead) {
    if (product->segment_length >= DEPTH_TO_PREFETCH_OUTPUTS)
        prefetch_outputs(rows, product, first_row);
    tile_sums sums;
    FOR_TILE (r, v)
        sums[r][v] = splat(0);
    if (skips)
        add_needed_products(sums, rows, vectors, product, first_row, ahead);
    else
        add_products(sums, rows, vectors, product, first_row, ahead);
    clear_signs_of_zeros(sums, rows, vectors, product);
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

INLINE void multiply_tiles(int rows, int vectors, bool skips, const rx_panel_product *product,
                           int64_t first, int64_t end, prefetcher *ahead) {
    prefetcher local = *ahead;
    for (int64_t row = first; row < end; row += rows)
        multiply_tile(rows, vectors, skips, product, row, &local);
    *ahead = local;
}

/* For the rows from `first` up to `end`, which are whole tiles of the kernel's height. */
typedef void tile_kernel(const rx_panel_product *product, int64_t first, int64_t end,
                         prefetcher *ahead);

#define TILE_KERNEL(name, rows, vectors, skips)                                                    \
    static void name(const rx_panel_product *product, int64_t first, int64_t end,                  \
                     prefetcher *ahead) {                                                          \
        multiply_tiles(rows, vectors, skips, product, first, end, ahead);                          \
    }
#define TILE_KERNELS(rows)                                                                         \
    TILE_KERNEL(wide_##rows, rows, PANEL_VECTORS, false)                                           \
    TILE_KERNEL(narrow_##rows, rows, PANEL_VECTORS / 2, false)                                     \
    TILE_KERNEL(thin_##rows, rows, 1, false)

TILE_KERNELS(1)
TILE_KERNELS(2)
TILE_KERNELS(3)
TILE_KERNELS(4)
TILE_KERNELS(5)
TILE_KERNELS(6)
TILE_KERNEL(skipping_5, 5, PANEL_VECTORS, true)
TILE_KERNEL(skipping_6, 6, PANEL_VECTORS, true)

/* The rows are shared evenly among the tiles: a last tile of one or two would wait on latency. */
static void multiply(const rx_panel_product *product) {
    static tile_kernel *const wide[] = {wide_1, wide_2, wide_3, wide_4, wide_5, wide_6};
    static tile_kernel *const narrow[] = {narrow_1, narrow_2, narrow_3,
                                          narrow_4, narrow_5, narrow_6};
    static tile_kernel *const thin[] = {thin_1, thin_2, thin_3, thin_4, thin_5, thin_6};
    static tile_kernel *const skipping[] = {wide_1, wide_2, wide_3, wide_4, skipping_5, skipping_6};
    tile_kernel *const *kernels = product->columns > PANEL_WIDTH / 2 ? wide : narrow;
    if (PANEL_VECTORS > 2 && product->columns <= LANES)
        kernels = thin;

    int64_t rows = product->rows, tiles = rx_pieces(rows, RX_TILE_ROWS);
    int64_t height = rows / tiles, taller_rows = rows % tiles * (height + 1);
    int64_t step = rx_lesser(LONGEST_PREFETCH_STEP, rx_pieces(PANEL_WIDTH * sizeof(float), tiles));
    if (product->needed && kernels == wide) {
        kernels = skipping;
        step = rx_lesser(LONGEST_PREFETCH_STEP, step + step / 2);
    }
    prefetcher ahead = {(uintptr_t)product->next_panel, (uintptr_t)step, product->needed};
    if (taller_rows > 0)
        kernels[height](product, 0, taller_rows, &ahead);
    kernels[height - 1](product, taller_rows, rows, &ahead);
}

/* One row waits for its weights, and memory delivers several streams faster than one. Each panel
 * takes the place of a row in the tile. */
static void multiply_row(const rx_panel_product *product, int64_t stride) {
    const int rows = RX_ROW_PANELS, vectors = PANEL_VECTORS;
    tile_sums sums;
    FOR_TILE (p, v)
        sums[p][v] = splat(0);
    for (int64_t segment = 0; segment < product->segment_count; segment++) {
        const float *a, *panel = product->panel + segment * product->segment_length * PANEL_WIDTH;
        if (!find_segment(&a, 1, product, 0, segment))
            continue;
        for (int64_t k = 0; k < product->segment_length; k++, panel += PANEL_WIDTH) {
            FOR_TILE (p, v)
                sums[p][v] = mul_add(splat(a[k]), load(panel + p * stride + v * LANES), sums[p][v]);
        }
    }
    clear_signs_of_zeros(sums, rows, vectors, product);
    FOR_TILE (p, v) {
        int64_t column = p * PANEL_WIDTH + v * LANES;
        vec x = product->accumulates ? sums[p][v] + load(product->c + column) : sums[p][v];
        store(product->c + column, finished(x, &product->finish, column, column, LANES));
    }
}

const rx_vector_products ISA(rx_vector_products) = {
    .list_needed = ISA(rx_list_needed),
    .multiply = multiply,
    .multiply_row = multiply_row,
};
