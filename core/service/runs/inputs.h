/* From what a request offers to a value for each parameter of the entry. */
#ifndef RX_SERVICE_RUNS_INPUTS_H
#define RX_SERVICE_RUNS_INPUTS_H

#include "formats/tensor_files.h"
#include "service/runs/corrections.h"
#include "service/runs/run.h"

typedef struct rx_input_offer {
    const rx_json *json; /* the option `inputs`, or NULL */
    rx_parts files;      /* with those that the model took as external data */
    /* NULL, or the tensors of a protocol that has no other way to give inputs. */
    const rx_named_tensors *tensors;
    uint64_t seed;           /* for random ones */
    rx_corrector *corrector; /* learns of inputs that stand in for initializers */
} rx_input_offer;

/* Sets the report's `input_sources`. A carried input that is not offered stays NULL. Reports every
 * fault, and then throws. */
rx_value **rx_gather_inputs(const rx_call_space *space, const rx_model *model,
                            const rx_input_offer *offer, rx_run_report *report);
/* 1 without the option. Throws past the limit. */
int rx_rank_count(const rx_call_space *space, const rx_integer_option *ranks);
/* What rx_gather_inputs gives, for each rank. */
rx_rank_inputs rx_gather_rank_inputs(const rx_call_space *space, const rx_model *model,
                                     const rx_input_offer *offer, const rx_integer_option *ranks,
                                     rx_run_report *report);
/* Fills `values`, one for each parameter, and the symbols of the report. */
void rx_make_random_inputs(const rx_call_space *space, const rx_model *model, uint64_t seed,
                           rx_run_report *report, rx_value **values);

#endif
