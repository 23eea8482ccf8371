#include "ops/calls/bytecode_call.h"

#include "runtime/primitives.h"

/* Each function has an operator of its own, which carries its code. */
typedef struct bytecode_op {
    rx_op op;
    rx_bytecode_params params;
} bytecode_op;

static const rx_type *infer_bytecode(rx_builder *b, const rx_node *call) {
    size_t count = ((const bytecode_op *)call->op)->params.param_count;
    const rx_type **fields = RX_NEW_ARRAY(b->arena, const rx_type *, count);
    for (size_t i = 0; i < count; i++) {
        const rx_type *type = call->args[i]->type;
        fields[i] = type->kind == RX_TYPE_TENSOR ? rx_type_like(b->arena, type, type->dtype) : type;
    }
    return rx_tuple_type(b->arena, fields, count);
}

static void lower_bytecode(const rx_node *call, void *params) {
    *(rx_bytecode_params *)params = ((const bytecode_op *)call->op)->params;
}

rx_node *rx_build_bytecode_call(rx_builder *b, const rx_bytecode *code, rx_nodes inputs) {
    static const rx_param params[] = {{"inputs", RX_TAKES_OPERAND, 0, RX_VARIADIC}, {0}};
    bytecode_op *op = RX_NEW(b->arena, bytecode_op);
    op->op = (rx_op){.name = "loops",
                     .params = params,
                     .flags = RX_OP_INTERNAL | RX_OP_NO_FOLD | RX_OP_SETS_DEVICE,
                     .infer = infer_bytecode,
                     .primitive = &rx_primitive_bytecode,
                     .lower = lower_bytecode};
    op->params = (rx_bytecode_params){*code, b->function->body.params.count};
    return rx_build_op(b, &op->op, (rx_call_parts){.args = inputs});
}
