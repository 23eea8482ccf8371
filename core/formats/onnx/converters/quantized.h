/* Tensors of small integers that stand for (data - zero) * scale. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_QUANTIZED_H
#define RX_FORMATS_ONNX_CONVERTERS_QUANTIZED_H

#include "formats/onnx/converters/shared.h"

typedef struct onnx_quantized {
    rx_node *data, *scale;
    rx_node *zero; /* NULL for 0 */
    /* Above 0, the scale and the zero have the data's rank, and one value for each block of that
     * size along `axis`. Otherwise they broadcast to the data. */
    int64_t block_size;
    int axis;
} onnx_quantized;

/* Inputs `first`, `first` + 1 and `first` + 2. */
onnx_quantized rx_onnx_quantized_input(const onnx_call *call, size_t first);
/* To float32. */
rx_node *rx_onnx_dequantize(rx_builder *b, onnx_quantized x);
rx_node *rx_onnx_quantize(rx_builder *b, onnx_quantized x, rx_dtype dtype);
/* To uint8, with the scale and the zero that cover the range of `x`. */
onnx_quantized rx_onnx_quantize_dynamically(rx_builder *b, rx_node *x);
/* int8 or uint8 as int32, less `zero`, which may be NULL. */
rx_node *rx_onnx_centered(rx_builder *b, rx_node *bytes, rx_node *zero);
/* The matrix product of what they stand for, computed on the integers. */
rx_node *rx_onnx_real_product(rx_builder *b, onnx_quantized left, onnx_quantized right);

#endif
