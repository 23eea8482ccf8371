/* Holds a module to what the request claims of it: `assume`, `expect`, `strict` and `allow`. */
#ifndef RX_SERVICE_CHECKS_VERDICT_H
#define RX_SERVICE_CHECKS_VERDICT_H

#include "passes/checking/requirements.h"
#include "service/job.h"

/* Called once for each module that has been read, errors or not, before any pass changes it. The
 * claims are in the job's `options`, and those that came with an upload in its model's `stored`. */
void rx_judge_model(rx_job *job);
/* An error under `strict`, unless `allow` has the code. */
rx_severity rx_severity_of_warning(const rx_job *job, rx_code code);
/* Makes a run of the entry stop where its inputs break an assumption. */
void rx_enforce_assumptions(rx_job *job);

/* Adds `requires`, and for the entry `cost`, to the object of a function in a reply. */
void rx_put_requirements(rx_job *job, const rx_function *function, rx_text *out);
/* Adds `assumed` to the reply itself. */
void rx_put_assumed(rx_job *job, rx_text *out);
void rx_print_verdict(rx_job *job, rx_text *out);

/* ---- Between the parts of the verdict ---- */

typedef struct rx_verdict {
    rx_budget budget;
    bool reports_gaps;
    rx_dim_list assumptions, near_zero;
    RX_VECTOR(const char *) assumption_texts;
    rx_table judgements; /* by the address of the function */
} rx_verdict;

/* A builder in which every symbol of `function` is bound by its name, and whose nodes go nowhere.
 */
rx_builder rx_builder_beside(rx_job *job, const rx_function *function);
/* Reports each binding that lacks the struct info that `expect` gives it. */
void rx_check_expectations(rx_job *job);

#endif
