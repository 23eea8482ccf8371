/* The kernels that move, map and reduce elements. cpu.h has the rules that they all follow.
 * Outputs are row-major unless a kernel says otherwise. */
#ifndef RX_KERNELS_KERNELS_H
#define RX_KERNELS_KERNELS_H

#include "kernels/cpu/cpu.h"
#include "kernels/elements/scalar.h"

/* Same shape; `out` has any strides, and converts if its dtype differs. With the same dtype,
 * `x` may be unaligned. */
void rx_kernel_copy(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *out);

/* `inputs` have been broadcast to the shape of `out`, which is dense in any order of axes and may
 * be the very same view as an input. 16-bit floats are rounded only at a cast and at the end. */
void rx_kernel_map(rx_cpu *cpu, const rx_expression *expression, const rx_tensor *inputs,
                   const rx_tensor *out);

/* 0, 1, 2, ... in an int64 vector. */
void rx_kernel_iota(const rx_tensor *out);

typedef enum rx_reduction {
    RX_REDUCE_SUM,
    RX_REDUCE_MEAN, /* of integers: the wrapped sum, divided with truncation */
    RX_REDUCE_PROD,
    RX_REDUCE_MAX, /* of no elements: the lowest value of the dtype, or minus infinity */
    RX_REDUCE_MIN,
} rx_reduction;

/* `out` has the dtype and shape of `x`, with 1 on the reduced axes. It is dense in any order. */
void rx_kernel_reduce(rx_cpu *cpu, rx_reduction reduction, const rx_tensor *x, rx_axis_set axes,
                      const rx_tensor *out);
/* Stores what a reduction of no elements gives. */
void rx_reduce_nothing(rx_reduction reduction, rx_dtype dtype, void *out);
/* The first position of the largest (or least) element, or of the first NaN. `out` is int64 with 1
 * on `axis`, which is not empty in `x`. */
void rx_kernel_arg_reduce(rx_cpu *cpu, bool largest, const rx_tensor *x, int axis,
                          const rx_tensor *out);

typedef enum rx_softmax_kind { RX_SOFTMAX, RX_LOG_SOFTMAX, RX_FAST_SOFTMAX } rx_softmax_kind;

void rx_kernel_softmax(rx_cpu *cpu, rx_softmax_kind kind, const rx_tensor *x, int axis,
                       const rx_tensor *out);

typedef struct rx_normalization {
    int axis_count; /* the trailing axes that are normalized together */
    bool center;    /* subtracts the mean (layer norm) or does not (RMS norm) */
    double epsilon;
    const rx_tensor *scale, *bias; /* each NULL, or with the shape of those axes */
} rx_normalization;

void rx_kernel_normalize(rx_cpu *cpu, const rx_normalization *how, const rx_tensor *x,
                         const rx_tensor *out);

/* What becomes of an index outside [0, extent). */
typedef enum rx_index_mode {
    RX_INDEX_CHECK, /* down to -extent it counts from the end; any other is an error */
    RX_INDEX_WRAP,
    RX_INDEX_CLIP,
} rx_index_mode;

/* In the three gathers, `indices` has any integer dtype and `x` may be unaligned. With a vector of
 * indices, the `out` of this one may be dense in any order of its axes. */
void rx_kernel_take(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices, int axis,
                    rx_index_mode mode, const rx_tensor *out);
/* On the other axes, `indices` is no longer than `x`. */
void rx_kernel_gather_elements(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices, int axis,
                               const rx_tensor *out);
/* The last axis of `indices` holds coordinates, as in ONNX's GatherND. */
void rx_kernel_gather_nd(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *indices, int batch_rank,
                         const rx_tensor *out);

#endif
