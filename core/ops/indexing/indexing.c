/* Advanced indexing, and the other ways to scatter. */
#include <string.h>

#include "ops/shapes/slice.h"
#include "ops/toolkit/family.h"

static rx_node *scatter(rx_builder *b, rx_node *x, rx_node *indices, rx_node *updates, int axis,
                        const char *reduction) {
    indices = rx_broadcast(b, indices, updates->type->rank, updates->type->shape);
    return rx_scatter_elements(b, reduction, x, indices, updates, axis);
}

/* Takes from a vector that stands for `axis` of `x`. The leading axes only make a failure name the
 * right one. */
static rx_node *take_on(rx_builder *b, rx_node *vector, int axis, rx_node *indices,
                        const char *mode) {
    while (vector->type->rank <= axis)
        vector = rx_insert_axis(b, vector, 0);
    rx_node *taken = rx_emit(b, "take", RX_ARGS(vector, indices),
                             RX_WITH({"axis", RX_INT(axis)}, {"mode", RX_STRING(mode)}));
    return rx_unary(b, "flatten", taken);
}

/* A flat vector of the positions that `indices` mean on `axis` of `x`, after a take in `mode` has
 * checked them. */
static rx_node *positions_on(rx_builder *b, const rx_node *x, int axis, rx_node *indices,
                             const char *mode) {
    const rx_dim *extent = x->type->shape[axis];
    indices = rx_unary(b, "flatten", indices);
    if (strcmp(mode, "fast") != 0)
        return take_on(b, rx_iota(b, extent), axis, indices, mode);
    /* Taking from a broadcast checks them at no cost for the positions that they do not name. */
    rx_node *zeros = rx_broadcast(b, rx_scalar_int(b, RX_INT8, 0), 1, &extent);
    rx_node *given = rx_cast(b, indices, RX_INT64);
    rx_node *size = rx_dim_tensor(b, RX_INT64, extent);
    rx_node *checked = take_on(b, zeros, axis, indices, mode);
    return rx_formula(b, "where(given < 0, given + size, given) + int64(checked)",
                      RX_NAMED(given, size, checked));
}

/* Writes `count` slices of `x`. Each of `coordinates` holds theirs on one leading axis. */
static rx_node *scatter_slices(rx_builder *b, rx_node *x, rx_nodes coordinates, const rx_dim *count,
                               rx_node *updates, const char *reduction) {
    const rx_type *type = x->type;
    rx_node *rows = rx_scalar_int(b, RX_INT64, 0);
    for (int axis = 0; axis < (int)coordinates.count; axis++) {
        rx_node *own = positions_on(b, x, axis, coordinates.items[axis], "fast");
        if (axis == 0) {
            rows = own;
            continue;
        }
        rx_node *extent = rx_dim_tensor(b, RX_INT64, type->shape[axis]);
        rows = rx_formula(b, "rows * extent + own", RX_NAMED(rows, extent, own));
    }
    const rx_dim *shape[2] = {rx_dim_product(b->dims, type->shape, coordinates.count)};
    shape[1] = rx_dim_product(b->dims, type->shape + coordinates.count,
                              (size_t)type->rank - coordinates.count);
    rx_node *matrix = rx_reshape(b, x, 2, shape);
    shape[0] = count;
    updates = rx_reshape(b, updates, 2, shape);
    rows = rx_insert_axis(b, rows, rows->type->rank);
    return rx_reshape(b, scatter(b, matrix, rows, updates, 0, reduction), type->rank, type->shape);
}

/* How many coordinates each index has, as the ranks tell. */
static int coordinate_count(const rx_node *call) {
    return call->args[0]->type->rank + call->args[1]->type->rank - 1 - call->args[2]->type->rank;
}

