/* It works from the inside out, so that each question for the prover is small. A symbol with a
 * known remainder is written as a multiple of its quotient, after which its divisions come out by
 * themselves, and is put together again at the end. */
#include "dim/prover/shorten.h"

#include "dim/prover/inequalities.h"
#include "dim/terms.h"

/* A larger condition is left as it is, and a harder one too. */
#define LARGEST_QUESTION (2 * (size_t)RX_SMALL_DIM)
#define STEPS_PER_QUESTION 2000
#define MOST_POINTS 8
#define TRIED_POINTS 48
#define LARGEST_CANCELLED_PRIME 31

/* `symbol % step == remainder` */
static bool gives_remainder(const rx_cond *fact, const rx_dim *symbol, int64_t *out_step,
                            int64_t *out_remainder) {
    if (fact->kind != RX_COND_EQ || rx_term_count(fact->operands[0]) != 1)
        return false;
    rx_term term = rx_term_at(fact->operands[0], 0);
    const rx_dim *mod = term.monomial;
    if (term.coefficient != 1 || mod->kind != RX_DIM_MOD || mod->operands[0] != symbol ||
        !rx_dim_is_int(mod->operands[1]))
        return false;
    *out_step = mod->operands[1]->value;
    *out_remainder = -rx_constant_term(fact->operands[0]);
    return true;
}

static void narrow(rx_conds facts, const rx_dim *symbol, rx_progression *values,
                   int64_t *remainder) {
    rx_interval range = rx_stated_range(facts, symbol);
    values->first = rx_greater(values->first, range.low);
    values->last = rx_lesser(values->last, range.high);
    for (size_t i = 0; i < facts.count; i++) {
        const rx_cond *fact = facts.items[i];
        int64_t step, left;
        if (fact->kind == RX_COND_AND)
            narrow((rx_conds){fact->operands, fact->count}, symbol, values, remainder);
        if (gives_remainder(fact, symbol, &step, &left) && step > values->step) {
            values->step = step;
            *remainder = left;
        }
        const rx_dim *zero = fact->kind == RX_COND_EQ ? fact->operands[0] : NULL;
        if (zero && rx_term_count(zero) == 1 && rx_term_at(zero, 0).monomial == symbol &&
            rx_constant_term(zero) != INT64_MIN)
            values->first = values->last = -rx_constant_term(zero);
    }
}

rx_progression rx_stated_values(rx_conds facts, const rx_dim *symbol) {
    rx_progression values = {0, 1, INT64_MAX};
    int64_t remainder = 0;
    narrow(facts, symbol, &values, &remainder);
    if (values.first < INT64_MAX - values.step)
        values.first += rx_floor_mod(remainder - values.first, values.step);
    return values;
}

/* ---- Deciding a condition ---- */

static bool holds_at(const rx_cond *condition, const int64_t *point) {
    int64_t value;
    return rx_dim_try_evaluate(condition, point, &value) && value;
}

/* The first has the least values, and the others are spread by a hash. */
static int64_t *make_point(const rx_shortener *r, rx_arena *arena, const rx_dim_list *symbols,
                           uint64_t number) {
    int64_t *point = RX_NEW_ARRAY(arena, int64_t, r->point_length);
    for (size_t i = 0; i < r->point_length; i++)
        point[i] = 1 + (int64_t)(rx_hash_mix(number, i) % (number + 1));
    for (size_t i = 0; i < symbols->count; i++) {
        rx_progression values = rx_stated_values(r->facts, symbols->items[i]);
        int64_t *own = &point[symbols->items[i]->value], room = values.last - values.first;
        *own = values.first +
               rx_lesser((*own - 1) * (int64_t)number, room / values.step) * values.step;
    }
    return point;
}

static void find_points(rx_shortener *r, rx_dims *dims) {
    r->point_length = 2 * dims->symbol_count;
    r->points.count = 0;
    rx_dim_list symbols = {0};
    for (size_t i = 0; i < r->facts.count && symbols.count < MOST_POINTS * MOST_POINTS; i++)
        rx_dim_collect_symbols(r->facts.items[i], dims->arena, &symbols);
    for (uint64_t number = 0; number < TRIED_POINTS && r->points.count < MOST_POINTS; number++) {
        const int64_t *point = make_point(r, dims->arena, &symbols, number * number);
        r->budget->steps -= (int64_t)(r->point_length + r->facts.count) / 16;
        size_t met = 0;
        while (met < r->facts.count && holds_at(r->facts.items[met], point))
            met++;
        if (met == r->facts.count)
            RX_PUSH(dims->arena, &r->points, point);
    }
}

