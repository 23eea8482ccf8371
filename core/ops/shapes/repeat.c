/* Operators that repeat, reverse or shuffle elements. */
#include "ops/toolkit/family.h"

static const rx_dim *repeated_extent(rx_builder *b, const rx_dim *extent, int64_t repeats) {
    if (repeats < 0)
        rx_fail(b, rx_at_attr(b, "repeats"), RX_CODE_INVALID_ATTRIBUTE,
                "`repeats` must not be negative, but has %" PRId64, repeats);
    return extent ? rx_dim_mul_int(extent, repeats) : NULL;
}

/* Repeats each block of the axes from `first` on, which makes `axis` longer. */
static rx_node *repeat_blocks(rx_builder *b, rx_node *x, int first, int axis, int64_t repeats) {
    if (repeats == 1)
        return x;
    rx_type *type = rx_type_copy(b->arena, x->type);
    const rx_dim *shape[3] = {rx_dim_product(b->dims, type->shape, (size_t)first)};
    shape[1] = rx_int(b, 1);
    shape[2] = rx_dim_product(b->dims, type->shape + first, (size_t)(type->rank - first));
    x = rx_reshape(b, x, 3, shape);
    shape[1] = rx_int(b, repeats);
    type->shape[axis] = rx_dim_mul_int(type->shape[axis], repeats);
    return rx_reshape(b, rx_broadcast(b, x, 3, shape), type->rank, type->shape);
}

static const rx_type *infer_repeat(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    int64_t repeats = rx_attr_int(call, "repeats");
    const rx_dim *count =
        repeated_extent(b, rx_has_rank(x) ? rx_type_count(b->dims, x) : NULL, repeats);
    if (rx_attr_is_null(call, "axis"))
        return rx_tensor_type(b->arena, x->dtype, 1, &count);
    rx_type *result = rx_tensor_type(b->arena, x->dtype, x->rank, x->shape);
    if (rx_has_rank(x)) {
        int axis = rx_axis_attr(b, call, "axis", x->rank);
        result->shape[axis] = repeated_extent(b, x->shape[axis], repeats);
        rx_keep_bounds(b, result, x);
    }
    return result;
}

static rx_node *legalize_repeat(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    x = rx_attr_is_null(call, "axis") ? rx_unary(b, "flatten", x) : x;
    int axis = rx_checked_axis(call, "axis", x->type->rank);
    return repeat_blocks(b, x, axis + 1, axis, rx_attr_int(call, "repeats"));
}

static const rx_type *infer_tile(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    const rx_attr *repeats = rx_attr_of(call, "repeats");
    int count = repeats->count > RX_MAX_RANK ? RX_MAX_RANK + 1 : (int)repeats->count;
    int rank = rx_has_rank(x) && count > x->rank ? count : x->rank;
    rx_type *result = rx_tensor_type(b->arena, x->dtype, rank, NULL);
    for (int axis = 0; axis < rank; axis++)
        result->shape[axis] =
            axis < rank - x->rank ? rx_int(b, 1) : x->shape[axis - rank + x->rank];
    for (int i = 0; i < count; i++) {
        const rx_dim **extent = rx_has_rank(x) ? &result->shape[rank - count + i] : NULL;
        const rx_dim *repeated = repeated_extent(b, extent ? *extent : NULL, repeats->ints[i]);
        if (extent)
            *extent = repeated;
    }
    if (rx_has_rank(x))
        rx_keep_bounds(b, result, x);
    return result;
}

static rx_node *legalize_tile(rx_builder *b, const rx_node *call) {
    const rx_attr *repeats = rx_attr_of(call, "repeats");
    int rank = call->type->rank, count = (int)repeats->count;
    if (rx_dim_is(rx_type_count(b->dims, call->type), 0))
        return rx_full(b, call->type->dtype, 0, rank, call->type->shape);
    rx_node *x = call->args[0];
    while (x->type->rank < rank)
        x = rx_insert_axis(b, x, 0);
    for (int i = count - 1; i >= 0; i--)
        x = repeat_blocks(b, x, rank - count + i, rank - count + i, repeats->ints[i]);
    return x;
}

