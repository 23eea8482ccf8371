#include "passes/passes.h"
#include "passes/toolkit/rewrite.h"

/* Operators are defined in terms of simpler ones, a few levels deep. */
#define MOST_ROUNDS 32

static void legalize_node(rx_builder *b, void *changed, rx_node *node) {
    if (!node->op->legalize || rx_call_is_open(node))
        return;
    b->call = node;
    rx_node *replacement = node->op->legalize(b, node);
    b->call = NULL;
    if (replacement) {
        rx_replace_node(b, node, replacement);
        *(bool *)changed = true;
    }
}

void rx_legalize(rx_module *module, rx_diagnostics *diagnostics, int rounds) {
    bool changed = true;
    for (int round = 0; changed && (rounds <= 0 || round < rounds); round++) {
        RX_ASSERT(round < MOST_ROUNDS);
        changed = false;
        rx_rewrite_calls(module, diagnostics, legalize_node, &changed);
    }
    rx_remove_unnamed_dead_code(module);
}

typedef struct selection {
    rx_wants_call *wanted;
    void *argument;
    bool changed;
} selection;

static void legalize_if_wanted(rx_builder *b, void *argument, rx_node *node) {
    selection *chosen = argument;
    if (node->kind == RX_NODE_OP && chosen->wanted(chosen->argument, node))
        legalize_node(b, &chosen->changed, node);
}

void rx_legalize_function(rx_module *module, rx_function *function, rx_diagnostics *diagnostics,
                          rx_wants_call *wanted, void *argument) {
    selection chosen = {wanted, argument, true};
    for (int round = 0; chosen.changed; round++) {
        RX_ASSERT(round < MOST_ROUNDS);
        chosen.changed = false;
        rx_rewrite_function(module, function, diagnostics, legalize_if_wanted, &chosen);
    }
}

/* The nodes that depend on a parameter or an effect. */
typedef struct variables {
    rx_arena *arena;
    rx_table nodes;
} variables;

static void note_if_variable(void *argument, rx_node *node) {
    variables *found = argument;
    bool varies = rx_block_count(node) > 0 || node->kind == RX_NODE_CALL || rx_has_effect(node);
    for (size_t i = 0; !varies && i < node->arg_count; i++)
        varies = node->args[i]->kind == RX_NODE_PARAM ||
                 rx_table_get_address(&found->nodes, node->args[i]);
    if (varies)
        rx_table_set_address(&found->nodes, found->arena, node, node);
}

static bool is_of_constants(void *argument, const rx_node *call) {
    const variables *found = argument;
    return !rx_table_get_address(&found->nodes, call);
}

void rx_legalize_constant_calls(rx_module *module, rx_diagnostics *diagnostics) {
    variables found = {module->arena};
    rx_walk_module(module, note_if_variable, &found);
    for (size_t i = 0; i < module->functions.count; i++)
        rx_legalize_function(module, module->functions.items[i], diagnostics, is_of_constants,
                             &found);
}

static void report_call(void *diagnostics, rx_node *node) {
    if (node->kind != RX_NODE_OP || rx_op_is_primitive(node->op) || !node->op->legalize)
        return;
    rx_diagnostic *warning = rx_report(
        diagnostics, node->origin, NULL, RX_CODE_NOT_LEGALIZED,
        "%s stays as it is until a run knows the ranks and dtypes around it", node->op->name);
    warning->severity = RX_WARNING;
    rx_hint(diagnostics, warning, "state them with `shapes` or a match_cast");
}

void rx_report_unlegalized(const rx_module *module, rx_diagnostics *diagnostics) {
    rx_walk_module(module, report_call, diagnostics);
}
