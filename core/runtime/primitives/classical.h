/* The primitives of classical models, and their parameters. */
#ifndef RX_RUNTIME_PRIMITIVES_CLASSICAL_H
#define RX_RUNTIME_PRIMITIVES_CLASSICAL_H

#include "kernels/classical/classical.h"
#include "runtime/primitives.h"

enum {
    RX_TREES_DATA,
    RX_TREES_ROOTS,
    RX_TREES_BRANCHES,
    RX_TREES_THRESHOLDS,
    RX_TREES_VOTES,
    RX_TREES_WEIGHTS
};

typedef struct rx_tree_params {
    rx_tally tally;
} rx_tree_params;

typedef struct rx_lookup_params {
    bool must_find;
} rx_lookup_params;

extern const rx_primitive rx_primitive_tree_ensemble, rx_primitive_lookup,
    rx_primitive_pairwise_coupling;

#endif
