/* From a legalized module to a plan: a slot for each value, a step for each node that is no
 * literal, and the place where each value dies. */
#include "compile/program.h"
#include "ir/constant.h"
#include "ir/lowering.h"
#include "kernels/kernels.h"
#include "passes/passes.h"
#include "runtime/launch.h"

typedef struct placement {
    size_t slot;
    int depth;             /* of its segment */
    bool is_literal;       /* and so never dies */
    rx_weighted *constant; /* NULL unless it is a constant tensor */
    rx_step *last_user;    /* in that segment; NULL where it lives to the segment's end */
} placement;

typedef struct waiting_function {
    const rx_function *function;
    rx_function_plan *plan;
} waiting_function;

typedef struct planner {
    rx_arena *arena;
    rx_cpu *cpu;
    rx_diagnostics *diagnostics;
    rx_program *program;
    rx_table plans; /* by the address of the function */
    RX_VECTOR(waiting_function) functions;
    rx_function_plan *function;
    placement *placements;                /* by node id */
    rx_step *current[RX_MAX_NESTING + 2]; /* the step being planned at each depth */
} planner;

static size_t add_site(planner *p, const rx_node *node) {
    RX_PUSH(p->arena, &p->program->sites, node);
    return p->program->sites.count - 1;
}

static rx_function_plan *plan_of(planner *p, const rx_function *function) {
    rx_function_plan *plan = rx_table_get_address(&p->plans, function);
    if (plan)
        return plan;
    plan = RX_NEW(p->arena, rx_function_plan);
    plan->name = function->name;
    rx_node whole = {.kind = RX_NODE_GLOBAL, .type = function->type, .origin = function->origin};
    plan->site = add_site(p, RX_COPY_ARRAY(p->arena, rx_node, &whole, 1));
    rx_table_set_address(&p->plans, p->arena, function, plan);
    RX_PUSH(p->arena, &p->functions, (waiting_function){function, plan});
    return plan;
}

/* `step` is NULL for a parameter. */
static rx_target place(planner *p, const rx_node *node, int depth, rx_step *step) {
    p->placements[node->id] = (placement){p->function->slot_count, depth, .last_user = step};
    for (size_t i = 0; i < node->define_count; i++)
        RX_PUSH(p->arena, &p->function->symbols, node->defines[i]);
    /* The types of these say nothing that the run looks at, and those of tuples can be large. */
    bool is_typed = node->type && node->kind != RX_NODE_TUPLE && node->kind != RX_NODE_CHECK;
    return (rx_target){p->function->slot_count++, add_site(p, node),
                       is_typed ? rx_lower_type(p->arena, node->type) : NULL, node->defines,
                       node->define_count};
}

static rx_weighted *add_weighted(planner *p, rx_weighted weighted) {
    rx_weighted *kept = RX_COPY_ARRAY(p->arena, rx_weighted, &weighted, 1);
    RX_PUSH(p->arena, &p->program->weighted, kept);
    return kept;
}

static void place_literal(planner *p, const rx_node *node, int depth) {
    rx_value *value = rx_literal_value(p->arena, node);
    placement *placed = &p->placements[node->id];
    *placed = (placement){p->function->slot_count++, depth, true};
    if (node->kind == RX_NODE_CONST)
        placed->constant = add_weighted(p, (rx_weighted){node, value});
    if (node->kind == RX_NODE_GLOBAL)
        value->function = plan_of(p, node->function);
    RX_PUSH(p->arena, &p->function->constants, (rx_constant){placed->slot, value});
}

typedef enum reading { READS_NOTHING, READS_UNALIGNED, READS_ALIGNED } reading;

