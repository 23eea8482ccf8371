/* How a state lies in its memory: a head, and two slots for each carried tensor.
 *
 * The head describes each tensor twice, for even steps and for odd ones. A run reads one
 * description and writes the other. It appends to a tensor in its slot, or puts a new one in the
 * other slot. A slot is as large as the whole state may get, so nothing ever moves to make room:
 * only the pages that are touched take memory. */
#ifndef RX_SERVICE_STATES_MEMORY_H
#define RX_SERVICE_STATES_MEMORY_H

#include "kernels/cpu/cpu.h"
#include "relax/state.h"

/* A state and its keeper. Whatever needs memory throws where the keeper refuses it. */
typedef struct rx_held_state {
    const rx_state_keeper *keeper;
    rx_state_loan *loan;
} rx_held_state;

/* What a state is made with. */
typedef struct rx_state_origin {
    const char *model_id;
    rx_bytes envelope; /* options that hold for all its runs */
    size_t tensor_count;
} rx_state_origin;

/* `terms` lack the size and the model. */
rx_held_state rx_create_state(const rx_state_keeper *keeper, rx_state_terms terms,
                              const rx_state_origin *origin);
rx_held_state rx_duplicate_state(const rx_held_state *source);
rx_state_origin rx_origin_of_state(const rx_held_state *state);
/* Gives back the pages that the present step has no use for. */
void rx_trim_state(const rx_held_state *state);

/* A tensor as it is at the present step, which must not be the first. */
rx_tensor rx_state_tensor(const rx_held_state *state, size_t index);
/* Where a tensor's slot starts, once it has room for `bytes`. */
void *rx_make_room_in_slot(const rx_held_state *state, size_t index, size_t bytes);
/* Throws if tensors of that size are more than one state may hold. */
void rx_check_state_size(const rx_held_state *state, size_t bytes);
/* Makes `tensor` that of the next step. It is copied unless it lies in its slot. */
void rx_set_next_tensor(const rx_held_state *state, rx_cpu *cpu, size_t index,
                        const rx_tensor *tensor, int growing_axis);

#endif
