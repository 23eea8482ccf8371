#include "passes/checking/requirements.h"

#include <inttypes.h>
#include <string.h>

/* Earlier requirements count as facts for later ones, up to this many. */
#define MOST_REMEMBERED 64
/* The prover takes a condition of this size as it is, and a person can read it. */
#define SHORT_CONDITION 12

static void add_fact(rx_judgement *j, const rx_cond *fact) {
    fact = rx_restate(j->obligations, fact, &(rx_doubt){RX_CERTAIN});
    if (!rx_cond_is_true(fact))
        RX_PUSH(j->arena, &j->facts, fact);
}

rx_judgement rx_start_judgement(rx_module *module, const rx_obligations *obligations,
                                rx_conds assumptions, const rx_dim_list *near_zero,
                                rx_budget *budget) {
    rx_judgement j = {.arena = module->arena, .obligations = obligations, .budget = budget};
    for (size_t i = 0; i < assumptions.count; i++)
        add_fact(&j, assumptions.items[i]);
    const rx_node_list *params = &obligations->function->body.params;
    for (size_t i = 0; i < params->count; i++) {
        const rx_node *param = params->items[i];
        for (size_t k = 0; k < param->define_count; k++) {
            rx_table_set_address(&j.param_symbols, j.arena, param->defines[k], param);
            if (near_zero && rx_dim_is_listed(near_zero, param->defines[k]))
                continue;
            const rx_cond *positive = rx_cond_at_least(param->defines[k], 1);
            RX_PUSH(j.arena, &j.assumed, positive);
            add_fact(&j, positive);
        }
        for (int axis = 0; param->type->kind == RX_TYPE_TENSOR && axis < param->type->rank; axis++)
            add_fact(&j, rx_cond_at_least(param->type->shape[axis], 0));
    }
    j.premise_count = j.facts.count;
    /* Its own copy, since the list of facts moves as it grows. */
    rx_conds premises = {RX_COPY_ARRAY(j.arena, const rx_cond *, j.facts.items, j.facts.count),
                         j.facts.count};
    j.under_premises = j.under_facts = (rx_shortener){premises, budget};
    return j;
}

bool rx_premises_conflict(const rx_judgement *j) {
    /* Each group of facts that share symbols is tried by itself, from its first member. */
    rx_table tried = {0};
    for (size_t i = 0; i < j->premise_count && j->budget->steps > 0; i++) {
        if (rx_table_get_address(&tried, j->facts.items[i]))
            continue;
        rx_conds group = rx_with_related(j->arena, j->facts.items[i], rx_premises_of(j));
        j->budget->steps -= (int64_t)(j->premise_count * group.count / 8);
        for (size_t k = 0; k < group.count; k++)
            rx_table_set_address(&tried, j->arena, group.items[k], group.items[k]);
        if (rx_refute(group, j->budget))
            return true;
    }
    return false;
}

static bool find_counterexample(const rx_judgement *j, rx_conds facts, const rx_cond *claim,
                                rx_example *out) {
    return j->budget->steps > 0 &&
           rx_find_example(j->arena, rx_with_related(j->arena, rx_cond_not(claim), facts),
                           j->budget, out);
}

static bool is_proved(rx_judgement *j, const rx_obligation *obligation) {
    const rx_cond *claim = rx_cond_or(rx_cond_not(obligation->path), obligation->check.condition);
    rx_conds facts = {j->facts.items, obligation->recurs ? 0 : j->facts.count};
    if (claim->size > SHORT_CONDITION && !obligation->recurs)
        claim = rx_shorten(&j->under_facts, claim);
    return !rx_cond_is_false(claim) && rx_prove(facts, claim, j->budget);
}

/* Only a long one leans on the requirements before it. */
static const rx_cond *in_plain_words(rx_judgement *j, const rx_cond *claim) {
    const rx_cond *plain = claim;
    if (plain->size > SHORT_CONDITION)
        plain = rx_shorten(&j->under_premises, claim);
    if (plain->size > 2 * (size_t)SHORT_CONDITION &&
        !rx_dim_is_int(rx_shorten(&j->under_facts, claim)))
        plain = rx_shorten(&j->under_facts, claim);
    return rx_dim_is_int(plain) ? claim : rx_simplify_under(rx_premises_of(j), plain, j->budget);
}

static rx_requirement judge(rx_judgement *j, const rx_obligation *obligation) {
    const rx_cond *condition = obligation->check.condition,
                  *skipped = rx_cond_not(obligation->path);
    const rx_cond *claim = rx_cond_or(skipped, condition);
    rx_conds facts = {j->facts.items, j->facts.count};
    rx_requirement verdict = {RX_PROVED, claim, obligation};
    if (is_proved(j, obligation))
        return verdict;
    /* An example that passes the earlier checks fails at this very one, so it is the better. */
    bool refuted = obligation->doubt == RX_CERTAIN &&
                   (find_counterexample(j, facts, claim, &verdict.counterexample) ||
                    (facts.count > j->premise_count &&
                     find_counterexample(j, rx_premises_of(j), claim, &verdict.counterexample)));
    verdict.standing = refuted ? RX_REFUTED : RX_UNPROVED;
    verdict.never_holds = (refuted || obligation->always_reached) &&
                          rx_prove(facts, rx_cond_or(skipped, rx_cond_not(condition)), j->budget);
    const rx_cond *plain = verdict.never_holds  ? condition
                           : obligation->recurs ? claim
                                                : in_plain_words(j, claim);
    verdict.condition = rx_dim_is_int(plain) ? claim : plain;
    return verdict;
}

