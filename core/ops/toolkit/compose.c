#include "ops/toolkit/compose.h"

#include "ops/registry.h"
#include "ops/toolkit/checks.h"

rx_node *rx_emit(rx_builder *b, const char *op, rx_nodes args, rx_attrs attrs) {
    const rx_op *found = rx_find_op(op);
    if (!found)
        rx_throw(RX_CODE_INTERNAL_ERROR, "there is no operator %s to emit", op);
    return rx_build_op(b, found, (rx_call_parts){.args = args, .attrs = attrs});
}

rx_node *rx_unary(rx_builder *b, const char *op, rx_node *x) {
    return rx_emit(b, op, RX_ARGS(x), RX_NO_ATTRS);
}

rx_node *rx_binary(rx_builder *b, const char *op, rx_node *x, rx_node *y) {
    return rx_emit(b, op, RX_ARGS(x, y), RX_NO_ATTRS);
}

rx_node *rx_binary_scalar(rx_builder *b, const char *op, rx_node *x, double value) {
    return rx_binary(b, op, x, rx_scalar(b, x->type->dtype, value));
}

rx_node *rx_where(rx_builder *b, rx_node *condition, rx_node *x, rx_node *y) {
    return rx_emit(b, "where", RX_ARGS(condition, x, y), RX_NO_ATTRS);
}

rx_node *rx_map_step(rx_builder *b, rx_scalar_op op, rx_dtype cast_to, rx_nodes operands) {
    return rx_map_of_step(b, (rx_scalar_step){op, cast_to}, operands);
}

rx_node *rx_map_of_step(rx_builder *b, rx_scalar_step step, rx_nodes operands) {
    for (size_t i = 0; i < operands.count; i++)
        step.operands[i] = (int)i;
    rx_expression *expression = RX_NEW(b->arena, rx_expression);
    *expression =
        (rx_expression){(int)operands.count, 1, RX_COPY_ARRAY(b->arena, rx_scalar_step, &step, 1)};
    return rx_emit(b, "map", operands, RX_WITH({"expression", RX_EXPRESSION(expression)}));
}

rx_node *rx_cast(rx_builder *b, rx_node *x, rx_dtype dtype) {
    if (x->type->dtype == dtype)
        return x;
    if (!rx_dtype_is_half(dtype) || rx_resolve(x)->kind == RX_NODE_CONST)
        return rx_round_to(b, x, dtype);
    rx_call_parts parts = {RX_ARGS(rx_as_tensor(b, x)), RX_WITH({"dtype", RX_DTYPE(dtype)})};
    return rx_build_op(b, &rx_implied_astype, parts);
}

rx_node *rx_round_to(rx_builder *b, rx_node *x, rx_dtype dtype) {
    if (x->type->dtype == dtype && !rx_dtype_is_half(dtype))
        return x;
    return rx_emit(b, "astype", RX_ARGS(rx_as_tensor(b, x)), RX_WITH({"dtype", RX_DTYPE(dtype)}));
}

static rx_tensor new_scalar(rx_builder *b, rx_dtype dtype) {
    if (dtype == RX_DTYPE_UNKNOWN)
        rx_fail(b, NULL, RX_CODE_MISSING_ANNOTATION, "the dtype of an operand must be known here");
    return (rx_tensor){.dtype = dtype, .data = RX_NEW(b->arena, int64_t)};
}

rx_node *rx_scalar(rx_builder *b, rx_dtype dtype, double value) {
    rx_tensor scalar = new_scalar(b, dtype);
    rx_store_double(dtype, scalar.data, value);
    return rx_build_const(b, &scalar);
}

rx_node *rx_scalar_int(rx_builder *b, rx_dtype dtype, int64_t value) {
    rx_tensor scalar = new_scalar(b, dtype);
    rx_store_int(dtype, scalar.data, value);
    return rx_build_const(b, &scalar);
}

rx_node *rx_prim(rx_builder *b, const rx_dim *value) {
    return rx_build_prim(b, RX_INT64, value);
}

rx_node *rx_prims(rx_builder *b, const rx_dim *const *values, size_t count) {
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = rx_prim(b, values[i]);
    return rx_build_tuple(b, (rx_nodes){fields, count});
}

static rx_node *converted(rx_builder *b, rx_node *prim, rx_dtype dtype) {
    return rx_map_step(b, RX_SCALAR_CAST, dtype, RX_ARGS(prim));
}

rx_node *rx_dim_tensor(rx_builder *b, rx_dtype dtype, const rx_dim *value) {
    if (rx_dim_is_int(value))
        return rx_scalar_int(b, dtype, value->value);
    return converted(b, rx_prim(b, value), dtype);
}

rx_node *rx_dims_tensor(rx_builder *b, const rx_dim *const *values, size_t count) {
    if (count <= RX_MAX_RANK)
        return rx_unary(b, "shape_to_tensor", rx_build_shape(b, (int)count, values));
    rx_node *first = rx_dims_tensor(b, values, count / 2);
    rx_node *second = rx_dims_tensor(b, values + count / 2, count - count / 2);
    return rx_concat(b, RX_ARGS(first, second), 0);
}

