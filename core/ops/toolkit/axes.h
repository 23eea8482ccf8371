/* An operator's axis rule, worked out for one call. As in einsum, each axis of an argument gets a
 * label: the axis of the result that it becomes, or that it is contracted. The work falls into
 * independent pieces along all the axes of one label. */
#ifndef RX_OPS_TOOLKIT_AXES_H
#define RX_OPS_TOOLKIT_AXES_H

#include "ir/builder.h"

#define RX_UNLABELLED (-1)
/* Labels from here on are those of contracted axes. */
#define RX_CONTRACTED RX_MAX_RANK

typedef struct rx_axis_labels {
    const rx_node *call;
    int (*of)[RX_MAX_RANK]; /* by argument and axis; the tensors of a join share theirs */
    rx_axis_set whole;      /* axes of the result that have no pieces, whatever the labels say */
    /* The `op_type` of the allreduce that combines the pieces of a contracted axis. */
    const char *combination;
    bool adds_last_arg; /* which must then wait until they are combined */
} rx_axis_labels;

/* Nothing is labelled unless the result is one tensor, and every rank and dtype is known. */
rx_axis_labels rx_label_axes(rx_builder *b, const rx_node *call);
/* The type that an argument's labels are for; NULL for what is no tensor. */
const rx_type *rx_operand_type(const rx_axis_labels *labels, size_t index);

/* ---- For the `relate` hook of a rule ---- */

/* 0 for what is no tensor. */
int rx_operand_rank(const rx_axis_labels *labels, size_t index);
/* An axis of argument `index` becomes `result_axis`, or is broadcast to it. */
void rx_follow(rx_axis_labels *labels, size_t index, int axis, int result_axis);
/* The first `count` axes of an argument become those of the result that end before `end`. */
void rx_follow_leading(rx_axis_labels *labels, size_t index, int count, int end);
/* The result sums over these axes of the first two arguments. */
void rx_contract(rx_axis_labels *labels, int first_axis, int second_axis);
void rx_keep_whole(rx_axis_labels *labels, int result_axis);

/* ---- For operators on images ---- */

/* The layouts of the data and the result. Without attributes, both are "NC". */
const char *rx_data_layout(const rx_node *call);
const char *rx_out_layout(const rx_node *call);
/* The axis that a capital stands for, or -1 where the layout splits it. */
int rx_axis_lettered(const char *layout, char capital);

#endif