/* Weights stay where they are in the uploaded file, unless a kernel needs them aligned. */
static size_t use(planner *p, const rx_node *node, reading how) {
    placement *placed = &p->placements[node->id];
    placed->last_user = p->current[placed->depth];
    if (!placed->constant || how == READS_NOTHING)
        return placed->slot;
    placed->constant->is_read = true;
    rx_tensor *tensor = &placed->constant->constant->tensor;
    if (how == READS_ALIGNED && !rx_tensor_is_aligned(tensor)) {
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

/* The others are the null value. */
static rx_value **constant_arguments(const planner *p, const rx_node *node) {
    rx_value **args = RX_NEW_ARRAY(p->arena, rx_value *, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++) {
        args[i] = rx_literal_value(p->arena, node->args[i]);
        args[i] = args[i] ? args[i] : RX_NEW(p->arena, rx_value);
    }
    return args;
}

/* Returns the arguments whose elements the call will not read, as bits. */
static unsigned lower_primitive(planner *p, rx_step *step, const rx_node *node) {
    unsigned unread = 0;
    step->call = rx_lower_call(p->arena, node);
    if (!step->call.primitive->pack)
        return 0;
    rx_launch launch = {.cpu = p->cpu,
                        .call = &step->call,
                        .type = rx_lower_type(p->arena, node->type),
                        .args = constant_arguments(p, node),
                        .arg_count = node->arg_count};
    const rx_packed *packed = step->call.primitive->pack(&launch, p->program->weights, &unread);
    rx_release_scratch(p->cpu);
    if (packed) {
        rx_count_weights_read(p->cpu, packed->size);
        step->call.packed = RX_COPY_ARRAY(p->arena, rx_packed, packed, 1);
        add_weighted(p, (rx_weighted){node, .packed = step->call.packed});
    }
    return unread;
}

static rx_step_kind kind_of_step(const rx_node *node) {
    static const rx_step_kind kinds[] = {
        [RX_NODE_SHAPE] = RX_STEP_SHAPE, [RX_NODE_PRIM] = RX_STEP_PRIM,
        [RX_NODE_ALIAS] = RX_STEP_CAST,  [RX_NODE_TUPLE] = RX_STEP_TUPLE,
        [RX_NODE_GET] = RX_STEP_FIELD,   [RX_NODE_OP] = RX_STEP_PRIMITIVE,
        [RX_NODE_CALL] = RX_STEP_CALL,   [RX_NODE_MATCH_CAST] = RX_STEP_CAST,
        [RX_NODE_IF] = RX_STEP_BRANCH,   [RX_NODE_LOOP] = RX_STEP_LOOP,
        [RX_NODE_CHECK] = RX_STEP_CHECK, [RX_NODE_OBSERVE] = RX_STEP_OBSERVE};
    return node->kind == RX_NODE_OP && rx_call_is_open(node) ? RX_STEP_OPEN_CALL
                                                             : kinds[node->kind];
}

/* Whether a result's type is a claim, and not what a kernel is known to give. */
static bool is_claim(const rx_step *step, const rx_node *node) {
    return node->define_count > 0 || step->kind == RX_STEP_OPEN_CALL ||
           node->kind == RX_NODE_MATCH_CAST || node->kind == RX_NODE_CALL ||
           (node->kind == RX_NODE_OP && (node->op->flags & RX_OP_RUNS_OPEN));
}

static reading reading_of(const rx_step *step, const rx_node *node, unsigned unread, size_t arg) {
    if (arg < 32 && (unread >> arg & 1))
        return READS_NOTHING;
    unsigned flags = step->kind == RX_STEP_PRIMITIVE ? node->op->flags : 0;
    return arg == 0 && (flags & (RX_OP_UNALIGNED | RX_OP_VIEW)) == RX_OP_UNALIGNED ? READS_UNALIGNED
                                                                                   : READS_ALIGNED;
}

static void plan_segment(planner *p, rx_segment *segment, const rx_block *block, int depth);

static void plan_step(planner *p, rx_step *step, const rx_node *node, int depth) {
    p->current[depth] = step;
    step->kind = kind_of_step(node);
    step->is_claim = is_claim(step, node);
    unsigned unread = step->kind == RX_STEP_PRIMITIVE ? lower_primitive(p, step, node) : 0;
    step->args = (rx_slots){RX_NEW_ARRAY(p->arena, size_t, node->arg_count), node->arg_count};
    for (size_t i = 0; i < node->arg_count; i++)
        step->args.items[i] = use(p, node->args[i], reading_of(step, node, unread, i));
    if (node->arg_count > p->function->most_args)
        p->function->most_args = node->arg_count;
    for (size_t k = 0; k < rx_block_count(node); k++) {
        rx_segment *inner = RX_NEW(p->arena, rx_segment);
        plan_segment(p, inner, node->blocks[k], depth + 1);
        step->segments[k] = inner;
    }
    if (step->kind == RX_STEP_FIELD)
        step->field = node->index;
    if (step->kind == RX_STEP_OBSERVE)
        step->observed = node->string;
    if (step->kind == RX_STEP_CHECK)
        step->check = node->check;
    step->result = place(p, node, depth, step);
}

static void allow_overwriting(rx_step *step, size_t slot) {
    for (size_t k = 0; k < step->args.count && k < 64; k++)
        if (step->args.items[k] == slot)
            step->call.overwrites |= step->call.primitive->overwrites & RX_ARG(k);
}

static void plan_deaths(const planner *p, rx_segment *segment, const rx_node_list *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        const placement *placed = &p->placements[nodes->items[i]->id];
        rx_step *last = placed->last_user;
        if (placed->is_literal)
            continue;
        RX_PUSH(p->arena, last ? &last->dying : &segment->dying, placed->slot);
        if (last && last->kind == RX_STEP_PRIMITIVE)
            allow_overwriting(last, placed->slot);
    }
}

static void plan_params(planner *p, rx_segment *segment, const rx_node_list *nodes, int depth) {
    rx_parameter *params = RX_NEW_ARRAY(p->arena, rx_parameter, nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        const rx_node *node = nodes->items[i], *giver = node->type->shape_variable;
        check_runnable(p, node);
        params[i] = (rx_parameter){place(p, node, depth, NULL), node->name};
        for (size_t k = 0; giver && k < nodes->count; k++)
            params[i].shape_giver = nodes->items[k] == giver ? &params[k] : params[i].shape_giver;
    }
    segment->params = params;
    segment->param_count = nodes->count;
}

static bool needs_step(const rx_node *node) {
    return !rx_is_literal(node);
}

static void plan_segment(planner *p, rx_segment *segment, const rx_block *block, int depth) {
    plan_params(p, segment, &block->params, depth);
    for (size_t i = 0; i < block->nodes.count; i++)
        segment->step_count += needs_step(block->nodes.items[i]);
    rx_step *next = RX_NEW_ARRAY(p->arena, rx_step, segment->step_count);
    segment->steps = next;
    for (size_t i = 0; i < block->nodes.count; i++) {
        const rx_node *node = block->nodes.items[i];
        check_runnable(p, node);
        if (needs_step(node))
            plan_step(p, next++, node, depth);
        else
            place_literal(p, node, depth);
    }
    p->current[depth] = NULL;
    segment->result_slot = use(p, block->result, READS_ALIGNED);
    plan_deaths(p, segment, &block->params);
    plan_deaths(p, segment, &block->nodes);
}

void rx_lower(rx_program *program, rx_module *module, const rx_function *entry, rx_cpu *cpu,
              rx_diagnostics *diagnostics) {
    planner p = {module->arena, cpu, diagnostics, program};
    p.placements = RX_NEW_ARRAY(p.arena, placement, module->node_count);
    program->plan = (rx_plan){plan_of(&p, entry), module->dims.symbol_count};
    for (size_t i = 0; i < p.functions.count; i++) {
        p.function = p.functions.items[i].plan;
        plan_segment(&p, &p.function->body, &p.functions.items[i].function->body, 0);
    }
}
