/* What a function needs of its symbols: its own checks and those of what it calls, each restated in
 * the symbols of its parameters as far as that goes. */
#ifndef RX_PASSES_OBLIGATIONS_H
#define RX_PASSES_OBLIGATIONS_H

#include "ir/builder.h"

typedef struct rx_obligation {
    rx_check check;
    const rx_cond *path; /* the conditions of the branches around it */
    const rx_origin *origin;
    bool always_reached; /* it is in no branch or loop */
    /* It has a symbol whose values inference cannot tell, so no example is known to be real. */
    bool uncertain;
    /* A recursive call meets it again with other values, to which assumptions do not apply. */
    bool recurs;
} rx_obligation;

typedef struct rx_obligations {
    const rx_function *function;
    RX_VECTOR(rx_obligation) list;
    bool restated;   /* every use of the function is a call, at which they were restated */
    bool incomplete; /* its callees have too many */

    /* The gatherer's own. */
    enum { RX_NOT_GATHERED, RX_GATHERING, RX_GATHERED } state;
    size_t uses, calls;
    bool reentered;
    rx_table symbols; /* by address, to what each stands for */
    rx_table listed, varying;
} rx_obligations;

/* One for each function of the module, in their order. The module may have errors. */
rx_obligations *rx_gather_obligations(rx_module *module);

/* `dim` with the symbols of casts and branches replaced by what they stand for. NULL if it depends
 * on the contents of a tensor. */
const rx_dim *rx_restate(const rx_obligations *own, const rx_dim *dim, bool *out_uncertain);

#endif
