/* The discrete Fourier transform. cpu.h has the rules that it follows. */
#ifndef RX_KERNELS_REDUCTIONS_FOURIER_H
#define RX_KERNELS_REDUCTIONS_FOURIER_H

#include "kernels/cpu/cpu.h"

/* `x` and the row-major `out` are [..., length, 2]: real and imaginary parts. The inverse divides
 * by the length. Any length takes O(n log n), in float64. */
void rx_kernel_fourier(rx_cpu *cpu, bool inverse, const rx_tensor *x, const rx_tensor *out);

#endif
