/* Comparisons, brought to the form that a person would write: `n <= 512`, `h % 32 == 0`. */
#include "dim/terms.h"

static const rx_cond *at_least_zero(const rx_dim *dim);
static const rx_cond *equals_zero(const rx_dim *dim);

static const rx_cond *truth(const rx_dim *any, bool holds) {
    return rx_dim_int(any->table, holds);
}

static const rx_dim *negated(const rx_dim *dim) {
    return rx_dim_mul_int(dim, -1);
}

static bool is_extreme(const rx_dim *dim) {
    return dim->kind == RX_DIM_MIN || dim->kind == RX_DIM_MAX;
}

static bool chooses_ints(const rx_dim *dim) {
    return dim->kind == RX_DIM_SELECT && rx_dim_is_int(dim->operands[1]) &&
           rx_dim_is_int(dim->operands[2]);
}

/* Finds the one term of a small dimension that is `wanted`. Several would multiply the cases. */
static bool find_only_term(const rx_dim *dim, bool (*wanted)(const rx_dim *), size_t *out_index) {
    size_t found = 0;
    for (size_t i = 0; i < rx_term_count(dim); i++) {
        if (wanted(rx_term_at(dim, i).monomial)) {
            *out_index = i;
            found++;
        }
    }
    return found == 1 && dim->size <= RX_SMALL_DIM;
}

static const rx_cond *test_both_choices(const rx_dim *dim, size_t index,
                                        const rx_cond *(*test)(const rx_dim *)) {
    const rx_dim *const *choice = rx_term_at(dim, index).monomial->operands;
    const rx_cond *then = test(rx_replace_term(dim, index, choice[1]));
    const rx_cond *otherwise = test(rx_replace_term(dim, index, choice[2]));
    then = rx_cond_and(choice[0], then);
    return rx_cond_or(then, rx_cond_and(rx_cond_not(choice[0]), otherwise));
}

/* min(a, b) >= t where both are; max(a, b) >= t where either is. */
static const rx_cond *extreme_at_least_zero(const rx_dim *dim, size_t index) {
    rx_term term = rx_term_at(dim, index);
    bool every = (term.monomial->kind == RX_DIM_MIN) == (term.coefficient > 0);
    const rx_cond *result = truth(dim, every);
    for (size_t i = 0; i < term.monomial->count; i++) {
        const rx_cond *one = at_least_zero(rx_replace_term(dim, index, term.monomial->operands[i]));
        result = every ? rx_cond_and(result, one) : rx_cond_or(result, one);
    }
    return result;
}

/* x // c >= t is x >= t * c, and x // c <= t is x <= t * c + c - 1. NULL for any other form. */
static const rx_cond *quotient_at_least_zero(const rx_dim *dim) {
    rx_term term = rx_term_at(dim, 0);
    const rx_dim *quotient = term.monomial;
    int64_t offset;
    if (rx_term_count(dim) != 1 || quotient->kind != RX_DIM_FLOOR_DIV ||
        !rx_dim_is_int(quotient->operands[1]) ||
        __builtin_mul_overflow(rx_constant_term(dim), quotient->operands[1]->value, &offset))
        return NULL;
    const rx_dim *scaled =
        rx_dim_add_int(rx_dim_mul_int(quotient->operands[0], term.coefficient), offset);
    int64_t slack = term.coefficient > 0 ? 0 : quotient->operands[1]->value - 1;
    return at_least_zero(rx_dim_add_int(scaled, slack));
}

static const rx_cond *at_least_zero(const rx_dim *dim) {
    if (rx_is_nonnegative(dim))
        return truth(dim, true);
    if (rx_is_at_most(dim, rx_dim_int(dim->table, -1)))
        return truth(dim, false);
    dim = rx_scale_down(dim, rx_coefficient_gcd(dim, 0));
    size_t index;
    if (find_only_term(dim, is_extreme, &index))
        return extreme_at_least_zero(dim, index);
    if (find_only_term(dim, chooses_ints, &index))
        return test_both_choices(dim, index, at_least_zero);
    const rx_cond *plain = quotient_at_least_zero(dim);
    return plain ? plain : rx_dim_compound(RX_COND_GE, &dim, 1);
}

