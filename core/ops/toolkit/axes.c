#include "ops/toolkit/axes.h"

#include <string.h>

#include "ops/elementwise/quantize.h"
#include "ops/toolkit/checks.h"

const rx_type *rx_operand_type(const rx_axis_labels *labels, size_t index) {
    const rx_type *type = rx_arg_type(labels->call, index);
    if (type && labels->call->op->axes.pattern == RX_AXES_JOINED && index == 0)
        return type->fields[0];
    return type && type->kind == RX_TYPE_TENSOR ? type : NULL;
}

int rx_operand_rank(const rx_axis_labels *labels, size_t index) {
    const rx_type *type = rx_operand_type(labels, index);
    return type ? type->rank : 0;
}

void rx_keep_whole(rx_axis_labels *labels, int result_axis) {
    labels->whole |= rx_axis_range(result_axis, result_axis + 1);
}

/* Every piece needs an axis of extent 1. With one that may have it, neither way is sure. */
void rx_follow(rx_axis_labels *labels, size_t index, int axis, int result_axis) {
    const rx_type *operand = rx_operand_type(labels, index), *result = labels->call->type;
    RX_ASSERT(operand && axis >= 0 && axis < operand->rank);
    RX_ASSERT(result_axis >= 0 && result_axis < result->rank);
    if (operand->shape[axis] == result->shape[result_axis])
        labels->of[index][axis] = result_axis;
    else if (!rx_dim_is(operand->shape[axis], 1))
        rx_keep_whole(labels, result_axis);
}

void rx_follow_leading(rx_axis_labels *labels, size_t index, int count, int end) {
    for (int axis = 0; axis < count; axis++)
        rx_follow(labels, index, axis, end - count + axis);
}

void rx_contract(rx_axis_labels *labels, int first_axis, int second_axis) {
    labels->of[0][first_axis] = labels->of[1][second_axis] = RX_CONTRACTED;
    labels->combination = "sum";
}

/* ---- Operators that name axes ---- */

static rx_axis_set axes_worked_along(const rx_axis_labels *labels) {
    const rx_axis_rule *rule = &labels->call->op->axes;
    int rank = rx_operand_rank(labels, 0);
    if (rule->pattern != RX_AXES_PADDED)
        return rule->attribute ? rx_checked_axes(labels->call, rule->attribute, rank) : 0;
    const int64_t *widths = rx_attr_of(labels->call, rule->attribute)->ints;
    rx_axis_set padded = 0;
    for (int axis = 0; axis < rank; axis++, widths += 2)
        if (widths[0] != 0 || widths[1] != 0)
            padded |= rx_axis_range(axis, axis + 1);
    return padded;
}

static void label_kept_axes(rx_axis_labels *labels) {
    const rx_node *call = labels->call;
    int rank = rx_operand_rank(labels, 0);
    if (rx_has_block_parameters(call))
        return;
    rx_axis_set along = axes_worked_along(labels);
    for (int axis = 0; axis < rank; axis++)
        if (!rx_has_axis(along, axis))
            rx_follow(labels, 0, axis, axis);
    const char *channels = rank > 0 ? call->op->axes.channels : NULL;
    for (size_t i = 1; channels && i < call->arg_count; i++)
        if (rx_operand_rank(labels, i) == 1)
            rx_follow(labels, i, 0, rx_checked_axis(call, channels, rank));
}

static void label_reduction(rx_axis_labels *labels) {
    const rx_node *call = labels->call;
    const char *combination = call->op->axes.combination;
    /* The average of integers truncates, so that of several averages would be wrong. */
    if (combination && strcmp(combination, "avg") == 0 &&
        !rx_dtype_is(call->type->dtype, RX_FLOATS))
        combination = NULL;
    labels->combination = combination;
    rx_axis_set reduced = axes_worked_along(labels);
    for (int axis = 0, next = 0; axis < rx_operand_rank(labels, 0); axis++) {
        if (!rx_has_axis(reduced, axis))
            rx_follow(labels, 0, axis, rx_attr_bool(call, "keepdims") ? axis : next++);
        else if (combination)
            labels->of[0][axis] = RX_CONTRACTED + axis;
    }
}

