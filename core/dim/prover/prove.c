/* Proofs from facts, and the rewording of conditions that rests on them. */
#include "dim/prover/prove.h"

#include "dim/terms.h"

#define SAMPLED_VALUES 1024
#define FIRST_TRY_STEPS 600
/* Each costs a pass over the facts. No example is sought among this many. */
#define MOST_FOLLOWED_SYMBOLS 256

rx_conds rx_with_related(rx_arena *arena, const rx_cond *claim, rx_conds facts) {
    rx_dim_list chosen = {0}, symbols = {0};
    bool *taken = RX_NEW_ARRAY(arena, bool, facts.count);
    RX_PUSH(arena, &chosen, claim);
    rx_dim_collect_symbols(claim, arena, &symbols);
    for (size_t searched = 0; searched < symbols.count && searched < MOST_FOLLOWED_SYMBOLS;
         searched++) {
        for (size_t i = 0; i < facts.count; i++) {
            if (taken[i] || !rx_dim_contains(facts.items[i], symbols.items[searched]))
                continue;
            taken[i] = true;
            RX_PUSH(arena, &chosen, facts.items[i]);
            rx_dim_collect_symbols(facts.items[i], arena, &symbols);
        }
    }
    return (rx_conds){chosen.items, chosen.count};
}

rx_budget rx_budget_share(rx_budget *budget, int64_t steps) {
    rx_budget share = {rx_lesser(steps, budget->steps)};
    budget->steps -= share.steps;
    return share;
}

/* A true claim is mostly proved at once. A false one would use up all the steps of its question,
 * where an example takes few. */
static bool refute_unless_met(rx_conds conditions, rx_budget *budget) {
    rx_budget share = rx_budget_share(budget, FIRST_TRY_STEPS);
    bool is_refuted = rx_refute(conditions, &share);
    budget->steps += share.steps;
    if (is_refuted || share.steps > 0)
        return is_refuted;
    share = rx_budget_share(budget, FIRST_TRY_STEPS);
    bool is_met = share.steps > 0 && rx_find_example(conditions.items[0]->table->arena, conditions,
                                                     &share, &(rx_example){0});
    budget->steps += share.steps;
    return !is_met && rx_refute(conditions, budget);
}

bool rx_prove(rx_conds facts, const rx_cond *claim, rx_budget *budget) {
    if (rx_cond_is_true(claim) || budget->steps <= 0)
        return rx_cond_is_true(claim);
    rx_conds related = rx_with_related(claim->table->arena, rx_cond_not(claim), facts);
    budget->steps -= (int64_t)(facts.count * related.count / 8);
    return refute_unless_met(related, budget);
}

/* Drops each operand of an `and` or an `or` that the others make needless. */
static const rx_cond *without_needless_operands(rx_conds facts, const rx_cond *junction,
                                                rx_budget *budget) {
    bool is_and = junction->kind == RX_COND_AND;
    const rx_cond *(*join)(const rx_cond *, const rx_cond *) = is_and ? rx_cond_and : rx_cond_or;
    const rx_cond *kept = rx_dim_int(junction->table, is_and);
    for (size_t i = junction->count; i-- > 0;) {
        const rx_cond *own = junction->operands[i], *others = kept;
        for (size_t k = 0; k < i; k++)
            others = join(others, junction->operands[k]);
        const rx_cond *needless =
            is_and ? rx_cond_or(rx_cond_not(others), own) : rx_cond_or(rx_cond_not(own), others);
        if (!rx_prove(facts, needless, budget))
            kept = join(kept, rx_simplify_under(facts, own, budget));
    }
    return kept;
}

/* The values of one symbol at which a condition holds, if they are evenly spaced. */
typedef struct progression {
    int64_t first, step, last; /* `first` is -1 where there is none */
} progression;

static progression sample(const rx_cond *condition, const rx_dim *symbol) {
    int64_t *values = RX_NEW_ARRAY(symbol->table->arena, int64_t, (size_t)symbol->value + 1), holds;
    progression found = {-1, 0, -1};
    for (int64_t x = 1; x <= SAMPLED_VALUES; x++) {
        values[symbol->value] = x;
        if (!rx_dim_try_evaluate(condition, values, &holds) || !holds)
            continue;
        if (found.step && x != found.last + found.step)
            return (progression){-1};
        found = found.first < 0 ? (progression){x, 0, x}
                                : (progression){found.first, x - found.last, x};
    }
    return found;
}

/* Guesses a range and a remainder from samples. NULL where they show none. */
static const rx_cond *guess_from_samples(const rx_cond *condition, const rx_dim *symbol) {
    progression seen = sample(condition, symbol);
    if (seen.first < 0 || seen.step == 0)
        return seen.first < 0 ? NULL : rx_cond_eq_int(symbol, seen.first);
    const rx_dim *remainder = rx_dim_mod(symbol, rx_dim_int(symbol->table, seen.step));
    const rx_cond *guess = rx_cond_eq_int(remainder, seen.first % seen.step);
    if (seen.first > seen.step)
        guess = rx_cond_and(guess, rx_cond_at_least(symbol, seen.first));
    if (seen.last + seen.step <= SAMPLED_VALUES)
        guess = rx_cond_and(guess, rx_cond_le(symbol, rx_dim_int(symbol->table, seen.last)));
    return guess;
}

/* An equation between quotients and their dividends usually asks for just this. */
static const rx_cond *divisions_are_exact(const rx_dim *dim) {
    if (dim->kind == RX_DIM_FLOOR_DIV)
        return rx_cond_eq_int(rx_dim_mod(dim->operands[0], dim->operands[1]), 0);
    const rx_cond *all = rx_dim_int(dim->table, 1);
    for (size_t i = 0; i < dim->count; i++)
        all = rx_cond_and(all, divisions_are_exact(dim->operands[i]));
    return all;
}

static bool is_plain(const rx_cond *condition) {
    bool is_bound = condition->kind == RX_COND_GE || condition->kind == RX_COND_EQ;
    const rx_dim *compared = is_bound ? condition->operands[0] : NULL;
    return compared && rx_term_count(compared) == 1 &&
           rx_term_at(compared, 0).monomial->kind == RX_DIM_SYMBOL;
}

const rx_cond *rx_simplify_under(rx_conds facts, const rx_cond *condition, rx_budget *budget) {
    if (budget->steps <= 0 || condition->size > 4 * (size_t)RX_SMALL_DIM)
        return condition;
    if (condition->kind == RX_COND_AND || condition->kind == RX_COND_OR)
        condition = without_needless_operands(facts, condition, budget);
    rx_dim_list symbols = {0};
    rx_dim_collect_symbols(condition, condition->table->arena, &symbols);
    if (symbols.count == 0 || is_plain(condition))
        return condition;
    budget->steps -= SAMPLED_VALUES / 8 + symbols.items[0]->value / 8;
    const rx_cond *guess = symbols.count == 1 ? guess_from_samples(condition, symbols.items[0])
                                              : divisions_are_exact(condition);
    bool better = guess && guess != condition && !rx_dim_is_int(guess) &&
                  (guess->size <= condition->size || is_plain(guess)) &&
                  rx_prove(facts, rx_cond_or(rx_cond_not(guess), condition), budget) &&
                  rx_prove(facts, rx_cond_or(rx_cond_not(condition), guess), budget);
    return better ? guess : condition;
}
