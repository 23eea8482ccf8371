/* Addition, multiplication and exact division. */
#include "dim/terms.h"

/* Real quotients have a few terms. */
#define MOST_QUOTIENT_TERMS 64
#define HIGHEST_DEGREE 64

/* A sum being collected, sorted by monomial. */
typedef struct polynomial {
    int64_t constant;
    size_t count;
    const rx_dim *monomials[RX_MAX_TERMS];
    int64_t coefficients[RX_MAX_TERMS];
} polynomial;

/* The checked operations, which are called only to throw. */
static inline int64_t plus(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? rx_checked_add(a, b) : sum;
}

static inline int64_t times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? rx_checked_mul(a, b) : product;
}

static void clear(polynomial *sum) {
    sum->constant = 0;
    sum->count = 0;
}

/* `monomial` may be the integer 1. */
static void add_term(polynomial *sum, int64_t coefficient, const rx_dim *monomial) {
    if (rx_dim_is_int(monomial)) {
        sum->constant = plus(sum->constant, coefficient);
        return;
    }
    size_t at = sum->count;
    while (at > 0 && sum->monomials[at - 1]->id > monomial->id)
        at--;
    if (at > 0 && sum->monomials[at - 1] == monomial) {
        sum->coefficients[at - 1] = plus(sum->coefficients[at - 1], coefficient);
        return;
    }
    if (sum->count == RX_MAX_TERMS)
        rx_throw_dim_too_large();
    for (size_t i = sum->count++; i > at; i--) {
        sum->monomials[i] = sum->monomials[i - 1];
        sum->coefficients[i] = sum->coefficients[i - 1];
    }
    sum->monomials[at] = monomial;
    sum->coefficients[at] = coefficient;
}

static const rx_dim *finish(rx_dims *dims, polynomial *sum) {
    size_t kept = 0;
    for (size_t i = 0; i < sum->count; i++) {
        /* Refusing the one value without a negative lets every rule negate freely. */
        (void)times(sum->coefficients[i], -1);
        sum->monomials[kept] = sum->monomials[i];
        sum->coefficients[kept] = sum->coefficients[i];
        kept += sum->coefficients[i] != 0;
    }
    if (kept == 0)
        return rx_dim_int(dims, sum->constant);
    if (kept == 1 && sum->constant == 0 && sum->coefficients[0] == 1)
        return sum->monomials[0];
    return rx_dim_intern(dims, (rx_dim){.kind = RX_DIM_SUM,
                                        .value = sum->constant,
                                        .count = kept,
                                        .operands = sum->monomials,
                                        .coefficients = sum->coefficients});
}

static const rx_dim *monomial_of(rx_dims *dims, const rx_dim *const *factors, size_t count) {
    if (count <= 1)
        return count ? factors[0] : rx_dim_int(dims, 1);
    return rx_dim_compound(RX_DIM_PRODUCT, factors, count);
}

static const rx_dim *multiply_monomials(const rx_dim *a, const rx_dim *b) {
    if (rx_dim_is_int(a) || rx_dim_is_int(b))
        return rx_dim_is_int(a) ? b : a;
    const rx_dim *factors[HIGHEST_DEGREE];
    size_t count = 0;
    if (rx_factor_count(a) + rx_factor_count(b) > HIGHEST_DEGREE)
        rx_throw_dim_too_large();
    for (size_t i = 0; i < rx_factor_count(a); i++)
        rx_insert_sorted(factors, count++, rx_factor_at(a, i));
    for (size_t i = 0; i < rx_factor_count(b); i++)
        rx_insert_sorted(factors, count++, rx_factor_at(b, i));
    return monomial_of(a->table, factors, count);
}

/* sum += factor * dim */
static void add_multiple(polynomial *sum, rx_term factor, const rx_dim *dim) {
    if (factor.coefficient == 0)
        return;
    for (size_t i = 0; i < rx_term_count(dim); i++) {
        rx_term term = rx_term_at(dim, i);
        add_term(sum, times(factor.coefficient, term.coefficient),
                 multiply_monomials(factor.monomial, term.monomial));
    }
    if (rx_constant_term(dim) != 0)
        add_term(sum, times(factor.coefficient, rx_constant_term(dim)), factor.monomial);
}

