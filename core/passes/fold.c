/* Constant folding, with the same run hooks as the executor. */
#include "ir/constant.h"
#include "ir/launch.h"
#include "kernels/kernels.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* A result may be this much larger than its operands; a larger one is cheaper to compute again. */
#define MOST_GROWTH_BYTES RX_MIB

typedef struct folding {
    rx_builder *b;
    rx_cpu *cpu;
    rx_arena *weights;
    rx_arena scratch; /* for the operands of one call */
    const rx_node *call;
    size_t operand_bytes;
    int64_t most_elements; /* of one operand */
    rx_value *result;
} folding;

static bool is_constant(const rx_node *node) {
    node = rx_resolve(node);
    for (size_t i = 0; node->kind == RX_NODE_TUPLE && i < node->arg_count; i++)
        if (!is_constant(node->args[i]))
            return false;
    return node->kind == RX_NODE_TUPLE || (rx_is_literal(node) && node->type->kind != RX_TYPE_FUNC);
}

static rx_value *operand(folding *work, const rx_node *node, bool may_be_unaligned) {
    node = rx_resolve(node);
    rx_value *value = rx_literal_value(&work->scratch, node);
    if (!value) {
        value = RX_NEW(&work->scratch, rx_value);
        *value = (rx_value){.kind = RX_VALUE_TUPLE, .field_count = node->arg_count};
        value->fields = RX_NEW_ARRAY(&work->scratch, rx_value *, node->arg_count);
        for (size_t i = 0; i < node->arg_count; i++)
            value->fields[i] = operand(work, node->args[i], false);
    } else if (value->kind == RX_VALUE_TENSOR) {
        if (!rx_dtype_executes(value->tensor.dtype))
            rx_abandon();
        if (!may_be_unaligned && !rx_tensor_is_aligned(&value->tensor))
            value->tensor = rx_row_major(work->cpu, &value->tensor, value->tensor.dtype);
        work->operand_bytes += rx_tensor_bytes(&value->tensor);
        if (rx_tensor_count(&value->tensor) > work->most_elements)
            work->most_elements = rx_tensor_count(&value->tensor);
    }
    return value;
}

/* Weights that are stored in half their width are widened once, so that they can be packed. */
static bool is_worth_keeping(const folding *work, const rx_tensor *result) {
    size_t bytes = rx_tensor_bytes(result);
    return bytes <= work->operand_bytes + MOST_GROWTH_BYTES ||
           (rx_tensor_count(result) <= work->most_elements && bytes <= 2 * work->operand_bytes);
}

static void evaluate(void *argument) {
    folding *work = argument;
    const rx_node *call = work->call;
    rx_value **args = RX_NEW_ARRAY(&work->scratch, rx_value *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = operand(work, call->args[i], i == 0 && (call->op->flags & RX_OP_UNALIGNED));
    rx_launch launch = {.cpu = work->cpu, .call = call, .args = args};
    if (call->type->kind == RX_TYPE_TENSOR && !(call->op->flags & RX_OP_VIEW)) {
        rx_tensor form = rx_form_of(&launch, call->type);
        if (!is_worth_keeping(work, &form))
            return;
    }
    call->op->run(&launch);
    work->result = launch.result;
}

/* A view of another constant stays one; anything else moves out of the pool. */
static rx_node *keep_result(folding *work) {
    const rx_value *result = work->result;
    if (result->kind != RX_VALUE_TENSOR ||
        (!result->buffer && (work->call->op->flags & RX_OP_VIEW)))
        return rx_build_literal(work->b, result);
    const rx_tensor *tensor = &result->tensor;
    rx_tensor copy = rx_tensor_new(work->weights, tensor->dtype, tensor->rank, tensor->shape);
    rx_kernel_copy(work->cpu, tensor, &copy);
    return rx_build_const(work->b, &copy);
}

static bool can_fold(const rx_node *call) {
    const rx_type *type = call->type;
    bool plain =
        type->kind == RX_TYPE_PRIM || (type->kind == RX_TYPE_TENSOR && rx_static_count(type) >= 0);
    if (!plain || !rx_op_is_primitive(call->op) || rx_call_is_open(call) ||
        (call->op->flags & (RX_OP_IMPURE | RX_OP_NO_FOLD)))
        return false;
    for (size_t i = 0; i < call->arg_count; i++)
        if (!is_constant(call->args[i]))
            return false;
    return true;
}

/* What inference already knows of a result needs no operands. NULL where it knows too little. */
static rx_node *known_result(rx_builder *b, const rx_node *call) {
    const rx_type *type = call->type;
    if (rx_has_effect(call))
        return NULL;
    if (type->kind == RX_TYPE_SHAPE && rx_has_rank(type))
        return rx_build_shape(b, type->rank, type->shape);
    const rx_value *known = rx_known_value(b->arena, type);
    return known ? rx_build_literal(b, known) : NULL;
}

static void fold_node(rx_builder *b, void *argument, rx_node *node) {
    if (node->kind != RX_NODE_OP)
        return;
    rx_node *folded = NULL;
    if (can_fold(node)) {
        /* A call that fails is left for the run to report, since the run may never reach it. */
        folding work = *(const folding *)argument;
        work.b = b;
        work.call = node;
        rx_failure failure;
        bool evaluated = rx_guard(evaluate, &work, &failure);
        rx_arena_free(&work.scratch);
        folded = evaluated && work.result ? keep_result(&work) : NULL;
        rx_value_release(work.result);
        rx_release_scratch(work.cpu);
    } else {
        folded = known_result(b, node);
    }
    if (folded)
        rx_replace_node(b, node, folded);
}

void rx_fold_constants(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                       rx_cpu *cpu) {
    rx_rewrite_module(module, diagnostics, fold_node, &(folding){.cpu = cpu, .weights = weights});
}
