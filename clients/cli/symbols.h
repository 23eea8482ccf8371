/* The symbols in the text of dimensions and conditions. What these mean is left to the prover. */
#ifndef RELAXCTL_SYMBOLS_H
#define RELAXCTL_SYMBOLS_H

#include "request.h"

bool is_symbol(const char *text);
/* Adds to an array those that it does not have yet. */
void collect_symbols(const char *text, cJSON *symbols);
/* Replaces the symbols that are keys of `meanings`, all at once. */
const char *substituted(const char *text, const cJSON *meanings);

typedef struct proof {
    outcome result; /* OUTCOME_FINE if it is proved, and OUTCOME_TROUBLE if nothing was judged */
    const char *reason; /* otherwise: "fails for n = 3" */
} proof;

/* Whether `claim` holds for all symbols from 0 up that meet an array of premises. */
proof prove(const session *self, const cJSON *premises, const char *claim);

#endif
