/* What each of the user's calls is computed from, noted before fusion merges them. */
#ifndef RX_COMPILE_LINEAGE_H
#define RX_COMPILE_LINEAGE_H

#include "ir/module.h"

typedef struct rx_ancestor {
    const rx_origin *origin;
    size_t index; /* in the program's order */
    RX_VECTOR(struct rx_ancestor *) sources;
} rx_ancestor;

typedef struct rx_lineage {
    rx_arena *arena;
    rx_table by_origin;
} rx_lineage;

const rx_lineage *rx_record_lineage(const rx_module *module);
/* The user's call that `node` came from, or NULL. */
rx_ancestor *rx_ancestor_of(const rx_lineage *lineage, const rx_node *node);

#endif
