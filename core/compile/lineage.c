#include "compile/lineage.h"

rx_ancestor *rx_ancestor_of(const rx_lineage *lineage, const rx_node *node) {
    return node->origin ? rx_table_get_address(&lineage->by_origin, node->origin) : NULL;
}

static void record_node(void *argument, rx_node *node) {
    rx_lineage *lineage = argument;
    if (node->kind != RX_NODE_OP || !node->origin)
        return;
    rx_ancestor *own = rx_ancestor_of(lineage, node);
    if (!own) {
        own = RX_NEW(lineage->arena, rx_ancestor);
        *own = (rx_ancestor){node->origin, lineage->by_origin.count};
        rx_table_set_address(&lineage->by_origin, lineage->arena, node->origin, own);
    }
    for (size_t i = 0; i < node->arg_count; i++) {
        const rx_node *arg = rx_resolve(node->args[i]);
        rx_ancestor *source = arg->kind == RX_NODE_OP ? rx_ancestor_of(lineage, arg) : NULL;
        if (source && source != own)
            RX_PUSH(lineage->arena, &own->sources, source);
    }
}

const rx_lineage *rx_record_lineage(const rx_module *module) {
    rx_lineage *lineage = RX_NEW(module->arena, rx_lineage);
    lineage->arena = module->arena;
    rx_walk_module(module, record_node, lineage);
    return lineage;
}
