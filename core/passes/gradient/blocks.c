/* The gradients of nested blocks, and so of branches. Values do not leave their block, so the
 * backward block computes them again. */
#include "ops/toolkit/compose.h"
#include "passes/gradient/sweep.h"
#include "passes/toolkit/copy.h"
#include "passes/toolkit/rewrite.h"

typedef struct capture {
    const rx_differentiation *pass;
    rx_table seen;
    rx_node_list nodes;
} capture;

/* Only copies of the nodes inside a block are ever active. */
static void note_use(capture *found, const rx_node *node) {
    rx_node *source = rx_resolve(node);
    if (!rx_is_active(found->pass, source) || rx_table_get_address(&found->seen, source))
        return;
    rx_table_set_address(&found->seen, found->pass->module->arena, source, source);
    RX_PUSH(found->pass->module->arena, &found->nodes, source);
}

static void note_uses(void *found, rx_node *node) {
    rx_look_through_field(node);
    for (size_t i = 0; i < node->arg_count; i++)
        note_use(found, node->args[i]);
    for (size_t i = 0; i < rx_block_count(node); i++)
        note_use(found, node->blocks[i]->result);
}

rx_nodes rx_captured_by(const rx_differentiation *pass, const rx_node *node) {
    capture found = {pass};
    for (size_t i = 0; i < rx_block_count(node); i++) {
        rx_walk_block(node->blocks[i], note_uses, &found);
        note_use(&found, node->blocks[i]->result);
    }
    return (rx_nodes){found.nodes.items, found.nodes.count};
}

rx_sweep rx_block_back(rx_differentiation *pass, rx_copier *copier, const rx_block *block,
                       const rx_adjoint *gradient) {
    rx_sweep inner = {pass, copier->b};
    size_t first = copier->b->block->nodes.count;
    rx_sweep_back(&inner, first, rx_copy_block(copier, block), gradient);
    return inner;
}

typedef struct reversal {
    rx_differentiation *pass;
    const rx_node *node;
    const rx_adjoint *gradient;
    rx_nodes captured;
} reversal;

static rx_node *reverse_branch(rx_builder *b, void *argument, int branch) {
    const reversal *r = argument;
    rx_copier copier = {b, .repeats = true};
    rx_sweep inner = rx_block_back(r->pass, &copier, r->node->blocks[branch], r->gradient);
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, r->captured.count);
    for (size_t i = 0; i < r->captured.count; i++) {
        const rx_node *outer = r->captured.items[i];
        fields[i] = rx_adjoint_node(b, rx_adjoint_of(&inner, outer), outer->type);
    }
    return rx_build_tuple(b, (rx_nodes){fields, r->captured.count});
}

void rx_branch_back(rx_sweep *sweep, const rx_node *branch, const rx_adjoint *gradient) {
    rx_builder *b = sweep->b;
    reversal r = {sweep->pass, branch, gradient, rx_captured_by(sweep->pass, branch)};
    rx_nodes fields = rx_fields(b, rx_build_if(b, branch->args[0], reverse_branch, &r));
    for (size_t i = 0; i < fields.count; i++)
        rx_accumulate(sweep, r.captured.items[i], rx_node_adjoint(b, fields.items[i]));
}
