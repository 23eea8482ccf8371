/* Refutation. Equations are solved and substituted, divisions become a quotient and a remainder,
 * and the rest is split into cases, until linear arithmetic finds each case contradictory. Every
 * step keeps all the solutions, so a refutation is sound. The work is done in a table of its own.
 */
#include <inttypes.h>

#include "dim/prover/inequalities.h"
#include "dim/terms.h"

#define DEEPEST_CASE 160
/* Up to this divisor, each remainder of a symbol inside a product is tried in turn. */
#define MOST_REMAINDERS 16

typedef struct refuter {
    rx_arena arena;
    rx_dims dims;
    rx_budget budget;
    rx_conds given;
    int depth;
    bool refuted;
} refuter;

static bool refute(refuter *r, rx_conds conditions);

/* Building a condition anew takes time by its size. */
static void spend_on(refuter *r, const rx_cond *built) {
    r->budget.steps -= (int64_t)built->size / 4;
}

/* `first`, then the conditions with `part` replaced by `value`; `part` may be NULL. */
static bool refute_with(refuter *r, rx_conds conditions, const rx_cond *first, const rx_dim *part,
                        const rx_dim *value) {
    const rx_cond **items = RX_NEW_ARRAY(&r->arena, const rx_cond *, conditions.count + 1);
    items[0] = first;
    for (size_t i = 0; i < conditions.count; i++) {
        items[i + 1] =
            part ? rx_dim_replace(conditions.items[i], part, value) : conditions.items[i];
        if (items[i + 1] != conditions.items[i])
            spend_on(r, items[i + 1]);
    }
    return refute(r, (rx_conds){items, conditions.count + 1});
}

static bool refute_assuming(refuter *r, rx_conds conditions, const rx_cond *condition) {
    return refute_with(r, conditions, condition, NULL, NULL);
}

static bool refute_substituted(refuter *r, rx_conds conditions, const rx_dim *symbol,
                               const rx_dim *value) {
    bool is_signed = symbol->flags & RX_SYMBOL_SIGNED;
    return refute_with(r, conditions,
                       is_signed ? rx_dim_int(&r->dims, 1) : rx_cond_at_least(value, 0), symbol,
                       value);
}

/* Lists the operands of each `and`. False if a condition is plainly false. */
static bool flatten(refuter *r, rx_conds conditions, rx_dim_list *out) {
    for (size_t i = 0; i < conditions.count; i++) {
        const rx_cond *condition = conditions.items[i];
        if (rx_cond_is_false(condition))
            return false;
        if (condition->kind == RX_COND_AND)
            flatten(r, (rx_conds){condition->operands, condition->count}, out);
        else if (!rx_cond_is_true(condition))
            RX_PUSH(&r->arena, out, condition);
    }
    return true;
}

/* A symbol that an equation gives as a function of the others, or NULL. */
static const rx_dim *solve_an_equation(rx_conds conditions, const rx_dim **out_value) {
    for (size_t i = 0; i < conditions.count; i++) {
        const rx_dim *zero = conditions.items[i]->operands[0];
        for (size_t k = 0; conditions.items[i]->kind == RX_COND_EQ && k < rx_term_count(zero);
             k++) {
            rx_term term = rx_term_at(zero, k);
            if (term.monomial->kind != RX_DIM_SYMBOL ||
                (term.coefficient != 1 && term.coefficient != -1))
                continue;
            *out_value = rx_dim_sub(term.monomial, rx_dim_mul_int(zero, term.coefficient));
            if (!rx_dim_contains(*out_value, term.monomial))
                return term.monomial;
        }
    }
    return NULL;
}

static bool is_division(const rx_dim *dim) {
    return dim->kind == RX_DIM_FLOOR_DIV || dim->kind == RX_DIM_MOD;
}

static bool is_choice(const rx_dim *dim) {
    return dim->kind == RX_DIM_MIN || dim->kind == RX_DIM_MAX || dim->kind == RX_DIM_SELECT;
}

