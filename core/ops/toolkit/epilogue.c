#include "ops/toolkit/epilogue.h"

void rx_lower_epilogue(const rx_node *call, void *params) {
    if (!(call->op->flags & RX_OP_INTERNAL))
        return;
    rx_epilogue *epilogue = params;
    epilogue->activation = (rx_activation)rx_attr_int(call, "activation");
    epilogue->low = (float)rx_attr_float(call, "low");
    epilogue->high = (float)rx_attr_float(call, "high");
}
