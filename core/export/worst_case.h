/* A rehearsal at the largest symbols stands for all smaller ones. But an extent such as `n % 8` or
 * `512 - n` is larger elsewhere, and a slice that is whole there has gaps elsewhere. These give
 * each tensor of such a rehearsal the worst that it can be. */
#ifndef RX_EXPORT_WORST_CASE_H
#define RX_EXPORT_WORST_CASE_H

#include "runtime/launch.h"

/* Gives the most that a dimension can be, for these `symbols` and for all smaller ones. */
typedef int64_t rx_extent_bound(void *argument, const rx_dim *dim, const int64_t *symbols);

typedef struct rx_worst_case {
    rx_extent_bound *bound; /* NULL in a rehearsal that stands only for its own symbols */
    void *argument;
    bool has_widened; /* whether a bound has been above the value of its dimension */
} rx_worst_case;

int64_t rx_widest_extent(rx_worst_case *worst, const rx_dim *dim, const int64_t *symbols);
/* `type` with the widest of each extent in its shape. Known elements stay as they are. */
const rx_value_type *rx_widest_type(rx_worst_case *worst, rx_arena *arena,
                                    const rx_value_type *type, const int64_t *symbols);
/* Gives an input's tensors the extents of `widest`. */
void rx_widen_input(rx_value *input, const rx_value_type *widest);

/* Sets the result of a slice: a view with the extents of the launch's type, and with gaps. */
void rx_place_slice_with_gaps(rx_launch *launch);
/* Strides with gaps on every axis, in the order of `leader`, which any kernel has to copy. */
void rx_lay_out_awkwardly(rx_tensor *tensor, const rx_tensor *leader);

#endif
