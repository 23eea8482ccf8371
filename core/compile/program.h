/* Compiling a function to a plan. */
#ifndef RX_COMPILE_PROGRAM_H
#define RX_COMPILE_PROGRAM_H

#include "ir/module.h"
#include "kernels/linear.h"
#include "runtime/plan.h"

/* A constant, or a call whose weights were packed. */
typedef struct rx_weighted {
    const rx_node *node;
    rx_value *constant;
    bool is_read; /* of a constant: some step needs its elements */
    rx_packed *packed;
} rx_weighted;

/* A plan, and what the compiler knows of it. */
typedef struct rx_program {
    rx_plan plan; /* first, so that a machine's plan leads back here */
    RX_VECTOR(const rx_node *) sites;
    rx_arena *weights; /* holds the elements of what is folded, aligned and packed */
    size_t weight_bytes;
    RX_VECTOR(rx_weighted *) weighted;
    const struct rx_lineage *lineage;
} rx_program;

typedef enum rx_optimization {
    RX_OPTIMIZE,
    RX_UNOPTIMIZED, /* only legalizes: every primitive runs by itself */
} rx_optimization;

/* Compiles `entry` and what it calls, in the module's arena. The module must have no errors, and
 * afterwards only its functions' `bindings`, parameters and types still describe it. Throws. */
rx_program *rx_compile(rx_module *module, const rx_function *entry, rx_optimization optimization,
                       rx_cpu *cpu, rx_diagnostics *diagnostics);

/* Its last step: plans a legalized module without aliases, into a program that has its `weights`.
 */
void rx_lower(rx_program *program, rx_module *module, const rx_function *entry, rx_cpu *cpu,
              rx_diagnostics *diagnostics);

#endif
