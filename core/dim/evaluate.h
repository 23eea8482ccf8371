/* What a dimension is made of, and its value. This is all that a run needs of dimensions; dim.h
 * makes them. */
#ifndef RX_DIM_EVALUATE_H
#define RX_DIM_EVALUATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum rx_dim_kind {
    RX_DIM_INT,
    RX_DIM_SYMBOL,
    RX_DIM_SUM,     /* value + the sum of coefficients[i] * operands[i]; no operand is a sum */
    RX_DIM_PRODUCT, /* of symbols and opaque terms, which may repeat */
    RX_DIM_FLOOR_DIV,
    RX_DIM_MOD, /* takes the divisor's sign, as in Python */
    RX_DIM_MIN,
    RX_DIM_MAX,
    RX_DIM_SELECT, /* condition, then, else */
    /* Conditions. True and false are the integers 1 and 0. */
    RX_COND_GE, /* operands[0] >= 0 */
    RX_COND_EQ, /* operands[0] == 0 */
    RX_COND_NE,
    RX_COND_AND,
    RX_COND_OR,
} rx_dim_kind;

typedef enum rx_symbol_flags {
    RX_SYMBOL_SIGNED = 1, /* may be negative: the value of a scalar, not an extent */
    RX_SYMBOL_FRESH = 2,  /* named by us */
} rx_symbol_flags;

/* INT64_MIN and INT64_MAX stand for no bound. */
typedef struct rx_interval {
    int64_t low, high;
} rx_interval;

typedef struct rx_dim {
    rx_dim_kind kind;
    unsigned flags; /* of the symbol, or of all the symbols inside */
    struct rx_dims *table;
    int64_t value;    /* an integer; a sum's constant term; a symbol's index in its table */
    const char *name; /* of a symbol */
    size_t count;
    const struct rx_dim *const *operands;
    const int64_t *coefficients;
    rx_interval range; /* holds for all values of the symbols */
    size_t id;         /* the order of creation, which is the canonical order of operands */
    size_t size;       /* operands and operators, written out */
} rx_dim;

/* `values` is indexed by each symbol's `value`. A condition gives 0 or 1. */
int64_t rx_dim_evaluate(const rx_dim *dim, const int64_t *values);
/* The same, but returns false instead of throwing on overflow or division by zero. */
bool rx_dim_try_evaluate(const rx_dim *dim, const int64_t *values, int64_t *out_value);

#endif
