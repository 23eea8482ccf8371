#include "ir/module.h"

#include <string.h>

#include "ir/op.h"

rx_module *rx_module_new(rx_arena *arena) {
    rx_module *module = RX_NEW(arena, rx_module);
    module->arena = module->dims.arena = arena;
    return module;
}

rx_function *rx_find_function(const rx_module *module, const char *name) {
    return rx_table_get(&module->functions_by_name, name);
}

rx_function *rx_add_function(rx_module *module, const char *name, bool pure,
                             const rx_origin *origin) {
    rx_function *function = RX_NEW(module->arena, rx_function);
    function->name = rx_string_copy(module->arena, name, strlen(name));
    function->pure = pure;
    function->origin = origin;
    RX_PUSH(module->arena, &module->functions, function);
    rx_table_set(&module->functions_by_name, module->arena, function->name, function);
    return function;
}

rx_node *rx_new_node(rx_module *module, rx_node_kind kind, const rx_origin *origin,
                     rx_node *const *args, size_t arg_count) {
    if (module->node_count == RX_MAX_NODES)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the module passes the limit of %d nodes", RX_MAX_NODES);
    rx_node *node = RX_NEW(module->arena, rx_node);
    node->kind = kind;
    node->type = rx_object_type();
    node->origin = origin;
    node->id = module->node_count++;
    node->args = RX_COPY_ARRAY(module->arena, rx_node *, args, arg_count);
    node->arg_count = arg_count;
    return node;
}

rx_node *rx_resolve(const rx_node *node) {
    while (node->kind == RX_NODE_ALIAS)
        node = node->original;
    return (rx_node *)node;
}

size_t rx_block_count(const rx_node *node) {
    return node->kind == RX_NODE_IF ? 2 : node->kind == RX_NODE_LOOP;
}

static bool block_has_effect(const rx_block *block) {
    for (size_t i = 0; i < block->nodes.count; i++)
        if (rx_has_effect(block->nodes.items[i]))
            return true;
    return false;
}

bool rx_has_effect(const rx_node *node) {
    switch (node->kind) {
    case RX_NODE_CHECK:
    case RX_NODE_OBSERVE:
    case RX_NODE_MATCH_CAST:
        return true;
    case RX_NODE_OP:
        return node->define_count > 0 || (node->op->flags & RX_OP_IMPURE);
    case RX_NODE_CALL:
        return node->define_count > 0 || !node->args[0]->type->pure;
    default:
        break;
    }
    for (size_t i = 0; i < rx_block_count(node); i++)
        if (block_has_effect(node->blocks[i]))
            return true;
    return node->define_count > 0;
}

void rx_walk_block(const rx_block *block, rx_visit_node *visit, void *argument) {
    for (size_t i = 0; i < block->nodes.count; i++) {
        rx_node *node = block->nodes.items[i];
        for (size_t k = 0; k < rx_block_count(node); k++)
            rx_walk_block(node->blocks[k], visit, argument);
        visit(argument, node);
    }
}

void rx_walk_module(const rx_module *module, rx_visit_node *visit, void *argument) {
    for (size_t i = 0; i < module->functions.count; i++)
        rx_walk_block(&module->functions.items[i]->body, visit, argument);
}
