#include "ops/toolkit/epilogue.h"

#include <string.h>

#include "ops/toolkit/bytes.h"

const rx_op *rx_find_fused_op(const char *name) {
    static const rx_op *const fused[] = {&rx_fused_matmul, &rx_fused_conv, &rx_byte_map,
                                         &rx_quantize_to_bytes};
    for (size_t i = 0; i < RX_COUNT_OF(fused); i++)
        if (strcmp(fused[i]->name, name) == 0)
            return fused[i];
    return NULL;
}

void rx_lower_epilogue(const rx_node *call, void *params) {
    if (!(call->op->flags & RX_OP_INTERNAL))
        return;
    rx_epilogue *epilogue = params;
    epilogue->activation = (rx_activation)rx_attr_int(call, "activation");
    epilogue->low = (float)rx_attr_float(call, "low");
    epilogue->high = (float)rx_attr_float(call, "high");
}
