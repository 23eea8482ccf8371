/* Looking inside a run: `watch`, `trace`, `stop_at` and `compare`. */
#ifndef RX_SERVICE_DEBUGGING_OBSERVATION_H
#define RX_SERVICE_DEBUGGING_OBSERVATION_H

#include "formats/tensor_files.h"
#include "service/models/model.h"

typedef struct rx_observation rx_observation;

/* Before compiling: makes the module show the bindings that the request asks about. Reports the
 * names that it lacks, and then throws. */
void rx_mark_observed(const rx_call_space *space, const rx_model *model,
                      const rx_debug_options *options);
/* Sets the observer of `run`. NULL, which the functions below accept, if there is nothing to see.
 */
rx_observation *rx_start_observing(const rx_call_space *space, const rx_function *entry,
                                   const rx_debug_options *options, rx_run *run,
                                   rx_value *const *inputs);

/* The value of the binding at which the run was stopped, or NULL. */
rx_value *rx_stopped_value(const rx_observation *observation);
void rx_put_observation(const rx_observation *observation, bool as_base64, rx_text *out);
void rx_print_observation(const rx_observation *observation, rx_text *out);

typedef struct rx_watched {
    const char *name;
    rx_value *value; /* the last, in a loop or a function that is called again */
} rx_watched;

/* In the order in which the run first reached them; NULL past the last. */
const rx_watched *rx_watched_at(const rx_observation *observation, size_t index);

#endif
