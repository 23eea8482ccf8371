/* One request's work, from the queue to its answer. */
#ifndef RELAXD_JOB_H
#define RELAXD_JOB_H

#include <stdint.h>
#include <sys/queue.h>

#include "common/answer.h"

/* Each lane has a queue of its own, so that a crowd of runs does not keep checks out. */
typedef enum lane { LANE_CHECK, LANE_RUN, LANE_COUNT } lane;

typedef struct job {
    const char *action;
    const char *target; /* the model in the route, or "" */
    lane lane;
    payload fields;
    payload body;
    /* Jobs with the same value, other than 0, are likely to use the same model. */
    uint64_t affinity;
    /* The job is given up when the other end of this socket closes. */
    int client_socket;

    answer *answer;
    /* Called once. The answer's status is still 0 if the client has gone. */
    void (*done)(struct job *finished);
    void *owner;

    /* The pool's own. */
    TAILQ_ENTRY(job) link;
    uint64_t queued_at, started_at; /* in nanoseconds */
    int worker_pid;
} job;

#endif
