/* Beside each node that is sharded, the pass emits one for the rank's part of it. A user that
 * cannot work on parts gets the whole, gathered just before it, so every function can be sharded
 * and the rules only decide how much is exchanged. The old nodes then have no users. */
#include "passes/shard/shard.h"

#include <inttypes.h>

#include "ops/calls/calls.h"
#include "ops/registry.h"
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/passes.h"
#include "passes/toolkit/rewrite.h"

typedef struct part {
    rx_node *local;
    rx_distribution spread;
    rx_node *gathered; /* the whole, for later users in the same block; or NULL */
    const rx_block *gathered_in;
} part;

static part *part_of(const rx_sharder *sharder, const rx_node *node) {
    return rx_table_get_address(&sharder->parts, node);
}

void rx_set_part(rx_builder *b, rx_sharder *sharder, rx_node *node, rx_node *local,
                 const rx_distribution *spread) {
    rx_table_set_address(&sharder->parts, b->arena, node,
                         RX_COPY_ARRAY(b->arena, part, (&(part){local, *spread}), 1));
    if (!local->name && local->kind != RX_NODE_PARAM) {
        local->name = node->name;
        node->name = NULL;
    }
}

rx_type *rx_part_type(rx_arena *arena, const rx_type *whole, const rx_distribution *spread) {
    rx_type *type = rx_type_like(arena, whole, whole->dtype);
    type->vdevice = whole->vdevice;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->shape[axis])
            type->shape[axis] =
                rx_dim_floor_div_int(type->shape[axis], rx_part_count(spread, axis));
    return type;
}

void rx_check_spread(rx_builder *b, rx_sharder *sharder, const rx_node *tensor,
                     const rx_distribution *spread) {
    sharder->mesh = sharder->mesh ? sharder->mesh : spread;
    rx_check_same_mesh(b, sharder->mesh, spread);
    if (!rx_has_rank(tensor->type))
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "%s cannot be sharded, as its rank is unknown",
                rx_describe(b, tensor));
    for (int axis = 0; axis < tensor->type->rank; axis++) {
        int64_t count = rx_part_count(spread, axis);
        RX_REQUIRE(b, rx_cond_eq_int(rx_dim_mod(tensor->type->shape[axis], rx_int(b, count)), 0),
                   RX_CODE_SHAPE_MISMATCH,
                   "%s must divide into %" PRId64 " parts for the placement \"%s\" on the mesh %s",
                   rx_describe_extent(b, tensor, axis), count,
                   rx_placement_string(b->arena, spread),
                   rx_ints_string(b->arena, spread->mesh, (size_t)spread->mesh_rank));
    }
}

/* ---- Moving between placements ---- */

rx_node *rx_along_mesh(rx_builder *b, const char *op, rx_node *x, const rx_distribution *spread,
                       int mesh_axis) {
    return rx_emit(b, op, RX_ARGS(x),
                   RX_WITH({"num_workers", RX_INT(spread->mesh[mesh_axis])},
                           {"axis", RX_INT(spread->shard_axes[mesh_axis])},
                           {"device_mesh", RX_INT_ARRAY(spread->mesh, spread->mesh_rank)},
                           {"mesh_axis", RX_INT(mesh_axis)}));
}

/* A later axis of the mesh cuts the parts that an earlier one made of the same axis of the tensor,
 * so it must be undone and redone whenever that one changes. */
static rx_axis_set changing_mesh_axes(const rx_distribution *from, const rx_distribution *to) {
    rx_axis_set changing = 0, disturbed = 0; /* axes of the mesh, and of the tensor */
    for (int i = 0; i < from->mesh_rank; i++) {
        int before = from->shard_axes[i], after = to->shard_axes[i];
        if (before == after && (before < 0 || !rx_has_axis(disturbed, before)))
            continue;
        changing |= rx_axis_range(i, i + 1);
        disturbed |= before < 0 ? 0 : rx_axis_range(before, before + 1);
        disturbed |= after < 0 ? 0 : rx_axis_range(after, after + 1);
    }
    return changing;
}

