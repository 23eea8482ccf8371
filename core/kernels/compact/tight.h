/* Tight strips, for weights that compact.h would make much larger than their file: codes of 1, 2,
 * 3, 5 or 6 bits, codes that take few values, and parameters that are small multiples of a shared
 * one. A product loosens a few strips at a time into the cache, so it needs no kernels of its own.
 *
 * A tight strip has a plane with the low bits of all codes, a plane with their high bits, and then
 * each kind of parameter. A plane's line holds those bits for several consecutive loose lines, side
 * by side where a loose line has one code. A factored parameter is a float32 line for each 256
 * rows, times an int8 for each block. */
#ifndef RX_KERNELS_COMPACT_TIGHT_H
#define RX_KERNELS_COMPACT_TIGHT_H

#include "kernels/compact/compact.h"

#define RX_MOST_PARAMETERS 3

typedef struct rx_bit_plane {
    int64_t start;
    int width, position; /* of its bits in a code */
    int sharing;         /* 2 to this power of loose lines share one of its lines */
    uint32_t mask;       /* `width` bits at the bottom of each code's place */
} rx_bit_plane;

typedef struct rx_tight_parameter {
    int64_t start, multiples; /* of its float32 lines, and of any int8 */
    bool is_factored;
} rx_tight_parameter;

/* Where things lie in a tight strip, in bytes. */
typedef struct rx_tight_strip {
    int64_t blocks, block_lines, blocks_per_factor, size;
    rx_bit_plane planes[2];
    const uint8_t *palette; /* or NULL */
    int parameter_count;
    rx_tight_parameter parameters[RX_MOST_PARAMETERS];
} rx_tight_strip;

rx_tight_strip rx_tight_strip_of(const rx_compact_layout *layout);

/* Where a plane has the bits of a loose line, which are counted without those of parameters. */
static inline int64_t rx_line_in_plane(const rx_bit_plane *plane, int64_t line) {
    return plane->start + (line >> plane->sharing) * RX_LINE_BYTES;
}

static inline int rx_shift_in_plane(const rx_bit_plane *plane, int64_t line) {
    return (int)(line & ((1 << plane->sharing) - 1)) * plane->width;
}

/* Copies loose weights, whose codes are at most `largest_code`, to `arena`. They come out tight
 * where that saves enough. */
rx_compact rx_tightened(rx_arena *arena, const rx_compact *loose, int largest_code);

#endif
