/* One request's work, from the queue to its answer. */
#ifndef RELAXD_JOB_H
#define RELAXD_JOB_H

#include <stdint.h>
#include <sys/queue.h>

#include "common/answer.h"
#include "common/petition.h"
#include "relax/limits.h"

/* Each lane has a queue of its own, so that a crowd of runs keeps neither checks nor changes to the
 * store out. */
typedef enum lane { LANE_CHECK, LANE_STORE, LANE_RUN, LANE_COUNT } lane;

/* The front reads no options, so it has a spare worker read the `timeout_ms` of a run that waits.
 */
typedef enum preview { PREVIEW_UNDECIDED, PREVIEW_WANTED, PREVIEW_UNDER_WAY, PREVIEW_OVER } preview;

/* What a job has to do with states: see states/lending.h. Only `table` is its owner's to set. */
typedef struct state_claim {
    struct state_table *table;
    struct kept_state *borrowed, *made, *awaited;
    rx_state_use use;
    size_t tensor_bytes;
    bool must_wait, has_receipt;
    failure refusal;
    char reason[160]; /* empty unless it was refused */
} state_claim;

typedef struct job {
    const char *action;
    const char *target; /* the model in the route, or "" */
    lane lane;
    payload fields;
    payload body;
    /* Jobs with the same value, other than 0, are likely to use the same model. */
    uint64_t affinity;
    /* Jobs with the same value have one share of the workers' time between them. */
    uint64_t share_key;
    /* The job is given up when the other end of this socket closes. */
    int client_socket;

    answer *answer;
    /* Called once. The answer's status is still 0 if the client has gone. */
    void (*done)(struct job *finished);
    void *owner;
    /* From the worker: the name or id of the stored model that it used, or "". */
    char model[RX_MAX_NAME_LENGTH + 1];
    rx_timing timing;
    state_claim state;

    /* The pool's own. */
    TAILQ_ENTRY(job) link, flow_link;
    struct flow *flow; /* NULL for the carrier of a batch, which is in no queue */
    int64_t charged;   /* the cost that it was expected to have, once it has started */
    preview preview;
    uint64_t kinship;               /* see relax/joining.h; 0 until a worker has told */
    int64_t timeout_ms;             /* its own, or 0 while none is known */
    uint64_t queued_at, started_at; /* in nanoseconds */
    int worker_pid;
} job;

#endif
