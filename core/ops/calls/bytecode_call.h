/* The body of a loop-level function. It writes to copies of its tensors and returns them, so to the
 * rest of the compiler it is a pure function like any other. */
#ifndef RX_OPS_CALLS_BYTECODE_CALL_H
#define RX_OPS_CALLS_BYTECODE_CALL_H

#include "ir/builder.h"
#include "kernels/interpreter/bytecode.h"

/* `inputs` are those of `code`: the function's parameters, then any other prims. The result is a
 * tuple of the parameters as `code` leaves them. */
rx_node *rx_build_bytecode_call(rx_builder *b, const rx_bytecode *code, rx_nodes inputs);

#endif
