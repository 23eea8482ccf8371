/* What the converters of ai.onnx.ml share.
 *
 * Those with strings or tensors among their attributes never wait for the run: it could not read
 * the tensors, and the strings would not outlast its conversion. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_ML_ML_H
#define RX_FORMATS_ONNX_CONVERTERS_ML_ML_H

#include "formats/onnx/converters/shared.h"

/* In the order of TreeEnsemble's numbers for them. */
typedef enum ml_transform {
    ML_NONE,
    ML_SOFTMAX,
    ML_LOGISTIC,
    ML_SOFTMAX_ZERO,
    ML_PROBIT
} ml_transform;

/* Fails unless the attribute `name`, which has `count` items, has `wanted`. */
void rx_ml_check_count(const onnx_call *call, const char *name, size_t count, size_t wanted,
                       const char *reason);
/* The one of two attributes that has items. Fails if both have, or neither. */
rx_node *rx_ml_categories(const onnx_call *call, const char *ints, const char *strings);
/* The attribute `name` as a vector of `count` floats, or as zeros if it is missing. */
rx_node *rx_ml_offsets(const onnx_call *call, const char *name, onnx_floats given, rx_dtype dtype,
                       int64_t count);

/* Input 0 as [rows, features], in float64 if it is that and otherwise in float32. */
rx_node *rx_ml_rows(const onnx_call *call);
/* `values[positions]`, where the position after the last gives `fallback`, of one element. */
rx_node *rx_ml_take_or(rx_builder *b, rx_node *values, rx_node *positions, rx_node *fallback);

ml_transform rx_ml_post_transform(const onnx_call *call);
rx_node *rx_ml_transformed(rx_builder *b, ml_transform transform, rx_node *scores);
/* From the score of the second of two classes, [rows, 1], the transformed scores of both. The first
 * has the negative of a margin, and the rest of a probability. */
rx_node *rx_ml_both_classes(rx_builder *b, ml_transform transform, rx_node *score, bool is_margin);

/* The class of each row: that with the first of the highest scores, or 1 where the only score is
 * above `threshold`. */
rx_node *rx_ml_best_class(rx_builder *b, rx_node *scores);
rx_node *rx_ml_class_above(rx_builder *b, rx_node *score, double threshold);
/* Sets a classifier's second output, and gives its first. */
rx_node *rx_ml_classified(onnx_call *call, rx_node *labels, rx_node *classes, rx_node *scores);

#endif
