/* The passes that keep quantized activations as bytes. docs/quantization.md describes what they
 * find. The calls that they make are internal, and need tuned kernels. */
#ifndef RX_PASSES_QUANTIZED_QUANTIZED_H
#define RX_PASSES_QUANTIZED_QUANTIZED_H

#include "ir/builder.h"

/* Goes before legalization, and does nothing to a module that has no 8-bit integers.
 * Says whether it has any. */
bool rx_keep_bytes(rx_module *module, rx_diagnostics *diagnostics);
/* Moves what follows a product of bytes into it. Constants must have been folded. */
void rx_fuse_byte_endings(rx_module *module, rx_diagnostics *diagnostics);

#endif
