/* What the passes share: walking a module with a builder, and knowing who uses what. */
#ifndef RX_PASSES_TOOLKIT_REWRITE_H
#define RX_PASSES_TOOLKIT_REWRITE_H

#include "ir/builder.h"

/* Sees each node in order. What it emits goes before that node, and has the same origin. */
typedef void rx_rewrite_node(rx_builder *b, void *argument, rx_node *node);
/* A visit that fails is reported at its node, and the pass gives up. */
void rx_rewrite_module(rx_module *module, rx_diagnostics *diagnostics, rx_rewrite_node *visit,
                       void *argument);
/* The same, but sees only the calls of operators, and so spares the other nodes a guard. */
void rx_rewrite_calls(rx_module *module, rx_diagnostics *diagnostics, rx_rewrite_node *visit,
                      void *argument);
/* rx_rewrite_module for one function. Returns a builder at its end. */
rx_builder rx_rewrite_function(rx_module *module, rx_function *function,
                               rx_diagnostics *diagnostics, rx_rewrite_node *visit, void *argument);
/* A builder for a pass, after the nodes that a function has. */
rx_builder rx_builder_after(rx_module *module, rx_function *function, rx_diagnostics *diagnostics);

/* Makes a field of a tuple that is spelt out an alias of that field. Leaves any other node alone.
 */
void rx_look_through_field(rx_node *node);
/* Appends a nameless node like `node`, which has no blocks and defines no symbols. */
rx_node *rx_clone_node(rx_builder *b, const rx_node *node, const rx_type *type, rx_nodes args);

/* Legalizes the calls of one function for which `wanted` is true, and what they become likewise. */
typedef bool rx_wants_call(void *argument, const rx_node *call);
void rx_legalize_function(rx_module *module, rx_function *function, rx_diagnostics *diagnostics,
                          rx_wants_call *wanted, void *argument);

/* Makes `node` another name for `replacement`. It keeps its own type, and the symbols that it
 * defines, so the nodes after it see no change. */
void rx_replace_node(rx_builder *b, rx_node *node, rx_node *replacement);

/* rx_remove_dead_code for the functions from number `first` on. */
void rx_remove_dead_code_from(rx_module *module, size_t first);
/* rx_remove_dead_code, but whatever has a name stays. */
void rx_remove_unnamed_dead_code(rx_module *module);

/* By node id: whether a result or an effect depends on it. No run computes the others. */
const bool *rx_needed_nodes(const rx_module *module);

/* A census, which a pass keeps up to date itself where it needs to. */
typedef struct rx_uses {
    size_t node_count;
    size_t *counts;          /* by node id */
    const rx_block **blocks; /* where each node is */
} rx_uses;

rx_uses rx_count_uses(const rx_module *module);
/* Whether `node` is in the builder's block and has one use. A node made since the census has. */
bool rx_is_only_use(const rx_uses *uses, const rx_builder *b, const rx_node *node);
/* Whether a node of the builder's block was counted, with that many uses. */
bool rx_has_uses(const rx_uses *uses, const rx_builder *b, const rx_node *node, size_t count);

#endif
