/* The prover's linear arithmetic. */
#ifndef RX_DIM_PROVER_INEQUALITIES_H
#define RX_DIM_PROVER_INEQUALITIES_H

#include "dim/prover/prove.h"

/* Whether the comparisons among `conditions` contradict each other, with each product and opaque
 * term taken as an unknown of its own. It throws where a coefficient overflows. */
bool rx_inequalities_conflict(rx_conds conditions, rx_budget *budget);

/* What the comparisons that have no other term say of `term`, together with its own range. */
rx_interval rx_stated_range(rx_conds conditions, const rx_dim *term);

#endif
