/* Cutting every axis of one label in the same way cuts the work of a call. */
#include "ops/toolkit/sharding.h"

#include <string.h>

#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"

rx_distribution rx_replicated_on(const rx_distribution *mesh) {
    rx_distribution replicated = *mesh;
    for (int i = 0; i < mesh->mesh_rank; i++)
        replicated.shard_axes[i] = -1;
    return replicated;
}

int64_t rx_part_count(const rx_distribution *spread, int axis) {
    int64_t count = 1;
    for (int i = 0; i < spread->mesh_rank; i++)
        count = spread->shard_axes[i] == axis ? rx_checked_mul(count, spread->mesh[i]) : count;
    return count;
}

static bool divides(const rx_dim *extent, int64_t count) {
    return rx_dim_is(rx_dim_mod(extent, rx_dim_int(extent->table, count)), 0);
}

static rx_sharded_call replicated_call(rx_builder *b, const rx_node *call,
                                       const rx_distribution *mesh) {
    rx_sharded_call plan = {.labels = rx_label_axes(b, call), .result = rx_replicated_on(mesh)};
    plan.args = RX_NEW_ARRAY(b->arena, rx_distribution, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        plan.args[i] = plan.result;
    return plan;
}

static void cut(rx_sharded_call *plan, int mesh_axis, int label) {
    const rx_axis_labels *labels = &plan->labels;
    for (size_t i = 0; i < labels->call->arg_count; i++)
        for (int axis = 0; axis < rx_operand_rank(labels, i); axis++)
            if (labels->of[i][axis] == label)
                plan->args[i].shard_axes[mesh_axis] = axis;
    if (label < RX_CONTRACTED)
        plan->result.shard_axes[mesh_axis] = label;
    else
        plan->partial |= rx_axis_range(mesh_axis, mesh_axis + 1);
}

/* ---- From the arguments to the result ---- */

/* Whether the argument's cut on an axis of the mesh can be kept, beside the cuts chosen so far. */
static bool can_keep(const rx_sharded_call *plan, size_t index, const rx_distribution *given,
                     int mesh_axis) {
    const rx_axis_labels *labels = &plan->labels;
    int axis = given->shard_axes[mesh_axis];
    int label = axis < 0 ? RX_UNLABELLED : labels->of[index][axis];
    if (label == RX_UNLABELLED || (label < RX_CONTRACTED && rx_has_axis(labels->whole, label)))
        return false;
    const rx_dim *extent = rx_operand_type(labels, index)->shape[axis];
    int64_t count = rx_checked_mul(rx_part_count(&plan->args[index], axis), given->mesh[mesh_axis]);
    if (rx_part_count(given, axis) % count != 0 && !divides(extent, count))
        return false;
    const rx_dim *const *result = labels->call->type->shape;
    return label >= RX_CONTRACTED || result[label] == extent || divides(result[label], count);
}

/* An axis of the result is better than a contracted one, which costs an allreduce. */
static int choose_label(const rx_sharded_call *plan, const rx_distribution *const *given,
                        int mesh_axis) {
    int chosen = RX_UNLABELLED;
    for (size_t i = 0; i < plan->labels.call->arg_count; i++) {
        if (!given[i] || !can_keep(plan, i, given[i], mesh_axis))
            continue;
        int label = plan->labels.of[i][given[i]->shard_axes[mesh_axis]];
        if (chosen == RX_UNLABELLED || (chosen >= RX_CONTRACTED && label < RX_CONTRACTED))
            chosen = label;
    }
    return chosen;
}

rx_sharded_call rx_shard_call(rx_builder *b, const rx_node *call, const rx_distribution *mesh,
                              const rx_distribution *const *given) {
    rx_sharded_call plan = replicated_call(b, call, mesh);
    for (int mesh_axis = 0; mesh_axis < mesh->mesh_rank; mesh_axis++) {
        int label = choose_label(&plan, given, mesh_axis);
        if (label != RX_UNLABELLED)
            cut(&plan, mesh_axis, label);
    }
    return plan;
}

/* ---- From the result to the arguments ---- */

bool rx_shard_result(rx_builder *b, const rx_node *call, const rx_distribution *mesh, int mesh_axis,
                     int axis, rx_sharded_call *out) {
    *out = replicated_call(b, call, mesh);
    cut(out, mesh_axis, axis);
    bool any = false;
    for (size_t i = 0; i < call->arg_count; i++) {
        int own = out->args[i].shard_axes[mesh_axis];
        if (own < 0)
            continue;
        const rx_dim *extent = rx_operand_type(&out->labels, i)->shape[own];
        if (extent != call->type->shape[axis] && !divides(extent, mesh->mesh[mesh_axis]))
            return false;
        any = true;
    }
    return any && !rx_has_axis(out->labels.whole, axis);
}

/* ---- Any operator on dtensors ---- */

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

/* That of a dtensor, or of the first in a tuple. */
static const rx_distribution *distribution_in(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (type->fields[i]->distribution)
            return type->fields[i]->distribution;
    return type->distribution;
}

static bool wants_collecting(const rx_param *param, const rx_node *arg) {
    if (!param || !arg || !distribution_in(arg->type))
        return false;
    if (arg->type->kind == RX_TYPE_TUPLE)
        return param->kind == RX_TAKES_TENSORS;
    return param->kind == RX_TAKES_TENSOR || param->kind == RX_TAKES_OPERAND;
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
        given[i] = distribution_in(args[i]->type);
        args[i] = collect(b, args[i], &mesh);
    }
    parts.args.items = args;
    rx_node *call = rx_build_op(b, op, parts);
    if (call->type->kind != RX_TYPE_TENSOR)
        return call;
    RX_ASSERT(mesh);
    rx_sharded_call plan = rx_shard_call(b, call, mesh, given);
    return rx_emit_distribute(b, call, &plan.result);
}