/* Two axes with as many elements before them cut the data at the same places. */
static void label_reshape(rx_dims *dims, rx_axis_labels *labels) {
    const rx_type *x = labels->call->args[0]->type, *result = labels->call->type;
    rx_axis_set taken = 0;
    for (int from = 0; from < x->rank; from++) {
        const rx_dim *before = rx_dim_product(dims, x->shape, (size_t)from);
        for (int to = 0; to < result->rank && !rx_dim_is(x->shape[from], 1); to++) {
            if (rx_has_axis(taken, to) || rx_dim_is(result->shape[to], 1) ||
                before != rx_dim_product(dims, result->shape, (size_t)to))
                continue;
            labels->of[0][from] = to;
            taken |= rx_axis_range(to, to + 1);
            break;
        }
    }
}

/* ---- Operators on images ---- */

static const char *layout_or(const rx_node *call, const char *name, const char *fallback) {
    const rx_attr *given = name ? rx_given_attr(call, name) : NULL;
    return given && *given->string ? given->string : fallback;
}

const char *rx_data_layout(const rx_node *call) {
    return layout_or(call, call->op->axes.attribute, "NC");
}

const char *rx_out_layout(const rx_node *call) {
    return layout_or(call, "out_layout", rx_data_layout(call));
}

int rx_axis_lettered(const char *layout, char capital) {
    if (strchr(layout, capital - 'A' + 'a'))
        return -1;
    int axis = 0;
    for (; *layout && *layout != capital; layout++)
        axis += *layout < '0' || *layout > '9';
    return axis;
}

/* `axis` is -1 where the argument splits it. */
static void follow_to_letter(rx_axis_labels *labels, size_t index, int axis, char capital) {
    int result_axis = rx_axis_lettered(rx_out_layout(labels->call), capital);
    if (axis >= 0 && result_axis >= 0)
        rx_follow(labels, index, axis, result_axis);
}

static void label_image(rx_axis_labels *labels) {
    const char *data = rx_data_layout(labels->call);
    follow_to_letter(labels, 0, rx_axis_lettered(data, 'N'), 'N');
    follow_to_letter(labels, 0, rx_axis_lettered(data, 'C'), 'C');
}

static void label_convolution(rx_axis_labels *labels) {
    const char *data = rx_data_layout(labels->call);
    const char *weight = layout_or(labels->call, "kernel_layout", "OI");
    follow_to_letter(labels, 0, rx_axis_lettered(data, 'N'), 'N');
    if (rx_attr_int(labels->call, "groups") != 1)
        return;
    follow_to_letter(labels, 1, rx_axis_lettered(weight, 'O'), 'C');
    int channels = rx_axis_lettered(data, 'C'), inputs = rx_axis_lettered(weight, 'I');
    if (channels >= 0 && inputs >= 0)
        rx_contract(labels, channels, inputs);
}

/* ---- Any operator ---- */

static void label_by_pattern(rx_dims *dims, rx_axis_labels *labels) {
    const rx_node *call = labels->call;
    switch (call->op->axes.pattern) {
    case RX_AXES_OTHER:
        break;
    case RX_AXES_ELEMENTWISE:
        for (size_t i = 0; i < call->arg_count; i++)
            rx_follow_leading(labels, i, rx_operand_rank(labels, i), call->type->rank);
        break;
    case RX_AXES_ALONG:
    case RX_AXES_PADDED:
    case RX_AXES_JOINED:
        label_kept_axes(labels);
        break;
    case RX_AXES_REDUCED:
        label_reduction(labels);
        break;
    case RX_AXES_RESHAPED:
        label_reshape(dims, labels);
        break;
    case RX_AXES_IMAGE:
        label_image(labels);
        break;
    case RX_AXES_CONVOLVED:
        label_convolution(labels);
        break;
    }
}

static bool has_plain_types(const rx_node *call) {
    bool plain = call->type->kind == RX_TYPE_TENSOR && rx_type_is_closed(call->type) &&
                 call->define_count == 0;
    for (size_t i = 0; i < call->arg_count; i++)
        plain = plain && rx_type_is_closed(call->args[i]->type);
    return plain;
}

rx_axis_labels rx_label_axes(rx_builder *b, const rx_node *call) {
    rx_axis_labels labels = {.call = call};
    labels.of = rx_arena_alloc(b->arena, call->arg_count, sizeof *labels.of);
    for (size_t i = 0; i < call->arg_count; i++)
        for (int axis = 0; axis < RX_MAX_RANK; axis++)
            labels.of[i][axis] = RX_UNLABELLED;
    if (!has_plain_types(call))
        return labels;
    label_by_pattern(b->dims, &labels);
    if (call->op->axes.relate)
        call->op->axes.relate(&labels);
    return labels;
}