static inline void append_term(polynomial *sum, int64_t coefficient, const rx_dim *monomial) {
    if (sum->count == RX_MAX_TERMS)
        rx_throw_dim_too_large();
    sum->monomials[sum->count] = monomial;
    sum->coefficients[sum->count++] = coefficient;
}

/* sum = a + scale * b. The terms of both are in order already. */
static void merge(polynomial *sum, const rx_dim *a, int64_t scale, const rx_dim *b) {
    size_t next = 0, a_count = rx_term_count(a), b_count = scale ? rx_term_count(b) : 0;
    sum->constant = plus(rx_constant_term(a), times(scale, rx_constant_term(b)));
    sum->count = 0;
    for (size_t i = 0; i < b_count; i++) {
        rx_term added = rx_term_at(b, i);
        added.coefficient = times(scale, added.coefficient);
        for (; next < a_count && rx_term_at(a, next).monomial->id < added.monomial->id; next++)
            append_term(sum, rx_term_at(a, next).coefficient, rx_term_at(a, next).monomial);
        if (next < a_count && rx_term_at(a, next).monomial == added.monomial)
            added.coefficient = plus(rx_term_at(a, next++).coefficient, added.coefficient);
        append_term(sum, added.coefficient, added.monomial);
    }
    for (; next < a_count; next++)
        append_term(sum, rx_term_at(a, next).coefficient, rx_term_at(a, next).monomial);
}

const rx_dim *rx_dim_add_times(const rx_dim *a, int64_t scale, const rx_dim *b) {
    if (rx_dim_is_int(a) && rx_dim_is_int(b))
        return rx_dim_int(a->table, plus(a->value, times(scale, b->value)));
    polynomial sum;
    merge(&sum, a, scale, b);
    return finish(a->table, &sum);
}

size_t rx_terms_of_difference(const rx_dim *a, const rx_dim *b, rx_term *out_terms) {
    polynomial sum;
    merge(&sum, a, -1, b);
    for (size_t i = 0; i < sum.count; i++)
        out_terms[i] = (rx_term){sum.coefficients[i], sum.monomials[i]};
    return sum.count;
}

/* Whether `padding` is (-x) % c, which takes `x` up to a multiple of c. */
static bool pads(const rx_dim *padding, const rx_dim *x) {
    return padding->kind == RX_DIM_MOD && rx_dim_is_int(padding->operands[1]) &&
           !rx_dim_is_int(x) && rx_term_at(padding->operands[0], 0).coefficient < 0 &&
           rx_dim_is(rx_dim_mod(rx_dim_add_times(x, 1, padding->operands[0]), padding->operands[1]),
                     0);
}

/* As a multiple, a padded extent cancels when it is divided into windows. */
static const rx_dim *rounded_up(const rx_dim *x, const rx_dim *step) {
    return rx_dim_mul_int(rx_dim_ceil_div(x, step), step->value);
}

const rx_dim *rx_dim_add(const rx_dim *a, const rx_dim *b) {
    if (pads(b, a))
        return rounded_up(a, b->operands[1]);
    return pads(a, b) ? rounded_up(b, a->operands[1]) : rx_dim_add_times(a, 1, b);
}

const rx_dim *rx_dim_sub(const rx_dim *a, const rx_dim *b) {
    return a == b ? rx_dim_int(a->table, 0) : rx_dim_add_times(a, -1, b);
}

const rx_dim *rx_dim_add_int(const rx_dim *a, int64_t b) {
    return b == 0 ? a : rx_dim_add_times(a, b, rx_dim_int(a->table, 1));
}

const rx_dim *rx_dim_mul_int(const rx_dim *a, int64_t b) {
    return b == 1 ? a : rx_dim_add_times(rx_dim_int(a->table, 0), b, a);
}

const rx_dim *rx_dim_mul(const rx_dim *a, const rx_dim *b) {
    if (rx_dim_is_int(a) || rx_dim_is_int(b))
        return rx_dim_is_int(a) ? rx_dim_mul_int(b, a->value) : rx_dim_mul_int(a, b->value);
    if (rx_term_count(a) * rx_term_count(b) > RX_MAX_DIM_SIZE)
        rx_throw_dim_too_large();
    polynomial product;
    clear(&product);
    for (size_t i = 0; i < rx_term_count(a); i++)
        add_multiple(&product, rx_term_at(a, i), b);
    add_multiple(&product, (rx_term){rx_constant_term(a), rx_dim_int(a->table, 1)}, b);
    return finish(a->table, &product);
}

