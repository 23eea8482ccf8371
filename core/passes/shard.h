/* Inside the `shard` pass. */
#ifndef RX_PASSES_SHARD_H
#define RX_PASSES_SHARD_H

#include "ops/sharding.h"

typedef struct rx_sharder {
    rx_function *entry;
    bool changes_signature;
    const rx_distribution *mesh; /* the first that was met; all must have its extents */
    rx_table parts;              /* from a node to what each rank holds of it */
} rx_sharder;

/* Says that each rank has `local` in place of `node`. */
void rx_set_part(rx_builder *b, rx_sharder *sharder, rx_node *node, rx_node *local,
                 const rx_distribution *spread);
/* Requires the mesh to be the module's, and each sharded extent of `tensor` to divide. */
void rx_check_spread(rx_builder *b, rx_sharder *sharder, const rx_node *tensor,
                     const rx_distribution *spread);
/* The type of a rank's part of a tensor or dtensor of known rank. */
rx_type *rx_part_type(rx_arena *arena, const rx_type *whole, const rx_distribution *spread);

bool rx_type_has_dtensor(const rx_type *type);
/* Gives the entry the parts of its dtensors as parameters. */
void rx_shard_params(rx_sharder *sharder, rx_module *module, rx_diagnostics *diagnostics);

#endif
