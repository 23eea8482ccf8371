/* Seeded random modules, rich in the structures that the optimizer rewrites. */
#ifndef RX_TESTS_RANDOM_MODULE_H
#define RX_TESTS_RANDOM_MODULE_H

#include "ir/module.h"

#define RANDOM_MODULE_CHANNELS 20

/* The same seed gives the same module. Its `main` takes float32[batch, RANDOM_MODULE_CHANNELS,
 * rows, columns] and returns a tuple of tensors. */
rx_module *random_module(rx_arena *arena, uint64_t seed, rx_diagnostics *diagnostics);
/* Values from -1 to 1. */
rx_tensor random_floats(rx_arena *arena, uint64_t *seed, int rank, const int64_t *shape);

#endif
