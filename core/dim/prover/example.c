/* The search for an example. It sets the symbols in order, each as small as it can, and tests a
 * condition by evaluation as soon as all its symbols are set. A quick round tries only small values
 * and those beside the conditions' constants; a second asks the prover where each symbol can start.
 */
#include <stdlib.h>

#include "dim/prover/prove.h"
#include "dim/terms.h"

#define MOST_SYMBOLS 64
#define MOST_CANDIDATES 96
#define SMALL_VALUES 16
#define QUICK_TRIES 20000
/* How often the guided round may pass over a start that the prover allowed but that leads nowhere.
 */
#define MOST_DETOURS 24
#define LARGEST_VALUE (INT64_C(1) << 40)

typedef struct search {
    rx_arena *arena;
    rx_conds conditions;
    rx_budget *budget;
    rx_dim_list symbols;
    size_t *ready;   /* for each condition, how many symbols must be set before it is tested */
    int64_t *values; /* by the symbols' indices in their table */
    int64_t candidates[MOST_CANDIDATES];
    size_t candidate_count;
    int64_t tries;
} search;

static bool holds_so_far(search *s, size_t set_count) {
    s->tries--;
    int64_t holds = 1;
    for (size_t i = 0; holds && i < s->conditions.count; i++) {
        if (s->ready[i] != set_count)
            continue;
        s->tries -= (int64_t)(s->conditions.items[i]->size / RX_SMALL_DIM);
        if (!rx_dim_try_evaluate(s->conditions.items[i], s->values, &holds))
            return false;
    }
    return holds;
}

static void add_candidate(search *s, int64_t value) {
    size_t at = 0;
    while (at < s->candidate_count && s->candidates[at] < value)
        at++;
    if (s->candidate_count == MOST_CANDIDATES ||
        (at < s->candidate_count && s->candidates[at] == value))
        return;
    for (size_t i = s->candidate_count++; i > at; i--)
        s->candidates[i] = s->candidates[i - 1];
    s->candidates[at] = value;
}

static void add_constants(search *s, const rx_dim *dim) {
    int64_t constant = rx_constant_term(dim);
    for (int64_t offset = -1;
         constant != 0 && constant > -LARGEST_VALUE && constant < LARGEST_VALUE && offset <= 1;
         offset++)
        add_candidate(s, llabs(constant) + offset);
    for (size_t i = 0; i < dim->count; i++)
        add_constants(s, dim->operands[i]);
}

static bool search_quickly(search *s, size_t level) {
    if (level == s->symbols.count)
        return true;
    const rx_dim *symbol = s->symbols.items[level];
    size_t count = s->candidate_count, signs = symbol->flags & RX_SYMBOL_SIGNED ? 2 : 1;
    for (size_t i = 0; i < signs * count && s->tries > 0; i++) {
        s->values[symbol->value] = i < count ? s->candidates[i] : -s->candidates[i - count];
        if (holds_so_far(s, level + 1) && search_quickly(s, level + 1))
            return true;
    }
    return false;
}

static bool holds_with(search *s, int64_t *value, int64_t candidate) {
    int64_t before = *value;
    *value = candidate;
    bool holds = true;
    for (size_t set_count = 1; holds && set_count <= s->symbols.count; set_count++)
        holds = holds_so_far(s, set_count);
    *value = holds ? candidate : before;
    return holds;
}

/* The quick round skips the values between its candidates, so each symbol is walked down by halves.
 */
static void shrink(search *s) {
    for (size_t i = 0; i < s->symbols.count; i++) {
        int64_t *value = &s->values[s->symbols.items[i]->value];
        for (int64_t step = LARGEST_VALUE; step > 0; step /= 2)
            if (*value - step > SMALL_VALUES)
                holds_with(s, value, *value - step);
    }
}

