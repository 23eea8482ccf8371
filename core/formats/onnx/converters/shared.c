#include "formats/onnx/converters/shared.h"

#include "host/run.h"

rx_node *rx_onnx_as_tensor(rx_builder *b, rx_node *x) {
    if (x->type->kind == RX_TYPE_TENSOR)
        return x;
    return rx_build_match_cast(b, x,
                               rx_tensor_type(b->arena, RX_DTYPE_UNKNOWN, RX_UNKNOWN_RANK, NULL));
}

const rx_dim *rx_onnx_volume(rx_builder *b, const rx_node *x, int first, int end) {
    if (first >= end)
        return rx_int(b, 1);
    return rx_dim_product(b->dims, x->type->shape + first, (size_t)(end - first));
}

rx_node *rx_onnx_regroup(rx_builder *b, rx_node *x, int first, int end, int count,
                         const rx_dim *const *extents) {
    const rx_type *type = x->type;
    if (type->rank - (end - first) + count > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "%s would need more than %d axes",
                rx_describe(b, x), RX_MAX_RANK);
    const rx_dim *shape[RX_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < first; axis++)
        shape[rank++] = type->shape[axis];
    for (int i = 0; i < count; i++)
        shape[rank++] = extents[i];
    for (int axis = end; axis < type->rank; axis++)
        shape[rank++] = type->shape[axis];
    return rx_reshape(b, x, rank, shape);
}

rx_node *rx_onnx_merge_axes(rx_builder *b, rx_node *x, int first, int end) {
    if (end == first + 1)
        return x;
    return rx_onnx_regroup(b, x, first, end, 1, ONNX_DIMS(rx_onnx_volume(b, x, first, end)));
}

rx_node *rx_onnx_reshape_like(rx_builder *b, rx_node *x, const rx_node *model) {
    return rx_reshape(b, x, model->type->rank, model->type->shape);
}

rx_node *rx_onnx_reverse(rx_builder *b, rx_node *x, int axis) {
    return rx_emit(b, "flip", RX_ARGS(x), RX_WITH({"axis", RX_INT(axis)}));
}

rx_node *rx_onnx_piece(rx_builder *b, rx_node *x, int axis, int64_t index, const rx_dim *size) {
    return rx_slice(b, x, axis, rx_dim_mul_int(size, index), size, 1);
}

rx_node *rx_onnx_select(rx_builder *b, rx_node *x, int axis, int64_t index) {
    return rx_remove_axis(b, rx_onnx_piece(b, x, axis, index, rx_int(b, 1)), axis);
}

rx_node *rx_onnx_take(rx_builder *b, rx_node *x, rx_node *indices, int axis) {
    return rx_emit(b, "take", RX_ARGS(x, indices), RX_WITH({"axis", RX_INT(axis)}));
}

rx_node *rx_onnx_stack(rx_builder *b, rx_nodes tensors, int axis) {
    return rx_emit(b, "stack", RX_ARGS(rx_build_tuple(b, tensors)),
                   RX_WITH({"axis", RX_INT(axis)}));
}

rx_node *rx_onnx_positions(rx_builder *b, rx_dtype dtype, const rx_dim *count, int axis, int rank) {
    return rx_along_axis(b, rx_cast(b, rx_iota(b, count), dtype), axis, rank);
}

rx_node *rx_onnx_binary_dim(rx_builder *b, const char *op, rx_node *x, const rx_dim *value) {
    rx_node *operand = rx_cast(b, rx_dim_tensor(b, RX_INT64, value), x->type->dtype);
    return rx_binary(b, op, x, operand);
}

rx_node *rx_onnx_as_real(rx_builder *b, rx_node *x) {
    return rx_dtype_is(x->type->dtype, RX_FLOATS) ? rx_widen(b, x) : rx_cast(b, x, RX_FLOAT64);
}

rx_node *rx_onnx_add_channel_bias(rx_builder *b, rx_node *x, rx_node *bias) {
    if (!bias)
        return x;
    if (bias->type->rank != 1)
        rx_fail(b, NULL, RX_CODE_RANK_MISMATCH, "the bias, %s, must have rank 1",
                rx_describe(b, bias));
    rx_check_extent(b, bias, 0, x->type->shape[1], "the number of output channels");
    return rx_binary(b, "add", x, rx_along_axis(b, bias, 1, x->type->rank));
}

static rx_node *border(rx_builder *b, const rx_node *x, int axis, const rx_dim *width,
                       rx_node *fill) {
    rx_type *type = rx_type_copy(b->arena, x->type);
    type->shape[axis] = width;
    return rx_broadcast(b, fill, type->rank, type->shape);
}

