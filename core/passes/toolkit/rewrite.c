#include "passes/toolkit/rewrite.h"

#include "ir/scope.h"

typedef struct rewriter {
    rx_builder b;
    rx_rewrite_node *visit;
    void *argument;
    bool only_calls;
    rx_node *node;
} rewriter;

static void visit_node(void *argument) {
    rewriter *r = argument;
    r->visit(&r->b, r->argument, r->node);
}

static void rewrite_nodes(rewriter *r, rx_block *block) {
    rx_block old = *block;
    block->params.count = 0;
    block->nodes = (rx_node_list){.items = RX_NEW_ARRAY(r->b.arena, rx_node *, old.nodes.count),
                                  .capacity = old.nodes.count};
    for (size_t i = 0; i < old.params.count; i++)
        rx_append(&r->b, old.params.items[i]);
    for (size_t i = 0; i < old.nodes.count; i++) {
        rx_node *node = old.nodes.items[i];
        for (size_t k = 0; k < rx_block_count(node); k++) {
            rx_builder outside = r->b;
            rx_enter_block(&r->b, node->blocks[k]);
            rewrite_nodes(r, node->blocks[k]);
            r->b = outside;
        }
        r->node = node;
        bool is_wanted = !r->only_calls || node->kind == RX_NODE_OP;
        if (is_wanted && !rx_build_attempt(&r->b, node->origin, visit_node, r))
            rx_abandon();
        rx_append(&r->b, node);
    }
}

static rx_builder rewrite_body(rewriter r, rx_function *function) {
    r.b.lowering = true;
    rewrite_nodes(&r, &function->body);
    return r.b;
}

rx_builder rx_rewrite_function(rx_module *module, rx_function *function,
                               rx_diagnostics *diagnostics, rx_rewrite_node *visit,
                               void *argument) {
    rewriter r = {rx_builder_for(module, function, diagnostics), visit, argument};
    return rewrite_body(r, function);
}

void rx_rewrite_module(rx_module *module, rx_diagnostics *diagnostics, rx_rewrite_node *visit,
                       void *argument) {
    for (size_t i = 0; i < module->functions.count; i++)
        rx_rewrite_function(module, module->functions.items[i], diagnostics, visit, argument);
}

void rx_rewrite_calls(rx_module *module, rx_diagnostics *diagnostics, rx_rewrite_node *visit,
                      void *argument) {
    for (size_t i = 0; i < module->functions.count; i++) {
        rx_function *function = module->functions.items[i];
        rx_builder b = rx_builder_for(module, function, diagnostics);
        rewrite_body((rewriter){b, visit, argument, .only_calls = true}, function);
    }
}

static void leave_alone(rx_builder *b, void *argument, rx_node *node) {
    (void)b;
    (void)argument;
    (void)node;
}

rx_builder rx_builder_after(rx_module *module, rx_function *function, rx_diagnostics *diagnostics) {
    return rx_rewrite_function(module, function, diagnostics, leave_alone, NULL);
}

void rx_look_through_field(rx_node *node) {
    const rx_node *tuple = node->kind == RX_NODE_GET ? rx_resolve(node->args[0]) : NULL;
    if (!tuple || tuple->kind != RX_NODE_TUPLE)
        return;
    node->kind = RX_NODE_ALIAS;
    node->args[0] = node->original = rx_resolve(tuple->args[node->index]);
}

rx_node *rx_clone_node(rx_builder *b, const rx_node *node, const rx_type *type, rx_nodes args) {
    rx_node *clone = rx_start_node(b, node->kind, args), fresh = *clone;
    *clone = *node;
    clone->id = fresh.id;
    clone->args = fresh.args;
    clone->name = NULL;
    clone->type = type;
    if (node->kind == RX_NODE_ALIAS)
        clone->original = rx_resolve(args.items[0]);
    return rx_append(b, clone);
}

void rx_replace_node(rx_builder *b, rx_node *node, rx_node *replacement) {
    bool needs_cast = node->define_count > 0 || replacement->type->kind != node->type->kind ||
                      (rx_type_is_closed(node->type) && !rx_type_is_closed(replacement->type));
    node->kind = needs_cast ? RX_NODE_MATCH_CAST : RX_NODE_ALIAS;
    node->args = RX_COPY_ARRAY(b->arena, rx_node *, &replacement, 1);
    node->arg_count = 1;
    node->original = rx_resolve(replacement);
}

static void count_block(rx_uses *uses, const rx_block *block) {
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        uses->blocks[node->id] = block;
        for (size_t k = 0; k < node->arg_count; k++)
            uses->counts[node->args[k]->id]++;
        for (size_t k = 0; k < rx_block_count(node); k++)
            count_block(uses, node->blocks[k]);
    }
    if (block->result)
        uses->counts[block->result->id]++;
}

rx_uses rx_count_uses(const rx_module *module) {
    rx_uses uses = {module->node_count, RX_NEW_ARRAY(module->arena, size_t, module->node_count)};
    uses.blocks = RX_NEW_ARRAY(module->arena, const rx_block *, module->node_count);
    for (size_t i = 0; i < module->functions.count; i++)
        count_block(&uses, &module->functions.items[i]->body);
    return uses;
}

bool rx_has_uses(const rx_uses *uses, const rx_builder *b, const rx_node *node, size_t count) {
    return node->id < uses->node_count && uses->counts[node->id] == count &&
           uses->blocks[node->id] == b->block;
}

bool rx_is_only_use(const rx_uses *uses, const rx_builder *b, const rx_node *node) {
    return node->id >= uses->node_count || rx_has_uses(uses, b, node, 1);
}
