/* Lets attention read keys and values that are stored in 16 bits. A language model's whole cache
 * would otherwise be widened for each token. */
#include "passes/passes.h"
#include "passes/toolkit/maps.h"
#include "runtime/primitives.h"

static void read_halves(rx_builder *b, void *argument, rx_node *call) {
    (void)b;
    (void)argument;
    if (call->op->primitive != &rx_primitive_attention || rx_call_is_open(call))
        return;
    for (size_t i = RX_ATTENTION_KEY; i <= RX_ATTENTION_VALUE; i++)
        call->args[i] = rx_as_stored(call->args[i]);
}

void rx_attend_to_halves(rx_module *module, rx_diagnostics *diagnostics) {
    rx_rewrite_calls(module, diagnostics, read_halves, NULL);
}
