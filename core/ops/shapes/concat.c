/* Operators that join a tuple of tensors. */
#include "ops/toolkit/family.h"

/* The first field of known rank, or NULL. All others must have that rank. */
static const rx_node *ranked_field(rx_builder *b, rx_nodes fields) {
    const rx_node *ranked = NULL;
    for (size_t i = 0; i < fields.count; i++) {
        const rx_node *x = fields.items[i];
        if (ranked && rx_has_rank(x->type) && x->type->rank != ranked->type->rank)
            rx_fail(b, rx_at_arg(b, 0), RX_CODE_RANK_MISMATCH,
                    "argument `tensors` must have one rank, but holds %s and %s",
                    rx_describe(b, ranked), rx_describe(b, x));
        ranked = ranked || !rx_has_rank(x->type) ? ranked : x;
    }
    return ranked;
}

/* The extent that all fields must have on `axis`. */
static const rx_dim *shared_extent(rx_builder *b, rx_nodes fields, const rx_node *ranked,
                                   int axis) {
    const rx_dim *extent = ranked->type->shape[axis];
    for (size_t i = 0; i < fields.count; i++) {
        const rx_node *x = fields.items[i];
        if (rx_has_rank(x->type))
            extent = rx_simpler_dim(extent, rx_same_extent(b, ranked, axis, x, axis));
    }
    return extent;
}

static const rx_dim *total_extent(rx_builder *b, const rx_type *tuple, int axis) {
    const rx_dim *total = rx_int(b, 0);
    for (size_t i = 0; total && i < tuple->field_count; i++)
        total =
            rx_has_rank(tuple->fields[i]) ? rx_dim_add(total, tuple->fields[i]->shape[axis]) : NULL;
    return total;
}

/* Each field gives one run of values to each index of the axes before `axis`. */
static void join_values(rx_builder *b, const rx_type *tuple, int axis, rx_type *result) {
    for (size_t i = 0; i < tuple->field_count; i++)
        if (!tuple->fields[i]->values)
            return;
    if (!rx_can_track(result))
        return;
    size_t count = (size_t)rx_static_count(result), rows = 1, next = 0;
    for (int outer = 0; count > 0 && outer < axis; outer++)
        rows *= (size_t)result->shape[outer]->value;
    result->values = RX_NEW_ARRAY(b->arena, const rx_dim *, count);
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < tuple->field_count; i++) {
            size_t run = (size_t)rx_static_count(tuple->fields[i]) / rows;
            for (size_t k = 0; k < run; k++)
                result->values[next++] = tuple->fields[i]->values[row * run + k];
        }
    }
}

/* Coordinates for gather_nd are joined one column at a time. */
static void join_columns(rx_builder *b, const rx_type *tuple, int axis, rx_type *result) {
    size_t count = tuple->field_count;
    if (axis != result->rank - 1 || !result->shape[axis] ||
        !rx_dim_is(result->shape[axis], (int64_t)count))
        return;
    rx_bounds *columns = RX_NEW_ARRAY(b->arena, rx_bounds, count);
    for (size_t i = 0; i < count; i++) {
        const rx_type *field = tuple->fields[i];
        bool one_column = field->rank < result->rank || rx_dim_is(field->shape[axis], 1);
        if (!one_column || !rx_bounds_of(field, -1, &columns[i]))
            return;
    }
    result->bounds = columns;
    result->bounds_count = count;
}

/* Exporters write a list of sizes as two runs, one of which is often empty. */
static void keep_lone_bounds(rx_builder *b, const rx_type *tuple, rx_type *result) {
    const rx_type *lone = NULL;
    for (size_t i = 0; i < tuple->field_count; i++) {
        if (rx_static_count(tuple->fields[i]) == 0)
            continue;
        if (lone)
            return;
        lone = tuple->fields[i];
    }
    if (lone && !result->bounds)
        rx_keep_bounds(b, result, lone);
}

/* `variant` is 1 where the fields are joined on a new axis. */
static const rx_type *infer_join(rx_builder *b, const rx_node *call) {
    const rx_type *tuple = call->args[0]->type;
    rx_nodes fields = rx_field_stand_ins(b, call->args[0]);
    const rx_node *ranked = ranked_field(b, fields);
    bool stacks = call->op->variant;
    int rank = ranked ? ranked->type->rank + stacks : RX_UNKNOWN_RANK;
    rx_type *result = rx_tensor_type(b->arena, rx_shared_dtype(call), rank, NULL);
    if (!stacks && rx_attr_is_null(call, "axis") && ranked && rank != 1)
        rx_fail(b, rx_at_attr(b, "axis"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `axis` may be null only for vectors, not for %s",
                rx_describe_arg(b, call, 0));
    if (!ranked)
        return result;
    int axis = rx_axis_attr(b, call, "axis", rank);
    for (int i = 0; i < rank; i++)
        if (i != axis)
            result->shape[i] = shared_extent(b, fields, ranked, i - (stacks && i > axis));
    result->shape[axis] =
        stacks ? rx_int(b, (int64_t)tuple->field_count) : total_extent(b, tuple, axis);
    join_values(b, tuple, axis, result);
    join_columns(b, tuple, axis, result);
    keep_lone_bounds(b, tuple, result);
    return result;
}

static void concat_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *parts = back->call->args[0]->type;
    int axis = rx_checked_axis(back->call, "axis", back->call->type->rank);
    rx_node **slices = RX_NEW_ARRAY(b->arena, rx_node *, parts->field_count);
    const rx_dim *start = rx_int(b, 0);
    for (size_t i = 0; i < parts->field_count; i++) {
        slices[i] = rx_slice(b, back->gradient, axis, start, parts->fields[i]->shape[axis], 1);
        start = rx_dim_add(start, parts->fields[i]->shape[axis]);
    }
    back->out[0] = rx_build_tuple(b, (rx_nodes){slices, parts->field_count});
}

static rx_node *legalize_stack(rx_builder *b, const rx_node *call) {
    int axis = rx_checked_axis(call, "axis", call->type->rank);
    rx_nodes fields = rx_fields(b, call->args[0]);
    rx_node **pieces = RX_NEW_ARRAY(b->arena, rx_node *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        pieces[i] = rx_insert_axis(b, fields.items[i], axis);
    return rx_concat(b, (rx_nodes){pieces, fields.count}, axis);
}

const rx_op rx_concat_ops[] = {
    {.name = "concat",
     .doc = "Joins tensors along an axis.",
     .params = RX_PARAMS({"tensors", RX_TAKES_TENSORS, 0, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(0), .nullable = true}),
     .flags = RX_OP_MOVES | RX_OP_PICKS,
     .axes = {RX_AXES_JOINED, "axis"},
     .infer = infer_join,
     .gradient = concat_gradient,
     .primitive = &rx_primitive_concat,
     .lower = rx_lower_axis},
    {.name = "stack",
     .doc = "Joins tensors of one shape along a new axis.",
     .params = RX_PARAMS({"tensors", RX_TAKES_TENSORS, 0, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(0), .nullable = true}),
     .variant = 1,
     .flags = RX_OP_MOVES | RX_OP_PICKS,
     .infer = infer_join,
     .legalize = legalize_stack},
    {0},
};
