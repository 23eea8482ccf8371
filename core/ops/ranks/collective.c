/* Operators through which the ranks of a run exchange tensors. */
#include "ops/ranks/collective.h"

#include <stdio.h>

#include "ops/toolkit/family.h"

/* ---- Groups of ranks ---- */

rx_distribution *rx_read_mesh(rx_builder *b, const rx_node *call) {
    const rx_attr *mesh = rx_attr_of(call, "device_mesh");
    rx_distribution *distribution = RX_NEW(b->arena, rx_distribution);
    bool valid = mesh->count >= 1 && mesh->count <= RX_MAX_RANK;
    for (size_t i = 0; valid && i < mesh->count; i++) {
        distribution->mesh[i] = mesh->ints[i];
        distribution->shard_axes[i] = -1;
        valid = mesh->ints[i] >= 1;
    }
    if (!valid)
        rx_fail(b, rx_at_attr(b, "device_mesh"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `device_mesh` must have 1 to %d extents of at least 1, but is %s",
                RX_MAX_RANK, rx_ints_string(b->arena, mesh->ints, mesh->count));
    distribution->mesh_rank = (int)mesh->count;
    return distribution;
}

/* Checks RX_GROUP_ATTRS, and `num_workers` where the operator has it. */
static void check_group(rx_builder *b, const rx_node *call) {
    const rx_attr *workers = rx_given_attr(call, "num_workers");
    if (workers)
        rx_check_at_least(b, call, "num_workers", 1);
    if (!rx_given_attr(call, "device_mesh"))
        return;
    const rx_distribution *grid = rx_read_mesh(b, call);
    int64_t extent = grid->mesh[rx_axis_attr(b, call, "mesh_axis", grid->mesh_rank)];
    if (workers && workers->integer != extent)
        rx_fail(b, rx_at_attr(b, "num_workers"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `num_workers` is %" PRId64 ", but the mesh has %" PRId64
                " ranks along `mesh_axis`",
                workers->integer, extent);
}

const rx_type *rx_infer_share(rx_builder *b, const rx_node *call) {
    check_group(b, call);
    const rx_node *x = call->args[0];
    const rx_dim *count = rx_int(b, rx_attr_int(call, "num_workers"));
    rx_type *result = rx_type_like(b->arena, x->type, x->type->dtype);
    if (!rx_has_rank(result))
        return result;
    int axis = rx_axis_attr(b, call, "axis", result->rank);
    RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(result->shape[axis], count), 0), RX_CODE_SHAPE_MISMATCH,
               "%s must divide among %s workers", rx_describe_extent(b, x, axis),
               rx_dim_string(count));
    result->shape[axis] = rx_dim_floor_div(result->shape[axis], count);
    return result;
}

static rx_reduction reduction_of(const rx_node *call) {
    return rx_attr_is(call, "op_type", "sum")    ? RX_REDUCE_SUM
           : rx_attr_is(call, "op_type", "prod") ? RX_REDUCE_PROD
           : rx_attr_is(call, "op_type", "min")  ? RX_REDUCE_MIN
           : rx_attr_is(call, "op_type", "max")  ? RX_REDUCE_MAX
                                                 : RX_REDUCE_MEAN;
}

static void lower_group(const rx_node *call, rx_collective_params *params) {
    const rx_attr *workers = rx_given_attr(call, "num_workers");
    const rx_attr *mesh = rx_given_attr(call, "device_mesh");
    params->rank_count = params->group_size = workers ? workers->integer : 0;
    params->stride = 1;
    if (!mesh)
        return;
    size_t axis = (size_t)rx_checked_axis(call, "mesh_axis", (int)mesh->count);
    params->group_size = mesh->ints[axis];
    params->rank_count = 1;
    for (size_t i = 0; i < mesh->count; i++) {
        params->rank_count = rx_checked_mul(params->rank_count, mesh->ints[i]);
        params->stride *= i > axis ? mesh->ints[i] : 1;
    }
}

void rx_lower_collective(const rx_node *call, void *lowered) {
    rx_collective_params *params = lowered;
    const rx_attr *reduction = rx_given_attr(call, "op_type"), *axis = rx_given_attr(call, "axis");
    (void)snprintf(params->name, sizeof params->name, "%s", call->op->name);
    lower_group(call, params);
    if (reduction) {
        (void)snprintf(params->reduction_name, sizeof params->reduction_name, "%s",
                       reduction->string);
        params->reduction = reduction_of(call);
    }
    params->keeps_whole = call->type->kind == RX_TYPE_DTENSOR;
    params->has_axis = axis != NULL;
    params->axis = axis ? axis->integer : 0;
}

rx_node *rx_emit_share_like(rx_builder *b, const rx_node *call, rx_node *whole) {
    return rx_emit(b, "dist.redistribute_replica_to_shard", RX_ARGS(whole),
                   RX_WITH({"num_workers", *rx_attr_of(call, "num_workers")},
                           {"axis", *rx_attr_of(call, "axis")},
                           {"device_mesh", *rx_attr_of(call, "device_mesh")},
                           {"mesh_axis", *rx_attr_of(call, "mesh_axis")}));
}

/* ---- The operators ---- */

static const rx_type *infer_allreduce(rx_builder *b, const rx_node *call) {
    check_group(b, call);
    return rx_infer_like_first(b, call);
}

