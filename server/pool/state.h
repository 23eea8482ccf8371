/* What the parts of the pool share. */
#ifndef RELAXD_POOL_STATE_H
#define RELAXD_POOL_STATE_H

#include "pool/pool.h"
#include "pool/process.h"
#include "pool/queue.h"

#define REMEMBERED_MODELS 16

/* A place for a worker, which is filled again whenever its process ends. */
typedef struct slot {
    pool *pool;
    bool is_wanted; /* a spare is not, until a job has had to wait */
    process *worker;
    bool killed; /* by us, so that its end is no crash */
    uint64_t start_after;
    uint64_t idle_since;
    uint64_t models[REMEMBERED_MODELS]; /* affinities of its latest jobs */
    size_t model_count;
} slot;

struct pool {
    const options *settings;
    ledger *ledger;
    int ledger_fd;
    uv_timer_t watch;
    queue queues[LANE_COUNT];
    uint64_t losses[LOSS_COUNT];
    batch_sizes batches;
    void (*started)(void *user, bool ok); /* NULL once called */
    void *user;
    bool stopping;
    size_t slot_count;
    slot slots[]; /* the regular ones, then the spares in the order of their lanes */
};

/* NULL for runs. */
static inline slot *spare_of(pool *workers, lane which) {
    return which < SPARE_WORKERS ? &workers->slots[workers->settings->workers + which] : NULL;
}

/* Gives waiting jobs to idle workers. */
void dispatch(pool *workers);
/* Ends a job that does not wait. */
void finish_job(pool *workers, job *work);
/* Puts a job that a worker has not answered back in its place in the queue. */
void wait_again(pool *workers, job *work);
/* Gives the worker `first` along with others that wait, of `job_count` in all. False if it has no
 * company, and should be given by itself. */
bool start_batch(pool *workers, process *worker, job *first, int64_t job_count);
void count_batch(pool *workers, size_t size);
void fill_slot(slot *place);
/* Starts the watch for deadlines, disconnects and missing workers, which stops when all is quiet.
 */
void keep_watch(pool *workers);

#endif
