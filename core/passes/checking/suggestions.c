/* What to assume so that every requirement is proved, and the requirements that this restates. */
#include "dim/prover/suggest.h"
#include "passes/checking/requirements.h"

/* A symbol with no more values than these was most likely a constant when the model was traced. */
#define MOST_BAKED_VALUES 4

/* Where the requirements that `plain` implies together say just the same, it takes their place:
 * `h % 16 == 0` stands for one at each level of a U-Net. */
static void fold_under(rx_judgement *j, const rx_cond *plain) {
    bool *is_implied = RX_NEW_ARRAY(j->arena, bool, j->requires.count);
    const rx_cond *all = rx_dim_int(plain->table, 1);
    size_t leader = SIZE_MAX;
    for (size_t i = 0; i < j->requires.count; i++) {
        const rx_requirement *own = &j->requires.items[i];
        is_implied[i] = own->standing == RX_REFUTED && rx_implies(j, plain, own->condition);
        all = is_implied[i] ? rx_cond_and(all, own->condition) : all;
        leader = is_implied[i] ? i : leader;
    }
    if (leader == SIZE_MAX || all == plain || !rx_implies(j, all, plain))
        return;
    rx_requirement merged = j->requires.items[leader];
    merged.condition = plain;
    size_t kept = 0;
    for (size_t i = 0; i < j->requires.count; i++) {
        if (is_implied[i] && i != leader)
            rx_fold_requirement(j, &merged, &j->requires.items[i]);
        else
        j->requires.items[kept++] = i == leader ? merged : j->requires.items[i];
    }
    j->requires.count = kept;
}

static void find_baked_symbols(rx_judgement *j) {
    rx_dim_list symbols = {0};
    for (size_t i = 0; i < j->suggested.count; i++)
        rx_dim_collect_symbols(j->suggested.items[i], j->arena, &symbols);
    for (size_t i = 0; i < symbols.count; i++) {
        rx_progression left =
            rx_stated_values((rx_conds){j->suggested.items, j->suggested.count}, symbols.items[i]);
        bool is_only_bounded = left.first == 0 && left.last > 1;
        if (left.last - left.first < MOST_BAKED_VALUES && !is_only_bounded)
            RX_PUSH(j->arena, &j->baked, symbols.items[i]);
    }
}

static void suggest(void *argument) {
    rx_judgement *j = argument;
    rx_dim_list needs = {0};
    for (size_t i = 0; i < j->requires.count; i++) {
        const rx_requirement *own = &j->requires.items[i];
        /* No assumption reaches the others. */
        if (own->never_holds || own->obligation->recurs || !rx_is_of_params(j, own->condition))
            return;
        RX_PUSH(j->arena, &needs, own->condition);
    }
    rx_dims *dims = needs.count ? needs.items[0]->table : NULL;
    if (dims &&
        !rx_suggest_conditions(dims, rx_premises_of(j), (rx_conds){needs.items, needs.count},
                               j->budget, &j->suggested))
        return;
    j->has_suggestion = true;
    find_baked_symbols(j);
    for (size_t i = 0; i < j->suggested.count && needs.count > 1; i++)
        fold_under(j, j->suggested.items[i]);
}

void rx_suggest_assumptions(rx_judgement *judgement) {
    /* Where a dimension grows too large, there is no suggestion. */
    rx_try(suggest, judgement);
}
