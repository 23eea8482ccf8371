/* The narrow dtypes are cast, chosen, compared and moved. No kernel does more with them. */
#include "passes/passes.h"
#include "passes/toolkit/maps.h"

static bool is_narrow_arithmetic(rx_scalar_op op, rx_dtype result) {
    return rx_dtype_is_narrow(result) && op != RX_SCALAR_CAST && op != RX_SCALAR_WHERE;
}

static bool only_moves(const rx_node *call) {
    if (call->op->only_copies)
        return call->op->only_copies(call);
    return call->op->flags & (RX_OP_VIEW | RX_OP_MOVES | RX_OP_RUNS_OPEN | RX_OP_KEEPS_BITS);
}

/* The narrow dtype that a primitive would compute in, or RX_DTYPE_UNKNOWN. */
static rx_dtype computed_in(const rx_node *call) {
    if (rx_map_expression(call))
        return rx_find_step(call, is_narrow_arithmetic);
    bool moves = only_moves(call);
    for (size_t i = 0; i < call->arg_count; i++) {
        /* What an operator only moves may have any dtype, unlike its indices. */
        bool is_moved = moves && rx_op_param(call->op, i)->dtypes == 0;
        if (rx_dtype_is_narrow(call->args[i]->type->dtype) && !is_moved)
            return call->args[i]->type->dtype;
    }
    return rx_dtype_is_narrow(call->type->dtype) && !moves ? call->type->dtype : RX_DTYPE_UNKNOWN;
}

void rx_refuse_narrow_arithmetic(const rx_node *node, rx_diagnostics *diagnostics) {
    bool is_closed_call = node->kind == RX_NODE_OP && !rx_call_is_open(node);
    rx_dtype dtype = is_closed_call ? computed_in(node) : RX_DTYPE_UNKNOWN;
    if (dtype == RX_DTYPE_UNKNOWN)
        return;
    rx_diagnostic *error = rx_report(
        diagnostics, node->origin, NULL, RX_CODE_UNSUPPORTED,
        "%s values can be cast, quantized and moved, but not computed with", rx_dtype_name(dtype));
    rx_hint(diagnostics, error, "cast or dequantize them first");
    rx_abandon();
}
