/* Legalizes a module but for its conversions to and from bytes, which the rules then take up. */
#include "passes/passes.h"
#include "passes/quantized/operands.h"
#include "passes/quantized/quantized.h"

static void note_bytes(void *found, rx_node *node) {
    *(bool *)found |=
        node->type && node->type->kind == RX_TYPE_TENSOR && rx_is_byte(node->type->dtype);
}

static void note_bytes_read(void *found, rx_node *node) {
    note_bytes(found, node);
    for (size_t i = 0; i < node->arg_count; i++)
        note_bytes(found, node->args[i]);
}

static bool is_no_conversion(void *argument, const rx_node *call) {
    (void)argument;
    rx_scaled ignored;
    return !rx_read_quantize(call, &ignored) && !rx_read_dequantize(call, &ignored);
}

bool rx_keep_bytes(rx_module *module, rx_diagnostics *diagnostics) {
    bool has_bytes = false;
    rx_walk_module(module, note_bytes_read, &has_bytes);
    if (!has_bytes)
        return false;
    for (size_t i = 0; i < module->functions.count; i++)
        rx_legalize_function(module, module->functions.items[i], diagnostics, is_no_conversion,
                             NULL);
    rx_remove_dead_code(module);
    rx_apply_rules(module, diagnostics,
                   (rx_rules *[]){&rx_byte_product_rules, &rx_byte_element_rules, NULL});
    rx_remove_dead_code(module);
    return true;
}
