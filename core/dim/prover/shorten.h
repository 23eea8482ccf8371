/* Shortens dimensions and conditions with what is known of their symbols. */
#ifndef RX_DIM_PROVER_SHORTEN_H
#define RX_DIM_PROVER_SHORTEN_H

#include "dim/prover/prove.h"

/* The values `first`, `first + step`, ... up to `last`, which is INT64_MAX where they go on. */
typedef struct rx_progression {
    int64_t first, step, last;
} rx_progression;

/* What those of `facts` that bound `symbol`, or give its remainder, leave of its values. */
rx_progression rx_stated_values(rx_conds facts, const rx_dim *symbol);

/* Start one with its facts and its budget. It remembers its answers. */
typedef struct rx_shortener {
    rx_conds facts;
    rx_budget *budget;

    rx_table reduced[2], contracted, decided;
    RX_VECTOR(const int64_t *) points; /* values of the symbols at which the facts hold */
    size_t point_length;
} rx_shortener;

/* One that has the same value wherever the facts hold, and is no longer. */
const rx_dim *rx_shorten(rx_shortener *shortener, const rx_dim *dim);

#endif