const rx_dim *rx_dim_product(rx_dims *dims, const rx_dim *const *factors, size_t count) {
    const rx_dim *product = rx_dim_int(dims, 1);
    for (size_t i = 0; i < count; i++)
        product = rx_dim_mul(product, factors[i]);
    return product;
}

const rx_dim *rx_replace_term(const rx_dim *dim, size_t index, const rx_dim *value) {
    rx_term term = rx_term_at(dim, index);
    return rx_dim_add_times(rx_dim_add_times(dim, -term.coefficient, term.monomial),
                            term.coefficient, value);
}

int64_t rx_coefficient_gcd(const rx_dim *dim, int64_t seed) {
    int64_t divisor = seed < 0 ? times(seed, -1) : seed;
    for (size_t i = 0; i < rx_term_count(dim); i++) {
        int64_t other = rx_term_at(dim, i).coefficient;
        for (other = other < 0 ? -other : other; other != 0;) {
            int64_t remainder = divisor % other;
            divisor = other;
            other = remainder;
        }
    }
    return divisor;
}

const rx_dim *rx_scale_down(const rx_dim *dim, int64_t divisor) {
    if (divisor == 1)
        return dim;
    polynomial sum;
    clear(&sum);
    sum.constant = rx_floor_div(rx_constant_term(dim), divisor);
    for (size_t i = 0; i < rx_term_count(dim); i++)
        add_term(&sum, rx_term_at(dim, i).coefficient / divisor, rx_term_at(dim, i).monomial);
    return finish(dim->table, &sum);
}

/* By degree, then factor by factor: an order that multiplication preserves. */
static bool outranks(const rx_dim *a, const rx_dim *b) {
    if (rx_factor_count(a) != rx_factor_count(b))
        return rx_factor_count(a) > rx_factor_count(b);
    for (size_t i = 0; i < rx_factor_count(a); i++)
        if (rx_factor_at(a, i) != rx_factor_at(b, i))
            return rx_factor_at(a, i)->id < rx_factor_at(b, i)->id;
    return false;
}

static rx_term leading_term(const rx_dim *dim) {
    rx_term leader = {rx_constant_term(dim), rx_dim_int(dim->table, 1)};
    for (size_t i = 0; i < rx_term_count(dim); i++)
        if (outranks(rx_term_at(dim, i).monomial, leader.monomial))
            leader = rx_term_at(dim, i);
    return leader;
}

static const rx_dim *divide_terms(rx_term a, rx_term b) {
    const rx_dim *left[HIGHEST_DEGREE];
    size_t left_count = 0, cancelled = 0;
    for (size_t i = 0; i < rx_factor_count(a.monomial); i++) {
        const rx_dim *factor = rx_factor_at(a.monomial, i);
        if (cancelled < rx_factor_count(b.monomial) &&
            factor == rx_factor_at(b.monomial, cancelled))
            cancelled++;
        else
            left[left_count++] = factor;
    }
    if (cancelled < rx_factor_count(b.monomial) || a.coefficient == INT64_MIN ||
        a.coefficient % b.coefficient != 0)
        return NULL;
    return rx_dim_mul_int(monomial_of(a.monomial->table, left, left_count),
                          a.coefficient / b.coefficient);
}

const rx_dim *rx_exact_quotient(const rx_dim *a, const rx_dim *b) {
    rx_term divisor = leading_term(b);
    const rx_dim *quotient = rx_dim_int(a->table, 0);
    for (int round = 0; round < MOST_QUOTIENT_TERMS && divisor.coefficient != 0; round++) {
        if (rx_dim_is(a, 0))
            return quotient;
        const rx_dim *term = divide_terms(leading_term(a), divisor);
        if (!term)
            return NULL;
        quotient = rx_dim_add(quotient, term);
        a = rx_dim_sub(a, rx_dim_mul(term, b));
    }
    return NULL;
}
