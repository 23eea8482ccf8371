/* The floats of 8 bits or fewer. An element has a byte of its own, and lies in its low bits. */
#ifndef RX_TENSOR_NARROW_H
#define RX_TENSOR_NARROW_H

#include "tensor/dtype.h"

/* Exact. */
float rx_narrow_float_value(rx_dtype dtype, uint8_t code);
/* The nearest, with ties to even. Past the range comes infinity; where the dtype has none, NaN;
 * and where it has neither, its largest value, with 0 for NaN. */
uint8_t rx_narrow_float_code(rx_dtype dtype, double value);
/* The largest finite value. */
double rx_narrow_float_largest(rx_dtype dtype);

#endif
