#include "ops/toolkit/checks.h"

#include <inttypes.h>

#include "ops/toolkit/contents.h"

int rx_check_axis(rx_builder *b, const char *name, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    const rx_node *call = b->call;
    bool of_first = call && call->arg_count > 0 && call->args[0]->type->rank == rank;
    const char *subject =
        of_first ? rx_describe_arg(b, call, 0) : rx_format(b->arena, "a tensor of rank %d", rank);
    const char *allowed =
        rank > 0 ? rx_format(b->arena, "the allowed range is [%d, %d]", -rank, rank - 1)
                 : "it has no axes";
    rx_fail(b, rx_at_attr(b, name), RX_CODE_AXIS_OUT_OF_RANGE,
            "%s %" PRId64 " is out of range for %s: %s", name, axis, subject, allowed);
}

int rx_axis_attr(rx_builder *b, const rx_node *call, const char *name, int rank) {
    return rx_check_axis(b, name, rx_attr_int(call, name), rank);
}

rx_axis_set rx_check_axes(rx_builder *b, const char *name, const int64_t *axes, size_t count,
                          int rank, int *out_axes) {
    rx_axis_set seen = 0;
    for (size_t i = 0; i < count; i++) {
        int axis = rx_check_axis(b, name, axes[i], rank);
        if (rx_has_axis(seen, axis))
            rx_fail(b, rx_at_attr(b, name), RX_CODE_AXIS_REPEATED,
                    "`%s` is %s, which names axis %d of %d twice", name,
                    rx_ints_string(b->arena, axes, count), axis, rank);
        seen |= (rx_axis_set)1 << axis;
        if (out_axes)
            out_axes[i] = axis;
    }
    return seen;
}

rx_axis_set rx_axes_attr(rx_builder *b, const rx_node *call, const char *name, int rank) {
    const rx_attr *axes = rx_attr_of(call, name);
    if (axes->kind == RX_ATTR_INTS)
        return rx_check_axes(b, name, axes->ints, axes->count, rank, NULL);
    if (axes->kind == RX_ATTR_INT)
        return rx_check_axes(b, name, &axes->integer, 1, rank, NULL);
    return rx_axis_range(0, rank);
}

int rx_checked_axis(const rx_node *call, const char *name, int rank) {
    int64_t axis = rx_attr_int(call, name);
    return (int)(axis < 0 ? axis + rank : axis);
}

rx_axis_set rx_checked_axes(const rx_node *call, const char *name, int rank) {
    const rx_attr *axes = rx_attr_of(call, name);
    if (axes->kind == RX_ATTR_INT)
        return (rx_axis_set)1 << rx_checked_axis(call, name, rank);
    rx_axis_set set = axes->kind == RX_ATTR_NULL ? rx_axis_range(0, rank) : 0;
    for (size_t i = 0; i < axes->count; i++)
        set |= (rx_axis_set)1 << (axes->ints[i] < 0 ? axes->ints[i] + rank : axes->ints[i]);
    return set;
}

void rx_check_at_least(rx_builder *b, const rx_node *call, const char *name, int64_t least) {
    if (!rx_attr_is_null(call, name) && rx_attr_int(call, name) < least)
        rx_fail(b, rx_at_attr(b, name), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must be at least %" PRId64 ", not %" PRId64, name, least,
                rx_attr_int(call, name));
}

void rx_check_rank(rx_builder *b, const rx_node *call, size_t index, int rank) {
    const rx_type *type = call->args[index]->type;
    if (rx_has_rank(type) && type->rank != rank)
        rx_fail(b, rx_at_arg(b, index), RX_CODE_RANK_MISMATCH, "%s must have rank %d, not %d",
                rx_describe_arg(b, call, index), rank, type->rank);
}

void rx_check_min_rank(rx_builder *b, const rx_node *call, size_t index, int least) {
    const rx_type *type = call->args[index]->type;
    if (rx_has_rank(type) && type->rank < least)
        rx_fail(b, rx_at_arg(b, index), RX_CODE_RANK_MISMATCH,
                "%s must have a rank of at least %d, not %d", rx_describe_arg(b, call, index),
                least, type->rank);
}

const rx_dim *rx_simpler_dim(const rx_dim *a, const rx_dim *b) {
    bool a_fresh = a->flags & RX_SYMBOL_FRESH, b_fresh = b->flags & RX_SYMBOL_FRESH;
    if (rx_dim_is_int(a) || rx_dim_is_int(b))
        return rx_dim_is_int(a) ? a : b;
    if (a_fresh != b_fresh)
        return a_fresh ? b : a;
    return b->size < a->size ? b : a;
}

const rx_dim *rx_same_extent(rx_builder *b, const rx_node *x, int x_axis, const rx_node *y,
                             int y_axis) {
    const rx_dim *first = x->type->shape[x_axis], *second = y->type->shape[y_axis];
    RX_REQUIRE(b, rx_cond_eq(first, second), RX_CODE_SHAPE_MISMATCH, "%s must equal %s",
               rx_describe_extent(b, x, x_axis), rx_describe_extent(b, y, y_axis));
    return rx_simpler_dim(first, second);
}

void rx_check_extent(rx_builder *b, const rx_node *x, int axis, const rx_dim *wanted,
                     const char *reason) {
    RX_REQUIRE(b, rx_cond_eq(x->type->shape[axis], wanted), RX_CODE_SHAPE_MISMATCH,
               "%s must be %s%s%s", rx_describe_extent(b, x, axis), rx_dim_string(wanted),
               reason ? ", " : "", reason ? reason : "");
}

