/* Operators that say how a tensor is spread over a mesh of ranks. */
#include "ops/calls.h"
#include "ops/collective.h"
#include "ops/family.h"

static const rx_distribution *read_distribution(rx_builder *b, const rx_node *call) {
    const rx_attr *mesh = rx_attr_of(call, "device_mesh");
    rx_distribution *distribution = RX_NEW(b->arena, rx_distribution);
    bool valid = mesh->count >= 1 && mesh->count <= RX_MAX_RANK;
    for (size_t i = 0; valid && i < mesh->count; i++) {
        distribution->mesh[distribution->mesh_rank++] = mesh->ints[i];
        valid = mesh->ints[i] >= 1;
    }
    if (!valid)
        rx_fail(b, rx_at_attr(b, "device_mesh"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `device_mesh` must have 1 to %d extents of at least 1, but is %s",
                RX_MAX_RANK, rx_ints_string(b->arena, mesh->ints, mesh->count));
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
    read_distribution(b, call);
    return call->args[0]->type;
}

static const rx_type *infer_redistribute(rx_builder *b, const rx_node *call) {
    if (call->args[0]->type->kind != RX_TYPE_DTENSOR)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_ARGUMENT_KIND, "%s must be a dtensor",
                rx_describe_arg(b, call, 0));
    rx_type *result = rx_type_copy(b->arena, call->args[0]->type);
    result->distribution = read_distribution(b, call);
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

static const rx_type *infer_local_view(rx_builder *b, const rx_node *call) {
    if (call->sinfo_count == 0)
        rx_fail(b, "/sinfo_args", RX_CODE_MISSING_ANNOTATION,
                "`sinfo_args` must give the struct info of the result");
    return rx_declared_result(b, call);
}

#define PLACEMENT_ATTRS                                                                            \
    RX_ATTRS({"device_mesh", RX_ATTR_INTS, RX_REQUIRED}, {"placement", RX_ATTR_STRING, RX_REQUIRED})

const rx_op rx_distributed_ops[] = {
    {.name = "dist.annotate_sharding",
     .doc = "Says how a tensor is to be spread over a mesh.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = RX_OP_TAKES_DTENSOR,
     .infer = infer_annotation},
    {.name = "dist.redistribute",
     .doc = "Spreads a dtensor in another way.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs = PLACEMENT_ATTRS,
     .flags = RX_OP_TAKES_DTENSOR,
     .infer = infer_redistribute},
    {.name = "dist.redistribute_replica_to_shard",
     .doc = "Keeps each rank's share of a tensor that all ranks have.",
     .params = RX_PARAMS({"input", RX_TAKES_TENSOR}),
     .attrs =
         RX_ATTRS({"num_workers", RX_ATTR_INT, RX_REQUIRED}, {"axis", RX_ATTR_INT, RX_REQUIRED}),
     .flags = RX_OP_TAKES_DTENSOR,
     .infer = infer_replica_to_shard},
    {.name = "dist.call_tir_local_view",
     .doc = "call_tir on each rank's own part of the arguments.",
     .params = RX_PARAMS({"gvar", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = RX_OP_TAKES_SINFO | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD,
     .infer = infer_local_view},
    {0},
};
