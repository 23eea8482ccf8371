/* Operators that say how a tensor is spread over a mesh of ranks. Until the `shard` pass gives each
 * rank its part, a dtensor runs as the whole tensor. */
#include <string.h>

#include "ops/calls.h"
#include "ops/collective.h"
#include "ops/family.h"
#include "ops/gradients/gradients.h"
#include "ops/sharding.h"

const rx_distribution *rx_read_distribution(rx_builder *b, const rx_node *call) {
    rx_distribution *distribution = rx_read_mesh(b, call);
    const char *placement = rx_attr_string(call, "placement");
    if (!rx_parse_placement(placement, call->args[0]->type->rank, distribution))
        rx_fail(b, rx_at_attr(b, "placement"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `placement` must have `R`, or `S[axis]` with an axis of %s, for each of "
                "the mesh's "
                "%d axes, but is \"%s\"",
                rx_describe_arg(b, call, 0), distribution->mesh_rank, placement);
    return distribution;
}

static const rx_type *infer_annotation(rx_builder *b, const rx_node *call) {
    rx_read_distribution(b, call);
    return call->args[0]->type;
}

static rx_node *legalize_annotation(rx_builder *b, const rx_node *call) {
    (void)b;
    return call->args[0];
}

static void check_dtensor(rx_builder *b, const rx_node *call) {
    if (call->args[0]->type->kind != RX_TYPE_DTENSOR)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_ARGUMENT_KIND, "%s must be a dtensor",
                rx_describe_arg(b, call, 0));
}

static const rx_type *infer_distribute(rx_builder *b, const rx_node *call) {
    rx_type *result = rx_type_copy(b->arena, call->args[0]->type);
    result->kind = RX_TYPE_DTENSOR;
    result->distribution = rx_read_distribution(b, call);
    return result;
}

static const rx_type *infer_redistribute(rx_builder *b, const rx_node *call) {
    check_dtensor(b, call);
    return infer_distribute(b, call);
}

static const rx_type *infer_collect(rx_builder *b, const rx_node *call) {
    check_dtensor(b, call);
    rx_type *result = rx_type_copy(b->arena, call->args[0]->type);
    result->kind = RX_TYPE_TENSOR;
    result->distribution = NULL;
    return result;
}

static void run_unchanged(rx_launch *launch) {
    launch->result = rx_value_retain(launch->args[0]);
}

static const rx_type *infer_replica_to_shard(rx_builder *b, const rx_node *call) {
    const rx_type *input = call->args[0]->type, *share = rx_infer_share(b, call);
    const rx_distribution *before = input->distribution;
    if (!before)
        return share;
    if (!rx_has_rank(input) || before->mesh_rank != 1 || before->shard_axes[0] >= 0 ||
        before->mesh[0] != rx_attr_int(call, "num_workers"))
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_INVALID_ARGUMENT,
                "%s must have a known rank, and be replicated over a mesh [%" PRId64 "]",
                rx_describe_arg(b, call, 0), rx_attr_int(call, "num_workers"));
    rx_distribution *after = RX_COPY_ARRAY(b->arena, rx_distribution, before, 1);
    after->shard_axes[0] = rx_checked_axis(call, "axis", input->rank);
    rx_type *result = rx_type_copy(b->arena, input);
    result->distribution = after;
    return result;
}

static void run_replica_to_shard(rx_launch *launch) {
    if (launch->call->type->kind == RX_TYPE_DTENSOR) {
        run_unchanged(launch);
        return;
    }
    rx_tensor share = rx_share_of(launch, rx_input(launch, 0), rx_group_of(launch));
    rx_output_view(launch, &share, 0);
}

static const rx_type *infer_local_view(rx_builder *b, const rx_node *call) {
    if (call->sinfo_count == 0)
        rx_fail(b, "/sinfo_args", RX_CODE_MISSING_ANNOTATION,
                "`sinfo_args` must give the struct info of the result");
    return rx_declared_result(b, call);
}

/* ---- Other operators on dtensors ---- */

void rx_check_same_mesh(rx_builder *b, const rx_distribution *a, const rx_distribution *other) {
    size_t rank = (size_t)a->mesh_rank, other_rank = (size_t)other->mesh_rank;
    if (rank != other_rank || memcmp(a->mesh, other->mesh, rank * sizeof(int64_t)) != 0)
        rx_fail(b, NULL, RX_CODE_DEVICE_MISMATCH, "the mesh %s is not the mesh %s that is in use",
                rx_ints_string(b->arena, other->mesh, other_rank),
                rx_ints_string(b->arena, a->mesh, rank));
}

