/* Decides which nodes a written module binds to a name, and which it nests in their users. */
#ifndef RX_FORMATS_JSON_NAMING_H
#define RX_FORMATS_JSON_NAMING_H

#include "ir/module.h"

/* A constant with more elements than this is bound once, as base64. */
#define RX_SMALL_CONSTANT 16

/* Indexed by node id. */
typedef struct rx_naming {
    rx_arena *arena;
    const char **names; /* unique in their function; NULL for a node that is nested */
    struct rx_usage *usages;
    rx_table taken;
    size_t next_number;
} rx_naming;

rx_naming rx_naming_for(rx_arena *arena, const rx_module *module);
void rx_name_function(rx_naming *naming, const rx_function *function);
static inline bool rx_needs_binding(const rx_naming *naming, const rx_node *node) {
    const char *name = naming->names[node->id];
    return name && !(node->kind == RX_NODE_ALIAS && naming->names[node->args[0]->id] == name);
}

/* Another name that the function named last does not have. */
const char *rx_spare_name(rx_naming *naming);

#endif
