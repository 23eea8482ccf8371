/* The reply to GET /v1/models. */
#ifndef RELAXD_LISTING_H
#define RELAXD_LISTING_H

#include "common/answer.h"
#include "store/store.h"

/* `entries` are in the order of store_list. */
void answer_listing(answer *out, const store_entry *entries, size_t count);

#endif
