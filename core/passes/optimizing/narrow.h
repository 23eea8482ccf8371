/* Computing no more of a tensor than a slice of it needs. */
#ifndef RX_PASSES_OPTIMIZING_NARROW_H
#define RX_PASSES_OPTIMIZING_NARROW_H

#include "ir/builder.h"

typedef struct rx_axis_slice {
    int axis;
    const rx_dim *start, *count; /* all its elements must exist */
    int64_t step;
} rx_axis_slice;

/* The slice of `x`, which is in the builder's block. The calls that lead to `x` are made again on
 * slices, as far back as their axis rules allow and nothing else needs them whole. `others` are
 * what the function needs beside `x`. The old calls are left for dead code removal. */
rx_node *rx_narrow(rx_builder *b, rx_node *x, rx_axis_slice slice, rx_nodes others);

#endif
