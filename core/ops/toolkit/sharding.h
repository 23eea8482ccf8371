/* How the sharding of a call's arguments carries over to its result. Inference of dtensors and the
 * `shard` pass both ask here, so they agree. */
#ifndef RX_OPS_TOOLKIT_SHARDING_H
#define RX_OPS_TOOLKIT_SHARDING_H

#include "ops/toolkit/axes.h"

/* A way for each rank to compute its part of a call. */
typedef struct rx_sharded_call {
    rx_axis_labels labels;
    rx_distribution *args; /* how each argument must be spread */
    rx_distribution result;
    /* Along these axes of the mesh, ranks hold partial results, which an allreduce combines. */
    rx_axis_set partial;
} rx_sharded_call;

/* `given` says how each argument is spread over `mesh`; NULL stands for replicated. What the
 * operator cannot keep in parts is replicated. */
rx_sharded_call rx_shard_call(rx_builder *b, const rx_node *call, const rx_distribution *mesh,
                              const rx_distribution *const *given);
/* The reverse, along one axis of the mesh: how to compute only a part of the result's `axis`. False
 * where that takes the whole result. */
bool rx_shard_result(rx_builder *b, const rx_node *call, const rx_distribution *mesh, int mesh_axis,
                     int axis, rx_sharded_call *out);

/* The same mesh, with every axis replicating. */
rx_distribution rx_replicated_on(const rx_distribution *mesh);
/* Into how many parts an axis of the tensor is cut. */
int64_t rx_part_count(const rx_distribution *spread, int axis);
/* Fails unless the two have the same mesh. */
void rx_check_same_mesh(rx_builder *b, const rx_distribution *a, const rx_distribution *other);

/* The attributes `device_mesh` and `placement` of a call whose first argument they are for. */
const rx_distribution *rx_read_distribution(rx_builder *b, const rx_node *call);
rx_node *rx_emit_distribute(rx_builder *b, rx_node *tensor, const rx_distribution *spread);

/* rx_build_op for a call that may have dtensors where its operator takes tensors. Those are
 * collected and the result is distributed, so no other code need know of dtensors. */
rx_node *rx_build_op_on_dtensors(rx_builder *b, const rx_op *op, rx_call_parts parts);

#endif
