/* Matrix products, convolution, pooling and attention. cpu.h has the rules that they follow. */
#ifndef RX_KERNELS_LINEAR_H
#define RX_KERNELS_LINEAR_H

#include "kernels/cpu/cpu.h"

#define RX_MAX_SPATIAL_RANK 3

typedef enum rx_activation {
    RX_ACTIVATION_NONE,
    RX_ACTIVATION_CLAMP,
    RX_ACTIVATION_GELU,
    RX_ACTIVATION_GELU_TANH,
    RX_ACTIVATION_SILU,
} rx_activation;

/* out = activation(product + bias + residual), for float32 alone. All zeros does nothing. */
typedef struct rx_epilogue {
    const rx_tensor *bias; /* NULL, or a vector: one value per column or output channel */
    /* NULL, or the shape of the output with any strides. With packed weights, it may be the output.
     */
    const rx_tensor *residual;
    rx_activation activation;
    float low, high; /* for RX_ACTIVATION_CLAMP; either may be infinite */
} rx_epilogue;

typedef enum rx_packing {
    RX_PACKED_PANELS, /* for each group, panels whose rows go through the window, then channels */
    RX_PACKED_DEPTHWISE, /* see rx_pack_depthwise */
    RX_PACKED_WINOGRAD,
    RX_PACKED_EXPANSION, /* panels, and then depthwise weights */
} rx_packing;

/* Constant weights, rearranged once for the instruction set of the `cpu` that packed them. */
typedef struct rx_packed {
    rx_packing packing;
    int tile_side;  /* of Winograd's outputs */
    bool is_finite; /* if false, it may be so all the same */
    void *data;     /* floats, which their owner may move */
    size_t size;    /* in bytes */
} rx_packed;

/* A product that is deeper than this is summed in parts. The residual joins the last, unless it is
 * the output's own memory: then it joins the first, and a large one rounds every part. */
#define RX_DEEPEST_WHOLE_SUM 1024

/* Packs `b` [k, n], which may be unaligned, into `arena`. NULL where packing gains nothing. */
const rx_packed *rx_pack_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b);

/* a [..., m, k] times b [..., k, n]. The leading axes of both have been broadcast to those of
 * `out`, which is row-major. `a` and `b` share a dtype; `out` may have another, in which the sum
 * is then accumulated. With `packed`, `b` may be without data, and the sum is then in float32. */
void rx_kernel_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b, const rx_packed *packed,
                      const rx_epilogue *epilogue, const rx_tensor *out);

/* How a window moves over the spatial axes, which follow the batch and channel axes. */
typedef struct rx_window {
    int rank;
    int64_t size[RX_MAX_SPATIAL_RANK];
    int64_t stride[RX_MAX_SPATIAL_RANK];
    int64_t dilation[RX_MAX_SPATIAL_RANK];
    int64_t pad_before[RX_MAX_SPATIAL_RANK];
    int64_t pad_after[RX_MAX_SPATIAL_RANK];
} rx_window;

typedef struct rx_convolution {
    rx_window window;
    int64_t groups;
    /* Positions in one output image where that is known before the run, or 0. A hint for packing.
     */
    int64_t output_area;
} rx_convolution;

/* Like rx_pack_matmul, for `weight` [out channels, in channels / groups, window...]. With
 * RX_PACKED_WINOGRAD, the kernel still needs its data. */
const rx_packed *rx_pack_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                              const rx_tensor *weight);

/* x is [batch, channels, spatial...] with any strides, and `out` is laid out channels-last.
 * Dtypes and `packed` are as for rx_kernel_matmul. */
void rx_kernel_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                    const rx_tensor *weight, const rx_packed *packed, const rx_epilogue *epilogue,
                    const rx_tensor *out);

/* A pointwise convolution with the epilogue `expanded`, which has no residual, and then a depthwise
 * one whose rows are not dilated. Both are float32 over two axes, with weights that are not empty,
 * and `cpu` must have an instruction set. */
const rx_packed *rx_pack_expansion(rx_cpu *cpu, rx_arena *arena, const rx_tensor *pointwise,
                                   const rx_tensor *weight);
void rx_kernel_expanded_conv(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                             const rx_packed *packed, const rx_epilogue *expanded,
                             const rx_epilogue *epilogue, const rx_tensor *out);

typedef enum rx_pooling {
    RX_POOL_MAX,
    RX_POOL_AVERAGE,        /* divides by the elements that lie inside the input */
    RX_POOL_AVERAGE_PADDED, /* counts the declared padding too, but no overhang past it */
} rx_pooling;

/* Laid out as for rx_kernel_conv. The last window may hang over the padding. */
void rx_kernel_pool(rx_cpu *cpu, rx_pooling pooling, const rx_window *window, const rx_tensor *x,
                    const rx_tensor *out);

/* What becomes of a row whose softmax is NaN: all its scores are minus infinity, or one is NaN. */
typedef enum rx_void_row {
    RX_MASKED_ROW_IS_ZERO, /* and any other is NaN */
    RX_VOID_ROW_IS_NAN,
    RX_VOID_ROW_WEIGHS_NOTHING, /* zeros, but for NaN where a value is not finite */
} rx_void_row;

typedef struct rx_attention {
    double scale;
    const rx_tensor *bias; /* NULL, or broadcast to [batch, heads, queries, keys] */
    /* Query i sees only the keys j <= i + causal_offset, and of those only the last `window`. */
    bool causal;
    int64_t causal_offset;
    int64_t window; /* 0 for no limit */
    rx_void_row void_row;
} rx_attention;

/* softmax(scale * query key^T + bias) value, without the whole score matrix. Operands and `out`
 * are [batch, sequence, heads, width], of floats that are computed in one dtype; `out` is
 * row-major. Key and value may have fewer heads, each of which then serves a run of consecutive
 * query heads. */
void rx_kernel_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                         const rx_tensor *key, const rx_tensor *value, const rx_tensor *out);

#endif
