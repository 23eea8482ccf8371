/* The primitives on bytes, which only the optimizer makes, and the types of their parameters. */
#ifndef RX_RUNTIME_QUANTIZED_H
#define RX_RUNTIME_QUANTIZED_H

#include "kernels/quantized/quantized.h"
#include "runtime/launch.h"

/* The arguments of a product, as in rx_byte_product. Those after the zero may be left out. */
enum {
    RX_BYTES_DATA,
    RX_BYTES_WEIGHT,
    RX_BYTES_DATA_ZERO,
    RX_BYTES_WEIGHT_ZEROS,
    RX_BYTES_OFFSETS,
    RX_BYTES_SCALES,
    RX_BYTES_BIAS,
    RX_BYTES_RESIDUAL,
    RX_BYTES_OPERANDS, /* one for each step */
};

typedef struct rx_byte_product_params {
    rx_convolution convolution; /* the window's size is the weight's, and 0 here */
    rx_activation activation;
    float low, high;
    rx_rounding rounding;
    rx_byte_steps steps;
} rx_byte_product_params;

/* The arguments are the floats, the scale and the zero point. */
typedef struct rx_quantize_params {
    uint8_t of_nan;
} rx_quantize_params;

/* A softmax over the last axis, or a normalization with its scale and its bias as arguments. */
typedef struct rx_byte_rows_params {
    int32_t normalizes, center, of_nan, axis_count; /* of one size, to leave no padding */
    double epsilon;
    rx_byte_scale from, to;
} rx_byte_rows_params;

/* The parameters of a byte map are its rx_byte_steps, and its arguments the bytes and the operands.
 */
extern const rx_primitive rx_primitive_byte_matmul, rx_primitive_byte_conv, rx_primitive_byte_map,
    rx_primitive_byte_rows, rx_primitive_quantize;

#endif
