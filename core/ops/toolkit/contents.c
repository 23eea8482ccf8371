#include "ops/toolkit/contents.h"

bool rx_can_track(const rx_type *type) {
    int64_t count = rx_static_count(type);
    return count >= 0 && count <= RX_MAX_TRACKED_VALUES &&
           rx_dtype_is(type->dtype, RX_INTEGERS | RX_BOOLS);
}

rx_tensor rx_values_view(const rx_type *type) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = type->shape[axis]->value;
    rx_tensor view = rx_tensor_of(sizeof(void *) == 8 ? RX_INT64 : RX_INT32, type->rank, shape);
    view.data = (void *)type->values;
    return view;
}

static const rx_dim *value_at(const rx_tensor *view, int64_t position) {
    return *(const rx_dim **)rx_tensor_element(view, position);
}

void rx_take_values(rx_builder *b, rx_type *result, const rx_tensor *view) {
    int64_t count = rx_tensor_count(view);
    result->values = RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        result->values[i] = value_at(view, i);
}

typedef struct bounds_query {
    const rx_type *type;
    int column;
    rx_bounds found;
} bounds_query;

static void find_bounds(void *argument) {
    bounds_query *query = argument;
    const rx_type *type = query->type;
    size_t count = type->values ? (size_t)rx_static_count(type) : type->bounds_count;
    size_t first = 0, step = 1;
    if (query->column >= 0) {
        const rx_dim *width = type->shape[type->rank - 1];
        if (!rx_dim_is_int(width) || (!type->values && (size_t)width->value != count))
            return;
        first = (size_t)query->column;
        step = (size_t)width->value;
    }
    rx_bounds all = {0};
    for (size_t i = first; i < count; i += step) {
        rx_bounds one =
            type->values ? (rx_bounds){type->values[i], type->values[i]} : type->bounds[i];
        all.low = all.low ? rx_dim_min(all.low, one.low) : one.low;
        all.high = all.high ? rx_dim_max(all.high, one.high) : one.high;
    }
    query->found = all;
}

bool rx_bounds_of(const rx_type *type, int column, rx_bounds *out) {
    bounds_query query = {type, column};
    if (type->values || type->bounds_count > 0)
        rx_try(find_bounds, &query);
    *out = query.found;
    return out->low != NULL;
}

void rx_set_bounds(rx_builder *b, rx_type *result, rx_bounds bounds) {
    result->bounds = RX_COPY_ARRAY(b->arena, rx_bounds, &bounds, 1);
    result->bounds_count = 1;
}

void rx_keep_bounds(rx_builder *b, rx_type *result, const rx_type *source) {
    rx_bounds bounds;
    if (!result->values && rx_has_rank(result) && rx_bounds_of(source, -1, &bounds))
        rx_set_bounds(b, result, bounds);
}

static const rx_cond *is_true(const rx_dim *value) {
    return rx_cond_not(rx_cond_eq_int(value, 0));
}

static const rx_dim *magnitude(const rx_dim *value) {
    return rx_dim_max(value, rx_dim_mul_int(value, -1));
}

/* Division and remainder toward zero. */
static const rx_dim *truncated(const rx_dim *(*floored)(const rx_dim *, const rx_dim *),
                               const rx_dim *a, const rx_dim *b) {
    if (b->range.low < 0)
        return NULL;
    const rx_cond *positive = rx_cond_at_least(a, 0);
    if (rx_cond_is_true(positive))
        return floored(a, b);
    const rx_dim *mirrored = rx_dim_mul_int(floored(rx_dim_mul_int(a, -1), b), -1);
    return rx_dim_select(positive, floored(a, b), mirrored);
}

static const rx_cond *predicate(rx_scalar_op op, const rx_dim *const *x) {
    switch (op) {
    case RX_SCALAR_CAST:
        return is_true(x[0]);
    case RX_SCALAR_EQUAL:
        return rx_cond_eq(x[0], x[1]);
    case RX_SCALAR_NOT_EQUAL:
        return rx_cond_ne(x[0], x[1]);
    case RX_SCALAR_LESS:
        return rx_cond_lt(x[0], x[1]);
    case RX_SCALAR_LESS_EQUAL:
        return rx_cond_le(x[0], x[1]);
    case RX_SCALAR_GREATER:
        return rx_cond_lt(x[1], x[0]);
    case RX_SCALAR_GREATER_EQUAL:
        return rx_cond_le(x[1], x[0]);
    case RX_SCALAR_BITWISE_NOT:
        return rx_cond_eq_int(x[0], 0);
    case RX_SCALAR_BITWISE_XOR:
        return rx_cond_ne(x[0], x[1]);
    case RX_SCALAR_BITWISE_AND:
    case RX_SCALAR_BITWISE_OR: {
        const rx_cond *first = is_true(x[0]);
        return (op == RX_SCALAR_BITWISE_AND ? rx_cond_and : rx_cond_or)(first, is_true(x[1]));
    }
    default:
        return NULL;
    }
}

