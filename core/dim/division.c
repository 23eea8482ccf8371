/* Floor division and modulo. */
#include "dim/terms.h"

static const rx_dim *opaque(rx_dim_kind kind, const rx_dim *a, const rx_dim *b) {
    return rx_dim_compound(kind, (const rx_dim *[]){a, b}, 2);
}

static void check_divisor(const rx_dim *divisor) {
    if (rx_dim_is(divisor, 0))
        rx_throw(RX_CODE_DIVISION_BY_ZERO, "a dimension is divided by zero");
}

static bool divides_by_int(const rx_dim *dim, rx_dim_kind kind) {
    return dim->kind == kind && rx_dim_is_int(dim->operands[1]);
}

/* The part of `a` that is a whole multiple of `b`, over `b`. It leaves a constant in [0, b). */
static const rx_dim *whole_part(const rx_dim *a, int64_t b) {
    const rx_dim *whole = rx_dim_int(a->table, rx_floor_div(rx_constant_term(a), b));
    for (size_t i = 0; i < rx_term_count(a); i++) {
        rx_term term = rx_term_at(a, i);
        if (term.coefficient % b == 0)
            whole = rx_dim_add(whole, rx_dim_mul_int(term.monomial, term.coefficient / b));
    }
    return whole;
}

/* The quotient by `b`, if the range of `a` allows only one; otherwise NULL. */
static const rx_dim *only_quotient(const rx_dim *a, int64_t b) {
    if (a->range.low == INT64_MIN || a->range.high == INT64_MAX ||
        rx_floor_div(a->range.low, b) != rx_floor_div(a->range.high, b))
        return NULL;
    return rx_dim_int(a->table, rx_floor_div(a->range.low, b));
}

/* For an `a` without a whole part, and b > 1. */
static const rx_dim *divide_rest(const rx_dim *a, int64_t b) {
    const rx_dim *known = only_quotient(a, b);
    if (known)
        return known;
    int64_t common = rx_coefficient_gcd(a, b), merged;
    if (common > 1)
        return rx_dim_floor_div_int(rx_scale_down(a, common), b / common);

    /* (x // c + k) // b = (x + k * c) // (c * b) */
    rx_term term = rx_term_at(a, 0);
    if (rx_term_count(a) == 1 && term.coefficient == 1 &&
        divides_by_int(term.monomial, RX_DIM_FLOOR_DIV) &&
        !__builtin_mul_overflow(term.monomial->operands[1]->value, b, &merged)) {
        int64_t offset = rx_constant_term(a) * term.monomial->operands[1]->value;
        return rx_dim_floor_div_int(rx_dim_add_int(term.monomial->operands[0], offset), merged);
    }
    return opaque(RX_DIM_FLOOR_DIV, a, rx_dim_int(a->table, b));
}

const rx_dim *rx_dim_floor_div_int(const rx_dim *a, int64_t b) {
    check_divisor(rx_dim_int(a->table, b));
    if (b < 0)
        return rx_dim_floor_div_int(rx_dim_mul_int(a, -1), rx_checked_mul(b, -1));
    if (rx_dim_is_int(a))
        return rx_dim_int(a->table, rx_floor_div(a->value, b));
    if (b == 1)
        return a;
    const rx_dim *whole = whole_part(a, b);
    return rx_dim_add(whole, divide_rest(rx_dim_sub(a, rx_dim_mul_int(whole, b)), b));
}

/* A factor other than an integer that `a` and `b` share, or NULL. */
static const rx_dim *common_factor(const rx_dim *a, const rx_dim *b) {
    const rx_dim *primitive = rx_scale_down(b, rx_coefficient_gcd(b, rx_constant_term(b)));
    if (rx_exact_quotient(a, primitive) && rx_exact_quotient(b, primitive))
        return primitive;
    const rx_dim *monomial = rx_term_at(b, 0).monomial;
    for (size_t i = 0; i < rx_factor_count(monomial); i++) {
        const rx_dim *factor = rx_factor_at(monomial, i);
        if (rx_exact_quotient(a, factor) && rx_exact_quotient(b, factor))
            return factor;
    }
    return NULL;
}

static bool lies_below(const rx_dim *a, const rx_dim *b) {
    return a->range.low >= 0 && rx_is_at_most(rx_dim_add_int(a, 1), b);
}

const rx_dim *rx_dim_floor_div(const rx_dim *a, const rx_dim *b) {
    if (rx_dim_is_int(b))
        return rx_dim_floor_div_int(a, b->value);
    const rx_dim *factor = common_factor(a, b);
    if (factor)
        return rx_dim_floor_div(rx_exact_quotient(a, factor), rx_exact_quotient(b, factor));
    int64_t common = rx_coefficient_gcd(a, rx_coefficient_gcd(b, rx_constant_term(b)));
    if (common > 1 && rx_constant_term(a) % common == 0)
        return rx_dim_floor_div(rx_scale_down(a, common), rx_scale_down(b, common));
    return lies_below(a, b) ? rx_dim_int(a->table, 0) : opaque(RX_DIM_FLOOR_DIV, a, b);
}

const rx_dim *rx_dim_ceil_div(const rx_dim *a, const rx_dim *b) {
    if (b->range.low >= 0 && rx_dim_is_int(b))
        return rx_dim_floor_div(rx_dim_add_int(a, b->value - 1), b);
    return rx_dim_mul_int(rx_dim_floor_div(rx_dim_mul_int(a, -1), b), -1);
}

/* The simplest dimension that is congruent to `a` modulo `b`. */
static const rx_dim *residue(const rx_dim *a, int64_t b) {
    const rx_dim *sum = rx_dim_int(a->table, 0);
    for (size_t i = 0; i < rx_term_count(a); i++) {
        rx_term term = rx_term_at(a, i);
        const rx_dim *value = term.monomial;
        if (divides_by_int(value, RX_DIM_MOD) && value->operands[1]->value % b == 0)
            value = value->operands[0];
        sum = rx_dim_add(sum, rx_dim_mul_int(value, term.coefficient % b));
    }
    sum = rx_dim_add_int(sum, rx_floor_mod(rx_constant_term(a), b));
    return sum == a ? a : residue(sum, b);
}

static const rx_dim *mod_int(const rx_dim *a, int64_t b) {
    if (b < 0)
        return rx_dim_mul_int(mod_int(rx_dim_mul_int(a, -1), rx_checked_mul(b, -1)), -1);
    a = residue(a, b);
    const rx_dim *quotient = only_quotient(a, b);
    if (quotient)
        return rx_dim_sub(a, rx_dim_mul_int(quotient, b));
    int64_t common = rx_coefficient_gcd(a, b);
    if (common == 1)
        return opaque(RX_DIM_MOD, a, rx_dim_int(a->table, b));
    const rx_dim *scaled = rx_dim_mul_int(mod_int(rx_scale_down(a, common), b / common), common);
    return rx_dim_add_int(scaled, rx_constant_term(a) % common);
}

const rx_dim *rx_dim_mod(const rx_dim *a, const rx_dim *b) {
    check_divisor(b);
    if (rx_dim_is_int(a) && rx_dim_is_int(b))
        return rx_dim_int(a->table, rx_floor_mod(a->value, b->value));
    if (rx_dim_is_int(b))
        return mod_int(a, b->value);
    const rx_dim *factor = common_factor(a, b);
    if (factor)
        return rx_dim_mul(factor,
                          rx_dim_mod(rx_exact_quotient(a, factor), rx_exact_quotient(b, factor)));
    return lies_below(a, b) ? a : opaque(RX_DIM_MOD, a, b);
}
