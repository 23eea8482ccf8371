/* What a function needs of its symbols: its own checks and those of what it calls, each restated in
 * the symbols of its parameters as far as that goes. */
#ifndef RX_PASSES_CHECKING_OBLIGATIONS_H
#define RX_PASSES_CHECKING_OBLIGATIONS_H

#include "ir/builder.h"

/* How far a symbol that no parameter binds is from being known. */
typedef enum rx_doubt {
    RX_CERTAIN,
    RX_UNCERTAIN, /* inference cannot tell its values, so no example is known to be real */
    RX_OF_DATA,   /* it depends on the contents of a tensor, so no assumption can settle it */
} rx_doubt;

typedef struct rx_obligation {
    /* One whose code is RX_CODE_UNCHECKED stands for needs that could not be stated. Its condition
     * is false, so it is met only where it is never reached. */
    rx_check check;
    const rx_cond *path; /* the conditions of the branches around it */
    const rx_origin *origin;
    bool always_reached; /* it is in no branch or loop */
    rx_doubt doubt;      /* the greatest of its symbols' */
    /* A recursive call meets it again with other values, to which assumptions do not apply. */
    bool recurs;
    const rx_node *contents_of; /* in a loop-level function: see rx_loop_need */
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

/* `dim` with the symbols of casts and branches replaced by what they stand for. Raises `doubt` to
 * that of the symbols that are left. */
const rx_dim *rx_restate(const rx_obligations *own, const rx_dim *dim, rx_doubt *doubt);

#endif
