/* The distinct elements of a tensor, or its distinct slices along an axis: a stable sort brings
 * equal ones together, and each run of them is one group. */
#include "ops/toolkit/family.h"

enum { SORTED = 1, RETURN_INDEX, RETURN_INVERSE, RETURN_COUNTS, AXIS };

/* These arguments decide the type of the result. */
static int64_t setting(rx_builder *b, const rx_node *call, size_t index) {
    const rx_dim *value = rx_prim_arg(b, call, index, index == SORTED);
    if (!rx_dim_is_int(value))
        rx_fail(b, rx_at_arg(b, index), RX_CODE_INVALID_ARGUMENT, "%s must be a constant",
                rx_describe_arg(b, call, index));
    return value->value;
}

/* -1 where the tensor is flattened. */
static int axis_of(rx_builder *b, const rx_node *call) {
    if (!rx_arg(call, AXIS))
        return -1;
    int64_t axis = setting(b, call, AXIS);
    int rank = call->args[0]->type->rank;
    if (axis < -rank || axis >= rank)
        rx_fail(b, rx_at_arg(b, AXIS), RX_CODE_AXIS_OUT_OF_RANGE,
                "axis %" PRId64 " is out of range for %s", axis, rx_describe_arg(b, call, 0));
    return (int)(axis < 0 ? axis + rank : axis);
}

static bool is_at_most_one(const rx_dim *count) {
    return rx_dim_is(count, 0) || rx_dim_is(count, 1);
}

static const rx_type *infer_unique(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    setting(b, call, SORTED);
    int axis = rx_has_rank(x) ? axis_of(b, call) : -1;
    const rx_dim *items = axis >= 0        ? x->shape[axis]
                          : rx_has_rank(x) ? rx_type_count(b->dims, x)
                                           : NULL;
    const rx_dim *groups = items && is_at_most_one(items) ? items : rx_dim_fresh(b->dims, 0);
    rx_type *values = rx_arg(call, AXIS) ? rx_tensor_type(b->arena, x->dtype, x->rank, x->shape)
                                         : rx_tensor_type(b->arena, x->dtype, 1, NULL);
    if (rx_has_rank(values))
        values->shape[axis >= 0 ? axis : 0] = groups;
    const rx_type *fields[4] = {values};
    size_t count = 1;
    for (size_t extra = RETURN_INDEX; extra <= RETURN_COUNTS; extra++)
        if (setting(b, call, extra))
            fields[count++] =
                rx_tensor_type(b->arena, RX_INT64, 1, extra == RETURN_INVERSE ? &items : &groups);
    return count == 1 ? values : rx_tuple_type(b->arena, fields, count);
}

static rx_node *take(rx_builder *b, rx_node *x, rx_node *indices, int axis) {
    return rx_emit(b, "take", RX_ARGS(x, indices), RX_WITH({"axis", RX_INT(axis)}));
}

static rx_node *argsort(rx_builder *b, rx_node *vector) {
    return rx_emit(b, "argsort", RX_ARGS(vector), RX_WITH({"dtype", RX_DTYPE(RX_INT64)}));
}

/* The vector in which `values` have moved to the permutation `positions`. */
static rx_node *placed(rx_builder *b, rx_node *values, rx_node *positions) {
    return rx_emit(b, "scatter_elements", RX_ARGS(values, positions, values), RX_NO_ATTRS);
}

/* A matrix with a row for each index of `axis`. */
static rx_node *slices_as_rows(rx_builder *b, rx_node *x, int axis) {
    x = rx_move_axis(b, x, axis, 0);
    const rx_dim *width = rx_dim_product(b->dims, x->type->shape + 1, (size_t)x->type->rank - 1);
    return rx_reshape(b, x, 2, (const rx_dim *[]){x->type->shape[0], width});
}

/* For each row of a sorted matrix, whether it starts a group. NaNs are equal here. */
static rx_node *group_starts(rx_builder *b, rx_node *sorted) {
    rx_node *positions = rx_iota(b, sorted->type->shape[0]);
    rx_node *before = rx_take_clamped(b, sorted, rx_binary_scalar(b, "subtract", positions, 1), 0);
    rx_node *differs = rx_formula(b, "sorted != before and not (isnan(sorted) and isnan(before))",
                                  RX_NAMED(sorted, before));
    differs = rx_reduce(b, "max", differs, rx_axis_range(1, 2), false);
    return rx_binary(b, "logical_or", differs, rx_binary_scalar(b, "equal", positions, 0));
}

static rx_node *group_sizes(rx_builder *b, rx_node *starts, const rx_dim *items) {
    rx_node *edges = rx_concat(b, RX_ARGS(starts, rx_dims_tensor(b, &items, 1)), 0);
    rx_node *ends = rx_slice(b, edges, 0, rx_int(b, 1), starts->type->shape[0], 1);
    return rx_binary(b, "subtract", ends, starts);
}

/* The group of each item. `appearance` is NULL, or the order in which the groups are listed. */
static rx_node *group_numbers(rx_builder *b, rx_node *is_start, rx_node *order,
                              rx_node *appearance) {
    rx_node *groups =
        rx_emit(b, "cumsum", RX_ARGS(is_start), RX_WITH({"dtype", RX_DTYPE(RX_INT64)}));
    groups = rx_binary_scalar(b, "subtract", groups, 1);
    if (appearance)
        groups = take(b, placed(b, rx_iota(b, appearance->type->shape[0]), appearance), groups, 0);
    return placed(b, groups, order);
}

static rx_node *legalize_unique(rx_builder *b, const rx_node *call) {
    int axis = axis_of(b, call);
    rx_node *x = axis < 0 ? rx_unary(b, "flatten", call->args[0]) : call->args[0];
    axis = axis < 0 ? 0 : axis;
    const rx_dim *items = x->type->shape[axis];
    rx_node *rows = slices_as_rows(b, x, axis);
    rx_node *order = rx_unary(b, "argsort_rows", rows);
    rx_node *is_start = group_starts(b, take(b, rows, order, 0));
    rx_node *starts = is_at_most_one(items)
                          ? rx_iota(b, items)
                          : rx_remove_axis(b, rx_unary(b, "nonzero", is_start), 0);
    rx_node *firsts = take(b, order, starts, 0);
    rx_node *appearance = setting(b, call, SORTED) ? NULL : argsort(b, firsts);
    firsts = appearance ? take(b, firsts, appearance, 0) : firsts;

    rx_node *fields[4] = {take(b, x, firsts, axis)};
    size_t count = 1;
    if (setting(b, call, RETURN_INDEX))
        fields[count++] = firsts;
    if (setting(b, call, RETURN_INVERSE))
        fields[count++] = group_numbers(b, is_start, order, appearance);
    if (setting(b, call, RETURN_COUNTS)) {
        rx_node *sizes = group_sizes(b, starts, items);
        fields[count++] = appearance ? take(b, sizes, appearance, 0) : sizes;
    }
    return count == 1 ? fields[0] : rx_build_tuple(b, (rx_nodes){fields, count});
}

#define SWITCH(name)                                                                               \
    { name, RX_TAKES_PRIM, RX_BOOLS | RX_INTEGERS, RX_OPTIONAL }

const rx_op rx_unique_ops[] = {
    {.name = "unique",
     .doc = "The distinct elements or slices, then those asked for of their first positions, the "
            "group of each item, and their counts.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, SWITCH("sorted"), SWITCH("return_index"),
                         SWITCH("return_inverse"), SWITCH("return_counts"),
                         {"axis", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .infer = infer_unique,
     .legalize = legalize_unique},
    {0},
};
