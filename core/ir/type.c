#include "ir/type.h"

#include <string.h>

static rx_type *new_type(rx_arena *arena, rx_type_kind kind) {
    rx_type *type = RX_NEW(arena, rx_type);
    type->kind = kind;
    type->size = 1;
    return type;
}

static void set_shape(rx_arena *arena, rx_type *type, int rank, const rx_dim *const *shape) {
    if (rank > RX_MAX_RANK)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "rank %d passes the limit of %d", rank, RX_MAX_RANK);
    type->rank = rank < 0 ? RX_UNKNOWN_RANK : rank;
    if (rank >= 0)
        type->shape = shape ? RX_COPY_ARRAY(arena, const rx_dim *, shape, (size_t)rank)
                            : RX_NEW_ARRAY(arena, const rx_dim *, (size_t)rank);
}

static void count_part(rx_type *whole, const rx_type *part) {
    whole->size += part->size;
    whole->depth = part->depth >= whole->depth ? part->depth + 1 : whole->depth;
    if (whole->size > RX_MAX_TYPE_SIZE)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "a tuple passes the limit of %d fields, nested ones included", RX_MAX_TYPE_SIZE);
    if (whole->depth > RX_MAX_NESTING)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "tuples nest past the limit of %d levels", RX_MAX_NESTING);
}

rx_type *rx_tensor_type(rx_arena *arena, rx_dtype dtype, int rank, const rx_dim *const *shape) {
    rx_type *type = new_type(arena, RX_TYPE_TENSOR);
    type->dtype = dtype;
    set_shape(arena, type, rank, shape);
    return type;
}

rx_type *rx_shape_type(rx_arena *arena, int rank, const rx_dim *const *values) {
    rx_type *type = new_type(arena, RX_TYPE_SHAPE);
    set_shape(arena, type, rank, values);
    return type;
}

rx_type *rx_prim_type(rx_arena *arena, rx_dtype dtype, const rx_dim *value) {
    rx_type *type = new_type(arena, RX_TYPE_PRIM);
    type->dtype = dtype;
    set_shape(arena, type, 0, NULL);
    if (value)
        type->values = RX_COPY_ARRAY(arena, const rx_dim *, &value, 1);
    return type;
}

rx_type *rx_tuple_type(rx_arena *arena, const rx_type *const *fields, size_t count) {
    rx_type *type = new_type(arena, RX_TYPE_TUPLE);
    type->rank = RX_UNKNOWN_RANK;
    type->fields = RX_COPY_ARRAY(arena, const rx_type *, fields, count);
    type->field_count = count;
    for (size_t i = 0; i < count; i++)
        count_part(type, fields[i]);
    return type;
}

rx_type *rx_func_type(rx_arena *arena, const rx_type *const *params, size_t count,
                      const rx_type *result, bool pure) {
    rx_type *type = rx_tuple_type(arena, params, count);
    type->kind = RX_TYPE_FUNC;
    type->result = result ? result : rx_object_type();
    type->pure = pure;
    count_part(type, type->result);
    return type;
}

const rx_type *rx_object_type(void) {
    static const rx_type object = {.kind = RX_TYPE_OBJECT, .rank = RX_UNKNOWN_RANK, .size = 1};
    return &object;
}

rx_type *rx_type_like(rx_arena *arena, const rx_type *tensor, rx_dtype dtype) {
    return rx_tensor_type(arena, dtype, tensor->rank, tensor->shape);
}

rx_type *rx_type_copy(rx_arena *arena, const rx_type *type) {
    rx_type *copy = RX_COPY_ARRAY(arena, rx_type, type, 1);
    set_shape(arena, copy, type->rank, type->shape);
    return copy;
}

bool rx_same_shape(const rx_type *a, const rx_type *b) {
    bool same = a->kind == b->kind && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = a->shape[axis] == b->shape[axis];
    return same;
}

bool rx_has_shape(const rx_type *type, int rank, const rx_dim *const *shape) {
    rx_type other = {.kind = RX_TYPE_TENSOR, .rank = rank, .shape = (const rx_dim **)shape};
    return rx_same_shape(type, &other);
}

const rx_dim *rx_type_count(rx_dims *dims, const rx_type *tensor) {
    return rx_dim_product(dims, tensor->shape, (size_t)tensor->rank);
}

int64_t rx_static_count(const rx_type *tensor) {
    int64_t count = rx_has_rank(tensor) ? 1 : -1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const rx_dim *extent = tensor->shape[axis];
        if (!extent || !rx_dim_is_int(extent) ||
            __builtin_mul_overflow(count, extent->value, &count))
            return -1;
    }
    return count;
}

size_t rx_value_count(const rx_type *type) {
    return type->values ? (size_t)rx_static_count(type) : 0;
}

bool rx_type_is_closed(const rx_type *type) {
    switch (type->kind) {
    case RX_TYPE_TENSOR:
    case RX_TYPE_DTENSOR:
    case RX_TYPE_PRIM:
        return rx_has_rank(type) && type->dtype != RX_DTYPE_UNKNOWN;
    case RX_TYPE_SHAPE:
        return rx_has_rank(type);
    case RX_TYPE_TUPLE:
        for (size_t i = 0; i < type->field_count; i++)
            if (!rx_type_is_closed(type->fields[i]))
                return false;
        return true;
    default:
        return true;
    }
}

bool rx_type_tells(const rx_type *type, const rx_type *pattern) {
    if (pattern->kind == RX_TYPE_OBJECT || type == pattern)
        return true;
    bool tells = type->kind == pattern->kind && (type->dtype || !pattern->dtype) &&
                 (rx_has_rank(type) || !rx_has_rank(pattern)) && !pattern->shape_variable &&
                 rx_value_count(type) >= rx_value_count(pattern);
    for (size_t i = 0; tells && pattern->kind == RX_TYPE_TUPLE && i < pattern->field_count; i++)
        tells = rx_type_tells(type->fields[i], pattern->fields[i]);
    return tells;
}

