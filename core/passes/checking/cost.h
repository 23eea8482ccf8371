/* What a function costs, as formulas in its symbols. It is counted on the module as it was written,
 * before any fusion. */
#ifndef RX_PASSES_CHECKING_COST_H
#define RX_PASSES_CHECKING_COST_H

#include "ir/module.h"

typedef struct rx_cost {
    const rx_dim *parameters; /* the elements of float and 8-bit constants, scalars aside */
    /* Two for each multiply-add of a product, and one for each element of other arithmetic. */
    const rx_dim *flops;
    const rx_dim *peak_bytes; /* of the tensors that are alive at once, inputs included */
    bool partial; /* something is left out: an unknown rank or trip count, or a recursive call */
} rx_cost;

/* `function` has no errors. False where a formula would grow too large. */
bool rx_estimate_cost(rx_module *module, const rx_function *function, rx_cost *out);

#endif
