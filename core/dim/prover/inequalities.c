/* Fourier-Motzkin elimination. A row is a dimension that is at least 0. Dividing each row by the
 * divisor that its coefficients share, and rounding its constant down, uses that all are integers.
 */
#include "dim/prover/inequalities.h"

#include "dim/interval.h"
#include "dim/terms.h"

#define MOST_ROWS 192
#define MOST_UNKNOWNS 48

typedef struct row_set {
    rx_budget *budget;
    bool conflict;
    size_t count;
    const rx_dim *rows[MOST_ROWS];
} row_set;

static bool same_terms(const rx_dim *a, const rx_dim *b) {
    bool same = rx_term_count(a) == rx_term_count(b);
    for (size_t i = 0; same && i < rx_term_count(a); i++)
        same = rx_term_at(a, i).monomial == rx_term_at(b, i).monomial &&
               rx_term_at(a, i).coefficient == rx_term_at(b, i).coefficient;
    return same;
}

/* Leaving a row out for lack of room only loses a proof. */
static void add_row(row_set *s, const rx_dim *row) {
    s->budget->steps--;
    s->conflict |= row->range.high < 0;
    if (rx_dim_is_int(row))
        return;
    row = rx_scale_down(row, rx_coefficient_gcd(row, 0));
    for (size_t i = 0; i < s->count; i++) {
        if (same_terms(s->rows[i], row)) {
            s->rows[i] = rx_constant_term(row) < rx_constant_term(s->rows[i]) ? row : s->rows[i];
            return;
        }
    }
    if (s->count < MOST_ROWS)
        s->rows[s->count++] = row;
}

static int64_t coefficient_of(const rx_dim *row, const rx_dim *unknown) {
    for (size_t i = 0; i < rx_term_count(row); i++)
        if (rx_term_at(row, i).monomial == unknown)
            return rx_term_at(row, i).coefficient;
    return 0;
}

/* Adds a new unknown to the list, unless that is full, and then gives its length. */
static size_t place_of(const rx_dim *unknown, const rx_dim **unknowns, size_t *count) {
    size_t at = 0;
    while (at < *count && unknowns[at] != unknown)
        at++;
    if (at == *count && at < MOST_UNKNOWNS)
        unknowns[(*count)++] = unknown;
    return at;
}

static size_t list_unknowns(const row_set *s, const rx_dim **out_unknowns) {
    size_t count = 0;
    for (size_t r = 0; r < s->count; r++)
        for (size_t i = 0; i < rx_term_count(s->rows[r]); i++)
            place_of(rx_term_at(s->rows[r], i).monomial, out_unknowns, &count);
    return count;
}

rx_interval rx_stated_range(rx_conds conditions, const rx_dim *term) {
    rx_interval range = term->range;
    for (size_t i = 0; i < conditions.count; i++) {
        const rx_cond *condition = conditions.items[i];
        const rx_dim *row = condition->kind == RX_COND_GE ? condition->operands[0] : NULL;
        if (!row || rx_term_count(row) != 1)
            continue;
        int64_t constant = rx_constant_term(row);
        if (coefficient_of(row, term) == 1 && constant != INT64_MIN && -constant > range.low)
            range.low = -constant;
        if (coefficient_of(row, term) == -1 && constant < range.high)
            range.high = constant;
    }
    return range;
}

/* What the ends of a range leave: term - low and high - term. Returns how many there are. */
static size_t slacks(const rx_dim *term, rx_interval range, const rx_dim **out_slacks) {
    size_t count = 0;
    if (range.low != INT64_MIN)
        out_slacks[count++] = rx_dim_add_int(term, -range.low);
    if (range.high != INT64_MAX)
        out_slacks[count++] = rx_dim_add_int(rx_dim_mul_int(term, -1), range.high);
    return count;
}

