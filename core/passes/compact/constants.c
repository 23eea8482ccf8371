#include "passes/compact/constants.h"

#include "base/integers.h"
#include "ir/constant.h"
#include "ir/lowering.h"
#include "runtime/launch.h"

/* This bounds the recursion. The longest decoder of a block format takes half as many steps. */
#define MOST_HEIGHT 64

static bool follows_from_args(const rx_node *node) {
    if (node->kind != RX_NODE_OP)
        return node->kind == RX_NODE_TUPLE;
    /* Block formats read their scales through views of bits, which folding leaves alone. */
    bool needs_run =
        (node->op->flags & (RX_OP_IMPURE | RX_OP_NO_FOLD)) && !(node->op->flags & RX_OP_KEEPS_BITS);
    return rx_op_is_primitive(node->op) && !rx_call_is_open(node) && !needs_run &&
           node->type->kind == RX_TYPE_TENSOR && rx_static_count(node->type) >= 0;
}

static int height_of(const rx_constants *constants, const rx_node *node) {
    node = rx_resolve(node);
    return node->id < constants->uses.node_count ? constants->heights[node->id] : 0;
}

static void measure(void *argument, rx_node *node) {
    rx_constants *constants = argument;
    int height = follows_from_args(node) || (rx_is_literal(node) && node->kind != RX_NODE_GLOBAL);
    for (size_t i = 0; height && i < node->arg_count; i++) {
        int below = height_of(constants, node->args[i]);
        height = below == 0 || below == MOST_HEIGHT ? 0 : (int)rx_greater(height, below + 1);
    }
    constants->heights[node->id] = (uint8_t)height;
}

rx_constants rx_constants_of(const rx_module *module, rx_cpu *cpu) {
    rx_constants constants = {cpu, rx_count_uses(module),
                              RX_NEW_ARRAY(module->arena, uint8_t, module->node_count)};
    rx_walk_module(module, measure, &constants);
    return constants;
}

bool rx_is_computable(const rx_constants *constants, const rx_node *node) {
    return height_of(constants, node) > 0;
}

static void forget(rx_constants *constants, const rx_node *node) {
    rx_value *value = rx_table_get_address(&constants->values, node);
    if (!value)
        return;
    rx_table_set_address(&constants->values, &constants->arena, node, NULL);
    rx_value_release(value);
}

static rx_value *value_of(rx_constants *constants, const rx_node *node);

static rx_value **values_of_args(rx_constants *constants, const rx_node *node) {
    rx_value **values = RX_NEW_ARRAY(&constants->arena, rx_value *, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++) {
        values[i] = value_of(constants, node->args[i]);
        const rx_tensor *tensor = &values[i]->tensor;
        if (values[i]->kind != RX_VALUE_TENSOR)
            continue;
        rx_count_weights_read(constants->cpu, values[i]->buffer ? 0 : rx_tensor_bytes(tensor));
        bool may_be_unaligned =
            i == 0 && node->kind == RX_NODE_OP && (node->op->flags & RX_OP_UNALIGNED);
        if (!may_be_unaligned && !rx_tensor_is_aligned(tensor))
            values[i]->tensor = rx_row_major(constants->cpu, tensor, tensor->dtype);
    }
    return values;
}

static rx_value *run_call(rx_constants *constants, const rx_node *call) {
    rx_arena *arena = &constants->arena;
    rx_kernel_call kernel = rx_lower_call(arena, call);
    rx_launch launch = {.cpu = constants->cpu,
                        .call = &kernel,
                        .type = rx_lower_type(arena, call->type),
                        .arg_count = call->arg_count};
    launch.args = values_of_args(constants, call);
    RX_PUSH(arena, &constants->computed, call);
    kernel.primitive->run(&launch);
    rx_table_set_address(&constants->values, arena, call, launch.result);
    for (size_t i = 0; i < call->arg_count; i++)
        if (constants->uses.counts[rx_resolve(call->args[i])->id] == 1)
            forget(constants, rx_resolve(call->args[i]));
    return launch.result;
}

static rx_value *value_of(rx_constants *constants, const rx_node *node) {
    node = rx_resolve(node);
    rx_value *value = rx_table_get_address(&constants->values, node);
    if (value)
        return value;
    if (node->kind == RX_NODE_OP)
        return run_call(constants, node);
    if (node->kind != RX_NODE_TUPLE)
        return rx_literal_value(&constants->arena, node);
    value = RX_NEW(&constants->arena, rx_value);
    *value = (rx_value){.kind = RX_VALUE_TUPLE, .field_count = node->arg_count};
    value->fields = values_of_args(constants, node);
    rx_table_set_address(&constants->values, &constants->arena, node, value);
    return value;
}

rx_tensor rx_compute_constant(rx_constants *constants, const rx_node *node) {
    return value_of(constants, node)->tensor;
}

void rx_forget_constants(rx_constants *constants) {
    for (size_t i = 0; i < constants->computed.count; i++)
        forget(constants, constants->computed.items[i]);
    rx_release_scratch(constants->cpu);
    rx_arena_free(&constants->arena);
    *constants = (rx_constants){constants->cpu, constants->uses, constants->heights};
}
