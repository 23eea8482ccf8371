/* The table that makes each dimension exist once. */
#include <string.h>

#include "dim/terms.h"

static uint64_t hash_of(const rx_dim *dim) {
    if (dim->kind == RX_DIM_SYMBOL)
        return rx_hash_mix(rx_hash_string(dim->name), dim->flags);
    uint64_t hash = rx_hash_mix(dim->kind, 0);
    hash = rx_hash_mix(hash, (uint64_t)dim->value);
    for (size_t i = 0; i < dim->count; i++) {
        hash = rx_hash_mix(hash, dim->operands[i]->id);
        if (dim->coefficients)
            hash = rx_hash_mix(hash, (uint64_t)dim->coefficients[i]);
    }
    return hash;
}

static bool same_dim(const void *left, const void *right) {
    const rx_dim *a = left, *b = right;
    if (a->kind != b->kind || a->count != b->count)
        return false;
    if (a->kind == RX_DIM_SYMBOL)
        return a->flags == b->flags && strcmp(a->name, b->name) == 0;
    for (size_t i = 0; i < a->count; i++)
        if (a->operands[i] != b->operands[i] ||
            (a->coefficients && a->coefficients[i] != b->coefficients[i]))
            return false;
    return a->value == b->value;
}

void rx_throw_dim_too_large(void) {
    rx_throw(RX_CODE_LIMIT_EXCEEDED,
             "a dimension grows past the limit of %d operands and operators, or of %d terms",
             RX_MAX_DIM_SIZE, RX_MAX_TERMS);
}

const rx_dim *rx_dim_intern(rx_dims *dims, rx_dim shape) {
    uint64_t hash = hash_of(&shape);
    const rx_dim *known = rx_table_find(&dims->interned, &shape, hash, same_dim);
    if (known)
        return known;

    shape.size = 1;
    for (size_t i = 0; i < shape.count; i++) {
        shape.size += shape.operands[i]->size;
        shape.flags |= shape.operands[i]->flags;
    }
    if (shape.size > RX_MAX_DIM_SIZE)
        rx_throw_dim_too_large();

    rx_dim *dim = RX_COPY_ARRAY(dims->arena, rx_dim, &shape, 1);
    dim->table = dims;
    dim->id = dims->interned.count;
    dim->operands = RX_COPY_ARRAY(dims->arena, const rx_dim *, shape.operands, shape.count);
    if (shape.coefficients)
        dim->coefficients = RX_COPY_ARRAY(dims->arena, int64_t, shape.coefficients, shape.count);
    if (shape.kind == RX_DIM_SYMBOL) {
        dim->name = rx_string_copy(dims->arena, shape.name, strlen(shape.name));
        dim->value = (int64_t)dims->symbol_count++;
        if (!rx_table_get(&dims->names, dim->name))
            rx_table_set(&dims->names, dims->arena, dim->name, dim);
    }
    dim->range = rx_dim_range(dim);
    rx_table_put(&dims->interned, dims->arena, (rx_table_entry){dim, dim, hash}, same_dim);
    return dim;
}

const rx_dim *rx_dim_compound(rx_dim_kind kind, const rx_dim *const *operands, size_t count) {
    rx_dim shape = {.kind = kind, .operands = operands, .count = count};
    return rx_dim_intern(operands[0]->table, shape);
}

static __attribute__((noinline)) const rx_dim *intern_int(rx_dims *dims, int64_t value) {
    return rx_dim_intern(dims, (rx_dim){.kind = RX_DIM_INT, .value = value});
}

const rx_dim *rx_dim_int(rx_dims *dims, int64_t value) {
    const rx_dim **recent = &dims->recent_ints[(uint64_t)value % RX_COUNT_OF(dims->recent_ints)];
    if (!*recent || (*recent)->value != value)
        *recent = intern_int(dims, value);
    return *recent;
}

const rx_dim *rx_dim_symbol(rx_dims *dims, const char *name, unsigned flags) {
    return rx_dim_intern(dims, (rx_dim){.kind = RX_DIM_SYMBOL, .name = name, .flags = flags});
}

const rx_dim *rx_dim_fresh(rx_dims *dims, unsigned flags) {
    const char *name;
    do
        name = rx_format(dims->arena, "_%zu", dims->fresh_count++);
    while (rx_table_get(&dims->names, name));
    return rx_dim_symbol(dims, name, flags | RX_SYMBOL_FRESH);
}

void rx_insert_sorted(const rx_dim **items, size_t count, const rx_dim *dim) {
    for (; count > 0 && items[count - 1]->id > dim->id; count--)
        items[count] = items[count - 1];
    items[count] = dim;
}
