/* The states that requests name: by the option `state`, or as a sequence of the Open Inference
 * Protocol. */
#ifndef RX_SERVICE_STATES_REQUESTS_H
#define RX_SERVICE_STATES_REQUESTS_H

#include "service/job.h"
#include "service/runs/inputs.h"

/* Borrows the state of a run, if it has one, and gives the job its model and its options. */
void rx_open_state_of_run(rx_job *job);
/* The inputs of a run on a state: those offered, and the state's. Makes that of a sequence that
 * starts. */
rx_rank_inputs rx_gather_with_state(rx_job *job, const rx_input_offer *offer);

#endif
