/* Judging what a module needs of its symbols against what is assumed of them. */
#ifndef RX_PASSES_CHECKING_REQUIREMENTS_H
#define RX_PASSES_CHECKING_REQUIREMENTS_H

#include "dim/prover/shorten.h"
#include "passes/checking/obligations.h"

typedef enum rx_standing { RX_PROVED, RX_UNPROVED, RX_REFUTED } rx_standing;

typedef struct rx_requirement {
    rx_standing standing;
    const rx_cond *condition; /* as a person would write it */
    const rx_obligation *obligation;
    bool never_holds;
    rx_example counterexample;                       /* of one that is refuted */
    RX_VECTOR(const struct rx_requirement *) folded; /* those of other bindings that it implies */
} rx_requirement;

/* The verdict on one function. It lives in the module's arena. */
typedef struct rx_judgement {
    rx_dim_list assumed; /* that symbols are at least 1, beside the assumptions that were given */
    RX_VECTOR(rx_requirement) requires;         /* those that are not proved, each once */
    RX_VECTOR(const rx_obligation *) unchecked; /* those that cannot be put as requirements */
    bool has_suggestion;
    rx_dim_list suggested; /* as assumptions, these prove all of `requires` */
    rx_dim_list baked;     /* the symbols to which they leave hardly a choice */

    /* The judge's own. */
    rx_arena *arena;
    const rx_obligations *obligations;
    rx_budget *budget;
    rx_dim_list facts; /* the premises, then what the run has checked by the place being judged */
    size_t premise_count;
    rx_table param_symbols; /* by address */
    rx_shortener under_premises, under_facts;
    const struct rx_copier *only_case; /* where the cases leave one that can run */
} rx_judgement;

/* Puts `assumptions` in force, and that each symbol of a parameter is at least 1 unless it is in
 * `near_zero`. */
rx_judgement rx_start_judgement(rx_module *module, const rx_obligations *obligations,
                                rx_conds assumptions, const rx_dim_list *near_zero,
                                rx_budget *budget);
/* Whether what is in force is proved to be contradictory. */
bool rx_premises_conflict(const rx_judgement *judgement);
/* Where ranks depend on the symbols, as that of `squeeze(x)` does, infers the function once for
 * each case, and takes the obligations from those. */
void rx_split_cases(rx_judgement *judgement, rx_module *module, rx_function *function);
/* Fills `requires` and `unchecked`. */
void rx_judge_obligations(rx_judgement *judgement);
/* Then fills `suggested` and `baked`, and restates requirements in those plainer words. */
void rx_suggest_assumptions(rx_judgement *judgement);
/* Then makes the function's dimensions as short as what is in force allows. That is for showing
 * them: the function is no longer fit to run. */
void rx_shorten_shown_types(rx_judgement *judgement, rx_function *function);
/* Judges what is said to hold at the function's end, given all that it requires. */
rx_requirement rx_judge_claim(rx_judgement *judgement, rx_check claim, const rx_origin *origin);

/* "needs `seq <= 512`, which fails for seq = 513", after the message of the check. */
const char *rx_requirement_message(rx_arena *arena, const rx_requirement *requirement);

/* ---- Between the parts of the judge ---- */

static inline rx_conds rx_premises_of(const rx_judgement *judgement) {
    return (rx_conds){judgement->facts.items, judgement->premise_count};
}

/* Whether that is proved from the premises. */
bool rx_implies(const rx_judgement *judgement, const rx_cond *cause, const rx_cond *effect);
/* Whether the parameters bind all its symbols. */
bool rx_is_of_params(const rx_judgement *judgement, const rx_dim *dim);
/* Gives the bindings whose ranks were open those that they have in `only_case`, if there is one. */
void rx_take_types_of_case(const rx_judgement *judgement, rx_function *function);
void rx_fold_requirement(const rx_judgement *judgement, rx_requirement *into,
                         const rx_requirement *implied);

#endif
