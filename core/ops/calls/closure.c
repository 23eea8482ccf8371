/* Functions with some of their last arguments already given. */
#include "ir/match.h"
#include "ops/calls/calls.h"
#include "ops/toolkit/family.h"

static const rx_type *infer_make_closure(rx_builder *b, const rx_node *call) {
    const rx_type *function = call->args[0]->type;
    rx_nodes captured = rx_field_stand_ins(b, call->args[1]);
    if (function->any_params)
        return function;
    if (captured.count > function->field_count)
        rx_fail(b, rx_at_arg(b, 1), RX_CODE_ARGUMENT_COUNT,
                "%s takes %zu arguments, so it cannot capture %zu", rx_describe_arg(b, call, 0),
                function->field_count, captured.count);
    size_t open = function->field_count - captured.count;
    const rx_type *const *last = function->fields + open;
    rx_infer_call(b, rx_func_type(b->arena, last, captured.count, NULL, true), "the captures",
                  captured);
    return rx_func_type(b->arena, function->fields, open, function->result, function->pure);
}

static const rx_type *infer_invoke(rx_builder *b, const rx_node *call) {
    const rx_node *closure = call->args[0];
    const rx_type *type = closure->type;
    if (type->kind == RX_TYPE_OBJECT)
        return rx_declared_result(b, call);
    if (type->kind != RX_TYPE_FUNC)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_ARGUMENT_KIND, "%s must be a closure",
                rx_describe_arg(b, call, 0));
    if (!type->pure && !(call->op->flags & RX_OP_IMPURE))
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_IMPURE_CALL, "%s is impure, so it needs invoke_closure",
                rx_describe_arg(b, call, 0));
    const rx_type *result = rx_infer_call(b, type, closure->name ? closure->name : "the closure",
                                          rx_field_stand_ins(b, call->args[1]));
    if (call->sinfo_count == 0)
        return result;
    rx_match match = {.b = b, .subject = "the result", .inside = "/sinfo_args"};
    return rx_match_check(&match, &(rx_node){.kind = RX_NODE_CALL, .type = result},
                          rx_declared_result(b, call));
}

#define PLUMBING (RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD)

const rx_op rx_closure_ops[] = {
    {.name = "make_closure",
     .doc = "Captures values, which follow the arguments of each later call.",
     .params = RX_PARAMS({"func", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE}),
     .flags = PLUMBING,
     .role = RX_ROLE_MAKE_CLOSURE,
     .infer = infer_make_closure,
     .primitive = &rx_primitive_make_closure},
    {.name = "invoke_closure",
     .doc = "Calls a closure that may have effects.",
     .params = RX_PARAMS({"closure", RX_TAKES_ANY}, {"args", RX_TAKES_TUPLE}),
     .flags = PLUMBING | RX_OP_TAKES_SINFO | RX_OP_IMPURE,
     .role = RX_ROLE_INVOKE_CLOSURE,
     .infer = infer_invoke,
     .primitive = &rx_primitive_invoke},
    {.name = "invoke_pure_closure",
     .doc = "Calls a closure that has no effects.",
     .params = RX_PARAMS({"closure", RX_TAKES_ANY}, {"args", RX_TAKES_TUPLE}),
     .flags = PLUMBING | RX_OP_TAKES_SINFO,
     .role = RX_ROLE_INVOKE_CLOSURE,
     .infer = infer_invoke,
     .primitive = &rx_primitive_invoke},
    {0},
};
