/* Padding by amounts that may be symbolic, for importers as well as for nn.pad. */
#ifndef RX_OPS_SHAPES_PAD_H
#define RX_OPS_SHAPES_PAD_H

#include "ir/builder.h"

/* `mode` is "constant", which fills with the scalar tensor `value`, "reflect", "replicate" or
 * "circular". A negative amount removes elements. */
rx_node *rx_pad_axis(rx_builder *b, rx_node *x, int axis, const rx_dim *before, const rx_dim *after,
                     const char *mode, rx_node *value);

#endif
