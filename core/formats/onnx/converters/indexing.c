/* Slices, pads, gathers and scatters. */
#include "formats/onnx/converters/shared.h"

/* The checked axes of an optional operand; without it, the first `count`. */
static void listed_axes(rx_builder *b, onnx_ints given, int count, int rank, int *out_axes) {
    if (given.count == 0 ? count > rank : given.count != (size_t)count)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "its operands are for %d axes, but it has %d",
                count, given.count == 0 ? rank : (int)given.count);
    rx_check_axes(b, "axes", given.items, given.count, rank, out_axes);
    for (int i = 0; given.count == 0 && i < count; i++)
        out_axes[i] = i;
}

/* ---- Slices ---- */

/* Exporters have several numbers for "to the end". */
static const rx_dim *slice_bound(rx_builder *b, const rx_dim *bound) {
    if (rx_dim_is_int(bound) && (bound->value == INT32_MAX || bound->value > INT64_MAX / 2))
        return rx_int(b, INT64_MAX);
    if (rx_dim_is_int(bound) && (bound->value == INT32_MIN || bound->value < INT64_MIN / 2))
        return rx_int(b, INT64_MIN);
    return bound;
}

/* Going backwards from before the first element, ONNX starts at it, where NumPy gives nothing. */
static const rx_dim *slice_start(const rx_dim *start, const rx_dim *step, const rx_dim *extent) {
    if (step->range.low > 0 || start->range.low >= -1)
        return start;
    if (rx_dim_is(start, INT64_MIN))
        return rx_dim_int(start->table, 0);
    return rx_dim_max(start, rx_dim_mul_int(extent, -1));
}

static rx_node *convert_slice(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_onnx_expect(call, x->type->dtype, x->type->rank);
    if (call->opset >= 10)
        rx_onnx_input(call, 2);
    else if (call->inputs.count == 1)
        rx_onnx_required(call, "starts");
    onnx_ints given_axes = rx_onnx_known_ints_since(call, 3, 10, "axes");
    onnx_dims starts = rx_onnx_dims_since(call, 1, 10, "starts");
    onnx_dims ends = rx_onnx_dims_since(call, 2, 10, "ends");
    onnx_dims steps = rx_onnx_dims_since(call, 4, 10, "steps");
    if (ends.count != starts.count || (steps.count != 0 && steps.count != starts.count))
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "it has %d starts, but %d %s", starts.count,
                ends.count != starts.count ? ends.count : steps.count,
                ends.count != starts.count ? "ends" : "steps");
    int axes[RX_MAX_RANK];
    listed_axes(b, given_axes, starts.count, x->type->rank, axes);
    const rx_dim *lists[4][RX_MAX_RANK];
    for (int i = 0; i < starts.count; i++) {
        const rx_dim *step = steps.count > 0 ? steps.items[i] : rx_int(b, 1);
        lists[0][i] = rx_int(b, axes[i]);
        lists[1][i] = slice_start(slice_bound(b, starts.items[i]), step, x->type->shape[axes[i]]);
        lists[2][i] = slice_bound(b, ends.items[i]);
        lists[3][i] = step;
    }
    rx_node *args[5] = {x};
    for (size_t i = 0; i < 4; i++)
        args[i + 1] = rx_prims(b, lists[i], (size_t)starts.count);
    return rx_emit(b, "strided_slice", (rx_nodes){args, 5}, RX_NO_ATTRS);
}

/* ---- Pads ---- */

typedef enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } pad_mode;

/* Pads with elements of `x` itself. Negative pads cut first, as in ONNX Runtime. */
static rx_node *pad_with_copies(rx_builder *b, rx_node *x, int axis, const rx_dim *before,
                                const rx_dim *after, pad_mode mode) {
    const rx_dim *zero = rx_int(b, 0), *one = rx_int(b, 1);
    x = rx_onnx_pad_axis(b, x, axis, rx_dim_min(before, zero), rx_dim_min(after, zero),
                         rx_scalar(b, x->type->dtype, 0));
    const rx_dim *extent = x->type->shape[axis], *last = rx_dim_add_int(extent, -1);
    before = rx_dim_max(before, zero);
    const rx_dim *padded = rx_dim_add(extent, rx_dim_add(before, rx_dim_max(after, zero)));
    rx_node *positions = rx_iota(b, padded);
    rx_node *offset = rx_dim_tensor(b, RX_INT64, before);
    const rx_dim *bound = mode == PAD_REFLECT ? rx_dim_max(rx_dim_mul_int(last, 2), one)
                          : mode == PAD_EDGE  ? last
                                              : rx_dim_max(extent, one);
    const char *source = mode == PAD_REFLECT
                             ? "at = (positions - offset) % limit; min(at, limit - at)"
                         : mode == PAD_EDGE ? "min(max(positions, offset) - offset, limit)"
                                            : "(positions - offset) % limit";
    rx_node *limit = rx_dim_tensor(b, RX_INT64, bound);
    rx_node *indices = rx_formula(b, source, RX_NAMED(positions, offset, limit));
    return rx_onnx_take(b, x, indices, axis);
}

