/* A run refuses only what the operators of an ONNX model cannot take. The model is read as its file
 * describes it, and where the inputs or a failure show that to be wrong, it is read again.
 *
 * Corrections only grow, so the readings come to an end. Each function that returns a bool says
 * whether it added one, after which the model is out of date. */
#ifndef RX_SERVICE_RUNS_CORRECTIONS_H
#define RX_SERVICE_RUNS_CORRECTIONS_H

#include "service/models/model.h"

typedef struct rx_corrector {
    rx_arena *arena; /* outlasts every reading */
    rx_corrections found;
} rx_corrector;

rx_corrector *rx_new_corrector(rx_arena *arena);
/* For an input that is no parameter: it may have an initializer. */
bool rx_correct_default(rx_corrector *corrector, const rx_function *entry, const char *input);
/* For one value for each parameter. Once nothing is left to correct, it warns of the names that the
 * inputs contradict. */
bool rx_correct_for_inputs(const rx_call_space *space, rx_corrector *corrector,
                           const rx_model *model, const rx_claim_options *claims,
                           rx_value *const *inputs);
/* For the diagnostics of a run that failed. */
bool rx_correct_for_failure(rx_corrector *corrector, const rx_function *entry,
                            const rx_diagnostics *diagnostics);
/* For a run that cannot be repeated, as it overwrites inputs: all that a failure could ask for. */
bool rx_correct_beforehand(rx_corrector *corrector, const rx_function *entry);
/* Tells apart the readings of one model. It is empty without corrections. */
const char *rx_corrections_key(rx_arena *arena, const rx_corrector *corrector);

#endif
