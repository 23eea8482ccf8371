#include "ir/lowering.h"

#include "runtime/launch.h"

const rx_value_type *rx_lower_type(rx_arena *arena, const rx_type *type) {
    static const rx_value_kind kinds[] = {
        [RX_TYPE_TENSOR] = RX_VALUE_TENSOR, [RX_TYPE_DTENSOR] = RX_VALUE_TENSOR,
        [RX_TYPE_SHAPE] = RX_VALUE_SHAPE,   [RX_TYPE_PRIM] = RX_VALUE_PRIM,
        [RX_TYPE_TUPLE] = RX_VALUE_TUPLE,   [RX_TYPE_FUNC] = RX_VALUE_FUNCTION};
    size_t field_count = type->kind == RX_TYPE_TUPLE ? type->field_count : 0;
    const rx_value_type **fields = RX_NEW_ARRAY(arena, const rx_value_type *, field_count);
    for (size_t i = 0; i < field_count; i++)
        fields[i] = rx_lower_type(arena, type->fields[i]);
    rx_value_type lowered = {.is_any = type->kind == RX_TYPE_OBJECT,
                             .kind = kinds[type->kind],
                             .dtype = type->dtype,
                             .rank = type->rank,
                             .shape = type->shape,
                             .values = type->values,
                             .value_count = rx_value_count(type),
                             .fields = fields,
                             .field_count = field_count};
    return RX_COPY_ARRAY(arena, rx_value_type, &lowered, 1);
}

rx_kernel_call rx_lower_call(rx_arena *arena, const rx_node *call) {
    const rx_op *op = call->op;
    void *params = op->lower ? rx_arena_alloc(arena, 1, op->primitive->params_size) : NULL;
    if (op->lower)
        op->lower(call, params);
    return (rx_kernel_call){op->primitive, params};
}
