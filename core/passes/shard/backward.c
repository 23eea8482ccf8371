/* Where every user of a value takes the same share of it, a rank need compute only that share. It
 * then takes shares of the operands instead, and so on back to the parameters. Nothing is exchanged
 * for this, so it is never a loss. */
#include "ops/toolkit/checks.h"
#include "ops/toolkit/compose.h"
#include "passes/passes.h"
#include "passes/shard/shard.h"
#include "passes/toolkit/rewrite.h"

#define WHOLE (-1)

typedef struct demand {
    bool exists;
    int axis;              /* the one that all users cut, or WHOLE */
    rx_sharded_call *plan; /* for a call that can be computed in parts */
    rx_node *share;        /* once that is emitted */
} demand;

/* The work for one axis of the mesh. */
typedef struct propagation {
    rx_builder *b; /* for its arena and dimensions */
    const rx_distribution *mesh;
    int mesh_axis;
    rx_uses uses;
    demand *demands; /* by node id */
} propagation;

/* The axis of which `node` keeps a share along this axis of the mesh, or WHOLE. */
static int axis_shared_by(const propagation *p, const rx_node *node) {
    if (node->kind != RX_NODE_OP || node->op->role != RX_ROLE_KEEP_SHARE ||
        node->type->kind != RX_TYPE_TENSOR || !rx_has_rank(node->type))
        return WHOLE;
    rx_attr mesh = RX_INT_ARRAY(p->mesh->mesh, p->mesh->mesh_rank);
    bool same = rx_attr_equal(rx_attr_of(node, "device_mesh"), &mesh) &&
                rx_checked_axis(node, "mesh_axis", p->mesh->mesh_rank) == p->mesh_axis;
    return same ? rx_checked_axis(node, "axis", node->type->rank) : WHOLE;
}

/* A share requires its axis to divide, which must not come to hold outside a branch. */
static void ask_for(const propagation *p, const rx_block *block, const rx_node *node, int axis) {
    demand *own = &p->demands[node->id];
    bool agrees = p->uses.blocks[node->id] == block && (!own->exists || own->axis == axis);
    *own = (demand){true, agrees ? axis : WHOLE};
}

static rx_sharded_call *plan_for(const propagation *p, const rx_node *node, int axis) {
    rx_sharded_call plan;
    if (axis == WHOLE || node->kind != RX_NODE_OP ||
        !rx_shard_result(p->b, node, p->mesh, p->mesh_axis, axis, &plan))
        return NULL;
    return RX_COPY_ARRAY(p->b->arena, rx_sharded_call, &plan, 1);
}

static void find_demands(const propagation *p, const rx_block *block) {
    if (block->result)
        ask_for(p, block, block->result, WHOLE);
    for (size_t i = block->nodes.count; i-- > 0;) {
        const rx_node *node = block->nodes.items[i];
        demand *own = &p->demands[node->id];
        own->axis = own->exists ? own->axis : WHOLE;
        own->plan = plan_for(p, node, own->axis);
        /* Only a join asks for a share of a tuple, and means one of each field. */
        int axis = node->kind == RX_NODE_TUPLE ? own->axis : axis_shared_by(p, node);
        for (size_t k = 0; k < node->arg_count; k++)
            ask_for(p, block, node->args[k],
                    own->plan ? own->plan->args[k].shard_axes[p->mesh_axis] : axis);
        for (size_t k = 0; k < rx_block_count(node); k++)
            find_demands(p, node->blocks[k]);
    }
}

static rx_node *share_of(rx_builder *b, const propagation *p, rx_node *node,
                         const rx_distribution *spread) {
    if (spread->shard_axes[p->mesh_axis] == WHOLE)
        return node;
    if (node->id < p->uses.node_count && p->demands[node->id].share)
        return p->demands[node->id].share;
    if (node->type->kind != RX_TYPE_TUPLE)
        return rx_along_mesh(b, "dist.redistribute_replica_to_shard", node, spread, p->mesh_axis);
    rx_nodes fields = rx_fields(b, node);
    rx_node **shares = RX_NEW_ARRAY(b->arena, rx_node *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        shares[i] = share_of(b, p, fields.items[i], spread);
    return rx_build_tuple(b, (rx_nodes){shares, fields.count});
}

static void emit_share(rx_builder *b, void *argument, rx_node *node) {
    const propagation *p = argument;
    demand *own = &p->demands[node->id];
    if (own->plan) {
        rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, node->arg_count);
        for (size_t i = 0; i < node->arg_count; i++)
            args[i] = share_of(b, p, node->args[i], &own->plan->args[i]);
        own->share = rx_emit_on_parts(b, own->plan, args);
        if (!own->share->name)
            own->share->name = node->name;
    } else if (axis_shared_by(p, node) != WHOLE && p->demands[node->args[0]->id].share) {
        rx_replace_node(b, node, p->demands[node->args[0]->id].share);
    }
}

void rx_shard_backward(rx_module *module, const rx_distribution *mesh,
                       rx_diagnostics *diagnostics) {
    rx_builder planner = {.module = module, .arena = module->arena, .dims = &module->dims};
    for (int mesh_axis = 0; mesh_axis < mesh->mesh_rank; mesh_axis++) {
        propagation p = {&planner, mesh, mesh_axis, rx_count_uses(module),
                         RX_NEW_ARRAY(module->arena, demand, module->node_count)};
        for (size_t i = 0; i < module->functions.count; i++)
            find_demands(&p, &module->functions.items[i]->body);
        rx_rewrite_module(module, diagnostics, emit_share, &p);
        rx_remove_dead_code(module);
    }
}
