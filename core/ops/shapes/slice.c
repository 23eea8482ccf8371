/* Operators that take evenly spaced elements along an axis. */
#include "ops/shapes/slice.h"

#include "ops/toolkit/family.h"

/* No extent is this large, so a bound beyond it only says "to the end". */
#define FAR (INT64_C(1) << 60)

static const rx_dim *tamed(const rx_dim *bound) {
    if (!rx_dim_is_int(bound) || (bound->value > -FAR && bound->value < FAR))
        return bound;
    return rx_dim_int(bound->table, bound->value < 0 ? -FAR : FAR);
}

/* The position that `bound` means, kept from going below `low` or above `high`. Each may be NULL
 * where passing it would only make the span empty. */
static const rx_dim *position(const rx_dim *extent, const rx_dim *bound, const rx_dim *low,
                              const rx_dim *high) {
    if (rx_dim_is(bound, FAR))
        return high ? high : extent;
    if (rx_dim_is(bound, -FAR))
        return low ? low : rx_dim_int(bound->table, -1);
    const rx_cond *from_start = rx_cond_at_least(bound, 0);
    const rx_dim *forward = high && !rx_cond_is_false(from_start) ? rx_dim_min(bound, high) : bound;
    if (rx_cond_is_true(from_start))
        return forward;
    const rx_dim *backward = rx_dim_add(bound, extent);
    return rx_dim_select(from_start, forward, low ? rx_dim_max(backward, low) : backward);
}

static const rx_dim *steps_in(const rx_dim *distance, const rx_dim *step) {
    return rx_dim_ceil_div(rx_dim_max(distance, rx_dim_int(step->table, 0)), step);
}

rx_span rx_python_span(rx_builder *b, const rx_dim *extent, const rx_dim *begin, const rx_dim *end,
                       const rx_dim *step) {
    RX_REQUIRE(b, rx_cond_not(rx_cond_eq_int(step, 0)), RX_CODE_INVALID_ARGUMENT,
               "a stride must not be 0");
    begin = tamed(begin);
    end = tamed(end);
    step = tamed(step);
    const rx_cond *ascends = rx_cond_at_least(step, 0);
    rx_span up = {0}, down = {0};
    if (!rx_cond_is_false(ascends)) {
        up = (rx_span){position(extent, begin, rx_int(b, 0), NULL), NULL, step};
        up.count = steps_in(rx_dim_sub(position(extent, end, NULL, extent), up.start), step);
    }
    if (rx_cond_is_true(ascends))
        return up;
    down = (rx_span){position(extent, begin, NULL, rx_dim_add_int(extent, -1)), NULL, step};
    const rx_dim *distance = rx_dim_sub(down.start, position(extent, end, rx_int(b, -1), NULL));
    down.count = steps_in(distance, rx_dim_mul_int(step, -1));
    if (rx_cond_is_false(ascends))
        return down;
    const rx_dim *start = rx_dim_select(ascends, up.start, down.start);
    return (rx_span){start, rx_dim_select(ascends, up.count, down.count), step};
}

static void require_inside(rx_builder *b, const rx_node *x, int axis, rx_span span) {
    const rx_dim *extent = x->type->shape[axis];
    const rx_dim *last =
        rx_dim_add(span.start, rx_dim_mul(rx_dim_add_int(span.count, -1), span.step));
    const rx_cond *inside = rx_cond_at_least(span.count, 0);
    if (span.step->range.high > 0) {
        inside = rx_cond_and(inside, rx_cond_at_least(span.start, 0));
        inside = rx_cond_and(inside, rx_cond_lt(last, extent));
    }
    if (span.step->range.low <= 0) {
        inside = rx_cond_and(inside, rx_cond_at_least(last, 0));
        inside = rx_cond_and(inside, rx_cond_lt(span.start, extent));
        inside =
            rx_cond_and(inside, rx_cond_at_least(span.step->range.high < 0 ? last : span.start, 0));
    }
    RX_REQUIRE(b, rx_cond_or(inside, rx_cond_eq_int(span.count, 0)), RX_CODE_INDEX_OUT_OF_RANGE,
               "%s elements from %s, in steps of %s, do not fit in %s", rx_dim_string(span.count),
               rx_dim_string(span.start), rx_dim_string(span.step), rx_describe_extent(b, x, axis));
}

