/* Operators that give the same elements another shape or order of axes. */
#include "ops/toolkit/family.h"

/* A tensor of `shape` with the elements of `x` in the same order. */
static const rx_type *reshaped(rx_builder *b, const rx_type *x, int rank,
                               const rx_dim *const *shape) {
    rx_type *result = rx_tensor_type(b->arena, x->dtype, rank, shape);
    if (x->values && rx_static_count(result) == rx_static_count(x))
        result->values = x->values;
    if (x->bounds_count > 1 && rank > 0 && result->shape[rank - 1] == x->shape[x->rank - 1]) {
        result->bounds = x->bounds;
        result->bounds_count = x->bounds_count;
    } else {
        rx_keep_bounds(b, result, x);
    }
    return result;
}

static rx_node *legalize_as_reshape(rx_builder *b, const rx_node *call) {
    return rx_reshape(b, call->args[0], call->type->rank, call->type->shape);
}

/* The target of a reshape, with its zeros copied and its -1 still to be worked out. */
typedef struct target {
    int rank, inferred_axis;
    rx_axis_set copied;
    const rx_dim *shape[RX_MAX_RANK];
} target;

static _Noreturn void fail_target(rx_builder *b, const rx_node *call, const char *problem) {
    const rx_type *shape = call->args[1]->type;
    rx_fail(b, rx_at_arg(b, 1), RX_CODE_INVALID_ARGUMENT, "cannot reshape %s to %s: %s",
            rx_describe(b, call->args[0]), rx_shape_string(b->arena, shape->rank, shape->shape),
            problem);
}

static target read_target(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type, *shape = call->args[1]->type;
    bool literal = rx_resolve(call->args[1])->kind == RX_NODE_SHAPE;
    target to = {.rank = shape->rank, .inferred_axis = -1};
    for (int axis = 0; axis < to.rank; axis++) {
        const rx_dim *extent = shape->shape[axis];
        if (literal && rx_dim_is(extent, -1)) {
            if (to.inferred_axis >= 0)
                fail_target(b, call, "only one dimension can be -1");
            to.inferred_axis = axis;
        } else if (literal && rx_dim_is(extent, 0) && !rx_attr_bool(call, "allowzero")) {
            if (rx_has_rank(x) && axis >= x->rank)
                fail_target(b, call,
                            rx_format(b->arena, "the 0 on axis %d has no dimension to copy", axis));
            to.shape[axis] = rx_has_rank(x) ? x->shape[axis] : NULL;
            to.copied |= (rx_axis_set)1 << axis;
        } else if (extent->range.high < 0) {
            fail_target(b, call, "-1, in a literal shape, is the only negative that is allowed");
        } else {
            RX_REQUIRE(b, rx_cond_at_least(extent, 0), RX_CODE_INVALID_DIMENSION,
                       "the new extent %s must not be negative", rx_dim_string(extent));
            to.shape[axis] = extent;
        }
    }
    return to;
}

static const rx_dim *product_without(rx_builder *b, int rank, const rx_dim *const *shape,
                                     rx_axis_set left_out) {
    const rx_dim *product = rx_int(b, 1);
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] && !rx_has_axis(left_out, axis))
            product = rx_dim_mul(product, shape[axis]);
    return product;
}

/* Copied axes cancel, so a batch of 0 leaves the -1 of [0, -1] well defined. */
static const rx_dim *infer_missing_extent(rx_builder *b, const rx_node *call, const target *to) {
    const rx_node *x = call->args[0];
    const rx_type *asked = call->args[1]->type;
    const rx_dim *count = product_without(b, x->type->rank, x->type->shape, to->copied);
    const rx_dim *rest = product_without(b, to->rank, to->shape, to->copied);
    if (rx_dim_is(rest, 0))
        fail_target(b, call, "beside an extent of 0, the -1 could be anything");
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(count, rest), 0), RX_CODE_SHAPE_MISMATCH,
               "cannot reshape %s to %s: %s elements do not divide by %s", rx_describe(b, x),
               rx_shape_string(b->arena, asked->rank, asked->shape), rx_dim_string(count),
               rx_dim_string(rest));
    return rx_dim_floor_div(count, rest);
}

