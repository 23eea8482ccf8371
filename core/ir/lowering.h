/* From one node to what the runtime takes. Constant folding and the planner share these. */
#ifndef RX_IR_LOWERING_H
#define RX_IR_LOWERING_H

#include "ir/op.h"
#include "runtime/plan.h"

const rx_value_type *rx_lower_type(rx_arena *arena, const rx_type *type);
/* For a call of a primitive that is not open. It overwrites nothing, and has no packed weights. */
rx_kernel_call rx_lower_call(rx_arena *arena, const rx_node *call);

#endif
