#include "passes/passes.h"
#include "passes/toolkit/rewrite.h"

static void look_through(void *argument, rx_node *node) {
    (void)argument;
    for (size_t i = 0; i < node->arg_count; i++)
        node->args[i] = rx_resolve(node->args[i]);
    rx_look_through_field(node);
    if (node->kind != RX_NODE_ALIAS)
        return;
    node->original = node->args[0];
    if (!node->original->name && node->original->kind != RX_NODE_PARAM) {
        node->original->name = node->name;
        node->name = NULL;
    }
}

static void mark_needed(const rx_block *block, bool *needed) {
    if (block->result)
        needed[block->result->id] = true;
    for (size_t i = block->nodes.count; i-- > 0;) {
        const rx_node *node = block->nodes.items[i];
        needed[node->id] = needed[node->id] || rx_has_effect(node);
        for (size_t k = 0; needed[node->id] && k < rx_block_count(node); k++)
            mark_needed(node->blocks[k], needed);
        for (size_t k = 0; needed[node->id] && k < node->arg_count; k++)
            needed[node->args[k]->id] = true;
    }
}

const bool *rx_needed_nodes(const rx_module *module) {
    bool *needed = RX_NEW_ARRAY(module->arena, bool, module->node_count);
    for (size_t i = 0; i < module->functions.count; i++)
        mark_needed(&module->functions.items[i]->body, needed);
    return needed;
}

static void sweep(rx_block *block, bool *used, bool keep_named) {
    if (!block->result)
        return;
    block->result = rx_resolve(block->result);
    used[block->result->id] = true;
    for (size_t i = block->nodes.count; i-- > 0;) {
        const rx_node *node = block->nodes.items[i];
        used[node->id] = used[node->id] || (keep_named && node->name) || rx_has_effect(node);
        if (!used[node->id])
            continue;
        for (size_t k = 0; k < rx_block_count(node); k++)
            sweep(node->blocks[k], used, keep_named);
        for (size_t k = 0; k < node->arg_count; k++)
            used[node->args[k]->id] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < block->nodes.count; i++)
        if (used[block->nodes.items[i]->id])
            block->nodes.items[kept++] = block->nodes.items[i];
    block->nodes.count = kept;
}

static void remove_dead_code(rx_module *module, size_t first, bool keep_named) {
    bool *used = RX_NEW_ARRAY(module->arena, bool, module->node_count);
    for (size_t i = first; i < module->functions.count; i++) {
        rx_block *body = &module->functions.items[i]->body;
        rx_walk_block(body, look_through, NULL);
        sweep(body, used, keep_named);
    }
}

void rx_remove_dead_code_from(rx_module *module, size_t first) {
    remove_dead_code(module, first, false);
}

void rx_remove_dead_code(rx_module *module) {
    remove_dead_code(module, 0, false);
}

void rx_remove_unnamed_dead_code(rx_module *module) {
    remove_dead_code(module, 0, true);
}
