/* Gives the kernels loose strips, whichever way the weights are kept. */
#include "kernels/compact/products.h"

#define ROWS_PER_FACTOR 256

static int64_t add_plane(rx_tight_strip *strip, int index, int width, int position, int places) {
    rx_bit_plane *plane = &strip->planes[index];
    if (width == 0)
        return 0; /* whose mask leaves nothing of what it reads */
    *plane = (rx_bit_plane){strip->size, width, position, __builtin_ctz(places / width)};
    for (int place = 0; place < 32; place += places)
        plane->mask |= ((1U << width) - 1) << place;
    return rx_pieces(strip->blocks * strip->block_lines, places / width) * RX_LINE_BYTES;
}

rx_tight_strip rx_tight_strip_of(const rx_compact_layout *layout) {
    rx_tight_strip strip = {.blocks = rx_pieces(layout->depth, layout->block),
                            .block_lines = rx_block_element_bytes(layout) / RX_LINE_BYTES,
                            .blocks_per_factor = rx_greater(1, ROWS_PER_FACTOR / layout->block),
                            .parameter_count = 1 + layout->has_zeros + layout->has_offsets};
    strip.palette = layout->has_palette ? layout->palette : NULL;
    int places = layout->format == RX_WEIGHTS_INT4 ? 4 : 8, low = places;
    while (low > layout->tight_bits)
        low /= 2;
    strip.size += add_plane(&strip, 0, low, 0, places);
    strip.planes[1].sharing = strip.planes[0].sharing;
    strip.size += add_plane(&strip, 1, layout->tight_bits - low, low, places);
    for (int index = 0; index < strip.parameter_count; index++) {
        rx_tight_parameter *parameter = &strip.parameters[index];
        *parameter = (rx_tight_parameter){strip.size, .is_factored = layout->factored >> index & 1};
        int64_t sharing = parameter->is_factored ? strip.blocks_per_factor : 1;
        strip.size += rx_pieces(strip.blocks, sharing) * RX_LINE_BYTES;
        parameter->multiples = strip.size;
        if (parameter->is_factored)
            strip.size += rx_round_up(strip.blocks * RX_STRIP_COLUMNS, RX_LINE_BYTES);
    }
    return strip;
}

int64_t rx_loosened_bytes(const rx_compact_layout *layout, int64_t columns) {
    return layout->tight_bits ? rx_pieces(columns, RX_STRIP_COLUMNS) * rx_strip_bytes(layout) : 0;
}

rx_compact_product rx_compact_product_of(const rx_compact_layout *layout, const void *weights) {
    return (rx_compact_product){.layout = layout,
                                .weights = weights,
                                .strip_bytes = rx_strip_bytes(layout),
                                .block_bytes = rx_block_bytes(layout),
                                .element_bytes = rx_block_element_bytes(layout),
                                .end = layout->columns};
}

rx_compact_product rx_loosened(const rx_isa *isa, rx_compact_product product, void *room) {
    if (!product.layout->tight_bits)
        return product;
    rx_tight_strip form = rx_tight_strip_of(product.layout);
    product.first_strip = product.column / RX_STRIP_COLUMNS;
    for (int64_t i = 0; (product.first_strip + i) * RX_STRIP_COLUMNS < product.end; i++)
        isa->loosen(&form, product.weights + (product.first_strip + i) * form.size,
                    (char *)room + i * product.strip_bytes);
    product.weights = room;
    return product;
}
