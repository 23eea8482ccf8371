#include "ir/launch.h"

const rx_tensor *rx_input(const rx_launch *launch, size_t index) {
    bool given = index < launch->call->arg_count && launch->args[index]->kind != RX_VALUE_NULL;
    return given ? &launch->args[index]->tensor : NULL;
}

int64_t rx_input_int(const rx_launch *launch, size_t index) {
    const rx_tensor *scalar = rx_input(launch, index);
    return rx_load_int(scalar->dtype, scalar->data);
}

int64_t rx_evaluate(const rx_launch *launch, const rx_dim *dim) {
    return rx_dim_is_int(dim) ? dim->value : rx_dim_evaluate(dim, launch->symbols);
}

rx_tensor rx_form_of(const rx_launch *launch, const rx_type *type) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = rx_evaluate(launch, type->shape[axis]);
    return rx_tensor_of(type->dtype, type->rank, shape);
}

const rx_tensor *rx_output(rx_launch *launch) {
    rx_tensor form = rx_form_of(launch, launch->call->type);
    return rx_output_as(launch, &form);
}

const rx_tensor *rx_output_as(rx_launch *launch, const rx_tensor *form) {
    launch->result = rx_value_new_tensor(launch->cpu->pool, form);
    return &launch->result->tensor;
}

void rx_output_view(rx_launch *launch, const rx_tensor *view, size_t owner_index) {
    launch->result = rx_value_new_view(launch->cpu->pool, view, launch->args[owner_index]);
}

bool rx_may_overwrite(const rx_launch *launch, size_t index) {
    const rx_value *value = launch->args[index];
    return index < 64 && (launch->last_uses >> index & 1) && value->kind == RX_VALUE_TENSOR &&
           value->self && value->self->references == 1 && value->buffer &&
           value->buffer->references == 1;
}