/* A product of two things that are at least 0 is too. That ties a product to its factors. */
static void add_product_rows(row_set *s, rx_conds conditions, const rx_dim *product,
                             size_t first_rows) {
    for (size_t i = 0; i < product->count; i++) {
        const rx_dim *factor = product->operands[i], *rest = rx_exact_quotient(product, factor);
        rx_interval rest_range = {1, 1};
        for (size_t k = 0; k < rx_factor_count(rest); k++)
            rest_range =
                rx_interval_mul(rest_range, rx_stated_range(conditions, rx_factor_at(rest, k)));
        const rx_dim *own[2], *others[2];
        size_t own_count = slacks(factor, rx_stated_range(conditions, factor), own);
        size_t other_count = slacks(rest, rest_range, others);
        for (size_t a = 0; a < own_count; a++) {
            for (size_t k = 0; k < other_count; k++)
                add_row(s, rx_dim_mul(own[a], others[k]));
            for (size_t r = 0; r < first_rows; r++)
                if (rx_term_count(s->rows[r]) > 1 && coefficient_of(s->rows[r], rest) != 0)
                    add_row(s, rx_dim_mul(own[a], s->rows[r]));
        }
    }
}

static void fill(row_set *s, rx_conds conditions) {
    for (size_t i = 0; i < conditions.count; i++) {
        const rx_cond *condition = conditions.items[i];
        if (condition->kind == RX_COND_GE || condition->kind == RX_COND_EQ)
            add_row(s, condition->operands[0]);
        if (condition->kind == RX_COND_EQ)
            add_row(s, rx_dim_mul_int(condition->operands[0], -1));
    }
    const rx_dim *unknowns[MOST_UNKNOWNS], *ends[2];
    size_t first_rows = s->count;
    for (size_t i = 0, count = list_unknowns(s, unknowns); i < count; i++)
        if (unknowns[i]->kind == RX_DIM_PRODUCT)
            add_product_rows(s, conditions, unknowns[i], first_rows);
    for (size_t i = 0, count = list_unknowns(s, unknowns); i < count; i++)
        for (size_t k = 0, end_count = slacks(unknowns[i], unknowns[i]->range, ends); k < end_count;
             k++)
            add_row(s, ends[k]);
}

/* The unknown whose elimination makes the fewest rows, or NULL if there is none. */
static const rx_dim *cheapest_unknown(const row_set *s) {
    const rx_dim *unknowns[MOST_UNKNOWNS], *best = NULL;
    size_t signs[MOST_UNKNOWNS][2] = {0}, count = 0, least = SIZE_MAX;
    for (size_t r = 0; r < s->count; r++) {
        for (size_t i = 0; i < rx_term_count(s->rows[r]); i++) {
            rx_term term = rx_term_at(s->rows[r], i);
            size_t at = place_of(term.monomial, unknowns, &count);
            if (at < count)
                signs[at][term.coefficient > 0]++;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (signs[i][0] * signs[i][1] < least) {
            least = signs[i][0] * signs[i][1];
            best = unknowns[i];
        }
    }
    return best;
}

static void eliminate(row_set *s, const rx_dim *unknown) {
    row_set old = *s;
    int64_t coefficients[MOST_ROWS];
    s->count = 0;
    for (size_t r = 0; r < old.count; r++) {
        coefficients[r] = coefficient_of(old.rows[r], unknown);
        if (coefficients[r] == 0)
            s->rows[s->count++] = old.rows[r];
    }
    for (size_t r = 0; r < old.count && !s->conflict && s->budget->steps > 0; r++) {
        int64_t up = coefficients[r];
        for (size_t k = 0; up > 0 && k < old.count; k++) {
            int64_t down = -coefficients[k];
            if (down > 0)
                add_row(s, rx_dim_add(rx_dim_mul_int(old.rows[r], down),
                                      rx_dim_mul_int(old.rows[k], up)));
        }
    }
}

bool rx_inequalities_conflict(rx_conds conditions, rx_budget *budget) {
    row_set s = {.budget = budget};
    fill(&s, conditions);
    for (const rx_dim *unknown;
         !s.conflict && budget->steps > 0 && (unknown = cheapest_unknown(&s));)
        eliminate(&s, unknown);
    return s.conflict;
}
