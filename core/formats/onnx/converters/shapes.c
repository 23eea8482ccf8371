/* Operators that read a shape, or change it without computing anything. */
#include "formats/onnx/converters/shared.h"
#include "formats/onnx/import.h"

static int clamp_axis(int64_t axis, int rank) {
    if (axis < 0)
        return axis < -rank ? 0 : (int)axis + rank;
    return axis > rank ? rank : (int)axis;
}

static rx_node *convert_shape(rx_builder *b, onnx_call *call) {
    const rx_type *type = rx_onnx_input(call, 0)->type;
    rx_onnx_expect(call, RX_INT64, 1);
    if (!rx_has_rank(type))
        rx_onnx_postpone(call);
    int start = clamp_axis(rx_onnx_int(call, "start", 0), type->rank);
    int end = clamp_axis(rx_onnx_int(call, "end", type->rank), type->rank);
    if (end <= start)
        return rx_dims_tensor(b, NULL, 0);
    return rx_dims_tensor(b, type->shape + start, (size_t)(end - start));
}

static rx_node *convert_size(rx_builder *b, onnx_call *call) {
    return rx_unary(b, "size", rx_onnx_input(call, 0));
}

/* Whether an item is meant to be 0 or -1 at times. One that is derived from shapes is not. */
static bool may_be_special(const rx_dim *item) {
    bool from_data = item->flags & RX_SYMBOL_SIGNED;
    return !rx_dim_is_int(item) &&
           (from_data ? item->range.low <= 0 : item->kind == RX_DIM_SELECT && item->range.low < 0);
}

/* Taking a computed item for an extent keeps the shapes simple, and holds only while it is not 0 or
 * -1. A run in which it is reads the model again, and then this node waits for its operands. */
static void require_plain_extent(onnx_call *call, const rx_node *x, const rx_dim *item, int axis,
                                 bool allow_zero) {
    rx_builder *b = call->b;
    const rx_cond *plain = rx_cond_at_least(item, allow_zero ? 0 : 1);
    if (axis < x->type->rank)
        plain = rx_cond_or(plain, rx_cond_eq(item, x->type->shape[axis]));
    if (rx_cond_is_true(plain))
        return;
    if (rx_cond_is_false(plain) || call->scope->importer->corrections.has_special_extents)
        rx_onnx_postpone(call);
    RX_REQUIRE(b, plain, RX_CODE_SPECIAL_EXTENT,
               "item %d of the target shape, %s, is taken for an extent, but %s", axis,
               rx_dim_string(item), allow_zero ? "-1 is none" : "0 and -1 have other meanings");
}

static rx_node *reshape_by_data(rx_builder *b, rx_node *x, onnx_dims target, bool allow_zero) {
    const rx_dim *one = rx_int(b, 1), *others = one, *open_count = rx_int(b, 0);
    const rx_cond *is_open[RX_MAX_RANK];
    for (int axis = 0; axis < target.count; axis++) {
        const rx_dim *item = target.items[axis];
        bool special = rx_dim_is_int(item) || may_be_special(item);
        RX_REQUIRE(b, rx_cond_at_least(item, -1), RX_CODE_INVALID_ARGUMENT,
                   "item %d of the target shape must be -1 or more", axis);
        is_open[axis] = special ? rx_cond_eq_int(item, -1) : rx_int(b, 0);
        if (special && !allow_zero && axis < x->type->rank)
            item = rx_dim_select(rx_cond_eq_int(item, 0), x->type->shape[axis], item);
        target.items[axis] = item;
        others = rx_dim_mul(others, rx_dim_select(is_open[axis], one, item));
        open_count = rx_dim_add(open_count, rx_cond_indicator(is_open[axis]));
    }
    RX_REQUIRE(b, rx_cond_le(open_count, one), RX_CODE_INVALID_ARGUMENT,
               "the target shape may hold only one -1");
    const rx_dim *rest = rx_dim_floor_div(rx_type_count(b->dims, x->type), rx_dim_max(others, one));
    for (int axis = 0; axis < target.count; axis++) {
        const rx_dim *extent = rx_dim_select(is_open[axis], rest, target.items[axis]);
        target.items[axis] = rx_onnx_name_extent(b, extent);
    }
    return rx_reshape(b, x, target.count, target.items);
}

