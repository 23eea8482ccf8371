/* A part in a few symbols is evaluated at each of their values. Interval arithmetic joins the
 * parts. */
#include "export/extent_ranges.h"

#include "dim/terms.h"

#define MOST_SYMBOLS 4
#define MOST_POINTS 65536
#define SHARES_OF_STEPS 8

typedef struct grid {
    rx_dim_list symbols;
    rx_interval ranges[MOST_SYMBOLS];
    rx_dim_list facts[MOST_SYMBOLS]; /* about that symbol alone */
    rx_interval seen;
} grid;

static bool evaluate(const rx_extent_ranges *r, const rx_dim *dim, int64_t *out_value) {
    *r->steps_left -= (int64_t)dim->size;
    return rx_dim_try_evaluate(dim, r->point, out_value);
}

static bool is_allowed(const rx_extent_ranges *r, const rx_dim_list *facts) {
    int64_t holds = 1;
    for (size_t i = 0; holds && i < facts->count; i++)
        holds = !evaluate(r, facts->items[i], &holds) || holds;
    return holds;
}

/* The values of one symbol that its facts allow, or more than MOST_POINTS. */
static int64_t count_values(const rx_extent_ranges *r, grid *all, size_t index) {
    const rx_dim *symbol = all->symbols.items[index];
    rx_interval range = all->ranges[index] = r->range_of_symbol(r->argument, symbol);
    if ((uint64_t)range.high - (uint64_t)range.low > MOST_POINTS || *r->steps_left < 0)
        return MOST_POINTS + 1;
    rx_dim_list named = {0};
    for (size_t i = 0; i < r->facts->count; i++) {
        named.count = 0;
        RX_PUSH(r->arena, &named, symbol);
        rx_dim_collect_symbols(r->facts->items[i], r->arena, &named);
        if (named.count == 1)
            RX_PUSH(r->arena, &all->facts[index], r->facts->items[i]);
    }
    int64_t count = 0;
    for (int64_t i = 0; i <= range.high - range.low; i++, --*r->steps_left) {
        r->point[symbol->value] = range.low + i;
        count += is_allowed(r, &all->facts[index]);
    }
    return count;
}

static void visit_points(const rx_extent_ranges *r, const rx_dim *dim, grid *all, size_t index) {
    if (index == all->symbols.count) {
        int64_t extent;
        if (evaluate(r, dim, &extent))
            all->seen =
                (rx_interval){rx_lesser(all->seen.low, extent), rx_greater(all->seen.high, extent)};
        return;
    }
    rx_interval range = all->ranges[index];
    for (int64_t i = 0; i <= range.high - range.low && --*r->steps_left >= 0; i++) {
        r->point[all->symbols.items[index]->value] = range.low + i;
        if (is_allowed(r, &all->facts[index]))
            visit_points(r, dim, all, index + 1);
    }
}

static bool try_all_values(const rx_extent_ranges *r, const rx_dim *dim, rx_interval *out_range) {
    grid all = {.seen = {INT64_MAX, INT64_MIN}};
    int64_t points = 1;
    rx_dim_collect_symbols(dim, r->arena, &all.symbols);
    if (all.symbols.count > MOST_SYMBOLS)
        return false;
    for (size_t i = 0; i < all.symbols.count; i++)
        if ((points *= count_values(r, &all, i)) > MOST_POINTS)
            return false;
    /* One long extent must leave steps for the others. */
    if (points * (int64_t)dim->size > *r->steps_left / SHARES_OF_STEPS)
        return false;
    visit_points(r, dim, &all, 0);
    *out_range = all.seen;
    return all.seen.low <= all.seen.high && *r->steps_left >= 0;
}

static rx_interval join_operands(rx_extent_ranges *r, const rx_dim *dim) {
    const rx_dim **operands = RX_NEW_ARRAY(r->arena, const rx_dim *, dim->count);
    for (size_t i = 0; i < dim->count; i++) {
        rx_dim narrowed = {.range = rx_range_of_extent(r, dim->operands[i])};
        operands[i] = RX_COPY_ARRAY(r->arena, rx_dim, &narrowed, 1);
    }
    rx_dim joined = *dim;
    joined.operands = operands;
    return rx_dim_range(&joined);
}

rx_interval rx_range_of_extent(rx_extent_ranges *r, const rx_dim *dim) {
    if (dim->count == 0)
        return dim->kind == RX_DIM_SYMBOL ? r->range_of_symbol(r->argument, dim) : dim->range;
    rx_interval *range = rx_table_get_address(&r->known, dim);
    if (range)
        return *range;
    range = RX_NEW(r->arena, rx_interval);
    if (!try_all_values(r, dim, range))
        *range = join_operands(r, dim);
    rx_table_set_address(&r->known, r->arena, dim, range);
    return *range;
}
