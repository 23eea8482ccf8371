/* The layout that a call's result takes in `convert_layout`, by its operator's axis rule. The
 * primitives order the strides of their results in the same way. */
#ifndef RX_OPS_TOOLKIT_RESULT_LAYOUT_H
#define RX_OPS_TOOLKIT_RESULT_LAYOUT_H

#include "ops/toolkit/layout.h"

/* A measure of the size of an operand; 0 for one that has no layout to pass on. */
typedef int64_t rx_weigh_operand(const void *operands, size_t index);
/* Which of the `count` arguments, or tensors that are joined, passes its layout on. */
size_t rx_leading_operand(const rx_op *op, rx_weigh_operand *weigh, const void *operands,
                          size_t count);
/* The result's layout, where that operand arrives in `leader`. */
rx_layout rx_result_layout(const rx_node *call, const rx_layout *leader);

#endif
