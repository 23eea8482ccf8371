/* Where a run can fail on a shape although no check node says so. */
#ifndef RX_PASSES_CHECKING_GAPS_H
#define RX_PASSES_CHECKING_GAPS_H

#include "ir/builder.h"

#define RX_LOOPS_GAP "the indices of a loop-level function are checked only in a run"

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
