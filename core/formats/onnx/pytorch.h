/* What PyTorch's exporters leave in a file beside the graph. It is only advice, so whatever is
 * damaged or unfamiliar is passed over. */
#ifndef RX_FORMATS_ONNX_PYTORCH_H
#define RX_FORMATS_ONNX_PYTORCH_H

#include "formats/onnx/import.h"

/* The innermost frame outside torch itself, and the innermost module. `node` may be NULL. */
rx_exported_from rx_onnx_exported_from(rx_arena *arena, const onnx_node *node);
/* Gives the function the ranges that its inputs' dimensions were exported for. */
void rx_onnx_take_ranges(onnx_importer *importer, const onnx_graph *graph);

#endif
