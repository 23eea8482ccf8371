#include "service/states/first_values.h"

/* A symbol may follow from one that a later requirement gives. */
#define ROUNDS 3

typedef struct census {
    const rx_dim *unknown;
    bool has_several, has_known;
} census;

static void count_symbols(const rx_known_symbols *symbols, const rx_dim *dim, census *found) {
    for (size_t i = 0; i < dim->count; i++)
        count_symbols(symbols, dim->operands[i], found);
    if (dim->kind != RX_DIM_SYMBOL)
        return;
    if (symbols->known[dim->value]) {
        found->has_known = true;
        return;
    }
    found->has_several |= found->unknown && found->unknown != dim;
    found->unknown = dim;
}

static census census_of(const rx_known_symbols *symbols, const rx_dim *dim) {
    census found = {0};
    count_symbols(symbols, dim, &found);
    return found;
}

bool rx_foresee(const rx_known_symbols *symbols, const rx_dim *dim, int64_t *out_value) {
    return !census_of(symbols, dim).unknown && rx_dim_try_evaluate(dim, symbols->values, out_value);
}

static bool value_with(const rx_known_symbols *symbols, const rx_dim *dim, const rx_dim *symbol,
                       int64_t tried, int64_t *out_value) {
    int64_t *slot = &symbols->values[symbol->value], before = *slot;
    *slot = tried;
    bool has_value = rx_dim_try_evaluate(dim, symbols->values, out_value);
    *slot = before;
    return has_value;
}

/* Where `dim` reaches `target`, rounded up, were it linear in the symbol. Otherwise -1. */
static int64_t root_of(const rx_known_symbols *symbols, const rx_dim *dim, const rx_dim *symbol,
                       int64_t target) {
    int64_t at_0, at_1, slope, gap;
    if (!value_with(symbols, dim, symbol, 0, &at_0) ||
        !value_with(symbols, dim, symbol, 1, &at_1) || __builtin_sub_overflow(at_1, at_0, &slope) ||
        __builtin_sub_overflow(target, at_0, &gap) || slope == 0 || gap == INT64_MIN)
        return -1;
    return gap / slope + (gap % slope != 0);
}

static void equate(const rx_known_symbols *symbols, const rx_dim *dim, int64_t target) {
    census found = census_of(symbols, dim);
    if (!found.unknown || found.has_several)
        return;
    int64_t root = root_of(symbols, dim, found.unknown, target), value;
    if (root >= 0 && value_with(symbols, dim, found.unknown, root, &value) && value == target) {
        symbols->values[found.unknown->value] = root;
        symbols->known[found.unknown->value] = true;
    }
}

/* The largest of the values at which a comparison turns. Of `n == 1 or n == 64`, as broadcasting
 * asks, it is 64 that is meant. */
static int64_t turning_point(const rx_known_symbols *symbols, const rx_cond *condition,
                             const rx_dim *symbol) {
    if (condition->kind == RX_COND_GE || condition->kind == RX_COND_EQ)
        return root_of(symbols, condition->operands[0], symbol, 0);
    int64_t largest = condition->kind == RX_COND_NE ? 1 : -1;
    for (size_t i = 0; condition->kind != RX_COND_NE && i < condition->count; i++) {
        int64_t point = turning_point(symbols, condition->operands[i], symbol);
        largest = point > largest ? point : largest;
    }
    return largest;
}

/* A bound that depends on other inputs is left for the run to refuse: to meet it would be to make
 * up a past that the client does not have. */
static void heed(const rx_known_symbols *symbols, const rx_cond *condition) {
    if (condition->kind == RX_COND_EQ) {
        equate(symbols, condition->operands[0], 0);
        return;
    }
    for (size_t i = 0; condition->kind == RX_COND_AND && i < condition->count; i++)
        heed(symbols, condition->operands[i]);
    census found = census_of(symbols, condition);
    int64_t holds;
    if (!found.unknown || found.has_several || found.has_known ||
        !rx_dim_try_evaluate(condition, symbols->values, &holds) || holds)
        return;
    int64_t point = turning_point(symbols, condition, found.unknown);
    if (point > 0 && value_with(symbols, condition, found.unknown, point, &holds) && holds)
        symbols->values[found.unknown->value] = point;
}

static void learn_from(const rx_known_symbols *symbols, const rx_type *type,
                       const rx_value *input) {
    const rx_tensor *tensor = &input->tensor;
    if (type->kind == RX_TYPE_PRIM && type->values && input->kind == RX_VALUE_PRIM)
        equate(symbols, type->values[0], rx_load_int(tensor->dtype, tensor->data));
    for (int axis = 0; type->rank == tensor->rank && axis < type->rank; axis++)
        equate(symbols, type->shape[axis], tensor->shape[axis]);
}

rx_known_symbols rx_find_symbols(rx_arena *arena, const rx_model *model, rx_value *const *inputs) {
    const rx_node_list *params = &model->entry->body.params;
    size_t count = model->module->dims.symbol_count;
    rx_known_symbols symbols = {RX_NEW_ARRAY(arena, int64_t, count),
                                RX_NEW_ARRAY(arena, bool, count)};
    bool has_all = true;
    for (int round = 0; round == 0 || (!has_all && round < ROUNDS); round++) {
        for (size_t i = 0; i < params->count; i++) {
            has_all &= inputs[i] != NULL;
            if (inputs[i])
                learn_from(&symbols, params->items[i]->type, inputs[i]);
        }
        for (size_t i = 0; !has_all && i < model->conditions.count; i++)
            heed(&symbols, model->conditions.items[i]);
    }
    return symbols;
}
