#include "passes/passes.h"

typedef struct verifier {
    bool *visible; /* by node id */
    size_t *bound; /* by symbol: how many visible nodes define it */
} verifier;

static void verify_dim(const verifier *v, const rx_dim *dim) {
    RX_ASSERT(dim);
    RX_ASSERT(dim->kind != RX_DIM_SYMBOL || v->bound[dim->value] > 0);
    for (size_t i = 0; i < dim->count; i++)
        verify_dim(v, dim->operands[i]);
}

static void verify_type(const verifier *v, const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        verify_type(v, type->fields[i]);
    for (int axis = 0; axis < type->rank; axis++)
        verify_dim(v, type->shape[axis]);
    if (type->kind == RX_TYPE_PRIM && type->values)
        verify_dim(v, type->values[0]);
}

static void set_visible(const verifier *v, const rx_node *node, bool visible) {
    RX_ASSERT(v->visible[node->id] != visible);
    v->visible[node->id] = visible;
    for (size_t i = 0; i < node->define_count; i++)
        v->bound[node->defines[i]->value] += visible ? 1 : (size_t)-1;
}

static void verify_block(const verifier *v, const rx_block *block) {
    for (size_t i = 0; i < block->params.count; i++)
        set_visible(v, block->params.items[i], true);
    for (size_t i = 0; i < block->params.count; i++)
        verify_type(v, block->params.items[i]->type);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        for (size_t k = 0; k < node->arg_count; k++)
            RX_ASSERT(v->visible[node->args[k]->id]);
        for (size_t k = 0; k < rx_block_count(node); k++)
            verify_block(v, node->blocks[k]);
        set_visible(v, node, true);
        verify_type(v, node->type);
        if (node->kind == RX_NODE_CHECK)
            verify_dim(v, node->check.condition);
    }
    RX_ASSERT(block->result && v->visible[block->result->id]);
    for (size_t i = 0; i < block->params.count; i++)
        set_visible(v, block->params.items[i], false);
    for (size_t i = 0; i < block->nodes.count; i++)
        set_visible(v, block->nodes.items[i], false);
}

void rx_verify(const rx_module *module) {
    verifier v = {RX_NEW_ARRAY(module->arena, bool, module->node_count)};
    v.bound = RX_NEW_ARRAY(module->arena, size_t, module->dims.symbol_count);
    for (size_t i = 0; i < module->functions.count; i++)
        verify_block(&v, &module->functions.items[i]->body);
}
