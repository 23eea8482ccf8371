/* Replaces what exporters spell out by the one operator that it means. */
#include "passes/optimizing/recognize.h"

#include "passes/passes.h"

static const rx_rule elementwise[] = {
    {"power(x, 2)", .guard = rx_gives_floats, .becomes = "x * x"},
    {"power(x, 3)", .guard = rx_gives_floats, .becomes = "x * x * x"},
    {"regrouped(x * 0.5 * (1 + erf(x / sqrt(2))))", .becomes = "gelu(x)"},
    {"regrouped(x * 0.5 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * power(x, 3)))))",
     .becomes = "gelu_tanh(x)"},
    {"regrouped(x * sigmoid(x))", .becomes = "silu(x)"},
};

static rx_rules elementwise_rules = RX_RULES(elementwise);

void rx_recognize_patterns(rx_module *module, rx_diagnostics *diagnostics) {
    rx_rules *tables[] = {&elementwise_rules, &rx_normalization_rules, &rx_attention_rules,
                          &rx_padding_rules, NULL};
    rx_remove_dead_code(module);
    rx_apply_rules(module, diagnostics, tables);
}
