#include "service/models/replacements.h"

struct rx_replacements {
    rx_arena *arena;
    rx_table by_symbol; /* a list of distinct dimensions for each */
    size_t longest;
};

static void pair_dim(rx_replacements *all, const rx_dim *stored, const rx_dim *replaced) {
    if (!stored || stored->kind != RX_DIM_SYMBOL || !stored->name)
        return;
    rx_dim_list *list = rx_table_get(&all->by_symbol, stored->name);
    if (!list) {
        list = RX_NEW(all->arena, rx_dim_list);
        rx_table_set(&all->by_symbol, all->arena, rx_format(all->arena, "%s", stored->name), list);
    }
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == replaced)
            return;
    /* With more, the limit on assumptions is passed anyway. */
    if (replaced && list->count <= RX_MAX_ASSUMPTIONS)
        RX_PUSH(all->arena, list, replaced);
    all->longest = list->count > all->longest ? list->count : all->longest;
}

/* `replaced` may be NULL. */
static void pair_types(rx_replacements *all, const rx_type *stored, const rx_type *replaced) {
    bool is_alike = replaced && replaced->kind == stored->kind && replaced->rank == stored->rank &&
                    replaced->field_count == stored->field_count;
    for (size_t i = 0; stored->kind == RX_TYPE_TUPLE && i < stored->field_count; i++)
        pair_types(all, stored->fields[i], is_alike ? replaced->fields[i] : NULL);
    for (int axis = 0; stored->shape && axis < stored->rank; axis++)
        pair_dim(all, stored->shape[axis],
                 is_alike && replaced->shape ? replaced->shape[axis] : NULL);
    if (stored->kind == RX_TYPE_PRIM && stored->values)
        pair_dim(all, stored->values[0], is_alike && replaced->values ? replaced->values[0] : NULL);
}

rx_replacements *rx_find_replacements(rx_arena *arena, const rx_function *stored,
                                      const rx_function *replaced) {
    rx_replacements *all = RX_NEW(arena, rx_replacements);
    *all = (rx_replacements){.arena = arena, .longest = 1};
    rx_table types = {0};
    for (size_t i = 0; i < replaced->body.params.count; i++) {
        const rx_node *param = replaced->body.params.items[i];
        rx_table_set(&types, arena, param->name, param->type);
    }
    for (size_t i = 0; i < stored->body.params.count; i++) {
        const rx_node *param = stored->body.params.items[i];
        pair_types(all, param->type, rx_table_get(&types, param->name));
    }
    return all;
}

size_t rx_reading_count(const rx_replacements *all) {
    return all ? all->longest : 1;
}

const rx_dim *rx_replacement(const rx_replacements *all, const char *symbol, size_t reading) {
    const rx_dim_list *list = all ? rx_table_get(&all->by_symbol, symbol) : NULL;
    if (!list)
        return NULL;
    if (list->count == 0)
        rx_throw(RX_CODE_UNKNOWN_SYMBOL,
                 "the stored `assume` is about `%s`, and `shapes` gives its parameter a type of "
                 "another rank, in which nothing stands for it",
                 symbol);
    return list->items[reading < list->count ? reading : list->count - 1];
}