static const rx_type *infer_allgather(rx_builder *b, const rx_node *call) {
    const rx_type *x = call->args[0]->type;
    check_group(b, call);
    rx_check_min_rank(b, call, 0, 1);
    rx_type *result = rx_type_like(b->arena, x, x->dtype);
    if (rx_has_rank(x)) {
        int axis = rx_axis_attr(b, call, "axis", x->rank);
        result->shape[axis] = rx_dim_mul_int(x->shape[axis], rx_attr_int(call, "num_workers"));
    }
    return result;
}

static const rx_type *infer_worker_id(rx_builder *b, const rx_node *call) {
    (void)call;
    return rx_tensor_type(b->arena, RX_INT64, 0, NULL);
}

/* ---- Gradients, which are those of the sum of all ranks' results ---- */

/* Among the same ranks as `call`. */
static rx_node *allreduce(rx_builder *b, const rx_node *call, const char *op_type, rx_node *x) {
    return rx_emit(b, "ccl.allreduce", RX_ARGS(x),
                   RX_WITH({"op_type", RX_STRING(op_type)},
                           {"device_mesh", *rx_attr_of(call, "device_mesh")},
                           {"mesh_axis", *rx_attr_of(call, "mesh_axis")}));
}

/* The product of the other ranks' factors, found without dividing by 0. */
static rx_node *product_of_others(rx_builder *b, const rx_node *call) {
    rx_node *x = rx_widen(b, call->args[0]);
    rx_node *is_zero = rx_formula(b, "int32(x == 0)", RX_NAMED(x));
    rx_node *factor = rx_formula(b, "where(x == 0, 1, x)", RX_NAMED(x));
    rx_node *zeros = allreduce(b, call, "sum", is_zero);
    rx_node *product = allreduce(b, call, "prod", factor);
    return rx_formula(b, "where(zeros == is_zero, product / factor, 0)",
                      RX_NAMED(factor, product, zeros, is_zero));
}

/* The ranks that tie for the extreme share alike. */
static rx_node *share_of_extreme(rx_builder *b, rx_node *call) {
    rx_node *x = call->args[0];
    rx_node *extreme = call;
    rx_node *attains = rx_formula(b, "x == extreme or isnan(x)", RX_NAMED(x, extreme));
    attains = rx_cast(b, attains, rx_dtype_computed(call->type->dtype));
    return rx_binary(b, "divide", attains, allreduce(b, call, "sum", attains));
}

static void allreduce_gradient(rx_builder *b, rx_pullback *back) {
    rx_node *call = back->call;
    rx_reduction kind = reduction_of(call);
    if (kind == RX_REDUCE_SUM || kind == RX_REDUCE_MEAN) {
        back->out[0] = allreduce(b, call, rx_attr_string(call, "op_type"), back->gradient);
        return;
    }
    rx_node *total = allreduce(b, call, "sum", rx_widen(b, back->gradient));
    rx_node *slope =
        kind == RX_REDUCE_PROD ? product_of_others(b, call) : share_of_extreme(b, call);
    back->out[0] = rx_binary(b, "multiply", total, slope);
}

static void allgather_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    back->out[0] = rx_emit_share_like(b, call, allreduce(b, call, "sum", back->gradient));
}

static void from_worker0_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    rx_node *collected = rx_emit(b, call->op->variant ? "ccl.allgather" : "ccl.allreduce",
                                 RX_ARGS(back->gradient), rx_attrs_of(b->arena, call));
    rx_node *worker = rx_emit(b, "ccl.worker_id", RX_NO_ARGS, RX_NO_ATTRS);
    back->out[0] = rx_formula(b, "where(bool(worker), 0, collected)", RX_NAMED(collected, worker));
}

const rx_op rx_collective_ops[] = {
    {.name = "ccl.allreduce",
     .doc = "Combines the tensors of all ranks, and gives each the result.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"op_type", RX_ATTR_STRING, RX_STRING("sum"), "sum|prod|min|max|avg"},
                       {"in_group", RX_ATTR_BOOL, RX_FLAG(true)}, RX_GROUP_ATTRS),
     .flags = RX_OP_PER_RANK,
     .infer = infer_allreduce,
     .gradient = allreduce_gradient,
     .primitive = &rx_primitive_allreduce,
     .lower = rx_lower_collective},
    {.name = "ccl.allgather",
     .doc = "Joins the tensors of all ranks on an axis, and gives each the result.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED},
                       {"in_group", RX_ATTR_BOOL, RX_FLAG(true)}, {"axis", RX_ATTR_INT, RX_INT(0)},
                       RX_GROUP_ATTRS),
     .flags = RX_OP_PER_RANK,
     .infer = infer_allgather,
     .gradient = allgather_gradient,
     .primitive = &rx_primitive_allgather,
     .lower = rx_lower_collective},
    {.name = "ccl.broadcast_from_worker0",
     .doc = "Gives each rank the tensor of rank 0.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .flags = RX_OP_PER_RANK,
     .infer = rx_infer_like_first,
     .gradient = from_worker0_gradient,
     .primitive = &rx_primitive_broadcast_from,
     .lower = rx_lower_collective},
    {.name = "ccl.scatter_from_worker0",
     .doc = "Gives each rank its share of the tensor of rank 0.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED}, {"axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_PER_RANK,
     .variant = 1,
     .infer = rx_infer_share,
     .gradient = from_worker0_gradient,
     .primitive = &rx_primitive_scatter_from,
     .lower = rx_lower_collective},
    {.name = "ccl.worker_id",
     .doc = "The number of the running rank, from 0, as a scalar int64.",
     .flags = RX_OP_PER_RANK,
     .infer = infer_worker_id,
     .primitive = &rx_primitive_worker_id},
    {0},
};
