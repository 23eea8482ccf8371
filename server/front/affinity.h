/* A guess at the stored model that a request uses. A wrong guess only costs a compilation, or a
 * place in another model's queue. */
#ifndef RELAXD_AFFINITY_H
#define RELAXD_AFFINITY_H

#include <stdint.h>

#include "common/payload.h"

#define GUESSED_WORD_SIZE 160

/* The same value for the same name or id, and 0 for none. */
uint64_t affinity_of_reference(const char *reference);
/* What seems to be the value of a field of the envelope or the form. `key` has its quotes. */
bool guess_word(const payload *body, const char *key, char out[GUESSED_WORD_SIZE]);

#endif