static rx_node *convert_reshape(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_onnx_expect(call, x->type->dtype, RX_UNKNOWN_RANK);
    if (call->opset >= 5)
        rx_onnx_input(call, 1);
    onnx_dims target = rx_onnx_dims_since(call, 1, 5, "shape");
    if (target.count > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "the target has %d axes, and the limit is %d",
                target.count, RX_MAX_RANK);
    bool allow_zero = rx_onnx_flag(call, "allowzero", false), by_data = false;
    rx_onnx_expect(call, x->type->dtype, target.count);
    for (int axis = 0; axis < target.count; axis++) {
        const rx_dim *item = target.items[axis];
        if (may_be_special(item))
            by_data = true;
        else if (!rx_dim_is_int(item))
            require_plain_extent(call, x, item, axis, allow_zero);
    }
    if (!by_data)
        return rx_emit(b, "reshape", RX_ARGS(x, rx_build_shape(b, target.count, target.items)),
                       RX_WITH({"allowzero", RX_FLAG(allow_zero)}));
    if (!rx_has_rank(x->type))
        rx_onnx_postpone(call);
    return reshape_by_data(b, x, target, allow_zero);
}

static rx_node *convert_flatten(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int rank = x->type->rank;
    int64_t axis = rx_onnx_int(call, "axis", 1);
    int split = axis == rank ? rank : rx_check_axis(b, "axis", axis, rank);
    return ONNX_RESHAPE(b, x, rx_onnx_volume(b, x, 0, split), rx_onnx_volume(b, x, split, rank));
}

/* The number of items of the input `axes`, or -1 if that is unknown too. */
static int axes_count(const onnx_call *call) {
    const rx_node *axes = rx_onnx_optional(call, 1);
    int64_t count = axes ? rx_static_count(axes->type) : -1;
    return count > RX_MAX_RANK ? -1 : (int)count;
}

static rx_node *convert_squeeze(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int rank = x->type->rank, count = axes_count(call);
    rx_onnx_expect(call, x->type->dtype, count > 0 ? rank - count : RX_UNKNOWN_RANK);
    onnx_ints axes = rx_onnx_known_ints_since(call, 1, 13, "axes");
    if (axes.count == 0)
        return rx_unary(b, "squeeze", x);
    rx_axis_set removed = rx_check_axes(b, "axes", axes.items, axes.count, rank, NULL);
    const rx_dim *shape[RX_MAX_RANK];
    int kept = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (rx_has_axis(removed, axis))
            rx_check_extent(b, x, axis, rx_int(b, 1), "to be squeezed");
        else
            shape[kept++] = x->type->shape[axis];
    }
    return rx_reshape(b, x, kept, shape);
}

static rx_node *convert_unsqueeze(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int count = axes_count(call);
    rx_onnx_expect(call, x->type->dtype, count >= 0 ? x->type->rank + count : RX_UNKNOWN_RANK);
    if (call->opset >= 13)
        rx_onnx_input(call, 1);
    else
        rx_onnx_required(call, "axes");
    onnx_ints axes = rx_onnx_known_ints_since(call, 1, 13, "axes");
    return rx_emit(b, "expand_dims", RX_ARGS(x),
                   RX_WITH({"axis", RX_INT_ARRAY(axes.items, axes.count)}));
}

static rx_node *convert_transpose(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    onnx_ints order = rx_onnx_ints(call, "perm");
    if (order.count == 0)
        return rx_unary(b, "permute_dims", x);
    return rx_emit(b, "permute_dims", RX_ARGS(x),
                   RX_WITH({"axes", RX_INT_ARRAY(order.items, order.count)}));
}

static rx_node *convert_expand(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_onnx_expect(call, x->type->dtype, RX_UNKNOWN_RANK);
    onnx_dims target = rx_onnx_extents(call, 1);
    if (x->type->rank == 0)
        return rx_broadcast(b, x, target.count, target.items);
    /* The shape broadcasts too, as that of a second operand would. */
    rx_node *other = rx_full(b, RX_BOOL, 0, target.count, target.items);
    const rx_type *type = rx_broadcast_type(b, x->type->dtype, RX_ARGS(x, other), 0);
    return rx_broadcast(b, x, type->rank, type->shape);
}

static rx_node *convert_tile(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_onnx_expect(call, x->type->dtype, x->type->rank);
    onnx_dims repeats = rx_onnx_extents(call, 1);
    if (repeats.count != x->type->rank)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "%s needs %d repeats, not %d", rx_describe(b, x),
                x->type->rank, repeats.count);
    for (int axis = repeats.count - 1; axis >= 0; axis--) {
        if (rx_dim_is(repeats.items[axis], 1))
            continue;
        rx_node *once = rx_insert_axis(b, x, axis);
        rx_type *type = rx_type_copy(b->arena, once->type);
        type->shape[axis] = repeats.items[axis];
        x = rx_onnx_merge_axes(b, rx_broadcast(b, once, type->rank, type->shape), axis, axis + 2);
    }
    return x;
}

static rx_node *convert_concat(rx_builder *b, onnx_call *call) {
    if (call->opset >= 4)
        rx_onnx_required(call, "axis");
    for (size_t i = 0; i < call->inputs.count; i++)
        rx_onnx_input(call, i);
    return rx_emit(b, "concat", RX_ARGS(rx_build_tuple(b, call->inputs)),
                   RX_WITH({"axis", RX_INT(rx_onnx_int(call, "axis", 1))}));
}

