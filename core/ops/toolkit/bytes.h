/* The internal operators on bytes. The optimizer gives each call its type, so none is inferred. */
#ifndef RX_OPS_TOOLKIT_BYTES_H
#define RX_OPS_TOOLKIT_BYTES_H

#include "ir/builder.h"
#include "runtime/quantized.h"

extern const rx_op rx_byte_matmul, rx_byte_conv, rx_byte_map, rx_byte_softmax, rx_byte_normalize,
    rx_quantize_to_bytes;

/* A call of a product or of a byte map, taken apart. */
typedef struct rx_byte_call {
    const rx_op *op;
    const rx_type *type;
    rx_node *args[RX_BYTES_OPERANDS]; /* NULL where left out; a map has only its data */
    rx_node *operands[RX_MAX_BYTE_STEPS];
    rx_byte_product_params params; /* a map has only the steps */
} rx_byte_call;

rx_byte_call rx_read_byte_call(const rx_node *call);
rx_node *rx_emit_byte_call(rx_builder *b, const rx_byte_call *call);
/* For a map whose first step is no lookup: its data and that step's operand change places. */
void rx_swap_first_operand(rx_byte_call *map);

/* `args` are the bytes, and for a normalization its scale and bias, which may be NULL. */
rx_node *rx_emit_byte_rows(rx_builder *b, rx_nodes args, const rx_byte_rows_params *params);
/* To uint8, by one float32 scale and one integer zero point. */
rx_node *rx_emit_quantize_to_bytes(rx_builder *b, rx_node *x, rx_node *scale, rx_node *zero,
                                   uint8_t of_nan);

#endif
