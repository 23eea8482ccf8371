/* The drivers of the tuned kernels: they lay out operands, cut the work into pieces that fit the
 * caches, and share it among the threads. They compute in float32, and no
 * operand is empty. */
#ifndef RX_KERNELS_TUNED_TUNED_H
#define RX_KERNELS_TUNED_TUNED_H

#include "kernels/cpu/isa.h"

#define RX_FLOAT_BYTES ((int64_t)sizeof(float))

/* An epilogue made ready for an output. */
typedef struct rx_ending {
    rx_finish finish;
    rx_loop *activation; /* NULL, or what follows the finish */
} rx_ending;

/* `epilogue` may be NULL. The output is channels-last, or else row-major. */
rx_ending rx_ending_of(rx_cpu *cpu, const rx_epilogue *epilogue, bool channels_last);

static inline void rx_activate(const rx_ending *ending, float *out, int64_t count) {
    if (ending->activation)
        rx_apply(ending->activation, out, out, NULL, count);
}

/* Writes `depth` rows, from row `start`, of the panel that starts at `column`. They may lie
 * anywhere in `room`, which has RX_SPARE_PANEL_ROWS more. */
typedef const float *rx_panel_maker(const void *source, int64_t column, int64_t start,
                                    int64_t depth, float *room);
#define RX_SPARE_PANEL_ROWS 16

/* A batch of products c = a b. The rows of `a` are made of segments, as in rx_panel_product. */
typedef struct rx_gemm {
    rx_walk a_rows, a_batch; /* a row starts at the sum of their offsets */
    const int64_t *segment_offsets;
    int64_t segment_count, segment_length;
    const uint64_t *present;
    const float *zeros;
    bool skips_zeros; /* of `a`, for which `b` must be finite */

    const float *panels; /* of each `b` in turn; or NULL, and then `b` is made by: */
    rx_panel_maker *make_panel;
    const void *panel_source;
    /* or, if that is NULL too, packed from: */
    rx_walk b_batch;
    rx_matrix b;

    float *c;
    int64_t columns, c_stride;
    int64_t c_batch_stride, bias_batch_stride;
    rx_ending ending;
} rx_gemm;

void rx_run_gemm(rx_cpu *cpu, const rx_gemm *gemm);

/* The floats that the panels of a matrix take. */
int64_t rx_panels_size(const rx_isa *isa, int64_t rows, int64_t columns);
void rx_pack_panels(rx_cpu *cpu, const rx_matrix *matrix, float *panels);

const rx_packed *rx_tuned_pack_matmul(rx_cpu *cpu, rx_arena *arena, const rx_tensor *b);
void rx_tuned_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_tensor *b, const rx_packed *packed,
                     const rx_epilogue *epilogue, const rx_tensor *out);

/* Without an arena, the result lies in scratch memory, for one use. */
rx_packed rx_tuned_pack_conv(rx_cpu *cpu, rx_arena *arena, const rx_convolution *conv,
                             const rx_tensor *weight);
void rx_tuned_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                   const rx_tensor *weight, const rx_packed *packed, const rx_epilogue *epilogue,
                   const rx_tensor *out);

/* As a matrix product, of which `weights` has `b` and the ending. `out` is float32. */
void rx_convolve_directly(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                          const rx_gemm *weights, const rx_tensor *out);

/* Lays `weight` out as [window rows, inputs of a group, window columns, outputs]. */
void rx_pack_depthwise(rx_cpu *cpu, const rx_tensor *weight, float *to);
/* Whether the vector kernel `grouped` computes this, and better than a matrix product would. */
bool rx_suits_grouped(const rx_isa *isa, const rx_convolution *conv, int64_t output_channels);
/* `x` and `out` are channels-last float32. Unless each group is one channel in and out, the rows of
 * the window are not dilated. */
void rx_depthwise_conv(rx_cpu *cpu, const rx_convolution *conv, const rx_tensor *x,
                       const rx_packed *packed, const rx_ending *ending, const rx_tensor *out);

/* The side of the tiles in which Winograd's method pays for this convolution, or 0. */
int rx_winograd_side(const rx_convolution *conv, const rx_tensor *weight);
/* The size of the packed weights. */
int64_t rx_winograd_floats(const rx_isa *isa, int side, int64_t inputs, int64_t outputs);
/* Some inputs of the panel that starts at output channel `column`. */
typedef struct rx_winograd_part {
    const float *windows; /* [count, 9, panel width] */
    int64_t inputs, outputs, column, first, count;
} rx_winograd_part;
void rx_winograd_pack(const rx_isa *isa, const rx_packed *packed, const rx_winograd_part *part);
/* `x` and `out` are channels-last float32, and `weight` is float32. */
void rx_winograd_conv(rx_cpu *cpu, const rx_window *window, const rx_tensor *x,
                      const rx_tensor *weight, const rx_packed *packed, const rx_ending *ending,
                      const rx_tensor *out);

/* For the float32 `bias` of attention, whose rows are dense: int64[batch, heads, queries], the
 * number of keys after which a row holds only the vast negative values of a mask. It has no data
 * where that would spare no key. */
rx_tensor rx_unmasked_keys(rx_cpu *cpu, const rx_tensor *bias);
/* Attention for a few queries, which packs nothing. */
bool rx_suits_decoding(const rx_tensor *query, const rx_tensor *key, const rx_tensor *value);
/* The most scratch memory that it takes, beside copies of its operands. */
int64_t rx_decoding_floats(const rx_tensor *key, const rx_tensor *out);
int64_t rx_widened_stretch_floats(const rx_tensor *key, const rx_tensor *value); /* each thread */
void rx_tuned_decoding(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                       const rx_tensor *key, const rx_tensor *value, const rx_tensor *out);
void rx_tuned_attention(rx_cpu *cpu, const rx_attention *how, const rx_tensor *query,
                        const rx_tensor *key, const rx_tensor *value, const rx_tensor *out);

#endif
