/* Evaluation guesses, and the prover confirms. A need that does not follow yet gives a
 * counterexample; one symbol after another is then walked away from it, and the longest even run of
 * values that meet the need becomes a condition. */
#include "dim/prover/suggest.h"

#include "dim/prover/shorten.h"
#include "dim/terms.h"

/* Long enough for several periods of the deepest pyramid of strides. */
#define WALKED_VALUES 1024
#define LONGEST_PERIOD 256
#define MOST_ROUNDS 4
#define MOST_CONDITIONS 64
/* A need that is no longer reads well enough as it is. */
#define LARGEST_PLAIN_NEED 12

typedef struct search {
    rx_dims *dims;
    rx_budget *budget;
    rx_dim_list known; /* the facts, then the conditions so far */
    size_t fact_count;
    rx_dim_list needs; /* none is an `and` */
    int64_t *point;
} search;

static rx_conds conds_of(const rx_dim_list *list) {
    return (rx_conds){list->items, list->count};
}

static bool prove_shortened(rx_conds facts, const rx_cond *claim, rx_budget *budget) {
    if (claim->size > LARGEST_PLAIN_NEED)
        claim = rx_shorten(&(rx_shortener){facts, budget}, claim);
    return !rx_cond_is_false(claim) && rx_prove(facts, claim, budget);
}

static bool is_linear(const rx_dim *dim) {
    for (size_t i = 0; i < rx_term_count(dim); i++)
        if (rx_term_at(dim, i).monomial->kind != RX_DIM_SYMBOL)
            return false;
    return true;
}

static bool is_plain(const rx_cond *condition) {
    if (condition->kind != RX_COND_GE && condition->kind != RX_COND_EQ)
        return false;
    const rx_dim *compared = condition->operands[0], *first = rx_term_at(compared, 0).monomial;
    bool is_remainder = condition->kind == RX_COND_EQ && rx_term_count(compared) == 1 &&
                        first->kind == RX_DIM_MOD && rx_dim_is_int(first->operands[1]);
    return is_linear(is_remainder ? first->operands[0] : compared);
}

static rx_dim_list symbols_of(const search *s, const rx_dim *dim) {
    rx_dim_list symbols = {0};
    rx_dim_collect_symbols(dim, s->dims->arena, &symbols);
    return symbols;
}

static void add_parts(rx_arena *arena, rx_dim_list *list, const rx_cond *condition) {
    for (size_t i = 0; condition->kind == RX_COND_AND && i < condition->count; i++)
        add_parts(arena, list, condition->operands[i]);
    if (condition->kind != RX_COND_AND && !rx_cond_is_true(condition) &&
        !rx_dim_is_listed(list, condition))
        RX_PUSH(arena, list, condition);
}

/* Sets the point to values at which `condition` holds, along with what is known. */
static bool move_to(search *s, const rx_cond *condition) {
    rx_arena *arena = s->dims->arena;
    rx_example example;
    if (!rx_find_example(arena, rx_with_related(arena, condition, conds_of(&s->known)), s->budget,
                         &example))
        return false;
    for (size_t i = 0; i < example.symbols.count; i++)
        s->point[example.symbols.items[i]->value] = example.values[i];
    return true;
}

/* ---- Walking one symbol ---- */

typedef struct walk {
    rx_progression values;
    int64_t count;
    bool meets[WALKED_VALUES];
} walk;

/* A run of the walk's values, by their positions. */
typedef struct run {
    int64_t first, period, length;
    bool goes_on; /* to the end of a walk that could go further */
} run;

/* The needs of this symbol alone come along, since the answer must suit them all. */
static rx_dim_list needs_along(const search *s, const rx_cond *need, const rx_dim *symbol) {
    rx_dim_list chosen = {0};
    RX_PUSH(s->dims->arena, &chosen, need);
    for (size_t i = 0; i < s->needs.count; i++)
        if (s->needs.items[i] != need && rx_dim_contains(s->needs.items[i], symbol) &&
            symbols_of(s, s->needs.items[i]).count == 1)
            RX_PUSH(s->dims->arena, &chosen, s->needs.items[i]);
    return chosen;
}

