/* Between tensors, shapes and prims. */
#include "ops/toolkit/family.h"

static const rx_type *infer_shape_of(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    return rx_shape_type(b->arena, x->rank, x->shape);
}

static const rx_type *infer_size(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_type *result = rx_tensor_type(b->arena, RX_INT64, 0, NULL);
    if (rx_has_rank(x))
        result->values = rx_prim_type(b->arena, RX_INT64, rx_type_count(b->dims, x))->values;
    return result;
}

static rx_node *legalize_size(rx_builder *b, const rx_node *call) {
    rx_node *shape = rx_unary(b, "shape_of", call->args[0]);
    return rx_unary(b, "prod", rx_unary(b, "shape_to_tensor", shape));
}

static const rx_type *infer_shape_to_tensor(rx_builder *b, const rx_node *call) {
    const rx_type *shape = call->args[0]->type;
    rx_type *result = rx_tensor_type(b->arena, RX_INT64, 1, NULL);
    if (rx_has_rank(shape)) {
        result->shape[0] = rx_int(b, shape->rank);
        result->values = shape->shape;
    }
    return result;
}

static const rx_type *infer_tensor_to_shape(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    rx_check_rank(b, call, 0, 1);
    int64_t count = rx_static_count(x);
    if (count > RX_MAX_RANK)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_LIMIT_EXCEEDED, "%s passes the limit of %d axes",
                rx_describe_arg(b, call, 0), RX_MAX_RANK);
    for (int64_t i = 0; x->values && i < count; i++)
        RX_REQUIRE(b, rx_cond_at_least(x->values[i], 0), RX_CODE_INVALID_DIMENSION,
                   "%s holds the negative extent %s", rx_describe_arg(b, call, 0),
                   rx_dim_string(x->values[i]));
    return rx_shape_type(b->arena, (int)count, x->values);
}

static const rx_type *infer_item(rx_builder *b, const rx_node *call) {
    const rx_node *x = call->args[0];
    for (int axis = 0; axis < x->type->rank; axis++)
        rx_check_extent(b, x, axis, rx_int(b, 1), "for the tensor to have one element");
    return rx_prim_type(b->arena, x->type->dtype, x->type->values ? x->type->values[0] : NULL);
}

const rx_op rx_shape_ops[] = {
    {.name = "shape_of",
     .doc = "The shape of a tensor.",
     .params = RX_PARAMS({"expr", RX_TAKES_TENSOR}),
     .flags = RX_OP_RUNS_OPEN | RX_OP_UNALIGNED | RX_OP_MOVES,
     .role = RX_ROLE_SHAPE_OF,
     .infer = infer_shape_of,
     .primitive = &rx_primitive_shape_of},
    {.name = "size",
     .doc = "The number of elements of a tensor, as a scalar int64.",
     .params = RX_PARAMS({"expr", RX_TAKES_TENSOR}),
     .flags = RX_OP_NO_GRADIENT | RX_OP_RUNS_OPEN | RX_OP_MOVES,
     .infer = infer_size,
     .legalize = legalize_size},
    {.name = "shape_to_tensor",
     .doc = "The values of a shape, as an int64 vector.",
     .params = RX_PARAMS({"expr", RX_TAKES_SHAPE, 0, RX_SIGNED_SHAPE}),
     .flags = RX_OP_RUNS_OPEN,
     .infer = infer_shape_to_tensor,
     .primitive = &rx_primitive_shape_to_tensor},
    {.name = "tensor_to_shape",
     .doc = "The shape whose values an integer vector holds.",
     .params = RX_PARAMS({"expr", RX_TAKES_TENSOR, RX_INTEGERS}),
     .infer = infer_tensor_to_shape,
     .primitive = &rx_primitive_tensor_to_shape},
    {.name = "item",
     .doc = "The one element of a tensor, as a prim.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .flags = RX_OP_KEEPS_BITS,
     .infer = infer_item,
     .gradient = rx_identity_gradient,
     .primitive = &rx_primitive_item},
    {0},
};
