/* How a worker gets a state. The front reads no options, so it is the worker that finds out which
 * one a request names. In the middle of its order it sends a petition, and the front sends a grant.
 */
#ifndef RELAXD_PETITION_H
#define RELAXD_PETITION_H

#include "relax/limits.h"
#include "relax/state.h"

/* A balancer sets this header to its name for the daemon, and a new id then starts with that. */
#define REPLICA_HEADER "Relaxd-Replica"
#define MOST_REPLICA_LENGTH 63
#define STATE_SECRET_BYTES 16
#define STATE_ID_SIZE (MOST_REPLICA_LENGTH + 1 + 2 * STATE_SECRET_BYTES + 1)

typedef enum petition_kind { PETITION_NONE, PETITION_BORROW, PETITION_CREATE } petition_kind;

/* As rx_state_terms. */
typedef struct petition {
    petition_kind kind;
    /* The room lets an id that is too long arrive as one that no state has. */
    char id[2 * RX_MAX_NAME_LENGTH + RX_MAX_SEQUENCE_ID_LENGTH + 8];
    bool is_sequence;
    rx_state_use use;
    int64_t step;
    size_t size;
    char model_id[RX_ID_SIZE];
} petition;

/* The state's memfd comes with it, unless it is a refusal. */
typedef struct grant {
    uint64_t serial; /* no other state of this daemon ever has it */
    size_t size;
    int64_t step;
    char id[STATE_ID_SIZE]; /* of a new state */
} grant;

#endif
