/* The library's keeper of states in a worker, which gets them from the front. */
#ifndef RELAXD_KEEPER_H
#define RELAXD_KEEPER_H

#include "common/answer.h"
#include "common/options.h"
#include "common/petition.h"

/* A mapping is kept for the next run, which would otherwise fault in every page again. */
#define KEPT_MAPPINGS 64

typedef struct state_mapping {
    uint64_t serial, used_at;
    rx_state_loan loan;
    char id[STATE_ID_SIZE];
} state_mapping;

typedef struct state_keeper {
    const options *settings;
    state_mapping mappings[KEPT_MAPPINGS];
    uint64_t clock;

    /* Of the request under way. */
    const state_mapping *latest;
    enum { KEEPER_CONTENT, KEEPER_FULL, KEEPER_UNMAPPED } trouble;
} state_keeper;

void keeper_open(state_keeper *out, const options *settings, rx_service *service);
void keeper_begin_request(state_keeper *keeper);
/* The size of the tensors of the state that the request would commit. */
size_t keeper_tensor_bytes(const state_keeper *keeper);
/* Says why the keeper refused, which the library does not know. */
void keeper_explain(const state_keeper *keeper, answer *out);
void keeper_unmap_all(state_keeper *keeper);

#endif
