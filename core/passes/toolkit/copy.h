/* Building nodes again elsewhere: in another function, in place of a call, or to compute them a
 * second time. Each is inferred anew, and the symbols that it defines get new ones. */
#ifndef RX_PASSES_TOOLKIT_COPY_H
#define RX_PASSES_TOOLKIT_COPY_H

#include "ir/builder.h"

/* A node or a symbol that has not been copied stands for itself. */
typedef struct rx_copier {
    rx_builder *b;
    bool keeps_names;
    /* Expands calls, except those of a function that branches, loops or names its gradient. */
    bool inlines;
    /* The original runs too, so this leaves out `print` and `assert_op`, and fails on any other
     * effect. */
    bool repeats;
    int depth;
    int open_blocks; /* the branches and loops around the node being copied, or around a failure */
    rx_table nodes, symbols;
} rx_copier;

/* A builder for a new function, named as `like` is, that is no part of the module. Its reports go
 * to diagnostics of its own. */
rx_builder rx_builder_aside(rx_module *module, const rx_function *like);

rx_node *rx_copy_of(const rx_copier *copier, const rx_node *original);
void rx_set_copy(rx_copier *copier, const rx_node *original, rx_node *copy);

/* Gives the builder's function the parameters of `original`. */
void rx_copy_params(rx_copier *copier, const rx_function *original);
/* Lets `values` stand for the parameters of a block. */
void rx_bind_params(rx_copier *copier, const rx_block *block, rx_nodes values);
/* Reports a failure at the original, and gives up. */
void rx_copy_node(rx_copier *copier, const rx_node *original);
/* Copies the nodes, and returns the copy of the result. */
rx_node *rx_copy_block(rx_copier *copier, const rx_block *block);

#endif
