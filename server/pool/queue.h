/* The jobs of one lane, in weighted fair queueing by measured cost.
 *
 * Jobs with one `share_key` form a flow, in which they keep their order. The next job is that of
 * the flow that would have had the least of the workers' time once it is done, by the cost of the
 * flow's last job. So a short run passes a crowd of long ones, and flows that all wait get equal
 * time. A clock moves on with the work that is done, and no flow may lag it, so none can save up a
 * claim and every job's turn comes. */
#ifndef RELAXD_QUEUE_H
#define RELAXD_QUEUE_H

#include "pool/job.h"

typedef struct queue {
    TAILQ_HEAD(queue_jobs, job) jobs; /* that wait, the oldest first */
    int64_t length;
    TAILQ_HEAD(, flow) flows; /* the one that was joined longest ago first */
    size_t flow_count;
    int64_t clock; /* in nanoseconds of work for each flow */
} queue;

void queue_open(queue *out);
void queue_close(queue *line);

/* A job belongs to its flow from joining, which fails when out of memory, until it leaves. */
bool queue_join(queue *line, job *work);
void queue_leave(queue *line, job *work, uint64_t now);
/* In between, it waits from each of these to the next. It has its place by its `queued_at`. */
void queue_insert(queue *line, job *work);
void queue_remove(queue *line, job *work);

/* Of the job's flow: how many wait, and the cost of its last job, or 0 if none has ended. */
int64_t queue_waiting_like(const job *work);
int64_t queue_cost_of(const job *work);

/* NULL if none waits. */
job *queue_next(const queue *line, uint64_t now);
/* Removes a job that a worker has got at its `started_at`, and charges its flow. */
void queue_start(queue *line, job *work);
/* For a full queue: the job that should make way for `newcomer`, which has joined. That is the
 * youngest of the longest flow, or else the newcomer itself. */
job *queue_choose_loser(const queue *line, job *newcomer);

#endif
