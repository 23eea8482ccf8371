/* Where a run can fail on a shape although no check node says so. */
#ifndef RX_PASSES_CHECKING_GAPS_H
#define RX_PASSES_CHECKING_GAPS_H

#include "ir/builder.h"

/* The arguments that a call gives to the function that it names first: its own for a plain call,
 * and for call_tir the inputs, the new outputs and `tir_vars`. Where only the run can tell them
 * apart, there are none. One that has no node is a field of nothing. */
rx_nodes rx_passed_arguments(rx_arena *arena, const rx_node *call);

/* Why the needs of `node` could not be stated, or NULL if they are. What a function needs that it
 * calls by name is that function's affair, and so are the nodes inside a branch or a loop. */
const char *rx_gap_at(rx_arena *arena, const rx_node *node);

/* What suffices for indices whose bounds are not known to lie in their axis, though a run may need
 * less. Where nothing does, it is false and has the code RX_CODE_UNCHECKED. `loop` is the one
 * around the call, or NULL. */
rx_check rx_check_of_indices(const rx_node *call, const rx_unbounded_indices *use,
                             const rx_node *loop);

/* The condition under which evaluating `dim` divides by no zero. `known` remembers the answers. */
const rx_cond *rx_divisors_are_nonzero(rx_table *known, const rx_dim *dim);

#endif
