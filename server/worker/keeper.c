#include "worker/keeper.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "common/channel.h"
#include "common/files.h"
#include "worker/memory.h"

static void unmap(state_mapping *mapping) {
    if (mapping->loan.memory)
        munmap(mapping->loan.memory, mapping->loan.size);
    *mapping = (state_mapping){0};
}

static void unmap_others(state_keeper *keeper, const state_mapping *spared) {
    for (size_t i = 0; i < KEPT_MAPPINGS; i++)
        if (&keeper->mappings[i] != spared)
            unmap(&keeper->mappings[i]);
}

void keeper_unmap_all(state_keeper *keeper) {
    keeper->latest = NULL;
    unmap_others(keeper, NULL);
}

/* The one that has the state, or else the one that was used longest ago. */
static state_mapping *place_for(state_keeper *keeper, uint64_t serial) {
    state_mapping *oldest = keeper->mappings;
    for (state_mapping *at = oldest; at < keeper->mappings + KEPT_MAPPINGS; at++) {
        if (at->serial == serial)
            return at;
        oldest = at->used_at < oldest->used_at ? at : oldest;
    }
    unmap(oldest);
    return oldest;
}

static rx_state_loan *map(state_keeper *keeper, const grant *granted, int fd) {
    state_mapping *mapping = place_for(keeper, granted->serial);
    void *memory =
        mapping->loan.memory ? mapping->loan.memory : map_shared_memory(fd, granted->size);
    if (!memory) { /* the others may have all the addresses */
        unmap_others(keeper, keeper->latest);
        memory = map_shared_memory(fd, granted->size);
    }
    if (!memory) {
        keeper->trouble = KEEPER_UNMAPPED;
        return NULL;
    }
    *mapping = (state_mapping){
        granted->serial, ++keeper->clock, {memory, granted->size, granted->step, mapping->id}};
    memcpy(mapping->id, granted->id, sizeof mapping->id);
    keeper->latest = mapping;
    return &mapping->loan;
}

static rx_state_loan *ask_front(state_keeper *keeper, petition_kind kind,
                                const rx_state_terms *terms) {
    receipt packet = {.asks = {kind, .is_sequence = terms->is_sequence, .use = terms->use,
                               .step = terms->step, .size = terms->size}};
    snprintf(packet.asks.id, sizeof packet.asks.id, "%s", terms->id ? terms->id : "");
    snprintf(packet.asks.model_id, RX_ID_SIZE, "%s", terms->model_id ? terms->model_id : "");
    grant granted;
    int fd = -1;
    bool is_sent = channel_send(WORKER_SOCKET_FD, &packet, sizeof packet, -1);
    while (is_sent &&
           channel_receive(WORKER_SOCKET_FD, &granted, sizeof granted, &fd) == NOTHING_YET)
        continue;
    rx_state_loan *loan = fd >= 0 ? map(keeper, &granted, fd) : NULL;
    close_quietly(fd);
    return loan;
}

static rx_state_loan *borrow(void *user, const rx_state_terms *terms) {
    return ask_front(user, PETITION_BORROW, terms);
}

static rx_state_loan *create(void *user, const rx_state_terms *terms) {
    return ask_front(user, PETITION_CREATE, terms);
}

static bool reserve(void *user, size_t bytes) {
    state_keeper *keeper = user;
    int64_t limit = keeper->settings->max_all_states_bytes;
    bool fits = memory_fits_states(bytes, limit);
    if (fits && !memory_claim_state(bytes))
        return false;
    /* Another worker may have claimed the same room meanwhile. */
    if (!fits || !memory_fits_states(0, limit))
        keeper->trouble = KEEPER_FULL;
    return keeper->trouble != KEEPER_FULL;
}

void keeper_open(state_keeper *out, const options *settings, rx_service *service) {
    *out = (state_keeper){.settings = settings};
    rx_service_keep_states(service, &(rx_state_keeper){out, (size_t)settings->max_state_bytes,
                                                       borrow, create, reserve});
}

void keeper_begin_request(state_keeper *keeper) {
    keeper->latest = NULL;
    keeper->trouble = KEEPER_CONTENT;
}

size_t keeper_tensor_bytes(const state_keeper *keeper) {
    return keeper->latest ? keeper->latest->loan.bytes : 0;
}

void keeper_explain(const state_keeper *keeper, answer *out) {
    if (keeper->trouble == KEEPER_FULL)
        answer_failure(out, FAILURE_STATES_FULL,
                       "all states together would pass the limit of %" PRId64
                       " bytes (--max-all-states-bytes)",
                       keeper->settings->max_all_states_bytes);
    else
        answer_failure(
            out, FAILURE_OUT_OF_MEMORY,
            "the state cannot be mapped: each of its tensors takes addresses for twice %" PRId64
            " bytes (--max-state-bytes)",
            keeper->settings->max_state_bytes);
}
