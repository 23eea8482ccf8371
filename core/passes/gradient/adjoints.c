/* Gradients that follow the structure of their values. */
#include "ops/toolkit/compose.h"
#include "passes/gradient/sweep.h"

/* The gradient of each is a tensor: that of a dtensor is whole until the adjoint returns it. */
static bool has_elements(const rx_type *type) {
    return type->kind == RX_TYPE_TENSOR || type->kind == RX_TYPE_DTENSOR ||
           type->kind == RX_TYPE_PRIM;
}

bool rx_has_gradient(const rx_type *type) {
    for (size_t i = 0; type->kind == RX_TYPE_TUPLE && i < type->field_count; i++)
        if (rx_has_gradient(type->fields[i]))
            return true;
    return has_elements(type) && rx_dtype_is(type->dtype, RX_FLOATS);
}

const rx_type *rx_gradient_type(rx_arena *arena, const rx_type *type) {
    if (!rx_has_gradient(type))
        return rx_object_type();
    if (type->kind != RX_TYPE_TUPLE)
        return rx_tensor_type(arena, type->dtype, type->rank, type->shape);
    const rx_type **fields = RX_NEW_ARRAY(arena, const rx_type *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = rx_gradient_type(arena, type->fields[i]);
    return rx_tuple_type(arena, fields, type->field_count);
}

rx_node *rx_adjoint_node(rx_builder *b, const rx_adjoint *adjoint, const rx_type *type) {
    if (adjoint && adjoint->tensor)
        return adjoint->tensor;
    if (!rx_has_gradient(type))
        return rx_build_null(b);
    if (type->kind != RX_TYPE_TUPLE && !rx_has_rank(type))
        rx_fail(b, NULL, RX_CODE_MISSING_ANNOTATION,
                "the gradient of %s is zeros, which needs a known rank",
                rx_type_string(b->arena, type));
    if (type->kind != RX_TYPE_TUPLE)
        return rx_filled(b, type, 0);
    rx_node **fields = RX_NEW_ARRAY(b->arena, rx_node *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        fields[i] = rx_adjoint_node(b, adjoint ? adjoint->fields[i] : NULL, type->fields[i]);
    return rx_build_tuple(b, (rx_nodes){fields, type->field_count});
}

const rx_adjoint *rx_node_adjoint(rx_builder *b, rx_node *node) {
    if (!node || node->type->kind == RX_TYPE_OBJECT)
        return NULL;
    rx_adjoint *adjoint = RX_NEW(b->arena, rx_adjoint);
    if (node->type->kind != RX_TYPE_TUPLE) {
        adjoint->tensor = rx_as_tensor(b, node);
        return adjoint;
    }
    rx_nodes fields = rx_fields(b, node);
    adjoint->fields = RX_NEW_ARRAY(b->arena, const rx_adjoint *, fields.count);
    for (size_t i = 0; i < fields.count; i++)
        adjoint->fields[i] = rx_node_adjoint(b, fields.items[i]);
    return adjoint;
}

static rx_node *fitted(rx_builder *b, rx_node *gradient, const rx_type *type) {
    if (type->dtype)
        gradient = rx_cast(b, gradient, type->dtype);
    return rx_has_rank(type) ? rx_reshape(b, gradient, type->rank, type->shape) : gradient;
}

const rx_adjoint *rx_add_adjoints(rx_builder *b, const rx_adjoint *sum, const rx_adjoint *term,
                                  const rx_type *type) {
    if (!term || (type->dtype && !rx_dtype_is(type->dtype, RX_FLOATS)))
        return sum;
    if (type->kind != RX_TYPE_TUPLE && !has_elements(type))
        rx_fail(b, NULL, RX_CODE_NOT_DIFFERENTIABLE,
                "a gradient cannot pass through a value of the kind %s",
                rx_type_kind_name(type->kind));
    rx_adjoint *total = RX_NEW(b->arena, rx_adjoint);
    if (type->kind != RX_TYPE_TUPLE) {
        total->tensor = fitted(b, term->tensor, type);
        if (sum)
            total->tensor = rx_binary(b, "add", sum->tensor, total->tensor);
        return total;
    }
    total->fields = RX_NEW_ARRAY(b->arena, const rx_adjoint *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        total->fields[i] =
            rx_add_adjoints(b, sum ? sum->fields[i] : NULL, term->fields[i], type->fields[i]);
    return total;
}
