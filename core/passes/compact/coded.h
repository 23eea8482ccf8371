/* Recognizes a constant matrix that is (codes - zeros) * scales + offsets. Every spelling of a
 * quantized weight legalizes to that arithmetic, between reshapes and transposes. */
#ifndef RX_PASSES_COMPACT_CODED_H
#define RX_PASSES_COMPACT_CODED_H

#include "kernels/compact/compact.h"
#include "passes/compact/constants.h"

/* A matrix [columns, depth], which is a float32 node of rank 2 or the transpose of one. With a
 * higher rank it is a convolution's weight, whose channels go after its window. */
typedef struct rx_matrix_source {
    const rx_node *node;
    bool is_transposed;
} rx_matrix_source;

/* The same matrix, with the transposes of its node undone. */
rx_matrix_source rx_untransposed(rx_matrix_source source);
/* The elements of `node`, which has as many as the source's own, as that matrix. */
rx_tensor rx_as_source_matrix(rx_constants *constants, rx_matrix_source source,
                              const rx_node *node);
/* What a node's values come from, through reshapes and casts to float32. */
const rx_node *rx_before_widening(const rx_node *node);

/* Whether it has that form. The tensors of `out` last until rx_forget_constants. */
bool rx_is_coded(rx_matrix_source source);
bool rx_read_coded(rx_constants *constants, rx_matrix_source source, rx_coded_matrix *out);

#endif
