/* The size of a workspace that serves every run that the conditions allow.
 *
 * The prover gives each symbol a range, and the ranges make a box. A rehearsal at its top corner,
 * with the worst case of each tensor, bounds the memory in all of it. Where conditions tie symbols
 * together, as `past + seq <= 1024` does, that corner is far outside them: then the box that needs
 * the most is cut in two, again and again, and each half shrunk to the conditions. */
#include <string.h>

#include "base/memory.h"
#include "dim/prover/prove.h"
#include "export/extent_ranges.h"
#include "export/rehearsal.h"
#include "kernels/cpu/counts.h"

#define LARGEST_SYMBOL (INT64_C(1) << 40)
#define MOST_BOXES 24
#define MOST_SYMBOLS 64
/* With more symbols than this, they are lowered one at a time and not in all combinations. */
#define MOST_COMBINED 3
#define PROOF_STEPS (20 * RX_MAX_MODULE_PROOF_STEPS)
#define EVALUATION_STEPS 200000000
/* A little more than the peak, so that elements seldom have to move. */
#define SLACK_DIVISOR 16
/* For the records of scratch memory, of which a rehearsal has none. */
#define SPARE_RECORD_BYTES 6144

typedef struct box {
    struct bounder *bounder;
    rx_dim_list facts;
    rx_interval *ranges; /* for each symbol of the export */
    int64_t peak;
    rx_table extents; /* by address, to their `known_extent` */
} box;

typedef struct bounder {
    rx_export *e;
    rx_rehearsal rehearsal;
    rx_budget budget;
    int64_t evaluation_steps;
    int64_t *point, *trial; /* indexed as for rx_dim_evaluate */
    RX_VECTOR(box *) boxes;
} bounder;

static bool proves_at_most(const box *b, const rx_dim *dim, int64_t limit) {
    rx_conds facts = {b->facts.items, b->facts.count};
    return rx_prove(facts, rx_cond_le(dim, rx_dim_int(dim->table, limit)), &b->bounder->budget);
}

