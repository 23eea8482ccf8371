/* Replacing and listing the symbols of a dimension. */
#include "dim/terms.h"

typedef struct substitution {
    rx_replace_symbol *replace;
    const void *argument;
    const rx_dim *part, *replacement; /* where there is no `replace` */
    rx_dims *table;                   /* of the result, or NULL for the same one */
} substitution;

static const rx_dim *apply(const substitution *change, const rx_dim *dim);

/* One step of rebuilding `dim` from left to right: `so_far` joined with its operand `index`. */
static const rx_dim *rejoin(const rx_dim *dim, const rx_dim *so_far, size_t index,
                            const rx_dim *operand) {
    static const rx_dim *(*const binary[])(const rx_dim *, const rx_dim *) = {
        [RX_DIM_PRODUCT] = rx_dim_mul, [RX_DIM_FLOOR_DIV] = rx_dim_floor_div,
        [RX_DIM_MOD] = rx_dim_mod,     [RX_DIM_MIN] = rx_dim_min,
        [RX_DIM_MAX] = rx_dim_max,     [RX_COND_AND] = rx_cond_and,
        [RX_COND_OR] = rx_cond_or,
    };
    switch (dim->kind) {
    case RX_DIM_SUM:
        operand = rx_dim_mul_int(operand, dim->coefficients[index]);
        return so_far ? rx_dim_add(so_far, operand) : rx_dim_add_int(operand, dim->value);
    case RX_COND_GE:
        return rx_cond_at_least(operand, 0);
    case RX_COND_EQ:
        return rx_cond_eq_int(operand, 0);
    case RX_COND_NE:
        return rx_cond_not(rx_cond_eq_int(operand, 0));
    default:
        return so_far ? binary[dim->kind](so_far, operand) : operand;
    }
}

/* The choice that is not taken may divide by zero, so it is left alone. */
static const rx_dim *apply_to_select(const substitution *change, const rx_dim *dim) {
    const rx_cond *condition = apply(change, dim->operands[0]);
    if (!condition)
        return NULL;
    if (rx_dim_is_int(condition))
        return apply(change, dim->operands[condition->value ? 1 : 2]);
    const rx_dim *then = apply(change, dim->operands[1]);
    const rx_dim *otherwise = apply(change, dim->operands[2]);
    if (condition == dim->operands[0] && then == dim->operands[1] && otherwise == dim->operands[2])
        return dim;
    return then && otherwise ? rx_dim_select(condition, then, otherwise) : NULL;
}

static const rx_dim *apply(const substitution *change, const rx_dim *dim) {
    if (dim == change->part)
        return change->replacement;
    if (change->part && !rx_dim_contains(dim, change->part))
        return dim;
    if (dim->kind == RX_DIM_INT)
        return change->table ? rx_dim_int(change->table, dim->value) : dim;
    if (dim->kind == RX_DIM_SYMBOL)
        return change->replace ? change->replace(change->argument, dim)
                               : rx_dim_symbol(change->table, dim->name, dim->flags);
    if (dim->kind == RX_DIM_SELECT)
        return apply_to_select(change, dim);
    const rx_dim *result = NULL;
    for (size_t i = 0; i < dim->count; i++) {
        const rx_dim *operand = apply(change, dim->operands[i]);
        if (!operand)
            return NULL;
        result = rejoin(dim, result, i, operand);
        if ((dim->kind == RX_COND_AND && rx_cond_is_false(result)) ||
            (dim->kind == RX_COND_OR && rx_cond_is_true(result)))
            break;
    }
    return result;
}

const rx_dim *rx_dim_map_operands(const rx_dim *dim, rx_change_operand *change, void *argument) {
    if (dim->kind == RX_DIM_SELECT) {
        const rx_cond *condition = change(argument, dim->operands[0]);
        const rx_dim *then = change(argument, dim->operands[1]);
        return rx_dim_select(condition, then, change(argument, dim->operands[2]));
    }
    const rx_dim *result = dim->count ? NULL : dim;
    for (size_t i = 0; i < dim->count; i++)
        result = rejoin(dim, result, i, change(argument, dim->operands[i]));
    return result;
}

const rx_dim *rx_dim_substitute(const rx_dim *dim, rx_replace_symbol *replace,
                                const void *argument) {
    return apply(&(substitution){replace, argument}, dim);
}

const rx_dim *rx_dim_replace(const rx_dim *dim, const rx_dim *part, const rx_dim *value) {
    return apply(&(substitution){.part = part, .replacement = value}, dim);
}

const rx_dim *rx_dim_copy_to(rx_dims *table, const rx_dim *dim) {
    return apply(&(substitution){.table = table}, dim);
}

bool rx_dim_contains(const rx_dim *dim, const rx_dim *part) {
    for (size_t i = 0; dim->id > part->id && i < dim->count; i++)
        if (rx_dim_contains(dim->operands[i], part))
            return true;
    return dim == part;
}

bool rx_dim_is_listed(const rx_dim_list *list, const rx_dim *dim) {
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == dim)
            return true;
    return false;
}

void rx_dim_collect_symbols(const rx_dim *dim, rx_arena *arena, rx_dim_list *symbols) {
    for (size_t i = 0; i < dim->count; i++)
        rx_dim_collect_symbols(dim->operands[i], arena, symbols);
    if (dim->kind == RX_DIM_SYMBOL && !rx_dim_is_listed(symbols, dim))
        RX_PUSH(arena, symbols, dim);
}
