#include "runtime/launch.h"

int64_t rx_input_int(const rx_launch *launch, size_t index) {
    const rx_tensor *scalar = rx_input(launch, index);
    return rx_load_int(scalar->dtype, scalar->data);
}

rx_tensor rx_form_of(const rx_launch *launch, const rx_value_type *type) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = rx_extent_of(type->shape[axis], launch->symbols);
    return rx_tensor_of(type->dtype, type->rank, shape);
}

void rx_lay_out_like(rx_tensor *form, const rx_tensor *leader) {
    if (form->rank < 2)
        return;
    int order[RX_MAX_RANK];
    rx_tensor_axis_order(leader, order);
    rx_tensor_lay_out(form, order);
}

const rx_tensor *rx_output(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->type);
    return rx_output_as(launch, &form);
}

const rx_tensor *rx_output_channels_last(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->type);
    rx_tensor_lay_out_channels_last(&form);
    return rx_output_as(launch, &form);
}

const rx_tensor *rx_output_as(rx_launch *launch, const rx_tensor *form) {
    launch->result = rx_value_new_tensor(launch->cpu->pool, form);
    return &launch->result->tensor;
}

void rx_output_view(rx_launch *launch, const rx_tensor *view, size_t owner_index) {
    RX_ASSERT((launch->call->primitive->aliases | launch->call->overwrites) & RX_ARG(owner_index));
    launch->result = rx_value_new_view(launch->cpu->pool, view, launch->args[owner_index]);
}

int64_t rx_no_scratch(const rx_launch *launch) {
    (void)launch;
    return 0;
}

bool rx_may_overwrite(const rx_launch *launch, size_t index) {
    const rx_value *value = launch->args[index];
    return index < 64 && (launch->call->overwrites & RX_ARG(index)) &&
           value->kind == RX_VALUE_TENSOR && value->self && value->self->references == 1 &&
           value->buffer && value->buffer->references == 1;
}