static rx_node *convert_pad(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int rank = x->type->rank, axes[RX_MAX_RANK];
    rx_onnx_expect(call, x->type->dtype, rank);
    pad_mode mode = (pad_mode)rx_onnx_choice(call, "mode", "constant|reflect|edge|wrap");
    onnx_ints given_axes = rx_onnx_known_ints_since(call, 3, 0, "axes");
    onnx_dims pads = rx_onnx_dims_since(call, 1, 11, call->opset < 2 ? "paddings" : "pads");
    int count = given_axes.count > 0 ? (int)given_axes.count : rank;
    if (pads.count != 2 * count)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "%s needs %d pads, not %d", rx_describe(b, x),
                2 * count, pads.count);
    listed_axes(b, given_axes, count, rank, axes);
    const rx_node *given_fill = rx_onnx_optional(call, 2);
    rx_node *fill = given_fill && rx_static_count(given_fill->type) != 0
                        ? rx_onnx_scalar(call, 2)
                        : rx_scalar(b, x->type->dtype, rx_onnx_float(call, "value", 0));
    for (int i = 0; i < count; i++) {
        const rx_dim *before = pads.items[i], *after = pads.items[count + i];
        if (rx_dim_is(before, 0) && rx_dim_is(after, 0))
            continue;
        x = mode == PAD_CONSTANT ? rx_onnx_pad_axis(b, x, axes[i], before, after, fill)
                                 : pad_with_copies(b, x, axes[i], before, after, mode);
    }
    return x;
}

static rx_node *convert_center_crop_pad(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    rx_onnx_expect(call, x->type->dtype, x->type->rank);
    onnx_dims sizes = rx_onnx_extents(call, 1);
    int axes[RX_MAX_RANK];
    listed_axes(b, rx_onnx_ints(call, "axes"), sizes.count, x->type->rank, axes);
    rx_node *zero = rx_scalar(b, x->type->dtype, 0);
    for (int i = 0; i < sizes.count; i++) {
        /* The odd element is added, or cut, at the end. */
        const rx_dim *growth = rx_dim_sub(sizes.items[i], x->type->shape[axes[i]]);
        const rx_dim *before =
            rx_dim_select(rx_cond_at_least(growth, 0), rx_dim_floor_div_int(growth, 2),
                          rx_dim_ceil_div(growth, rx_int(b, 2)));
        x = rx_onnx_pad_axis(b, x, axes[i], before, rx_dim_sub(growth, before), zero);
    }
    return x;
}

/* ---- Gathers ---- */

static rx_node *convert_gather(rx_builder *b, onnx_call *call) {
    return rx_emit(b, call->converter->variant,
                   RX_ARGS(rx_onnx_input(call, 0), rx_onnx_input(call, 1)),
                   RX_WITH({"axis", RX_INT(rx_onnx_int(call, "axis", 0))}));
}

static rx_node *convert_gather_nd(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0), *indices = rx_onnx_ranked(call, 1, 1, RX_MAX_RANK);
    rx_onnx_known_dim(call, indices->type->shape[indices->type->rank - 1]);
    return rx_emit(b, "gather_nd", RX_ARGS(x, rx_cast(b, indices, RX_INT64)),
                   RX_WITH({"batch_dims", RX_INT(rx_onnx_int(call, "batch_dims", 0))}));
}

static rx_node *convert_compress(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0), *condition = rx_onnx_ranked(call, 1, 1, 1);
    if (!rx_onnx_has(call, "axis"))
        x = rx_unary(b, "flatten", x);
    int axis = rx_onnx_axis(call, "axis", 0, x->type->rank);
    return rx_onnx_take(b, x, rx_remove_axis(b, rx_unary(b, "nonzero", condition), 0), axis);
}

static rx_node *convert_reverse_sequence(rx_builder *b, onnx_call *call) {
    return rx_emit(b, "reverse_sequence", RX_ARGS(rx_onnx_input(call, 0), rx_onnx_input(call, 1)),
                   RX_WITH({"seq_axis", RX_INT(rx_onnx_int(call, "time_axis", 0))},
                           {"batch_axis", RX_INT(rx_onnx_int(call, "batch_axis", 1))}));
}

