/* What a loop-level function needs of its symbols, so that no index leaves its axis. */
#ifndef RX_PASSES_CHECKING_LOOP_NEEDS_H
#define RX_PASSES_CHECKING_LOOP_NEEDS_H

#include "dim/prover/prove.h"
#include "ir/builder.h"

typedef struct rx_loop_need {
    /* Where a run fails exactly if the condition is false, it has the code of that failure. Any
     * other has RX_CODE_UNCHECKED, and is enough if it holds for all values of its fresh symbols.
     */
    rx_check check;
    const rx_cond *path; /* under which it is reached */
    /* The parameter whose elements alone it is about, as an index read from a table is; or NULL. */
    const rx_node *contents_of;
} rx_loop_need;

typedef RX_VECTOR(rx_loop_need) rx_loop_needs;

/* The exact ones come first. What holds for all sizes is left out, as far as `budget` lasts. The
 * function may have errors. */
rx_loop_needs rx_needs_of_loops(rx_dims *dims, const rx_function *function, rx_budget *budget);

#endif
