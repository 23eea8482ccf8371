/* Holds a module to what the request claims of it: `assume`, `expect`, `strict` and `allow`. */
#ifndef RX_SERVICE_CHECKS_VERDICT_H
#define RX_SERVICE_CHECKS_VERDICT_H

#include "passes/checking/requirements.h"
#include "service/models/model.h"

/* What a model is read for, which decides how much of it is judged. */
typedef enum rx_purpose { RX_TO_CHECK, RX_TO_LEGALIZE, RX_TO_RUN } rx_purpose;

/* Called once for each module that has been read, errors or not, before any pass changes it. The
 * claims that came with an upload, in the model's `stored`, count too. */
void rx_judge_model(const rx_call_space *space, rx_model *model, const rx_claim_options *claims,
                    rx_purpose purpose);
/* An error under `strict`, unless `allow` has the code. */
rx_severity rx_severity_of_warning(const rx_claim_options *claims, rx_code code);
/* Makes a run of the entry, if it is the one that was judged, stop where its inputs break an
 * assumption. */
void rx_enforce_assumptions(rx_model *model);

/* Shortens the entry's struct info under the assumptions, after which it can only be shown. */
void rx_prepare_to_show(rx_model *model);
/* Adds `requires`, and for the entry `suggested` and `cost`, to the object of a function in a
 * reply. */
void rx_put_requirements(const rx_model *model, const rx_function *function, rx_text *out);
/* Adds `assumed` to the reply itself. */
void rx_put_assumed(rx_arena *arena, const rx_model *model, rx_text *out);
void rx_print_verdict(rx_arena *arena, const rx_model *model, rx_text *out);

/* ---- Between the parts of the verdict ---- */

typedef struct rx_verdict {
    const rx_function *entry; /* that the assumptions are about */
    rx_budget budget;
    bool reports_gaps;
    rx_dim_list assumptions, near_zero;
    rx_dim_list from_file; /* assumed too, though a run may go beyond them */
    RX_VECTOR(const char *) assumption_texts;
    rx_table judgements; /* by the address of the function */
} rx_verdict;

/* NULL for a function that has not been judged. */
rx_judgement *rx_judgement_of(const rx_model *model, const rx_function *function);

typedef struct rx_judge {
    rx_arena *arena; /* for what the model does not keep */
    rx_diagnostics *diagnostics;
    rx_model *model;
    const rx_claim_options *claims;
    bool is_sound; /* the module was read without an error */
} rx_judge;

/* A builder in which every symbol of `function` is bound by its name, and whose nodes go nowhere.
 */
rx_builder rx_builder_beside(const rx_judge *judge, const rx_function *function);
/* Reports each binding that lacks the struct info that `expect` gives it. */
void rx_check_expectations(const rx_judge *judge);
/* Reports the first binding that mixes positions along each symbol of `independent`. */
void rx_check_independence(const rx_judge *judge);

#endif
