/* States for a service: tensors that stay between the runs of a stored model.
 *
 * The library lays a state out in memory that a keeper owns, and may share between processes. A run
 * never changes what the state holds at its present step: it writes the next step beside that. So
 * the keeper commits a run by adding 1 to the step, and undoes it by doing nothing.
 *
 * A program that only wants states of its own needs none of this: see relax/engine.h. */
#ifndef RELAX_STATE_H
#define RELAX_STATE_H

#include "relax/service.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A state, lent until the request has been handled. */
typedef struct rx_state_loan {
    /* A shared mapping for reading and writing, which starts as zeros. Most of it is never touched,
     * so it must take memory only where it is. */
    void *memory;
    size_t size;
    int64_t step;   /* the runs that have been committed */
    const char *id; /* of a new state, for the reply */
    size_t bytes;   /* the library sets it: the size of the tensors, once this is committed */
} rx_state_loan;

typedef enum rx_state_use {
    RX_STATE_READ = 0,
    RX_STATE_ADVANCE = 1,
    RX_STATE_FINISH = 2, /* a last run, after which the state is deleted */
} rx_state_use;

typedef struct rx_state_terms {
    const char *id; /* NULL for a new state, unless it is a sequence */
    /* The id is one that a client of the Open Inference Protocol chose, with the model's name. It
     * must never find a state that is no sequence, nor the other way round. */
    bool is_sequence;
    rx_state_use use;
    int64_t step; /* that the client expects, or -1; for a new state, its first */
    /* For a new state. */
    size_t size;
    const char *model_id;
} rx_state_terms;

/* Every function gets `user` first. A refusal, NULL or false, fails the request; the keeper knows
 * why, and should tell the client. Commit only if the reply's status is 200. */
typedef struct rx_state_keeper {
    void *user;
    size_t most_bytes; /* of the tensors of one state */
    /* No other request may have the state meanwhile. */
    rx_state_loan *(*borrow)(void *user, const rx_state_terms *terms);
    rx_state_loan *(*create)(void *user, const rx_state_terms *terms);
    /* Asked before so many more bytes of a state's memory are touched. */
    bool (*reserve)(void *user, size_t bytes);
} rx_state_keeper;

/* Gives the service the action "state", which makes or copies one, and the option `state` of a run.
 * `keeper` is copied. */
RX_API void rx_service_keep_states(rx_service *service, const rx_state_keeper *keeper);

#ifdef __cplusplus
}
#endif

#endif