static const rx_type *infer_scatter_nd(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0], *indices = call->args[1], *updates = call->args[2];
    rx_check_min_rank(b, call, 1, 1);
    if (!rx_has_rank(x->type) || !rx_has_rank(indices->type) || !rx_has_rank(updates->type))
        return rx_infer_like_first(b, call);
    int outer = indices->type->rank - 1, width = coordinate_count(call);
    const rx_dim *given = indices->type->shape[outer];
    if (width < 0 || width > x->type->rank || (rx_dim_is_int(given) && given->value != width))
        rx_fail(b, rx_at_arg(b, 2), RX_CODE_RANK_MISMATCH,
                "%s must have the axes of %s but for its last, then those of %s after the first %s",
                rx_describe_arg(b, call, 2), rx_describe_arg(b, call, 1),
                rx_describe_arg(b, call, 0), rx_dim_string(given));
    rx_check_extent(b, indices, outer, rx_int(b, width), "as the rank of the updates implies");
    for (int axis = 0; axis < updates->type->rank; axis++)
        rx_same_extent(b, updates, axis, axis < outer ? indices : x,
                       axis < outer ? axis : axis - outer + width);
    for (int column = 0; column < width; column++)
        rx_check_indices(b, indices, column, x, column);
    return rx_infer_like_first(b, call);
}

static rx_node *legalize_scatter_nd(rx_builder *b, const rx_node *call) {
    rx_node *indices = call->args[1], *columns[RX_MAX_RANK];
    int outer = indices->type->rank - 1, width = coordinate_count(call);
    for (int i = 0; i < width; i++)
        columns[i] = rx_slice(b, indices, outer, rx_int(b, i), rx_int(b, 1), 1);
    return scatter_slices(b, call->args[0], (rx_nodes){columns, (size_t)width},
                          rx_dim_product(b->dims, indices->type->shape, (size_t)outer),
                          call->args[2], rx_attr_string(call, "reduction"));
}

/* The type of the tuple of indices in argument 1, broadcast together. */
static const rx_type *index_type(rx_builder *b, const rx_node *call, bool needs_every_axis) {
    const rx_node *x = call->args[0];
    size_t count = call->args[1]->type->field_count;
    size_t rank = rx_has_rank(x->type) ? (size_t)x->type->rank : count;
    if (count > rank || (needs_every_axis && count < rank))
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_RANK_MISMATCH,
                "%s has %zu axes, so `indices` must hold %s%zu tensors, not %zu",
                rx_describe_arg(b, call, 0), rank, needs_every_axis ? "" : "at most ", rank, count);
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++) {
        fields[i] = rx_field_node(b, call->args[1], i);
        if (rx_has_rank(x->type))
            rx_check_indices(b, fields[i], -1, x, (int)i);
    }
    return rx_broadcast_type(b, RX_INT64, (rx_nodes){fields, count}, 0);
}

