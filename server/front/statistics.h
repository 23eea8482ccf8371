/* The runs of each stored model since the daemon started, as Triton's statistics extension has
 * them. A run counts for the name or id by which it was asked for. */
#ifndef RELAXD_STATISTICS_H
#define RELAXD_STATISTICS_H

#include "pool/job.h"

typedef struct statistics {
    void *by_reference; /* a tree of <search.h> */
    TAILQ_HEAD(, model_counts) by_age;
    size_t count;
} statistics;

void statistics_open(statistics *out);
void statistics_close(statistics *all);

/* For a run that has ended. `asked_for` is the model in its route or query, or NULL. */
void statistics_count(statistics *all, const job *run, const char *asked_for);
void statistics_forget(statistics *all, const char *reference);
/* Replaces a worker's answer to STATISTICS_ACTION by the counts of the models that it names. */
void statistics_answer(const statistics *all, answer *out);

#endif
