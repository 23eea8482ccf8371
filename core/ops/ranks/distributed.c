/* Operators that say how a tensor is spread over a mesh of ranks. Until the `shard` pass gives each
 * rank its part, a dtensor runs as the whole tensor. */
#include "ops/calls/calls.h"
#include "ops/ranks/collective.h"
#include "ops/toolkit/family.h"
#include "ops/toolkit/sharding.h"

const rx_distribution *rx_read_distribution(rx_builder *b, const rx_node *call) {
    rx_distribution *distribution = rx_read_mesh(b, call);
    const char *placement = rx_attr_string(call, "placement");
    if (!rx_parse_placement(placement, call->args[0]->type->rank, distribution))
        rx_fail(b, rx_at_attr(b, "placement"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `placement` must have `R`, or `S[axis]` with an axis of %s, for each of "
                "the mesh's %d axes, but is \"%s\"",
                rx_describe_arg(b, call, 0), distribution->mesh_rank, placement);
    return distribution;
}

static const rx_type *infer_annotation(rx_builder *b, const rx_node *call) {
    rx_read_distribution(b, call);
    return call->args[0]->type;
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

/* The same share, of the positions along the axis, says where the rank's elements came from. */
static void replica_to_shard_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    const rx_type *whole = call->args[0]->type;
    if (whole->distribution) {
        back->out[0] = back->gradient;
        return;
    }
    if (!rx_type_is_closed(whole))
        rx_fail(b, NULL, RX_CODE_MISSING_ANNOTATION, "its gradient needs the rank and dtype of %s",
                rx_describe_arg(b, call, 0));
    int axis = rx_checked_axis(call, "axis", whole->rank);
    rx_node *positions = rx_along_axis(b, rx_iota(b, whole->shape[axis]), axis, whole->rank);
    while (positions->type->rank < whole->rank)
        positions = rx_insert_axis(b, positions, 0);
    positions = rx_unary(b, "flatten", rx_emit_share_like(b, call, positions));
    back->out[0] = rx_untake(b, back->gradient, whole, positions, axis, "clip");
}

static const rx_type *infer_local_view(rx_builder *b, const rx_node *call) {
    if (call->sinfo_count == 0)
        rx_fail(b, "/sinfo_args", RX_CODE_MISSING_ANNOTATION,
                "`sinfo_args` must give the struct info of the result");
    return rx_declared_result(b, call);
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
     .role = RX_ROLE_PLACE,
     .infer = infer_annotation,
     .legalize = rx_legalize_unchanged,
     .gradient = rx_identity_gradient},
    {.name = "dist.distribute",
     .doc = "A tensor as a dtensor that is spread over a mesh.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = SPREADS,
     .infer = infer_distribute,
     .gradient = rx_identity_gradient,
     .primitive = &rx_primitive_unchanged},
    {.name = "dist.collect",
     .doc = "The whole tensor that a dtensor stands for.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .flags = SPREADS,
     .role = RX_ROLE_COLLECT,
     .infer = infer_collect,
     .gradient = rx_identity_gradient,
     .primitive = &rx_primitive_unchanged},
    {.name = "dist.redistribute",
     .doc = "Spreads a dtensor in another way.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = SPREADS,
     .infer = infer_redistribute,
     .gradient = rx_identity_gradient,
     .primitive = &rx_primitive_unchanged},
    {.name = "dist.redistribute_replica_to_shard",
     .doc = "Keeps each rank's share of a tensor that all ranks have.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED},
                       {"axis", RX_ATTR_INT, RX_REQUIRED}, RX_GROUP_ATTRS),
     .flags = SPREADS,
     .role = RX_ROLE_KEEP_SHARE,
     .infer = infer_replica_to_shard,
     .gradient = replica_to_shard_gradient,
     .primitive = &rx_primitive_own_share,
     .lower = rx_lower_collective},
    {.name = "dist.call_tir_local_view",
     .doc = "call_tir on each rank's own part of the arguments.",
     .params = RX_PARAMS({"gvar", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = RX_OP_TAKES_SINFO | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD,
     .role = RX_ROLE_CALL_ON_PARTS,
     .infer = infer_local_view},
    {0},
};
