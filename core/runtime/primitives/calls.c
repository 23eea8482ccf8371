/* Primitives that call closures, loop-level functions and external functions. */
#include "runtime/machine.h"
#include "runtime/primitives.h"

static void run_make_closure(rx_launch *launch) {
    const rx_value *function = launch->args[0], *captured = launch->args[1];
    size_t count = captured->field_count + function->field_count;
    rx_value *closure = rx_value_new(launch->cpu->pool, RX_VALUE_FUNCTION, count);
    closure->function = function->function;
    closure->string = function->string;
    for (size_t i = 0; i < count; i++)
        closure->fields[i] = rx_value_retain(i < captured->field_count
                                                 ? captured->fields[i]
                                                 : function->fields[i - captured->field_count]);
    launch->result = closure;
}

RX_PRIMITIVE(make_closure, .aliases = RX_ANY_ARG, .is_instant = true);

static void run_invoke(rx_launch *launch) {
    const rx_value *args = launch->args[1];
    launch->result =
        rx_call_value(launch->machine, launch->args[0], args->fields, args->field_count);
}

RX_PRIMITIVE(invoke, .aliases = RX_ANY_ARG);

/* A field for each parameter: a new tensor where the function writes, or else the argument. */
static void place_bytecode(rx_launch *launch) {
    const rx_bytecode_params *params = launch->call->params;
    rx_pool *pool = launch->cpu->pool;
    launch->result = rx_value_new(pool, RX_VALUE_TUPLE, params->param_count);
    for (size_t i = 0; i < params->param_count; i++) {
        const rx_tensor *given = rx_input(launch, i);
        rx_tensor form = rx_tensor_of(given->dtype, given->rank, given->shape);
        launch->result->fields[i] = params->code.buffers.items[i].is_written
                                        ? rx_value_new_tensor(pool, &form)
                                        : rx_value_retain(launch->args[i]);
    }
}

static void run_bytecode(rx_launch *launch) {
    const rx_bytecode_params *params = launch->call->params;
    rx_cpu *cpu = launch->cpu;
    place_bytecode(launch);
    rx_tensor *inputs = rx_scratch(cpu, (int64_t)params->code.input_count, sizeof *inputs);
    for (size_t i = 0; i < params->code.input_count; i++) {
        const rx_tensor *given = rx_input(launch, i);
        if (params->code.buffers.items[i].is_written) {
            inputs[i] = launch->result->fields[i]->tensor;
            rx_kernel_copy(cpu, given, &inputs[i]);
        } else {
            inputs[i] = rx_row_major(cpu, given, given->dtype);
        }
    }
    rx_run_bytecode(cpu, &params->code, inputs, &launch->machine->host->deadline);
}

RX_PRIMITIVE(bytecode, .params_size = sizeof(rx_bytecode_params), .aliases = RX_ANY_ARG,
             .place = place_bytecode, .scratch = rx_bytecode_scratch);

/* ---- External functions ---- */

static void call_with(rx_launch *launch, rx_value *const *args, size_t count,
                      const bool *writable) {
    rx_external_call call = {launch->args[0], args, count, writable};
    launch->result = rx_call_external(launch->machine, &call);
}

static void run_call_packed(rx_launch *launch) {
    call_with(launch, launch->args + 1, launch->arg_count - 1, NULL);
}

RX_PRIMITIVE(call_packed, .aliases = RX_ANY_ARG);

static void run_call_with_tuple(rx_launch *launch) {
    call_with(launch, launch->args[1]->fields, launch->args[1]->field_count, NULL);
}

RX_PRIMITIVE(call_with_tuple, .aliases = RX_ANY_ARG);

static bool *all_false(const rx_launch *launch, size_t count) {
    return rx_scratch_zeros(launch->cpu, (int64_t)count, sizeof(bool));
}

/* Makes the result the arguments at `indices`, in place of what the function returned. */
static void output_arguments(rx_launch *launch, const rx_value *all, const int64_t *indices) {
    const rx_value_type *type = launch->type;
    rx_value_release(launch->result);
    if (type->kind != RX_VALUE_TUPLE) {
        launch->result = rx_value_retain(all->fields[indices[0]]);
        return;
    }
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        launch->result->fields[i] = rx_value_retain(all->fields[indices[i]]);
}

static void run_call_with_outputs(rx_launch *launch) {
    const rx_value_type *type = launch->type;
    const rx_value *inputs = launch->args[1];
    bool several = type->kind == RX_VALUE_TUPLE;
    size_t first = inputs->field_count, outputs = several ? type->field_count : 1;
    rx_value *all = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, first + outputs);
    bool *writable = all_false(launch, all->field_count);
    int64_t *indices = rx_scratch(launch->cpu, (int64_t)outputs, sizeof *indices);
    for (size_t i = 0; i < first; i++)
        all->fields[i] = rx_value_retain(inputs->fields[i]);
    for (size_t i = 0; i < outputs; i++) {
        rx_tensor form = rx_form_of(launch, several ? type->fields[i] : type);
        all->fields[first + i] = rx_value_new_zeros(launch->cpu->pool, &form);
        writable[first + i] = true;
        indices[i] = (int64_t)(first + i);
    }
    call_with(launch, all->fields, all->field_count, writable);
    output_arguments(launch, all, indices);
    rx_value_release(all);
}

RX_PRIMITIVE(call_with_outputs, .params_size = 0);

/* The argument itself where nothing else can see a change to it, and otherwise a copy. */
static rx_value *own_tensor(const rx_launch *launch, size_t index) {
    rx_value *value = launch->args[index];
    if (value->kind != RX_VALUE_TENSOR)
        rx_throw(RX_CODE_ARGUMENT_KIND, "only a tensor can be changed in place, not %s",
                 rx_value_string(launch->machine->host->arena, value));
    bool alone = rx_may_overwrite(launch, index) && rx_tensor_is_row_major(&value->tensor) &&
                 rx_tensor_is_aligned(&value->tensor);
    for (size_t i = 0; i < launch->arg_count; i++)
        alone = alone && (i == index || launch->args[i] != value);
    return alone ? rx_value_retain(value) : rx_value_copy_of(launch->cpu, &value->tensor);
}

/* A function whose outputs are all in place need not return them. */
static void run_call_in_place(rx_launch *launch) {
    const rx_in_place_params *params = launch->call->params;
    rx_value *all = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, launch->arg_count - 1);
    bool *writable = all_false(launch, all->field_count), any_new = false;
    for (size_t i = 0; i < params->count; i++) {
        if (params->indices[i] < 0)
            any_new = true;
        else
            writable[params->indices[i]] = true;
    }
    for (size_t i = 0; i < all->field_count; i++)
        all->fields[i] =
            writable[i] ? own_tensor(launch, i + 1) : rx_value_retain(launch->args[i + 1]);
    call_with(launch, all->fields, all->field_count, writable);
    if (launch->result->kind == RX_VALUE_NULL && !any_new)
        output_arguments(launch, all, params->indices);
    rx_value_release(all);
}

RX_PRIMITIVE(call_in_place, .params_size = sizeof(rx_in_place_params), .aliases = RX_ANY_ARG,
             .overwrites = RX_ANY_ARG);