static rx_nodes broadcast_indices(rx_builder *b, const rx_node *call, const rx_type *shared) {
    rx_nodes fields = rx_fields(b, call->args[1]);
    rx_node **indices = RX_NEW_ARRAY(b->arena, rx_node *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        indices[i] = rx_broadcast(b, fields.items[i], shared->rank, shared->shape);
    return (rx_nodes){indices, fields.count};
}

static const rx_type *infer_index_put(rx_builder *b, const rx_node *call) {
    const rx_type *shared = index_type(b, call, true);
    if (rx_has_rank(shared))
        rx_check_broadcast_to(b, call->args[2], shared->rank, shared->shape);
    return rx_infer_like_first(b, call);
}

static rx_node *legalize_index_put(rx_builder *b, const rx_node *call) {
    const rx_type *shared = index_type(b, call, true);
    rx_node *values = rx_broadcast(b, call->args[2], shared->rank, shared->shape);
    return scatter_slices(b, call->args[0], broadcast_indices(b, call, shared),
                          rx_type_count(b->dims, shared), values,
                          rx_attr_bool(call, "accumulate") ? "add" : "update");
}

static const rx_type *infer_index_tensor(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type, *shared = index_type(b, call, false);
    if (!rx_has_rank(x) || !rx_has_rank(shared))
        return rx_tensor_type(b->arena, x->dtype, RX_UNKNOWN_RANK, NULL);
    int used = (int)call->args[1]->type->field_count;
    rx_type *result = rx_tensor_type(b->arena, x->dtype, shared->rank + x->rank - used, NULL);
    for (int i = 0; i < result->rank; i++)
        result->shape[i] = i < shared->rank ? shared->shape[i] : x->shape[used + i - shared->rank];
    return result;
}

static rx_node *legalize_index_tensor(rx_builder *b, const rx_node *call) {
    rx_nodes indices = broadcast_indices(b, call, index_type(b, call, false));
    rx_node *columns[RX_MAX_RANK];
    for (size_t i = 0; i < indices.count; i++)
        columns[i] = rx_cast(b, indices.items[i], RX_INT64);
    rx_node *points =
        rx_emit(b, "stack", RX_ARGS(rx_build_tuple(b, (rx_nodes){columns, indices.count})),
                RX_WITH({"axis", RX_INT(-1)}));
    return rx_binary(b, "gather_nd", call->args[0], points);
}

static rx_span replaced_span(rx_builder *b, const rx_node *call, int axis) {
    const rx_dim *step = rx_prim_arg(b, call, 4, 1);
    RX_REQUIRE(b, rx_cond_at_least(step, 1), RX_CODE_INVALID_ARGUMENT,
               "`step` must be at least 1, not %s", rx_dim_string(step));
    return rx_python_span(b, call->args[0]->type->shape[axis], rx_prim_arg(b, call, 2, 0),
                          rx_prim_arg(b, call, 3, 0), step);
}

static const rx_type *infer_slice_scatter(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0], *source = call->args[1];
    if (!rx_has_rank(x->type))
        return rx_infer_like_first(b, call);
    int axis = rx_axis_attr(b, call, "axis", x->type->rank);
    rx_check_rank(b, call, 1, x->type->rank);
    rx_span span = replaced_span(b, call, axis);
    for (int i = 0; i < source->type->rank; i++) {
        if (i == axis)
            rx_check_extent(b, source, i, span.count, "the length of the slice");
        else
            rx_same_extent(b, source, i, x, i);
    }
    return rx_infer_like_first(b, call);
}

static rx_node *legalize_slice_scatter(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0], *source = call->args[1];
    int axis = rx_checked_axis(call, "axis", x->type->rank);
    rx_span span = replaced_span(b, call, axis);
    rx_node *positions = rx_iota(b, source->type->shape[axis]);
    rx_node *start = rx_dim_tensor(b, RX_INT64, span.start);
    rx_node *step = rx_dim_tensor(b, RX_INT64, span.step);
    positions = rx_formula(b, "start + positions * step", RX_NAMED(start, positions, step));
    return scatter(b, x, rx_along_axis(b, positions, axis, x->type->rank), source, axis, "update");
}

static const rx_type *infer_take_backward(rx_builder *b, const rx_node *call) {
    const rx_node *gradient = call->args[0], *x = call->args[1], *indices = call->args[2];
    const rx_type *result = rx_type_like(b->arena, x->type, x->type->dtype);
    bool flattens = rx_attr_is_null(call, "axis");
    if (!rx_has_rank(x->type))
        return result;
    int axis = flattens ? 0 : rx_axis_attr(b, call, "axis", x->type->rank);
    int index_rank = indices->type->rank;
    if (index_rank == RX_UNKNOWN_RANK)
        return result;
    rx_check_rank(b, call, 0, index_rank + (flattens ? 0 : x->type->rank - 1));
    for (int i = 0; i < gradient->type->rank; i++) {
        if (i >= axis && i < axis + index_rank)
            rx_same_extent(b, gradient, i, indices, i - axis);
        else
            rx_same_extent(b, gradient, i, x, i < axis ? i : i + 1 - index_rank);
    }
    const rx_dim *count = rx_type_count(b->dims, x->type);
    rx_node source = *x;
    source.type = flattens ? rx_tensor_type(b->arena, x->type->dtype, 1, &count) : x->type;
    if (rx_attr_is(call, "mode", "fast"))
        rx_check_indices(b, indices, -1, &source, axis);
    else
        rx_check_indexable(b, indices, &source, axis);
    return result;
}

