/* Strings are looked up, compared and moved. No operator computes with them, or makes one. */
#include "ir/schema.h"

static bool has_strings(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (has_strings(type->fields[i]))
            return true;
    return type->dtype == RX_DTYPE_STRING;
}

static bool suits_function(const rx_node *call, const rx_type *result) {
    rx_dtype first = call->args[0]->type->dtype;
    if (call->op->variant == RX_SCALAR_CAST)
        return result->dtype == first;
    if (!(rx_scalar_infos[call->op->variant].dtypes & RX_STRINGS))
        return false;
    rx_dtype second = call->args[1]->type->dtype;
    return call->op->variant == RX_SCALAR_WHERE || first == second || !first || !second;
}

static bool takes_strings(const rx_node *call, size_t index, const rx_type *result) {
    const rx_op *op = call->op;
    if (op->flags & RX_OP_SCALAR_FUNCTION)
        return suits_function(call, result);
    if (op->only_copies)
        return op->only_copies(call);
    return op->role == RX_ROLE_MAP || (rx_op_param(op, index)->dtypes & RX_STRINGS) ||
           (op->flags & (RX_OP_VIEW | RX_OP_MOVES | RX_OP_RUNS_OPEN | RX_OP_AWAITS_VALUES));
}

void rx_check_strings(rx_builder *b, const rx_node *call, const rx_type *result) {
    /* A call gives what its callee does, and a cast of an unknown dtype is judged in the run. */
    bool may_give_strings =
        (call->op->flags & RX_OP_TAKES_SINFO) || ((call->op->flags & RX_OP_SCALAR_FUNCTION) &&
                                                  call->args[0]->type->dtype == RX_DTYPE_UNKNOWN);
    for (size_t i = 0; i < call->arg_count; i++) {
        if (!has_strings(call->args[i]->type))
            continue;
        if (!takes_strings(call, i, result))
            rx_fail(b, rx_at_arg(b, i), RX_CODE_INVALID_DTYPE,
                    "%s holds strings, which can only be looked up, moved, or compared with "
                    "strings for equality",
                    rx_describe_arg(b, call, i));
        may_give_strings = true;
    }
    if (!may_give_strings && has_strings(result))
        rx_fail(b, NULL, RX_CODE_INVALID_DTYPE, "strings cannot be made from other values");
}
