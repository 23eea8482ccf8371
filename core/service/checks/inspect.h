/* Parts of a reply that show the job's module. Each adds nothing where there is none. */
#ifndef RX_SERVICE_CHECKS_INSPECT_H
#define RX_SERVICE_CHECKS_INSPECT_H

#include "service/job.h"

static inline const rx_module *rx_job_module(const rx_job *job) {
    return job->pipeline.model ? job->pipeline.model->module : NULL;
}

/* The member `functions`: their signatures and requirements. */
void rx_put_functions(rx_job *job, rx_text *out, bool with_bindings);
/* The writers of an action that rewrites the module: the member `module`, and the same as text. */
void rx_put_module(rx_job *job, rx_text *out);
void rx_put_program(rx_job *job, rx_text *out);
const char *rx_put_graph(rx_job *job, rx_text *out);

#endif