static void take_walk(search *s, const rx_cond *need, const rx_dim *symbol, walk *out) {
    rx_dim_list needs = needs_along(s, need, symbol);
    rx_progression values = out->values = rx_stated_values(conds_of(&s->known), symbol);
    out->count = rx_lesser(WALKED_VALUES - 1, (values.last - values.first) / values.step) + 1;
    int64_t *own = &s->point[symbol->value], before = *own, work = 0;
    for (int64_t i = 0; i < out->count; i++) {
        int64_t holds = 1;
        *own = rx_checked_add(values.first, rx_checked_mul(i, values.step));
        for (size_t k = 0; holds && k < needs.count; k++) {
            work += (int64_t)needs.items[k]->size;
            if (!rx_dim_try_evaluate(needs.items[k], s->point, &holds))
                holds = 0;
        }
        out->meets[i] = holds;
    }
    s->budget->steps -= work / 64;
    *own = before;
}

static run longest_run(const walk *w, int64_t period, int64_t phase) {
    run best = {0}, present = {0};
    for (int64_t i = phase; i < w->count; i += period) {
        present =
            (run){present.length ? present.first : i, period, w->meets[i] ? present.length + 1 : 0};
        best = present.length > best.length ? present : best;
    }
    present.goes_on =
        w->count == WALKED_VALUES && present.length > 0 && present.first < w->count / 2;
    return present.goes_on ? present : best;
}

/* A run that goes on beats any that ends. Multiples are what people expect, so they win a tie. */
static int64_t merit_of(const walk *w, run found) {
    int64_t first = w->values.first + found.first * w->values.step;
    bool is_round = found.length > 0 && first % (found.period * w->values.step) == 0;
    return (found.goes_on * WALKED_VALUES + found.length + 2 * is_round) * (found.length > 0);
}

static run best_run(const walk *w) {
    run best = {0};
    for (int64_t period = 1; period <= LONGEST_PERIOD && period <= w->count; period++) {
        for (int64_t phase = 0; phase < period; phase++) {
            run found = longest_run(w, period, phase);
            best = merit_of(w, found) > merit_of(w, best) ? found : best;
        }
        if (best.goes_on)
            break;
    }
    return best;
}

static const rx_cond *condition_of(const rx_dim *symbol, const walk *w, run found) {
    rx_dims *dims = symbol->table;
    int64_t step = found.period * w->values.step;
    int64_t first = w->values.first + found.first * w->values.step;
    if (found.length == 1)
        return rx_cond_eq_int(symbol, first);
    const rx_cond *all = rx_cond_eq_int(rx_dim_mod(symbol, rx_dim_int(dims, step)), first % step);
    if (found.first >= found.period)
        all = rx_cond_and(all, rx_cond_at_least(symbol, first));
    if (found.first + found.length * found.period < w->count)
        all = rx_cond_and(all,
                          rx_cond_le(symbol, rx_dim_int(dims, first + (found.length - 1) * step)));
    return all;
}

typedef struct guess {
    const rx_cond *condition; /* NULL where no value will do, or every one */
    int64_t merit;
} guess;

static guess guess_for(search *s, const rx_cond *need, const rx_dim *symbol) {
    walk w;
    take_walk(s, need, symbol, &w);
    run found = best_run(&w);
    if (found.length == 0 || found.length == w.count)
        return (guess){0};
    return (guess){condition_of(symbol, &w, found), merit_of(&w, found)};
}

/* ---- One need ---- */

/* Of "equal, or one is 1", people mean the first. */
static const rx_cond *relation_among(search *s, const rx_cond *need) {
    for (size_t i = 0; need->kind == RX_COND_OR && i < need->count; i++) {
        const rx_cond *choice = need->operands[i];
        if (choice->size <= LARGEST_PLAIN_NEED && symbols_of(s, choice).count > 1 &&
            move_to(s, choice))
            return choice;
    }
    return NULL;
}

/* From a counterexample, by the one symbol that leaves the most. Among equals that is the last,
 * since a batch comes first and should stay free. */
static guess mend_by_one(search *s, const rx_cond *need, const rx_dim_list *symbols) {
    guess best = {0};
    if (!move_to(s, rx_cond_not(need)))
        return best;
    for (size_t i = 0; i < symbols->count; i++) {
        guess found = guess_for(s, need, symbols->items[i]);
        best = found.condition && found.merit >= best.merit ? found : best;
    }
    return best;
}

/* From values that meet the need, by what each symbol must keep to. */
static const rx_cond *mend_by_all(search *s, const rx_cond *need, const rx_dim_list *symbols) {
    if (!move_to(s, need))
        return NULL;
    const rx_cond *all = rx_dim_int(s->dims, 1);
    for (size_t i = 0; i < symbols->count; i++) {
        guess found = guess_for(s, need, symbols->items[i]);
        all = found.condition ? rx_cond_and(all, found.condition) : all;
    }
    return rx_cond_is_true(all) ? NULL : all;
}

