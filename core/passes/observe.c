#include "passes/passes.h"

typedef struct observation {
    rx_module *module;
    const char *prefix; /* the function's name, or NULL in the entry function */
    rx_wants_binding *wanted;
    void *argument;
} observation;

static void observe_block(const observation *work, rx_block *block) {
    rx_arena *arena = work->module->arena;
    rx_node_list nodes = {0};
    for (size_t i = 0; i < block->nodes.count; i++) {
        rx_node *node = block->nodes.items[i];
        for (size_t k = 0; k < rx_block_count(node); k++)
            observe_block(work, node->blocks[k]);
        RX_PUSH(arena, &nodes, node);
        if (!node->name)
            continue;
        const char *name =
            work->prefix ? rx_format(arena, "%s.%s", work->prefix, node->name) : node->name;
        if (work->wanted(work->argument, name)) {
            rx_node *observer = rx_new_node(work->module, RX_NODE_OBSERVE, node->origin, &node, 1);
            observer->string = name;
            RX_PUSH(arena, &nodes, observer);
        }
    }
    block->nodes = nodes;
}

void rx_observe_bindings(rx_module *module, const rx_function *entry, rx_wants_binding *wanted,
                         void *argument) {
    for (size_t i = 0; i < module->functions.count; i++) {
        rx_function *function = module->functions.items[i];
        observation work = {module, function == entry ? NULL : function->name, wanted, argument};
        observe_block(&work, &function->body);
    }
}