rx_node *rx_as_tensor(rx_builder *b, rx_node *operand) {
    const rx_type *type = operand->type;
    if (type->kind != RX_TYPE_PRIM)
        return operand;
    if (type->values && rx_dim_is_int(type->values[0]))
        return rx_scalar_int(b, type->dtype, type->values[0]->value);
    double value;
    return rx_constant_number(operand, &value) ? rx_scalar(b, type->dtype, value)
                                               : converted(b, operand, type->dtype);
}

const rx_dim *const *rx_read_dims(rx_builder *b, rx_node *integers, size_t *out_count) {
    const rx_type *type = integers->type;
    int64_t count = type->kind == RX_TYPE_SHAPE ? -1 : rx_static_count(type);
    if (count < 0 || count > RX_MAX_TRACKED_VALUES ||
        !rx_dtype_is(type->dtype, RX_INTEGERS | RX_BOOLS))
        rx_fail(b, NULL, RX_CODE_INVALID_ARGUMENT,
                "%s must hold a fixed number of integers, at most %d", rx_describe(b, integers),
                RX_MAX_TRACKED_VALUES);
    *out_count = (size_t)count;
    if (type->values)
        return type->values;
    const rx_dim **dims = RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count);
    rx_node *flat = rx_reshape(b, rx_as_tensor(b, rx_cast(b, integers, RX_INT64)), 1,
                               (const rx_dim *[]){rx_int(b, count)});
    for (int64_t i = 0; i < count; i++) {
        rx_node *one = count == 1 ? flat : rx_slice(b, flat, 0, rx_int(b, i), rx_int(b, 1), 1);
        dims[i] = rx_unary(b, "item", one)->type->values[0];
    }
    return dims;
}

rx_nodes rx_fields(rx_builder *b, rx_node *tuple) {
    const rx_node *literal = rx_resolve(tuple);
    if (literal->kind == RX_NODE_TUPLE)
        return (rx_nodes){literal->args, literal->arg_count};
    size_t count = tuple->type->field_count;
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = rx_build_get(b, tuple, (int64_t)i);
    return (rx_nodes){fields, count};
}

rx_node *rx_reshape(rx_builder *b, rx_node *x, int rank, const rx_dim *const *shape) {
    if (rx_has_shape(x->type, rank, shape))
        return x;
    return rx_emit(b, "reshape", RX_ARGS(x, rx_build_shape(b, rank, shape)),
                   RX_WITH({"allowzero", RX_FLAG(true)}));
}

rx_node *rx_broadcast(rx_builder *b, rx_node *x, int rank, const rx_dim *const *shape) {
    return rx_has_shape(x->type, rank, shape)
               ? x
               : rx_binary(b, "broadcast_to", x, rx_build_shape(b, rank, shape));
}

/* Importers reach these helpers with whatever a model holds. */
static int rank_of(rx_builder *b, const rx_node *x) {
    if (!rx_has_rank(x->type))
        rx_fail(b, NULL, RX_CODE_MISSING_ANNOTATION, "the rank of %s must be known here",
                rx_describe(b, x));
    return x->type->rank;
}

rx_node *rx_permute(rx_builder *b, rx_node *x, const int *axes) {
    int64_t order[RX_MAX_RANK];
    bool moves = false;
    for (int i = 0; i < rank_of(b, x); i++) {
        order[i] = axes[i];
        moves |= axes[i] != i;
    }
    if (!moves)
        return x;
    return rx_emit(b, "permute_dims", RX_ARGS(x),
                   RX_WITH({"axes", RX_INT_ARRAY(order, x->type->rank)}));
}

rx_node *rx_move_axis(rx_builder *b, rx_node *x, int from, int to) {
    int axes[RX_MAX_RANK] = {0};
    for (int i = 0, next = 0; i < rank_of(b, x); i++) {
        next += next == from && i != to;
        axes[i] = i == to ? from : next++;
    }
    return rx_permute(b, x, axes);
}

rx_node *rx_transposed(rx_builder *b, rx_node *x) {
    return rx_move_axis(b, x, x->type->rank - 1, x->type->rank - 2);
}

rx_node *rx_as_matrix(rx_builder *b, rx_node *x) {
    size_t last = (size_t)x->type->rank - 1;
    const rx_dim *shape[] = {rx_dim_product(b->dims, x->type->shape, last), x->type->shape[last]};
    return rx_reshape(b, x, 2, shape);
}

rx_node *rx_insert_axis(rx_builder *b, rx_node *x, int axis) {
    const rx_dim *shape[RX_MAX_RANK + 1];
    int rank = rank_of(b, x) + 1;
    axis = rx_check_axis(b, "axis", axis, rank);
    for (int i = 0; i < rank; i++)
        shape[i] = i == axis ? rx_int(b, 1) : x->type->shape[i - (i > axis)];
    return rx_reshape(b, x, rank, shape);
}

rx_node *rx_remove_axis(rx_builder *b, rx_node *x, int axis) {
    const rx_dim *shape[RX_MAX_RANK];
    int rank = rank_of(b, x) - 1;
    axis = rx_check_axis(b, "axis", axis, rank + 1);
    for (int i = 0; i < rank; i++)
        shape[i] = x->type->shape[i + (i >= axis)];
    return rx_reshape(b, x, rank, shape);
}

