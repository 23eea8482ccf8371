/* Padding. */
#include "ops/shapes/pad.h"

#include <string.h>

#include "ops/toolkit/family.h"

static const rx_dim *positive_part(const rx_dim *amount) {
    return rx_dim_max(amount, rx_dim_int(amount->table, 0));
}

static const rx_dim *removed_by(const rx_dim *amount) {
    return positive_part(rx_dim_mul_int(amount, -1));
}

static const rx_dim *padded_extent(rx_builder *b, const rx_node *x, int axis, const rx_dim *before,
                                   const rx_dim *after, const char *mode) {
    const rx_dim *extent = x->type->shape[axis];
    const rx_dim *removed = removed_by(before);
    removed = rx_dim_add(removed, removed_by(after));
    RX_REQUIRE(b, rx_cond_le(removed, extent), RX_CODE_SHAPE_MISMATCH,
               "negative padding cannot remove %s elements from %s", rx_dim_string(removed),
               rx_describe_extent(b, x, axis));
    const rx_dim *padded = rx_dim_add(rx_dim_add(extent, before), after);
    if (strcmp(mode, "constant") != 0 && padded != extent) {
        const rx_cond *has_elements = rx_cond_at_least(extent, 1);
        RX_REQUIRE(b, rx_cond_or(has_elements, rx_cond_eq_int(padded, 0)), RX_CODE_SHAPE_MISMATCH,
                   "%s must not be empty for %s padding", rx_describe_extent(b, x, axis), mode);
    }
    return padded;
}

static rx_node *filler(rx_builder *b, const rx_node *x, int axis, const rx_dim *amount,
                       rx_node *value) {
    rx_type *type = rx_type_copy(b->arena, x->type);
    type->shape[axis] = positive_part(amount);
    return rx_broadcast(b, value, type->rank, type->shape);
}

static rx_node *pad_with_value(rx_builder *b, rx_node *x, int axis, const rx_dim *before,
                               const rx_dim *after, rx_node *value) {
    const rx_dim *start = removed_by(before), *rest = rx_dim_sub(x->type->shape[axis], start);
    rx_node *pieces[3];
    size_t count = 0;
    if (before->range.high > 0)
        pieces[count++] = filler(b, x, axis, before, value);
    pieces[count++] = rx_slice(b, x, axis, start, rx_dim_sub(rest, removed_by(after)), 1);
    if (after->range.high > 0)
        pieces[count++] = filler(b, x, axis, after, value);
    return count == 1 ? pieces[0] : rx_concat(b, (rx_nodes){pieces, count}, axis);
}

rx_node *rx_pad_axis(rx_builder *b, rx_node *x, int axis, const rx_dim *before, const rx_dim *after,
                     const char *mode, rx_node *value) {
    if (rx_dim_is(before, 0) && rx_dim_is(after, 0))
        return x;
    const rx_dim *padded = padded_extent(b, x, axis, before, after, mode);
    if (strcmp(mode, "constant") == 0) {
        rx_node *joined = pad_with_value(b, x, axis, before, after, value);
        return rx_slice(b, joined, axis, rx_int(b, 0), padded, 1);
    }
    rx_node *positions = rx_iota(b, padded);
    positions = rx_binary(b, "subtract", positions, rx_dim_tensor(b, RX_INT64, before));
    if (strcmp(mode, "reflect") == 0) {
        const rx_dim *period = rx_dim_add_int(rx_dim_mul_int(x->type->shape[axis], 2), -2);
        rx_node *length = rx_dim_tensor(b, RX_INT64, rx_dim_max(period, rx_int(b, 1)));
        positions = rx_formula(b, "t = positions % length; min(t, length - t)",
                               RX_NAMED(positions, length));
    }
    const char *outside = strcmp(mode, "circular") == 0 ? "wrap" : "clip";
    return rx_emit(b, "take", RX_ARGS(x, positions),
                   RX_WITH({"axis", RX_INT(axis)}, {"mode", RX_STRING(outside)}));
}

static const rx_dim *amount_of(rx_builder *b, const rx_node *call, int axis, int side) {
    return rx_int(b, rx_attr_of(call, "pad_width")->ints[2 * axis + side]);
}

static const rx_type *infer_pad(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    size_t count = rx_attr_of(call, "pad_width")->count;
    if (count % 2 || count / 2 > RX_MAX_RANK ||
        (rx_has_rank(x->type) && count / 2 != (size_t)x->type->rank))
        rx_fail(b, rx_at_attr(b, "pad_width"), RX_CODE_INVALID_ATTRIBUTE,
                "`pad_width` has %zu values, but must have a (before, after) pair for each axis of "
                "%s",
                count, rx_describe_arg(b, call, 0));
    rx_type *result = rx_tensor_type(b->arena, x->type->dtype, (int)(count / 2), NULL);
    for (int axis = 0; axis < x->type->rank; axis++) {
        const rx_dim *before = amount_of(b, call, axis, 0), *after = amount_of(b, call, axis, 1);
        result->shape[axis] =
            padded_extent(b, x, axis, before, after, rx_attr_string(call, "pad_mode"));
    }
    return result;
}

static rx_node *legalize_pad(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    rx_node *value = rx_scalar(b, call->type->dtype, rx_attr_float(call, "pad_value"));
    for (int axis = call->type->rank - 1; axis >= 0; axis--) {
        const rx_dim *before = amount_of(b, call, axis, 0), *after = amount_of(b, call, axis, 1);
        x = rx_pad_axis(b, x, axis, before, after, rx_attr_string(call, "pad_mode"), value);
    }
    return x;
}

const rx_op rx_pad_ops[] = {
    {.name = "nn.pad",
     .doc = "Pads each axis by a (before, after) pair of amounts; a negative one removes elements.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS(
         {"pad_width", RX_ATTR_INTS, RX_REQUIRED},
         {"pad_mode", RX_ATTR_STRING, RX_STRING("constant"), "constant|reflect|replicate|circular"},
         {"pad_value", RX_ATTR_FLOAT, RX_FLOAT(0), .nullable = true}),
     .flags = RX_OP_MOVES,
     .axes = {RX_AXES_PADDED, "pad_width"},
     .infer = infer_pad,
     .legalize = legalize_pad},
    {0},
};
