/* Operators that read elements at the positions that a tensor holds. */
#include <math.h>

#include "ops/toolkit/family.h"

static rx_type *unranked_like(rx_builder *b, const rx_type *x) {
    return rx_tensor_type(b->arena, x->dtype, RX_UNKNOWN_RANK, NULL);
}

/* Picking from a shape vector, with indices that have been required to be in range. */
static void take_values(rx_builder *b, const rx_type *x, const rx_type *indices, rx_type *result) {
    if (!x->values || !indices->values || x->rank != 1)
        return;
    int64_t extent = x->shape[0]->value, count = rx_static_count(indices);
    const rx_dim **values = RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        const rx_dim *index = indices->values[i];
        if (!rx_dim_is_int(index) || index->value < -extent || index->value >= extent)
            return;
        values[i] = x->values[(index->value + extent) % extent];
    }
    result->values = values;
}

static const rx_type *infer_take(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type, *indices = call->args[1]->type;
    if (rx_attr_is_null(call, "axis") && x->rank != 1)
        rx_fail(b, "/attrs", RX_CODE_MISSING_ATTRIBUTE,
                "attribute `axis` is required, since %s is not a vector",
                rx_describe_arg(b, call, 0));
    if (rx_attr_is(call, "mode", "nan") && x->dtype && !rx_dtype_is(x->dtype, RX_FLOATS))
        rx_fail(b, rx_at_attr(b, "mode"), RX_CODE_INVALID_DTYPE,
                "mode \"nan\" needs a float dtype, not %s", rx_dtype_name(x->dtype));
    int axis = rx_has_rank(x) ? rx_axis_attr(b, call, "axis", x->rank) : -1;
    if (axis < 0 || !rx_has_rank(indices))
        return unranked_like(b, x);
    rx_type *result = rx_tensor_type(b->arena, x->dtype, x->rank - 1 + indices->rank, NULL);
    for (int i = 0; i < result->rank; i++)
        result->shape[i] = i < axis                   ? x->shape[i]
                           : i < axis + indices->rank ? indices->shape[i - axis]
                                                      : x->shape[i + 1 - indices->rank];
    if (rx_attr_is(call, "mode", "fast")) {
        rx_check_indices(b, call->args[1], -1, call->args[0], axis);
        take_values(b, x, indices, result);
    } else {
        rx_check_indexable(b, call->args[1], call->args[0], axis);
    }
    return result;
}

static rx_node *legalize_take(rx_builder *b, const rx_node *call) {
    if (!rx_attr_is(call, "mode", "nan"))
        return NULL;
    rx_node *x = call->args[0], *indices = rx_cast(b, rx_as_tensor(b, call->args[1]), RX_INT64);
    int axis = rx_checked_axis(call, "axis", x->type->rank);
    rx_node *taken = rx_take_clamped(b, x, indices, axis);
    rx_node *extent = rx_dim_tensor(b, RX_INT64, x->type->shape[axis]);
    rx_node *inside = rx_formula(b, "indices >= 0 and indices < extent", RX_NAMED(indices, extent));
    for (int after = axis + 1; after < x->type->rank; after++)
        inside = rx_insert_axis(b, inside, inside->type->rank);
    return rx_where(b, inside, taken, rx_scalar(b, x->type->dtype, NAN));
}

static void lower_take(const rx_node *call, void *lowered) {
    rx_take_params *params = lowered;
    params->axis = rx_checked_axis(call, "axis", call->args[0]->type->rank);
    params->mode = rx_attr_is(call, "mode", "wrap")   ? RX_INDEX_WRAP
                   : rx_attr_is(call, "mode", "clip") ? RX_INDEX_CLIP
                                                      : RX_INDEX_CHECK;
}

static void take_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *x = call->args[0]->type;
    back->out[0] = rx_untake(b, back->gradient, x, call->args[1],
                             rx_checked_axis(call, "axis", x->rank), rx_attr_string(call, "mode"));
}

static void relate_take(rx_axis_labels *labels) {
    int rank = rx_operand_rank(labels, 0), index_rank = rx_operand_rank(labels, 1);
    int taken = rx_checked_axis(labels->call, "axis", rank);
    for (int axis = 0; axis < rank; axis++)
        if (axis != taken)
            rx_follow(labels, 0, axis, axis < taken ? axis : axis + index_rank - 1);
    rx_follow_leading(labels, 1, index_rank, taken + index_rank);
}

static const rx_type *infer_gather_elements(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0], *indices = call->args[1];
    rx_type *result = rx_type_like(b->arena, indices->type, x->type->dtype);
    if (!rx_has_rank(x->type))
        return result;
    int axis = rx_axis_attr(b, call, "axis", x->type->rank);
    rx_check_rank(b, call, 1, x->type->rank);
    for (int i = 0; i < indices->type->rank; i++) {
        if (i == axis)
            rx_check_indices(b, indices, -1, x, axis);
        else
            RX_REQUIRE(b, rx_cond_le(indices->type->shape[i], x->type->shape[i]),
                       RX_CODE_SHAPE_MISMATCH, "%s must not pass %s",
                       rx_describe_extent(b, indices, i), rx_describe_extent(b, x, i));
    }
    take_values(b, x->type, indices->type, result);
    return result;
}