/* The rank's part of `node` under the placement `to`. */
static rx_node *spread_as(rx_builder *b, const rx_sharder *sharder, rx_node *node,
                          const rx_distribution *to) {
    const part *known = part_of(sharder, node);
    rx_distribution from = known ? known->spread : rx_replicated_on(to);
    rx_node *x = known ? known->local : node;
    if (x->type->distribution)
        x = rx_unary(b, "dist.collect", x);
    rx_axis_set changing = changing_mesh_axes(&from, to);
    for (int i = from.mesh_rank; i-- > 0;)
        if (rx_has_axis(changing, i) && from.shard_axes[i] >= 0)
            x = rx_along_mesh(b, "ccl.allgather", x, &from, i);
    for (int i = 0; i < to->mesh_rank; i++)
        if (rx_has_axis(changing, i) && to->shard_axes[i] >= 0)
            x = rx_along_mesh(b, "dist.redistribute_replica_to_shard", x, to, i);
    return x;
}

/* A node of the same type as `node`, which every rank holds entirely. */
static rx_node *whole_of(rx_builder *b, rx_sharder *sharder, rx_node *node) {
    part *known = part_of(sharder, node);
    if (!known)
        return node;
    if (known->gathered_in != b->block) {
        rx_distribution replicated = rx_replicated_on(&known->spread);
        known->gathered = rx_build_annotation(b, spread_as(b, sharder, node, &replicated),
                                              rx_part_type(b->arena, node->type, &replicated));
        known->gathered_in = b->block;
    }
    if (!node->type->distribution)
        return known->gathered;
    rx_node *whole = rx_emit_distribute(b, known->gathered, node->type->distribution);
    rx_table_set_address(&sharder->parts, b->arena, whole, known);
    return whole;
}

static void place(rx_builder *b, rx_sharder *sharder, rx_node *node,
                  const rx_distribution *spread) {
    RX_ASSERT(spread);
    rx_check_spread(b, sharder, node->args[0], spread);
    rx_set_part(b, sharder, node, spread_as(b, sharder, node->args[0], spread), spread);
}

