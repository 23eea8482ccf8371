/* And, or and not. A negation is pushed down to the comparisons. */
#include "dim/terms.h"

/* The operands of an `and` or an `or`, none of which makes another redundant. */
typedef struct junction {
    rx_dim_kind kind;
    bool decided; /* two operands contradict each other in an `and`, or cover all in an `or` */
    size_t count;
    const rx_cond *items[RX_MAX_TERMS];
} junction;

static bool is_comparison(const rx_cond *condition) {
    return condition->kind == RX_COND_GE || condition->kind == RX_COND_EQ ||
           condition->kind == RX_COND_NE;
}

/* 1 if `a` and `b` differ by a constant, -1 if `a` and `-b` do, otherwise 0. */
static int alignment(const rx_dim *a, const rx_dim *b) {
    if (rx_term_count(a) != rx_term_count(b))
        return 0;
    int sign = rx_term_at(a, 0).coefficient == rx_term_at(b, 0).coefficient ? 1 : -1;
    for (size_t i = 0; i < rx_term_count(a); i++) {
        rx_term x = rx_term_at(a, i), y = rx_term_at(b, i);
        if (x.monomial != y.monomial || x.coefficient != sign * y.coefficient)
            return 0;
    }
    return sign;
}

static bool comparison_implies(const rx_cond *p, const rx_cond *q) {
    const rx_dim *x = p->operands[0], *y = q->operands[0];
    int sign = alignment(x, y);
    int64_t offset; /* y = sign * x + offset */
    if (sign == 0 || p->kind == RX_COND_NE ||
        __builtin_mul_overflow(rx_constant_term(x), -sign, &offset) ||
        __builtin_add_overflow(offset, rx_constant_term(y), &offset))
        return false;
    if (p->kind == RX_COND_EQ)
        return q->kind == RX_COND_GE ? offset >= 0 : (offset == 0) == (q->kind == RX_COND_EQ);
    if (q->kind == RX_COND_GE)
        return sign > 0 && offset >= 0;
    return q->kind == RX_COND_NE && (sign > 0 ? offset > 0 : offset < 0);
}

static bool has_operand(const rx_cond *whole, rx_dim_kind kind, const rx_cond *part) {
    for (size_t i = 0; whole->kind == kind && i < whole->count; i++)
        if (whole->operands[i] == part)
            return true;
    return false;
}

static bool implies(const rx_cond *p, const rx_cond *q) {
    if (is_comparison(p) && is_comparison(q))
        return p == q || comparison_implies(p, q);
    return p == q || has_operand(p, RX_COND_AND, q) || has_operand(q, RX_COND_OR, p);
}

static bool makes_redundant(rx_dim_kind kind, const rx_cond *a, const rx_cond *b) {
    return kind == RX_COND_AND ? implies(a, b) : implies(b, a);
}

static void add_operand(junction *set, const rx_cond *condition) {
    if (condition->kind == set->kind) {
        for (size_t i = 0; i < condition->count; i++)
            add_operand(set, condition->operands[i]);
        return;
    }
    const rx_cond *opposite =
        set->count && is_comparison(condition) ? rx_cond_not(condition) : NULL;
    for (size_t i = 0; i < set->count; i++) {
        set->decided |= opposite && makes_redundant(set->kind, set->items[i], opposite);
        if (makes_redundant(set->kind, set->items[i], condition))
            return;
    }
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (!makes_redundant(set->kind, condition, set->items[i]))
            set->items[kept++] = set->items[i];
    if (kept == RX_MAX_TERMS)
        rx_throw_dim_too_large();
    rx_insert_sorted(set->items, kept, condition);
    set->count = kept + 1;
}

static const rx_cond *join(rx_dim_kind kind, const rx_cond *a, const rx_cond *b) {
    int64_t decisive = kind == RX_COND_OR;
    if (rx_dim_is_int(a))
        return a->value == decisive ? a : b;
    if (rx_dim_is_int(b))
        return b->value == decisive ? b : a;
    junction set;
    set.kind = kind;
    set.decided = false;
    set.count = 0;
    /* The operands of `a` have been compared with each other already. */
    for (size_t i = 0; i < (a->kind == kind ? a->count : 1); i++)
        set.items[set.count++] = a->kind == kind ? a->operands[i] : a;
    add_operand(&set, b);
    if (set.decided)
        return rx_dim_int(a->table, decisive);
    return set.count == 1 ? set.items[0] : rx_dim_compound(kind, set.items, set.count);
}

const rx_cond *rx_cond_and(const rx_cond *a, const rx_cond *b) {
    return join(RX_COND_AND, a, b);
}

const rx_cond *rx_cond_or(const rx_cond *a, const rx_cond *b) {
    return join(RX_COND_OR, a, b);
}

const rx_cond *rx_cond_not(const rx_cond *a) {
    if (rx_dim_is_int(a))
        return rx_dim_int(a->table, !a->value);
    if (a->kind == RX_COND_GE) {
        const rx_dim *opposite = rx_dim_add_int(rx_dim_mul_int(a->operands[0], -1), -1);
        return rx_dim_compound(RX_COND_GE, &opposite, 1);
    }
    if (is_comparison(a))
        return rx_dim_compound(a->kind == RX_COND_EQ ? RX_COND_NE : RX_COND_EQ, a->operands, 1);
    rx_dim_kind dual = a->kind == RX_COND_AND ? RX_COND_OR : RX_COND_AND;
    const rx_cond *result = rx_cond_not(a->operands[0]);
    for (size_t i = 1; i < a->count; i++)
        result = join(dual, result, rx_cond_not(a->operands[i]));
    return result;
}