/* Most claims are false, which a point shows far sooner than the prover gives up. */
static bool is_certain(rx_shortener *r, const rx_cond *claim) {
    if (rx_dim_is_int(claim) || claim->size > LARGEST_QUESTION || r->budget->steps <= 0)
        return rx_cond_is_true(claim);
    const rx_cond *known = rx_table_get_address(&r->decided, claim);
    if (known)
        return rx_cond_is_true(known);
    if (claim->table->symbol_count > r->point_length)
        find_points(r, claim->table);
    bool certain = true;
    for (size_t i = 0; certain && i < r->points.count; i++)
        certain = holds_at(claim, r->points.items[i]);
    rx_budget share = rx_budget_share(r->budget, STEPS_PER_QUESTION);
    r->budget->steps--;
    certain = certain && rx_prove(r->facts, claim, &share);
    r->budget->steps += share.steps;
    rx_table_set_address(&r->decided, claim->table->arena, claim,
                         rx_dim_int(claim->table, certain));
    return certain;
}

static const rx_cond *decided(rx_shortener *r, const rx_cond *condition) {
    if (is_certain(r, condition))
        return rx_dim_int(condition->table, 1);
    return is_certain(r, rx_cond_not(condition)) ? rx_dim_int(condition->table, 0) : condition;
}

/* ---- Reducing ---- */

typedef struct pass {
    rx_shortener *shortener;
    bool expands; /* the symbols with a known remainder */
} pass;

static const rx_dim *reduce(void *argument, const rx_dim *dim);

static const rx_dim *expanded(const rx_shortener *r, const rx_dim *symbol) {
    rx_progression values = rx_stated_values(r->facts, symbol);
    const rx_dim *multiple = rx_dim_mul_int(rx_dim_floor_div_int(symbol, values.step), values.step);
    return rx_dim_add_int(multiple, values.first % values.step);
}

static const rx_dim *reduce_select(pass *work, const rx_dim *select) {
    const rx_cond *condition = reduce(work, select->operands[0]);
    if (rx_dim_is_int(condition))
        return reduce(work, select->operands[condition->value ? 1 : 2]);
    const rx_dim *then = reduce(work, select->operands[1]);
    const rx_dim *otherwise = reduce(work, select->operands[2]);
    if (then->size + otherwise->size <= LARGEST_QUESTION) {
        const rx_cond *agree = rx_cond_eq(then, otherwise);
        if (is_certain(work->shortener, rx_cond_or(rx_cond_not(condition), agree)))
            return otherwise;
        if (is_certain(work->shortener, rx_cond_or(condition, agree)))
            return then;
    }
    return rx_dim_select(condition, then, otherwise);
}

/* Drops each operand that another always beats. */
static const rx_dim *reduce_extreme(rx_shortener *r, const rx_dim *extreme) {
    bool is_min = extreme->kind == RX_DIM_MIN;
    const rx_dim *so_far = extreme->operands[0];
    for (size_t i = 1; i < extreme->count; i++) {
        const rx_dim *next = extreme->operands[i];
        if (is_certain(r, rx_cond_le(so_far, next)))
            so_far = is_min ? so_far : next;
        else if (is_certain(r, rx_cond_le(next, so_far)))
            so_far = is_min ? next : so_far;
        else
            so_far = is_min ? rx_dim_min(so_far, next) : rx_dim_max(so_far, next);
    }
    return so_far;
}

static const rx_dim *reduce_anew(pass *work, const rx_dim *dim) {
    if (dim->kind == RX_DIM_SYMBOL)
        return expanded(work->shortener, dim);
    if (dim->kind == RX_DIM_SELECT)
        return reduce_select(work, dim);
    const rx_dim *built = rx_dim_map_operands(dim, reduce, work);
    if (built->kind == RX_DIM_MIN || built->kind == RX_DIM_MAX)
        return reduce_extreme(work->shortener, built);
    return dim->kind >= RX_COND_GE ? decided(work->shortener, built) : built;
}

static const rx_dim *reduce(void *argument, const rx_dim *dim) {
    pass *work = argument;
    if (rx_dim_is_int(dim) || (dim->kind == RX_DIM_SYMBOL && !work->expands))
        return dim;
    rx_table *known = &work->shortener->reduced[work->expands];
    const rx_dim *reduced = rx_table_get_address(known, dim);
    if (!reduced) {
        reduced = reduce_anew(work, dim);
        rx_table_set_address(known, dim->table->arena, dim, reduced);
    }
    return reduced;
}