static rx_node *legalize_take_backward(rx_builder *b, const rx_node *call) {
    rx_node *zeros = rx_full(b, call->type->dtype, 0, call->type->rank, call->type->shape);
    zeros = rx_attr_is_null(call, "axis") ? rx_unary(b, "flatten", zeros) : zeros;
    int rank = zeros->type->rank, axis = rx_checked_axis(call, "axis", rank);
    bool drops_outliers = rx_attr_is(call, "mode", "nan");
    rx_node *indices = rx_unary(b, "flatten", rx_as_tensor(b, call->args[2]));
    rx_node *positions = positions_on(b, zeros, axis, indices,
                                      drops_outliers ? "clip" : rx_attr_string(call, "mode"));
    rx_type *taken = rx_type_copy(b->arena, zeros->type);
    taken->shape[axis] = indices->type->shape[0];
    rx_node *gradient = rx_reshape(b, call->args[0], rank, taken->shape);
    if (drops_outliers) {
        rx_node *inside =
            rx_formula(b, "positions == int64(indices)", RX_NAMED(positions, indices));
        inside = rx_along_axis(b, inside, axis, rank);
        gradient = rx_where(b, inside, gradient, rx_scalar(b, call->type->dtype, 0));
    }
    rx_node *sums =
        scatter(b, zeros, rx_along_axis(b, positions, axis, rank), gradient, axis, "add");
    return rx_reshape(b, sums, call->type->rank, call->type->shape);
}

#define DATA(name)                                                                                 \
    { name, RX_TAKES_TENSOR, 0, RX_SAME_DTYPE }

const rx_op rx_indexing_ops[] = {
    {.name = "scatter_nd",
     .doc =
         "Combines updates with the slices whose coordinates the last axis of the indices holds.",
     .params = RX_PARAMS(DATA("data"), {"indices", RX_TAKES_TENSOR, RX_INTEGERS}, DATA("updates")),
     .attrs = RX_ATTRS(
         {"reduction", RX_ATTR_STRING, RX_STRING("update"), "update|add|mul|mean|min|max"}),
     .infer = infer_scatter_nd,
     .legalize = legalize_scatter_nd},
    {.name = "slice_scatter",
     .doc = "Replaces the slice [start:end:step] of an axis.",
     .params = RX_PARAMS(DATA("input_tensor"), DATA("src"), {"start", RX_TAKES_PRIM, RX_INTEGERS},
                         {"end", RX_TAKES_PRIM, RX_INTEGERS}, {"step", RX_TAKES_PRIM, RX_INTEGERS}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_MOVES,
     .infer = infer_slice_scatter,
     .legalize = legalize_slice_scatter},
    {.name = "index_put",
     .doc = "Replaces, or adds to, the elements that one tensor of indices for each axis picks.",
     .params = RX_PARAMS(DATA("data"), {"indices", RX_TAKES_TENSORS, RX_INTEGERS}, DATA("values")),
     .attrs = RX_ATTRS({"accumulate", RX_ATTR_BOOL, RX_FLAG(false)}),
     .infer = infer_index_put,
     .legalize = legalize_index_put},
    {.name = "index_tensor",
     .doc = "Indexes the leading axes with tensors that broadcast together, as NumPy does.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"indices", RX_TAKES_TENSORS, RX_INTEGERS}),
     .flags = RX_OP_MOVES,
     .infer = infer_index_tensor,
     .legalize = legalize_index_tensor},
    {.name = "grad.take_backward",
     .doc = "The gradient of `take` with respect to its data.",
     .params =
         RX_PARAMS(DATA("output_grad"), DATA("x"), {"indices", RX_TAKES_OPERAND, RX_INTEGERS}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_NONE},
                       {"mode", RX_ATTR_STRING, RX_STRING("fast"), "fast|wrap|clip|nan"}),
     .infer = infer_take_backward,
     .legalize = legalize_take_backward},
    {0},
};
