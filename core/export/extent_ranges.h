/* The range of a dimension while its symbols keep to theirs, found without the prover, which gives
 * up on the long extents of padded and windowed images. */
#ifndef RX_EXPORT_EXTENT_RANGES_H
#define RX_EXPORT_EXTENT_RANGES_H

#include "dim/dim.h"

typedef struct rx_extent_ranges {
    rx_arena *arena;
    const rx_dim_list *facts;
    rx_interval (*range_of_symbol)(void *argument, const rx_dim *symbol);
    void *argument;
    int64_t *point;      /* room for a value of each symbol, indexed as for rx_dim_evaluate */
    int64_t *steps_left; /* for trying values; without them, ranges are only wider */
    rx_table known;      /* starts empty */
} rx_extent_ranges;

/* Holds every value that `dim` takes where the facts hold. */
rx_interval rx_range_of_extent(rx_extent_ranges *r, const rx_dim *dim);

#endif
