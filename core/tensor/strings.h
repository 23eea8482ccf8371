/* An element of a string tensor is a 64-bit handle, so kernels move and compare it as an integer.
 * Equal strings have equal handles, and the empty string has 0. Handles mean nothing to another
 * process, and their order means nothing at all. */
#ifndef RX_TENSOR_STRINGS_H
#define RX_TENSOR_STRINGS_H

#include "relax/relax.h"
#include "tensor/tensor.h"

/* The handle of a copy of `text`, which is valid until `holder` is freed. */
uint64_t rx_hold_string(rx_arena *holder, rx_bytes text);
/* The text of an element at any alignment. Throws if nothing holds it any more. */
rx_bytes rx_string_at(const void *element);

#endif
