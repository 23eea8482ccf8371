/* A part in one symbol is evaluated at each value of it. Interval arithmetic joins the parts. */
#include "export/extent_ranges.h"

#include "dim/terms.h"

#define MOST_VALUES 16384

/* False if it has several. `*symbol` starts as NULL. */
static bool find_only_symbol(const rx_dim *dim, const rx_dim **symbol) {
    if (dim->kind == RX_DIM_SYMBOL && !*symbol)
        *symbol = dim;
    bool is_only = dim->kind != RX_DIM_SYMBOL || *symbol == dim;
    for (size_t i = 0; is_only && i < dim->count; i++)
        is_only = find_only_symbol(dim->operands[i], symbol);
    return is_only;
}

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

static bool try_all_values(const rx_extent_ranges *r, const rx_dim *dim, const rx_dim *symbol,
                           rx_interval *out_range) {
    rx_interval values = r->range_of_symbol(r->argument, symbol), seen = {INT64_MAX, INT64_MIN};
    if ((uint64_t)values.high - (uint64_t)values.low > MOST_VALUES || *r->steps_left < 0)
        return false;
    rx_dim_list facts = {0};
    for (size_t i = 0; i < r->facts->count; i++)
        if (find_only_symbol(r->facts->items[i], &symbol))
            RX_PUSH(r->arena, &facts, r->facts->items[i]);
    for (int64_t i = 0, extent; i <= values.high - values.low && *r->steps_left >= 0; i++) {
        r->point[symbol->value] = values.low + i;
        if (is_allowed(r, &facts) && evaluate(r, dim, &extent))
            seen = (rx_interval){rx_lesser(seen.low, extent), rx_greater(seen.high, extent)};
    }
    *out_range = seen;
    return seen.low <= seen.high && *r->steps_left >= 0;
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
    const rx_dim *symbol = NULL;
    if (!find_only_symbol(dim, &symbol) || !symbol || !try_all_values(r, dim, symbol, range))
        *range = join_operands(r, dim);
    rx_table_set_address(&r->known, r->arena, dim, range);
    return *range;
}
