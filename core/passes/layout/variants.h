/* Tensors in other layouts, and the conversions between them. */
#ifndef RX_PASSES_LAYOUT_VARIANTS_H
#define RX_PASSES_LAYOUT_VARIANTS_H

#include "ops/toolkit/layout.h"

/* A tensor in another layout, whose standard axes are the tensor's own. */
typedef struct rx_variant {
    rx_node *node;
    rx_layout layout;
    const rx_block *block;
    const struct rx_variant *next;
} rx_variant;

typedef struct rx_converter {
    rx_builder *b;
    const rx_table *wanted; /* from the names of operators to their rx_wanted_layouts */
    rx_table computed;      /* from a tensor to the variant that it is computed in */
    rx_table converted;     /* from a tensor to the list of those made of it */
} rx_converter;

/* Whether every split axis is known to divide. */
bool rx_layout_fits(rx_builder *b, const rx_layout *layout, const rx_type *type);
/* An axis of extent 1 is split into two of them, and so still broadcasts. */
rx_layout rx_broadcast_layout(const rx_layout *layout, const rx_dim *const *shape);
/* `letters` names the standard axes. */
const char *rx_spell_layout(rx_builder *b, const rx_layout *layout, const char *letters);
const char *rx_layout_capitals(rx_builder *b, const char *layout);

/* NULL for a tensor that is computed as it stands. */
const rx_variant *rx_computed_variant(const rx_converter *c, const rx_node *x);
/* `x`, with the extents `shape` for the standard axes, in `layout`. */
rx_node *rx_arrange(rx_converter *c, rx_node *x, const rx_dim *const *shape,
                    const rx_layout *layout);
/* Converts back to `type` whatever in `result` has the layout's rank, and remembers it. */
rx_node *rx_restore(rx_converter *c, rx_node *result, const rx_type *type, const rx_layout *layout);

#endif
