/* Finds the known name that a misspelt one most likely meant. */
#ifndef RX_BASE_SUGGEST_H
#define RX_BASE_SUGGEST_H

#include "base/table.h"

/* Start one with `rx_suggestion nearest = {.wanted = name}`. */
typedef struct rx_suggestion {
    const char *wanted;
    const char *best; /* NULL while nothing is near enough */
    size_t distance;
} rx_suggestion;

void rx_suggest(rx_suggestion *nearest, const char *candidate);
/* Offers every key of a table of strings that has a value. */
void rx_suggest_keys(rx_suggestion *nearest, const rx_table *names);

#endif
