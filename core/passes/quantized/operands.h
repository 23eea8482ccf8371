/* Reading and making the bytes that a legalized module's numbers stand for. */
#ifndef RX_PASSES_QUANTIZED_OPERANDS_H
#define RX_PASSES_QUANTIZED_OPERANDS_H

#include "ops/toolkit/bytes.h"
#include "passes/rules/rules.h"

enum { RX_PER_TENSOR = -1 };

/* (data - zero) * scale, or for `quantize` the other way round. */
typedef struct rx_scaled {
    rx_node *data;
    rx_node *scale, *zero; /* NULL for 1 and for 0 */
    rx_dtype dtype;        /* of the bytes */
    int axis;              /* along which the parameters run, or RX_PER_TENSOR */
} rx_scaled;

static inline bool rx_is_byte(rx_dtype dtype) {
    return dtype == RX_INT8 || dtype == RX_UINT8;
}

/* What makes a byte of this dtype unsigned. */
static inline int32_t rx_sign_shift(rx_dtype dtype) {
    return dtype == RX_INT8 ? RX_SIGN_BIT : 0;
}

static inline bool rx_calls(const rx_node *node, const rx_op *op) {
    return rx_resolve(node)->kind == RX_NODE_OP && rx_resolve(node)->op == op;
}

/* Whether `node` converts between float32 and bytes, with parameters that are no blocks. */
bool rx_read_quantize(const rx_node *node, rx_scaled *out);
bool rx_read_dequantize(const rx_node *node, rx_scaled *out);

/* A constant of one element, which may not have been folded yet. */
bool rx_known_number(const rx_node *node, double *out_value);
/* For parameters that are one known zero point and one known, positive and finite scale. The zero
 * is that of the unsigned bytes. */
bool rx_known_scale(const rx_scaled *x, rx_byte_scale *out);
/* Both of those: for a `dequantize` with a known scale. */
bool rx_read_known_bytes(const rx_node *node, rx_scaled *out, rx_byte_scale *out_scale);

/* `table` has a byte of `dtype` for the bits of each of `x`. */
rx_node *rx_emit_lookup(rx_builder *b, rx_node *x, const uint8_t *table, rx_dtype dtype);
/* The table of a call that only looks bytes up, or NULL. */
const uint8_t *rx_table_of(const rx_node *node);
/* Bytes in the other dtype, if need be: they grow or shrink by 128. */
rx_node *rx_with_sign(rx_builder *b, rx_node *x, rx_dtype dtype);
/* The zero point of the unsigned bytes, as an int32 scalar. */
rx_node *rx_unsigned_zero(rx_builder *b, const rx_scaled *x);

/* The unsigned byte that `quantize` makes of a number that is not NaN. */
int32_t rx_byte_of(double x, rx_byte_scale to);
/* `rounding` for numbers in units of `scale`, if they are first held within [low, high]. */
rx_rounding rx_rounding_within(rx_byte_scale scale, double low, double high);

/* ---- tables.c ---- */

/* A function of one tensor of bytes, for each value of their bits. */
typedef struct rx_tabulated {
    rx_node *source;
    float values[RX_BYTE_VALUES];
} rx_tabulated;

/* Whether a few elementwise steps make the float32 `node` of one tensor of bytes and constants. */
bool rx_tabulate(const rx_node *node, rx_tabulated *out);
/* Quantizes the values, and looks them up unless that would change nothing. */
rx_node *rx_emit_tabulated(rx_builder *b, const rx_tabulated *x, rx_byte_scale to, rx_dtype dtype);

extern rx_rules rx_byte_product_rules, rx_byte_element_rules;

#endif
