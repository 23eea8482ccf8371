#include "dim/interval.h"

#include "dim/terms.h"

#define ANY_INTEGER ((rx_interval){INT64_MIN, INT64_MAX})

__extension__ typedef __int128 wide;

static int64_t clamp(wide value) {
    return value < INT64_MIN ? INT64_MIN : value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

/* The least interval that holds both. */
static rx_interval interval_hull(rx_interval a, rx_interval b) {
    return (rx_interval){rx_lesser(a.low, b.low), rx_greater(a.high, b.high)};
}

static rx_interval interval_add(rx_interval a, rx_interval b) {
    bool no_low = a.low == INT64_MIN || b.low == INT64_MIN;
    bool no_high = a.high == INT64_MAX || b.high == INT64_MAX;
    return (rx_interval){no_low ? INT64_MIN : clamp((wide)a.low + b.low),
                         no_high ? INT64_MAX : clamp((wide)a.high + b.high)};
}

static int64_t corner_product(int64_t a, bool a_unbounded, int64_t b, bool b_unbounded) {
    if (a != 0 && b != 0 && (a_unbounded || b_unbounded))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return clamp((wide)a * b);
}

rx_interval rx_interval_mul(rx_interval a, rx_interval b) {
    /* As for extents. Clamping then keeps a high end that is unbounded. */
    if (a.low >= 0 && b.low >= 0 && a.high >= a.low && b.high >= b.low)
        return (rx_interval){clamp((wide)a.low * b.low), clamp((wide)a.high * b.high)};
    rx_interval product = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t x = corner & 1 ? a.high : a.low, y = corner & 2 ? b.high : b.low;
        int64_t value = corner_product(x, x == (corner & 1 ? INT64_MAX : INT64_MIN), y,
                                       y == (corner & 2 ? INT64_MAX : INT64_MIN));
        product = interval_hull(product, (rx_interval){value, value});
    }
    return product;
}

/* This and the modulo leave out a divisor of 0. */
static rx_interval interval_floor_div(rx_interval a, rx_interval b) {
    if (b.low < 0)
        return ANY_INTEGER;
    int64_t smallest = rx_greater(b.low, 1), largest = rx_greater(b.high, 1);
    rx_interval quotient = ANY_INTEGER;
    if (a.low != INT64_MIN)
        quotient.low = a.low < 0 ? rx_floor_div(a.low, smallest)
                                 : (largest == INT64_MAX ? 0 : a.low / largest);
    if (a.high != INT64_MAX)
        quotient.high = rx_floor_div(a.high, a.high < 0 ? largest : smallest);
    return quotient;
}

static rx_interval interval_mod(rx_interval a, rx_interval b) {
    rx_interval remainder = {0, 0};
    if (b.low < 0)
        remainder.low = b.low == INT64_MIN ? INT64_MIN : b.low + 1;
    if (b.high > 0)
        remainder.high = b.high == INT64_MAX ? INT64_MAX : b.high - 1;
    if (a.low >= 0)
        remainder.high = rx_lesser(remainder.high, a.high);
    return remainder;
}

static rx_interval interval_min(rx_interval a, rx_interval b) {
    return (rx_interval){rx_lesser(a.low, b.low), rx_lesser(a.high, b.high)};
}

static rx_interval interval_max(rx_interval a, rx_interval b) {
    return (rx_interval){rx_greater(a.low, b.low), rx_greater(a.high, b.high)};
}

static rx_interval range_of_sum(const rx_dim *sum) {
    rx_interval range = {sum->value, sum->value};
    for (size_t i = 0; i < sum->count; i++) {
        rx_interval coefficient = {sum->coefficients[i], sum->coefficients[i]};
        range = interval_add(range, rx_interval_mul(coefficient, sum->operands[i]->range));
    }
    return range;
}

static rx_interval combine(const rx_dim *dim, size_t first,
                           rx_interval (*operation)(rx_interval, rx_interval)) {
    rx_interval range = dim->operands[first]->range;
    for (size_t i = first + 1; i < dim->count; i++)
        range = operation(range, dim->operands[i]->range);
    return range;
}

rx_interval rx_dim_range(const rx_dim *dim) {
    switch (dim->kind) {
    case RX_DIM_INT:
        return (rx_interval){dim->value, dim->value};
    case RX_DIM_SYMBOL:
        return (rx_interval){dim->flags & RX_SYMBOL_SIGNED ? INT64_MIN : 0, INT64_MAX};
    case RX_DIM_SUM:
        return range_of_sum(dim);
    case RX_DIM_PRODUCT:
        return combine(dim, 0, rx_interval_mul);
    case RX_DIM_FLOOR_DIV:
        return combine(dim, 0, interval_floor_div);
    case RX_DIM_MOD:
        return combine(dim, 0, interval_mod);
    case RX_DIM_MIN:
        return combine(dim, 0, interval_min);
    case RX_DIM_MAX:
        return combine(dim, 0, interval_max);
    case RX_DIM_SELECT:
        return combine(dim, 1, interval_hull);
    default:
        return (rx_interval){0, 1};
    }
}