/* ---- Putting symbols together again ---- */

static const rx_dim *contract(void *shortener, const rx_dim *dim);

/* The divisor of a factor such as h // 32, if it is known to leave no remainder. Otherwise 1. */
static int64_t exact_divisor(const rx_shortener *r, const rx_dim *factor) {
    if (factor->kind != RX_DIM_FLOOR_DIV || !rx_dim_is_int(factor->operands[1]) ||
        factor->operands[0]->kind != RX_DIM_SYMBOL)
        return 1;
    int64_t divisor = factor->operands[1]->value;
    rx_progression values = rx_stated_values(r->facts, factor->operands[0]);
    return values.step % divisor == 0 && values.first % divisor == 0 ? divisor : 1;
}

/* Takes `prime` out of the coefficient and of the greatest divisor that has it. */
static bool cancel_prime(int64_t prime, int64_t *coefficient, int64_t *divisors, size_t count) {
    int64_t *greatest = NULL;
    for (size_t i = 0; *coefficient % prime == 0 && i < count; i++)
        if (divisors[i] % prime == 0 && (!greatest || divisors[i] > *greatest))
            greatest = &divisors[i];
    if (greatest) {
        *greatest /= prime;
        *coefficient /= prime;
    }
    return greatest != NULL;
}

/* Where 32 divides h and w, 16 * (h // 32) * (w // 32) is (h // 8) * (w // 8). */
static const rx_dim *contract_term(rx_shortener *r, rx_term term) {
    rx_dims *dims = term.monomial->table;
    size_t count = rx_factor_count(term.monomial);
    int64_t *divisors = RX_NEW_ARRAY(dims->arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        divisors[i] = exact_divisor(r, rx_factor_at(term.monomial, i));
    for (int64_t prime = 2; prime <= LARGEST_CANCELLED_PRIME;)
        prime += !cancel_prime(prime, &term.coefficient, divisors, count);
    const rx_dim *product = rx_dim_int(dims, term.coefficient);
    for (size_t i = 0; i < count; i++) {
        const rx_dim *factor = rx_factor_at(term.monomial, i);
        bool has_changed = divisors[i] != exact_divisor(r, factor);
        product =
            rx_dim_mul(product, has_changed ? rx_dim_floor_div_int(factor->operands[0], divisors[i])
                                            : contract(r, factor));
    }
    return product;
}

static const rx_dim *contract(void *shortener, const rx_dim *dim) {
    rx_shortener *r = shortener;
    const rx_dim *result = dim->count ? rx_table_get_address(&r->contracted, dim) : dim;
    if (result)
        return result;
    if (dim->kind == RX_DIM_SUM) {
        result = rx_dim_int(dim->table, dim->value);
        for (size_t i = 0; i < dim->count; i++)
            result = rx_dim_add(result, contract_term(r, rx_term_at(dim, i)));
    } else {
        result = rx_dim_map_operands(dim, contract, r);
    }
    rx_table_set_address(&r->contracted, dim->table->arena, dim, result);
    return result;
}

typedef struct attempt {
    pass work;
    const rx_dim *dim, *best;
} attempt;

static void try_to_shorten(void *argument) {
    attempt *own = argument;
    const rx_dim *result = reduce(&own->work, own->dim);
    result = own->work.expands ? contract(own->work.shortener, result) : result;
    own->best = result->size < own->best->size ? result : own->best;
}

static bool mentions_remainder(const rx_dim *dim) {
    for (size_t i = 0; i < dim->count; i++)
        if (mentions_remainder(dim->operands[i]))
            return true;
    return dim->kind == RX_DIM_MOD;
}

const rx_dim *rx_shorten(rx_shortener *shortener, const rx_dim *dim) {
    if (dim->count == 0)
        return dim;
    /* A step that overflows, or divides by zero, leaves the dimension as it was. */
    attempt own = {{shortener}, dim, dim};
    for (size_t i = 0; i < shortener->facts.count && !own.work.expands; i++)
        own.work.expands = mentions_remainder(shortener->facts.items[i]);
    if (own.work.expands)
        rx_try(try_to_shorten, &own);
    if (own.best->count == 0)
        return own.best;
    const rx_dim *with_remainders = own.best;
    own = (attempt){{shortener}, dim, dim};
    rx_try(try_to_shorten, &own);
    return with_remainders->size < own.best->size ? with_remainders : own.best;
}
