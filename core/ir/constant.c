#include "ir/constant.h"

bool rx_has_literal_kind(const rx_node *node) {
    switch (node->kind) {
    case RX_NODE_CONST:
    case RX_NODE_SHAPE:
    case RX_NODE_PRIM:
    case RX_NODE_STRING:
    case RX_NODE_DTYPE:
    case RX_NODE_NULL:
    case RX_NODE_GLOBAL:
    case RX_NODE_EXTERN:
        return true;
    default:
        return false;
    }
}

bool rx_is_literal(const rx_node *node) {
    const rx_type *type = node->type;
    if (node->kind == RX_NODE_CONST)
        return node->tensor->data != NULL;
    if (node->kind == RX_NODE_PRIM)
        return !type->values || rx_dim_is_int(type->values[0]);
    for (int axis = 0; node->kind == RX_NODE_SHAPE && axis < type->rank; axis++)
        if (!rx_dim_is_int(type->shape[axis]))
            return false;
    return rx_has_literal_kind(node);
}

static void fill_prim(rx_arena *arena, const rx_node *node, rx_value *value) {
    const rx_type *type = node->type;
    value->kind = RX_VALUE_PRIM;
    value->tensor = (rx_tensor){.dtype = type->dtype, .data = RX_NEW(arena, int64_t)};
    if (type->values)
        rx_store_int(type->dtype, value->tensor.data, type->values[0]->value);
    else
        rx_store_double(type->dtype, value->tensor.data, node->real);
}

rx_value *rx_literal_value(rx_arena *arena, const rx_node *node) {
    node = rx_resolve(node);
    if (!rx_is_literal(node))
        return NULL;
    rx_value *value = RX_NEW(arena, rx_value);
    if (node->kind == RX_NODE_CONST) {
        *value = (rx_value){.kind = RX_VALUE_TENSOR, .tensor = *node->tensor};
    } else if (node->kind == RX_NODE_PRIM) {
        fill_prim(arena, node, value);
    } else if (node->kind == RX_NODE_SHAPE) {
        *value = (rx_value){.kind = RX_VALUE_SHAPE, .tensor.rank = node->type->rank};
        for (int axis = 0; axis < node->type->rank; axis++)
            value->tensor.shape[axis] = node->type->shape[axis]->value;
    } else if (node->kind == RX_NODE_DTYPE) {
        *value = (rx_value){.kind = RX_VALUE_DTYPE, .tensor.dtype = node->dtype};
    } else if (node->kind == RX_NODE_GLOBAL) {
        *value = (rx_value){.kind = RX_VALUE_FUNCTION, .string = node->function->name};
    } else if (node->kind != RX_NODE_NULL) {
        value->kind = node->kind == RX_NODE_STRING ? RX_VALUE_STRING : RX_VALUE_FUNCTION;
        value->string = node->string;
    }
    return value;
}

rx_value *rx_known_value(rx_arena *arena, const rx_type *type) {
    if (type->kind != RX_TYPE_TENSOR || !type->values)
        return NULL;
    int64_t count = rx_static_count(type), shape[RX_MAX_RANK];
    for (int64_t i = 0; i < count; i++)
        if (!rx_dim_is_int(type->values[i]))
            return NULL;
    for (int axis = 0; axis < type->rank; axis++)
        shape[axis] = type->shape[axis]->value;
    rx_value *value = RX_NEW(arena, rx_value);
    value->kind = RX_VALUE_TENSOR;
    value->tensor = rx_tensor_new(arena, type->dtype, type->rank, shape);
    for (int64_t i = 0; i < count; i++)
        rx_store_int(type->dtype, rx_tensor_element(&value->tensor, i), type->values[i]->value);
    return value;
}

static rx_node *build_tuple(rx_builder *b, const rx_value *value) {
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, value->field_count);
    for (size_t i = 0; i < value->field_count; i++)
        fields[i] = rx_build_literal(b, value->fields[i]);
    return rx_build_tuple(b, (rx_nodes){fields, value->field_count});
}

rx_node *rx_build_literal(rx_builder *b, const rx_value *value) {
    const rx_tensor *tensor = &value->tensor;
    const rx_dim *extents[RX_MAX_RANK];
    switch (value->kind) {
    case RX_VALUE_NULL:
        return rx_build_null(b);
    case RX_VALUE_TENSOR:
        return rx_build_const(b, tensor);
    case RX_VALUE_SHAPE:
        for (int axis = 0; axis < tensor->rank; axis++)
            extents[axis] = rx_int(b, tensor->shape[axis]);
        return rx_build_shape(b, tensor->rank, extents);
    case RX_VALUE_PRIM:
        if (rx_dtype_is(tensor->dtype, RX_FLOATS))
            return rx_build_float_prim(b, tensor->dtype,
                                       rx_load_double(tensor->dtype, tensor->data));
        return rx_build_prim(b, tensor->dtype, rx_int(b, rx_load_int(tensor->dtype, tensor->data)));
    case RX_VALUE_TUPLE:
        rx_check_value_size(value);
        return build_tuple(b, value);
    case RX_VALUE_STRING:
        return rx_build_string(b, value->string);
    case RX_VALUE_DTYPE:
        return rx_build_dtype(b, tensor->dtype);
    default:
        rx_throw(RX_CODE_ARGUMENT_KIND, "cannot take %s as an argument",
                 rx_value_string(b->arena, value));
    }
}
