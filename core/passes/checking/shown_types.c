/* Struct info as short as the assumptions allow, for people to read. */
#include "passes/checking/requirements.h"
#include "passes/toolkit/copy.h"

/* A dimension that stays longer than this is shown as it is in a run that meets the requirements.
 */
#define READABLE_DIM 24

static const rx_dim *shortened(void *judgement, const rx_dim *dim) {
    rx_judgement *j = judgement;
    if (!rx_is_of_params(j, dim))
        return dim;
    const rx_dim *assumed = rx_shorten(&j->under_premises, dim);
    bool leans = assumed->size > READABLE_DIM && j->has_suggestion && j->requires.count > 0;
    return leans ? rx_shorten(&j->under_facts, assumed) : assumed;
}

static bool has_compound_dim(const rx_type *type) {
    bool found = false;
    for (size_t i = 0; !found && type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        found = has_compound_dim(type->fields[i]);
    for (int axis = 0; !found && axis < type->rank; axis++)
        found = type->shape[axis] && type->shape[axis]->count > 0;
    for (size_t i = 0, count = rx_value_count(type); !found && i < count; i++)
        found = type->values[i]->count > 0;
    return found;
}

static const rx_type *shortened_type(rx_judgement *j, const rx_type *type) {
    return type && has_compound_dim(type) ? rx_type_map_dims(j->arena, type, shortened, j) : type;
}

static bool is_in_params_alone(const rx_judgement *j, const rx_type *type) {
    bool all = true;
    for (size_t i = 0; all && type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        all = is_in_params_alone(j, type->fields[i]);
    for (int axis = 0; all && axis < type->rank; axis++)
        all = type->shape[axis] && rx_is_of_params(j, type->shape[axis]);
    for (size_t i = 0; all && i < rx_value_count(type); i++)
        all = rx_is_of_params(j, type->values[i]);
    return all;
}

/* Any other symbol is the copy's own, and would mean nothing to the reader. */
static const rx_type *type_in_only_case(const rx_judgement *j, const rx_node *node) {
    const rx_type *type = j->only_case ? rx_copy_of(j->only_case, node)->type : node->type;
    return rx_type_is_closed(type) && is_in_params_alone(j, type) ? type : node->type;
}

typedef struct named_nodes {
    rx_arena *arena;
    rx_table by_key;
} named_nodes;

/* A binding has no node, but it has the name and the very type of one. */
static const char *key_of(rx_arena *arena, const char *name, const rx_type *type) {
    return rx_format(arena, "%p %s", (const void *)type, name);
}

static void note_named_node(void *argument, rx_node *node) {
    named_nodes *named = argument;
    if (node->name)
        rx_table_set(&named->by_key, named->arena, key_of(named->arena, node->name, node->type),
                     node);
}

void rx_take_types_of_case(const rx_judgement *j, rx_function *function) {
    named_nodes named = {j->arena};
    if (j->only_case)
        rx_walk_block(&function->body, note_named_node, &named);
    for (size_t i = 0; j->only_case && i < function->bindings.count; i++) {
        rx_binding *binding = &function->bindings.items[i];
        const rx_node *node =
            rx_table_get(&named.by_key, key_of(j->arena, binding->name, binding->type));
        binding->type = node ? type_in_only_case(j, node) : binding->type;
    }
}

static void shorten_node(void *judgement, rx_node *node) {
    /* A pattern binds its symbols as it is written, and a literal has its value in its type: with a
     * shorter one, the printed program would give other results outside the assumptions. */
    bool is_literal = node->kind == RX_NODE_SHAPE || node->kind == RX_NODE_PRIM;
    if (node->define_count == 0 && node->kind != RX_NODE_PARAM && !is_literal)
        node->type = shortened_type(judgement, type_in_only_case(judgement, node));
}

void rx_shorten_shown_types(rx_judgement *judgement, rx_function *function) {
    rx_walk_block(&function->body, shorten_node, judgement);
    for (size_t i = 0; i < function->bindings.count; i++)
        function->bindings.items[i].type =
            shortened_type(judgement, function->bindings.items[i].type);
}
