/* The activations, which recurrent layers and fused operators choose by name. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_ELEMENTWISE_H
#define RX_FORMATS_ONNX_CONVERTERS_ELEMENTWISE_H

#include "formats/onnx/converters/shared.h"

typedef struct onnx_activation {
    const char *name, *formula;
    const char *parameters[2]; /* their attribute names; NULL for those that it lacks */
    double defaults[2];
} onnx_activation;

/* In any case of letters. NULL if there is none of that name. */
const onnx_activation *rx_onnx_find_activation(const char *name);
/* The one that the attribute `activation` of a fused operator names. */
const onnx_activation *rx_onnx_named_activation(const onnx_call *call);
rx_node *rx_onnx_activate(rx_builder *b, const onnx_activation *activation, rx_node *x,
                          const double parameters[2]);

#endif
