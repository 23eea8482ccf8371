#include "dim/evaluate.h"

#include "base/error.h"

/* Only the result must fit in 64 bits: "to the end" reaches a slice as a bound of INT64_MAX. */
__extension__ typedef __int128 wide;

typedef enum outcome { EVALUATED, OVERFLOWED, DIVIDED_BY_ZERO } outcome;

static outcome evaluate(const rx_dim *dim, const int64_t *values, wide *out);

static outcome divide(rx_dim_kind kind, wide a, wide b, wide *out) {
    if (b == 0)
        return DIVIDED_BY_ZERO;
    if (b == -1)
        return __builtin_mul_overflow(a, kind == RX_DIM_MOD ? 0 : -1, out) ? OVERFLOWED : EVALUATED;
    wide quotient = a / b - (a % b != 0 && (a < 0) != (b < 0));
    *out = kind == RX_DIM_MOD ? a % b + (a / b - quotient) * b : quotient;
    return EVALUATED;
}

/* Joins the value so far, in `out`, with that of operand `index`. */
static outcome accumulate(const rx_dim *dim, size_t index, wide operand, wide *out) {
    bool overflowed = false;
    if (dim->kind == RX_DIM_SUM)
        overflowed = __builtin_mul_overflow(operand, dim->coefficients[index], &operand) ||
                     __builtin_add_overflow(index ? *out : dim->value, operand, out);
    else if (dim->kind == RX_COND_GE)
        *out = operand >= 0;
    else if (dim->kind == RX_COND_EQ || dim->kind == RX_COND_NE)
        *out = (operand == 0) == (dim->kind == RX_COND_EQ);
    else if (index == 0)
        *out = operand;
    else if (dim->kind == RX_DIM_PRODUCT)
        overflowed = __builtin_mul_overflow(*out, operand, out);
    else if (dim->kind == RX_DIM_MIN || dim->kind == RX_DIM_MAX)
        *out = (operand < *out) == (dim->kind == RX_DIM_MIN) ? operand : *out;
    else
        return divide(dim->kind, *out, operand, out);
    return overflowed ? OVERFLOWED : EVALUATED;
}

/* Operands are in no particular order, so one that decides the whole excuses one that fails. */
static outcome evaluate_junction(const rx_dim *dim, const int64_t *values, wide *out) {
    int64_t decisive = dim->kind == RX_COND_OR;
    outcome worst = EVALUATED;
    for (size_t i = 0; i < dim->count; i++) {
        outcome one = evaluate(dim->operands[i], values, out);
        if (one == EVALUATED && *out == decisive)
            return EVALUATED;
        worst = one == EVALUATED ? worst : one;
    }
    *out = !decisive;
    return worst;
}

static outcome evaluate(const rx_dim *dim, const int64_t *values, wide *out) {
    if (dim->kind == RX_DIM_INT || dim->kind == RX_DIM_SYMBOL) {
        *out = dim->kind == RX_DIM_INT ? dim->value : values[dim->value];
        return EVALUATED;
    }
    if (dim->kind == RX_COND_AND || dim->kind == RX_COND_OR)
        return evaluate_junction(dim, values, out);
    outcome result = EVALUATED;
    for (size_t i = 0; i < dim->count && result == EVALUATED; i++) {
        wide operand = 0;
        result = evaluate(dim->operands[i], values, &operand);
        if (result == EVALUATED && dim->kind == RX_DIM_SELECT)
            return evaluate(dim->operands[operand ? 1 : 2], values, out);
        if (result == EVALUATED)
            result = accumulate(dim, i, operand, out);
    }
    return result;
}

static outcome evaluate_narrow(const rx_dim *dim, const int64_t *values, int64_t *out) {
    wide value = 0;
    outcome result = evaluate(dim, values, &value);
    return result == EVALUATED && __builtin_add_overflow(value, 0, out) ? OVERFLOWED : result;
}

bool rx_dim_try_evaluate(const rx_dim *dim, const int64_t *values, int64_t *out_value) {
    return evaluate_narrow(dim, values, out_value) == EVALUATED;
}

int64_t rx_dim_evaluate(const rx_dim *dim, const int64_t *values) {
    int64_t value = 0;
    outcome result = evaluate_narrow(dim, values, &value);
    if (result == DIVIDED_BY_ZERO)
        rx_throw(RX_CODE_DIVISION_BY_ZERO, "a dimension is divided by zero for these inputs");
    if (result == OVERFLOWED)
        rx_throw(RX_CODE_OVERFLOW, "a dimension does not fit in 64 bits for these inputs");
    return value;
}
