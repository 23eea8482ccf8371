/* Python's slices, over symbolic bounds. */
#ifndef RX_OPS_SHAPES_SLICE_H
#define RX_OPS_SHAPES_SLICE_H

#include "ir/builder.h"

/* `start` means nothing where `count` is 0. */
typedef struct rx_span {
    const rx_dim *start, *count, *step;
} rx_span;

/* What [begin:end:step] takes of an axis: negative bounds count from its end, and all are clamped.
 * Requires a step other than 0. */
rx_span rx_python_span(rx_builder *b, const rx_dim *extent, const rx_dim *begin, const rx_dim *end,
                       const rx_dim *step);

#endif
