/* Kernels on activations that are bytes. cpu.h has the rules that they follow, but they have no
 * references: `cpu` must have an instruction set. Activations are uint8, and weights have either
 * sign. docs/quantization.md describes the methods. */
#ifndef RX_KERNELS_QUANTIZED_QUANTIZED_H
#define RX_KERNELS_QUANTIZED_QUANTIZED_H

#include "kernels/linear.h"
#include "kernels/reductions/rows.h"

#define RX_BYTE_VALUES 256
/* An int8 and the uint8 that is 128 larger differ in this bit. */
#define RX_SIGN_BIT 0x80

/* A byte q stands for (q - zero) * scale. */
typedef struct rx_byte_scale {
    float scale;
    int32_t zero;
} rx_byte_scale;

/* Makes a byte of a number: to the nearest even integer, plus `zero`, and into [low, high]. */
typedef struct rx_rounding {
    int32_t zero, low, high;
} rx_rounding;

typedef enum rx_byte_step_kind {
    RX_BYTE_LOOKUP,   /* the operand is a table of RX_BYTE_VALUES bytes */
    RX_BYTE_ADD,      /* rounds the sum of what the byte and the operand's stand for */
    RX_BYTE_MULTIPLY, /* or their product */
} rx_byte_step_kind;

/* From a byte to a byte. The scales are in units of the result's. */
typedef struct rx_byte_step {
    rx_byte_step_kind kind;
    rx_byte_scale own, operand;
    rx_rounding rounding;
} rx_byte_step;

#define RX_MAX_BYTE_STEPS 4

typedef struct rx_byte_steps {
    int count;
    rx_byte_step items[RX_MAX_BYTE_STEPS];
} rx_byte_steps;

/* `operands` has a tensor for each step: a table, or uint8 that broadcasts to `out`. `x` has the
 * shape of `out`, which is dense in any order. A table may make either of them int8. */
void rx_kernel_byte_map(rx_cpu *cpu, const rx_byte_steps *steps, const rx_tensor *x,
                        const rx_tensor *operands, const rx_tensor *out);

/* From float32, to an `out` that is dense in any order. NaN gives `of_nan`. */
void rx_kernel_quantize(rx_cpu *cpu, rx_byte_scale to, uint8_t of_nan, const rx_tensor *x,
                        const rx_tensor *out);

/* Runs a kernel on what each row of `length` bytes stands for, and quantizes its result. */
typedef struct rx_byte_rows {
    rx_row_kernel *kernel;
    rx_row_options options;
    int64_t length;
    rx_byte_scale from, to;
    uint8_t of_nan;
} rx_byte_rows;

void rx_kernel_byte_rows(rx_cpu *cpu, const rx_byte_rows *how, const rx_tensor *x,
                         const rx_tensor *out);

/* ---- Products ---- */

/* No sum of this many products of differences of bytes overflows an int32. */
#define RX_DEEPEST_BYTE_SUM 32768

/* sums = (x - x_zero) (weight - weight_zeros) + offsets, in int32, which wraps. The dtype of the
 * output says what follows:
 *
 *   int32    nothing
 *   float32  epilogue(sums * scales)
 *   uint8    steps(rounding(sums * scales + epilogue.bias))
 *
 * The vectors have a value for each column or output channel, and may be NULL. */
typedef struct rx_byte_product {
    int32_t x_zero;
    const rx_tensor *weight_zeros, *offsets; /* int32 */
    const rx_tensor *scales;
    rx_epilogue epilogue;
    rx_rounding rounding;
    rx_byte_steps steps;
    const rx_tensor *operands; /* of the steps */
} rx_byte_product;

/* Like rx_pack_matmul and rx_kernel_matmul. Unless the output is int32, a matrix product may be of
 * any depth without wrapping. */
rx_packed rx_pack_byte_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b);
void rx_kernel_byte_matmul(rx_cpu *cpu, const rx_byte_product *how, const rx_tensor *a,
                           const rx_tensor *b, const rx_packed *packed, const rx_tensor *out);

/* Like rx_pack_conv and rx_kernel_conv, for a weight that is not empty. The padding holds `x_zero`,
 * and is stored. Without an arena, the packed weights lie in scratch memory. */
rx_packed rx_pack_byte_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                            const rx_tensor *weight);
void rx_kernel_byte_conv(rx_cpu *cpu, const rx_byte_product *how, const rx_convolution *conv,
                         const rx_tensor *x, const rx_tensor *weight, const rx_packed *packed,
                         const rx_tensor *out);

#endif