/* `node` with each dtensor in it as the rank's part. */
static rx_node *local_view(rx_builder *b, rx_sharder *sharder, rx_node *node) {
    const rx_distribution *spread = node->type->distribution;
    if (spread) {
        rx_check_spread(b, sharder, node, spread);
        return spread_as(b, sharder, node, spread);
    }
    if (!rx_type_has_dtensor(node->type))
        return whole_of(b, sharder, node);
    rx_nodes fields = rx_fields(b, node);
    rx_node **locals = RX_NEW_ARRAY(b->arena, rx_node *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        locals[i] = fields.items[i]->type->kind == RX_TYPE_TENSOR
                        ? fields.items[i]
                        : local_view(b, sharder, fields.items[i]);
    return rx_build_tuple(b, (rx_nodes){locals, fields.count});
}

/* ---- Calls ---- */

static rx_node *combine_partial_results(rx_builder *b, rx_node *x, const rx_sharded_call *plan) {
    const rx_distribution *mesh = &plan->result;
    for (int i = 0; i < mesh->mesh_rank; i++)
        if (rx_has_axis(plan->partial, i))
            x = rx_emit(b, "ccl.allreduce", RX_ARGS(x),
                        RX_WITH({"op_type", RX_STRING(plan->labels.combination)},
                                {"device_mesh", RX_INT_ARRAY(mesh->mesh, mesh->mesh_rank)},
                                {"mesh_axis", RX_INT(i)}));
    return x;
}

rx_node *rx_emit_on_parts(rx_builder *b, const rx_sharded_call *plan, rx_node *const *args) {
    const rx_node *call = plan->labels.call;
    if (call->op->axes.pattern == RX_AXES_RESHAPED) {
        const rx_type *type = rx_part_type(b->arena, call->type, &plan->result);
        return rx_reshape(b, args[0], type->rank, type->shape);
    }
    bool adds_later = plan->partial && plan->labels.adds_last_arg;
    rx_call_parts parts = {{args, call->arg_count - adds_later}, rx_attrs_of(b->arena, call)};
    rx_node *result = combine_partial_results(b, rx_build_op(b, call->op, parts), plan);
    return adds_later ? rx_binary(b, "add", result, args[call->arg_count - 1]) : result;
}

/* How an argument is spread, or the first sharded tensor in it; NULL for none. */
static const rx_distribution *spread_of(const rx_sharder *sharder, const rx_node *arg) {
    rx_node *const *fields = rx_table_get_address(&sharder->tuples, arg);
    const part *known = part_of(sharder, arg);
    for (size_t i = 0; fields && !known && i < arg->arg_count; i++)
        known = part_of(sharder, fields[i]);
    return known ? &known->spread : NULL;
}

static rx_node *spread_argument(rx_builder *b, const rx_sharder *sharder, rx_node *arg,
                                const rx_distribution *to) {
    rx_node *const *fields = rx_table_get_address(&sharder->tuples, arg);
    if (!fields)
        return spread_as(b, sharder, arg, to);
    rx_node **parts = RX_NEW_ARRAY(b->arena, rx_node *, arg->arg_count);
    for (size_t i = 0; i < arg->arg_count; i++)
        parts[i] = spread_as(b, sharder, fields[i], to);
    return rx_build_tuple(b, (rx_nodes){parts, arg->arg_count});
}

static bool shard_operator(rx_builder *b, rx_sharder *sharder, rx_node *call) {
    const rx_distribution **given =
        RX_NEW_ARRAY(b->arena, const rx_distribution *, call->arg_count);
    bool any = false;
    for (size_t i = 0; i < call->arg_count; i++) {
        given[i] = spread_of(sharder, call->args[i]);
        any = any || given[i];
    }
    if (!any)
        return false;
    const rx_type *first = call->args[0]->type;
    if (call->op->role == RX_ROLE_SHAPE_OF) {
        rx_replace_node(b, call, rx_build_shape(b, first->rank, first->shape));
        return true;
    }
    rx_sharded_call plan = rx_shard_call(b, call, sharder->mesh, given);
    rx_distribution replicated = rx_replicated_on(sharder->mesh);
    if (!plan.partial && rx_same_distribution(&plan.result, &replicated))
        return false;
    rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = spread_argument(b, sharder, call->args[i], &plan.args[i]);
    rx_set_part(b, sharder, call, rx_emit_on_parts(b, &plan, args), &plan.result);
    return true;
}

/* A node of the type `whole`, of which each rank has computed `local`. */
static rx_node *assemble(rx_builder *b, rx_sharder *sharder, rx_node *local, const rx_type *whole) {
    if (!whole->distribution)
        return local;
    rx_node *stand_in = RX_NEW(b->arena, rx_node);
    *stand_in = (rx_node){.kind = RX_NODE_GET, .type = whole};
    rx_check_spread(b, sharder, stand_in, whole->distribution);
    rx_set_part(b, sharder, stand_in, local, whole->distribution);
    return whole_of(b, sharder, stand_in);
}

static void lower_local_view_call(rx_builder *b, rx_sharder *sharder, rx_node *call) {
    rx_nodes outputs = rx_output_stand_ins(b, call);
    const rx_type **types = RX_NEW_ARRAY(b->arena, const rx_type *, outputs.count);
    for (size_t i = 0; i < outputs.count; i++) {
        const rx_type *type = outputs.items[i]->type;
        types[i] = type->distribution ? rx_part_type(b->arena, type, type->distribution) : type;
    }
    bool several = call->type->kind == RX_TYPE_TUPLE;
    const rx_type *declared = several ? rx_tuple_type(b->arena, types, outputs.count) : types[0];
    rx_call_parts parts = {RX_ARGS(call->args[0], local_view(b, sharder, call->args[1])),
                           RX_NO_ATTRS, &declared, 1};
    rx_node *local = rx_build_op(b, rx_find_op("call_tir"), parts);
    rx_node **wholes = RX_NEW_ARRAY(b->arena, rx_node *, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        wholes[i] = assemble(b, sharder, several ? rx_build_get(b, local, (int64_t)i) : local,
                             outputs.items[i]->type);
    rx_replace_node(b, call,
                    several ? rx_build_tuple(b, (rx_nodes){wholes, outputs.count}) : wholes[0]);
    if (part_of(sharder, call->args[0]))
        rx_table_set_address(&sharder->parts, b->arena, call, part_of(sharder, call->args[0]));
}

/* False if the call needs its arguments whole. */
static bool shard_call(rx_builder *b, rx_sharder *sharder, rx_node *call) {
    if (call->op->role == RX_ROLE_CALL_ON_PARTS)
        lower_local_view_call(b, sharder, call);
    else if (call->op->role == RX_ROLE_PLACE)
        place(b, sharder, call, rx_read_distribution(b, call));
    else if (call->op->role == RX_ROLE_COLLECT)
        place(b, sharder, call, call->args[0]->type->distribution);
    else if ((call->op->flags & RX_OP_TAKES_DTENSOR) && call->type->distribution)
        place(b, sharder, call, call->type->distribution);
    else
        return shard_operator(b, sharder, call);
    return true;
}

static void shard_node(rx_builder *b, void *argument, rx_node *node) {
    rx_sharder *sharder = argument;
    if (node->kind == RX_NODE_GLOBAL && node->function == sharder->entry &&
        sharder->changes_signature)
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED,
                "`%s` cannot be called, as sharding changes the dtensors of its signature",
                sharder->entry->name);
    if (node->kind == RX_NODE_OP && shard_call(b, sharder, node))
        return;
    if (node == sharder->entry->body.result && sharder->changes_signature) {
        if (rx_type_has_dtensor(node->type))
            sharder->entry->declared_result = NULL;
        rx_end_function(b, local_view(b, sharder, node->args[0]));
        return;
    }
    if (node->kind == RX_NODE_TUPLE)
        rx_table_set_address(&sharder->tuples, b->arena, node,
                             RX_COPY_ARRAY(b->arena, rx_node *, node->args, node->arg_count));
    for (size_t i = 0; i < node->arg_count; i++)
        node->args[i] = whole_of(b, sharder, node->args[i]);
    if (node->kind == RX_NODE_ALIAS)
        node->original = rx_resolve(node->args[0]);
}

/* An alias at the end of a block makes its result a use like any other. */
static void mark_results(rx_module *module, rx_block *block) {
    for (size_t i = 0; i < block->nodes.count; i++)
        for (size_t k = 0; k < rx_block_count(block->nodes.items[i]); k++)
            mark_results(module, block->nodes.items[i]->blocks[k]);
    if (!block->result)
        return;
    rx_node *alias = rx_new_node(module, RX_NODE_ALIAS, block->result->origin, &block->result, 1);
    alias->type = block->result->type;
    alias->original = block->result;
    RX_PUSH(module->arena, &block->nodes, alias);
    block->result = alias;
}

void rx_shard(rx_module *module, rx_function *entry, rx_diagnostics *diagnostics) {
    rx_remove_dead_code(module);
    for (size_t i = 0; i < module->functions.count; i++)
        mark_results(module, &module->functions.items[i]->body);
    bool takes_parts = false;
    for (size_t i = 0; i < entry->body.params.count; i++)
        takes_parts = takes_parts || rx_type_has_dtensor(entry->body.params.items[i]->type);
    const rx_node *result = entry->body.result;
    rx_sharder sharder = {entry, takes_parts || (result && rx_type_has_dtensor(result->type))};
    if (takes_parts)
        rx_shard_params(&sharder, module, diagnostics);
    rx_rewrite_module(module, diagnostics, shard_node, &sharder);
    rx_remove_dead_code(module);
    if (sharder.mesh)
        rx_shard_backward(module, sharder.mesh, diagnostics);
}