rx_requirement rx_judge_claim(rx_judgement *j, rx_check claim, const rx_origin *origin) {
    rx_obligation *obligation = RX_NEW(j->arena, rx_obligation);
    *obligation = (rx_obligation){claim, rx_dim_int(claim.condition->table, 1), origin, true};
    obligation->check.condition = rx_restate(j->obligations, claim.condition, &obligation->doubt);
    return judge(j, obligation);
}

/* Together with an earlier requirement on the same one symbol, a condition may read more plainly:
 * after h % 2 == 0, it is h % 4 == 0 that h // 2 == 2 * (h // 4) asks for. */
static const rx_cond *with_earlier(const rx_judgement *j, const rx_cond *condition) {
    for (size_t i = 0; i < j->requires.count; i++) {
        const rx_cond *both = rx_cond_and(j->requires.items[i].condition, condition);
        rx_dim_list symbols = {0};
        rx_dim_collect_symbols(both, j->arena, &symbols);
        if (symbols.count != 1 || both == condition || j->requires.items[i].never_holds)
            continue;
        both = rx_simplify_under(rx_premises_of(j), both, j->budget);
        condition = !rx_dim_is_int(both) && both->size <= condition->size ? both : condition;
    }
    return condition;
}

bool rx_implies(const rx_judgement *j, const rx_cond *cause, const rx_cond *effect) {
    return rx_prove(rx_premises_of(j), rx_cond_or(rx_cond_not(cause), effect), j->budget);
}

void rx_fold_requirement(const rx_judgement *j, rx_requirement *into,
                         const rx_requirement *implied) {
    for (size_t i = 0; i < implied->folded.count && into->folded.count < MOST_REMEMBERED; i++)
        RX_PUSH(j->arena, &into->folded, implied->folded.items[i]);
    RX_PUSH(j->arena, &into->folded, RX_COPY_ARRAY(j->arena, rx_requirement, implied, 1));
}

/* Folds the earlier requirements that `latest` implies: h % 32 == 0 says all that h % 2 == 0 does.
 */
static void fold_implied(rx_judgement *j, rx_requirement *latest) {
    size_t kept = 0;
    for (size_t i = 0; i < j->requires.count; i++) {
        const rx_requirement *earlier = &j->requires.items[i];
        bool implied = !earlier->never_holds && earlier->standing <= latest->standing &&
                       rx_implies(j, latest->condition, earlier->condition);
        if (implied)
            rx_fold_requirement(j, latest, earlier);
        else
        j->requires.items[kept++] = *earlier;
    }
    j->requires.count = kept;
}

/* What can never hold is left out, since it would prove everything after it. */
static void remember_requirements(rx_judgement *j) {
    j->facts.count = j->premise_count;
    for (size_t i = 0; i < j->requires.count; i++)
        if (!j->requires.items[i].never_holds)
            RX_PUSH(j->arena, &j->facts, j->requires.items[i].condition);
    j->under_facts = (rx_shortener){{j->facts.items, j->facts.count}, j->budget};
}

void rx_judge_obligations(rx_judgement *j) {
    for (size_t i = 0; i < j->obligations->list.count; i++) {
        const rx_obligation *obligation = &j->obligations->list.items[i];
        if (obligation->check.code == RX_CODE_UNCHECKED || obligation->doubt == RX_OF_DATA) {
            if (!is_proved(j, obligation))
                RX_PUSH(j->arena, &j->unchecked, obligation);
            continue;
        }
        rx_requirement verdict = judge(j, obligation);
        if (verdict.standing == RX_PROVED)
            continue;
        bool remembered = !verdict.never_holds && j->requires.count < MOST_REMEMBERED;
        if (remembered) {
            verdict.condition = with_earlier(j, verdict.condition);
            fold_implied(j, &verdict);
        }
        RX_PUSH(j->arena, &j->requires, verdict);
        if (remembered)
            remember_requirements(j);
    }
}

bool rx_is_of_params(const rx_judgement *j, const rx_dim *dim) {
    for (size_t i = 0; i < dim->count; i++)
        if (!rx_is_of_params(j, dim->operands[i]))
            return false;
    return dim->kind != RX_DIM_SYMBOL || rx_table_get_address(&j->param_symbols, dim);
}

const char *rx_requirement_message(rx_arena *arena, const rx_requirement *requirement) {
    rx_text text = {.arena = arena};
    const char *reason = requirement->obligation->check.message;
    const char *condition = rx_format(arena, "`%s`", rx_dim_string(requirement->condition));
    /* A bare `require` has its condition for a reason, and once is enough. */
    if (strncmp(reason, condition, strlen(condition)) == 0)
        rx_text_printf(&text, "%s, but it ", reason);
    else
        rx_text_printf(&text, "%s; that needs %s, which ", reason, condition);
    const rx_example *example = &requirement->counterexample;
    if (requirement->never_holds || requirement->standing == RX_UNPROVED) {
        rx_text_add(&text, requirement->never_holds ? "can never hold" : "could not be proved");
        return rx_text_string(&text);
    }
    rx_text_add(&text, "fails for ");
    for (size_t i = 0; i < example->symbols.count; i++)
        rx_text_printf(&text, "%s%s = %" PRId64, i ? ", " : "", example->symbols.items[i]->name,
                       example->values[i]);
    return rx_text_string(&text);
}