static const rx_dim *arithmetic(rx_scalar_op op, const rx_dim *const *x) {
    switch (op) {
    case RX_SCALAR_CAST:
    case RX_SCALAR_CEIL:
    case RX_SCALAR_FLOOR:
        return x[0];
    case RX_SCALAR_ADD:
        return rx_dim_add(x[0], x[1]);
    case RX_SCALAR_SUBTRACT:
        return rx_dim_sub(x[0], x[1]);
    case RX_SCALAR_MULTIPLY:
        return rx_dim_mul(x[0], x[1]);
    case RX_SCALAR_DIVIDE:
        return truncated(rx_dim_floor_div, x[0], x[1]);
    case RX_SCALAR_MOD:
        return truncated(rx_dim_mod, x[0], x[1]);
    case RX_SCALAR_FLOOR_DIVIDE:
        return rx_dim_floor_div(x[0], x[1]);
    case RX_SCALAR_FLOOR_MOD:
        return rx_dim_mod(x[0], x[1]);
    case RX_SCALAR_MAXIMUM:
        return rx_dim_max(x[0], x[1]);
    case RX_SCALAR_MINIMUM:
        return rx_dim_min(x[0], x[1]);
    case RX_SCALAR_NEGATIVE:
        return rx_dim_mul_int(x[0], -1);
    case RX_SCALAR_ABS:
        return magnitude(x[0]);
    default:
        return NULL;
    }
}

/* Whether computing `value` in `dtype` does not wrap. An int32 is trusted with what comes from
 * extents, as the exporters who use it for shapes do, but not with arbitrary scalars. */
static bool fits(rx_dtype dtype, const rx_dim *value) {
    if (dtype == RX_INT64 ||
        (rx_dtype_holds(dtype, value->range.low) && value->range.high != INT64_MAX &&
         rx_dtype_holds(dtype, value->range.high)))
        return true;
    return dtype == RX_INT32 && !rx_dim_is_int(value) && !(value->flags & RX_SYMBOL_SIGNED);
}

static const rx_dim *apply(rx_scalar_op op, const rx_dim *const *x, rx_dtype dtype) {
    if (op == RX_SCALAR_WHERE)
        return rx_dim_select(is_true(x[0]), x[1], x[2]);
    if (dtype == RX_BOOL) {
        const rx_cond *holds = predicate(op, x);
        return holds ? rx_cond_indicator(holds) : NULL;
    }
    const rx_dim *value = arithmetic(op, x);
    return value && fits(dtype, value) ? value : NULL;
}

typedef struct elementwise {
    rx_builder *b;
    rx_scalar_op op;
    rx_nodes operands;
    rx_type *result;
} elementwise;

static void track_values(void *argument) {
    const elementwise *work = argument;
    rx_tensor whole = rx_values_view(work->result), views[3];
    for (size_t k = 0; k < work->operands.count; k++) {
        rx_tensor own = rx_values_view(work->operands.items[k]->type);
        views[k] = rx_tensor_broadcast(&own, whole.rank, whole.shape);
    }
    int64_t count = rx_tensor_count(&whole);
    const rx_dim **values = RX_NEW_ARRAY(work->b->arena, const rx_dim *, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        const rx_dim *first = value_at(&views[0], i), *x[3] = {first, first, first};
        for (size_t k = 1; k < work->operands.count; k++)
            x[k] = value_at(&views[k], i);
        values[i] = apply(work->op, x, work->result->dtype);
        if (!values[i])
            return;
    }
    work->result->values = values;
}

/* Whether every element of one meets every element of the other. Only then do the extremes of the
 * operands give those of the result. */
static bool meet_in_all_pairs(const rx_type *a, const rx_type *b) {
    for (int back = 1; back <= a->rank && back <= b->rank; back++)
        if (!rx_dim_is(a->shape[a->rank - back], 1) && !rx_dim_is(b->shape[b->rank - back], 1))
            return false;
    return true;
}

/* Gives the pairs of operands at which a monotonic function is least and greatest. */
static bool order_corners(rx_scalar_op op, rx_bounds *x, rx_bounds *y) {
    bool x_positive = x->low->range.low >= 0, y_positive = y->low->range.low >= 0;
    bool y_fixed = y->low == y->high;
    switch (op) {
    case RX_SCALAR_SUBTRACT:
        *y = (rx_bounds){y->high, y->low};
        return true;
    case RX_SCALAR_MULTIPLY:
        return (y_positive && (x_positive || y_fixed)) || (x_positive && x->low == x->high);
    case RX_SCALAR_DIVIDE:
    case RX_SCALAR_FLOOR_DIVIDE:
        return y_positive && y_fixed;
    default:
        return op == RX_SCALAR_ADD || op == RX_SCALAR_MAXIMUM || op == RX_SCALAR_MINIMUM;
    }
}

static void track_bounds(void *argument) {
    const elementwise *work = argument;
    const rx_type *first = work->operands.items[0]->type;
    rx_bounds x;
    if (!rx_bounds_of(first, -1, &x))
        return;
    rx_bounds y = x;
    if (work->op != RX_SCALAR_CAST) {
        const rx_type *second = work->operands.count == 2 ? work->operands.items[1]->type : NULL;
        if (!second || !rx_bounds_of(second, -1, &y) || !meet_in_all_pairs(first, second) ||
            !order_corners(work->op, &x, &y))
            return;
    }
    const rx_dim *low = apply(work->op, (const rx_dim *[]){x.low, y.low}, work->result->dtype);
    const rx_dim *high = apply(work->op, (const rx_dim *[]){x.high, y.high}, work->result->dtype);
    if (low && high)
        rx_set_bounds(work->b, work->result, (rx_bounds){low, high});
}

void rx_track_elementwise(rx_builder *b, rx_scalar_op op, rx_nodes operands, rx_type *result) {
    if (!rx_has_rank(result) || !rx_dtype_is(result->dtype, RX_INTEGERS | RX_BOOLS))
        return;
    bool known = rx_can_track(result);
    for (size_t i = 0; i < operands.count; i++)
        known = known && operands.items[i]->type->values;
    if (known || (result->kind == RX_TYPE_TENSOR && result->dtype != RX_BOOL))
        rx_try(known ? track_values : track_bounds, &(elementwise){b, op, operands, result});
}
