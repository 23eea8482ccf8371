/* One run of an instance, and its outputs. */
#include <stdio.h>
#include <string.h>

#include "kernels/kernels.h"
#include "library/instance.h"

typedef struct run {
    rx_instance *self;
    const rx_order *order;
    const rx_tensor *inputs; /* NULL for those of the order */
    rx_machine machine;
    rx_text printed;
    bool is_in_plan;
} run;

static void begin_call(rx_instance *self) {
    rx_arena_free(&self->passing);
    self->passing.next = self->passing_memory;
    self->passing.end = self->passing_memory + self->passing_size;
}

static void size_outputs(void *argument) {
    const run *work = argument;
    rx_instance *self = work->self;
    rx_take_symbols(self, work->order);
    for (size_t i = 0; i < self->model->output_count; i++) {
        const rx_port *port = &self->model->outputs[i];
        const rx_outlet *outlet = &work->order->outlets[i];
        bool is_known = true;
        for (int axis = 0; axis < port->rank; axis++) {
            is_known &= port->extents[axis] != NULL;
            outlet->shape[axis] =
                port->extents[axis] ? rx_dim_evaluate(port->extents[axis], self->symbols) : -1;
        }
        rx_tensor form = is_known ? rx_form_of_port(self, port) : (rx_tensor){0};
        *outlet->count = is_known ? (size_t)rx_tensor_count(&form) : 0;
    }
}

bool rx_size_outputs(rx_instance *self, const rx_order *order, rx_failure *failure) {
    return rx_guard(size_outputs, &(run){self, order}, failure);
}

static void list_leaves(rx_instance *self, rx_value *value, size_t *count) {
    for (size_t i = 0; value->kind == RX_VALUE_TUPLE && i < value->field_count; i++)
        list_leaves(self, value->fields[i], count);
    if (value->kind == RX_VALUE_TUPLE)
        return;
    RX_ASSERT(*count < self->model->output_count + self->model->state_count);
    self->results[(*count)++] = value;
}

static rx_tensor tensor_in(rx_value *value) {
    if (value->kind != RX_VALUE_SHAPE)
        return value->tensor;
    rx_tensor vector = rx_tensor_of(RX_INT64, 1, &(int64_t){value->tensor.rank});
    vector.data = value->tensor.shape;
    return vector;
}

/* No output may show a state, whose memory is about to change. One that stays in the instance must
 * also be row-major, and show no input. */
static void secure_output(rx_instance *self, size_t index, const rx_outlet *outlet) {
    rx_value **result = &self->results[index];
    rx_tensor tensor = tensor_in(*result);
    if (outlet->buffer && (size_t)rx_tensor_count(&tensor) > outlet->capacity)
        rx_throw(RX_CODE_INVALID_ARGUMENT,
                 "the output `%s` is %s, but its buffer holds only %zu elements",
                 self->model->outputs[index].name, rx_tensor_string(&self->passing, &tensor),
                 outlet->capacity);
    bool is_own = (*result)->buffer != NULL;
    if (outlet->buffer ? is_own || self->model->state_count == 0
                       : is_own && rx_tensor_is_row_major(&tensor))
        return;
    rx_pool_make_room(&self->pool, rx_tensor_bytes(&tensor) + RX_STEP_PADDING);
    tensor = tensor_in(*result);
    *result = rx_value_copy_of(&self->cpu, &tensor);
}

static void deliver(rx_instance *self, size_t index, rx_outlet *outlet) {
    rx_tensor tensor = tensor_in(self->results[index]);
    rx_tensor place = rx_tensor_of(tensor.dtype, tensor.rank, tensor.shape);
    place.data = outlet->buffer;
    if (outlet->buffer)
        rx_kernel_copy(&self->cpu, &tensor, &place);
    outlet->data = outlet->buffer ? outlet->buffer : tensor.data;
    *outlet->count = (size_t)rx_tensor_count(&tensor);
    for (int axis = 0; axis < tensor.rank; axis++)
        outlet->shape[axis] = tensor.shape[axis];
}

/* All that can fail. */
static void compute(void *argument) {
    run *work = argument;
    rx_instance *self = work->self;
    const rx_saved_model *model = self->model;
    if (work->inputs) {
        rx_find_symbols_in(self, work->inputs);
    } else {
        rx_take_symbols(self, work->order);
        work->inputs = rx_inputs_of_order(self, work->order);
    }
    rx_pool_reset(&self->pool);
    rx_value **args = rx_arguments_for(self, work->inputs);
    work->is_in_plan = true;
    rx_value *result = rx_run_plan(&work->machine, args, NULL);
    work->is_in_plan = false;
    size_t count = 0;
    list_leaves(self, result, &count);
    for (size_t i = 0; i < model->output_count; i++)
        secure_output(self, i, &work->order->outlets[i]);
    for (size_t i = 0; i < model->state_count; i++)
        rx_secure_state(self, i, &self->results[model->output_count + i]);
    for (size_t i = 0; i < model->state_count; i++)
        rx_reserve_state(self, i, &self->results[model->output_count + i]->tensor);
}

static void finish(void *argument) {
    run *work = argument;
    rx_instance *self = work->self;
    if (self->exported->transport)
        self->exported->transport->end_run(&self->host.ranks, false);
    for (size_t i = 0; i < self->model->output_count; i++)
        deliver(self, i, &work->order->outlets[i]);
    for (size_t i = 0; i < self->model->state_count; i++)
        rx_commit_state(self, i, &self->results[self->model->output_count + i]->tensor);
}

static void hand_over_printed(void *argument) {
    run *work = argument;
    const rx_instance_options *options = &work->self->options;
    options->print(rx_text_string(&work->printed), options->user);
}

static void name_site(const run *work, rx_failure *failure) {
    const char *name = work->self->model->sites[work->machine.site].name;
    size_t length = strlen(failure->message);
    if (name && failure->code != RX_CODE_INPUT_MISMATCH &&
        length + strlen(name) + sizeof " (at ``)" <= sizeof failure->message)
        (void)snprintf(failure->message + length, sizeof failure->message - length, " (at `%s`)",
                       name);
}

bool rx_run_tensors(rx_instance *self, const rx_tensor *inputs, const rx_order *order,
                    rx_failure *failure) {
    begin_call(self);
    run work = {self,
                order,
                inputs,
                {&self->host, &self->model->plan},
                {.arena = &self->passing,
                 .limit = RX_MAX_PRINTED_BYTES,
                 .limit_name = "RX_MAX_PRINTED_BYTES"}};
    self->host.seed = order->seed;
    self->host.printed = self->options.print ? &work.printed : NULL;
    bool computed = rx_guard(compute, &work, failure);
    rx_release_scratch(&self->cpu);
    if (!computed && work.is_in_plan)
        name_site(&work, failure);
    if (!computed && self->exported->transport)
        self->exported->transport->end_run(&self->host.ranks, true);
    rx_failure unprinted;
    if (work.printed.length)
        (void)rx_guard(hand_over_printed, &work, &unprinted);
    return computed && rx_guard(finish, &work, failure);
}

bool rx_run_order(rx_instance *self, const rx_order *order, rx_failure *failure) {
    return rx_run_tensors(self, NULL, order, failure);
}
