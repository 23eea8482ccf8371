/* The value of a node that depends on constants alone, for readers that need one as they go. */
#include "host/hosting.h"
#include "ir/constant.h"
#include "kernels/kernels.h"

#define DEEPEST_CONSTANT 64
#define MOST_CONSTANT_BYTES (256 * RX_MIB)

typedef struct evaluation {
    rx_hosting hosting;
    rx_table values, computable; /* by the address of the node */
    const rx_node *node;
    rx_arena *arena;
    const rx_tensor *result;
} evaluation;

/* NULL unless inference knows the value. */
static rx_value *evident_value(rx_arena *arena, const rx_node *node) {
    rx_value *value = rx_literal_value(arena, node);
    return value ? value : rx_known_value(arena, node->type);
}

/* Most queries end at an input. That is found out first, or each would compute with the weights
 * that lie on its way there. */
static bool is_computable(evaluation *work, const rx_node *node, int depth) {
    rx_arena *arena = work->hosting.run->arena;
    node = rx_resolve(node);
    if (rx_table_get_address(&work->computable, node) || evident_value(arena, node))
        return true;
    bool computes = node->kind == RX_NODE_OP &&
                    !(node->op->flags & (RX_OP_IMPURE | RX_OP_NO_FOLD | RX_OP_TAKES_SINFO));
    if (depth == DEEPEST_CONSTANT ||
        (!computes && node->kind != RX_NODE_TUPLE && node->kind != RX_NODE_GET))
        return false;
    for (size_t i = 0; i < node->arg_count; i++)
        if (!is_computable(work, node->args[i], depth + 1))
            return false;
    rx_table_set_address(&work->computable, arena, node, node);
    return true;
}

static rx_value *evaluate(evaluation *work, const rx_node *node) {
    rx_arena *arena = work->hosting.run->arena;
    node = rx_resolve(node);
    rx_value *value = rx_table_get_address(&work->values, node);
    value = value ? value : evident_value(arena, node);
    if (value)
        return value;
    rx_value *args = rx_value_new(work->hosting.run->cpu->pool, RX_VALUE_TUPLE, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        args->fields[i] = rx_value_retain(evaluate(work, node->args[i]));
    if (node->kind == RX_NODE_GET && node->index >= args->fields[0]->field_count)
        rx_abandon();
    value = node->kind == RX_NODE_OP    ? rx_run_open_call(&work->hosting, 0, node, args->fields)
            : node->kind == RX_NODE_GET ? args->fields[0]->fields[node->index]
                                        : args;
    rx_table_set_address(&work->values, arena, node, value);
    return value;
}

static void evaluate_tensor(void *argument) {
    evaluation *work = argument;
    if (!is_computable(work, work->node, 0))
        return;
    const rx_value *value = evaluate(work, work->node);
    if (value->kind != RX_VALUE_TENSOR && value->kind != RX_VALUE_PRIM)
        return;
    rx_tensor copy =
        rx_tensor_new(work->arena, value->tensor.dtype, value->tensor.rank, value->tensor.shape);
    rx_kernel_copy(work->hosting.run->cpu, &value->tensor, &copy);
    work->result = RX_COPY_ARRAY(work->arena, rx_tensor, &copy, 1);
}

const rx_tensor *rx_evaluate_constant(rx_arena *arena, const rx_node *node) {
    node = rx_resolve(node);
    if (node->kind == RX_NODE_CONST)
        return node->tensor->data ? node->tensor : NULL;
    rx_arena scratch = {0};
    rx_pool pool = {.limit = MOST_CONSTANT_BYTES};
    rx_cpu cpu = {.pool = &pool};
    rx_diagnostics unheard = {.arena = &scratch};
    rx_run run = {&cpu, &scratch, &unheard};
    evaluation work = {.hosting = rx_hosting_for(&run), .node = node, .arena = arena};
    rx_failure failure;
    (void)rx_guard(evaluate_tensor, &work, &failure);
    rx_pool_free(&pool);
    rx_arena_free(&scratch);
    return work.result;
}
