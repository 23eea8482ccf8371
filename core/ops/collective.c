/* Operators through which the ranks of a run exchange tensors. */
#include "ops/collective.h"

#include <stdio.h>

#include "kernels/counts.h"
#include "ops/family.h"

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

rx_group rx_group_of(const rx_launch *launch) {
    const rx_node *call = launch->call;
    const rx_attr *workers = rx_given_attr(call, "num_workers");
    const rx_attr *mesh = rx_given_attr(call, "device_mesh");
    int rank = launch->host->member.rank, count = rx_team_size(launch->host->member);
    int64_t size = workers ? workers->integer : count, stride = 1, needed = size;
    if (mesh) {
        size_t axis = (size_t)rx_checked_axis(call, "mesh_axis", (int)mesh->count);
        size = mesh->ints[axis];
        needed = 1;
        for (size_t i = 0; i < mesh->count; i++) {
            needed = rx_checked_mul(needed, mesh->ints[i]);
            stride *= i > axis ? mesh->ints[i] : 1;
        }
    }
    if (needed != count)
        rx_throw(RX_CODE_COLLECTIVE_MISMATCH,
                 "%s is for %" PRId64 " ranks, but the run has %d (see `ranks`)", call->op->name,
                 needed, count);
    int position = (int)(rank / stride % size);
    return (rx_group){(int)size, rank - position * (int)stride, (int)stride, position};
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

/* Inference may not have known the rank of the tensor. */
static int axis_in(const rx_launch *launch, const rx_tensor *tensor, int64_t axis) {
    if (axis < -tensor->rank || axis >= tensor->rank)
        rx_throw(RX_CODE_AXIS_OUT_OF_RANGE, "%s has no axis %" PRId64,
                 rx_tensor_string(launch->host->arena, tensor), axis);
    return (int)(axis < 0 ? axis + tensor->rank : axis);
}

rx_tensor rx_share_of(const rx_launch *launch, const rx_tensor *whole, rx_group group) {
    int axis = axis_in(launch, whole, rx_attr_int(launch->call, "axis"));
    if (whole->shape[axis] % group.size != 0)
        rx_throw(RX_CODE_SHAPE_MISMATCH, "axis %d of %s must divide among %d workers", axis,
                 rx_tensor_string(launch->host->arena, whole), group.size);
    int64_t length = whole->shape[axis] / group.size;
    return rx_tensor_slice(whole, axis, group.position * length, length, 1);
}

rx_node *rx_emit_share_like(rx_builder *b, const rx_node *call, rx_node *whole) {
    return rx_emit(b, "dist.redistribute_replica_to_shard", RX_ARGS(whole),
                   RX_WITH({"num_workers", *rx_attr_of(call, "num_workers")},
                           {"axis", *rx_attr_of(call, "axis")},
                           {"device_mesh", *rx_attr_of(call, "device_mesh")},
                           {"mesh_axis", *rx_attr_of(call, "mesh_axis")}));
}

/* ---- Meetings ---- */

/* Two ranks may be at different bindings, as long as they mean the same exchange. */
static rx_offer offer_of(const rx_launch *launch, const rx_tensor *tensor, rx_group group) {
    const rx_node *call = launch->call;
    const rx_attr *reduction = rx_given_attr(call, "op_type"), *axis = rx_given_attr(call, "axis");
    char setting[32] = "", among[48] = "";
    if (reduction)
        (void)snprintf(setting, sizeof setting, " (%s)", reduction->string);
    if (axis)
        (void)snprintf(setting, sizeof setting, " (axis %d)",
                       axis_in(launch, tensor, axis->integer));
    if (group.size != rx_team_size(launch->host->member))
        (void)snprintf(among, sizeof among, " among %d ranks %d apart", group.size, group.stride);
    rx_offer offer = {.tensor = *tensor};
    (void)snprintf(offer.purpose, sizeof offer.purpose, "%s%s%s", call->op->name, setting, among);
    return offer;
}

static const rx_offer *meet(const rx_launch *launch, const rx_offer *offer) {
    return rx_team_meet(launch->host->member, launch->host->arena, offer);
}

static const rx_tensor *offered_by(const rx_offer *offers, rx_group group, int position) {
    return &offers[group.first + position * group.stride].tensor;
}

static const rx_tensor *output_like(rx_launch *launch, const rx_tensor *model) {
    rx_tensor form = rx_tensor_of(model->dtype, model->rank, model->shape);
    return rx_output_as(launch, &form);
}

/* ---- The operators ---- */

static const rx_type *infer_allreduce(rx_builder *b, const rx_node *call) {
    check_group(b, call);
    return rx_infer_like_first(b, call);
}

static rx_reduction reduction_of(const rx_node *call) {
    return rx_attr_is(call, "op_type", "sum")    ? RX_REDUCE_SUM
           : rx_attr_is(call, "op_type", "prod") ? RX_REDUCE_PROD
           : rx_attr_is(call, "op_type", "min")  ? RX_REDUCE_MIN
           : rx_attr_is(call, "op_type", "max")  ? RX_REDUCE_MAX
                                                 : RX_REDUCE_MEAN;
}

/* The elements of a row-major tensor that the rank at `position` reduces, as one row. */
static rx_tensor stretch_of(const rx_tensor *tensor, rx_group group, int position) {
    int64_t count = rx_tensor_count(tensor);
    int64_t begin = rx_piece_start(count, group.size, position);
    rx_tensor row = rx_tensor_of(tensor->dtype, 2, (int64_t[]){1, count});
    row.data = tensor->data;
    return rx_tensor_slice(&row, 1, begin, rx_piece_start(count, group.size, position + 1) - begin,
                           1);
}

static void reduce_stretch(rx_launch *launch, const rx_offer *offers, rx_group group,
                           const rx_tensor *out) {
    rx_tensor stack =
        rx_scratch_tensor(launch->cpu, out->dtype, 2, (int64_t[]){group.size, out->shape[1]});
    for (int i = 0; i < group.size; i++) {
        rx_tensor from = stretch_of(offered_by(offers, group, i), group, group.position);
        rx_tensor to = rx_tensor_slice(&stack, 0, i, 1, 1);
        rx_kernel_copy(launch->cpu, &from, &to);
    }
    rx_tensor dense = rx_tensor_of(out->dtype, out->rank, out->shape);
    dense.data = out->data;
    rx_kernel_reduce(launch->cpu, reduction_of(launch->call), &stack, rx_axis_range(0, 1), &dense);
}

/* Each rank reduces one stretch and copies the others, so all get the same bits, and the work of a
 * rank does not grow with their number. */
static void run_allreduce(rx_launch *launch) {
    rx_group group = rx_group_of(launch);
    const rx_tensor *out = output_like(launch, rx_input(launch, 0));
    rx_kernel_copy(launch->cpu, rx_input(launch, 0), out);
    rx_offer offer = offer_of(launch, out, group);
    rx_tensor own = stretch_of(out, group, group.position);
    reduce_stretch(launch, meet(launch, &offer), group, &own);

    const rx_offer *reduced = meet(launch, &offer);
    for (int i = 0; i < group.size; i++) {
        rx_tensor from = stretch_of(offered_by(reduced, group, i), group, i);
        rx_tensor to = stretch_of(out, group, i);
        if (i != group.position)
            rx_kernel_copy(launch->cpu, &from, &to);
    }
    rx_team_part(launch->host->member);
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

static void run_allgather(rx_launch *launch) {
    rx_group group = rx_group_of(launch);
    const rx_tensor *x = rx_input(launch, 0);
    int axis = axis_in(launch, x, rx_attr_int(launch->call, "axis"));
    rx_tensor joined = *x;
    joined.shape[axis] = rx_checked_mul(x->shape[axis], group.size);
    const rx_tensor *out = output_like(launch, &joined);
    rx_offer offer = offer_of(launch, x, group);
    const rx_offer *offers = meet(launch, &offer);
    for (int i = 0; i < group.size; i++) {
        rx_tensor to = rx_tensor_slice(out, axis, i * x->shape[axis], x->shape[axis], 1);
        rx_kernel_copy(launch->cpu, offered_by(offers, group, i), &to);
    }
    rx_team_part(launch->host->member);
}

/* `variant` is 1 where each rank takes only its share. */
static void run_from_worker0(rx_launch *launch) {
    rx_group group = rx_group_of(launch);
    rx_offer offer = offer_of(launch, rx_input(launch, 0), group);
    const rx_tensor *source = offered_by(meet(launch, &offer), group, 0);
    rx_tensor taken = launch->call->op->variant ? rx_share_of(launch, source, group) : *source;
    rx_kernel_copy(launch->cpu, &taken, output_like(launch, &taken));
    rx_team_part(launch->host->member);
}

static const rx_type *infer_worker_id(rx_builder *b, const rx_node *call) {
    (void)call;
    return rx_tensor_type(b->arena, RX_INT64, 0, NULL);
}

static void run_worker_id(rx_launch *launch) {
    rx_store_int(RX_INT64, rx_output(launch)->data, launch->host->member.rank);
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
    rx_node *is_zero = rx_formula(b, "int32(equal(x0, 0))", RX_ARGS(x));
    rx_node *factor = rx_formula(b, "where(equal(x0, 0), 1, x0)", RX_ARGS(x));
    rx_node *zeros = allreduce(b, call, "sum", is_zero);
    return rx_formula(b, "where(equal(x2, x3), divide(x1, x0), 0)",
                      RX_ARGS(factor, allreduce(b, call, "prod", factor), zeros, is_zero));
}

/* The ranks that tie for the extreme share alike. */
static rx_node *share_of_extreme(rx_builder *b, rx_node *call) {
    rx_node *attains =
        rx_map(b, "bitwise_or(equal(x0, x1), isnan(x0))", RX_ARGS(call->args[0], call));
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
    back->out[0] = rx_formula(b, "where(bool(x1), 0, x0)", RX_ARGS(collected, worker));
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
     .run = run_allreduce},
    {.name = "ccl.allgather",
     .doc = "Joins the tensors of all ranks on an axis, and gives each the result.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED},
                       {"in_group", RX_ATTR_BOOL, RX_FLAG(true)}, {"axis", RX_ATTR_INT, RX_INT(0)},
                       RX_GROUP_ATTRS),
     .flags = RX_OP_PER_RANK,
     .infer = infer_allgather,
     .gradient = allgather_gradient,
     .run = run_allgather},
    {.name = "ccl.broadcast_from_worker0",
     .doc = "Gives each rank the tensor of rank 0.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .flags = RX_OP_PER_RANK,
     .infer = rx_infer_like_first,
     .gradient = from_worker0_gradient,
     .run = run_from_worker0},
    {.name = "ccl.scatter_from_worker0",
     .doc = "Gives each rank its share of the tensor of rank 0.",
     .params = RX_PARAMS({"x", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED}, {"axis", RX_ATTR_INT, RX_INT(0)}),
     .flags = RX_OP_PER_RANK,
     .variant = 1,
     .infer = rx_infer_share,
     .gradient = from_worker0_gradient,
     .run = run_from_worker0},
    {.name = "ccl.worker_id",
     .doc = "The number of the running rank, from 0, as a scalar int64.",
     .flags = RX_OP_PER_RANK,
     .infer = infer_worker_id,
     .run = run_worker_id},
    {0},
};
