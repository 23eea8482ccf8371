/* What the attention operators of both domains share. Their operands are brought to
 * [batch, sequence, heads, width], and their caches are [batch, heads, sequence, width]. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_ATTENTION_H
#define RX_FORMATS_ONNX_CONVERTERS_ATTENTION_H

#include "formats/onnx/converters/shared.h"

typedef struct onnx_attention {
    rx_node *query, *key, *value;
    rx_node *bias;               /* NULL, or broadcasts to [batch, heads, queries, keys] */
    const rx_dim *causal_offset; /* query i sees the keys up to i + this; NULL for all */
    double scale;                /* 0 for 1 / sqrt(width) */
    double softcap;              /* 0 for none */
    rx_node *sinks; /* NULL, or for each head one more score, whose weight goes to no value */
} onnx_attention;

rx_node *rx_onnx_attend(rx_builder *b, onnx_attention *attention);

/* The scores as they are, after the cap, after the bias too, and as weights. */
enum {
    ONNX_STAGE_PRODUCT,
    ONNX_STAGE_CAPPED,
    ONNX_STAGE_BIASED,
    ONNX_STAGE_WEIGHTS,
    ONNX_STAGE_COUNT
};
/* The same by way of the whole score matrix, which `out_stages` then holds in the computed dtype.
 */
rx_node *rx_onnx_attend_in_stages(rx_builder *b, onnx_attention *attention,
                                  rx_node *out_stages[ONNX_STAGE_COUNT]);

/* Multiplies by `scale`, or by 1 / sqrt(width) if that is 0. */
rx_node *rx_onnx_scale_scores(rx_builder *b, rx_node *scores, double scale, const rx_dim *width);
/* Hides the keys more than `before` places before their query or `after` places after it; a
 * negative distance hides none. The queries' `positions` are int64 and broadcast to the scores. */
void rx_onnx_mask_window(rx_builder *b, onnx_attention *attention, rx_node *positions,
                         int64_t before, int64_t after);
/* Adds to the bias, which may have been NULL. */
void rx_onnx_add_bias(rx_builder *b, onnx_attention *attention, rx_node *bias);
/* Adds `penalty` to the scores that are not `visible`. */
void rx_onnx_mask_scores(rx_builder *b, onnx_attention *attention, rx_node *visible,
                         double penalty);
/* Hides the keys from `lengths` [batch] on. */
void rx_onnx_mask_lengths(rx_builder *b, onnx_attention *attention, rx_node *lengths,
                          double penalty);

/* From [batch, sequence, heads * width], with the attribute `name` for the heads. */
rx_node *rx_onnx_split_heads(const onnx_call *call, rx_node *x, const char *name);
/* Requires the heads of an operand to be as many as the attribute `name` says, unless that is 0. */
void rx_onnx_check_heads(const onnx_call *call, const rx_node *x, const char *name);
/* Between the order of operands and that of caches, either way. */
rx_node *rx_onnx_swap_heads(rx_builder *b, rx_node *x);
/* Puts `past`, a cache or NULL, before `*operand`, and returns the new cache. */
rx_node *rx_onnx_extend_cache(rx_builder *b, rx_node *past, rx_node **operand);
/* Turns the first pairs of each head by angles [batch or 1, sequence, pairs]. */
rx_node *rx_onnx_rotate(rx_builder *b, rx_node *x, rx_node *cosines, rx_node *sines,
                        bool interleaved);

#endif
