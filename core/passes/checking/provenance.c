#include "passes/checking/provenance.h"

static rx_provenance greater(rx_provenance a, rx_provenance b) {
    return a > b ? a : b;
}

static rx_provenance of_dims(const rx_dim *const *dims, size_t count) {
    rx_provenance found = RX_FROM_CONSTANTS;
    for (size_t i = 0; i < count; i++) {
        /* A signed symbol is the value of a scalar. */
        if (!rx_dim_is_int(dims[i]))
            found = greater(found,
                            dims[i]->flags & RX_SYMBOL_SIGNED ? RX_FROM_CONTENTS : RX_FROM_SHAPES);
    }
    return found;
}

static rx_provenance of_node(const rx_provenance *known, const rx_node *node) {
    const rx_type *type = node->type;
    if (type->values)
        return of_dims(type->values, rx_value_count(type));
    if (node->kind == RX_NODE_CALL || rx_block_count(node) > 0)
        return RX_FROM_CONTENTS;
    rx_provenance found = of_dims(type->shape, type->rank > 0 ? (size_t)type->rank : 0);
    if (type->kind == RX_TYPE_SHAPE && rx_has_rank(type))
        return found;
    for (size_t i = 0; i < node->arg_count; i++)
        found = greater(found, known[node->args[i]->id]);
    return found;
}

static void trace_turns(rx_provenance *known, const rx_node *loop) {
    const rx_node *limit = loop->args[0];
    const rx_node_list *params = &loop->blocks[0]->params;
    rx_provenance turn = rx_resolve(limit)->kind == RX_NODE_NULL
                             ? RX_FROM_CONTENTS
                             : greater(known[limit->id], RX_FROM_SHAPES);
    for (size_t i = 0; i < params->count; i++)
        known[params->items[i]->id] = i == 0 ? turn : greater(turn, known[loop->args[i + 1]->id]);
}

static void trace_block(rx_provenance *known, const rx_block *block) {
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (node->kind == RX_NODE_LOOP)
            trace_turns(known, node);
        for (size_t k = 0; k < rx_block_count(node); k++)
            trace_block(known, node->blocks[k]);
        if (node->kind != RX_NODE_CHECK)
            known[node->id] = of_node(known, node);
    }
}

const rx_provenance *rx_trace_provenance(const rx_module *module) {
    rx_provenance *known = RX_NEW_ARRAY(module->arena, rx_provenance, module->node_count);
    for (size_t i = 0; i < module->functions.count; i++) {
        const rx_block *body = &module->functions.items[i]->body;
        for (size_t k = 0; k < body->params.count; k++)
            known[body->params.items[k]->id] = RX_FROM_CONTENTS;
        trace_block(known, body);
    }
    return known;
}