static void gather_elements_gradient(rx_builder *b, rx_pullback *back) {
    const rx_type *x = back->call->args[0]->type;
    back->out[0] =
        rx_scatter_elements(b, "add", rx_filled(b, x, 0), back->call->args[1], back->gradient,
                            rx_checked_axis(back->call, "axis", x->rank));
}

static const rx_type *infer_gather_nd(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0], *indices = call->args[1];
    int64_t batch_rank = rx_attr_int(call, "batch_dims");
    int outer = indices->type->rank - 1;
    rx_check_min_rank(b, call, 1, 1);
    if (batch_rank < 0 || (rx_has_rank(indices->type) && batch_rank > outer))
        rx_fail(b, rx_at_attr(b, "batch_dims"), RX_CODE_INVALID_ATTRIBUTE,
                "`batch_dims` is %" PRId64 ", but must be at least 0 and below the rank of %s",
                batch_rank, rx_describe_arg(b, call, 1));
    if (!rx_has_rank(x->type) || !rx_has_rank(indices->type) ||
        !rx_dim_is_int(indices->type->shape[outer]))
        return unranked_like(b, x->type);
    int64_t width = indices->type->shape[outer]->value;
    if (width > x->type->rank - batch_rank)
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_RANK_MISMATCH,
                "%s has %" PRId64 " coordinates after %" PRId64 " batch axes, too many for %s",
                rx_describe_arg(b, call, 1), width, batch_rank, rx_describe_arg(b, call, 0));
    int used = (int)(batch_rank + width);
    rx_type *result = rx_tensor_type(b->arena, x->type->dtype, outer + x->type->rank - used, NULL);
    for (int i = 0; i < result->rank; i++)
        result->shape[i] = i < batch_rank ? rx_same_extent(b, x, i, indices, i)
                           : i < outer    ? indices->type->shape[i]
                                          : x->type->shape[used + i - outer];
    for (int column = 0; column < width; column++)
        rx_check_indices(b, indices, column, x, (int)batch_rank + column);
    return result;
}

static void lower_gather_nd(const rx_node *call, void *params) {
    ((rx_gather_nd_params *)params)->batch_rank = (int)rx_attr_int(call, "batch_dims");
}

/* The same gather, of the numbers of the slices, says where each one came from. */
static void gather_nd_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *x = call->args[0]->type, *indices = call->args[1]->type;
    int used = (int)(rx_attr_int(call, "batch_dims") + indices->shape[indices->rank - 1]->value);
    const rx_dim *rows[] = {rx_dim_product(b->dims, x->shape, (size_t)used),
                            rx_dim_product(b->dims, x->shape + used, (size_t)(x->rank - used))};
    rx_node *numbers = rx_reshape(b, rx_iota(b, rows[0]), used, x->shape);
    numbers = rx_emit(b, "gather_nd", RX_ARGS(numbers, call->args[1]), rx_attrs_of(b->arena, call));
    numbers = rx_unary(b, "flatten", numbers);
    rx_node *gradient =
        rx_reshape(b, back->gradient, 2, (const rx_dim *[]){numbers->type->shape[0], rows[1]});
    back->out[0] =
        rx_untake(b, gradient, rx_tensor_type(b->arena, x->dtype, 2, rows), numbers, 0, "clip");
}

const rx_op rx_gather_ops[] = {
    {.name = "take",
     .doc =
         "Picks slices along an axis; in mode \"fast\" a negative index counts from the end, and "
         "one out of range is an error.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"indices", RX_TAKES_OPERAND, RX_INTEGERS}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_NONE},
                       {"mode", RX_ATTR_STRING, RX_STRING("fast"), "fast|wrap|clip|nan"}),
     .flags = RX_OP_UNALIGNED | RX_OP_MOVES | RX_OP_PICKS,
     .axes = {.relate = relate_take},
     .infer = infer_take,
     .legalize = legalize_take,
     .gradient = take_gradient,
     .primitive = &rx_primitive_take,
     .lower = lower_take},
    {.name = "gather_elements",
     .doc = "Picks one element for each index, whose value replaces its coordinate on `axis`.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"indices", RX_TAKES_TENSOR, RX_INTEGERS}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_UNALIGNED | RX_OP_MOVES | RX_OP_PICKS,
     .infer = infer_gather_elements,
     .gradient = gather_elements_gradient,
     .primitive = &rx_primitive_gather_elements,
     .lower = rx_lower_axis},
    {.name = "gather_nd",
     .doc = "Picks the slices whose coordinates the last axis of the indices holds.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"indices", RX_TAKES_TENSOR, RX_INTEGERS}),
     .attrs = RX_ATTRS({"batch_dims", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_UNALIGNED | RX_OP_MOVES | RX_OP_PICKS,
     .infer = infer_gather_nd,
     .gradient = gather_nd_gradient,
     .primitive = &rx_primitive_gather_nd,
     .lower = lower_gather_nd},
    {0},
};
