/* One run of a compiled model, and what it leaves for its caller. */
#ifndef RX_SERVICE_RUNS_RUN_H
#define RX_SERVICE_RUNS_RUN_H

#include "service/models/model.h"

/* By rank, and then by parameter. */
typedef rx_value *const *const *rx_rank_inputs;

typedef struct rx_run_settings {
    rx_deadline deadline;
    rx_integer_option seed;  /* without one, each run has a new one */
    rx_integer_option ranks; /* with them, the result is a tuple with a field for each */
    bool keeps_printed;
    const bool *donated; /* as for rx_run_plan */
} rx_run_settings;

typedef struct rx_run_report {
    rx_value *result; /* NULL after a failure */
    rx_text printed;
    const rx_json **input_sources; /* by rank and parameter; NULL where a value was no JSON */
    int64_t compile_nanos, run_nanos;
    struct rx_observation *observation; /* NULL unless the request looks inside the run */
    struct rx_profile *profile;         /* NULL unless the request asks for one */
    size_t peak_bytes;                  /* of tensors and scratch memory */
    /* The values that random inputs gave the parameters' symbols. */
    rx_dim_list symbols;
    int64_t *symbol_values; /* indexed as for rx_dim_evaluate */
} rx_run_report;

/* The nearer of the service's limit and the option's, which counts the time waited too. */
rx_deadline rx_deadline_of(int64_t most_ms, const rx_integer_option *timeout_ms, int64_t started,
                           int64_t waited_nanos);

/* A failure is reported, and leaves the report without a result. */
void rx_run_model(const rx_call_space *space, const rx_model *model,
                  const rx_run_settings *settings, const rx_debug_options *debugging,
                  rx_rank_inputs inputs, rx_run_report *report);

#endif