static bool is_remainder_by_int(const rx_dim *dim) {
    return dim->kind == RX_DIM_MOD && rx_dim_is_int(dim->operands[1]);
}

static bool is_product(const rx_dim *dim) {
    return dim->kind == RX_DIM_PRODUCT;
}

static const rx_dim *outermost(const rx_dim *dim, bool (*wanted)(const rx_dim *)) {
    const rx_dim *found = wanted(dim) ? dim : NULL;
    for (size_t i = 0; !found && i < dim->count; i++)
        found = outermost(dim->operands[i], wanted);
    return found;
}

/* A part that is `wanted`, of a condition of that kind; RX_DIM_INT stands for any kind. */
static const rx_dim *find_part(rx_conds conditions, rx_dim_kind kind,
                               bool (*wanted)(const rx_dim *)) {
    const rx_dim *found = NULL;
    for (size_t i = 0; !found && i < conditions.count; i++)
        if (kind == RX_DIM_INT || conditions.items[i]->kind == kind)
            found = outermost(conditions.items[i], wanted);
    return found;
}

static bool refute_each_remainder(refuter *r, rx_conds conditions, const rx_dim *symbol,
                                  int64_t divisor) {
    const rx_dim *multiple = rx_dim_mul_int(rx_dim_fresh(&r->dims, symbol->flags), divisor);
    bool refuted = true;
    for (int64_t remainder = 0; refuted && remainder < divisor; remainder++)
        refuted = refute_substituted(r, conditions, symbol, rx_dim_add_int(multiple, remainder));
    return refuted;
}

/* x = d * quotient + remainder, where the remainder lies from 0 toward d. `sign` is that of d. */
static bool refute_with_quotient(refuter *r, rx_conds conditions, const rx_dim *division,
                                 int sign) {
    const rx_dim *x = division->operands[0], *divisor = division->operands[1];
    const rx_dim *magnitude = rx_dim_mul_int(divisor, sign);
    const rx_cond *facts = rx_cond_at_least(magnitude, 1);
    if (rx_cond_is_false(facts))
        return true;
    const rx_dim *quotient =
        rx_dim_fresh(&r->dims, sign > 0 && x->range.low >= 0 ? 0 : RX_SYMBOL_SIGNED);
    const rx_dim *distance = rx_dim_fresh(&r->dims, 0), *remainder = rx_dim_mul_int(distance, sign);
    facts = rx_cond_and(facts, rx_cond_lt(distance, magnitude));
    facts = rx_cond_and(facts, rx_cond_eq(x, rx_dim_add(rx_dim_mul(divisor, quotient), remainder)));

    const rx_dim *floored = rx_dim_compound(RX_DIM_FLOOR_DIV, division->operands, 2);
    const rx_cond **items = RX_NEW_ARRAY(&r->arena, const rx_cond *, conditions.count);
    for (size_t i = 0; i < conditions.count; i++)
        items[i] = rx_dim_replace(conditions.items[i], floored, quotient);
    return refute_with(r, (rx_conds){items, conditions.count}, facts,
                       rx_dim_compound(RX_DIM_MOD, division->operands, 2), remainder);
}

/* A division by zero may stand in a choice that is not taken, so there it could be anything. */
static bool refute_zero_divisor(refuter *r, rx_conds conditions, const rx_dim *division) {
    const rx_cond *is_zero = rx_cond_eq_int(division->operands[1], 0);
    rx_dim_list all = {0};
    if (!flatten(r, (rx_conds){&is_zero, 1}, &all))
        return true;
    flatten(r, conditions, &all);
    return rx_inequalities_conflict((rx_conds){all.items, all.count}, &r->budget) ||
           refute_with(r, conditions, is_zero, division, rx_dim_fresh(&r->dims, RX_SYMBOL_SIGNED));
}