rx_node *rx_onnx_pad_axis(rx_builder *b, rx_node *x, int axis, const rx_dim *before,
                          const rx_dim *after, rx_node *fill) {
    const rx_dim *zero = rx_int(b, 0);
    const rx_dim *extent = rx_dim_add(x->type->shape[axis], rx_dim_add(before, after));
    RX_REQUIRE(b, rx_cond_at_least(extent, 0), RX_CODE_SHAPE_MISMATCH,
               "the pads %s and %s cut more than all of %s", rx_dim_string(before),
               rx_dim_string(after), rx_describe_extent(b, x, axis));
    const rx_dim *head = rx_dim_max(before, zero), *tail = rx_dim_max(after, zero);
    rx_node *parts[3];
    size_t count = 0;
    if (head != zero)
        parts[count++] = border(b, x, axis, head, fill);
    parts[count++] = x;
    if (tail != zero)
        parts[count++] = border(b, x, axis, tail, fill);
    rx_node *padded = count == 1 ? x : rx_concat(b, (rx_nodes){parts, count}, axis);
    if (head == before && tail == after)
        return padded;
    return rx_slice(b, padded, axis, rx_dim_sub(head, before), extent, 1);
}

rx_node *rx_onnx_resize_axis(rx_builder *b, rx_node *x, int axis, const rx_dim *extent) {
    return rx_onnx_pad_axis(b, x, axis, rx_int(b, 0), rx_dim_sub(extent, x->type->shape[axis]),
                            rx_scalar(b, x->type->dtype, 0));
}

const rx_dim *rx_onnx_divide_evenly(rx_builder *b, const rx_node *x, int axis,
                                    const rx_dim *divisor) {
    const rx_dim *extent = x->type->shape[axis];
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(extent, divisor), 0), RX_CODE_SHAPE_MISMATCH,
               "%s is not a multiple of %s", rx_describe_extent(b, x, axis),
               rx_dim_string(divisor));
    return rx_dim_floor_div(extent, divisor);
}

void rx_onnx_cut(rx_builder *b, rx_node *x, int axis, onnx_dims sizes, rx_node **out_pieces) {
    const rx_dim *total = rx_int(b, 0), *start = total;
    for (int i = 0; i < sizes.count; i++) {
        RX_REQUIRE(b, rx_cond_at_least(sizes.items[i], 0), RX_CODE_SHAPE_MISMATCH,
                   "piece %d of %s would have the size %s", i, rx_describe_extent(b, x, axis),
                   rx_dim_string(sizes.items[i]));
        total = rx_dim_add(total, sizes.items[i]);
    }
    rx_check_extent(b, x, axis, total, "the sum of the pieces");
    for (int i = 0; i < sizes.count; i++) {
        out_pieces[i] = rx_slice(b, x, axis, start, sizes.items[i], 1);
        start = rx_dim_add(start, sizes.items[i]);
    }
}

bool rx_onnx_is_known_integer(rx_builder *b, const rx_node *x, int64_t *out_value) {
    const rx_type *type = x->type;
    if (type->kind != RX_TYPE_TENSOR || rx_static_count(type) != 1)
        return false;
    if (type->values) {
        *out_value = type->values[0]->value;
        return rx_dim_is_int(type->values[0]);
    }
    const rx_tensor *constant = rx_evaluate_constant(b->arena, x);
    if (!constant || !constant->data || !rx_dtype_executes(constant->dtype))
        return false;
    *out_value = rx_load_int(constant->dtype, constant->data);
    return true;
}

const rx_dim *rx_onnx_integer(rx_builder *b, rx_node *x) {
    int64_t known;
    if (rx_onnx_is_known_integer(b, x, &known))
        return rx_int(b, known);
    size_t count;
    const rx_dim *const *elements = rx_read_dims(b, x, &count);
    if (count != 1)
        rx_fail(b, NULL, RX_CODE_SHAPE_MISMATCH, "%s must have one element", rx_describe(b, x));
    return elements[0];
}

const rx_dim *rx_onnx_name_extent(rx_builder *b, const rx_dim *extent) {
    if (!(extent->flags & RX_SYMBOL_SIGNED))
        return extent;
    const rx_dim *symbol = rx_dim_fresh(b->dims, 0);
    rx_build_match_cast(b, rx_build_shape(b, 1, &extent), rx_shape_type(b->arena, 1, &symbol));
    return symbol;
}

rx_interpolation rx_onnx_interpolation(const onnx_call *call, rx_interpolation fallback) {
    static const rx_interpolation meanings[] = {RX_NEAREST, RX_LINEAR, RX_CUBIC, RX_LINEAR,
                                                RX_CUBIC};
    if (!rx_onnx_has(call, "mode"))
        return fallback;
    return meanings[rx_onnx_choice(call, "mode", "nearest|linear|cubic|bilinear|bicubic")];
}

rx_nodes rx_onnx_repeat(rx_builder *b, const rx_dim *count, rx_nodes carried, rx_build_body *build,
                        void *argument) {
    rx_node *limit = rx_dim_tensor(b, RX_INT64, count);
    return rx_fields(b,
                     rx_build_loop(b, limit, rx_scalar(b, RX_BOOL, 1), carried, build, argument));
}

rx_node *rx_onnx_go_on(rx_builder *b, rx_nodes results) {
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, results.count + 1);
    fields[0] = rx_scalar(b, RX_BOOL, 1);
    for (size_t i = 0; i < results.count; i++)
        fields[i + 1] = results.items[i];
    return rx_build_tuple(b, (rx_nodes){fields, results.count + 1});
}
