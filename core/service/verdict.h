/* Holds a module to what the request claims of it: `assume`, `expect`, `strict` and `allow`. */
#ifndef RX_SERVICE_VERDICT_H
#define RX_SERVICE_VERDICT_H

#include "service/job.h"

/* Called once for each module that has been read, errors or not, before any pass changes it. The
 * claims are in the job's `options`, and those that came with an upload in its model's `stored`. */
void rx_judge_model(rx_job *job);
/* Adds `requires` to the object of a function in a reply. */
void rx_put_requirements(rx_job *job, const rx_function *function, rx_text *out);

#endif
