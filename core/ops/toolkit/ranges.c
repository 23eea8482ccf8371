#include "ops/toolkit/ranges.h"

#include <math.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/contents.h"

/* Enough for the buckets of relative positions, which take about thirty operators. */
enum { MOST_STEPS = 512 };
/* Beyond any extent, and up to here a double holds every integer. */
#define LARGEST_EXACT 0x1p53

static const rx_range unknown = {-INFINITY, INFINITY};

/* What the condition of a `where` says of one of its operands, on the side being followed. */
typedef struct restriction {
    const rx_node *node;
    rx_range range;
    const struct restriction *outer;
} restriction;

static rx_range follow(const rx_node *node, const restriction *known, int *steps);

static rx_range hull(rx_range a, rx_range b) {
    return (rx_range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static rx_range between(double a, double b) {
    return isnan(a) || isnan(b) ? unknown : (rx_range){fmin(a, b), fmax(a, b)};
}

static bool is_finite(rx_range range) {
    return isfinite(range.low) && isfinite(range.high);
}

/* Integers wrap, and floats are rounded. */
static rx_range as_computed(rx_range exact, rx_dtype dtype) {
    if (!rx_dtype_is(dtype, RX_FLOATS)) {
        bool fits = fabs(exact.low) < 0x1p62 && fabs(exact.high) < 0x1p62 &&
                    rx_dtype_holds(dtype, (int64_t)exact.low) &&
                    rx_dtype_holds(dtype, (int64_t)exact.high);
        return fits ? exact : unknown;
    }
    bool is_wide = rx_dtype_bits(dtype) >= 32;
    double error = is_wide ? 1e-5 : 1e-2, largest = is_wide ? 1e38 : 6e4;
    if (rx_dtype_bits(dtype) < 16 || fmax(-exact.low, exact.high) > largest)
        return unknown;
    return (rx_range){exact.low - error * (fabs(exact.low) + 1),
                      exact.high + error * (fabs(exact.high) + 1)};
}

static rx_range of_pair(rx_scalar_op op, rx_range a, rx_range b) {
    switch (op) {
    case RX_SCALAR_ADD:
        return between(a.low + b.low, a.high + b.high);
    case RX_SCALAR_SUBTRACT:
        return between(a.low - b.high, a.high - b.low);
    case RX_SCALAR_MULTIPLY:
        return hull(between(a.low * b.low, a.low * b.high),
                    between(a.high * b.low, a.high * b.high));
    case RX_SCALAR_DIVIDE:
    case RX_SCALAR_FLOOR_DIVIDE:
        return b.low > 0 ? of_pair(RX_SCALAR_MULTIPLY, a, between(1 / b.low, 1 / b.high)) : unknown;
    case RX_SCALAR_MINIMUM:
        return (rx_range){fmin(a.low, b.low), fmin(a.high, b.high)};
    case RX_SCALAR_MAXIMUM:
        return (rx_range){fmax(a.low, b.low), fmax(a.high, b.high)};
    default:
        return unknown;
    }
}

static rx_range of_one(rx_scalar_op op, rx_range a) {
    switch (op) {
    case RX_SCALAR_CAST:
        return a;
    case RX_SCALAR_NEGATIVE:
        return between(-a.low, -a.high);
    case RX_SCALAR_ABS:
        return (rx_range){fmax(0, fmax(a.low, -a.high)), fmax(-a.low, a.high)};
    case RX_SCALAR_FLOOR:
    case RX_SCALAR_CEIL:
    case RX_SCALAR_ROUND:
    case RX_SCALAR_TRUNC:
        return (rx_range){floor(a.low), ceil(a.high)};
    case RX_SCALAR_LOG:
        return between(log(a.low), log(a.high));
    case RX_SCALAR_SQRT:
        return between(sqrt(a.low), sqrt(a.high));
    default:
        return unknown;
    }
}

/* RX_SCALAR_COUNT unless the node calls the operator that is one scalar function. */
static rx_scalar_op function_of(const rx_node *node) {
    bool is_one = node->kind == RX_NODE_OP && (node->op->flags & RX_OP_SCALAR_FUNCTION);
    return is_one ? (rx_scalar_op)node->op->variant : RX_SCALAR_COUNT;
}

/* Only a comparison of integers with one number says anything. */
static restriction restriction_from(const rx_node *condition, bool holds,
                                    const restriction *outer) {
    rx_scalar_op op = function_of(condition);
    bool below = op == RX_SCALAR_LESS || op == RX_SCALAR_LESS_EQUAL;
    bool strict = op == RX_SCALAR_LESS || op == RX_SCALAR_GREATER;
    double bound;
    if ((!below && !strict && op != RX_SCALAR_GREATER_EQUAL) ||
        !rx_dtype_is(condition->args[0]->type->dtype, RX_INTEGERS) ||
        !rx_constant_number(condition->args[1], &bound) || bound != floor(bound))
        return (restriction){NULL, unknown, outer};
    double gap = strict == holds;
    rx_range range =
        below == holds ? (rx_range){-INFINITY, bound - gap} : (rx_range){bound + gap, INFINITY};
    return (restriction){rx_resolve(condition->args[0]), range, outer};
}

static rx_range of_choice(const rx_node *where, const restriction *known, int *steps) {
    restriction then = restriction_from(rx_resolve(where->args[0]), true, known);
    restriction otherwise = restriction_from(rx_resolve(where->args[0]), false, known);
    rx_range first = follow(where->args[1], &then, steps);
    return hull(first, follow(where->args[2], &otherwise, steps));
}

static rx_range of_function(const rx_node *call, rx_scalar_op op, const restriction *known,
                            int *steps) {
    rx_dtype dtype = call->type->dtype, given = call->args[0]->type->dtype;
    rx_range a = follow(call->args[0], known, steps);
    rx_range b = call->arg_count > 1 ? follow(call->args[1], known, steps) : a;
    bool of_integers = !rx_dtype_is(given, RX_FLOATS);
    /* A float of unknown range may be NaN, which no order holds. */
    if (!of_integers && (!is_finite(a) || !is_finite(b)))
        return unknown;
    if (of_integers && b.low > 0 && (op == RX_SCALAR_FLOOR_MOD || op == RX_SCALAR_MOD))
        return (rx_range){op == RX_SCALAR_MOD && a.low < 0 ? 1 - b.high : 0, b.high - 1};
    rx_range exact = call->arg_count > 1 ? of_pair(op, a, b) : of_one(op, a);
    if (op == RX_SCALAR_MINIMUM || op == RX_SCALAR_MAXIMUM)
        return exact;
    if (op == RX_SCALAR_CAST && !rx_dtype_is(dtype, RX_FLOATS))
        exact = (rx_range){trunc(exact.low), trunc(exact.high)};
    else if (!rx_dtype_is(dtype, RX_FLOATS))
        exact = (rx_range){floor(exact.low), ceil(exact.high)};
    return as_computed(exact, dtype);
}

/* Whether every element of the result is one of the first argument's. */
static bool picks_elements(const rx_node *node) {
    bool picks = node->kind == RX_NODE_OP && (node->op->flags & (RX_OP_VIEW | RX_OP_PICKS));
    return picks && !rx_dtype_is(node->type->dtype, RX_FLOATS);
}

static rx_range of_type(const rx_node *node) {
    double number;
    rx_bounds bounds;
    if (rx_constant_number(node, &number))
        return between(number, number);
    if (node->type->kind != RX_TYPE_TENSOR || !rx_bounds_of(node->type, -1, &bounds))
        return node->type->dtype == RX_BOOL ? (rx_range){0, 1} : unknown;
    rx_interval low = bounds.low->range, high = bounds.high->range;
    return (rx_range){low.low == INT64_MIN ? -LARGEST_EXACT : (double)low.low,
                      high.high == INT64_MAX ? LARGEST_EXACT : (double)high.high};
}

static rx_range of_operation(const rx_node *node, const restriction *known, int *steps) {
    rx_scalar_op op = function_of(node);
    if (op == RX_SCALAR_WHERE)
        return of_choice(node, known, steps);
    if (op != RX_SCALAR_COUNT && node->type->dtype != RX_BOOL)
        return of_function(node, op, known, steps);
    if (node->kind != RX_NODE_TUPLE && node->kind != RX_NODE_MATCH_CAST && !picks_elements(node))
        return unknown;
    /* Elements change places here, so what held of the one at some place no longer does. */
    rx_range all = node->arg_count ? follow(node->args[0], NULL, steps) : unknown;
    for (size_t i = 1; node->kind == RX_NODE_TUPLE && i < node->arg_count; i++)
        all = hull(all, follow(node->args[i], NULL, steps));
    return all;
}

static rx_range within(rx_range range, rx_range limits) {
    return (rx_range){fmax(range.low, limits.low), fmin(range.high, limits.high)};
}

static rx_range follow(const rx_node *node, const restriction *known, int *steps) {
    node = rx_resolve(node);
    rx_range range = of_type(node);
    if (range.low != range.high && (*steps)++ < MOST_STEPS)
        range = within(range, of_operation(node, known, steps));
    for (; known; known = known->outer)
        range = known->node == node ? within(range, known->range) : range;
    return range;
}

rx_range rx_range_of(const rx_node *node) {
    return follow(node, NULL, &(int){0});
}
