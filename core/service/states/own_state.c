#include "service/states/own_state.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"

typedef struct making {
    rx_state *fresh;
    const rx_state *original; /* or NULL */
    size_t tensor_count;
} making;

static rx_state_loan *map_memory(void *user, const rx_state_terms *terms) {
    rx_state *state = user;
    void *memory = mmap(NULL, terms->size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    state->loan = (rx_state_loan){memory, terms->size, terms->step};
    return &state->loan;
}

static bool allow_any(void *user, size_t bytes) {
    (void)user;
    (void)bytes;
    return true;
}

static void make(void *argument) {
    const making *work = argument;
    rx_state *state = work->fresh;
    if (work->original)
        state->held =
            rx_duplicate_state(&(rx_held_state){&state->keeper, work->original->held.loan});
    else
        state->held = rx_create_state(&state->keeper, (rx_state_terms){0},
                                      &(rx_state_origin){"", .tensor_count = work->tensor_count});
}

static rx_state *new_state(making work, size_t most_bytes) {
    rx_state *state = work.fresh = rx_try_realloc(NULL, sizeof *state);
    if (!state)
        return NULL;
    *state = (rx_state){{state, most_bytes, .create = map_memory, .reserve = allow_any}};
    rx_failure failure;
    if (rx_guard(make, &work, &failure))
        return state;
    rx_state_free(state);
    return NULL;
}

rx_state *rx_new_own_state(size_t tensor_count, size_t most_bytes) {
    return new_state((making){.tensor_count = tensor_count}, most_bytes);
}

rx_state *rx_state_copy(const rx_state *state) {
    return new_state((making){.original = state}, state->keeper.most_bytes);
}

int64_t rx_state_step(const rx_state *state) {
    return state->loan.step;
}

void rx_state_free(rx_state *state) {
    if (state && state->loan.memory)
        munmap(state->loan.memory, state->loan.size);
    free(state);
}