static const rx_type *infer_flip(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_type *result = rx_type_like(b->arena, x, x->dtype);
    if (rx_has_rank(x)) {
        rx_axes_attr(b, call, "axis", x->rank);
        rx_keep_bounds(b, result, x);
    }
    return result;
}

static rx_node *legalize_flip(rx_builder *b, const rx_node *call) {
    rx_node *x = call->args[0];
    const rx_type *type = call->type;
    for (int axis = 0; axis < type->rank; axis++)
        if (rx_has_axis(rx_checked_axes(call, "axis", type->rank), axis))
            x = rx_reversed(b, x, axis);
    return x;
}

static const rx_type *infer_reverse_sequence(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0], *lengths = call->args[1];
    rx_dtype dtype = lengths->type->dtype;
    if (dtype && dtype != RX_INT32 && dtype != RX_INT64)
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_INVALID_DTYPE, "%s must be int32 or int64",
                rx_describe_arg(b, call, 1));
    rx_check_rank(b, call, 1, 1);
    if (!rx_has_rank(x->type))
        return rx_infer_like_first(b, call);
    int sequence = rx_axis_attr(b, call, "seq_axis", x->type->rank);
    int batch = rx_axis_attr(b, call, "batch_axis", x->type->rank);
    if (sequence == batch)
        rx_fail(b, rx_at_attr(b, "batch_axis"), RX_CODE_AXIS_REPEATED,
                "`seq_axis` and `batch_axis` both name axis %d", batch);
    if (rx_has_rank(lengths->type))
        rx_same_extent(b, lengths, 0, x, batch);
    return rx_infer_like_first(b, call);
}

static rx_node *legalize_reverse_sequence(rx_builder *b, const rx_node *call) {
    const rx_type *type = call->type;
    int sequence = rx_checked_axis(call, "seq_axis", type->rank);
    int batch = rx_checked_axis(call, "batch_axis", type->rank);
    rx_node *lengths = rx_along_axis(b, call->args[1], batch, type->rank);
    rx_node *steps = rx_along_axis(b, rx_iota(b, type->shape[sequence]), sequence, type->rank);
    rx_node *extent = rx_dim_tensor(b, RX_INT64, type->shape[sequence]);
    rx_node *sources =
        rx_formula(b, "t = min(int64(lengths), extent); where(steps < t, t - 1 - steps, steps)",
                   RX_NAMED(steps, lengths, extent));
    return rx_gather_elements(b, call->args[0], rx_broadcast(b, sources, type->rank, type->shape),
                              sequence);
}

/* The axis along which vector `index` runs. */
static int grid_axis(const rx_node *call, size_t index) {
    bool swaps = rx_attr_is(call, "indexing", "xy") && call->args[0]->type->field_count > 1;
    return (int)(swaps && index < 2 ? 1 - index : index);
}

static const rx_type *infer_meshgrid(rx_builder *b, const rx_node *call) {
    const rx_type *vectors = call->args[0]->type, *fields[RX_MAX_RANK];
    rx_type *grid =
        rx_tensor_type(b->arena, rx_shared_dtype(call), (int)vectors->field_count, NULL);
    for (size_t i = 0; i < vectors->field_count; i++) {
        const rx_type *vector = vectors->fields[i];
        if (rx_has_rank(vector) && vector->rank != 1)
            rx_fail(b, rx_at_arg(b, 0), RX_CODE_RANK_MISMATCH,
                    "argument `tensors` must hold vectors, but field %zu is %s", i,
                    rx_describe(b, rx_field_node(b, call->args[0], i)));
        grid->shape[grid_axis(call, i)] = rx_has_rank(vector) ? vector->shape[0] : NULL;
        fields[i] = grid;
    }
    return rx_tuple_type(b->arena, fields, vectors->field_count);
}

static rx_node *legalize_meshgrid(rx_builder *b, const rx_node *call) {
    rx_nodes vectors = rx_fields(b, call->args[0]);
    const rx_type *grid = call->type->fields[0];
    rx_node *fields[RX_MAX_RANK];
    for (size_t i = 0; i < vectors.count; i++)
        fields[i] =
            rx_broadcast(b, rx_along_axis(b, vectors.items[i], grid_axis(call, i), grid->rank),
                         grid->rank, grid->shape);
    return rx_build_tuple(b, (rx_nodes){fields, vectors.count});
}