static rx_node *convert_one_hot(rx_builder *b, onnx_call *call) {
    rx_node *indices = rx_cast(b, rx_onnx_input(call, 0), RX_INT64);
    rx_node *values = rx_onnx_ranked(call, 2, 1, 1);
    rx_check_extent(b, values, 0, rx_int(b, 2), "for off and on");
    int rank = indices->type->rank + 1, axis = rx_onnx_axis(call, "axis", -1, rank);
    rx_node *given_depth = rx_cast(b, rx_onnx_scalar(call, 1), RX_INT64);
    const rx_dim *depth = rx_onnx_integer(b, given_depth);
    RX_REQUIRE(b, rx_cond_at_least(depth, 1), RX_CODE_INVALID_ARGUMENT,
               "the depth must be at least 1, not %s", rx_dim_string(depth));
    rx_node *classes = rx_onnx_positions(b, RX_INT64, depth, axis, rank);
    rx_node *wanted = rx_insert_axis(b, indices, axis);
    rx_node *hot = rx_formula(b, "wanted == classes or wanted + given_depth == classes",
                              RX_NAMED(wanted, classes, given_depth));
    rx_node *on = rx_onnx_select(b, values, 0, 1);
    return rx_where(b, hot, on, rx_onnx_select(b, values, 0, 0));
}

/* ---- Scatters ---- */

static rx_node *scatter(rx_builder *b, const onnx_call *call, const char *reduction,
                        rx_nodes operands) {
    rx_named_attr attrs[] = {{"reduction", RX_STRING(reduction)},
                             {"axis", RX_INT(rx_onnx_int(call, "axis", 0))}};
    bool has_axis = rx_onnx_is_variant(call, "scatter_elements");
    return rx_emit(b, call->converter->variant, operands, (rx_attrs){attrs, has_axis ? 2 : 1});
}

static rx_node *convert_scatter(rx_builder *b, onnx_call *call) {
    static const char *const names[] = {"update", "add", "mul", "max", "min", NULL};
    const char *reduction = names[rx_onnx_choice(call, "reduction", "none|add|mul|max|min|mean")];
    if (reduction)
        return scatter(b, call, reduction, rx_onnx_inputs(call));
    rx_node *data = rx_onnx_input(call, 0), *indices = rx_onnx_input(call, 1),
            *updates = rx_onnx_input(call, 2);
    rx_node *sums = scatter(b, call, "add", call->inputs);
    rx_node *once = rx_full(b, RX_INT64, 1, data->type->rank, data->type->shape);
    rx_node *counts = scatter(
        b, call, "add",
        RX_ARGS(once, indices, rx_full(b, RX_INT64, 1, updates->type->rank, updates->type->shape)));
    const char *quotient = rx_dtype_is(data->type->dtype, RX_FLOATS) ? "divide" : "floor_divide";
    return rx_binary(b, quotient, sums, rx_cast(b, counts, data->type->dtype));
}

static rx_node *convert_scatter_nd(rx_builder *b, onnx_call *call) {
    const rx_type *indices = rx_onnx_ranked(call, 1, 1, RX_MAX_RANK)->type;
    rx_onnx_expect(call, rx_onnx_input(call, 0)->type->dtype, rx_onnx_input(call, 0)->type->rank);
    rx_onnx_known_dim(call, indices->shape[indices->rank - 1]);
    return convert_scatter(b, call);
}

static rx_node *convert_tensor_scatter(rx_builder *b, onnx_call *call) {
    rx_node *cache = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    int rank = cache->type->rank, axis = rx_onnx_axis(call, "axis", -2, rank);
    rx_node *update = rx_onnx_ranked(call, 1, rank, rank);
    rx_node *indices = rx_onnx_positions(b, RX_INT64, update->type->shape[axis], axis, rank);
    if (rx_onnx_optional(call, 2))
        indices =
            rx_binary(b, "add", indices, rx_along_axis(b, rx_onnx_ranked(call, 2, 1, 1), 0, rank));
    if (rx_onnx_choice(call, "mode", "linear|circular") == 1)
        indices = rx_onnx_binary_dim(b, "floor_mod", indices, cache->type->shape[axis]);
    indices = rx_broadcast(b, indices, rank, update->type->shape);
    return rx_emit(b, "scatter_elements", RX_ARGS(cache, indices, update),
                   RX_WITH({"axis", RX_INT(axis)}));
}

static const onnx_converter converters[] = {
    {"CenterCropPad", 2, 2, convert_center_crop_pad},
    {"Compress", 2, 2, convert_compress},
    {"DynamicSlice", 3, 4, convert_slice},
    {"Gather", 2, 2, convert_gather, "take", ONNX_ANY_RANK},
    {"GatherElements", 2, 2, convert_gather, "gather_elements", ONNX_ANY_RANK},
    {"GatherND", 2, 2, convert_gather_nd},
    {"OneHot", 3, 3, convert_one_hot},
    {"Pad", 1, 4, convert_pad},
    {"ReverseSequence", 2, 2, convert_reverse_sequence},
    {"Scatter", 3, 3, convert_scatter, "scatter_elements"},
    {"ScatterElements", 3, 3, convert_scatter, "scatter_elements"},
    {"ScatterND", 3, 3, convert_scatter_nd, "scatter_nd"},
    {"Slice", 1, 5, convert_slice},
    {"TensorScatter", 2, 3, convert_tensor_scatter},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"GatherND", 2, 2, convert_gather_nd},
    {0},
};

const onnx_family rx_onnx_indexing = {converters, microsoft_converters};
