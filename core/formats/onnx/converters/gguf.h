/* GGUF's formats of quantized blocks, said as where the bits of each number lie in a block. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_GGUF_H
#define RX_FORMATS_ONNX_CONVERTERS_GGUF_H

#include "formats/onnx/converters/quantized.h"

/* uint8[blocks, bytes of one] */
typedef struct gguf_blocks {
    rx_builder *b;
    rx_node *bytes;
} gguf_blocks;

typedef struct gguf_run {
    int count, bits_apart;
} gguf_run;

/* Numbers of `width` bits, the first at `bit` bits into the byte `byte`. The others follow in up to
 * three nested runs, outermost first. None lies in more than two bytes. */
typedef struct gguf_field {
    int byte, bit, width;
    gguf_run runs[3];
} gguf_field;

/* Each of these gives int32[blocks, numbers]. */
rx_node *rx_gguf_read(const gguf_blocks *in, gguf_field field);
/* `count` numbers, one after the other. */
rx_node *rx_gguf_series(const gguf_blocks *in, int byte, int width, int count);
/* `low` with `high` above its `low_width` bits. */
rx_node *rx_gguf_join(const gguf_blocks *in, rx_node *low, int low_width, rx_node *high);

/* The rest give float32[blocks, numbers]. */
rx_node *rx_gguf_half(const gguf_blocks *in, int byte);
/* The float16 whose bits are these integers. */
rx_node *rx_gguf_half_from_bits(const gguf_blocks *in, rx_node *bits);
/* (codes - zero) * scales, where each scale serves an equal share of the block. */
rx_node *rx_gguf_scaled(const gguf_blocks *in, rx_node *codes, double zero, rx_node *scales);
/* The rows of a table that `codes` name, side by side. */
rx_node *rx_gguf_look_up(const gguf_blocks *in, const rx_tensor *table, rx_node *codes);

/* The formats whose codes name rows of a grid (gguf_grids.c). */
typedef rx_node *gguf_decoder(const gguf_blocks *in);
gguf_decoder rx_gguf_iq1_s, rx_gguf_iq1_m, rx_gguf_iq2_xxs, rx_gguf_iq2_xs, rx_gguf_iq2_s,
    rx_gguf_iq3_xxs, rx_gguf_iq3_s;

#endif