const rx_type *rx_type_with_fields(rx_arena *arena, const rx_type *tuple,
                                   const rx_type *const *fields) {
    for (size_t i = 0; i < tuple->field_count; i++)
        if (fields[i] != tuple->fields[i])
            return rx_tuple_type(arena, fields, tuple->field_count);
    return tuple;
}

static const rx_dim **map_values(rx_arena *arena, const rx_type *type, rx_change_dim *change,
                                 void *argument) {
    size_t count = rx_value_count(type);
    const rx_dim **values = RX_NEW_ARRAY(arena, const rx_dim *, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = change(argument, type->values[i]);
        if (!values[i])
            return NULL;
    }
    return values;
}

static bool same_items(const rx_dim *const *a, const rx_dim *const *b, int64_t count) {
    return count <= 0 || memcmp(a, b, (size_t)count * sizeof *a) == 0;
}

/* An unchanged leaf is shared, since a few bindings can describe a tuple with very many. */
static const rx_type *map_leaf(rx_arena *arena, const rx_type *type, rx_change_dim *change,
                               void *argument) {
    const rx_dim *shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = type->shape[axis] ? change(argument, type->shape[axis]) : NULL;
    if (!type->values && !type->bounds && !type->shape_variable &&
        same_items(shape, type->shape, type->rank))
        return type;
    rx_type *copy = RX_COPY_ARRAY(arena, rx_type, type, 1);
    set_shape(arena, copy, type->rank, shape);
    if (type->values)
        copy->values = map_values(arena, type, change, argument);
    copy->bounds = NULL;
    copy->bounds_count = 0;
    copy->shape_variable = NULL;
    return copy;
}

const rx_type *rx_type_map_dims(rx_arena *arena, const rx_type *type, rx_change_dim *change,
                                void *argument) {
    if (type->kind == RX_TYPE_OBJECT || type->kind == RX_TYPE_FUNC)
        return type;
    if (type->kind != RX_TYPE_TUPLE)
        return map_leaf(arena, type, change, argument);
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = rx_type_map_dims(arena, type->fields[i], change, argument);
    return rx_type_with_fields(arena, type, fields);
}

bool rx_same_device(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static const rx_type *join_leaves(rx_arena *arena, const rx_type *a, const rx_type *b) {
    rx_type *joined = rx_type_copy(arena, a);
    joined->dtype = a->dtype == b->dtype ? a->dtype : RX_DTYPE_UNKNOWN;
    joined->vdevice = rx_same_device(a->vdevice, b->vdevice) ? a->vdevice : NULL;
    joined->rank = a->rank == b->rank ? a->rank : RX_UNKNOWN_RANK;
    for (int axis = 0; axis < joined->rank; axis++)
        joined->shape[axis] = a->shape[axis] == b->shape[axis] ? a->shape[axis] : NULL;
    bool same_form = joined->dtype == a->dtype && joined->rank == a->rank &&
                     same_items(joined->shape, a->shape, a->rank);
    if (!same_form || !a->values || !b->values ||
        !same_items(a->values, b->values, rx_static_count(a)))
        joined->values = NULL;
    joined->bounds = NULL;
    joined->bounds_count = 0;
    joined->shape_variable = NULL;
    bool unchanged = same_form && joined->vdevice == a->vdevice && joined->values == a->values &&
                     !a->bounds && !a->shape_variable;
    return unchanged ? a : joined;
}

static const rx_type *join_functions(rx_arena *arena, const rx_type *a, const rx_type *b) {
    bool same = a->any_params == b->any_params && a->field_count == b->field_count &&
                rx_type_join(arena, a->result, b->result) == a->result;
    for (size_t i = 0; same && i < a->field_count; i++)
        same = rx_type_join(arena, a->fields[i], b->fields[i]) == a->fields[i];
    bool opaque = a->any_params && a->result->kind == RX_TYPE_OBJECT;
    if ((same || opaque) && (b->pure || !a->pure))
        return a;
    rx_type *joined = same ? rx_type_copy(arena, a) : rx_func_type(arena, NULL, 0, NULL, false);
    joined->any_params |= !same;
    joined->pure = a->pure && b->pure;
    return joined;
}

const rx_type *rx_type_join(rx_arena *arena, const rx_type *a, const rx_type *b) {
    if (a == b || a->kind == RX_TYPE_OBJECT)
        return a;
    if (a->kind != b->kind || !rx_same_distribution(a->distribution, b->distribution))
        return rx_object_type();
    if (a->kind == RX_TYPE_FUNC)
        return join_functions(arena, a, b);
    if (a->kind != RX_TYPE_TUPLE)
        return join_leaves(arena, a, b);
    if (a->field_count != b->field_count)
        return rx_object_type();
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, a->field_count);
    for (size_t i = 0; i < a->field_count; i++)
        fields[i] = rx_type_join(arena, a->fields[i], b->fields[i]);
    return rx_type_with_fields(arena, a, fields);
}

const rx_cond *rx_extents_agree(rx_dims *dims, const rx_type *pattern, const rx_type *tensor) {
    const rx_cond *all = rx_dim_int(dims, pattern->rank == tensor->rank);
    for (int axis = 0; pattern->rank == tensor->rank && axis < pattern->rank; axis++)
        if (pattern->shape[axis])
            all = rx_cond_and(all, rx_cond_eq(pattern->shape[axis], tensor->shape[axis]));
    return all;
}
