/* Judging what a module needs of its symbols against what is assumed of them. */
#ifndef RX_PASSES_CHECKING_REQUIREMENTS_H
#define RX_PASSES_CHECKING_REQUIREMENTS_H

#include "dim/prover/prove.h"
#include "passes/checking/obligations.h"

typedef enum rx_standing { RX_PROVED, RX_UNPROVED, RX_REFUTED } rx_standing;

typedef struct rx_requirement {
    rx_standing standing;
    const rx_cond *condition; /* as a person would write it */
    const rx_obligation *obligation;
    bool never_holds;
    rx_example counterexample; /* of one that is refuted */
} rx_requirement;

/* The verdict on one function. It lives in the module's arena. */
typedef struct rx_judgement {
    rx_dim_list assumed; /* that symbols are at least 1, beside the assumptions that were given */
    RX_VECTOR(rx_requirement) requires;         /* those that are not proved, each once */
    RX_VECTOR(const rx_obligation *) unchecked; /* those that cannot be put as requirements */

    /* The judge's own. */
    rx_arena *arena;
    const rx_obligations *obligations;
    rx_budget *budget;
    rx_dim_list facts; /* the premises, then what the run has checked by the place being judged */
    size_t premise_count;
} rx_judgement;

/* Puts `assumptions` in force, and that each symbol of a parameter is at least 1 unless it is in
 * `near_zero`. */
rx_judgement rx_start_judgement(rx_module *module, const rx_obligations *obligations,
                                rx_conds assumptions, const rx_dim_list *near_zero,
                                rx_budget *budget);
/* Whether what is in force is proved to be contradictory. */
bool rx_premises_conflict(const rx_judgement *judgement);
/* Fills `requires` and `unchecked`. */
void rx_judge_obligations(rx_judgement *judgement);
/* Judges what is said to hold at the function's end, given all that it requires. */
rx_requirement rx_judge_claim(const rx_judgement *judgement, rx_check claim,
                              const rx_origin *origin);

/* "needs `seq <= 512`, which fails for seq = 513", after the message of the check. */
const char *rx_requirement_message(rx_arena *arena, const rx_requirement *requirement);

#endif
