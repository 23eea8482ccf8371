/* From what a caller gives to the arguments of the plan. */
#include <inttypes.h>
#include <string.h>

#include "library/instance.h"

static rx_state *state_of(const rx_instance *self, size_t input) {
    const rx_saved_state *saved = self->state_of_input[input];
    return saved ? &self->states[saved - self->model->states] : NULL;
}

static void note_symbols(rx_instance *self, const rx_port *port, const rx_tensor *tensor) {
    for (int axis = 0; axis < port->rank && tensor->rank == port->rank; axis++)
        if (port->extents[axis]->kind == RX_DIM_SYMBOL)
            self->symbols[port->extents[axis]->value] = tensor->shape[axis];
}

/* A state knows the symbols that no other input has. */
static void note_symbols_of_states(rx_instance *self, const void *const *given) {
    for (size_t i = 0; i < self->model->input_count; i++)
        if (state_of(self, i) && state_of(self, i)->tensor.dtype && !given[i])
            note_symbols(self, &self->model->inputs[i], &state_of(self, i)->tensor);
}

static void note_given(rx_instance *self, const rx_order *order, const rx_dim *extent) {
    for (size_t k = 0; k < self->model->symbol_count; k++)
        if (self->model->symbols[k] == extent)
            self->symbols[extent->value] = order->symbols[k];
}

void rx_take_symbols(rx_instance *self, const rx_order *order) {
    const rx_saved_model *model = self->model;
    for (size_t i = 0; i < model->symbol_count; i++) {
        const rx_dim *symbol = model->symbols[i];
        if (order->symbols[i] < symbol->range.low)
            rx_throw(RX_CODE_INPUT_MISMATCH, "`%s` is %" PRId64 ", but cannot be below %" PRId64,
                     symbol->name, order->symbols[i], symbol->range.low);
        self->symbols[symbol->value] = order->symbols[i];
    }
    if (model->state_count == 0)
        return;
    note_symbols_of_states(self, order->inputs);
    /* The caller's memory has the size that the caller's symbols say, whatever a state says. */
    for (size_t i = 0; i < model->input_count; i++)
        for (int axis = 0; order->inputs[i] && axis < model->inputs[i].rank; axis++)
            note_given(self, order, model->inputs[i].extents[axis]);
}

void rx_find_symbols_in(rx_instance *self, const rx_tensor *inputs) {
    for (size_t i = 0; i < self->model->symbol_count; i++)
        self->symbols[self->model->symbols[i]->value] = 0;
    for (size_t i = 0; i < self->model->input_count; i++)
        if (inputs[i].dtype)
            note_symbols(self, &self->model->inputs[i], &inputs[i]);
}

rx_tensor rx_form_of_port(const rx_instance *self, const rx_port *port) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < port->rank; axis++)
        shape[axis] = rx_dim_evaluate(port->extents[axis], self->symbols);
    return rx_tensor_of(port->dtype, port->rank, shape);
}

/* The elements of a shape or an integer prim, or NULL for an input that the symbols do not give. */
static void *elements_from_symbols(rx_instance *self, const rx_port *port, const rx_tensor *form) {
    const rx_value_type *type = port->type;
    const rx_dim *const *dims = type->kind == RX_VALUE_SHAPE ? type->shape : type->values;
    if (type->kind == RX_VALUE_TENSOR || (type->kind == RX_VALUE_PRIM && !dims))
        return NULL;
    int64_t *elements = RX_NEW_ARRAY(&self->passing, int64_t, RX_MAX_RANK);
    for (int64_t i = 0; i < rx_tensor_count(form); i++) {
        int64_t value = rx_dim_evaluate(dims[i], self->symbols);
        if (!rx_dtype_holds(form->dtype, value))
            rx_throw(RX_CODE_INPUT_MISMATCH, "`%s` is %" PRId64 ", which %s cannot hold",
                     port->name, value, rx_dtype_name(form->dtype));
        rx_store_int(form->dtype, elements + i, value);
    }
    return elements;
}

