/* The pipeline from an inferred module to a plan. */
#include "passes/passes.h"
#include "runtime/plan.h"

rx_program *rx_compile(rx_module *module, const rx_function *entry, rx_optimization optimization,
                       rx_cpu *cpu, rx_diagnostics *diagnostics) {
    rx_legalize(module, diagnostics, 0);
    rx_remove_dead_code(module);
    if (optimization == RX_OPTIMIZE) {
        rx_fold_constants(module, diagnostics, cpu);
        rx_recognize_patterns(module, diagnostics);
        rx_fuse_epilogues(module, diagnostics);
        rx_remove_dead_code(module);
        rx_fold_constants(module, diagnostics, cpu);
        rx_fuse_maps(module, diagnostics);
    }
    rx_verify(module);
    return rx_plan(module, entry, cpu, diagnostics);
}