static onnx_dims equal_pieces(rx_builder *b, const onnx_call *call, const rx_node *x, int axis) {
    int count = (int)call->output_count;
    onnx_dims sizes = {RX_NEW_ARRAY(b->arena, const rx_dim *, (size_t)count), count};
    if (rx_onnx_int(call, "num_outputs", count) != count)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `num_outputs` must be %d, the number of outputs", count);
    const rx_dim *extent = x->type->shape[axis];
    const rx_dim *size = rx_onnx_has(call, "num_outputs")
                             ? rx_dim_ceil_div(extent, rx_int(b, count))
                             : rx_onnx_divide_evenly(b, x, axis, rx_int(b, count));
    for (int i = 0; i < count; i++)
        sizes.items[i] = size;
    if (rx_onnx_has(call, "num_outputs"))
        sizes.items[count - 1] = rx_dim_sub(extent, rx_dim_mul_int(size, count - 1));
    return sizes;
}

static rx_node *convert_split(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int axis = rx_onnx_axis(call, "axis", 0, x->type->rank);
    onnx_dims sizes = rx_onnx_dims_since(call, 1, 13, "split");
    bool even = sizes.count == 0 && !rx_onnx_has(call, "num_outputs");
    if (sizes.count == 0)
        sizes = equal_pieces(b, call, x, axis);
    if ((size_t)sizes.count != call->output_count)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "it has %zu outputs, but %d sizes",
                call->output_count, sizes.count);
    for (int i = 0; even && i < sizes.count; i++)
        call->outputs[i] = rx_onnx_piece(b, x, axis, i, sizes.items[i]);
    if (!even)
        rx_onnx_cut(b, x, axis, sizes, call->outputs);
    return call->outputs[0];
}

static rx_node *convert_depth_to_space(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 4, 4);
    const rx_dim *const *shape = x->type->shape;
    const rx_dim *block = rx_int(b, rx_onnx_positive(call, "blocksize", 0));
    const rx_dim *channels = rx_onnx_divide_evenly(b, x, 1, rx_dim_mul(block, block));
    if (rx_onnx_choice(call, "mode", "DCR|CRD") == 0) {
        x = rx_onnx_regroup(b, x, 1, 2, 3, ONNX_DIMS(block, block, channels));
        x = ONNX_PERMUTE(b, x, 0, 3, 4, 1, 5, 2);
    } else {
        x = rx_onnx_regroup(b, x, 1, 2, 3, ONNX_DIMS(channels, block, block));
        x = ONNX_PERMUTE(b, x, 0, 1, 4, 2, 5, 3);
    }
    return ONNX_RESHAPE(b, x, shape[0], channels, rx_dim_mul(shape[2], block),
                        rx_dim_mul(shape[3], block));
}

static rx_node *convert_space_to_depth(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 4, 4);
    const rx_dim *block = rx_int(b, rx_onnx_positive(call, "blocksize", 0));
    const rx_dim *height = rx_onnx_divide_evenly(b, x, 2, block);
    const rx_dim *width = rx_onnx_divide_evenly(b, x, 3, block);
    x = rx_onnx_regroup(b, x, 2, 4, 4, ONNX_DIMS(height, block, width, block));
    x = rx_onnx_choice(call, "mode", "DCR|CRD") == 0 ? ONNX_PERMUTE(b, x, 0, 3, 5, 1, 2, 4)
                                                     : ONNX_PERMUTE(b, x, 0, 1, 3, 5, 2, 4);
    return rx_onnx_merge_axes(b, x, 1, 4);
}

static const onnx_converter converters[] = {
    {"Concat", 1, ONNX_MANY, convert_concat, NULL, ONNX_ANY_RANK},
    {"DepthToSpace", 1, 1, convert_depth_to_space},
    {"Expand", 2, 2, convert_expand},
    {"Flatten", 1, 1, convert_flatten},
    {"Reshape", 1, 2, convert_reshape, NULL, ONNX_ANY_RANK},
    {"Shape", 1, 1, convert_shape, NULL, ONNX_ANY_RANK},
    {"Size", 1, 1, convert_size, NULL, ONNX_ANY_RANK},
    {"SpaceToDepth", 1, 1, convert_space_to_depth},
    {"Split", 1, 2, convert_split},
    {"Squeeze", 1, 2, convert_squeeze},
    {"Tile", 2, 2, convert_tile, .note = "From opset 6."},
    {"Transpose", 1, 1, convert_transpose, NULL, ONNX_ANY_RANK},
    {"Unsqueeze", 1, 2, convert_unsqueeze},
    {0},
};

const onnx_family rx_onnx_shapes = {converters};
