/* Calls of functions that are registered through the C API. */
#include "ir/registered.h"
#include "ops/calls/calls.h"
#include "ops/toolkit/family.h"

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

static void lower_in_place(const rx_node *call, void *params) {
    const rx_attr *indices = rx_attr_of(call, "inplace_indices");
    *(rx_in_place_params *)params = (rx_in_place_params){indices->ints, indices->count};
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
     .primitive = &rx_primitive_call_with_outputs},
    {.name = "call_pure_packed",
     .doc = "Calls an external function that has no effects.",
     .params = PACKED_PARAMS,
     .flags = CALLS,
     .infer = infer_packed,
     .primitive = &rx_primitive_call_packed},
    {.name = "call_inplace_packed",
     .doc = "Calls an external function that writes results over some of its arguments.",
     .params = PACKED_PARAMS,
     .attrs = RX_ATTRS({"inplace_indices", RX_ATTR_INTS, RX_REQUIRED}),
     .flags = CALLS,
     .variant = 1,
     .infer = infer_packed,
     .primitive = &rx_primitive_call_in_place,
     .lower = lower_in_place},
    {.name = "call_builtin_with_ctx",
     .doc = "Calls an external function that may have effects.",
     .params = RX_PARAMS({"func", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = CALLS | RX_OP_IMPURE,
     .infer = infer_packed,
     .primitive = &rx_primitive_call_with_tuple},
    {.name = "call_py_func",
     .doc = "Calls a Python function by its name.",
     .params = RX_PARAMS({"func_name", RX_TAKES_STRING}, {"args", RX_TAKES_TUPLE}),
     .flags = CALLS,
     .infer = infer_by_name,
     .primitive = &rx_primitive_call_with_tuple},
    {0},
};
