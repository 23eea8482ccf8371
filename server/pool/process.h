/* The front's handle on one worker process. */
#ifndef RELAXD_PROCESS_H
#define RELAXD_PROCESS_H

#include <uv.h>

#include "common/channel.h"
#include "common/options.h"
#include "pool/job.h"

typedef struct process process;

typedef struct process_events {
    /* The worker can take a job: it has started, or `finished` has its answer. */
    void (*available)(process *worker, job *finished);
    /* The worker has ended, and is freed after this call. Its `job`, if any, has no answer. */
    void (*ended)(process *worker, const char *how);
} process_events;

typedef enum process_state { PROCESS_STARTING, PROCESS_SERVING, PROCESS_ENDING } process_state;

struct process {
    void *owner;
    process_state state;
    bool has_served; /* it got as far as PROCESS_SERVING */
    job *job;
    struct kept_state *states[2]; /* that it has been granted: one borrowed, and one made */
    mailbox *box;
    uv_process_t handle;

    const process_events *events;
    uv_poll_t poll;
    int socket;
    int open_handles;
};

/* Where a worker enters its memory. */
typedef struct process_account {
    int ledger_fd;
    size_t index;
} process_account;

/* NULL, after logging why, if the worker cannot be started. */
process *process_start(uv_loop_t *loop, const options *settings, process_account own,
                       const process_events *events, void *owner);
order process_order_for(const job *work, const char *action, int64_t threads);
/* Whether what a worker has written is fit for headers. `model` has the size of a job's. */
bool process_accepts(const answer_head *head, const char *model);
/* False if the worker has died. It is then ending, and does not have the job. */
bool process_give(process *worker, job *work, const char *action, int64_t threads);
/* Ends the worker, and returns the job that it had, if any. */
job *process_kill(process *worker);
/* Lets an idle worker exit by itself. */
void process_dismiss(process *worker);

#endif
