/* The primitives that read compact weights, whose bytes are an argument like any other. */
#ifndef RX_RUNTIME_PRIMITIVES_COMPACT_H
#define RX_RUNTIME_PRIMITIVES_COMPACT_H

#include "kernels/compact/compact.h"
#include "runtime/primitives.h"

typedef struct rx_compact_params {
    rx_compact_layout layout;
    bool may_round;       /* a product's activations */
    rx_epilogue epilogue; /* without its tensors */
    rx_window window;     /* of a convolution */
} rx_compact_params;

/* Takes the arguments of a matmul, with the bytes as the second. */
extern const rx_primitive rx_primitive_compact_matmul;
/* The same for a convolution of one group. */
extern const rx_primitive rx_primitive_compact_conv;
/* Takes the bytes and the indices of some columns, or none for all, and gives those as rows. */
extern const rx_primitive rx_primitive_compact_columns;

#endif