/* NULL if nothing was found that would help. */
static const rx_cond *remedy_for(search *s, const rx_cond *need) {
    rx_dim_list symbols = symbols_of(s, need);
    const rx_cond *relation = relation_among(s, need);
    if (relation)
        return relation;
    guess one = mend_by_one(s, need, &symbols);
    bool is_wide = one.merit > WALKED_VALUES || symbols.count == 1;
    if (one.condition && is_wide)
        return one.condition;
    /* Such as `w % k == 0`, which no walk of one symbol can find. */
    if (need->size <= LARGEST_PLAIN_NEED)
        return need;
    const rx_cond *all = mend_by_all(s, need, &symbols);
    return all ? all : one.condition;
}

static bool meet_need(search *s, const rx_cond *need) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (prove_shortened(conds_of(&s->known), need, s->budget))
            return true;
        const rx_cond *left = rx_shorten(&(rx_shortener){conds_of(&s->known), s->budget}, need);
        const rx_cond *remedy = is_plain(need)        ? need
                                : rx_dim_is_int(left) ? NULL
                                                      : remedy_for(s, left);
        if (!remedy || s->budget->steps <= 0 || s->known.count - s->fact_count >= MOST_CONDITIONS)
            return false;
        add_parts(s->dims->arena, &s->known, remedy);
    }
    return false;
}

/* ---- All of them ---- */

static bool all_follow(const search *s, rx_conds known) {
    for (size_t i = 0; i < s->needs.count; i++)
        if (!prove_shortened(known, s->needs.items[i], s->budget))
            return false;
    return true;
}

/* Evaluation spares the prover the conditions that are plainly needed. */
static bool is_needless(search *s, const rx_cond *condition) {
    if (rx_prove(conds_of(&s->known), condition, s->budget))
        return true;
    if (rx_dim_is_listed(&s->needs, condition) || !move_to(s, rx_cond_not(condition)))
        return false;
    for (size_t i = 0; i < s->needs.count; i++) {
        int64_t holds;
        if (!rx_dim_try_evaluate(s->needs.items[i], s->point, &holds) || !holds)
            return false;
    }
    return all_follow(s, conds_of(&s->known));
}

static void drop_needless(search *s) {
    for (size_t left = s->known.count - s->fact_count; left > 0; left--) {
        const rx_cond *oldest = s->known.items[s->fact_count];
        s->known.count--;
        for (size_t i = s->fact_count; i < s->known.count; i++)
            s->known.items[i] = s->known.items[i + 1];
        if (!is_needless(s, oldest))
            s->known.items[s->known.count++] = oldest;
    }
}

/* The plain needs go first, and then those of one symbol, which often settle the others. */
static int turn_of(const search *s, const rx_cond *need) {
    return is_plain(need) ? 0 : symbols_of(s, need).count == 1 ? 1 : 2;
}

bool rx_suggest_conditions(rx_dims *dims, rx_conds facts, rx_conds needs, rx_budget *budget,
                           rx_dim_list *out) {
    search s = {dims, budget};
    *out = (rx_dim_list){0};
    for (size_t i = 0; i < needs.count; i++)
        add_parts(dims->arena, &s.needs, needs.items[i]);
    if (s.needs.count == 0 || (s.needs.count == 1 && is_plain(s.needs.items[0]))) {
        *out = s.needs;
        return true;
    }
    for (size_t i = 0; i < facts.count; i++)
        RX_PUSH(dims->arena, &s.known, facts.items[i]);
    s.fact_count = s.known.count;
    s.point = RX_NEW_ARRAY(dims->arena, int64_t, dims->symbol_count);
    for (int turn = 0; turn <= 2; turn++)
        for (size_t i = 0; i < s.needs.count; i++)
            if (turn_of(&s, s.needs.items[i]) == turn && !meet_need(&s, s.needs.items[i]))
                return false;
    /* Conditions that contradict each other would prove anything. */
    for (size_t i = s.fact_count; i < s.known.count; i++)
        if (!move_to(&s, s.known.items[i]))
            return false;
    drop_needless(&s);
    *out = (rx_dim_list){s.known.items + s.fact_count, s.known.count - s.fact_count};
    return true;
}
