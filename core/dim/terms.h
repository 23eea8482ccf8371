/* Inside core/dim: raw construction, and dimensions seen as polynomials. */
#ifndef RX_DIM_TERMS_H
#define RX_DIM_TERMS_H

#include "base/integers.h"
#include "dim/dim.h"
#include "relax/limits.h"

#define RX_SMALL_DIM 48

/* Interns `shape` as it is. The caller has made it canonical; its arrays are copied. */
const rx_dim *rx_dim_intern(rx_dims *dims, rx_dim shape);
const rx_dim *rx_dim_compound(rx_dim_kind kind, const rx_dim *const *operands, size_t count);
rx_interval rx_dim_range(const rx_dim *dim);
_Noreturn void rx_throw_dim_too_large(void);

/* Any integer-valued dimension as `constant + sum of coefficient * monomial`. */
typedef struct rx_term {
    int64_t coefficient;
    const rx_dim *monomial;
} rx_term;

static inline size_t rx_term_count(const rx_dim *dim) {
    return dim->kind == RX_DIM_SUM ? dim->count : dim->kind != RX_DIM_INT;
}

static inline rx_term rx_term_at(const rx_dim *dim, size_t index) {
    if (dim->kind == RX_DIM_SUM)
        return (rx_term){dim->coefficients[index], dim->operands[index]};
    return (rx_term){1, dim};
}

static inline int64_t rx_constant_term(const rx_dim *dim) {
    return dim->kind == RX_DIM_SUM || dim->kind == RX_DIM_INT ? dim->value : 0;
}

static inline size_t rx_factor_count(const rx_dim *monomial) {
    return monomial->kind == RX_DIM_PRODUCT ? monomial->count : monomial->kind != RX_DIM_INT;
}

static inline const rx_dim *rx_factor_at(const rx_dim *monomial, size_t index) {
    return monomial->kind == RX_DIM_PRODUCT ? monomial->operands[index] : monomial;
}

/* a + scale * b */
const rx_dim *rx_dim_add_times(const rx_dim *a, int64_t scale, const rx_dim *b);
/* Those of a - b, without the constant, in an array of RX_MAX_TERMS. Nothing is interned. */
size_t rx_terms_of_difference(const rx_dim *a, const rx_dim *b, rx_term *out_terms);
/* `dim` with its term `index` replaced by that term's coefficient times `value`. */
const rx_dim *rx_replace_term(const rx_dim *dim, size_t index, const rx_dim *value);
/* The greatest common divisor of `seed` and the coefficients, the constant term aside. */
int64_t rx_coefficient_gcd(const rx_dim *dim, int64_t seed);
/* Divides the coefficients, which `divisor` must divide, and rounds the constant term down. */
const rx_dim *rx_scale_down(const rx_dim *dim, int64_t divisor);
/* The polynomial q for which a = q * b, or NULL. */
const rx_dim *rx_exact_quotient(const rx_dim *a, const rx_dim *b);

/* `dim` built again from what `change` makes of each operand. */
typedef const rx_dim *rx_change_operand(void *argument, const rx_dim *operand);
const rx_dim *rx_dim_map_operands(const rx_dim *dim, rx_change_operand *change, void *argument);

/* Quick and incomplete: false means "not known". */
bool rx_is_nonnegative(const rx_dim *dim);
bool rx_is_at_most(const rx_dim *a, const rx_dim *b);

/* Inserts `dim` into an array that is sorted by id and has room for it. */
void rx_insert_sorted(const rx_dim **items, size_t count, const rx_dim *dim);

#endif