rx_node *rx_emit_distribute(rx_builder *b, rx_node *tensor, const rx_distribution *spread) {
    return rx_emit(b, "dist.distribute", RX_ARGS(tensor),
                   RX_WITH({"device_mesh", RX_INT_ARRAY(spread->mesh, spread->mesh_rank)},
                           {"placement", RX_STRING(rx_placement_string(b->arena, spread))}));
}

static bool wants_collecting(const rx_param *param, const rx_node *arg) {
    if (!param || !arg)
        return false;
    const rx_type *type = arg->type;
    for (size_t i = 0; param->kind == RX_TAKES_TENSORS && i < type->field_count; i++)
        if (type->kind == RX_TYPE_TUPLE && type->fields[i]->distribution)
            return true;
    return type->distribution &&
           (param->kind == RX_TAKES_TENSOR || param->kind == RX_TAKES_OPERAND);
}

/* `mesh` is that of the dtensors so far, or NULL. */
static rx_node *collect(rx_builder *b, rx_node *arg, const rx_distribution **mesh) {
    const rx_distribution *spread = arg->type->distribution;
    if (spread) {
        *mesh = *mesh ? *mesh : spread;
        rx_check_same_mesh(b, *mesh, spread);
        return rx_unary(b, "dist.collect", arg);
    }
    if (arg->type->kind != RX_TYPE_TUPLE)
        return arg;
    rx_nodes fields = rx_fields(b, arg);
    rx_node **collected = RX_NEW_ARRAY(b->arena, rx_node *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        collected[i] = collect(b, fields.items[i], mesh);
    return rx_build_tuple(b, (rx_nodes){collected, fields.count});
}

rx_node *rx_build_op_on_dtensors(rx_builder *b, const rx_op *op, rx_call_parts parts) {
    size_t count = parts.args.count, first = 0;
    while (first < count && !wants_collecting(rx_op_param(op, first), parts.args.items[first]))
        first++;
    if (first == count || (op->flags & RX_OP_TAKES_DTENSOR))
        return rx_build_op(b, op, parts);

    rx_node **args = RX_COPY_ARRAY(b->arena, rx_node *, parts.args.items, count);
    const rx_distribution **given = RX_NEW_ARRAY(b->arena, const rx_distribution *, count);
    const rx_distribution *mesh = NULL;
    for (size_t i = first; i < count; i++) {
        if (!wants_collecting(rx_op_param(op, i), args[i]))
            continue;
        given[i] = args[i]->type->distribution;
        args[i] = collect(b, args[i], &mesh);
    }
    parts.args.items = args;
    rx_node *call = rx_build_op(b, op, parts);
    if (call->type->kind != RX_TYPE_TENSOR)
        return call;
    rx_sharded_call plan = rx_shard_call(b, call, mesh, given);
    return rx_emit_distribute(b, call, &plan.result);
}

#define SPREADS (RX_OP_TAKES_DTENSOR | RX_OP_PER_RANK)
#define PLACEMENT_ATTRS                                                                            \
    RX_ATTRS({"device_mesh", RX_ATTR_INTS, RX_REQUIRED}, {"placement", RX_ATTR_STRING, RX_REQUIRED})

const rx_op rx_distributed_ops[] = {
    {.name = "dist.annotate_sharding",
     .doc = "Says how a tensor is to be spread over a mesh.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = RX_OP_TAKES_DTENSOR | RX_OP_RUNS_OPEN,
     .infer = infer_annotation,
     .legalize = legalize_annotation,
     .gradient = rx_identity_gradient},
    {.name = "dist.distribute",
     .doc = "A tensor as a dtensor that is spread over a mesh.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = SPREADS,
     .infer = infer_distribute,
     .run = run_unchanged},
    {.name = "dist.collect",
     .doc = "The whole tensor that a dtensor stands for.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .flags = SPREADS,
     .infer = infer_collect,
     .run = run_unchanged},
    {.name = "dist.redistribute",
     .doc = "Spreads a dtensor in another way.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = SPREADS,
     .infer = infer_redistribute,
     .run = run_unchanged},
    {.name = "dist.redistribute_replica_to_shard",
     .doc = "Keeps each rank's share of a tensor that all ranks have.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED},
                       {"axis", RX_ATTR_INT, RX_REQUIRED}, RX_GROUP_ATTRS),
     .flags = SPREADS,
     .infer = infer_replica_to_shard,
     .run = run_replica_to_shard},
    {.name = "dist.call_tir_local_view",
     .doc = "call_tir on each rank's own part of the arguments.",
     .params = RX_PARAMS({"gvar", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = RX_OP_TAKES_SINFO | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD,
     .infer = infer_local_view},
    {0},
};