static const rx_type *sliced(rx_builder *b, const rx_type *x, int axis, rx_span span) {
    rx_type *result = rx_type_like(b->arena, x, x->dtype);
    result->shape[axis] = span.count;
    if (x->values && rx_dim_is_int(span.start) && rx_dim_is_int(span.count) &&
        rx_dim_is_int(span.step)) {
        rx_tensor all = rx_values_view(x);
        rx_tensor part =
            rx_tensor_slice(&all, axis, span.start->value, span.count->value, span.step->value);
        rx_take_values(b, result, &part);
    }
    return result;
}

static const rx_type *infer_slice(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    if (!rx_has_rank(x->type))
        return rx_infer_like_first(b, call);
    int axis = rx_axis_attr(b, call, "axis", x->type->rank);
    rx_span span = {rx_prim_arg(b, call, 1, 0), rx_prim_arg(b, call, 2, 0),
                    rx_prim_arg(b, call, 3, 1)};
    require_inside(b, x, axis, span);
    return sliced(b, x->type, axis, span);
}

static rx_node *between_zeros(rx_builder *b, rx_node *middle, const rx_type *whole, int axis,
                              const rx_dim *start) {
    const rx_dim *room = rx_dim_sub(whole->shape[axis], middle->type->shape[axis]);
    rx_type *side = rx_type_copy(b->arena, middle->type);
    /* An empty slice may start anywhere. */
    side->shape[axis] = rx_dim_min(rx_dim_max(start, rx_int(b, 0)), room);
    rx_node *before = rx_filled(b, side, 0);
    side->shape[axis] = rx_dim_sub(room, side->shape[axis]);
    return rx_concat(b, RX_ARGS(before, middle, rx_filled(b, side, 0)), axis);
}

static void slice_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *x = call->args[0]->type;
    int axis = rx_checked_axis(call, "axis", x->rank);
    const rx_dim *start = rx_prim_arg(b, call, 1, 0), *step = rx_prim_arg(b, call, 3, 1);
    const rx_dim *count = call->type->shape[axis];
    if (rx_dim_is(step, 1)) {
        back->out[0] = between_zeros(b, back->gradient, x, axis, start);
    } else if (rx_dim_is(step, -1)) {
        back->out[0] = between_zeros(b, rx_reversed(b, back->gradient, axis), x, axis,
                                     rx_dim_add_int(rx_dim_sub(start, count), 1));
    } else {
        rx_node *places = rx_slice_by(b, rx_iota(b, x->shape[axis]), 0, start, count, step);
        back->out[0] = rx_untake(b, back->gradient, x, places, axis, "clip");
    }
}

static const rx_dim *field_of(const rx_node *call, size_t index, size_t field) {
    return call->args[index]->type->fields[field]->values[0];
}

static rx_span span_in_bounds(rx_builder *b, const rx_node *x, int axis, const rx_dim *begin,
                              const rx_dim *end, const rx_dim *step) {
    RX_REQUIRE(b, rx_cond_not(rx_cond_eq_int(step, 0)), RX_CODE_INVALID_ARGUMENT,
               "a stride must not be 0");
    const rx_dim *extent = x->type->shape[axis];
    const rx_dim *start = position(extent, begin, NULL, NULL);
    const rx_dim *distance = rx_dim_sub(position(extent, end, NULL, NULL), start);
    rx_span span = {start, rx_dim_ceil_div(distance, step), step};
    require_inside(b, x, axis, span);
    return span;
}

static rx_span span_of(rx_builder *b, const rx_node *call, size_t field, int axis) {
    const rx_node *x = call->args[0];
    const rx_dim *begin = field_of(call, 2, field), *end = field_of(call, 3, field);
    const rx_dim *step = rx_arg(call, 4) ? field_of(call, 4, field) : rx_int(b, 1);
    if (rx_attr_bool(call, "assume_inbound"))
        return span_in_bounds(b, x, axis, begin, end, step);
    return rx_python_span(b, x->type->shape[axis], begin, end, step);
}

