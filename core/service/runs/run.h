/* Inside the `run` action. */
#ifndef RX_SERVICE_RUNS_RUN_H
#define RX_SERVICE_RUNS_RUN_H

#include <string.h>

#include "service/job.h"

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

/* For rx_run, counted from when the job started. */
rx_deadline rx_deadline_of(const rx_job *job);
/* For rx_run: the option `seed`, or else a new one. */
uint64_t rx_seed_of(const rx_job *job);

/* One value for each parameter of the entry. Reports every fault, and then throws. */
rx_value **rx_gather_inputs(rx_job *job);
/* 1 without the option `ranks`. Throws past the limit. */
int rx_rank_count(rx_job *job);
/* What rx_gather_inputs gives, for each of `count` ranks. */
rx_value *const *const *rx_gather_rank_inputs(rx_job *job, int count);

/* The run blames a parameter for a wrong input; this points at the input instead. */
void rx_blame_inputs(rx_job *job);
/* Fills `values`, one for each parameter, and the symbols of the job's report. */
void rx_make_random_inputs(rx_job *job, rx_value **values);

void rx_put_profile(rx_job *job, rx_text *out);
void rx_print_profile(rx_job *job, rx_text *out);

const char *rx_result_name(const rx_job *job);
/* NULL unless the result is a tuple of named outputs. */
const char *const *rx_result_field_names(const rx_job *job);
/* The result, with tuples flattened as `NAME.0`, and then what is watched. */
rx_named_tensors rx_result_tensors(rx_job *job);
const char *rx_put_result_file(rx_job *job, rx_text *out);

static inline bool rx_wants_base64(const rx_job *job) {
    return job->options.encoding && strcmp(rx_json_string(job->options.encoding), "base64") == 0;
}

#endif
