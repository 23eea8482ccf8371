/* Holding the type of a value against a pattern: for casts, annotations and calls. */
#ifndef RX_IR_MATCH_H
#define RX_IR_MATCH_H

#include "ir/builder.h"

typedef struct rx_match {
    rx_builder *b;
    /* A callee's symbols are all its own. Otherwise only those that are not yet bound are open. */
    bool of_callee;
    rx_table solved;     /* from an open symbol to the dimension that it stands for */
    const char *subject; /* for messages: "the result", "argument 0 of `f`" */
    const char *inside;
    rx_code code;        /* for every mismatch; left 0, each has the code of its kind */
    bool skips_elements; /* the `values` of a tensor's pattern say nothing */
    bool adds_knowledge; /* a pattern says more than was known, or says it differently */
} rx_match;

/* Solves the open symbols that stand alone in `pattern`. Do so for all values before checking. */
void rx_match_solve(rx_match *match, const rx_type *actual, const rx_type *pattern);
/* Fails on a contradiction, and requires the dimensions to be equal. Gives what the two know. */
const rx_type *rx_match_check(rx_match *match, const rx_node *value, const rx_type *pattern);
/* `pattern` in terms of the solutions, and open where there is none. */
const rx_type *rx_match_apply(rx_match *match, const rx_type *pattern);

/* A pattern that has the dimensions of its shape variable, where those are known. */
const rx_type *rx_resolve_shape_variables(rx_builder *b, const rx_type *pattern);

#endif