/* False where an axis is known only at run time. */
static bool read_sliced_axes(rx_builder *b, const rx_node *call, int *out_axes) {
    size_t count = call->args[1]->type->field_count;
    int64_t *axes = RX_NEW_ARRAY(b->arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        if (!rx_dim_is_int(field_of(call, 1, i)))
            return false;
        axes[i] = field_of(call, 1, i)->value;
    }
    rx_check_axes(b, "axes", axes, count, call->args[0]->type->rank, out_axes);
    return true;
}

static const rx_type *infer_strided_slice(rx_builder *b, const rx_node *call) {
    size_t count = call->args[1]->type->field_count;
    for (size_t i = 2; i < call->arg_count; i++)
        if (rx_arg(call, i) && call->args[i]->type->field_count != count)
            rx_fail(b, rx_at_arg(b, i), RX_CODE_INVALID_ARGUMENT,
                    "argument `%s` must have one value for each of the %zu axes, not %zu",
                    call->op->params[i].name, count, call->args[i]->type->field_count);
    const rx_type *result = call->args[0]->type;
    int axes[RX_MAX_RANK];
    if (!rx_has_rank(result) || !read_sliced_axes(b, call, axes))
        return rx_tensor_type(b->arena, result->dtype, RX_UNKNOWN_RANK, NULL);
    for (size_t i = 0; i < count; i++)
        result = sliced(b, result, axes[i], span_of(b, call, i, axes[i]));
    return result;
}

static rx_node *legalize_strided_slice(rx_builder *b, const rx_node *call) {
    int axes[RX_MAX_RANK] = {0};
    read_sliced_axes(b, call, axes);
    rx_node *x = call->args[0];
    for (size_t i = 0; i < call->args[1]->type->field_count; i++) {
        rx_span span = span_of(b, call, i, axes[i]);
        x = rx_slice_by(b, x, axes[i], span.start, span.count, span.step);
    }
    return x;
}

static const rx_type *infer_dynamic_slice(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    bool known = rx_has_rank(x);
    for (size_t i = 1; i < call->arg_count; i++) {
        const rx_node *bounds = call->args[i];
        rx_check_rank(b, call, i, 1);
        if (rx_has_rank(x) && rx_has_rank(bounds->type))
            rx_check_extent(b, bounds, 0, rx_int(b, x->rank),
                            "one value for each axis of the data");
        known = known && bounds->type->values;
    }
    const rx_type *result = known ? x : rx_tensor_type(b->arena, x->dtype, x->rank, NULL);
    for (int axis = 0; known && axis < x->rank; axis++)
        result = sliced(b, result, axis,
                        rx_python_span(b, x->shape[axis], call->args[1]->type->values[axis],
                                       call->args[2]->type->values[axis],
                                       call->args[3]->type->values[axis]));
    return result;
}

static rx_node *legalize_dynamic_slice(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    const rx_dim *rank = rx_int(b, x->type->rank);
    const rx_dim *const *bounds[3];
    for (size_t i = 0, count; i < 3; i++)
        bounds[i] = rx_read_dims(b, rx_reshape(b, call->args[i + 1], 1, &rank), &count);
    for (int axis = 0; axis < x->type->rank; axis++) {
        rx_span span = rx_python_span(b, x->type->shape[axis], bounds[0][axis], bounds[1][axis],
                                      bounds[2][axis]);
        x = rx_slice_by(b, x, axis, span.start, span.count, span.step);
    }
    return x;
}

static size_t piece_count(rx_builder *b, const rx_node *call) {
    const rx_attr *cuts = rx_attr_of(call, "indices_or_sections");
    if (cuts->kind == RX_ATTR_INTS)
        return cuts->count + 1;
    if (cuts->kind != RX_ATTR_INT || cuts->integer < 1 || cuts->integer >= RX_MAX_TYPE_SIZE)
        rx_fail(
            b, rx_at_attr(b, "indices_or_sections"), RX_CODE_INVALID_ATTRIBUTE,
            "attribute `indices_or_sections` must be a list of indices, or a number of sections "
            "from 1 to %d",
            RX_MAX_TYPE_SIZE - 1);
    return (size_t)cuts->integer;
}