/* The least limit from `low` to `high` that is proved, or else `high`. */
static int64_t least_limit(const box *b, const rx_dim *dim, int64_t low, int64_t high) {
    if (low < high && !proves_at_most(b, dim, high - 1))
        return high;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (proves_at_most(b, dim, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return high;
}

static int64_t greatest(const box *b, const rx_dim *dim, int64_t least) {
    if (!proves_at_most(b, dim, LARGEST_SYMBOL))
        rx_throw(RX_CODE_UNCHECKED, "`assume` does not bound `%s`", rx_dim_string(dim));
    return least_limit(b, dim, least, LARGEST_SYMBOL);
}

static bool never_falls(const rx_dim *dim) {
    bool rises =
        dim->kind <= RX_DIM_FLOOR_DIV || dim->kind == RX_DIM_MIN || dim->kind == RX_DIM_MAX;
    if (dim->kind == RX_DIM_FLOOR_DIV)
        rises = rx_dim_is_int(dim->operands[1]) && dim->operands[1]->value > 0;
    for (size_t i = 0; rises && i < dim->count; i++)
        rises = never_falls(dim->operands[i]) &&
                (dim->kind != RX_DIM_SUM || dim->coefficients[i] > 0) &&
                (dim->kind != RX_DIM_PRODUCT || dim->operands[i]->range.low >= 0);
    return rises;
}

/* A symbol that the caller does not give belongs to a callee, or is another name for an extent.
 * It has its widest value at a corner, and may have any lower one elsewhere. */
static const rx_cond *limits_of_others(const rx_export *e, const rx_dim *dim,
                                       const int64_t *symbols) {
    if (dim->kind == RX_DIM_SYMBOL && !rx_is_given(e, dim))
        return rx_cond_le(dim, rx_dim_int(dim->table, symbols[dim->value]));
    const rx_cond *all = rx_dim_int(dim->table, 1);
    for (size_t i = 0; i < dim->count; i++)
        all = rx_cond_and(all, limits_of_others(e, dim->operands[i], symbols));
    return all;
}

typedef struct corner {
    const box *box;
    const int64_t *symbols;
} corner;

static rx_interval range_below(void *argument, const rx_dim *symbol) {
    const corner *at = argument;
    const rx_members *given = &at->box->bounder->e->symbols;
    for (size_t i = 0; i < given->count; i++)
        if (given->items[i].symbol == symbol)
            return at->box->ranges[i];
    return (rx_interval){symbol->range.low, at->symbols[symbol->value]};
}

/* Ranges see through long extents, and the prover through conditions that tie symbols together. */
static int64_t widest_below(corner at, const rx_dim *dim) {
    bounder *all = at.box->bounder;
    rx_extent_ranges ranges = {.arena = all->e->arena,
                               .facts = &at.box->facts,
                               .range_of_symbol = range_below,
                               .argument = &at,
                               .point = all->trial,
                               .steps_left = &all->evaluation_steps};
    int64_t here = rx_dim_evaluate(dim, at.symbols), high = rx_range_of_extent(&ranges, dim).high;
    if (high <= here || proves_at_most(at.box, dim, here))
        return here;
    return high > LARGEST_SYMBOL ? greatest(at.box, dim, here)
                                 : least_limit(at.box, dim, here, high);
}

typedef struct known_extent {
    const rx_cond *limits; /* under which it was found */
    int64_t widest;
} known_extent;

static int64_t bound_extent(void *argument, const rx_dim *dim, const int64_t *symbols) {
    box *b = argument;
    rx_export *e = b->bounder->e;
    if (never_falls(dim))
        return rx_dim_evaluate(dim, symbols);
    const rx_cond *limits = limits_of_others(e, dim, symbols);
    known_extent *known = rx_table_get_address(&b->extents, dim);
    if (!known || known->limits != limits) {
        known = RX_NEW(e->arena, known_extent);
        RX_PUSH(e->arena, &b->facts, limits);
        *known = (known_extent){limits, widest_below((corner){b, symbols}, dim)};
        b->facts.count--;
        rx_table_set_address(&b->extents, e->arena, dim, known);
    }
    return known->widest;
}

static int64_t *coordinate(const bounder *all, size_t symbol) {
    return &all->point[all->e->symbols.items[symbol].symbol->value];
}

static void go_to_corner(const box *b) {
    for (size_t i = 0; i < b->bounder->e->symbols.count; i++)
        *coordinate(b->bounder, i) = b->ranges[i].high;
}

static void measure_corner(box *b) {
    bounder *all = b->bounder;
    go_to_corner(b);
    all->rehearsal.worst = (rx_worst_case){bound_extent, b};
    b->peak = rx_rehearse(&all->rehearsal, all->point);
    all->rehearsal.worst = (rx_worst_case){0};
}

static void shrink(box *b) {
    const rx_members *symbols = &b->bounder->e->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        const rx_dim *symbol = symbols->items[i].symbol;
        rx_interval *range = &b->ranges[i];
        range->high = least_limit(b, symbol, range->low, range->high);
        range->low = -least_limit(b, rx_dim_mul_int(symbol, -1), -range->high, -range->low);
    }
}

static box *whole_box(bounder *all) {
    const rx_export *e = all->e;
    box *b = RX_NEW(e->arena, box);
    *b = (box){all, .ranges = RX_NEW_ARRAY(e->arena, rx_interval, e->symbols.count)};
    for (size_t i = 0; i < e->conditions.count; i++)
        RX_PUSH(e->arena, &b->facts, e->conditions.items[i].condition);
    for (size_t i = 0; i < e->symbols.count; i++) {
        const rx_dim *symbol = e->symbols.items[i].symbol;
        int64_t least = symbol->range.low < 0 ? -greatest(b, rx_dim_mul_int(symbol, -1), 0) : 0;
        b->ranges[i] = (rx_interval){least, greatest(b, symbol, least)};
    }
    shrink(b);
    return b;
}

static box *part_of(const box *whole, size_t symbol, rx_interval range) {
    const rx_export *e = whole->bounder->e;
    const rx_dim *dim = e->symbols.items[symbol].symbol;
    box *part = RX_NEW(e->arena, box);
    *part = (box){whole->bounder,
                  .ranges = RX_COPY_ARRAY(e->arena, rx_interval, whole->ranges, e->symbols.count)};
    for (size_t i = 0; i < whole->facts.count; i++)
        RX_PUSH(e->arena, &part->facts, whole->facts.items[i]);
    RX_PUSH(e->arena, &part->facts, rx_cond_at_least(dim, range.low));
    RX_PUSH(e->arena, &part->facts, rx_cond_le(dim, rx_dim_int(dim->table, range.high)));
    part->ranges[symbol] = range;
    shrink(part);
    measure_corner(part);
    return part;
}

/* The widest symbol of a condition that the corner breaks. False if it breaks none. */
static bool find_cut(const box *b, size_t *out_symbol) {
    const rx_export *e = b->bounder->e;
    int64_t widest = 0, holds;
    go_to_corner(b);
    for (size_t k = 0; k < e->conditions.count; k++) {
        const rx_cond *condition = e->conditions.items[k].condition;
        if (rx_dim_try_evaluate(condition, b->bounder->point, &holds) && holds)
            continue;
        for (size_t i = 0; i < e->symbols.count; i++) {
            int64_t width = b->ranges[i].high - b->ranges[i].low;
            if (width > widest && rx_dim_contains(condition, e->symbols.items[i].symbol)) {
                widest = width;
                *out_symbol = i;
            }
        }
    }
    return widest > 0;
}

static void cut_boxes(bounder *all) {
    while (all->boxes.count < MOST_BOXES) {
        size_t worst = 0, symbol = 0;
        for (size_t i = 1; i < all->boxes.count; i++)
            worst = all->boxes.items[i]->peak > all->boxes.items[worst]->peak ? i : worst;
        const box *whole = all->boxes.items[worst];
        if (!find_cut(whole, &symbol))
            return;
        rx_interval range = whole->ranges[symbol];
        int64_t middle = range.low + (range.high - range.low) / 2;
        all->boxes.items[worst] = part_of(whole, symbol, (rx_interval){range.low, middle});
        box *upper = part_of(whole, symbol, (rx_interval){middle + 1, range.high});
        RX_PUSH(all->e->arena, &all->boxes, upper);
    }
}

/* ---- Points below a corner, at which tensors may be laid out otherwise ---- */

/* An extent of 0 or 1 has no say in a layout, and a slice that is not whole is not dense. */
enum { AT_TOP, BELOW_TOP, AT_ONE, AT_BOTTOM, LEVELS };

static int64_t level_of(rx_interval range, size_t level) {
    const int64_t levels[LEVELS] = {range.high, range.high - 1, 1, range.low};
    return rx_greater(range.low, rx_lesser(levels[level], range.high));
}

static void rehearse_point(void *argument) {
    box *b = argument;
    b->peak = rx_greater(b->peak, rx_rehearse(&b->bounder->rehearsal, b->bounder->point));
}

/* A point that breaks a requirement may have no shapes at all. */
static void try_point(box *b) {
    rx_failure failure;
    if (!rx_guard(rehearse_point, b, &failure) &&
        (failure.code == RX_CODE_UNCHECKED || failure.code == RX_CODE_TIMEOUT))
        rx_rethrow(&failure);
}

static void measure_lower_points(box *b) {
    size_t count = b->bounder->e->symbols.count;
    for (size_t choice = 0; count <= MOST_COMBINED && choice < (size_t)1 << 2 * count; choice++) {
        for (size_t i = 0; i < count; i++)
            *coordinate(b->bounder, i) = level_of(b->ranges[i], (choice >> 2 * i) % LEVELS);
        try_point(b);
    }
    for (size_t choice = 0; count > MOST_COMBINED && choice < count * LEVELS; choice++) {
        go_to_corner(b);
        *coordinate(b->bounder, choice / LEVELS) =
            level_of(b->ranges[choice / LEVELS], choice % LEVELS);
        try_point(b);
    }
}

/* ---- The whole ---- */

/* `widest` remembers the extents, which all layers share. */
static int64_t most_bytes(const box *whole, rx_table *widest, const rx_type *type) {
    int64_t bytes = (int64_t)rx_dtype_size(type->dtype);
    for (int axis = 0; axis < type->rank; axis++) {
        const rx_dim *dim = type->shape[axis];
        int64_t *known = rx_table_get_address(widest, dim);
        if (!known) {
            known = RX_NEW(whole->bounder->e->arena, int64_t);
            *known = greatest(whole, dim, 1);
            rx_table_set_address(widest, whole->bounder->e->arena, dim, known);
        }
        bytes = rx_checked_mul(bytes, *known);
    }
    return rx_round_up(bytes, RX_ALIGNMENT);
}

static int64_t bound_states(rx_export *e, const box *whole) {
    int64_t total = 0;
    rx_table widest = {0};
    for (size_t i = 0; i < e->states.count; i++) {
        rx_saved_state *state = &e->states.items[i];
        state->most_bytes =
            rx_greater(most_bytes(whole, &widest, e->inputs.items[state->input].type),
                       most_bytes(whole, &widest, e->entry->body.result->type->fields[i + 1]));
        total = rx_checked_add(total, state->most_bytes);
    }
    return total;
}

static void find_bound(void *argument) {
    rx_export *e = argument;
    if (e->symbols.count > MOST_SYMBOLS)
        rx_throw(RX_CODE_UNCHECKED, "it has more than %d symbols", MOST_SYMBOLS);
    bounder *all = RX_NEW(e->arena, bounder);
    *all = (bounder){e, .budget = {PROOF_STEPS}, .evaluation_steps = EVALUATION_STEPS,
                     .trial = RX_NEW_ARRAY(e->arena, int64_t, e->program->plan.symbol_count),
                     .point = RX_NEW_ARRAY(e->arena, int64_t, e->program->plan.symbol_count)};
    box *whole = whole_box(all);
    rx_start_rehearsing(&all->rehearsal, e);
    measure_corner(whole);
    int64_t states = bound_states(e, whole), peak = 0;
    RX_PUSH(e->arena, &all->boxes, whole);
    cut_boxes(all);
    for (size_t i = 0; i < all->boxes.count; i++) {
        measure_lower_points(all->boxes.items[i]);
        peak = rx_greater(peak, all->boxes.items[i]->peak);
    }
    e->bound = (rx_memory_bound){
        .records = rx_round_up(all->rehearsal.records + SPARE_RECORD_BYTES, RX_ALIGNMENT),
        .states = states,
        .elements =
            rx_round_up(rx_checked_add(peak, peak / SLACK_DIVISOR + RX_STEP_PADDING), RX_ALIGNMENT),
        .per_thread = all->rehearsal.per_thread};
}

void rx_bound_memory(rx_export *e) {
    rx_failure failure;
    if (rx_guard(find_bound, e, &failure))
        return;
    if (failure.code == RX_CODE_TIMEOUT)
        rx_rethrow(&failure);
    e->why_unbounded = rx_format(e->arena, "%s%s",
                                 failure.code == RX_CODE_UNCHECKED ? "" : "at the largest sizes, ",
                                 failure.message);
}
