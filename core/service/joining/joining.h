/* The library's side of relax/joining.h. */
#ifndef RX_SERVICE_JOINING_JOINING_H
#define RX_SERVICE_JOINING_JOINING_H

#include "relax/joining.h"
#include "service/job.h"

/* Before a run does anything: abandons one that has to be handled alone. */
void rx_admit_to_joining(const rx_job *job);
/* In place of the run. An offer is abandoned here; afterwards the report gets its share. */
void rx_run_joined(rx_job *job, const rx_run_settings *settings, rx_value *const *inputs);

/* ---- Between the parts ---- */

#define RX_REMEMBERED_TRIALS 256

/* Where a compiled model has its rows. */
typedef struct rx_row_layout {
    bool is_joinable;
    int *input_axes, *output_axes; /* -1 for one that is the same for all rows */
    size_t output_count;
    /* Hashes of sizes at which a joined run gave the bits of a lone one, and of those where not. */
    uint64_t agreeing[RX_REMEMBERED_TRIALS], differing[RX_REMEMBERED_TRIALS];
} rx_row_layout;

/* Of the pipeline's model, which keeps it. The first call reads the model again, to prove it. */
rx_row_layout *rx_row_layout_of(const rx_pipeline *pipeline);

#endif
