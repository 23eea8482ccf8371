/* What stands for the symbols of a stored model once a request's `shapes` have replaced the types
 * of its parameters. A stored `assume` speaks of the old symbols, and must hold for what replaces
 * them. */
#ifndef RX_SERVICE_MODELS_REPLACEMENTS_H
#define RX_SERVICE_MODELS_REPLACEMENTS_H

#include "ir/module.h"

typedef struct rx_replacements rx_replacements;

/* Keeps nothing of `stored`. */
rx_replacements *rx_find_replacements(rx_arena *arena, const rx_function *stored,
                                      const rx_function *replaced);
/* A symbol of several parameters may get several replacements, and so a condition several readings.
 * NULL has one. */
size_t rx_reading_count(const rx_replacements *all);
/* NULL where `all` is, or the parameters had no such symbol. Throws if nothing replaces it. */
const rx_dim *rx_replacement(const rx_replacements *all, const char *symbol, size_t reading);

#endif
