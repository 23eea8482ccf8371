/* One run on a state. */
#ifndef RX_SERVICE_STATES_STEPPING_H
#define RX_SERVICE_STATES_STEPPING_H

#include "service/outputs/outputs.h"
#include "service/states/memory.h"

/* Gives each carried parameter whose input is NULL the state's tensor, or at the first step zeros.
 */
void rx_begin_step(const rx_call_space *space, const rx_model *model, const rx_held_state *state,
                   rx_value **inputs);
/* Makes the carried part of a run's result the state's next step, and returns the shown part. */
rx_value *rx_end_step(const rx_call_space *space, const rx_model *model, const rx_held_state *state,
                      const rx_value *result);

#endif