/* A state may have taught a symbol, such as `past`, that is part of another input's extent. */
static void check_extents_as_given(rx_instance *self, const rx_order *order, size_t input) {
    const rx_port *port = &self->model->inputs[input];
    for (size_t k = 0; k < self->model->symbol_count; k++) {
        const rx_dim *symbol = self->model->symbols[k];
        int64_t held = self->symbols[symbol->value];
        if (held == order->symbols[k])
            continue;
        self->symbols[symbol->value] = order->symbols[k];
        rx_tensor meant = rx_form_of_port(self, port);
        self->symbols[symbol->value] = held;
        if (rx_tensor_count(&meant) != rx_tensor_count(&self->tensors[input]))
            rx_throw(RX_CODE_INPUT_MISMATCH,
                     "`%s` is %" PRId64 ", but the state has %" PRId64
                     ", and the size of `%s` depends on it",
                     symbol->name, order->symbols[k], held, port->name);
    }
}

const rx_tensor *rx_inputs_of_order(rx_instance *self, const rx_order *order) {
    static const int64_t nothing;
    for (size_t i = 0; i < self->model->input_count; i++) {
        const rx_port *port = &self->model->inputs[i];
        rx_tensor *tensor = &self->tensors[i];
        if (state_of(self, i) && !order->inputs[i]) {
            *tensor = (rx_tensor){0};
            continue;
        }
        *tensor = rx_form_of_port(self, port);
        check_extents_as_given(self, order, i);
        tensor->data =
            order->inputs[i] ? (void *)order->inputs[i] : elements_from_symbols(self, port, tensor);
        if (!tensor->data && rx_tensor_count(tensor) > 0)
            rx_throw(RX_CODE_MISSING_INPUT, "the input `%s` is NULL", port->name);
        if (tensor->data && rx_tensor_count(tensor) > 0 && rx_pool_holds(&self->pool, tensor->data))
            rx_throw(RX_CODE_INPUT_MISMATCH,
                     "the input `%s` is an output of the last run, whose memory "
                     "this run needs; give that output a `buffer`",
                     port->name);
        tensor->data = tensor->data ? tensor->data : (void *)&nothing;
    }
    for (size_t i = 0; i < self->model->state_count; i++) {
        rx_tensor *given = &self->tensors[self->model->states[i].input];
        if (!given->dtype)
            continue;
        rx_reserve_state(self, i, given);
        rx_commit_state(self, i, given);
        *given = (rx_tensor){0};
    }
    return self->tensors;
}

/* A tensor that cannot stand for the shape or prim stays a tensor, which the plan then refuses. */
static void fill_value(rx_value *value, const rx_port *port, const rx_tensor *tensor) {
    *value = (rx_value){.kind = RX_VALUE_TENSOR, .tensor = *tensor};
    if (port->type->kind == RX_VALUE_PRIM && tensor->rank == 0)
        value->kind = RX_VALUE_PRIM;
    if (port->type->kind != RX_VALUE_SHAPE || tensor->dtype != RX_INT64 || tensor->rank != 1 ||
        tensor->shape[0] > RX_MAX_RANK)
        return;
    *value = (rx_value){.kind = RX_VALUE_SHAPE, .tensor.rank = (int)tensor->shape[0]};
    for (int axis = 0; axis < value->tensor.rank; axis++)
        value->tensor.shape[axis] = rx_load_int(RX_INT64, rx_tensor_element(tensor, axis));
}

/* `next` counts the ports, which are the leaves of the parameters' types in order. */
static rx_value *argument_for(rx_instance *self, const rx_value_type *type, const rx_tensor *inputs,
                              size_t *next) {
    rx_value *value = RX_NEW(&self->passing, rx_value);
    if (type->kind == RX_VALUE_TUPLE) {
        *value = (rx_value){.kind = RX_VALUE_TUPLE, .field_count = type->field_count};
        value->fields = RX_NEW_ARRAY(&self->passing, rx_value *, type->field_count);
        for (size_t i = 0; i < type->field_count; i++)
            value->fields[i] = argument_for(self, type->fields[i], inputs, next);
        return value;
    }
    size_t input = (*next)++;
    if (inputs[input].dtype)
        fill_value(value, &self->model->inputs[input], &inputs[input]);
    else
        rx_lend_state(self, (size_t)(state_of(self, input) - self->states), value);
    return value;
}

rx_value **rx_arguments_for(rx_instance *self, const rx_tensor *inputs) {
    const rx_segment *body = &self->model->plan.entry->body;
    rx_value **args = RX_NEW_ARRAY(&self->passing, rx_value *, body->param_count);
    size_t next = 0;
    for (size_t i = 0; i < body->param_count; i++)
        args[i] = argument_for(self, body->params[i].target.type, inputs, &next);
    return args;
}
