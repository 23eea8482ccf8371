#include "service/states/stepping.h"

#include "runtime/carried.h"
#include "service/states/first_values.h"

/* The room of a tensor whose growth only the run can tell. A longer append copies it. */
#define GUESSED_POSITIONS 64

static rx_value *borrowed(rx_arena *arena, rx_tensor tensor) {
    rx_value value = {.kind = RX_VALUE_TENSOR, .tensor = tensor};
    return RX_COPY_ARRAY(arena, rx_value, &value, 1);
}

/* Zeros that have no elements can lie in the state's slot, and grow there. */
static rx_value *first_value(const rx_call_space *space, const rx_type *type, int growing_axis,
                             const rx_known_symbols *symbols, void *slot) {
    int64_t shape[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = rx_dim_evaluate(type->shape[axis], symbols->values);
    rx_tensor form = rx_carried_form(type->dtype, type->rank, shape, growing_axis);
    if (rx_tensor_count(&form) > 0)
        return rx_value_new_zeros(space->cpu->pool, &form);
    form.data = slot;
    return borrowed(space->arena, form);
}

static void fill_inputs(const rx_call_space *space, const rx_model *model,
                        const rx_held_state *state, rx_value **inputs, bool *is_own) {
    const rx_carried_list *carried = &model->outputs->carried;
    rx_known_symbols symbols = {0};
    if (state->loan->step == 0)
        symbols = rx_find_symbols(space->arena, model, inputs);
    for (size_t i = 0; i < carried->count; i++) {
        const rx_carried *item = &carried->items[i];
        const rx_type *type = model->entry->body.params.items[item->param]->type;
        if (inputs[item->param])
            continue;
        is_own[i] = true;
        inputs[item->param] = symbols.values
                                  ? first_value(space, type, item->growing_axis, &symbols,
                                                rx_make_room_in_slot(state, i, 0))
                                  : borrowed(space->arena, rx_state_tensor(state, i));
    }
}

static size_t bytes_with_room(const rx_value *value) {
    rx_tensor form = value->tensor;
    form.shape[value->growing_axis] += value->room;
    form = rx_tensor_of(form.dtype, form.rank, form.shape);
    return rx_tensor_bytes(&form);
}

static size_t add_sizes(size_t a, size_t b) {
    return (size_t)rx_checked_add((int64_t)a, (int64_t)b);
}

/* The input, if it lies in its slot and may grow there; otherwise NULL. */
static rx_value *growing_input(const rx_held_state *state, const rx_carried *item, size_t index,
                               rx_value *const *inputs) {
    rx_value *input = inputs[item->param];
    int axis = item->growing_axis;
    if (axis < 0 || axis >= input->tensor.rank ||
        input->tensor.data != rx_make_room_in_slot(state, index, 0))
        return NULL;
    const rx_tensor *tensor = &input->tensor;
    rx_tensor form = rx_carried_form(tensor->dtype, tensor->rank, tensor->shape, axis);
    form.data = tensor->data;
    input->growing_axis = axis;
    if (!rx_lies_at(tensor, &form))
        return NULL;
    input->tensor = form;
    return input;
}

/* An input that the caller gave gets none, though it may be a part of what the state holds. */
static void give_room(const rx_call_space *space, const rx_model *model, const rx_held_state *state,
                      rx_value **inputs, const bool *is_own) {
    const rx_carried_list *carried = &model->outputs->carried;
    rx_known_symbols symbols = rx_find_symbols(space->arena, model, inputs);
    size_t foreseen = 0;
    for (size_t i = 0; i < carried->count; i++) {
        rx_value *input = is_own[i] ? growing_input(state, &carried->items[i], i, inputs) : NULL;
        if (!input)
            continue;
        int64_t before = input->tensor.shape[input->growing_axis], after = 0;
        bool is_known =
            rx_foresee(&symbols, carried->items[i].type->shape[input->growing_axis], &after);
        input->room = !is_known ? GUESSED_POSITIONS : after > before ? after - before : 0;
        if (is_known && after >= before)
            foreseen = add_sizes(foreseen, bytes_with_room(input));
        else if (bytes_with_room(input) > state->keeper->most_bytes)
            input->room = 0;
    }
    rx_check_state_size(state, foreseen);
    for (size_t i = 0; i < carried->count; i++) {
        const rx_value *input = inputs[carried->items[i].param];
        if (input->room > 0)
            rx_make_room_in_slot(state, i, bytes_with_room(input));
    }
}

void rx_begin_step(const rx_call_space *space, const rx_model *model, const rx_held_state *state,
                   rx_value **inputs) {
    if (rx_origin_of_state(state).tensor_count != rx_carried_count(model))
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "the state was made for a model that carries other tensors");
    rx_trim_state(state);
    bool *is_own = RX_NEW_ARRAY(space->arena, bool, rx_carried_count(model));
    fill_inputs(space, model, state, inputs, is_own);
    give_room(space, model, state, inputs, is_own);
}

rx_value *rx_end_step(const rx_call_space *space, const rx_model *model, const rx_held_state *state,
                      const rx_value *result) {
    const rx_carried_list *carried = &model->outputs->carried;
    rx_value *const *values = result->fields + 1;
    size_t bytes = 0;
    for (size_t i = 0; i < carried->count; i++) {
        const rx_node *param = model->entry->body.params.items[carried->items[i].param];
        const rx_tensor *tensor = &values[i]->tensor;
        if (tensor->dtype != param->type->dtype || tensor->rank != param->type->rank)
            rx_throw(RX_CODE_INPUT_MISMATCH, "`%s` is %s, and cannot become `%s` (%s)",
                     carried->items[i].name, rx_value_string(space->arena, values[i]), param->name,
                     rx_type_string(space->arena, param->type));
        bytes = add_sizes(bytes, rx_tensor_bytes(tensor));
    }
    rx_check_state_size(state, bytes);
    for (size_t i = 0; i < carried->count; i++)
        rx_set_next_tensor(state, space->cpu, i, &values[i]->tensor,
                           carried->items[i].growing_axis);
    state->loan->bytes = bytes;
    return result->fields[0];
}
