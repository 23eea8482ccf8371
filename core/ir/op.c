#include "ir/op.h"

#include <string.h>

#include "base/words.h"

bool rx_op_is_differentiable(const rx_op *op) {
    bool takes_floats = false;
    for (const rx_param *param = op->params; param && param->name; param++)
        takes_floats |=
            (!param->dtypes || (param->dtypes & RX_FLOATS)) && param->kind != RX_TAKES_SHAPE;
    if (op->flags & RX_OP_CALLS_LOOPS)
        return rx_op_attr_index(op, "te_grad_name") >= 0;
    return takes_floats && !(op->flags & (RX_OP_NO_GRADIENT | RX_OP_AWAITS_VALUES)) &&
           (op->gradient || (op->legalize && !rx_op_is_primitive(op)));
}

size_t rx_op_param_count(const rx_op *op) {
    size_t count = 0;
    while (op->params && op->params[count].name)
        count++;
    return count;
}

size_t rx_op_attr_count(const rx_op *op) {
    size_t count = 0;
    while (op->attrs && op->attrs[count].name)
        count++;
    return count;
}

int rx_op_attr_index(const rx_op *op, const char *name) {
    for (int i = 0; op->attrs && op->attrs[i].name; i++)
        if (rx_same_name(op->attrs[i].name, name))
            return i;
    return -1;
}

const rx_param *rx_op_param(const rx_op *op, size_t index) {
    size_t count = rx_op_param_count(op);
    if (index < count)
        return &op->params[index];
    return count > 0 && (op->params[count - 1].flags & RX_VARIADIC) ? &op->params[count - 1] : NULL;
}

const char *rx_param_kind_name(rx_param_kind kind) {
    static const char *const names[] = {
        [RX_TAKES_TENSOR] = "tensor",
        [RX_TAKES_OPERAND] = "tensor or prim",
        [RX_TAKES_TENSORS] = "tuple of tensors",
        [RX_TAKES_SHAPE] = "shape",
        [RX_TAKES_PRIM] = "prim",
        [RX_TAKES_PRIMS] = "tuple of prims",
        [RX_TAKES_STRING] = "string",
        [RX_TAKES_DTYPE] = "dtype",
        [RX_TAKES_FUNC] = "func",
        [RX_TAKES_TUPLE] = "tuple",
        [RX_TAKES_ANY] = "any",
    };
    return names[kind];
}

rx_op_role rx_role_of(const rx_node *node) {
    node = rx_resolve(node);
    return node->kind == RX_NODE_OP ? node->op->role : RX_ROLE_NONE;
}

bool rx_is_call_of(const rx_node *node, const char *op_name) {
    node = rx_resolve(node);
    return node->kind == RX_NODE_OP && strcmp(node->op->name, op_name) == 0;
}

bool rx_call_is_open(const rx_node *call) {
    if (call->op->flags & RX_OP_AWAITS_VALUES)
        return call->type->kind != RX_TYPE_OBJECT;
    bool closed = rx_type_is_closed(call->type);
    for (size_t i = 0; closed && i < call->arg_count; i++)
        closed = rx_type_is_closed(call->args[i]->type);
    return !closed && !(call->op->flags & RX_OP_RUNS_OPEN);
}

rx_node *rx_arg(const rx_node *call, size_t index) {
    bool given = index < call->arg_count && rx_resolve(call->args[index])->kind != RX_NODE_NULL;
    return given ? call->args[index] : NULL;
}

const rx_type *rx_arg_type(const rx_node *call, size_t index) {
    const rx_node *arg = rx_arg(call, index);
    return arg ? arg->type : NULL;
}

const rx_attr *rx_given_attr(const rx_node *call, const char *name) {
    int index = rx_op_attr_index(call->op, name);
    return index >= 0 && call->attrs[index].kind != RX_ATTR_NULL ? &call->attrs[index] : NULL;
}

const rx_attr *rx_attr_of(const rx_node *call, const char *name) {
    int index = rx_op_attr_index(call->op, name);
    if (index < 0)
        rx_throw(RX_CODE_INTERNAL_ERROR, "%s has no attribute %s", call->op->name, name);
    return &call->attrs[index];
}

bool rx_attr_is_null(const rx_node *call, const char *name) {
    return rx_attr_of(call, name)->kind == RX_ATTR_NULL;
}

bool rx_attr_bool(const rx_node *call, const char *name) {
    return rx_attr_of(call, name)->integer != 0;
}

int64_t rx_attr_int(const rx_node *call, const char *name) {
    return rx_attr_of(call, name)->integer;
}

double rx_attr_float(const rx_node *call, const char *name) {
    return rx_attr_of(call, name)->real;
}

const char *rx_attr_string(const rx_node *call, const char *name) {
    return rx_attr_of(call, name)->string;
}

rx_dtype rx_attr_dtype(const rx_node *call, const char *name) {
    return rx_attr_of(call, name)->dtype;
}

bool rx_attr_is(const rx_node *call, const char *name, const char *choice) {
    const char *value = rx_attr_string(call, name);
    return value && strcmp(value, choice) == 0;
}

rx_attrs rx_attrs_of(rx_arena *arena, const rx_node *call) {
    size_t count = rx_op_attr_count(call->op);
    rx_named_attr *items = RX_NEW_ARRAY(arena, rx_named_attr, count);
    for (size_t i = 0; i < count; i++)
        items[i] = (rx_named_attr){call->op->attrs[i].name, call->attrs[i]};
    return (rx_attrs){items, count};
}
