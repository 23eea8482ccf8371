/* Symbolic integers and conditions on them.
 *
 * A dimension is a polynomial over symbols and opaque terms (floor division, modulo, min, max,
 * select). Dimensions are immutable, canonical and interned, so equal pointers mean equal values.
 * Every simplification holds for all values of the symbols for which no divisor is 0. Arithmetic
 * that overflows, or passes RX_MAX_DIM_SIZE, throws. */
#ifndef RX_DIM_DIM_H
#define RX_DIM_DIM_H

#include "base/table.h"
#include "base/text.h"
#include "dim/evaluate.h"

typedef rx_dim rx_cond;
typedef RX_VECTOR(const rx_dim *) rx_dim_list;

/* The dimensions of one module. Start one with `rx_dims dims = {.arena = arena}`. */
typedef struct rx_dims {
    rx_arena *arena;
    rx_table interned;
    rx_table names; /* to the first symbol of each name */
    size_t symbol_count, fresh_count;
    /* By their remainder. A prime count gives the powers of two places of their own. */
    const rx_dim *recent_ints[131];
} rx_dims;

const rx_dim *rx_dim_int(rx_dims *dims, int64_t value);
/* The same name and flags give the same symbol. */
const rx_dim *rx_dim_symbol(rx_dims *dims, const char *name, unsigned flags);
/* A new symbol, whose name starts with `_`. */
const rx_dim *rx_dim_fresh(rx_dims *dims, unsigned flags);

static inline bool rx_dim_is_int(const rx_dim *dim) {
    return dim->kind == RX_DIM_INT;
}

static inline bool rx_dim_is(const rx_dim *dim, int64_t value) {
    return dim->kind == RX_DIM_INT && dim->value == value;
}

const rx_dim *rx_dim_add(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_sub(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_mul(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_add_int(const rx_dim *a, int64_t b);
const rx_dim *rx_dim_mul_int(const rx_dim *a, int64_t b);
const rx_dim *rx_dim_product(rx_dims *dims, const rx_dim *const *factors, size_t count);
/* A divisor that is the integer 0 throws. */
const rx_dim *rx_dim_floor_div(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_floor_div_int(const rx_dim *a, int64_t b);
const rx_dim *rx_dim_ceil_div(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_mod(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_min(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_max(const rx_dim *a, const rx_dim *b);
const rx_dim *rx_dim_select(const rx_cond *condition, const rx_dim *then, const rx_dim *otherwise);

const rx_cond *rx_cond_eq(const rx_dim *a, const rx_dim *b);
const rx_cond *rx_cond_ne(const rx_dim *a, const rx_dim *b);
const rx_cond *rx_cond_le(const rx_dim *a, const rx_dim *b);
const rx_cond *rx_cond_lt(const rx_dim *a, const rx_dim *b);
const rx_cond *rx_cond_eq_int(const rx_dim *a, int64_t b);
const rx_cond *rx_cond_at_least(const rx_dim *a, int64_t b);
const rx_cond *rx_cond_and(const rx_cond *a, const rx_cond *b);
const rx_cond *rx_cond_or(const rx_cond *a, const rx_cond *b);
const rx_cond *rx_cond_not(const rx_cond *a);
/* 1 where the condition holds, else 0. */
const rx_dim *rx_cond_indicator(const rx_cond *condition);

/* A condition that is neither may still be decided by a prover. */
static inline bool rx_cond_is_true(const rx_cond *condition) {
    return rx_dim_is(condition, 1);
}

static inline bool rx_cond_is_false(const rx_cond *condition) {
    return rx_dim_is(condition, 0);
}

/* Replaces all symbols at once. Where `replace` gives NULL, so does the whole. */
typedef const rx_dim *rx_replace_symbol(const void *argument, const rx_dim *symbol);
const rx_dim *rx_dim_substitute(const rx_dim *dim, rx_replace_symbol *replace,
                                const void *argument);
/* `part` is a symbol or an opaque term. */
const rx_dim *rx_dim_replace(const rx_dim *dim, const rx_dim *part, const rx_dim *value);
bool rx_dim_contains(const rx_dim *dim, const rx_dim *part);
/* The same dimension in another table. */
const rx_dim *rx_dim_copy_to(rx_dims *table, const rx_dim *dim);

bool rx_dim_is_listed(const rx_dim_list *list, const rx_dim *dim);
/* Adds to `symbols` those of `dim` that it lacks. */
void rx_dim_collect_symbols(const rx_dim *dim, rx_arena *arena, rx_dim_list *symbols);

/* Python's syntax. The string lives in the table's arena. */
void rx_dim_print(rx_text *text, const rx_dim *dim);
const char *rx_dim_string(const rx_dim *dim);

typedef const rx_dim *rx_resolve_symbol(void *argument, const char *name);
/* Both throw RX_CODE_INVALID_DIMENSION with the cause. A lone "?" is not theirs to read. */
const rx_dim *rx_dim_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                           void *argument);
const rx_cond *rx_cond_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                             void *argument);
/* Also adds to `out_near_zero` each symbol that the text compares with 0. `past >= 0` is plainly
 * true, so the condition itself keeps no trace of that. */
const rx_cond *rx_assumption_parse(rx_dims *dims, const char *text, rx_resolve_symbol *resolve,
                                   void *argument, rx_dim_list *out_near_zero);
/* Whether `text` can be the name of a symbol. */
bool rx_is_symbol_name(const char *text);

#endif
