/* The layout that a call's result takes, by its operator's axis rule. A run asks here for the order
 * of a result's strides, and `convert_layout` for the order of its axes, so the two agree. */
#ifndef RX_OPS_RESULT_LAYOUT_H
#define RX_OPS_RESULT_LAYOUT_H

#include "ops/layout.h"

/* A measure of the size of an operand; 0 for one that has no layout to pass on. */
typedef int64_t rx_weigh_operand(const void *operands, size_t index);
/* Which of the `count` arguments, or tensors that are joined, passes its layout on. */
size_t rx_leading_operand(const rx_op *op, rx_weigh_operand *weigh, const void *operands,
                          size_t count);
/* The result's layout, where that operand arrives in `leader`. */
rx_layout rx_result_layout(const rx_node *call, const rx_layout *leader);

/* For a run hook whose kernel writes more than row-major tensors: gives the result's `form` its
 * strides. The second is rx_output with them. */
void rx_lay_out_result(const rx_launch *launch, rx_tensor *form);
const rx_tensor *rx_output_laid_out(rx_launch *launch);

#endif