static bool refute_division(refuter *r, rx_conds conditions, const rx_dim *division) {
    const rx_dim *divisor = division->operands[1],
                 *product = outermost(division->operands[0], is_product);
    if (product && product->operands[0]->kind == RX_DIM_SYMBOL && is_remainder_by_int(division) &&
        divisor->value <= MOST_REMAINDERS && !outermost(division->operands[0], is_division))
        return refute_each_remainder(r, conditions, product->operands[0], divisor->value);
    return refute_with_quotient(r, conditions, division, 1) &&
           refute_with_quotient(r, conditions, division, -1) &&
           refute_zero_divisor(r, conditions, division);
}

static bool refute_choice(refuter *r, rx_conds conditions, const rx_dim *choice) {
    const rx_dim *const *operands = choice->operands;
    if (choice->kind == RX_DIM_SELECT)
        return refute_with(r, conditions, operands[0], choice, operands[1]) &&
               refute_with(r, conditions, rx_cond_not(operands[0]), choice, operands[2]);
    bool refuted = true;
    for (size_t i = 0; refuted && i < choice->count; i++) {
        const rx_cond *wins = rx_dim_int(&r->dims, 1);
        for (size_t k = 0; k < choice->count; k++)
            wins = rx_cond_and(wins, choice->kind == RX_DIM_MIN
                                         ? rx_cond_le(operands[i], operands[k])
                                         : rx_cond_le(operands[k], operands[i]));
        refuted = refute_with(r, conditions, wins, choice, operands[i]);
    }
    return refuted;
}

/* `alternatives` is an `or`, or a `!=`, which is "above or below". */
static bool refute_alternatives(refuter *r, rx_conds conditions, const rx_cond *alternatives) {
    const rx_dim *yes = rx_dim_int(&r->dims, 1), *first = alternatives->operands[0];
    bool is_or = alternatives->kind == RX_COND_OR, refuted = true;
    for (size_t i = 0; refuted && i < (is_or ? alternatives->count : 2); i++)
        refuted = refute_with(r, conditions,
                              is_or ? alternatives->operands[i]
                                    : rx_cond_at_least(rx_dim_mul_int(first, i ? -1 : 1), 1),
                              alternatives, yes);
    return refuted;
}

static const rx_cond *find_kind(rx_conds conditions, rx_dim_kind kind) {
    for (size_t i = 0; i < conditions.count; i++)
        if (conditions.items[i]->kind == kind)
            return conditions.items[i];
    return NULL;
}

/* Halves the range of the symbol that has the fewest values. */
static bool refute_by_halves(refuter *r, rx_conds conditions) {
    rx_dim_list symbols = {0};
    for (size_t i = 0; i < conditions.count; i++)
        rx_dim_collect_symbols(conditions.items[i], &r->arena, &symbols);
    const rx_dim *best = NULL;
    int64_t low = 0, least_width = INT64_MAX / 2, width;
    for (size_t i = 0; i < symbols.count; i++) {
        rx_interval range = rx_stated_range(conditions, symbols.items[i]);
        if (range.low != INT64_MIN && range.high != INT64_MAX &&
            !__builtin_sub_overflow(range.high, range.low, &width) && width < least_width) {
            best = symbols.items[i];
            low = range.low;
            least_width = width;
        }
    }
    if (!best || least_width <= 0)
        return best && refute_substituted(r, conditions, best, rx_dim_int(&r->dims, low));
    const rx_cond *upper = rx_cond_at_least(best, low + least_width / 2 + 1);
    return refute_assuming(r, conditions, rx_cond_not(upper)) &&
           refute_assuming(r, conditions, upper);
}

/* A linear equation without a coefficient of 1. As in Euclid's algorithm, a new symbol takes in the
 * whole multiples of the smallest coefficient, which leaves smaller ones. */
