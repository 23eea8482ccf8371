/* From what each round of some loops needs to what their sizes do. A quantity that only rises, or
 * only falls, from round to round is least in the first or the last. */
#include "passes/checking/loop_walk.h"

/* As bits, so that the trend of a sum is that of its terms together. */
typedef enum trend { STEADY = 0, RISING = 1, FALLING = 2, ERRATIC = RISING | FALLING } trend;

static trend reversed(trend way) {
    return way == RISING || way == FALLING ? (trend)(ERRATIC - way) : way;
}

static trend trend_of(const rx_dim *dim, const rx_dim *round) {
    if (dim == round)
        return RISING;
    unsigned all = STEADY;
    bool has_negative_operand = false;
    for (size_t i = 0; i < dim->count; i++) {
        trend way = trend_of(dim->operands[i], round);
        if (dim->kind == RX_DIM_FLOOR_DIV && i == 1 && way != STEADY)
            return ERRATIC;
        all |= dim->kind == RX_DIM_SUM && dim->coefficients[i] < 0 ? reversed(way) : way;
        has_negative_operand |= dim->operands[i]->range.low < 0;
    }
    bool keeps_order = dim->kind == RX_DIM_SUM || dim->kind == RX_DIM_MIN ||
                       dim->kind == RX_DIM_MAX ||
                       (dim->kind == RX_DIM_PRODUCT && !has_negative_operand) ||
                       (dim->kind == RX_DIM_FLOOR_DIV && dim->operands[1]->range.low >= 0);
    return all == STEADY || keeps_order ? (trend)all : ERRATIC;
}

static bool has_local(const rx_loop_walk *w, const rx_dim *dim) {
    for (size_t i = 0; i < dim->count; i++)
        if (has_local(w, dim->operands[i]))
            return true;
    return dim->kind == RX_DIM_SYMBOL && rx_table_get_address(&w->locals, dim);
}

/* The condition in the round in which it is hardest to meet, or NULL if that is not known. */
static const rx_cond *in_worst_round(const rx_cond *condition, const rx_walked_loop *loop) {
    if (!rx_dim_contains(condition, loop->round))
        return condition;
    trend way =
        condition->kind == RX_COND_GE ? trend_of(condition->operands[0], loop->round) : ERRATIC;
    if (way == ERRATIC)
        return NULL;
    return rx_dim_replace(condition, loop->round,
                          way == RISING ? rx_dim_int(condition->table, 0)
                                        : rx_dim_add_int(loop->count, -1));
}

/* The need without its rounds, as if no branch on them skipped any. False if it has no such form.
 */
static bool over_all_rounds(const rx_loop_walk *w, rx_loop_need *need) {
    const rx_cond *condition = need->check.condition;
    need->path = has_local(w, w->at.guard) ? rx_dim_int(w->dims, 1) : w->at.guard;
    for (const rx_walked_loop *loop = w->at.loop; loop && condition; loop = loop->outer) {
        condition = in_worst_round(condition, loop);
        if (!has_local(w, loop->count))
            need->path = rx_cond_and(need->path, rx_cond_at_least(loop->count, 1));
    }
    need->check.condition = condition;
    return condition && !has_local(w, condition);
}

static bool every_round_is_reached(const rx_loop_walk *w) {
    for (const rx_walked_loop *loop = w->at.loop; loop; loop = loop->outer)
        if (has_local(w, loop->count))
            return false;
    return !w->has_jumps && !has_local(w, w->at.guard);
}

static const rx_cond *in_some_round(const rx_loop_walk *w) {
    const rx_cond *path = w->at.guard;
    for (const rx_walked_loop *loop = w->at.loop; loop; loop = loop->outer)
        path = rx_cond_and(path, rx_cond_lt(loop->round, loop->count));
    return path;
}

static const rx_cond *as_claim(const rx_loop_need *need) {
    return rx_cond_or(rx_cond_not(need->path), need->check.condition);
}

/* Whether it is new, and does not hold by itself. */
static bool is_open(rx_loop_walk *w, const rx_loop_need *need) {
    const rx_cond *claim = as_claim(need);
    if (rx_cond_is_true(claim) || rx_table_get_address(&w->listed, claim))
        return false;
    rx_table_set_address(&w->listed, w->arena, claim, claim);
    return !rx_prove((rx_conds){0}, claim, w->budget);
}

void rx_add_loop_need(rx_loop_walk *w, rx_check check, const rx_dim *subject) {
    if (rx_cond_is_true(check.condition))
        return;
    rx_loop_need whole = {check};
    bool has_whole_form = over_all_rounds(w, &whole);
    if (has_whole_form && every_round_is_reached(w)) {
        if (is_open(w, &whole))
            RX_PUSH(w->arena, &w->exact, whole);
        return;
    }
    if (has_whole_form && rx_cond_is_true(as_claim(&whole)))
        return;
    rx_loop_need each = {check, in_some_round(w),
                         subject ? rx_table_get_address(&w->elements, subject) : NULL};
    each.check.code = RX_CODE_UNCHECKED;
    if (has_whole_form)
        each.check.condition = rx_cond_or(as_claim(&whole), check.condition);
    if (!is_open(w, &each))
        return;
    each.check.message = rx_format(w->arena, "%s, which only a run can tell", check.message);
    RX_PUSH(w->arena, &w->sufficient, each);
}

const rx_dim *rx_new_local(rx_loop_walk *w, unsigned flags) {
    const rx_dim *symbol = rx_dim_fresh(w->dims, flags);
    rx_table_set_address(&w->locals, w->arena, symbol, symbol);
    return symbol;
}
