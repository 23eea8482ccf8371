/* What collectives and sharding share. */
#ifndef RX_OPS_COLLECTIVE_H
#define RX_OPS_COLLECTIVE_H

#include "ir/builder.h"

/* One worker's share of the first argument, by the attributes `num_workers` and `axis`. */
const rx_type *rx_infer_share(rx_builder *b, const rx_node *call);

#endif
