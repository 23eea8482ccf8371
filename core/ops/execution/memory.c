/* Storage, and tensors that are views of its bytes. */
#include "ir/constant.h"
#include "ops/shapes/pad.h"
#include "ops/toolkit/family.h"

static rx_dtype dtype_arg(const rx_node *call, size_t index, rx_dtype fallback) {
    return rx_arg(call, index) ? rx_resolve(call->args[index])->dtype : fallback;
}

static const rx_type *tensor_of_shape(rx_builder *b, const rx_node *call, size_t shape_index) {
    const rx_type *shape = call->args[shape_index]->type;
    return rx_tensor_type(b->arena, dtype_arg(call, shape_index + 1, RX_DTYPE_UNKNOWN), shape->rank,
                          shape->shape);
}

static const rx_dim *bytes_of(rx_builder *b, const rx_type *tensor) {
    return rx_dim_mul_int(rx_type_count(b->dims, tensor), (int64_t)rx_dtype_size(tensor->dtype));
}

/* `available` is NULL where only the run knows it. */
static void require_view_fits(rx_builder *b, const rx_type *view, const rx_dim *offset,
                              const rx_dim *available) {
    RX_REQUIRE(b, rx_cond_at_least(offset, 0), RX_CODE_INDEX_OUT_OF_RANGE,
               "the offset %s must not be negative", rx_dim_string(offset));
    if (!available || !rx_type_is_closed(view))
        return;
    RX_REQUIRE(
        b, rx_cond_le(rx_dim_add(offset, bytes_of(b, view)), available), RX_CODE_INDEX_OUT_OF_RANGE,
        "%s needs %s bytes from offset %s, but there are %s in all", rx_type_string(b->arena, view),
        rx_dim_string(bytes_of(b, view)), rx_dim_string(offset), rx_dim_string(available));
}

static const rx_type *infer_storage(rx_builder *b, const rx_node *call) {
    if (rx_has_rank(call->args[0]->type) && call->args[0]->type->rank != 1)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_RANK_MISMATCH,
                "%s must have one value, the number of bytes", rx_describe_arg(b, call, 0));
    return rx_object_type();
}

static void check_storage(rx_builder *b, const rx_node *call) {
    if (call->args[0]->type->kind != RX_TYPE_OBJECT || rx_is_literal(rx_resolve(call->args[0])))
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_ARGUMENT_KIND,
                "%s must be a storage, from memory.alloc_storage", rx_describe_arg(b, call, 0));
}

static const rx_type *infer_tensor_in_storage(rx_builder *b, const rx_node *call) {
    check_storage(b, call);
    const rx_node *storage = rx_resolve(call->args[0]);
    const rx_type *size = rx_role_of(storage) == RX_ROLE_STORAGE ? storage->args[0]->type : NULL;
    const rx_type *result = tensor_of_shape(b, call, 2);
    require_view_fits(b, result, rx_prim_arg(b, call, 1, 0),
                      size && rx_has_rank(size) ? size->shape[0] : NULL);
    return result;
}

static const rx_type *infer_view(rx_builder *b, const rx_node *call) {
    const rx_type *data = call->args[0]->type,
                  *shape = rx_arg(call, 1) ? call->args[1]->type : data;
    const rx_type *result =
        rx_tensor_type(b->arena, dtype_arg(call, 2, data->dtype), shape->rank, shape->shape);
    require_view_fits(b, result, rx_prim_arg(b, call, 3, 0),
                      rx_type_is_closed(data) ? bytes_of(b, data) : NULL);
    return result;
}

/* Only a view of whole elements is a smooth function of them. */
static void view_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *data = call->args[0]->type;
    if (call->type->dtype != data->dtype)
        rx_fail(b, NULL, RX_CODE_NOT_DIFFERENTIABLE,
                "has no gradient where it reads the bytes of %s as %s", rx_describe_arg(b, call, 0),
                rx_dtype_name(call->type->dtype));
    const rx_dim *offset = rx_prim_arg(b, call, 3, 0);
    const rx_dim *size = rx_int(b, (int64_t)rx_dtype_size(data->dtype));
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(offset, size), 0), RX_CODE_NOT_DIFFERENTIABLE,
               "has no gradient, as the offset %s is not a multiple of an element's %s bytes",
               rx_dim_string(offset), rx_dim_string(size));
    rx_node *flat = rx_unary(b, "flatten", back->gradient);
    const rx_dim *before = rx_dim_floor_div(offset, size);
    const rx_dim *after =
        rx_dim_sub(rx_type_count(b->dims, data), rx_dim_add(before, flat->type->shape[0]));
    back->out[0] = rx_pad_axis(b, flat, 0, before, after, "constant", rx_scalar(b, data->dtype, 0));
}

