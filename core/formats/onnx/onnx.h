/* Reads an ONNX file as a module with the one function `main`. */
#ifndef RX_FORMATS_ONNX_ONNX_H
#define RX_FORMATS_ONNX_ONNX_H

#include "formats/reader.h"

/* Whether `bytes` start as an ONNX model does. */
bool rx_looks_like_onnx(rx_bytes bytes);

/* `path` is the JSON Pointer of the model in the request: "" where it is the whole body. */
rx_module *rx_read_onnx(rx_arena *arena, rx_bytes bytes, const char *path,
                        const rx_read_options *options, rx_diagnostics *diagnostics);

#endif
