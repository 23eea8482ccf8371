/* The states that the front owns. Each is a memfd, which outlives the workers that map it, and the
 * number of its step, which only the front changes. The front never looks inside one. */
#ifndef RELAXD_STATES_TABLE_H
#define RELAXD_STATES_TABLE_H

#include <uv.h>

#include "common/ledger.h"
#include "common/options.h"
#include "pool/job.h"

#define STATE_KEY_BYTES 32

typedef struct kept_state {
    /* A hash of its id, so that neither the time of a search nor the front's memory gives ids away.
     */
    unsigned char key[STATE_KEY_BYTES];
    struct state_table *table;
    int fd;
    uint64_t serial;
    size_t size;
    char model_id[RX_ID_SIZE];
    int64_t step;
    size_t tensor_bytes; /* as of that step */
    int64_t memory;      /* that its pages take */
    uint64_t used_at;
    bool is_listed; /* its id finds it */
    int references; /* the list, and the jobs and workers that have it or wait for it */

    const job *holder;
    bool is_mapped_for_writing; /* a worker that was killed may still be at it */
    int waiting;
    const job *called; /* of those that wait, the one whose turn it is */
    TAILQ_ENTRY(kept_state) link;
} kept_state;

typedef struct state_table {
    const options *settings;
    struct pool *workers;
    ledger *ledger;
    void *tree;
    TAILQ_HEAD(, kept_state) by_use; /* the one that was used longest ago first */
    TAILQ_HEAD(, job) waiting;
    uv_timer_t timer;
    int64_t count; /* with those that are being made, and those that are deleted but in use */
    uint64_t made, expired, refused;
} state_table;

void state_key(const char *id, bool is_sequence, unsigned char out[STATE_KEY_BYTES]);
/* NULL if there is none. */
kept_state *state_find(state_table *all, const char *id, bool is_sequence);
/* One that is not listed, with one reference. NULL when out of memory or descriptors. */
kept_state *state_new(state_table *all, size_t size);
kept_state *state_retain(kept_state *kept);
/* Accepts NULL. */
void state_release(kept_state *kept);
/* Takes the place of any with its key. False when out of memory. */
bool state_list(kept_state *fresh);
void state_unlist(kept_state *kept);
/* Starts its idle time anew. */
void state_touch(kept_state *kept);
/* Enters the memory that it now takes in the ledger. */
void state_measure(kept_state *kept);

bool states_use_model(const state_table *all, const char *model_id);

#endif