static const rx_type *infer_reshape(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    target to = read_target(b, call);
    if (!rx_has_rank(x->type) || to.rank == RX_UNKNOWN_RANK)
        return rx_tensor_type(b->arena, x->type->dtype, to.rank, to.shape);
    if (to.inferred_axis >= 0) {
        to.shape[to.inferred_axis] = infer_missing_extent(b, call, &to);
    } else {
        const rx_dim *before = rx_type_count(b->dims, x->type);
        const rx_dim *after = product_without(b, to.rank, to.shape, 0);
        RX_REQUIRE(b, rx_cond_eq(before, after), RX_CODE_SHAPE_MISMATCH,
                   "cannot reshape %s, which has %s elements, to %s, which has %s",
                   rx_describe(b, x), rx_dim_string(before),
                   rx_shape_string(b->arena, to.rank, to.shape), rx_dim_string(after));
    }
    return reshaped(b, x->type, to.rank, to.shape);
}

static rx_node *legalize_reshape(rx_builder *b, const rx_node *call) {
    return rx_attr_bool(call, "allowzero") ? NULL : legalize_as_reshape(b, call);
}

static const rx_type *infer_expand_dims(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    if (!rx_has_rank(x))
        return rx_infer_like_first(b, call);
    size_t added = rx_attr_of(call, "axis")->count;
    int rank = x->rank + (int)(added > RX_MAX_RANK ? RX_MAX_RANK + 1 : added);
    const rx_dim **shape = rx_shape_type(b->arena, rank, NULL)->shape;
    rx_axis_set axes = rx_axes_attr(b, call, "axis", rank);
    for (int axis = 0, next = 0; axis < rank; axis++)
        shape[axis] = rx_has_axis(axes, axis) ? rx_int(b, 1) : x->shape[next++];
    return reshaped(b, x, rank, shape);
}

static const rx_type *infer_squeeze(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    const rx_type *unknown = rx_tensor_type(b->arena, x->type->dtype, RX_UNKNOWN_RANK, NULL);
    if (!rx_has_rank(x->type))
        return unknown;
    bool every = rx_attr_is_null(call, "axis");
    rx_axis_set axes = rx_axes_attr(b, call, "axis", x->type->rank);
    const rx_dim *shape[RX_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < x->type->rank; axis++) {
        const rx_dim *extent = x->type->shape[axis];
        const rx_cond *is_one = every ? rx_decided(b, rx_cond_eq_int(extent, 1)) : NULL;
        if (every && !rx_dim_is_int(is_one))
            return unknown;
        if (every ? rx_cond_is_false(is_one) : !rx_has_axis(axes, axis))
            shape[rank++] = extent;
        else
            rx_check_extent(b, x, axis, rx_int(b, 1), "to be squeezed");
    }
    return reshaped(b, x->type, rank, shape);
}

/* `variant` is the number of leading axes that stay. */
static const rx_type *infer_flatten(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    int kept = call->op->variant;
    const rx_dim *shape[2] = {0};
    rx_check_min_rank(b, call, 0, 2 * kept);
    if (rx_has_rank(x)) {
        shape[0] = kept ? x->shape[0] : NULL;
        shape[kept] = product_without(b, x->rank, x->shape, rx_axis_range(0, kept));
    }
    return reshaped(b, x, kept + 1, shape);
}

static void read_permutation(const rx_node *call, int rank, int *out_axes) {
    const rx_attr *axes = rx_attr_of(call, "axes");
    for (int i = 0; i < rank; i++)
        out_axes[i] =
            axes->kind == RX_ATTR_NULL ? rank - 1 - i : (int)(axes->ints[i] + rank) % rank;
}

static const rx_type *infer_permute(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    const rx_attr *given = rx_attr_of(call, "axes");
    int rank = given->kind == RX_ATTR_NULL ? x->rank : (int)given->count;
    if (rx_has_rank(x) && rank != x->rank)
        rx_fail(b, rx_at_attr(b, "axes"), RX_CODE_RANK_MISMATCH, "`axes` is %s, but %s has %d axes",
                rx_ints_string(b->arena, given->ints, given->count), rx_describe_arg(b, call, 0),
                x->rank);
    rx_type *result = rx_tensor_type(b->arena, x->dtype, rank, NULL);
    rx_check_axes(b, "axes", given->ints, given->count, rank, NULL);
    int axes[RX_MAX_RANK] = {0};
    read_permutation(call, rank, axes);
    for (int i = 0; i < x->rank; i++)
        result->shape[i] = x->shape[axes[i]];
    if (x->values) {
        rx_tensor values = rx_values_view(x), permuted = rx_tensor_permute(&values, axes);
        rx_take_values(b, result, &permuted);
    }
    rx_keep_bounds(b, result, x);
    return result;
}

