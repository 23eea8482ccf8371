/* Deciding conditions over the integers: soundly, but not always.
 *
 * A claim is proved by refuting its opposite, and refuted by an example that evaluation confirms.
 * Where neither succeeds within the budget, it stays unproved. Nothing is claimed of values at
 * which a condition divides by zero. */
#ifndef RX_DIM_PROVER_PROVE_H
#define RX_DIM_PROVER_PROVE_H

#include "dim/dim.h"

/* Conditions of one table that are all meant to hold. */
typedef struct rx_conds {
    const rx_cond *const *items;
    size_t count;
} rx_conds;

/* The steps that are left. One question takes at most RX_MAX_PROOF_STEPS of them. */
typedef struct rx_budget {
    int64_t steps;
} rx_budget;

/* Sets aside up to `steps` of the budget. The caller gives back what is left. */
rx_budget rx_budget_share(rx_budget *budget, int64_t steps);

/* True only if no values of the symbols satisfy them all. */
bool rx_refute(rx_conds conditions, rx_budget *budget);

typedef struct rx_example {
    rx_dim_list symbols; /* every symbol of the conditions, in the order of their creation */
    int64_t *values;     /* one for each of them */
} rx_example;

/* Looks for small values that satisfy them all. The example lives in `arena`. */
bool rx_find_example(rx_arena *arena, rx_conds conditions, rx_budget *budget, rx_example *out);

/* `claim`, followed by those of `facts` that are linked to it through shared symbols. Links
 * are followed no further than through the first few hundred symbols. */
rx_conds rx_with_related(rx_arena *arena, const rx_cond *claim, rx_conds facts);
/* Whether `claim` is proved to hold wherever `facts` do. */
bool rx_prove(rx_conds facts, const rx_cond *claim, rx_budget *budget);
/* A condition that agrees with `condition` wherever `facts` hold, as a person would write it. */
const rx_cond *rx_simplify_under(rx_conds facts, const rx_cond *condition, rx_budget *budget);

#endif