static rx_span piece_span(rx_builder *b, const rx_node *call, int axis, size_t piece) {
    const rx_attr *cuts = rx_attr_of(call, "indices_or_sections");
    const rx_node *x = call->args[0];
    const rx_dim *extent = x->type->shape[axis], *one = rx_int(b, 1);
    if (cuts->kind == RX_ATTR_INTS) {
        int64_t begin = piece > 0 ? cuts->ints[piece - 1] : 0;
        int64_t end = piece < cuts->count ? cuts->ints[piece] : INT64_MAX;
        const rx_dim *first = rx_int(b, begin < 0 ? 0 : begin);
        return rx_python_span(b, extent, first, rx_int(b, end < 0 ? 0 : end), one);
    }
    const rx_dim *length = rx_dim_ceil_div(extent, rx_int(b, cuts->integer));
    const rx_dim *before_last = rx_dim_mul_int(length, cuts->integer - 1);
    RX_REQUIRE(b, rx_cond_le(before_last, extent), RX_CODE_SHAPE_MISMATCH,
               "%s is too short for %" PRId64 " sections of %s", rx_describe_extent(b, x, axis),
               cuts->integer, rx_dim_string(length));
    if ((int64_t)piece + 1 == cuts->integer)
        return (rx_span){before_last, rx_dim_sub(extent, before_last), one};
    return (rx_span){rx_dim_mul_int(length, (int64_t)piece), length, one};
}

static const rx_type *infer_split(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    size_t count = piece_count(b, call);
    int axis = rx_has_rank(x) ? rx_axis_attr(b, call, "axis", x->rank) : -1;
    const rx_type **pieces = RX_NEW_ARRAY(b->arena, const rx_type *, count);
    for (size_t i = 0; i < count; i++)
        pieces[i] = axis < 0 ? rx_infer_like_first(b, call)
                             : sliced(b, x, axis, piece_span(b, call, axis, i));
    return count == 1 ? pieces[0] : rx_tuple_type(b->arena, pieces, count);
}

static rx_node *legalize_split(rx_builder *b, const rx_node *call) {
    size_t count = piece_count(b, call);
    int axis = rx_checked_axis(call, "axis", call->args[0]->type->rank);
    rx_node **pieces = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++) {
        rx_span span = piece_span(b, call, axis, i);
        pieces[i] = rx_slice(b, call->args[0], axis, span.start, span.count, 1);
    }
    return count == 1 ? pieces[0] : rx_build_tuple(b, (rx_nodes){pieces, count});
}

const rx_op rx_slice_ops[] = {
    {.name = "slice",
     .doc = "`count` evenly spaced elements of one axis, which must all exist.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"start", RX_TAKES_PRIM, RX_INTEGERS},
                         {"count", RX_TAKES_PRIM, RX_INTEGERS},
                         {"step", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_VIEW | RX_OP_UNALIGNED,
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_slice,
     .gradient = slice_gradient,
     .primitive = &rx_primitive_slice,
     .lower = rx_lower_axis},
    {.name = "strided_slice",
     .doc = "Slices the given axes as Python does.",
     .params =
         RX_PARAMS({"x", RX_TAKES_TENSOR}, {"axes", RX_TAKES_PRIMS}, {"begin", RX_TAKES_PRIMS},
                   {"end", RX_TAKES_PRIMS}, {"strides", RX_TAKES_PRIMS, 0, RX_OPTIONAL}),
     .attrs = RX_ATTRS({"assume_inbound", RX_ATTR_BOOL, RX_FLAG(false)}),
     .flags = RX_OP_VIEW,
     .infer = infer_strided_slice,
     .legalize = legalize_strided_slice},
    {.name = "dynamic_strided_slice",
     .doc = "Slices every axis as Python does, with bounds that tensors hold.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"begin", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"end", RX_TAKES_TENSOR, RX_INTEGERS},
                         {"strides", RX_TAKES_TENSOR, RX_INTEGERS}),
     .flags = RX_OP_VIEW,
     .infer = infer_dynamic_slice,
     .legalize = legalize_dynamic_slice},
    {.name = "split",
     .doc = "Cuts an axis at the given indices, or into sections of which the last may be shorter.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"indices_or_sections", RX_ATTR_ANY, RX_REQUIRED},
                       {"axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_VIEW,
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_split,
     .legalize = legalize_split},
    {0},
};
