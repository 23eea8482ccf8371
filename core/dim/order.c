/* Min, max and select, and the quick comparison that they rest on. */
#include "dim/terms.h"

/* How many opaque terms one comparison may look into. */
#define DEEPEST_SPLIT 3
#define MOST_EXTREMES 32

static bool nonnegative(const rx_dim *dim, int depth);

/* A min that is added must pass with every operand; a max, with any one. */
static bool nonnegative_by_cases(const rx_dim *dim, size_t index, int depth) {
    rx_term term = rx_term_at(dim, index);
    bool is_select = term.monomial->kind == RX_DIM_SELECT;
    bool every = is_select || (term.monomial->kind == RX_DIM_MIN) == (term.coefficient > 0);
    for (size_t i = is_select; i < term.monomial->count; i++)
        if (nonnegative(rx_replace_term(dim, index, term.monomial->operands[i]), depth) != every)
            return !every;
    return every;
}

/* c * (x // c) lies in [x - c + 1, x], and an integer above -1 is at least 0. */
static bool nonnegative_without_floor(const rx_dim *dim, size_t index, int depth) {
    rx_term term = rx_term_at(dim, index);
    int64_t divisor = term.monomial->operands[1]->value;
    const rx_dim *worst =
        rx_dim_add_int(term.monomial->operands[0], term.coefficient > 0 ? 1 - divisor : 0);
    const rx_dim *rest = rx_replace_term(dim, index, rx_dim_int(dim->table, 0));
    const rx_dim *scaled =
        rx_dim_add(rx_dim_mul_int(rest, divisor), rx_dim_mul_int(worst, term.coefficient));
    return nonnegative(rx_dim_add_int(scaled, divisor - 1), depth);
}

static bool nonnegative(const rx_dim *dim, int depth) {
    if (dim->range.low >= 0 || dim->range.high < 0 || depth == 0 || dim->size > RX_SMALL_DIM)
        return dim->range.low >= 0;
    for (size_t i = rx_term_count(dim); i-- > 0;) {
        const rx_dim *atom = rx_term_at(dim, i).monomial;
        if (atom->kind == RX_DIM_MIN || atom->kind == RX_DIM_MAX || atom->kind == RX_DIM_SELECT) {
            if (nonnegative_by_cases(dim, i, depth - 1))
                return true;
        } else if (atom->kind == RX_DIM_FLOOR_DIV && rx_dim_is_int(atom->operands[1])) {
            if (nonnegative_without_floor(dim, i, depth - 1))
                return true;
        }
    }
    return false;
}

typedef struct comparison {
    const rx_dim *a, *b;
    bool holds;
} comparison;

static void compare(void *argument) {
    comparison *asked = argument;
    asked->holds = nonnegative(rx_dim_sub(asked->b, asked->a), DEEPEST_SPLIT);
}

bool rx_is_at_most(const rx_dim *a, const rx_dim *b) {
    if (rx_dim_is_int(a) && rx_dim_is_int(b))
        return a->value <= b->value;
    /* Only a dimension that the user asked for may fail by being too large, not one tried here. */
    comparison asked = {a, b, false};
    return rx_try(compare, &asked) && asked.holds;
}

bool rx_is_nonnegative(const rx_dim *dim) {
    return dim->range.low >= 0 || rx_is_at_most(rx_dim_int(dim->table, 0), dim);
}

/* The operands of a min or a max, none of which makes another redundant. */
typedef struct extremes {
    rx_dim_kind kind;
    size_t count;
    const rx_dim *items[MOST_EXTREMES];
} extremes;

static bool wins(rx_dim_kind kind, const rx_dim *a, const rx_dim *b) {
    return kind == RX_DIM_MIN ? rx_is_at_most(a, b) : rx_is_at_most(b, a);
}

static void add_extreme(extremes *set, const rx_dim *dim) {
    /* An offset goes inside, so that repeated slicing stays flat: max(max(n - 1, 0) - 1, 0). */
    rx_term term = rx_term_at(dim, 0);
    if (rx_term_count(dim) == 1 && term.coefficient == 1 && term.monomial->kind == set->kind) {
        for (size_t i = 0; i < term.monomial->count; i++)
            add_extreme(set, rx_dim_add_int(term.monomial->operands[i], rx_constant_term(dim)));
        return;
    }
    for (size_t i = 0; i < set->count; i++)
        if (wins(set->kind, set->items[i], dim))
            return;
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (!wins(set->kind, dim, set->items[i]))
            set->items[kept++] = set->items[i];
    if (kept == MOST_EXTREMES)
        rx_throw_dim_too_large();
    rx_insert_sorted(set->items, kept, dim);
    set->count = kept + 1;
}

static const rx_dim *extreme(rx_dim_kind kind, const rx_dim *a, const rx_dim *b) {
    if (wins(kind, a, b))
        return a;
    if (wins(kind, b, a))
        return b;
    extremes set = {.kind = kind};
    add_extreme(&set, a);
    add_extreme(&set, b);
    return set.count == 1 ? set.items[0] : rx_dim_compound(kind, set.items, set.count);
}

const rx_dim *rx_dim_min(const rx_dim *a, const rx_dim *b) {
    return extreme(RX_DIM_MIN, a, b);
}

const rx_dim *rx_dim_max(const rx_dim *a, const rx_dim *b) {
    return extreme(RX_DIM_MAX, a, b);
}

typedef struct equality {
    const rx_dim *zero, *a, *b;
    bool agree;
} equality;

static void compare_where_zero(void *argument) {
    equality *asked = argument;
    const rx_dim *zero = asked->zero, *difference = rx_dim_sub(asked->a, asked->b);
    rx_term term = rx_term_at(zero, 0);
    if (rx_exact_quotient(difference, zero)) {
        asked->agree = true;
    } else if (rx_term_count(zero) == 1 && term.monomial->kind != RX_DIM_PRODUCT) {
        const rx_dim *value = rx_dim_sub(term.monomial, zero);
        asked->agree =
            term.coefficient == 1 && rx_dim_is(rx_dim_replace(difference, term.monomial, value), 0);
    }
}

/* Whether `a` and `b` are known to be equal wherever `zero` is 0. */
static bool agree_where_zero(const rx_dim *zero, const rx_dim *a, const rx_dim *b) {
    equality asked = {zero, a, b, false};
    return a->size + b->size <= RX_SMALL_DIM && rx_try(compare_where_zero, &asked) && asked.agree;
}

const rx_dim *rx_dim_select(const rx_cond *condition, const rx_dim *then, const rx_dim *otherwise) {
    if (rx_dim_is_int(condition))
        return condition->value ? then : otherwise;
    if (condition->kind == RX_COND_NE)
        return rx_dim_select(rx_cond_not(condition), otherwise, then);
    if (then->kind == RX_DIM_SELECT && then->operands[0] == condition)
        then = then->operands[1];
    if (otherwise->kind == RX_DIM_SELECT && otherwise->operands[0] == condition)
        otherwise = otherwise->operands[2];
    if (then == otherwise || (condition->kind == RX_COND_EQ &&
                              agree_where_zero(condition->operands[0], then, otherwise)))
        return otherwise;
    return rx_dim_compound(RX_DIM_SELECT, (const rx_dim *[]){condition, then, otherwise}, 3);
}

const rx_dim *rx_cond_indicator(const rx_cond *condition) {
    return rx_dim_select(condition, rx_dim_int(condition->table, 1),
                         rx_dim_int(condition->table, 0));
}
