/* The pipeline from an inferred module to a plan. */
#include "compile/lineage.h"
#include "compile/program.h"
#include "passes/compact/compact.h"
#include "passes/passes.h"
#include "passes/quantized/quantized.h"

static void free_arena(void *arena) {
    rx_arena_free(arena);
}

typedef struct constants {
    rx_arena *arena;
    rx_table by_data;
} constants;

static void note_constant(void *argument, rx_node *node) {
    constants *found = argument;
    if (node->kind == RX_NODE_CONST && node->tensor->data)
        rx_table_set_address(&found->by_data, found->arena, node->tensor->data, node);
}

static bool is_constant_data(void *argument, const void *buffer) {
    const constants *found = argument;
    return rx_table_get_address(&found->by_data, buffer) != NULL;
}

/* Weights get an arena of their own, which rx_move_weights can free before the module's. It takes
 * over those that a reader had to decode. */
static rx_arena *arena_for_weights(rx_module *module) {
    rx_arena *weights = RX_NEW(module->arena, rx_arena);
    weights->uses_slabs = true;
    rx_arena_defer(module->arena, free_arena, weights);
    constants found = {module->arena};
    rx_walk_module(module, note_constant, &found);
    rx_arena_hand_over(module->arena, weights, is_constant_data, &found);
    return weights;
}

static void optimize(rx_module *module, rx_program *program, bool has_bytes, rx_cpu *cpu,
                     rx_diagnostics *diagnostics) {
    program->weights = arena_for_weights(module);
    if (cpu->isa)
        rx_compact_weights(module, program->weights, diagnostics, cpu);
    rx_fold_constants(module, program->weights, diagnostics, cpu);
    program->lineage = rx_record_lineage(module);
    rx_recognize_patterns(module, diagnostics);
    if (has_bytes)
        rx_fuse_byte_endings(module, diagnostics);
    rx_fuse_epilogues(module, diagnostics);
    rx_remove_dead_code(module);
    rx_fold_constants(module, program->weights, diagnostics, cpu);
    rx_merge_repeats(module);
    rx_fuse_maps(module, diagnostics);
    if (!cpu->isa)
        return;
    rx_fuse_expansions(module, diagnostics);
    rx_attend_to_halves(module, diagnostics);
    rx_fuse_compact_weights(module, program->weights, diagnostics, cpu);
}

rx_program *rx_compile(rx_module *module, const rx_function *entry, rx_optimization optimization,
                       rx_cpu *cpu, rx_diagnostics *diagnostics) {
    rx_program *program = RX_NEW(module->arena, rx_program);
    program->weights = module->arena;
    bool has_bytes = optimization == RX_OPTIMIZE && cpu->isa && rx_keep_bytes(module, diagnostics);
    rx_legalize(module, diagnostics, 0);
    rx_remove_dead_code(module);
    rx_widen_halves(module, entry, diagnostics);
    if (optimization == RX_OPTIMIZE)
        optimize(module, program, has_bytes, cpu, diagnostics);
    rx_verify(module);
    rx_lower(program, module, entry, cpu, diagnostics);
    program->weight_bytes = optimization == RX_OPTIMIZE ? program->weights->bytes : 0;
    return program;
}
