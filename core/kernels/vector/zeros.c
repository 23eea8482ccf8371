/* Lists the steps of a product at which some row of a tile is not zero. */
#include "kernels/vector/products.h"

/* What skipping zeros costs: the listing, about as much as one more vector of columns; steps that
 * are slower by one part in so many; and a loop whose end the processor cannot foresee. */
#define SLOWER_BY 16
#define STEPS_TO_END 4
#define LOWEST_SKIPPING_TILE 5

/* Appends `first` plus the place of each bit that is set, and may write four more. */
INLINE uint16_t *append_places(uint16_t *out, unsigned bits, int64_t first) {
    typedef uint16_t four __attribute__((vector_size(4 * sizeof(uint16_t))));
    static const four places[16] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                    {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                    {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t counts[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    UNROLLED
    for (int lane = 0; lane < LANES; lane += 4, bits >>= 4) {
        four some = places[bits & 15] + (uint16_t)(first + lane);
        memcpy(out, &some, sizeof some);
        out += counts[bits & 15];
    }
    return out;
}

INLINE unsigned lanes_in_any_row(const float *const *a, int64_t k, int64_t count) {
    words any = {0};
    UNROLLED
    for (int r = 0; r < RX_TILE_ROWS; r++)
        any |= (words)load_up_to(a[r] + k, count);
    return nonzero_lanes((vec)any);
}

static uint16_t *list_tile(const rx_panel_product *product, int64_t first_row, int rows,
                           uint16_t *out) {
    int64_t length = product->segment_length;
    for (int64_t segment = 0; segment < product->segment_count; segment++) {
        const float *a[RX_TILE_ROWS];
        if (!find_segment(a, rows, product, first_row, segment))
            continue;
        for (int r = rows; r < RX_TILE_ROWS; r++)
            a[r] = a[0];
        uint16_t *count = out++;
        int64_t k = 0;
        for (; k + LANES <= length; k += LANES)
            out = append_places(out, lanes_in_any_row(a, k, LANES), k);
        if (k < length)
            out = append_places(out, lanes_in_any_row(a, k, length - k), k);
        *count = (uint16_t)(out - count - 1);
    }
    return out;
}

/* Most products have no zeros at all, which a glance at their first values tells. */
static bool may_have_zeros(const rx_panel_product *product, int64_t row) {
    const float *a;
    unsigned all = (1u << LANES) - 1, lanes = all;
    if (!find_segment(&a, 1, product, row, 0))
        return true;
    for (int64_t k = 0; k < RX_LEAST_SEARCHED; k += LANES)
        lanes &= nonzero_lanes(load(a + k));
    return lanes != all;
}

/* The tiles are those of `multiply` in products.c. One from the middle stands for all in the
 * decision. */
bool ISA(rx_list_needed)(const rx_panel_product *product, uint16_t *out, int64_t capacity) {
    int64_t rows = product->rows, tiles = rx_pieces(rows, RX_TILE_ROWS), height = rows / tiles;
    int64_t longest = product->segment_count * (product->segment_length + 1);
    if (product->segment_length < RX_LEAST_SEARCHED || height < LOWEST_SKIPPING_TILE ||
        tiles * longest + LANES > capacity || !may_have_zeros(product, rows / 2))
        return false;
    int64_t sample = list_tile(product, (rows - height) / 2, (int)height, out) - out;
    int64_t skipped =
        longest - sample - longest / SLOWER_BY - STEPS_TO_END * product->segment_count;
    if (skipped * (product->columns / LANES) < longest)
        return false;
    for (int64_t tile = 0, row = 0; tile < tiles; tile++) {
        int64_t own = height + (tile < rows % tiles);
        out = list_tile(product, row, (int)own, out);
        row += own;
    }
    return true;
}
