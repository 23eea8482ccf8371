/* A worker's share of the ledger. The library asks before it takes memory, and a worker is a
 * process with one request at a time, so there is one such share. */
#ifndef RELAXD_MEMORY_H
#define RELAXD_MEMORY_H

#include "common/ledger.h"

void memory_open(ledger *shared, account *own);

/* Between these two, a claim that does not fit waits for others to give memory up. */
void memory_begin_request(size_t body_size);
void memory_end_request(void);

typedef enum shortage {
    SHORTAGE_NONE,
    SHORTAGE_OF_OTHERS,    /* they hold what the request needs */
    SHORTAGE_OF_LEFTOVERS, /* it may fit without what this worker has kept from earlier ones */
    SHORTAGE_FOR_GOOD,     /* it would not fit alone either */
} shortage;

/* Why the request was refused memory, if it was. */
shortage memory_shortage(void);
/* Claims a reply's bytes, until the front has taken them over. */
bool memory_claim_reply(size_t size);
/* The same for pages of a state, and whether all states would then be within their own limit. */
bool memory_claim_state(size_t size);
bool memory_fits_states(size_t more, int64_t limit);
/* For a thread that is not serving the request. Never waits. */
bool memory_claim_aside(size_t size);

/* Gives what has been freed back to the system and the ledger. */
void memory_trim(void);
/* Whether the worker holds more than its allotment while others are short. */
bool memory_is_needed_elsewhere(void);

#endif