static const rx_type *infer_pixel_shuffle(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    rx_check_at_least(b, call, "upscale_factor", 1);
    int64_t factor = rx_attr_int(call, "upscale_factor");
    rx_check_min_rank(b, call, 0, 3);
    rx_type *result = rx_tensor_type(b->arena, x->type->dtype, x->type->rank, x->type->shape);
    if (!rx_has_rank(result))
        return result;
    const rx_dim **image = result->shape + result->rank - 3;
    const rx_dim *area = rx_int(b, rx_checked_mul(factor, factor));
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(image[0], area), 0), RX_CODE_SHAPE_MISMATCH,
               "the channels, %s, must divide by %s, the square of `upscale_factor`",
               rx_describe_extent(b, x, result->rank - 3), rx_dim_string(area));
    image[0] = rx_dim_floor_div(image[0], area);
    image[1] = rx_dim_mul_int(image[1], factor);
    image[2] = rx_dim_mul_int(image[2], factor);
    return result;
}

static rx_node *legalize_pixel_shuffle(rx_builder *b, const rx_node *call) {
    const rx_type *type = call->type;
    const rx_dim *const *plane = call->args[0]->type->shape + type->rank - 2;
    const rx_dim *factor = rx_int(b, rx_attr_int(call, "upscale_factor"));
    const rx_dim *planes = rx_dim_product(b->dims, type->shape, (size_t)type->rank - 2);
    rx_node *split = rx_reshape(b, call->args[0], 5,
                                (const rx_dim *[]){planes, factor, factor, plane[0], plane[1]});
    return rx_reshape(b, rx_permute(b, split, (const int[]){0, 3, 1, 4, 2}), type->rank,
                      type->shape);
}

const rx_op rx_repeat_ops[] = {
    {.name = "repeat",
     .doc = "Repeats each element along an axis, or of the flattened tensor.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"repeats", RX_ATTR_INT, RX_REQUIRED}, {"axis", RX_ATTR_INT, RX_NONE}),
     .flags = RX_OP_MOVES | RX_OP_PICKS,
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_repeat,
     .legalize = legalize_repeat},
    {.name = "tile",
     .doc = "Repeats the whole tensor along its last axes, and along new leading ones.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"repeats", RX_ATTR_INTS, RX_REQUIRED}),
     .flags = RX_OP_MOVES | RX_OP_PICKS,
     .infer = infer_tile,
     .legalize = legalize_tile},
    {.name = "flip",
     .doc = "Reverses one axis, or several.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"axis", RX_ATTR_INTS, RX_REQUIRED}),
     .flags = RX_OP_MOVES | RX_OP_PICKS,
     .axes = {RX_AXES_ALONG, "axis"},
     .infer = infer_flip,
     .legalize = legalize_flip},
    {.name = "reverse_sequence",
     .doc = "Reverses the first `seq_lengths[i]` steps of each sequence i of a batch.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"seq_lengths", RX_TAKES_TENSOR, RX_INTEGERS}),
     .attrs =
         RX_ATTRS({"seq_axis", RX_ATTR_INT, RX_INT(1)}, {"batch_axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_MOVES,
     .infer = infer_reverse_sequence,
     .legalize = legalize_reverse_sequence},
    {.name = "meshgrid",
     .doc = "Broadcasts each vector along its own axis of a grid; \"xy\" swaps the first two axes.",
     .params = RX_PARAMS({"tensors", RX_TAKES_TENSORS, 0, RX_SAME_DTYPE}),
     .attrs = RX_ATTRS({"indexing", RX_ATTR_STRING, RX_STRING("ij"), "ij|xy", .nullable = true}),
     .flags = RX_OP_MOVES,
     .infer = infer_meshgrid,
     .legalize = legalize_meshgrid},
    {.name = "nn.pixel_shuffle",
     .doc =
         "Moves channels into blocks of pixels: [..., C * r * r, H, W] to [..., C, H * r, W * r].",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"upscale_factor", RX_ATTR_INT, RX_REQUIRED}),
     .flags = RX_OP_MOVES,
     .infer = infer_pixel_shuffle,
     .legalize = legalize_pixel_shuffle},
    {0},
};
