/* Internal calls on compact weights. */
#ifndef RX_OPS_PRODUCTS_COMPACT_H
#define RX_OPS_PRODUCTS_COMPACT_H

#include "ir/builder.h"
#include "kernels/compact/compact.h"

/* A matmul whose model allows `x` to be rounded to 8 bits. Only the optimizer can tell it from
 * another, so a module that is written out loses that allowance. */
rx_node *rx_tolerant_matmul(rx_builder *b, rx_node *x, rx_node *weight);
/* Makes a call of matmul an ordinary one, and says whether it was tolerant. */
bool rx_take_tolerance(rx_node *matmul);

/* The float32 columns at `indices`, as rows. */
rx_node *rx_compact_columns(rx_builder *b, const rx_compact *weights, rx_node *indices);
/* The whole matrix in float32. `may_round` is for the product that will absorb it. */
rx_node *rx_compact_matrix(rx_builder *b, const rx_compact *weights, bool may_round);
/* The same as the weight of a convolution, of that `type`. See rx_kernel_compact_conv. */
rx_node *rx_compact_filters(rx_builder *b, const rx_compact *weights, const rx_type *type);
/* Makes a matmul or a convolution, fused or not, read the bytes of those. Leaves other calls alone.
 */
void rx_absorb_compact_weights(rx_builder *b, rx_node *call);

/* The name of the format that a call reads, or NULL. */
const char *rx_compact_format_of(const rx_node *call);

#endif
