/* What the primitive `suppress` shares with the operators that are composed of it. */
#ifndef RX_OPS_IMAGES_SUPPRESS_H
#define RX_OPS_IMAGES_SUPPRESS_H

#include "ir/builder.h"

// clang-format off
#define RX_SCORED_BOXES(limit)                                                                     \
    {"boxes", RX_TAKES_TENSOR, RX_FLOATS}, {"scores", RX_TAKES_TENSOR, RX_FLOATS},                 \
    {limit, RX_TAKES_OPERAND, RX_NUMBERS}, {"iou_threshold", RX_TAKES_OPERAND, RX_NUMBERS},        \
    {"score_threshold", RX_TAKES_OPERAND, RX_NUMBERS}
// clang-format on

/* Checks the arguments of those parameters. */
void rx_check_scored_boxes(rx_builder *b, const rx_node *call);

#endif
