/* Calls of loop-level functions. */
#include "ops/calls/calls.h"

#include "ir/match.h"
#include "ops/toolkit/family.h"

const rx_type *rx_declared_result(rx_builder *b, const rx_node *call) {
    if (call->sinfo_count <= 1)
        return call->sinfo_count ? call->sinfo_args[0] : rx_object_type();
    return rx_tuple_type(b->arena, call->sinfo_args, call->sinfo_count);
}

static rx_node *stand_in(rx_builder *b, const rx_type *type) {
    rx_node *node = RX_NEW(b->arena, rx_node);
    *node = (rx_node){.kind = RX_NODE_GET, .type = type};
    return node;
}

static bool can_allocate(const rx_type *type) {
    bool known =
        (type->kind == RX_TYPE_TENSOR || type->kind == RX_TYPE_DTENSOR) && rx_type_is_closed(type);
    for (int axis = 0; known && axis < type->rank; axis++)
        known = type->shape[axis] != NULL;
    return known;
}

rx_nodes rx_output_stand_ins(rx_builder *b, const rx_node *call) {
    const rx_type *result = rx_declared_result(b, call);
    bool several = result->kind == RX_TYPE_TUPLE;
    size_t count = several ? result->field_count : 1;
    rx_node **outputs = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = stand_in(b, several ? result->fields[i] : result);
        if (!can_allocate(outputs[i]->type))
            rx_fail(
                b, "/sinfo_args", RX_CODE_MISSING_ANNOTATION,
                "`sinfo_args` must give the dtype and shape of each output tensor, but gives %s",
                call->sinfo_count ? rx_type_string(b->arena, result) : "nothing");
    }
    return (rx_nodes){outputs, count};
}

const int64_t *rx_check_inplace_indices(rx_builder *b, const rx_node *call, rx_nodes args,
                                        const rx_type *result) {
    const rx_attr *indices = rx_attr_of(call, "inplace_indices");
    const char *at = rx_at_attr(b, "inplace_indices");
    const char *listed = rx_ints_string(b->arena, indices->ints, indices->count);
    bool several = result->kind == RX_TYPE_TUPLE, any = false;
    if (indices->count != (several ? result->field_count : 1))
        rx_fail(b, at, RX_CODE_INVALID_ATTRIBUTE,
                "`inplace_indices` is %s, but must have one index for each output of %s", listed,
                rx_type_string(b->arena, result));
    bool *taken = RX_NEW_ARRAY(b->arena, bool, args.count);
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = indices->ints[i];
        if (index == -1)
            continue;
        if (index < 0 || (uint64_t)index >= args.count || taken[index])
            rx_fail(b, at, RX_CODE_INVALID_ATTRIBUTE,
                    "`inplace_indices` is %s, but each must be -1, or name another of the %zu "
                    "arguments",
                    listed, args.count);
        any = taken[index] = true;
        rx_match match = {.b = b, .subject = "an argument that is changed in place"};
        rx_match_check(&match, args.items[index], several ? result->fields[i] : result);
    }
    if (!any)
        rx_fail(b, at, RX_CODE_INVALID_ATTRIBUTE,
                "`inplace_indices` is %s, so nothing is changed in place", listed);
    return indices->ints;
}

/* The callee takes the arguments, then the outputs that are new, then the values of `tir_vars`.
 * `variant` is 1 for a call in place. */
static const rx_type *infer_call_tir(rx_builder *b, const rx_node *call) {
    const rx_node *callee = rx_resolve(call->args[0]);
    if (callee->kind != RX_NODE_GLOBAL || !callee->function->loops)
        rx_fail(b, rx_at_arg(b, 0), RX_CODE_ARGUMENT_KIND,
                "%s must be {\"global\": NAME}, for a function with \"kind\": \"loops\"",
                rx_describe_arg(b, call, 0));
    rx_nodes inputs = rx_field_stand_ins(b, call->args[1]), outputs = rx_output_stand_ins(b, call);
    const rx_type *result = rx_declared_result(b, call), *variables = rx_arg_type(call, 2);
    const int64_t *in_place =
        call->op->variant ? rx_check_inplace_indices(b, call, inputs, result) : NULL;
    rx_node_list all = {0};
    for (size_t i = 0; i < inputs.count; i++)
        RX_PUSH(b->arena, &all, inputs.items[i]);
    for (size_t i = 0; i < outputs.count; i++)
        if (!in_place || in_place[i] == -1)
            RX_PUSH(b->arena, &all, outputs.items[i]);
    for (int i = 0; variables && i < variables->rank; i++)
        RX_PUSH(b->arena, &all, stand_in(b, rx_prim_type(b->arena, RX_INT64, variables->shape[i])));
    rx_infer_call(b, callee->type, callee->function->name, (rx_nodes){all.items, all.count});
    return result;
}

