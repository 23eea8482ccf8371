/* Calls of functions that are registered through the C API. */
#include "ir/interchange.h"
#include "ir/registered.h"
#include "ops/calls.h"
#include "ops/external_call.h"
#include "ops/family.h"

static const rx_type *infer_destination_passing(rx_builder *b, const rx_node *call) {
    rx_output_stand_ins(b, call);
    return rx_declared_result(b, call);
}

static const rx_type *infer_packed(rx_builder *b, const rx_node *call) {
    if (!call->args[0]->type->any_params)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_ARGUMENT_KIND,
                "%s must be an external function: {\"extern\": NAME}", rx_describe_arg(b, call, 0));
    const rx_type *result = rx_declared_result(b, call);
    if (call->op->variant)
        rx_check_inplace_indices(b, call, (rx_nodes){call->args + 1, call->arg_count - 1}, result);
    return result;
}

static const rx_type *infer_by_name(rx_builder *b, const rx_node *call) {
    rx_check_registered(b, rx_at_arg(b, 0), rx_resolve(call->args[0])->string);
    return rx_declared_result(b, call);
}

static void call_with(rx_launch *launch, rx_value *const *args, size_t count,
                      const bool *writable) {
    rx_external_call call = {launch->args[0], args, count, writable, launch->call->type};
    launch->result = rx_call_external(launch->cpu, launch->host, &call);
}

static void run_packed(rx_launch *launch) {
    call_with(launch, launch->args + 1, launch->call->arg_count - 1, NULL);
}

static void run_with_tuple(rx_launch *launch) {
    call_with(launch, launch->args[1]->fields, launch->args[1]->field_count, NULL);
}

static bool *all_false(const rx_launch *launch, size_t count) {
    return rx_scratch_zeros(launch->cpu, (int64_t)count, sizeof(bool));
}

/* Makes the result the arguments at `indices`, in place of what the function returned. */
static void output_arguments(rx_launch *launch, const rx_value *all, const int64_t *indices) {
    const rx_type *type = launch->call->type;
    rx_value_release(launch->result);
    if (type->kind != RX_TYPE_TUPLE) {
        launch->result = rx_value_retain(all->fields[indices[0]]);
        return;
    }
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        launch->result->fields[i] = rx_value_retain(all->fields[indices[i]]);
}

static void run_destination_passing(rx_launch *launch) {
    const rx_type *type = launch->call->type;
    const rx_value *inputs = launch->args[1];
    bool several = type->kind == RX_TYPE_TUPLE;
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

/* The argument itself where nothing else can see a change to it, and otherwise a copy. */
static rx_value *own_tensor(const rx_launch *launch, size_t index) {
    rx_value *value = launch->args[index];
    if (value->kind != RX_VALUE_TENSOR)
        rx_throw(RX_CODE_ARGUMENT_KIND, "only a tensor can be changed in place, not %s",
                 rx_value_string(launch->host->arena, value));
    bool alone = rx_may_overwrite(launch, index) && rx_tensor_is_row_major(&value->tensor) &&
                 rx_tensor_is_aligned(&value->tensor);
    for (size_t i = 0; i < launch->call->arg_count; i++)
        alone = alone && (i == index || launch->args[i] != value);
    return alone ? rx_value_retain(value) : rx_value_copy_of(launch->cpu, &value->tensor);
}

/* A function whose outputs are all in place need not return them. */
static void run_in_place(rx_launch *launch) {
    const rx_attr *indices = rx_attr_of(launch->call, "inplace_indices");
    rx_value *all = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, launch->call->arg_count - 1);
    bool *writable = all_false(launch, all->field_count), any_new = false;
    for (size_t i = 0; i < indices->count; i++) {
        if (indices->ints[i] < 0)
            any_new = true;
        else
            writable[indices->ints[i]] = true;
    }
    for (size_t i = 0; i < all->field_count; i++)
        all->fields[i] =
            writable[i] ? own_tensor(launch, i + 1) : rx_value_retain(launch->args[i + 1]);
    call_with(launch, all->fields, all->field_count, writable);
    if (launch->result->kind == RX_VALUE_NULL && !any_new)
        output_arguments(launch, all, indices->ints);
    rx_value_release(all);
}

#define PACKED_PARAMS RX_PARAMS({"func", RX_TAKES_FUNC}, {"args", RX_TAKES_ANY, 0, RX_VARIADIC})
#define CALLS                                                                                      \
    (RX_OP_CALLS_EXTERNAL | RX_OP_TAKES_SINFO | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD)

const rx_op rx_external_ops[] = {
    {.name = "call_dps_packed",
     .doc = "Calls an external function with the arguments, then new tensors for it to fill.",
     .params = RX_PARAMS({"func", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = CALLS,
     .infer = infer_destination_passing,
     .run = run_destination_passing},
    {.name = "call_pure_packed",
     .doc = "Calls an external function that has no effects.",
     .params = PACKED_PARAMS,
     .flags = CALLS,
     .infer = infer_packed,
     .run = run_packed},
    {.name = "call_inplace_packed",
     .doc = "Calls an external function that writes results over some of its arguments.",
     .params = PACKED_PARAMS,
     .attrs = RX_ATTRS({"inplace_indices", RX_ATTR_INTS, RX_REQUIRED}),
     .flags = CALLS,
     .variant = 1,
     .infer = infer_packed,
     .run = run_in_place},
    {.name = "call_builtin_with_ctx",
     .doc = "Calls an external function that may have effects.",
     .params = RX_PARAMS({"func", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = CALLS | RX_OP_IMPURE,
     .infer = infer_packed,
     .run = run_with_tuple},
    {.name = "call_py_func",
     .doc = "Calls a Python function by its name.",
     .params = RX_PARAMS({"func_name", RX_TAKES_STRING}, {"args", RX_TAKES_TUPLE}),
     .flags = CALLS,
     .infer = infer_by_name,
     .run = run_with_tuple},
    {0},
};
