#include "formats/json/naming.h"

#include "ir/constant.h"

/* Deeper nesting is hard to read. */
#define DEEPEST_NESTING 3

typedef struct rx_usage {
    size_t uses;
    size_t span;  /* the run of nodes, between effects and blocks, that it is in */
    bool distant; /* a use is in another span, so it cannot move there */
    int depth;
} rx_usage;

rx_naming rx_naming_for(rx_arena *arena, const rx_module *module) {
    return (rx_naming){.arena = arena,
                       .names = RX_NEW_ARRAY(arena, const char *, module->node_count),
                       .usages = RX_NEW_ARRAY(arena, rx_usage, module->node_count)};
}

static bool take(rx_naming *naming, const char *name) {
    if (rx_table_get(&naming->taken, name))
        return false;
    rx_table_set(&naming->taken, naming->arena, name, name);
    return true;
}

/* No symbol can have such a name, which matters because a prim's name is a symbol too. */
const char *rx_spare_name(rx_naming *naming) {
    const char *name;
    do
        name = rx_format(naming->arena, "%%%zu", naming->next_number++);
    while (!take(naming, name));
    return name;
}

static void keep_own_name(rx_naming *naming, const rx_node *node) {
    if (node->name && take(naming, node->name))
        naming->names[node->id] = node->name;
}

static void count_use(rx_naming *naming, const rx_node *node, size_t span) {
    if (!node)
        return;
    rx_usage *usage = &naming->usages[node->id];
    usage->uses++;
    usage->distant |= usage->span != span;
}

static bool is_statement(const rx_node *node) {
    return node->kind == RX_NODE_CHECK || node->kind == RX_NODE_OBSERVE;
}

static void survey(rx_naming *naming, const rx_block *block, size_t *span) {
    ++*span;
    for (size_t i = 0; i < block->params.count; i++)
        keep_own_name(naming, block->params.items[i]);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (is_statement(node))
            continue;
        for (size_t arg = 0; arg < node->arg_count; arg++)
            count_use(naming, node->args[arg], *span);
        for (size_t inner = 0; inner < rx_block_count(node); inner++)
            survey(naming, node->blocks[inner], span);
        keep_own_name(naming, node);
        naming->usages[node->id].span = *span;
        *span += rx_block_count(node) > 0 || rx_has_effect(node);
    }
    count_use(naming, block->result, *span);
    ++*span;
}

/* Whether it can be written out at each use. A string may be of any length. */
static bool is_short_literal(const rx_node *node) {
    if (node->kind == RX_NODE_CONST)
        return rx_tensor_count(node->tensor) <= RX_SMALL_CONSTANT;
    return rx_has_literal_kind(node) && node->kind != RX_NODE_STRING;
}

static bool can_nest(rx_naming *naming, const rx_node *node) {
    rx_usage *usage = &naming->usages[node->id];
    if (node->define_count > 0 || rx_block_count(node) > 0 || node->kind == RX_NODE_MATCH_CAST)
        return false;
    if (is_short_literal(node))
        return true;
    usage->depth = 1;
    for (size_t i = 0; i < node->arg_count; i++) {
        const rx_node *arg = node->args[i];
        if (arg && !naming->names[arg->id] && naming->usages[arg->id].depth >= usage->depth)
            usage->depth = naming->usages[arg->id].depth + 1;
    }
    return usage->uses == 1 && !usage->distant && usage->depth <= DEEPEST_NESTING;
}

/* The name of a loop's parameter is an alias at the start of its body. */
static void name_params_after_aliases(rx_naming *naming, const rx_block *block) {
    for (size_t i = 0; i < block->nodes.count && block->nodes.items[i]->kind == RX_NODE_ALIAS;
         i++) {
        const rx_node *alias = block->nodes.items[i], *target = alias->args[0];
        if (target->kind == RX_NODE_PARAM && !naming->names[target->id])
            naming->names[target->id] = naming->names[alias->id];
    }
}

static void name_the_rest(rx_naming *naming, const rx_block *block) {
    name_params_after_aliases(naming, block);
    for (size_t i = 0; i < block->params.count; i++)
        if (!naming->names[block->params.items[i]->id])
            naming->names[block->params.items[i]->id] = rx_spare_name(naming);
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        if (!naming->names[node->id] && !is_statement(node) && !can_nest(naming, node))
            naming->names[node->id] = rx_spare_name(naming);
        for (size_t inner = 0; inner < rx_block_count(node); inner++)
            name_the_rest(naming, node->blocks[inner]);
    }
}

void rx_name_function(rx_naming *naming, const rx_function *function) {
    naming->taken = (rx_table){0};
    naming->next_number = 0;
    size_t span = 0;
    survey(naming, &function->body, &span);
    name_the_rest(naming, &function->body);
}
