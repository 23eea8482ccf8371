#include "host/team.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define NOBODY (-1)

struct rx_team {
    int size;
    atomic_bool failed;
    /* Rounds alternate between two rows, as a rank can be one round ahead of the slowest reader. */
    rx_offer *offers[2];

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t round;
    int arrived;
    int returned; /* a rank that has, or NOBODY */
};

static void destroy(void *argument) {
    rx_team *team = argument;
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
}

rx_team *rx_team_new(rx_arena *arena, int size) {
    rx_team *team = RX_NEW(arena, rx_team);
    *team = (rx_team){.size = size,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER,
                      .returned = NOBODY};
    for (size_t i = 0; i < RX_COUNT_OF(team->offers); i++)
        team->offers[i] = RX_NEW_ARRAY(arena, rx_offer, (size_t)size);
    rx_arena_defer(arena, destroy, team);
    return team;
}

bool rx_team_has_failed(const rx_team *team) {
    return atomic_load(&team->failed);
}

/* `offer` is NULL for the end of a meeting. Gives the round's row of offers. */
static const rx_offer *await_all(const rx_ranks *member, const rx_offer *offer) {
    rx_team *team = member->team;
    pthread_mutex_lock(&team->lock);
    uint64_t round = team->round;
    if (offer)
        team->offers[round % 2][member->rank] = *offer;
    if (++team->arrived == team->size) {
        team->arrived = 0;
        team->round++;
        pthread_cond_broadcast(&team->changed);
    }
    while (team->round == round && !rx_team_has_failed(team) && team->returned == NOBODY)
        pthread_cond_wait(&team->changed, &team->lock);
    bool complete = team->round != round;
    bool first_to_know = !complete && !atomic_exchange(&team->failed, true);
    int returned = team->returned;
    pthread_mutex_unlock(&team->lock);

    if (first_to_know && offer)
        rx_throw(RX_CODE_COLLECTIVE_MISMATCH, "this rank waits in %s, but rank %d has returned",
                 offer->purpose, returned);
    if (!complete)
        rx_abandon();
    return team->offers[round % 2];
}

static bool agree(const rx_offer *a, const rx_offer *b) {
    const rx_tensor *x = &a->tensor, *y = &b->tensor;
    return strcmp(a->purpose, b->purpose) == 0 && x->dtype == y->dtype && x->rank == y->rank &&
           memcmp(x->shape, y->shape, (size_t)x->rank * sizeof(int64_t)) == 0;
}

static const rx_offer *meet(const rx_ranks *member, rx_arena *arena, const rx_offer *offer) {
    const rx_offer *offers = await_all(member, offer);
    for (int rank = 1; rank < member->count; rank++) {
        if (agree(&offers[0], &offers[rank]))
            continue;
        if (rank != member->rank)
            rx_abandon();
        rx_throw(RX_CODE_COLLECTIVE_MISMATCH, "this rank calls %s on %s, but rank 0 calls %s on %s",
                 offer->purpose, rx_tensor_string(arena, &offer->tensor), offers[0].purpose,
                 rx_tensor_string(arena, &offers[0].tensor));
    }
    return offers;
}

static void part(const rx_ranks *member) {
    await_all(member, NULL);
}

static bool has_failed(const rx_ranks *member) {
    return rx_team_has_failed(member->team);
}

rx_ranks rx_team_member(rx_team *team, int rank) {
    return (rx_ranks){rank, team->size, team, meet, part, has_failed};
}

void rx_team_leave(const rx_ranks *member, bool failed) {
    rx_team *team = member->team;
    pthread_mutex_lock(&team->lock);
    if (failed)
        atomic_store(&team->failed, true);
    else if (team->returned == NOBODY)
        team->returned = member->rank;
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}