static const rx_type *infer_new_tensor(rx_builder *b, const rx_node *call) {
    return tensor_of_shape(b, call, 0);
}

static rx_node *legalize_new_tensor(rx_builder *b, const rx_node *call) {
    return rx_full(b, call->type->dtype, 0, call->type->rank, call->type->shape);
}

/* `variant` is 1 for a storage. */
static const rx_type *infer_kill(rx_builder *b, const rx_node *call) {
    if (call->op->variant)
        check_storage(b, call);
    return rx_tuple_type(b->arena, NULL, 0);
}

/* The executor frees every value after its last use, so a later use stays safe. */
static rx_node *legalize_kill(rx_builder *b, const rx_node *call) {
    (void)call;
    return rx_build_tuple(b, RX_NO_ARGS);
}

const rx_op rx_memory_ops[] = {
    {.name = "memory.alloc_storage",
     .doc = "A storage of `size` bytes, all zero.",
     .params =
         RX_PARAMS({"size", RX_TAKES_SHAPE}, {"virtual_device_index", RX_TAKES_PRIM, RX_INTEGERS},
                   {"storage_scope", RX_TAKES_STRING}, {"dtype", RX_TAKES_DTYPE}),
     .flags = RX_OP_RUNS_OPEN,
     .role = RX_ROLE_STORAGE,
     .infer = infer_storage,
     .primitive = &rx_primitive_storage},
    {.name = "memory.alloc_tensor",
     .doc = "A tensor over the bytes of a storage, from `offset` on.",
     .params = RX_PARAMS({"storage", RX_TAKES_ANY}, {"offset", RX_TAKES_PRIM, RX_INTEGERS},
                         {"shape", RX_TAKES_SHAPE}, {"dtype", RX_TAKES_DTYPE},
                         {"runtime_device_ind", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .flags = RX_OP_RUNS_OPEN | RX_OP_NO_FOLD,
     .infer = infer_tensor_in_storage,
     .primitive = &rx_primitive_tensor_in_storage},
    {.name = "memory.view",
     .doc = "The row-major bytes of a tensor, from an offset on, in another shape or dtype.",
     .params = RX_PARAMS({"data", RX_TAKES_TENSOR}, {"shape", RX_TAKES_SHAPE, 0, RX_OPTIONAL},
                         {"dtype", RX_TAKES_DTYPE, 0, RX_OPTIONAL},
                         {"relative_byte_offset", RX_TAKES_PRIM, RX_INTEGERS, RX_OPTIONAL}),
     .flags = RX_OP_NO_FOLD | RX_OP_KEEPS_BITS,
     .infer = infer_view,
     .gradient = view_gradient,
     .primitive = &rx_primitive_view},
    {.name = "memory.kill_storage",
     .doc = "Says that a storage is no longer needed.",
     .params = RX_PARAMS({"storage", RX_TAKES_ANY}),
     .flags = RX_OP_NO_GRADIENT | RX_OP_RUNS_OPEN,
     .variant = 1,
     .infer = infer_kill,
     .legalize = legalize_kill},
    {.name = "memory.kill_tensor",
     .doc = "Says that a tensor is no longer needed.",
     .params = RX_PARAMS({"tensor", RX_TAKES_TENSOR}),
     .flags = RX_OP_NO_GRADIENT | RX_OP_RUNS_OPEN,
     .infer = infer_kill,
     .legalize = legalize_kill},
    {.name = "builtin.alloc_tensor",
     .doc = "A new tensor, all zero.",
     .params = RX_PARAMS({"shape", RX_TAKES_SHAPE}, {"dtype", RX_TAKES_DTYPE},
                         {"runtime_device_index", RX_TAKES_PRIM, RX_INTEGERS},
                         {"storage_scope", RX_TAKES_STRING, 0, RX_OPTIONAL}),
     .flags = RX_OP_NO_GRADIENT,
     .infer = infer_new_tensor,
     .legalize = legalize_new_tensor},
    {0},
};
