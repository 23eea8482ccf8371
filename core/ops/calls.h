/* What the operators that call something share. */
#ifndef RX_OPS_CALLS_H
#define RX_OPS_CALLS_H

#include "ir/builder.h"

/* The result that `sinfo_args` declares: the one entry, a tuple of several, or an object for none.
 */
const rx_type *rx_declared_result(rx_builder *b, const rx_node *call);
/* Stand-ins for the fields of a tuple, for checks and messages. They are in no block. */
rx_nodes rx_field_stand_ins(rx_builder *b, const rx_node *tuple);

#endif
