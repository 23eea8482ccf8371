/* The store, in the words of the Open Inference Protocol. */
#ifndef RELAXD_REPOSITORY_H
#define RELAXD_REPOSITORY_H

#include "common/answer.h"
#include "store/store.h"

typedef struct index_request {
    rx_bytes body; /* may ask for the ready models alone */
    /* Why the model cannot run, or NULL. */
    const char *(*obstacle_of)(void *user, const char *id);
    void *user;
} index_request;

void answer_repository_index(answer *out, index_request asked, const store_entry *entries,
                             size_t count);
/* `obstacle` is NULL for a model that is ready. */
void answer_model_ready(answer *out, const char *name, const char *obstacle);
/* For STATISTICS_ACTION. */
void answer_references(answer *out, const store_entry *entries, size_t count);

#endif
