/* Inside the `shard` pass. */
#ifndef RX_PASSES_SHARD_H
#define RX_PASSES_SHARD_H

#include "ops/toolkit/sharding.h"

typedef struct rx_sharder {
    rx_function *entry;
    bool changes_signature;
    const rx_distribution *mesh; /* the first that was met; all must have its extents */
    rx_table parts;              /* from a node to what each rank holds of it */
    rx_table tuples;             /* from a tuple to its fields, before any was gathered */
} rx_sharder;

/* Says that each rank has `local` in place of `node`. */
void rx_set_part(rx_builder *b, rx_sharder *sharder, rx_node *node, rx_node *local,
                 const rx_distribution *spread);
/* Requires the mesh to be the module's, and each sharded extent of `tensor` to divide. */
void rx_check_spread(rx_builder *b, rx_sharder *sharder, const rx_node *tensor,
                     const rx_distribution *spread);
/* The type of a rank's part of a tensor or dtensor of known rank. */
rx_type *rx_part_type(rx_arena *arena, const rx_type *whole, const rx_distribution *spread);

/* Emits `op`, which gathers or keeps a share of the axis that `spread` cuts along `mesh_axis`. */
rx_node *rx_along_mesh(rx_builder *b, const char *op, rx_node *x, const rx_distribution *spread,
                       int mesh_axis);
/* Emits the rank's part of a call, given the parts of its arguments that `plan` asks for. */
rx_node *rx_emit_on_parts(rx_builder *b, const rx_sharded_call *plan, rx_node *const *args);
/* Where ranks keep only their shares of a result, makes them compute only those. */
void rx_shard_backward(rx_module *module, const rx_distribution *mesh, rx_diagnostics *diagnostics);

bool rx_type_has_dtensor(const rx_type *type);
/* Gives the entry the parts of its dtensors as parameters. */
void rx_shard_params(rx_sharder *sharder, rx_module *module, rx_diagnostics *diagnostics);

#endif
