/* What collectives and sharding share. */
#ifndef RX_OPS_RANKS_COLLECTIVE_H
#define RX_OPS_RANKS_COLLECTIVE_H

#include "ir/builder.h"

/* With these attributes, a call involves only the ranks along one axis of a mesh. */
// clang-format off
#define RX_GROUP_ATTRS {"device_mesh", RX_ATTR_INTS, RX_NONE}, {"mesh_axis", RX_ATTR_INT, RX_INT(0)}
// clang-format on

/* Every rank runs them, each with a result of its own, so nothing is computed ahead. */
#define RX_OP_PER_RANK (RX_OP_RUNS_OPEN | RX_OP_NO_FOLD)

/* The attribute `device_mesh`, with every axis replicating. */
rx_distribution *rx_read_mesh(rx_builder *b, const rx_node *call);
/* Fills rx_collective_params. */
void rx_lower_collective(const rx_node *call, void *lowered);

/* One worker's share of the first argument, by the attributes `num_workers` and `axis`. */
const rx_type *rx_infer_share(rx_builder *b, const rx_node *call);
/* Emits that share, by the attributes of `call`, which include RX_GROUP_ATTRS. */
rx_node *rx_emit_share_like(rx_builder *b, const rx_node *call, rx_node *whole);

#endif
