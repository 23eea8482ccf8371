/* A state of the C API, which is its own keeper. */
#ifndef RX_SERVICE_STATES_OWN_STATE_H
#define RX_SERVICE_STATES_OWN_STATE_H

#include "relax/engine.h"
#include "service/states/memory.h"

struct rx_state {
    rx_state_keeper keeper;
    rx_state_loan loan;
    rx_held_state held; /* of those two */
};

/* NULL when out of memory. */
rx_state *rx_new_own_state(size_t tensor_count, size_t most_bytes);

#endif
