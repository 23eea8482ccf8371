/* The workers and the queues in front of them.
 *
 * Beside the --workers that take any job there is a spare for checks, and one for changes to the
 * store. Each is started the first time that such a job has to wait, so neither kind waits for
 * runs. */
#ifndef RELAXD_POOL_H
#define RELAXD_POOL_H

#include <uv.h>

#include "common/ledger.h"
#include "common/options.h"
#include "pool/job.h"

typedef struct pool pool;

typedef enum loss { LOSS_CRASH, LOSS_DEADLINE, LOSS_DISCONNECT, LOSS_COUNT } loss;

typedef struct batch_sizes {
    uint64_t at_most[6]; /* how many had at most 1, 2, 4, ... runs; the last counts all */
    uint64_t runs;
} batch_sizes;

typedef struct pool_figures {
    int64_t serving; /* workers that are up, whether busy or not */
    int64_t busy;
    int64_t queued[LANE_COUNT];
    uint64_t losses[LOSS_COUNT];
    batch_sizes batches;
} pool_figures;

/* `started` is called once: when all workers are up, or when one could not start. NULL when out of
 * memory. */
pool *pool_new(uv_loop_t *loop, const options *settings, void (*started)(void *user, bool ok),
               void *user);
/* Starts the workers. */
void pool_start(pool *workers);
/* False, with the job's answer set, if it is refused; `done` is then not called. */
bool pool_submit(pool *workers, job *work);
bool pool_client_has_gone(const job *work);
/* True if a job should wait no longer. It then has its answer, unless its client has gone. */
bool pool_has_waited_enough(const pool *workers, job *work);
ledger *pool_ledger(const pool *workers);
pool_figures pool_measure(const pool *workers);
/* Fails the jobs that are left and ends the workers. Free the pool once the loop has run out. */
void pool_stop(pool *workers);
void pool_free(pool *workers);

#endif
