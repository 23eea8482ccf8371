/* A SplitToSequence along a symbolic extent has no length that a tuple could have. Where its pieces
 * are of one size, the nodes that ask for one of them, or for their number, need no sequence. */
#ifndef RX_FORMATS_ONNX_CONVERTERS_SEQUENCE_PIECES_H
#define RX_FORMATS_ONNX_CONVERTERS_SEQUENCE_PIECES_H

#include "ir/builder.h"

typedef struct onnx_pieces {
    rx_node *whole;
    int axis;
    const rx_dim *count, *size;
    bool last_may_be_short, keeps_axis;
} onnx_pieces;

/* False unless `sequence` is such a one. States what the split requires. */
bool rx_onnx_find_pieces(rx_builder *b, rx_node *sequence, onnx_pieces *out);
/* A negative position counts from the end. */
rx_node *rx_onnx_piece_at(rx_builder *b, const onnx_pieces *pieces, const rx_dim *position);

#endif
