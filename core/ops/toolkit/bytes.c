/* Nothing reads, prints or differentiates these calls, so their one attribute is simply the
 * parameters of their primitive, as 64-bit words. */
#include "ops/toolkit/bytes.h"

#include <string.h>

#include "ir/scope.h"
#include "kernels/cpu/counts.h"

static void lower_params(const rx_node *call, void *params) {
    memcpy(params, call->attrs[0].ints, call->op->primitive->params_size);
}

#define BYTE_OP(op_name, op_primitive)                                                             \
    {                                                                                              \
        .name = (op_name), .params = RX_PARAMS({"inputs", RX_TAKES_ANY, 0, RX_VARIADIC}),          \
        .attrs = RX_ATTRS({"params", RX_ATTR_INTS, RX_REQUIRED}), .flags = RX_OP_INTERNAL,         \
        .primitive = &(op_primitive), .lower = lower_params                                        \
    }

const rx_op rx_byte_matmul = BYTE_OP("byte_matmul", rx_primitive_byte_matmul);
const rx_op rx_byte_conv = BYTE_OP("byte_conv", rx_primitive_byte_conv);
const rx_op rx_byte_map = BYTE_OP("byte_map", rx_primitive_byte_map);
const rx_op rx_byte_softmax = BYTE_OP("byte_softmax", rx_primitive_byte_rows);
const rx_op rx_byte_normalize = BYTE_OP("byte_normalize", rx_primitive_byte_rows);
const rx_op rx_quantize_to_bytes = BYTE_OP("quantize_to_bytes", rx_primitive_quantize);

static rx_node *emit(rx_builder *b, const rx_op *op, const rx_type *type, rx_nodes args,
                     const void *params) {
    rx_node *given[RX_BYTES_OPERANDS + RX_MAX_BYTE_STEPS];
    for (size_t i = 0; i < args.count; i++)
        given[i] = args.items[i] ? args.items[i] : rx_build_null(b);
    size_t size = op->primitive->params_size;
    size_t count = (size_t)rx_pieces((int64_t)size, sizeof(int64_t));
    int64_t *words = memcpy(RX_NEW_ARRAY(b->arena, int64_t, count), params, size);
    rx_node *call = rx_start_node(b, RX_NODE_OP, (rx_nodes){given, args.count});
    call->op = op;
    call->type = type;
    call->attrs = RX_COPY_ARRAY(b->arena, rx_attr, &(rx_attr)RX_INT_ARRAY(words, count), 1);
    return rx_append(b, call);
}

static size_t first_operand(const rx_op *op) {
    return op == &rx_byte_map ? 1 : RX_BYTES_OPERANDS;
}

rx_byte_call rx_read_byte_call(const rx_node *call) {
    rx_byte_call parts = {call->op, call->type};
    size_t first = first_operand(call->op);
    for (size_t i = 0; i < first; i++)
        parts.args[i] = rx_arg(call, i);
    for (size_t i = first; i < call->arg_count; i++)
        parts.operands[i - first] = call->args[i];
    lower_params(call, call->op == &rx_byte_map ? (void *)&parts.params.steps : &parts.params);
    return parts;
}

rx_node *rx_emit_byte_call(rx_builder *b, const rx_byte_call *call) {
    rx_node *args[RX_BYTES_OPERANDS + RX_MAX_BYTE_STEPS];
    size_t count = 0;
    for (; count < first_operand(call->op); count++)
        args[count] = call->args[count];
    for (int i = 0; i < call->params.steps.count; i++)
        args[count++] = call->operands[i];
    return emit(b, call->op, call->type, (rx_nodes){args, count},
                call->op == &rx_byte_map ? (const void *)&call->params.steps : &call->params);
}

void rx_swap_first_operand(rx_byte_call *map) {
    rx_byte_step *step = map->params.steps.items, before = *step;
    rx_node *data = map->args[0];
    map->args[0] = map->operands[0];
    map->operands[0] = data;
    step->own = before.operand;
    step->operand = before.own;
}

rx_node *rx_emit_byte_rows(rx_builder *b, rx_nodes args, const rx_byte_rows_params *params) {
    return emit(b, params->normalizes ? &rx_byte_normalize : &rx_byte_softmax,
                rx_type_like(b->arena, args.items[0]->type, RX_UINT8), args, params);
}

rx_node *rx_emit_quantize_to_bytes(rx_builder *b, rx_node *x, rx_node *scale, rx_node *zero,
                                   uint8_t of_nan) {
    return emit(b, &rx_quantize_to_bytes, rx_type_like(b->arena, x->type, RX_UINT8),
                RX_ARGS(x, scale, zero), &(rx_quantize_params){of_nan});
}