/* Writes c * (x // c) as x - x % c wherever that makes the whole no larger. */
static const rx_dim *with_remainders(const rx_dim *dim) {
    for (size_t i = 0; i < rx_term_count(dim) && dim->size <= RX_SMALL_DIM; i++) {
        rx_term term = rx_term_at(dim, i);
        const rx_dim *quotient = term.monomial;
        if (quotient->kind != RX_DIM_FLOOR_DIV || !rx_dim_is_int(quotient->operands[1]) ||
            term.coefficient % quotient->operands[1]->value != 0)
            continue;
        const rx_dim *x = quotient->operands[0], *divisor = quotient->operands[1];
        const rx_dim *rounded = rx_dim_sub(x, rx_dim_mod(x, divisor));
        const rx_dim *rest = rx_replace_term(dim, i, rx_dim_int(dim->table, 0));
        const rx_dim *other =
            rx_dim_add(rest, rx_dim_mul_int(rounded, term.coefficient / divisor->value));
        if (other->size < dim->size)
            return with_remainders(other);
    }
    return dim;
}

/* A product is 0 where a factor is. NULL if no factor is common to all the terms. */
static const rx_cond *some_factor_is_zero(const rx_dim *dim) {
    const rx_dim *monomial = rx_term_at(dim, 0).monomial;
    for (size_t i = 0; i < rx_factor_count(monomial) && rx_constant_term(dim) == 0; i++) {
        const rx_dim *factor = rx_factor_at(monomial, i);
        const rx_dim *rest = rx_exact_quotient(dim, factor);
        if (rest && !rx_dim_is_int(rest)) {
            const rx_cond *first = equals_zero(factor);
            return rx_cond_or(first, equals_zero(rest));
        }
    }
    return NULL;
}

/* Drops a min or max from an equation where that leaves it as short. NULL otherwise. */
static const rx_cond *extreme_equals_zero(const rx_dim *dim, size_t index) {
    if (rx_is_nonnegative(dim))
        return at_least_zero(negated(dim));
    if (rx_is_nonnegative(negated(dim)))
        return at_least_zero(dim);
    /* min(x, 512) == 3 needs x == 3, because the other operand is too large to matter. */
    rx_term term = rx_term_at(dim, index);
    int64_t sign = (term.monomial->kind == RX_DIM_MIN) == (term.coefficient > 0) ? 1 : -1;
    for (size_t i = 0; i < 2 && term.monomial->count == 2; i++) {
        const rx_dim *with_one = rx_replace_term(dim, index, term.monomial->operands[i]);
        if (rx_dim_mul_int(with_one, sign)->range.low > 0)
            return equals_zero(rx_replace_term(dim, index, term.monomial->operands[1 - i]));
    }
    return NULL;
}

static const rx_cond *equals_zero(const rx_dim *dim) {
    dim = with_remainders(dim);
    if (rx_dim_is_int(dim) || dim->range.low > 0 || dim->range.high < 0)
        return truth(dim, rx_dim_is(dim, 0));
    int64_t common = rx_coefficient_gcd(dim, 0);
    if (rx_constant_term(dim) % common != 0)
        return truth(dim, false);
    dim = rx_scale_down(rx_term_at(dim, 0).coefficient < 0 ? negated(dim) : dim, common);

    size_t index;
    if (find_only_term(dim, chooses_ints, &index))
        return test_both_choices(dim, index, equals_zero);
    const rx_cond *simpler = some_factor_is_zero(dim);
    if (!simpler && find_only_term(dim, is_extreme, &index))
        simpler = extreme_equals_zero(dim, index);
    return simpler ? simpler : rx_dim_compound(RX_COND_EQ, &dim, 1);
}

const rx_cond *rx_cond_eq(const rx_dim *a, const rx_dim *b) {
    if (a == b || (rx_dim_is_int(a) && rx_dim_is_int(b)))
        return truth(a, a == b);
    return equals_zero(rx_dim_sub(a, b));
}

const rx_cond *rx_cond_ne(const rx_dim *a, const rx_dim *b) {
    return rx_cond_not(rx_cond_eq(a, b));
}

const rx_cond *rx_cond_le(const rx_dim *a, const rx_dim *b) {
    if (rx_dim_is_int(a) && rx_dim_is_int(b))
        return truth(a, a->value <= b->value);
    return at_least_zero(rx_dim_sub(b, a));
}

const rx_cond *rx_cond_lt(const rx_dim *a, const rx_dim *b) {
    if (rx_dim_is_int(a) && rx_dim_is_int(b))
        return truth(a, a->value < b->value);
    return at_least_zero(rx_dim_add_int(rx_dim_sub(b, a), -1));
}

const rx_cond *rx_cond_eq_int(const rx_dim *a, int64_t b) {
    return rx_cond_eq(a, rx_dim_int(a->table, b));
}

const rx_cond *rx_cond_at_least(const rx_dim *a, int64_t b) {
    return rx_cond_le(rx_dim_int(a->table, b), a);
}
