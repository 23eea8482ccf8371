/* The passes. Each changes a module without errors in place, and throws if it cannot. */
#ifndef RX_PASSES_PASSES_H
#define RX_PASSES_PASSES_H

#include "ir/builder.h"
#include "kernels/cpu/cpu.h"

/* Rewrites calls until only primitives remain, or for `rounds` rounds if that is above 0. A call
 * whose ranks or dtypes are unknown stays as it is; a run legalizes it once they are known. */
void rx_legalize(rx_module *module, rx_diagnostics *diagnostics, int rounds);
/* Legalizes only the calls that depend on nothing but constants, so that they can be folded. */
void rx_legalize_constant_calls(rx_module *module, rx_diagnostics *diagnostics);
/* Warns of each call that is not of a primitive. */
void rx_report_unlegalized(const rx_module *module, rx_diagnostics *diagnostics);

/* Holds the 16-bit floats that a legalized module computes in float32, up to the casts and the
 * results that round them. The module must have no dead code, and can afterwards only be run. */
void rx_widen_halves(rx_module *module, const rx_function *entry, rx_diagnostics *diagnostics);
/* Whether a constant in place of `call` would be a 16-bit float that a run does not round there. */
bool rx_would_round_early(const rx_node *call);

/* Replaces primitive calls on constants by their results, with the executor's own kernels. The
 * elements of the results go to `weights`. */
void rx_fold_constants(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                       rx_cpu *cpu);
/* Makes each call that its block repeats only once. */
void rx_merge_repeats(rx_module *module);
/* Merges elementwise maps. */
void rx_fuse_maps(rx_module *module, rx_diagnostics *diagnostics);
/* Looks through aliases and fields of tuples, and removes what is unused and has no effect. */
void rx_remove_dead_code(rx_module *module);
/* Replaces the layer norms, activations and attention that exporters spell out. */
void rx_recognize_patterns(rx_module *module, rx_diagnostics *diagnostics);
/* Moves bias, residual and activation into matrix products and convolutions. The calls that it
 * makes are internal, so the module can afterwards only be run. */
void rx_fuse_epilogues(rx_module *module, rx_diagnostics *diagnostics);
/* Takes the widening of 16-bit keys and values out from before attention, which reads them as they
 * are. The module can afterwards only be run. */
void rx_attend_to_halves(rx_module *module, rx_diagnostics *diagnostics);
/* Moves pointwise convolutions into the depthwise ones after them. For the tuned kernels alone, and
 * the last pass: the module must have no dead code. */
void rx_fuse_expansions(rx_module *module, rx_diagnostics *diagnostics);

/* Whether a value of this type holds floats. */
bool rx_has_gradient(const rx_type *type);
/* Adds NAME_adjoint, which returns the scalar that `function` does and its gradients for `wrt`:
 * parameters, or constants of its outermost block. */
void rx_add_adjoint(rx_module *module, const rx_function *function, rx_nodes wrt,
                    rx_diagnostics *diagnostics);

/* Turns functions on sharded tensors into what each rank runs, with collectives. In the signature
 * of `entry`, a dtensor becomes the rank's part, and a tensor stays whole. */
void rx_shard(rx_module *module, rx_function *entry, rx_diagnostics *diagnostics);

/* `kernel` and `out` may be NULL: the weight then stays as it is, and the result follows the data.
 */
typedef struct rx_wanted_layouts {
    const char *data, *kernel, *out;
} rx_wanted_layouts;

/* `wanted` maps the names of operators, whose schemas have those layouts, to rx_wanted_layouts. */
void rx_convert_layouts(rx_module *module, const rx_table *wanted, rx_diagnostics *diagnostics);

/* Makes a run show the bindings for which `wanted` is true to its observer. Run it before any other
 * pass. The names that it is asked about and shows are `function.binding` outside `entry`. */
typedef bool rx_wants_binding(void *argument, const char *name);
void rx_observe_bindings(rx_module *module, const rx_function *entry, rx_wants_binding *wanted,
                         void *argument);

/* Throws if `node` would compute in a narrow dtype. */
void rx_refuse_narrow_arithmetic(const rx_node *node, rx_diagnostics *diagnostics);

/* Throws an internal error unless every node and symbol is defined before it is used. */
void rx_verify(const rx_module *module);

#endif
