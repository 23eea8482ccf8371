#include "ops/toolkit/result_layout.h"

#include "ops/toolkit/checks.h"

size_t rx_leading_operand(const rx_op *op, rx_weigh_operand *weigh, const void *operands,
                          size_t count) {
    size_t leader = 0;
    if (op->axes.pattern == RX_AXES_JOINED) {
        while (leader + 1 < count && weigh(operands, leader) == 0)
            leader++;
    } else if (op->axes.pattern == RX_AXES_ELEMENTWISE && count > 1) {
        /* The largest would cost the most to rearrange. */
        int64_t most = 0;
        for (size_t i = 0; i < count; i++) {
            int64_t weight = weigh(operands, i);
            if (weight > most) {
                most = weight;
                leader = i;
            }
        }
    }
    return leader;
}

static rx_layout channels_last(int rank) {
    rx_layout layout = {.rank = rank, .standard_rank = rank};
    for (int axis = 1; axis < rank; axis++)
        layout.standard_axis[axis] = axis + 1 < rank ? axis + 1 : 1;
    return layout;
}

static rx_layout after_reduction(const rx_node *call, const rx_layout *data) {
    rx_axis_set reduced = rx_checked_axes(call, call->op->axes.attribute, data->standard_rank);
    if (!rx_attr_bool(call, "keepdims"))
        return rx_reduced_layout(data, reduced, true);
    rx_layout kept = *data;
    for (int axis = 0; axis < kept.rank; axis++)
        if (kept.factor[axis] && rx_has_axis(reduced, kept.standard_axis[axis]))
            kept.factor[axis] = 1;
    return kept;
}

rx_layout rx_result_layout(const rx_node *call, const rx_layout *leader) {
    const rx_axis_rule *rule = &call->op->axes;
    if (rule->channels_last)
        return channels_last(call->type->rank);
    return rule->pattern == RX_AXES_REDUCED ? after_reduction(call, leader) : *leader;
}
