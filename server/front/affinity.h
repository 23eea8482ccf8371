/* A guess at the stored model that a request uses. A wrong guess only costs a compilation, or a
 * place in another model's queue. */
#ifndef RELAXD_AFFINITY_H
#define RELAXD_AFFINITY_H

#include <stdint.h>

#include "common/payload.h"

/* Both give the same value for the same name or id, and 0 for none. */
uint64_t affinity_of_reference(const char *reference);
uint64_t affinity_of_body(const payload *body);

#endif