static bool refute_by_euclid(refuter *r, rx_conds conditions, const rx_dim *zero) {
    rx_term least = rx_term_at(zero, 0);
    for (size_t i = 1; i < rx_term_count(zero); i++)
        if (imaxabs(rx_term_at(zero, i).coefficient) < imaxabs(least.coefficient))
            least = rx_term_at(zero, i);
    const rx_dim *value = rx_dim_fresh(&r->dims, RX_SYMBOL_SIGNED);
    for (size_t i = 0; i < rx_term_count(zero); i++) {
        rx_term term = rx_term_at(zero, i);
        if (term.monomial != least.monomial)
            value = rx_dim_sub(value,
                               rx_dim_mul_int(term.monomial, term.coefficient / least.coefficient));
    }
    return refute_substituted(r, conditions, least.monomial, value);
}

static bool refute_cases(refuter *r, rx_conds conditions) {
    /* Divisibility goes first: once h is 32 * q, its other divisions simplify by themselves. */
    const rx_dim *part = find_part(conditions, RX_COND_EQ, is_remainder_by_int);
    if (part)
        return refute_division(r, conditions, part);
    if (rx_inequalities_conflict(conditions, &r->budget))
        return true;
    if ((part = find_kind(conditions, RX_COND_OR)))
        return refute_alternatives(r, conditions, part);
    if ((part = find_part(conditions, RX_DIM_INT, is_choice)))
        return refute_choice(r, conditions, part);
    if ((part = find_part(conditions, RX_DIM_INT, is_division)))
        return refute_division(r, conditions, part);
    for (size_t i = 0; i < conditions.count; i++)
        if (conditions.items[i]->kind == RX_COND_EQ && !outermost(conditions.items[i], is_product))
            return refute_by_euclid(r, conditions, conditions.items[i]->operands[0]);
    if ((part = find_kind(conditions, RX_COND_NE)))
        return refute_alternatives(r, conditions, part);
    return refute_by_halves(r, conditions);
}

static bool refute(refuter *r, rx_conds conditions) {
    rx_dim_list flat = {0};
    if (!flatten(r, conditions, &flat))
        return true;
    r->budget.steps -= (int64_t)flat.count + 1;
    if (flat.count == 0 || r->budget.steps <= 0 || r->depth == DEEPEST_CASE)
        return false;
    conditions = (rx_conds){flat.items, flat.count};
    r->depth++;
    const rx_dim *value = NULL, *symbol = solve_an_equation(conditions, &value);
    /* A value may make a divisor 0, which loses the proof, so a plain conflict is looked for first.
     */
    bool refuted = symbol && find_part(conditions, RX_DIM_INT, is_division) &&
                   rx_inequalities_conflict(conditions, &r->budget);
    if (!refuted)
        refuted =
            symbol ? refute_substituted(r, conditions, symbol, value) : refute_cases(r, conditions);
    r->depth--;
    return refuted;
}

static void refute_given(void *argument) {
    refuter *r = argument;
    const rx_cond **copies = RX_NEW_ARRAY(&r->arena, const rx_cond *, r->given.count);
    for (size_t i = 0; i < r->given.count; i++) {
        copies[i] = rx_dim_copy_to(&r->dims, r->given.items[i]);
        spend_on(r, copies[i]);
    }
    r->refuted = refute(r, (rx_conds){copies, r->given.count});
}

bool rx_refute(rx_conds conditions, rx_budget *budget) {
    int64_t allowed = budget->steps < RX_MAX_PROOF_STEPS ? budget->steps : RX_MAX_PROOF_STEPS;
    if (allowed <= 0)
        return false;
    refuter r = {.budget = {allowed}, .given = conditions};
    r.dims.arena = &r.arena;
    /* An overflow, or a dimension that grows too large, only loses the proof. */
    rx_failure failure;
    bool finished = rx_guard(refute_given, &r, &failure);
    rx_arena_free(&r.arena);
    budget->steps -= allowed - r.budget.steps;
    if (!finished && failure.code == RX_CODE_OUT_OF_MEMORY)
        rx_rethrow(&failure);
    return r.refuted;
}
