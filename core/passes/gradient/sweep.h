/* Reverse-mode differentiation of a run of nodes that has been inlined and legalized. */
#ifndef RX_PASSES_GRADIENT_SWEEP_H
#define RX_PASSES_GRADIENT_SWEEP_H

#include "passes/passes.h"
#include "passes/toolkit/copy.h"

/* The gradient of a value. NULL stands for zeros, in `fields` too. Immutable. */
typedef struct rx_adjoint {
    rx_node *tensor;
    const struct rx_adjoint **fields; /* of a tuple */
} rx_adjoint;

/* As a node, a gradient has tensors for the float tensors and prims of its value, and null for the
 * other parts. */
const rx_type *rx_gradient_type(rx_arena *arena, const rx_type *type);
rx_node *rx_adjoint_node(rx_builder *b, const rx_adjoint *adjoint, const rx_type *type);
/* `node` may be NULL. */
const rx_adjoint *rx_node_adjoint(rx_builder *b, rx_node *node);
/* `sum + term`, for a value of `type`. Only `term` may need a new shape or dtype. */
const rx_adjoint *rx_add_adjoints(rx_builder *b, const rx_adjoint *sum, const rx_adjoint *term,
                                  const rx_type *type);

/* What one run of the pass shares. */
typedef struct rx_differentiation {
    rx_module *module;
    rx_diagnostics *diagnostics;
    rx_table active;    /* the nodes that depend on what is differentiated for */
    rx_table pullbacks; /* from a function that stays a call to the one that gives its gradients */
    RX_VECTOR(const rx_function *) pending; /* those whose pullbacks have no body yet */
} rx_differentiation;

void rx_activate(rx_differentiation *pass, const rx_node *node);
bool rx_is_active(const rx_differentiation *pass, const rx_node *node);
/* A function of the parameters of `function` and the gradient of its result, which gives a tuple
 * of the parameters' gradients. */
rx_function *rx_pullback_of(rx_differentiation *pass, const rx_function *function);

typedef struct rx_sweep {
    rx_differentiation *pass;
    rx_builder *b;
    rx_table adjoints;
    rx_table transient;  /* the nodes between checkpoint markers */
    rx_table recomputed; /* from those to their second computation */
} rx_sweep;

/* Takes the gradient of `result` back through the nodes of the builder's block from `first` on. */
void rx_sweep_back(rx_sweep *sweep, size_t first, const rx_node *result,
                   const rx_adjoint *gradient);
void rx_accumulate(rx_sweep *sweep, const rx_node *node, const rx_adjoint *term);
const rx_adjoint *rx_adjoint_of(const rx_sweep *sweep, const rx_node *node);

/* The external function that was registered as the gradient of an operator's call, or NULL. */
const char *rx_registered_gradient_of(const rx_node *call);
rx_gradient_hook rx_registered_gradient;

/* The active nodes outside a branch or a loop that its blocks use. */
rx_nodes rx_captured_by(const rx_differentiation *pass, const rx_node *node);
/* Computes a block again, and takes `gradient` back through it. */
rx_sweep rx_block_back(rx_differentiation *pass, rx_copier *copier, const rx_block *block,
                       const rx_adjoint *gradient);
void rx_branch_back(rx_sweep *sweep, const rx_node *branch, const rx_adjoint *gradient);
void rx_loop_back(rx_sweep *sweep, const rx_node *loop, const rx_adjoint *gradient);

#endif
