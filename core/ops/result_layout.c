#include "ops/result_layout.h"

#include "ir/launch.h"
#include "ops/checks.h"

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

/* ---- In a run, where a layout is an order of strides ---- */

/* Every tensor has strides, an empty one included. */
static int64_t weigh_value(const void *values, size_t index) {
    return 1 + rx_tensor_count(&((rx_value *const *)values)[index]->tensor);
}

static rx_tensor leading_tensor(const rx_launch *launch, const rx_tensor *form) {
    const rx_op *op = launch->call->op;
    bool joins = op->axes.pattern == RX_AXES_JOINED;
    rx_value *const *operands = joins ? launch->args[0]->fields : launch->args;
    size_t count = joins ? launch->args[0]->field_count : launch->call->arg_count;
    const rx_tensor *leader =
        &operands[rx_leading_operand(op, weigh_value, operands, count)]->tensor;
    bool broadcasts = op->axes.pattern == RX_AXES_ELEMENTWISE && leader->rank < form->rank;
    return broadcasts ? rx_tensor_broadcast(leader, form->rank, form->shape) : *leader;
}

void rx_lay_out_result(const rx_launch *launch, rx_tensor *form) {
    if (form->rank < 2)
        return;
    rx_tensor leader = leading_tensor(launch, form);
    rx_layout arriving = {.rank = leader.rank, .standard_rank = leader.rank};
    rx_tensor_axis_order(&leader, arriving.standard_axis);
    rx_layout layout = rx_result_layout(launch->call, &arriving);
    RX_ASSERT(layout.rank == form->rank);
    rx_tensor_lay_out(form, layout.standard_axis);
}

const rx_tensor *rx_output_laid_out(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->call->type);
    rx_lay_out_result(launch, &form);
    return rx_output_as(launch, &form);
}
