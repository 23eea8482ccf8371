/* The builder's lower level, for the IR itself and for passes: blocks, scopes and raw nodes. */
#ifndef RX_IR_SCOPE_H
#define RX_IR_SCOPE_H

#include "ir/builder.h"

typedef struct rx_scope {
    struct rx_scope *outer;
    const rx_block *block;
    int depth;
    int builds;     /* how often the loops around it have had it built so far */
    rx_table names; /* to the dimension that each stands for */
    rx_table known; /* the symbols that are bound and the conditions that are checked, by address */
} rx_scope;

/* Continues in `block`, in a new scope inside the present one. To leave it, restore a copy of the
 * builder. */
void rx_enter_block(rx_builder *b, rx_block *block);

/* Whether a symbol is bound, or a condition checked, in `scope` or around it. */
bool rx_scope_knows(const rx_scope *scope, const rx_dim *dim);
void rx_scope_learn(rx_builder *b, const rx_dim *dim);
/* Fails if a dimension, or one in a pattern, has a symbol that is not bound. */
void rx_check_bound(rx_builder *b, const rx_dim *dim);
/* The same, in other words: `fault` follows the symbol's name. */
void rx_check_bound_saying(rx_builder *b, const rx_dim *dim, const char *fault, const char *hint);
void rx_check_type_bound(rx_builder *b, const rx_type *pattern);
/* A pattern without the dimensions that have no meaning in `scope`. */
const rx_type *rx_type_seen_from(rx_arena *arena, const rx_type *type, const rx_scope *scope);

/* A node at the builder's origin that is in no block yet. */
rx_node *rx_start_node(rx_builder *b, rx_node_kind kind, rx_nodes args);
/* Gives `node` the type `pattern`, with a fresh symbol wherever that is open. The node then defines
 * every symbol that stands alone in it and was not bound. */
void rx_complete_type(rx_builder *b, rx_node *node, const rx_type *pattern);
/* Puts a finished node at the end of the block, and learns what it defines or checks. */
rx_node *rx_append(rx_builder *b, rx_node *node);
/* rx_complete_type, then rx_append. */
rx_node *rx_finish_node(rx_builder *b, rx_node *node, const rx_type *pattern);

/* Fails in a pure function. `what` is the thing that is impure. */
void rx_check_may_have_effects(rx_builder *b, const char *what);

#endif