rx_node *rx_field_node(rx_builder *b, const rx_node *tuple, size_t index) {
    const rx_node *literal = rx_resolve(tuple);
    if (literal->kind == RX_NODE_TUPLE)
        return literal->args[index];
    rx_node *field = RX_NEW(b->arena, rx_node);
    *field = (rx_node){.kind = RX_NODE_GET, .type = tuple->type->fields[index]};
    return field;
}

rx_nodes rx_field_stand_ins(rx_builder *b, const rx_node *tuple) {
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, tuple->type->field_count);
    for (size_t i = 0; i < tuple->type->field_count; i++)
        fields[i] = rx_field_node(b, tuple, i);
    return (rx_nodes){fields, tuple->type->field_count};
}

rx_dtype rx_shared_dtype(const rx_node *call) {
    rx_dtype shared = RX_DTYPE_UNKNOWN;
    for (size_t i = 0; i < call->arg_count; i++) {
        const rx_type *type = rx_arg_type(call, i);
        if (!type || !(rx_op_param(call->op, i)->flags & RX_SAME_DTYPE))
            continue;
        bool is_tuple = type->kind == RX_TYPE_TUPLE;
        for (size_t k = 0; k < (is_tuple ? type->field_count : 1); k++) {
            shared = is_tuple ? type->fields[k]->dtype : type->dtype;
            if (shared == RX_DTYPE_UNKNOWN)
                return shared;
        }
    }
    return shared;
}

rx_dtype rx_dtype_or(const rx_node *call, const char *name, rx_dtype fallback) {
    return rx_attr_is_null(call, name) ? fallback : rx_attr_dtype(call, name);
}

rx_dtype rx_product_dtype(rx_builder *b, const rx_node *call) {
    rx_dtype first = call->args[0]->type->dtype, second = call->args[1]->type->dtype;
    if (first && second && first != second && rx_attr_is_null(call, "out_dtype")) {
        rx_diagnostic *error =
            rx_complain(b, rx_at_arg(b, 1), RX_CODE_DTYPE_MISMATCH, "%s and %s must have one dtype",
                        rx_describe_arg(b, call, 0), rx_describe_arg(b, call, 1));
        rx_hint(b->diagnostics, error, "convert one with astype, or set `out_dtype`");
        rx_abandon();
    }
    return rx_dtype_or(call, "out_dtype", first == second ? first : RX_DTYPE_UNKNOWN);
}

const rx_dim *rx_prim_arg(rx_builder *b, const rx_node *call, size_t index, int64_t fallback) {
    const rx_type *type = rx_arg_type(call, index);
    if (type && !type->values)
        rx_fail(b, rx_at_arg(b, index), RX_CODE_INVALID_DTYPE, "%s must be an integer",
                rx_describe_arg(b, call, index));
    return type ? type->values[0] : rx_int(b, fallback);
}

bool rx_constant_number(const rx_node *node, double *out_value) {
    const rx_type *type = node->type;
    node = rx_resolve(node);
    if (type->values && rx_static_count(type) == 1 && rx_dim_is_int(type->values[0]))
        *out_value = (double)type->values[0]->value;
    else if (node->kind == RX_NODE_PRIM && !type->values)
        *out_value = node->real;
    else if (node->kind == RX_NODE_CONST && node->tensor->data &&
             rx_tensor_count(node->tensor) == 1)
        *out_value = rx_load_double(type->dtype, node->tensor->data);
    else
        return false;
    return true;
}

void rx_check_indexable(rx_builder *b, const rx_node *indices, const rx_node *x, int axis) {
    if (!rx_has_rank(indices->type))
        return;
    const rx_cond *has_room = rx_cond_at_least(x->type->shape[axis], 1);
    if (!rx_cond_is_true(has_room))
        RX_REQUIRE(b,
                   rx_cond_or(has_room, rx_cond_eq_int(rx_type_count(b->dims, indices->type), 0)),
                   RX_CODE_INDEX_OUT_OF_RANGE, "%s holds indices, so %s must not be 0",
                   rx_describe(b, indices), rx_describe_extent(b, x, axis));
}

static void note_unbounded(rx_builder *b, const rx_node *indices, const rx_dim *extent) {
    rx_table *notes = &b->module->unbounded_indices;
    rx_unbounded_indices *note = RX_NEW(b->arena, rx_unbounded_indices);
    *note = (rx_unbounded_indices){indices, extent, rx_table_get_address(notes, b->call)};
    rx_table_set_address(notes, b->arena, b->call, note);
}

void rx_check_indices(rx_builder *b, const rx_node *indices, int column, const rx_node *x,
                      int axis) {
    rx_bounds bounds;
    const rx_dim *extent = x->type->shape[axis];
    if (!rx_bounds_of(indices->type, column, &bounds)) {
        /* A lone index is often the turn of a loop, which makes none over an empty axis. */
        if (indices->type->rank > 0)
            rx_check_indexable(b, indices, x, axis);
        if (!b->lowering)
            note_unbounded(b, indices, extent);
        return;
    }
    const rx_cond *inside = rx_cond_lt(bounds.high, extent);
    inside = rx_cond_and(inside, rx_cond_le(rx_dim_mul_int(extent, -1), bounds.low));
    if (!rx_cond_is_true(inside))
        inside = rx_cond_or(inside, rx_cond_eq_int(rx_type_count(b->dims, indices->type), 0));
    RX_REQUIRE(b, inside, RX_CODE_INDEX_OUT_OF_RANGE,
               "%s holds indices from %s to %s, which must be below %s", rx_describe(b, indices),
               rx_dim_string(bounds.low), rx_dim_string(bounds.high),
               rx_describe_extent(b, x, axis));
}
