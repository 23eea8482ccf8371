#include "passes/optimizing/folded.h"

#include <string.h>

/* One pass may add this much to a module, and so many times its constants: enough to widen bytes to
 * floats. Calls past that are left to the run, in which each result dies with its last use. */
#define FREE_BYTES (16 * RX_MIB)
#define MOST_GROWTH 4
/* Results up to this size take no more than their nodes do, and patterns look for them. */
#define NEGLIGIBLE_BYTES 256

static void add_constant_bytes(void *total, rx_node *node) {
    if (node->kind != RX_NODE_CONST || !node->tensor->data)
        return;
    /* A broadcast counts for what it holds. */
    size_t bytes = rx_dtype_size(node->tensor->dtype);
    for (int axis = 0; axis < node->tensor->rank; axis++)
        bytes *= node->tensor->strides[axis] ? (size_t)node->tensor->shape[axis] : 1;
    *(size_t *)total += bytes;
}

static void mark_read(rx_folded *folded, const rx_node *node) {
    for (; !folded->is_read[node->id]; node = node->args[0]) {
        folded->is_read[node->id] = true;
        for (size_t i = 0; node->kind == RX_NODE_TUPLE && i < node->arg_count; i++)
            mark_read(folded, node->args[i]);
        if (node->kind != RX_NODE_ALIAS &&
            (node->kind != RX_NODE_OP || !(node->op->flags & RX_OP_VIEW)))
            return;
    }
}

/* A guess either way only changes when a result leaves the pool. */
static void note_reads(void *argument, rx_node *node) {
    rx_folded *folded = argument;
    bool varies = false;
    for (size_t i = 0; i < node->arg_count; i++)
        varies |= node->args[i]->kind == RX_NODE_PARAM || folded->varies[node->args[i]->id];
    folded->varies[node->id] = varies && node->type->kind != RX_TYPE_SHAPE && !node->type->values;
    for (size_t i = 0; folded->varies[node->id] && i < node->arg_count; i++)
        mark_read(folded, node->args[i]);
}

size_t rx_room_for_constants(const rx_module *module, const rx_arena *weights, const rx_cpu *cpu) {
    size_t constant_bytes = 0, limit = cpu->pool->limit;
    rx_walk_module(module, add_constant_bytes, &constant_bytes);
    size_t room = FREE_BYTES + MOST_GROWTH * constant_bytes;
    if (limit && weights->bytes + room > limit)
        room = limit > weights->bytes ? limit - weights->bytes : 0;
    return room;
}

rx_folded rx_folded_for(const rx_module *module, rx_arena *arena, rx_arena *weights, rx_cpu *cpu) {
    rx_folded folded = {arena, cpu, weights, rx_count_uses(module),
                        .room = rx_room_for_constants(module, weights, cpu)};
    folded.varies = RX_NEW_ARRAY(arena, bool, module->node_count);
    folded.is_read = RX_NEW_ARRAY(arena, bool, module->node_count);
    rx_walk_module(module, note_reads, &folded);
    return folded;
}

bool rx_folded_has_room(const rx_folded *folded, size_t bytes) {
    return bytes <= NEGLIGIBLE_BYTES ||
           (bytes <= folded->room && folded->cpu->pool->live_bytes <= folded->room - bytes);
}

/* Gives the constant's value back to the pool, and points its node at `data` instead. */
static void let_go(rx_folded *folded, const rx_node *constant, rx_value *value, void *data) {
    /* The builder made this tensor for the node alone. */
    ((rx_tensor *)constant->tensor)->data = data;
    rx_table_set_address(&folded->held, folded->arena, constant, NULL);
    if (value->buffer->references == 1 && value->self->references == 1)
        rx_table_set_address(&folded->moved, folded->arena, value->buffer, NULL);
    rx_value_release(value);
}

/* The whole buffer moves, once, so that views stay views. */
static void move_to_weights(rx_folded *folded, const rx_node *constant, rx_value *value) {
    const rx_buffer *buffer = value->buffer;
    char *copy = rx_table_get_address(&folded->moved, buffer);
    if (!copy) {
        copy = memcpy(rx_arena_buffer(folded->weights, buffer->size), buffer->data, buffer->size);
        folded->room -= buffer->size < folded->room ? buffer->size : folded->room;
        rx_table_set_address(&folded->moved, folded->arena, buffer, copy);
    }
    let_go(folded, constant, value, copy + ((char *)value->tensor.data - (char *)buffer->data));
}

rx_node *rx_folded_add(rx_folded *folded, rx_builder *b, const rx_node *call, rx_value *tensor) {
    rx_node *constant = rx_build_const(b, &tensor->tensor);
    rx_table_set_address(&folded->held, folded->arena, constant, tensor);
    /* A model may convert all its weights first, and they would then be in memory twice. */
    if (folded->is_read[call->id])
        move_to_weights(folded, constant, tensor);
    return constant;
}

rx_value *rx_folded_value(rx_folded *folded, const rx_node *node) {
    node = rx_resolve(node);
    rx_value *value = rx_table_get_address(&folded->held, node);
    if (!value || !rx_table_get_address(&folded->moved, value->buffer))
        return value;
    /* An update in place would not reach the copy. */
    move_to_weights(folded, node, value);
    return NULL;
}

/* A node that the pass has made has one use: the call that it replaces. */
static bool is_counted(const rx_folded *folded, const rx_node *node) {
    return node->id < folded->uses.node_count;
}

bool rx_folded_is_last_use(const rx_folded *folded, const rx_node *node) {
    for (; is_counted(folded, node); node = node->args[0])
        if (node->kind != RX_NODE_ALIAS || folded->uses.counts[node->id] != 1)
            return false;
    return true;
}

void rx_folded_end_use(rx_folded *folded, const rx_node *node) {
    for (; is_counted(folded, node); node = node->args[0]) {
        if (--folded->uses.counts[node->id] > 0)
            return;
        for (size_t i = 0; node->kind == RX_NODE_TUPLE && i < node->arg_count; i++)
            rx_folded_end_use(folded, node->args[i]);
        if (node->kind != RX_NODE_ALIAS)
            return;
    }
    rx_value *value = rx_table_get_address(&folded->held, node);
    if (value)
        let_go(folded, node, value, NULL);
}

static void keep_node(void *argument, rx_node *node) {
    rx_folded *folded = argument;
    rx_value *value = rx_table_get_address(&folded->held, node);
    if (value)
        move_to_weights(folded, node, value);
}

void rx_folded_keep(rx_folded *folded, const rx_node *node) {
    keep_node(folded, rx_resolve(node));
}

void rx_folded_keep_the_rest(rx_folded *folded, const rx_module *module) {
    rx_walk_module(module, keep_node, folded);
}
