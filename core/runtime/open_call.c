/* Running one call in a module of its own, in which its arguments are constants. That serves calls
 * whose ranks or dtypes only the run knows, and importers that need a computed constant. */
#include "ir/constant.h"
#include "kernels/kernels.h"
#include "runtime/machine.h"

/* Each level knows its arguments entirely, so a few suffice for any operator that can run at all.
 */
#define DEEPEST_OPEN_CALL 8
#define DEEPEST_CONSTANT 64
#define MOST_CONSTANT_BYTES (256 * RX_MIB)

typedef struct open_call {
    rx_machine *outer;
    const rx_node *call;
    rx_value *const *args;
    rx_arena arena;
    rx_table lenders; /* the tensors among the arguments, by the address of their data */
    rx_value *result;
} open_call;

static void list_lenders(open_call *work, rx_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (values[i]->kind == RX_VALUE_TUPLE)
            list_lenders(work, values[i]->fields, values[i]->field_count);
        else if (values[i]->kind == RX_VALUE_TENSOR && values[i]->buffer)
            rx_table_set_address(&work->lenders, &work->arena, values[i]->tensor.data, values[i]);
    }
}

/* A reference to an equal value that borrows nothing from the module that made it. */
static rx_value *detached(const open_call *work, rx_value *value) {
    rx_cpu *cpu = work->outer->run->cpu;
    const rx_tensor *tensor = &value->tensor;
    if (value->kind == RX_VALUE_SHAPE)
        return rx_value_new_shape(cpu->pool, tensor->rank, tensor->shape);
    if (value->kind == RX_VALUE_TUPLE || value->kind == RX_VALUE_NULL) {
        rx_value *copy = rx_value_new(cpu->pool, value->kind, value->field_count);
        for (size_t i = 0; i < value->field_count; i++)
            copy->fields[i] = detached(work, value->fields[i]);
        return copy;
    }
    if (value->buffer)
        return rx_value_retain(value);
    RX_ASSERT(value->kind == RX_VALUE_TENSOR || value->kind == RX_VALUE_PRIM);
    /* Adding to a long sequence would otherwise copy all of it. */
    const rx_value *lender = rx_table_get_address(&work->lenders, tensor->data);
    if (lender && value->kind == RX_VALUE_TENSOR)
        return rx_value_new_view(cpu->pool, tensor, lender);
    rx_tensor form = rx_tensor_of(tensor->dtype, tensor->rank, tensor->shape);
    rx_value *copy = value->kind == RX_VALUE_PRIM ? rx_value_new_prim(cpu->pool, tensor->dtype)
                                                  : rx_value_new_tensor(cpu->pool, &form);
    rx_kernel_copy(cpu, tensor, &copy->tensor);
    return copy;
}

static const rx_program *compile_alone(open_call *work) {
    const rx_node *call = work->call;
    const rx_run *run = work->outer->run;
    rx_module *module = rx_module_new(&work->arena);
    rx_function *function = rx_add_function(module, "main", false, call->origin);
    rx_builder b = rx_builder_for(module, function, run->diagnostics);
    b.lowering = true;
    rx_end_params(&b, NULL);
    rx_node **args = RX_NEW_ARRAY(b.arena, rx_node *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++) {
        args[i] = rx_build_literal(&b, work->args[i]);
        args[i]->name = call->args[i]->name;
        /* A shape that was computed has no 0 or -1 with a special meaning, as a literal has. */
        if (args[i]->kind == RX_NODE_SHAPE && rx_resolve(call->args[i])->kind != RX_NODE_SHAPE)
            args[i] = rx_build_match_cast(&b, args[i], args[i]->type);
    }
    rx_call_parts parts = {{args, call->arg_count}, rx_attrs_of(b.arena, call)};
    rx_end_function(&b, rx_build_op(&b, call->op, parts));
    return rx_compile(module, function, RX_UNOPTIMIZED, run->cpu, run->diagnostics);
}

static void run_alone(void *argument) {
    open_call *work = argument;
    const rx_program *program = compile_alone(work);
    rx_machine inner = rx_machine_for(program, work->outer->run, &work->arena);
    inner.depth = work->outer->depth;
    inner.open_depth = work->outer->open_depth + 1;
    rx_value *result = rx_call_function(&inner, program->entry, NULL);
    list_lenders(work, work->args, work->call->arg_count);
    work->result = detached(work, result);
    rx_value_release(result);
}

rx_value *rx_run_open_call(rx_machine *m, const rx_node *call, rx_value *const *args) {
    rx_launch launch = {.cpu = m->run->cpu, .call = call, .args = args};
    if (call->op->shortcut && call->op->shortcut(&launch))
        return launch.result;
    if (m->open_depth == DEEPEST_OPEN_CALL)
        rx_throw(RX_CODE_UNSUPPORTED,
                 "the rank of the result stays unknown even for these arguments");
    open_call work = {m, call, args};
    rx_failure failure;
    bool succeeded = rx_guard(run_alone, &work, &failure);
    rx_arena_free(&work.arena);
    if (!succeeded)
        rx_rethrow(&failure);
    return work.result;
}

typedef struct evaluation {
    rx_machine machine;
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
    rx_arena *arena = work->machine.run->arena;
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
    rx_arena *arena = work->machine.run->arena;
    node = rx_resolve(node);
    rx_value *value = rx_table_get_address(&work->values, node);
    value = value ? value : evident_value(arena, node);
    if (value)
        return value;
    rx_value *args = rx_value_new(work->machine.pool, RX_VALUE_TUPLE, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        args->fields[i] = rx_value_retain(evaluate(work, node->args[i]));
    if (node->kind == RX_NODE_GET && node->index >= args->fields[0]->field_count)
        rx_abandon();
    value = node->kind == RX_NODE_OP    ? rx_run_open_call(&work->machine, node, args->fields)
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
    rx_kernel_copy(work->machine.run->cpu, &value->tensor, &copy);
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
    evaluation work = {.machine = {.run = &run, .pool = &pool}, .node = node, .arena = arena};
    rx_failure failure;
    (void)rx_guard(evaluate_tensor, &work, &failure);
    rx_pool_free(&pool);
    rx_arena_free(&scratch);
    return work.result;
}