/* Whether the prover rules out that symbol `level` lies in [low, high], given the earlier ones. */
static bool is_ruled_out(search *s, size_t level, int64_t low, int64_t high) {
    rx_dim_list all = {0};
    for (size_t i = 0; i <= level; i++) {
        const rx_dim *symbol = s->symbols.items[i];
        if (i < level) {
            RX_PUSH(s->arena, &all, rx_cond_eq_int(symbol, s->values[symbol->value]));
        } else {
            RX_PUSH(s->arena, &all, rx_cond_at_least(symbol, low));
            RX_PUSH(s->arena, &all, rx_cond_not(rx_cond_at_least(symbol, high + 1)));
        }
    }
    for (size_t i = 0; i < s->conditions.count; i++)
        RX_PUSH(s->arena, &all, s->conditions.items[i]);
    return rx_refute((rx_conds){all.items, all.count}, s->budget);
}

/* The least value from `low` on that is not ruled out; past LARGEST_VALUE if there is none. */
static int64_t first_possible(search *s, size_t level, int64_t low) {
    int64_t width = 1;
    for (; low <= LARGEST_VALUE && is_ruled_out(s, level, low, low + width - 1); width *= 4)
        low += width;
    for (width /= 2; low <= LARGEST_VALUE && width > 0; width /= 2)
        low += is_ruled_out(s, level, low, low + width - 1) ? width : 0;
    return low;
}

static bool search_guided(search *s, size_t level) {
    if (level == s->symbols.count)
        return true;
    int64_t *value = &s->values[s->symbols.items[level]->value], next = 0;
    for (int detour = 0; detour < MOST_DETOURS && s->budget->steps > 0;
         detour++, next = *value + 1) {
        *value = first_possible(s, level, next);
        if (*value > LARGEST_VALUE)
            return false;
        if (holds_so_far(s, level + 1) && search_guided(s, level + 1))
            return true;
    }
    return false;
}

static int by_creation(const void *a, const void *b) {
    size_t first = (*(const rx_dim *const *)a)->id, second = (*(const rx_dim *const *)b)->id;
    return (first > second) - (first < second);
}

static void prepare(search *s) {
    qsort(s->symbols.items, s->symbols.count, sizeof(const rx_dim *), by_creation);
    s->ready = RX_NEW_ARRAY(s->arena, size_t, s->conditions.count);
    for (int64_t small = 0; small <= SMALL_VALUES; small++)
        add_candidate(s, small);
    for (size_t i = 0; i < s->conditions.count; i++) {
        add_constants(s, s->conditions.items[i]);
        for (size_t k = 0; k < s->symbols.count; k++)
            if (rx_dim_contains(s->conditions.items[i], s->symbols.items[k]))
                s->ready[i] = k + 1;
    }
}

bool rx_find_example(rx_arena *arena, rx_conds conditions, rx_budget *budget, rx_example *out) {
    rx_budget share = {budget->steps < 4 * RX_MAX_PROOF_STEPS ? budget->steps
                                                              : 4 * RX_MAX_PROOF_STEPS};
    search s = {arena, conditions, &share, .tries = QUICK_TRIES};
    bool possible = share.steps > 0;
    for (size_t i = 0; possible && i < conditions.count; i++) {
        rx_dim_collect_symbols(conditions.items[i], arena, &s.symbols);
        possible = !rx_cond_is_false(conditions.items[i]) && s.symbols.count <= MOST_SYMBOLS;
    }
    *out = (rx_example){s.symbols, RX_NEW_ARRAY(arena, int64_t, s.symbols.count)};
    if (!possible || s.symbols.count == 0)
        return possible;
    budget->steps -= share.steps;
    prepare(&s);
    size_t slots = (size_t)s.symbols.items[s.symbols.count - 1]->value + 1;
    s.values = RX_NEW_ARRAY(arena, int64_t, slots);
    bool found = search_quickly(&s, 0) || search_guided(&s, 0);
    if (found)
        shrink(&s);
    budget->steps += share.steps - (QUICK_TRIES - s.tries) / 8 - (int64_t)slots / 8;
    for (size_t i = 0; i < s.symbols.count; i++)
        out->values[i] = s.values[s.symbols.items[i]->value];
    return found;
}
