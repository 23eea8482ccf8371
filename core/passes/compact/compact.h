/* The passes that keep the weights of products and lookups in few bits. They are for the tuned
 * kernels alone, and the module can afterwards only be run. */
#ifndef RX_PASSES_COMPACT_COMPACT_H
#define RX_PASSES_COMPACT_COMPACT_H

#include "ir/builder.h"
#include "kernels/cpu/cpu.h"

/* Packs into `weights` the constant matrices that a module has as integer codes or 16-bit floats.
 * It must see them before folding makes float32 of them. If the module has a `precision`, the
 * floats of products are rounded to that. */
void rx_compact_weights(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                        rx_cpu *cpu);
/* Makes the products read those weights as they are, once they have their epilogues. */
void rx_fuse_compact_weights(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                             rx_cpu *cpu);
/* Its first step under a `precision`, which makes such products of pointwise convolutions. */
void rx_compact_pointwise(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                          rx_cpu *cpu);

#endif
