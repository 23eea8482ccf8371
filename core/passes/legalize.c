#include "passes/passes.h"
#include "passes/rewrite.h"

/* Operators are defined in terms of simpler ones, a few levels deep. */
#define MOST_ROUNDS 32

static void legalize_node(rx_builder *b, void *changed, rx_node *node) {
    if (node->kind != RX_NODE_OP || !node->op->legalize || rx_call_is_open(node))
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
        rx_rewrite_module(module, diagnostics, legalize_node, &changed);
    }
    rx_remove_unnamed_dead_code(module);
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