static void lower_permute(const rx_node *call, void *params) {
    read_permutation(call, call->type->rank, ((rx_permute_params *)params)->axes);
}

static void permute_gradient(rx_builder *b, rx_pullback *back) {
    int rank = back->call->type->rank, axes[RX_MAX_RANK] = {0}, inverse[RX_MAX_RANK] = {0};
    read_permutation(back->call, rank, axes);
    for (int i = 0; i < rank; i++)
        inverse[axes[i]] = i;
    back->out[0] = rx_permute(b, back->gradient, inverse);
}

static void relate_permutation(rx_axis_labels *labels) {
    int rank = labels->call->type->rank, axes[RX_MAX_RANK] = {0};
    read_permutation(labels->call, rank, axes);
    for (int i = 0; i < rank; i++)
        rx_follow(labels, 0, axes[i], i);
}

static const rx_type *infer_broadcast_to(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type, *shape = call->args[1]->type;
    rx_type *result = rx_tensor_type(b->arena, x->dtype, shape->rank, shape->shape);
    if (rx_has_rank(shape))
        rx_check_broadcast_to(b, call->args[0], shape->rank, shape->shape);
    if (x->values && rx_can_track(result)) {
        rx_tensor values = rx_values_view(x), whole = rx_values_view(result);
        rx_tensor repeated = rx_tensor_broadcast(&values, whole.rank, whole.shape);
        rx_take_values(b, result, &repeated);
    }
    rx_keep_bounds(b, result, x);
    return result;
}

static void broadcast_gradient(rx_builder *b, rx_pullback *back) {
    back->out[0] = rx_unbroadcast(b, back->gradient, back->call->args[0]->type);
}

const rx_op rx_reshape_ops[] = {
    {.name = "reshape",
     .doc = "The same elements in another shape, in which one -1 is inferred and 0 copies the "
            "input's dimension.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"shape", RX_TAKES_SHAPE, 0, RX_SIGNED_SHAPE}),
     .attrs = RX_ATTRS({"allowzero", RX_ATTR_BOOL, RX_FLAG(false)}),
     .flags = RX_OP_VIEW | RX_OP_UNALIGNED,
     .axes = {RX_AXES_RESHAPED},
     .infer = infer_reshape,
     .legalize = legalize_reshape,
     .gradient = rx_identity_gradient,
     .primitive = &rx_primitive_reshape},
    {.name = "permute_dims",
     .doc = "Reorders the axes, or reverses them.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"axes", RX_ATTR_INTS, RX_NONE}),
     .flags = RX_OP_VIEW | RX_OP_UNALIGNED,
     .axes = {.relate = relate_permutation},
     .infer = infer_permute,
     .gradient = permute_gradient,
     .primitive = &rx_primitive_permute,
     .lower = lower_permute},
    {.name = "broadcast_to",
     .doc = "Repeats a tensor along new axes and axes of extent 1.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}, {"shape", RX_TAKES_SHAPE}),
     .flags = RX_OP_VIEW | RX_OP_UNALIGNED,
     .infer = infer_broadcast_to,
     .gradient = broadcast_gradient,
     .primitive = &rx_primitive_broadcast},
    {.name = "expand_dims",
     .doc = "Inserts axes of extent 1, numbered as in the result.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INTS, RX_REQUIRED}),
     .flags = RX_OP_VIEW,
     .axes = {RX_AXES_RESHAPED},
     .infer = infer_expand_dims,
     .legalize = legalize_as_reshape},
    {.name = "squeeze",
     .doc = "Removes the given axes of extent 1, or all of them.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INTS, RX_NONE}),
     .flags = RX_OP_VIEW,
     .axes = {RX_AXES_RESHAPED},
     .infer = infer_squeeze,
     .legalize = legalize_as_reshape},
    {.name = "flatten",
     .doc = "All the elements as a vector.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .flags = RX_OP_VIEW,
     .axes = {RX_AXES_RESHAPED},
     .infer = infer_flatten,
     .legalize = legalize_as_reshape},
    {.name = "nn.batch_flatten",
     .doc = "Merges every axis but the first.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .variant = 1,
     .flags = RX_OP_VIEW,
     .axes = {RX_AXES_RESHAPED},
     .infer = infer_flatten,
     .legalize = legalize_as_reshape},
    {0},
};
