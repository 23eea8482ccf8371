/* Runs a call whose ranks or dtypes only the run knows: in a module of its own, in which its
 * arguments are constants. */
#include "host/hosting.h"
#include "ir/constant.h"
#include "kernels/kernels.h"
#include "runtime/launch.h"

/* Each level knows its arguments entirely, so a few suffice for any operator that can run at all.
 */
#define DEEPEST_OPEN_CALL 8

typedef struct open_call {
    const rx_hosting *outer;
    int depth;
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
    rx_hosting inner = *work->outer;
    inner.open_depth++;
    inner.host.arena = &work->arena;
    inner.host.take_time = NULL;
    rx_value *result =
        rx_run_plan(&(rx_machine){&inner.host, &program->plan, work->depth}, NULL, NULL);
    list_lenders(work, work->args, work->call->arg_count);
    work->result = detached(work, result);
    rx_value_release(result);
}

rx_value *rx_run_open_call(const rx_hosting *hosting, int depth, const rx_node *call,
                           rx_value *const *args) {
    rx_launch launch = {.cpu = hosting->run->cpu, .args = args, .arg_count = call->arg_count};
    if (call->op->shortcut && call->op->shortcut(call, &launch))
        return launch.result;
    if (hosting->open_depth == DEEPEST_OPEN_CALL)
        rx_throw(RX_CODE_UNSUPPORTED,
                 "the rank of the result stays unknown even for these arguments");
    open_call work = {hosting, depth, call, args};
    rx_failure failure;
    bool succeeded = rx_guard(run_alone, &work, &failure);
    rx_arena_free(&work.arena);
    if (!succeeded)
        rx_rethrow(&failure);
    return work.result;
}
