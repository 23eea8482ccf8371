/* Inferred shapes, written back into the file that they were inferred from. */
#ifndef RX_FORMATS_ONNX_WRITE_SHAPES_H
#define RX_FORMATS_ONNX_WRITE_SHAPES_H

#include "base/text.h"
#include "ir/module.h"

/* `graph` is the function that was read from `file`. Works in the arena of `out`. */
void rx_write_onnx_shapes(rx_text *out, rx_bytes file, const rx_function *graph);

#endif
