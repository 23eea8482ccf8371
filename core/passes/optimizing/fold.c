/* Constant folding, with the same primitives as the executor. */
#include "ir/constant.h"
#include "ir/lowering.h"
#include "kernels/kernels.h"
#include "passes/optimizing/folded.h"
#include "passes/passes.h"
#include "runtime/launch.h"

/* A result may be this much larger than its operands; a larger one is cheaper to compute again. */
#define MOST_GROWTH_BYTES RX_MIB

typedef struct folding {
    rx_folded *folded;
    rx_cpu *cpu;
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
    rx_value *value = rx_folded_value(work->folded, node);
    value = value ? value : rx_literal_value(&work->scratch, node);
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

/* A result that is no view gets elements of its own in the pool, in the plain order. */
static void take_result(folding *work, rx_value *result) {
    work->result = result;
    const rx_tensor *tensor = &result->tensor;
    if (result->kind != RX_VALUE_TENSOR || (work->call->op->flags & RX_OP_VIEW) ||
        (result->buffer && rx_tensor_is_row_major(tensor)))
        return;
    rx_tensor form = rx_tensor_of(tensor->dtype, tensor->rank, tensor->shape);
    work->result = rx_value_new_tensor(work->cpu->pool, &form);
    rx_kernel_copy(work->cpu, tensor, &work->result->tensor);
    rx_value_release(result);
}

static void evaluate(void *argument) {
    folding *work = argument;
    const rx_node *call = work->call;
    rx_value **args = RX_NEW_ARRAY(&work->scratch, rx_value *, call->arg_count);
    for (size_t i = 0; i < call->arg_count; i++)
        args[i] = operand(work, call->args[i], i == 0 && (call->op->flags & RX_OP_UNALIGNED));
    rx_kernel_call kernel = rx_lower_call(&work->scratch, call);
    rx_launch launch = {
        work->cpu, NULL, &kernel, rx_lower_type(&work->scratch, call->type), args, call->arg_count};
    /* Only an update may overwrite its operand: if it fails, the run fails there in the same way.
     */
    kernel.overwrites =
        (call->op->flags & RX_OP_UPDATES) && rx_folded_is_last_use(work->folded, call->args[0]);
    if (call->type->kind == RX_TYPE_TENSOR) {
        rx_tensor form = rx_form_of(&launch, launch.type);
        bool is_view = call->op->flags & RX_OP_VIEW;
        if (!is_view && !is_worth_keeping(work, &form))
            return;
        /* A view may have to be a copy, which is then no larger than its operand. */
        bool is_free =
            is_view ? rx_tensor_is_row_major(&args[0]->tensor) : rx_may_overwrite(&launch, 0);
        if (!is_free && !rx_folded_has_room(work->folded, rx_tensor_bytes(&form)))
            return;
    }
    kernel.primitive->run(&launch);
    take_result(work, launch.result);
}

/* NULL if the call is left to the run. That includes one that fails, since the run may never reach
 * it. */
static rx_node *computed_result(rx_builder *b, rx_folded *folded, const rx_node *call) {
    folding work = {folded, folded->cpu, .call = call};
    rx_failure failure;
    bool evaluated = rx_guard(evaluate, &work, &failure) && work.result;
    rx_release_scratch(work.cpu);
    rx_arena_free(&work.scratch);
    rx_count_weights_read(work.cpu, work.operand_bytes);
    if (evaluated && work.result->kind == RX_VALUE_TENSOR && work.result->buffer)
        return rx_folded_add(folded, b, call, work.result);
    /* A view of a constant that is not in the pool stays one. */
    rx_node *literal = evaluated ? rx_build_literal(b, work.result) : NULL;
    rx_value_release(work.result);
    return literal;
}

static bool can_fold(const rx_node *call) {
    const rx_type *type = call->type;
    bool plain =
        type->kind == RX_TYPE_PRIM || (type->kind == RX_TYPE_TENSOR && rx_static_count(type) >= 0);
    if (!plain || !rx_op_is_primitive(call->op) || rx_call_is_open(call) ||
        rx_would_round_early(call) || (call->op->flags & (RX_OP_IMPURE | RX_OP_NO_FOLD)))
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
    rx_folded *folded = argument;
    rx_node *result = can_fold(node) ? computed_result(b, folded, node) : known_result(b, node);
    for (size_t i = 0; i < node->arg_count; i++)
        (result ? rx_folded_end_use : rx_folded_keep)(folded, node->args[i]);
    if (!result)
        return;
    rx_replace_node(b, node, result);
    if (node->kind == RX_NODE_ALIAS && folded->uses.counts[node->id] == 0)
        rx_folded_end_use(folded, result);
}

static void free_arena(void *arena) {
    rx_arena_free(arena);
}

void rx_fold_constants(rx_module *module, rx_arena *weights, rx_diagnostics *diagnostics,
                       rx_cpu *cpu) {
    rx_arena *records = RX_NEW(module->arena, rx_arena);
    rx_arena_defer(module->arena, free_arena, records);
    rx_folded folded = rx_folded_for(module, records, weights, cpu);
    rx_rewrite_module(module, diagnostics, fold_node, &folded);
    rx_folded_keep_the_rest(&folded, module);
    rx_arena_free(records);
}
