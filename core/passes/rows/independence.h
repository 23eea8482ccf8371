/* Proving that a function treats each position along a symbol by itself: that its result for a
 * batch is its results for the rows, side by side. Shapes cannot tell, since `softmax(x, axis=0)`
 * keeps its shape; the operators' axis rules can. */
#ifndef RX_PASSES_ROWS_INDEPENDENCE_H
#define RX_PASSES_ROWS_INDEPENDENCE_H

#include "ops/toolkit/rows.h"

typedef struct rx_independence {
    rx_rows result;
    const rx_rows *mixed; /* the first mixed value that the result depends on; NULL if proved */
    /* It has no effect and draws no random numbers, and any part of a batch that meets its
     * requirements meets them too. Runs may then be joined. */
    bool is_divisible;
} rx_independence;

/* `symbol` is one of the parameters'. The function has no errors, and is left as it is. */
rx_independence rx_judge_independence(rx_module *module, rx_function *function,
                                      const rx_dim *symbol);

#endif
