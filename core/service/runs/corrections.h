/* A run refuses only what the operators of an ONNX model cannot take. The model is read as its file
 * describes it, and where the inputs or a failure show that to be wrong, it is read again.
 *
 * Corrections only grow, so the readings come to an end. Each function that returns a bool says
 * whether it added one, after which the job's model is out of date. */
#ifndef RX_SERVICE_RUNS_CORRECTIONS_H
#define RX_SERVICE_RUNS_CORRECTIONS_H

#include "service/job.h"

/* For an input that is no parameter: it may have an initializer. */
bool rx_correct_default(rx_job *job, const char *input);
/* For one value for each parameter. Once nothing is left to correct, it warns of the names that the
 * inputs contradict. */
bool rx_correct_for_inputs(rx_job *job, rx_value *const *inputs);
/* For the diagnostics of a run that failed. */
bool rx_correct_for_failure(rx_job *job);
/* Tells apart the readings of one model. It is empty without corrections. */
const char *rx_corrections_key(rx_job *job);

#endif
