/* The tensors that an instance carries from one run to the next. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/kernels.h"
#include "library/instance.h"
#include "runtime/carried.h"

static rx_tensor place_for(const rx_instance *self, size_t index, const rx_tensor *tensor) {
    rx_tensor place = rx_carried_form(tensor->dtype, tensor->rank, tensor->shape,
                                      (int)self->model->states[index].growing_axis);
    place.data = self->states[index].memory;
    return place;
}

/* Keeps the elements that the state has. Growing to twice the size makes appends cheap. */
static void reserve(rx_instance *self, size_t index, size_t size) {
    rx_state *state = &self->states[index];
    if (state->memory && size <= state->capacity)
        return;
    if (self->options.workspace)
        rx_throw(RX_CODE_ASSUMPTION_VIOLATED,
                 "the state of `%s` would be larger than the assumptions allow",
                 self->model->inputs[self->model->states[index].input].name);
    size_t capacity = self->model->states[index].growing_axis < 0 ? size : 2 * size;
    char *memory = rx_try_aligned(capacity);
    if (!memory)
        rx_throw_out_of_memory(capacity);
    if (state->memory && state->tensor.dtype)
        memcpy(memory, state->memory, rx_tensor_bytes(&state->tensor));
    free(state->memory);
    state->tensor.data = state->memory = memory;
    state->capacity = capacity;
}

void rx_lend_state(rx_instance *self, size_t index, rx_value *out) {
    const rx_saved_state *saved = &self->model->states[index];
    const rx_state *state = &self->states[index];
    *out = (rx_value){.kind = RX_VALUE_TENSOR, .tensor = state->tensor};
    if (!state->tensor.dtype) {
        rx_tensor form = rx_form_of_port(self, &self->model->inputs[saved->input]);
        reserve(self, index, rx_tensor_bytes(&form));
        out->tensor = place_for(self, index, &form);
        memset(state->memory, 0, rx_tensor_bytes(&form));
    }
    if (saved->growing_axis < 0)
        return;
    size_t position =
        (size_t)out->tensor.strides[saved->growing_axis] * rx_dtype_size(out->tensor.dtype);
    out->growing_axis = (int)saved->growing_axis;
    out->room = (int64_t)(state->capacity / position) - out->tensor.shape[saved->growing_axis];
    out->room = out->room > 0 ? out->room : 0;
}

void rx_secure_state(rx_instance *self, size_t index, rx_value **result) {
    rx_tensor place = place_for(self, index, &(*result)->tensor);
    if (rx_lies_at(&(*result)->tensor, &place) &&
        rx_tensor_bytes(&place) <= self->states[index].capacity)
        return;
    /* A result that the pool does not hold may show a state that is about to be overwritten. */
    if (!(*result)->buffer) {
        rx_pool_make_room(&self->pool, rx_tensor_bytes(&place) + RX_STEP_PADDING);
        *result = rx_value_copy_of(&self->cpu, &(*result)->tensor);
    }
}

void rx_reserve_state(rx_instance *self, size_t index, const rx_tensor *tensor) {
    reserve(self, index, rx_tensor_bytes(tensor));
}

void rx_commit_state(rx_instance *self, size_t index, const rx_tensor *tensor) {
    rx_tensor place = place_for(self, index, tensor);
    if (!rx_lies_at(tensor, &place))
        rx_kernel_copy(&self->cpu, tensor, &place);
    self->states[index].tensor = place;
}
