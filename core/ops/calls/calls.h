/* What the operators that call something share. */
#ifndef RX_OPS_CALLS_CALLS_H
#define RX_OPS_CALLS_CALLS_H

#include "ir/builder.h"

/* The result that `sinfo_args` declares: the one entry, a tuple of several, or an object for none.
 */
const rx_type *rx_declared_result(rx_builder *b, const rx_node *call);
/* The tensors that the caller allocates for the callee to fill. */
rx_nodes rx_output_stand_ins(rx_builder *b, const rx_node *call);
/* Each output is the argument that its index names, or is new where that is -1. */
const int64_t *rx_check_inplace_indices(rx_builder *b, const rx_node *call, rx_nodes args,
                                        const rx_type *result);

#endif
