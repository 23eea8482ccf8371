#include "ops/bytecode_call.h"

#include "ir/launch.h"
#include "kernels/kernels.h"

/* Each function has an operator of its own, which carries its code. */
typedef struct bytecode_op {
    rx_op op;
    rx_bytecode code;
    size_t param_count;
} bytecode_op;

static const rx_type *infer_bytecode(rx_builder *b, const rx_node *call) {
    size_t count = ((const bytecode_op *)call->op)->param_count;
    const rx_type **fields = RX_NEW_ARRAY(b->arena, const rx_type *, count);
    for (size_t i = 0; i < count; i++) {
        const rx_type *type = call->args[i]->type;
        fields[i] = type->kind == RX_TYPE_TENSOR ? rx_type_like(b->arena, type, type->dtype) : type;
    }
    return rx_tuple_type(b->arena, fields, count);
}

static void run_bytecode(rx_launch *launch) {
    const bytecode_op *op = (const bytecode_op *)launch->call->op;
    rx_cpu *cpu = launch->cpu;
    rx_value *result = launch->result = rx_value_new(cpu->pool, RX_VALUE_TUPLE, op->param_count);
    rx_tensor *inputs = rx_scratch(cpu, (int64_t)op->code.input_count, sizeof *inputs);
    for (size_t i = 0; i < op->code.input_count; i++) {
        const rx_tensor *given = rx_input(launch, i);
        if (op->code.buffers.items[i].is_written) {
            rx_tensor form = rx_tensor_of(given->dtype, given->rank, given->shape);
            result->fields[i] = rx_value_new_tensor(cpu->pool, &form);
            inputs[i] = result->fields[i]->tensor;
            rx_kernel_copy(cpu, given, &inputs[i]);
            continue;
        }
        inputs[i] = rx_row_major(cpu, given, given->dtype);
        if (i < op->param_count)
            result->fields[i] = rx_value_retain(launch->args[i]);
    }
    rx_run_bytecode(cpu, &op->code, inputs, &launch->host->deadline);
}

rx_node *rx_build_bytecode_call(rx_builder *b, const rx_bytecode *code, rx_nodes inputs) {
    static const rx_param params[] = {{"inputs", RX_TAKES_OPERAND, 0, RX_VARIADIC}, {0}};
    bytecode_op *op = RX_NEW(b->arena, bytecode_op);
    op->op = (rx_op){.name = "loops",
                     .params = params,
                     .flags = RX_OP_INTERNAL | RX_OP_NO_FOLD | RX_OP_SETS_DEVICE,
                     .infer = infer_bytecode,
                     .run = run_bytecode};
    op->code = *code;
    op->param_count = b->function->body.params.count;
    return rx_build_op(b, &op->op, (rx_call_parts){.args = inputs});
}
