/* Finds a few plain conditions that imply many involved ones. */
#ifndef RX_DIM_PROVER_SUGGEST_H
#define RX_DIM_PROVER_SUGGEST_H

#include "dim/prover/prove.h"

/* Conditions, none of them needless, that together with `facts` are proved to imply all of `needs`.
 * They are bounds, remainders and linear relations as far as such will do, and as wide as those can
 * be. False if none were found. */
bool rx_suggest_conditions(rx_dims *dims, rx_conds facts, rx_conds needs, rx_budget *budget,
                           rx_dim_list *out);

#endif
