/* A call that an earlier one of its block has made already, on the same arguments, takes that one's
 * result. Each layer of a language model works out the same masks and positions.
 *
 * Activations are left alone: a model that computes one twice may do so to save memory. */
#include <math.h>
#include <string.h>

#include "passes/passes.h"
#include "passes/toolkit/rewrite.h"

/* Nodes with one key and other attributes are compared one by one, but only so many. */
#define MOST_RIVALS 8
/* Constants up to this size are compared by their bytes. */
#define SMALL_CONSTANT_BYTES 32

typedef struct rivals {
    rx_node *nodes[MOST_RIVALS];
    size_t count;
} rivals;

typedef struct merger {
    rx_arena *arena;
    bool *is_activation; /* by node id */
    rx_table seen;       /* to rivals */
    RX_VECTOR(char) key;
} merger;

static void add_bytes(merger *work, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        unsigned byte = ((const unsigned char *)bytes)[i];
        RX_PUSH(work->arena, &work->key, (char)('a' + byte / 16));
        RX_PUSH(work->arena, &work->key, (char)('a' + byte % 16));
    }
}

static void add_number(merger *work, size_t number) {
    for (; number; number /= 64)
        RX_PUSH(work->arena, &work->key, (char)('0' + number % 64));
    RX_PUSH(work->arena, &work->key, ' ');
}

static bool is_small_constant(const rx_tensor *tensor) {
    return tensor->data && rx_tensor_is_row_major(tensor) &&
           rx_tensor_bytes(tensor) <= SMALL_CONSTANT_BYTES;
}

static bool can_merge(const rx_node *node) {
    if (rx_has_effect(node) || node->define_count > 0)
        return false;
    switch (node->kind) {
    case RX_NODE_OP:
        return !(node->op->flags & (RX_OP_NO_FOLD | RX_OP_CALLS_EXTERNAL | RX_OP_CALLS_LOOPS)) &&
               node->sinfo_count == 0 && node->type->kind == RX_TYPE_TENSOR &&
               !rx_call_is_open(node);
    case RX_NODE_CONST:
        return is_small_constant(node->tensor);
    case RX_NODE_PRIM:
        return node->type->values != NULL;
    default:
        return node->kind == RX_NODE_SHAPE || node->kind == RX_NODE_NULL ||
               node->kind == RX_NODE_TUPLE;
    }
}

/* All that tells nodes apart but their attributes. Dimensions are interned. */
static const char *key_of(merger *work, const rx_node *node) {
    const rx_type *type = node->type;
    work->key.count = 0;
    add_number(work, node->kind == RX_NODE_OP ? (size_t)node->op : (size_t)node->kind);
    add_number(work, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        add_number(work, rx_resolve(node->args[i])->id);
    add_number(work, (size_t)type->dtype);
    for (int axis = 0; axis < type->rank; axis++)
        add_number(work, type->shape[axis]->id);
    RX_PUSH(work->arena, &work->key, '/');
    if (node->kind == RX_NODE_PRIM)
        add_number(work, type->values[0]->id);
    if (node->kind == RX_NODE_CONST)
        add_bytes(work, node->tensor->data, rx_tensor_bytes(node->tensor));
    RX_PUSH(work->arena, &work->key, '\0');
    return work->key.items;
}

static bool have_same_attrs(const rx_node *a, const rx_node *b) {
    size_t count = a->kind == RX_NODE_OP ? rx_op_attr_count(a->op) : 0;
    for (size_t i = 0; i < count; i++)
        if (!rx_attr_equal(&a->attrs[i], &b->attrs[i]) ||
            (a->attrs[i].kind == RX_ATTR_FLOAT &&
             !signbit(a->attrs[i].real) != !signbit(b->attrs[i].real)))
            return false;
    return true;
}

/* NULL for the first of its kind, which is noted. */
static rx_node *earlier_twin(merger *work, rx_node *node) {
    const char *key = key_of(work, node);
    rivals *found = rx_table_get(&work->seen, key);
    if (!found) {
        found = RX_NEW(work->arena, rivals);
        rx_table_set(&work->seen, work->arena, rx_string_copy(work->arena, key, strlen(key)),
                     found);
    }
    for (size_t i = 0; i < found->count; i++)
        if (have_same_attrs(found->nodes[i], node))
            return found->nodes[i];
    if (found->count < MOST_RIVALS)
        found->nodes[found->count++] = node;
    return NULL;
}

static void free_arena(void *arena) {
    rx_arena_free(arena);
}

/* Whether it follows from a parameter that holds no integers, or from a product. */
static bool is_activation(const merger *work, const rx_node *node) {
    if (node->kind == RX_NODE_PARAM)
        return !rx_dtype_is(node->type->dtype, RX_INTEGERS | RX_BOOLS);
    bool found = rx_block_count(node) > 0 || (node->kind == RX_NODE_OP && node->op->cost);
    for (size_t i = 0; !found && i < node->arg_count; i++)
        found = work->is_activation[node->args[i]->id];
    return found;
}

static void merge_in(rx_module *module, merger work, const rx_block *block) {
    for (size_t i = 0; i < block->params.count; i++)
        work.is_activation[block->params.items[i]->id] =
            is_activation(&work, block->params.items[i]);
    for (size_t i = 0; i < block->nodes.count; i++) {
        rx_node *node = block->nodes.items[i];
        for (size_t k = 0; k < rx_block_count(node); k++)
            merge_in(module, (merger){work.arena, work.is_activation}, node->blocks[k]);
        work.is_activation[node->id] = is_activation(&work, node);
        rx_node *twin =
            !work.is_activation[node->id] && can_merge(node) ? earlier_twin(&work, node) : NULL;
        if (!twin)
            continue;
        node->kind = RX_NODE_ALIAS;
        node->args = RX_COPY_ARRAY(module->arena, rx_node *, &twin, 1);
        node->arg_count = 1;
        node->original = twin;
    }
}

void rx_merge_repeats(rx_module *module) {
    rx_arena *arena = RX_NEW(module->arena, rx_arena);
    rx_arena_defer(module->arena, free_arena, arena);
    merger work = {arena, RX_NEW_ARRAY(arena, bool, module->node_count)};
    for (size_t i = 0; i < module->functions.count; i++)
        merge_in(module, work, &module->functions.items[i]->body);
    rx_arena_free(arena);
    rx_remove_dead_code(module);
}