/* The callee returns all its parameters, of which the outputs start as zeros. */
static rx_node *legalize_call_tir(rx_builder *b, const rx_node *call) {
    rx_nodes inputs = rx_fields(b, call->args[1]), outputs = rx_output_stand_ins(b, call);
    const int64_t *in_place = call->op->variant ? rx_attr_of(call, "inplace_indices")->ints : NULL;
    const rx_type *variables = rx_arg_type(call, 2);
    rx_node_list all = {0};
    for (size_t i = 0; i < inputs.count; i++)
        RX_PUSH(b->arena, &all, inputs.items[i]);
    int64_t *positions = RX_NEW_ARRAY(b->arena, int64_t, outputs.count);
    for (size_t i = 0; i < outputs.count; i++) {
        const rx_type *type = outputs.items[i]->type;
        bool is_new = !in_place || in_place[i] == -1;
        positions[i] = is_new ? (int64_t)all.count : in_place[i];
        if (is_new)
            RX_PUSH(b->arena, &all, rx_full(b, type->dtype, 0, type->rank, type->shape));
    }
    for (int i = 0; variables && i < variables->rank; i++)
        RX_PUSH(b->arena, &all, rx_prim(b, variables->shape[i]));
    rx_node *after = rx_build_call(b, call->args[0], (rx_nodes){all.items, all.count}, NULL);
    rx_node **results = RX_NEW_ARRAY(b->arena, rx_node *, outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        results[i] =
            rx_build_annotation(b, rx_build_get(b, after, positions[i]), outputs.items[i]->type);
    return call->type->kind == RX_TYPE_TUPLE ? rx_build_tuple(b, (rx_nodes){results, outputs.count})
                                             : results[0];
}

// clang-format off
#define TIR_PARAMS                                                                                 \
    RX_PARAMS({"gvar", RX_TAKES_FUNC}, {"args", RX_TAKES_TUPLE},                                   \
              {"tir_vars", RX_TAKES_SHAPE, 0, RX_OPTIONAL | RX_SIGNED_SHAPE})
#define INPLACE_ATTRS RX_ATTRS({"inplace_indices", RX_ATTR_INTS, RX_REQUIRED})
// clang-format on
#define CALLS                                                                                      \
    (RX_OP_CALLS_LOOPS | RX_OP_TAKES_SINFO | RX_OP_RUNS_OPEN | RX_OP_SETS_DEVICE | RX_OP_NO_FOLD)

const rx_op rx_calls_ops[] = {
    {.name = "call_tir",
     .doc = "Calls a loop-level function with the arguments, then new tensors for it to fill.",
     .params = TIR_PARAMS,
     .flags = CALLS,
     .infer = infer_call_tir,
     .legalize = legalize_call_tir},
    {.name = "call_tir_inplace",
     .doc = "Calls a loop-level function that writes results over some of its arguments.",
     .params = TIR_PARAMS,
     .attrs = INPLACE_ATTRS,
     .flags = CALLS,
     .variant = 1,
     .infer = infer_call_tir,
     .legalize = legalize_call_tir},
    {.name = "call_tir_with_grad",
     .doc = "call_tir, with the name of the function that gives its gradient.",
     .params = TIR_PARAMS,
     .attrs = RX_ATTRS({"te_grad_name", RX_ATTR_STRING, RX_REQUIRED},
                       {"te_grad_kwargs", RX_ATTR_ANY, RX_NONE}),
     .flags = CALLS,
     .role = RX_ROLE_NAMES_GRADIENT,
     .infer = infer_call_tir,
     .legalize = legalize_call_tir},
    {0},
};
