#include "runtime/plan.h"

#include "ir/constant.h"
#include "kernels/kernels.h"
#include "passes/passes.h"

typedef struct placement {
    size_t slot;
    int depth;          /* of its segment */
    rx_step *step;      /* NULL for a parameter */
    rx_step *last_user; /* in that segment; NULL where it lives to the segment's end */
} placement;

typedef struct planner {
    rx_arena *arena;
    rx_cpu *cpu;
    rx_diagnostics *diagnostics;
    rx_program *program;
    RX_VECTOR(rx_function_plan *) functions;
    rx_function_plan *function;
    placement *placements;                /* by node id */
    rx_step *current[RX_MAX_NESTING + 2]; /* the step being planned at each depth */
} planner;

static rx_function_plan *plan_of(planner *p, const rx_function *function) {
    rx_function_plan *plan = rx_table_get_address(&p->program->plans, function);
    if (!plan) {
        plan = RX_NEW(p->arena, rx_function_plan);
        plan->function = function;
        rx_table_set_address(&p->program->plans, p->arena, function, plan);
        RX_PUSH(p->arena, &p->functions, plan);
    }
    return plan;
}

static size_t place(planner *p, const rx_node *node, int depth, rx_step *step) {
    p->placements[node->id] = (placement){p->function->slot_count, depth, step, step};
    for (size_t i = 0; i < node->define_count; i++)
        RX_PUSH(p->arena, &p->function->symbols, node->defines[i]);
    return p->function->slot_count++;
}

typedef enum reading { READS_NOTHING, READS_UNALIGNED, READS_ALIGNED } reading;

/* Weights stay where they are in the uploaded file, unless a kernel needs them aligned. */
static size_t use(planner *p, const rx_node *node, reading how) {
    placement *placed = &p->placements[node->id];
    placed->last_user = p->current[placed->depth];
    rx_tensor *tensor = node->kind == RX_NODE_CONST ? &placed->step->literal->tensor : NULL;
    if (tensor && how != READS_NOTHING)
        placed->step->is_read = true;
    if (tensor && how == READS_ALIGNED && !rx_tensor_is_aligned(tensor)) {
        rx_tensor aligned =
            rx_tensor_new(p->program->weights, tensor->dtype, tensor->rank, tensor->shape);
        rx_kernel_copy(p->cpu, tensor, &aligned);
        rx_count_weights_read(p->cpu, rx_tensor_bytes(tensor));
        *tensor = aligned;
    }
    return placed->slot;
}

static void check_runnable(const planner *p, const rx_node *node) {
    if (node->kind == RX_NODE_CONST && !node->tensor->data) {
        rx_diagnostic *error =
            rx_report(p->diagnostics, node->origin, NULL, RX_CODE_WEIGHTS_ABSENT,
                      "a run needs the weights `%s`, which are absent",
                      node->name ? node->name : rx_type_string(p->arena, node->type));
        rx_hint(p->diagnostics, error, "send the model's external data, or `weights`, with it");
        rx_abandon();
    }
    rx_refuse_narrow_arithmetic(node, p->diagnostics);
    if (node->kind == RX_NODE_OP && !rx_op_is_primitive(node->op) && !rx_call_is_open(node)) {
        rx_report(p->diagnostics, node->origin, NULL, RX_CODE_UNSUPPORTED,
                  "%s can be inferred but not run", node->op->name);
        rx_abandon();
    }
}

/* Returns the arguments whose elements the call will not read, as bits. */
static unsigned prepare_call(planner *p, rx_step *step) {
    const rx_op *op = step->node->op;
    unsigned unread = 0;
    step->open = rx_call_is_open(step->node);
    if (step->open || !op->prepare)
        return 0;
    const rx_packed *packed = op->prepare(p->cpu, p->program->weights, step->node, &unread);
    rx_release_scratch(p->cpu);
    rx_count_weights_read(p->cpu, packed ? packed->size : 0);
    step->prepared = packed ? RX_COPY_ARRAY(p->arena, rx_packed, packed, 1) : NULL;
    return unread;
}

static reading reading_of(const rx_step *step, unsigned unread, size_t arg) {
    if (arg < 32 && (unread >> arg & 1))
        return READS_NOTHING;
    unsigned flags = step->node->kind == RX_NODE_OP && !step->open ? step->node->op->flags : 0;
    return arg == 0 && (flags & (RX_OP_UNALIGNED | RX_OP_VIEW)) == RX_OP_UNALIGNED ? READS_UNALIGNED
                                                                                   : READS_ALIGNED;
}

static void plan_segment(planner *p, rx_segment *segment, const rx_block *block, int depth);

static void plan_step(planner *p, rx_step *step, const rx_node *node, int depth) {
    check_runnable(p, node);
    p->current[depth] = step;
    step->node = node;
    step->literal = node->kind == RX_NODE_ALIAS ? NULL : rx_literal_value(p->arena, node);
    unsigned unread = node->kind == RX_NODE_OP ? prepare_call(p, step) : 0;
    if (node->kind == RX_NODE_CONST || step->prepared)
        RX_PUSH(p->arena, &p->program->weighted, step);
    step->arg_slots = RX_NEW_ARRAY(p->arena, size_t, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        step->arg_slots[i] = use(p, node->args[i], reading_of(step, unread, i));
    if (node->arg_count > p->function->most_args)
        p->function->most_args = node->arg_count;
    for (size_t k = 0; k < rx_block_count(node); k++) {
        step->segments[k] = RX_NEW(p->arena, rx_segment);
        plan_segment(p, step->segments[k], node->blocks[k], depth + 1);
    }
    if (node->kind == RX_NODE_GLOBAL)
        plan_of(p, node->function);
    step->slot = place(p, node, depth, step);
}

static void plan_deaths(const planner *p, rx_segment *segment, const rx_node_list *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        const placement *placed = &p->placements[nodes->items[i]->id];
        rx_step *last = placed->last_user;
        if (placed->step && placed->step->literal)
            continue;
        RX_PUSH(p->arena, last ? &last->dying : &segment->dying, placed->slot);
        for (size_t k = 0; last && k < last->node->arg_count && k < 64; k++)
            last->last_uses |= (uint64_t)(last->arg_slots[k] == placed->slot) << k;
    }
}

static void plan_segment(planner *p, rx_segment *segment, const rx_block *block, int depth) {
    segment->block = block;
    segment->first_param_slot = p->function->slot_count;
    for (size_t i = 0; i < block->params.count; i++) {
        check_runnable(p, block->params.items[i]);
        place(p, block->params.items[i], depth, NULL);
    }
    segment->steps = RX_NEW_ARRAY(p->arena, rx_step, block->nodes.count);
    for (size_t i = 0; i < block->nodes.count; i++)
        plan_step(p, &segment->steps[i], block->nodes.items[i], depth);
    p->current[depth] = NULL;
    segment->result_slot = use(p, block->result, READS_ALIGNED);
    plan_deaths(p, segment, &block->params);
    plan_deaths(p, segment, &block->nodes);
}

void rx_plan(rx_program *program, rx_module *module, const rx_function *entry, rx_cpu *cpu,
             rx_diagnostics *diagnostics) {
    planner p = {module->arena, cpu, diagnostics, program};
    p.placements = RX_NEW_ARRAY(p.arena, placement, module->node_count);
    p.program->symbol_count = module->dims.symbol_count;
    p.program->entry = plan_of(&p, entry);
    for (size_t i = 0; i < p.functions.count; i++) {
        p.function = p.functions.items[i];
        plan_segment(&p, &p.function->body, &p.function->function->body, 0);
    }
}
