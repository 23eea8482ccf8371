/* Computes single constants of a legalized module for a moment, and leaves the module as it is.
 * Folding would keep every step that is no larger than its operands, and refuse the others. */
#ifndef RX_PASSES_COMPACT_CONSTANTS_H
#define RX_PASSES_COMPACT_CONSTANTS_H

#include "passes/toolkit/rewrite.h"
#include "runtime/value.h"

typedef struct rx_constants {
    rx_cpu *cpu;
    rx_uses uses;
    uint8_t *heights; /* by node id: the longest way down to a literal, plus 1; or 0 */
    rx_arena arena;   /* for the rest, until rx_forget_constants */
    rx_table values;  /* by the address of the node */
    RX_VECTOR(const rx_node *) computed;
} rx_constants;

rx_constants rx_constants_of(const rx_module *module, rx_cpu *cpu);
/* Whether a node from before rx_constants_of follows from literals, in a few steps. */
bool rx_is_computable(const rx_constants *constants, const rx_node *node);
/* The tensor, perhaps unaligned, of such a node. Throws what its kernels throw. */
rx_tensor rx_compute_constant(rx_constants *constants, const rx_node *node);
/* Releases all that was computed, after a failure too. */
void rx_forget_constants(rx_constants *constants);

#endif
