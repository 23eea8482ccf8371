/* Gradients that the process has registered: the adjoint calls them as external functions. */
#include "ir/registered.h"

#include "ops/registry.h"
#include "ops/toolkit/compose.h"
#include "passes/gradient/sweep.h"

static bool calls_external(const rx_node *call) {
    if (!(call->op->flags & RX_OP_CALLS_EXTERNAL))
        return false;
    rx_node_kind kind = rx_resolve(call->args[0])->kind;
    return kind == RX_NODE_EXTERN || kind == RX_NODE_STRING;
}

const char *rx_registered_gradient_of(const rx_node *call) {
    const rx_external *gradient = rx_find_external_gradient(
        calls_external(call) ? rx_resolve(call->args[0])->string : call->op->name);
    return gradient ? gradient->name : NULL;
}

static rx_node *attribute_value(rx_builder *b, const rx_attr *attr) {
    switch (attr->kind) {
    case RX_ATTR_BOOL:
    case RX_ATTR_INT:
        return rx_prim(b, rx_int(b, attr->integer));
    case RX_ATTR_FLOAT:
        return rx_build_float_prim(b, RX_FLOAT64, attr->real);
    case RX_ATTR_STRING:
        return rx_build_string(b, attr->string);
    case RX_ATTR_DTYPE:
        return rx_build_dtype(b, attr->dtype);
    case RX_ATTR_INTS:
    case RX_ATTR_FLOATS: {
        rx_node **items = RX_NEW_ARRAY(b->arena, rx_node *, attr->count);
        for (size_t i = 0; i < attr->count; i++)
            items[i] = attr->kind == RX_ATTR_INTS
                           ? rx_prim(b, rx_int(b, attr->ints[i]))
                           : rx_build_float_prim(b, RX_FLOAT64, attr->reals[i]);
        return rx_build_tuple(b, (rx_nodes){items, attr->count});
    }
    default:
        return rx_build_null(b);
    }
}

static rx_node *attribute_values(rx_builder *b, const rx_node *call) {
    size_t count = rx_op_attr_count(call->op);
    rx_node **values = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        values[i] = attribute_value(b, &call->attrs[i]);
    return rx_build_tuple(b, (rx_nodes){values, count});
}

void rx_registered_gradient(rx_builder *b, rx_pullback *back) {
    const rx_node *call = back->call;
    size_t first = calls_external(call) ? 1 : 0;
    for (size_t i = first; i < call->arg_count; i++)
        if (back->wanted[i] && !rx_has_gradient(call->args[i]->type))
            rx_fail(b, NULL, RX_CODE_NOT_DIFFERENTIABLE, "a gradient cannot pass through %s",
                    rx_describe(b, call->args[i]));
    bool in_tuple = first && call->op->params[1].kind == RX_TAKES_TUPLE;
    rx_node *args =
        in_tuple ? call->args[1]
                 : rx_build_tuple(b, (rx_nodes){call->args + first, call->arg_count - first});
    rx_node *attributes = attribute_values(b, call);
    rx_node *callee = rx_build_extern(b, rx_registered_gradient_of(call));
    const rx_type *declared = rx_gradient_type(b->arena, args->type);
    rx_call_parts parts = {RX_ARGS(callee, args, back->gradient, attributes), RX_NO_ATTRS,
                           &declared, 1};
    rx_node *gradients = rx_build_op(b, rx_find_op("call_pure_packed"), parts);
    for (size_t i = first; i < call->arg_count; i++)
        back->out[i] = in_tuple ? gradients : rx_build_get(b, gradients, (int64_t)(i - first));
}