rx_node *rx_along_axis(rx_builder *b, rx_node *vector, int axis, int rank) {
    const rx_dim *shape[RX_MAX_RANK];
    axis = rx_check_axis(b, "axis", axis, rank);
    rank_of(b, vector);
    for (int i = axis; i < rank; i++)
        shape[i - axis] = i == axis ? rx_type_count(b->dims, vector->type) : rx_int(b, 1);
    return rx_reshape(b, vector, rank - axis, shape);
}

rx_node *rx_slice_by(rx_builder *b, rx_node *x, int axis, const rx_dim *start, const rx_dim *count,
                     const rx_dim *step) {
    axis = rx_check_axis(b, "axis", axis, rank_of(b, x));
    if (rx_dim_is(start, 0) && rx_dim_is(step, 1) && count == x->type->shape[axis])
        return x;
    rx_node *args[4] = {x};
    args[1] = rx_prim(b, start);
    args[2] = rx_prim(b, count);
    args[3] = rx_dim_is(step, 1) ? NULL : rx_prim(b, step);
    return rx_emit(b, "slice", (rx_nodes){args, 4}, RX_WITH({"axis", RX_INT(axis)}));
}

rx_node *rx_slice(rx_builder *b, rx_node *x, int axis, const rx_dim *start, const rx_dim *count,
                  int64_t step) {
    return rx_slice_by(b, x, axis, start, count, rx_int(b, step));
}

rx_node *rx_reversed(rx_builder *b, rx_node *x, int axis) {
    const rx_dim *extent = x->type->shape[axis];
    return rx_slice(b, x, axis, rx_dim_add_int(extent, -1), extent, -1);
}

rx_node *rx_concat(rx_builder *b, rx_nodes tensors, int axis) {
    return rx_emit(b, "concat", RX_ARGS(rx_build_tuple(b, tensors)),
                   RX_WITH({"axis", RX_INT(axis)}));
}

rx_node *rx_iota(rx_builder *b, const rx_dim *count) {
    return rx_unary(b, "iota", rx_prim(b, count));
}

rx_node *rx_full(rx_builder *b, rx_dtype dtype, double value, int rank,
                 const rx_dim *const *shape) {
    return rx_broadcast(b, rx_scalar(b, dtype, value), rank, shape);
}

rx_node *rx_filled(rx_builder *b, const rx_type *type, double value) {
    return rx_full(b, type->dtype, value, type->rank, type->shape);
}

rx_node *rx_gather_elements(rx_builder *b, rx_node *x, rx_node *indices, int axis) {
    return rx_emit(b, "gather_elements", RX_ARGS(x, indices), RX_WITH({"axis", RX_INT(axis)}));
}

rx_node *rx_scatter_elements(rx_builder *b, const char *reduction, rx_node *x, rx_node *indices,
                             rx_node *updates, int axis) {
    return rx_emit(b, "scatter_elements", RX_ARGS(x, indices, updates),
                   RX_WITH({"axis", RX_INT(axis)}, {"reduction", RX_STRING(reduction)}));
}

rx_node *rx_untake(rx_builder *b, rx_node *taken, const rx_type *x, rx_node *indices, int axis,
                   const char *mode) {
    return rx_emit(b, "grad.take_backward", RX_ARGS(taken, rx_filled(b, x, 0), indices),
                   RX_WITH({"axis", RX_INT(axis)}, {"mode", RX_STRING(mode)}));
}

rx_node *rx_reduce(rx_builder *b, const char *op, rx_node *x, rx_axis_set axes, bool keep_axes) {
    int64_t list[RX_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < RX_MAX_RANK; axis++)
        if (rx_has_axis(axes, axis))
            list[count++] = axis;
    return rx_emit(b, op, RX_ARGS(x),
                   RX_WITH({"axis", RX_INT_ARRAY(list, count)}, {"keepdims", RX_FLAG(keep_axes)}));
}

rx_node *rx_centered(rx_builder *b, rx_node *x, rx_axis_set axes) {
    return rx_binary(b, "subtract", x, rx_reduce(b, "mean", x, axes, true));
}

rx_node *rx_unbroadcast(rx_builder *b, rx_node *x, const rx_type *type) {
    if (rx_has_shape(x->type, type->rank, type->shape))
        return x;
    return rx_binary(b, "collapse_sum_to", x, rx_build_shape(b, type->rank, type->shape));
}

rx_node *rx_scan(rx_builder *b, const char *op, rx_node *x, int axis, bool exclusive) {
    return rx_emit(b, op, RX_ARGS(x),
                   RX_WITH({"axis", RX_INT(axis)}, {"exclusive", RX_FLAG(exclusive)}));
}

rx_node *rx_scan_backward(rx_builder *b, const char *op, rx_node *x, int axis, bool exclusive) {
    return rx_reversed(b, rx_scan(b, op, rx_reversed(b, x, axis), axis, exclusive), axis);
}
