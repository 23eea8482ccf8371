/* The executor: steps, segments and calls. */
#include "base/clock.h"
#include "kernels/kernels.h"
#include "ops/external_call.h"
#include "runtime/machine.h"
#include "runtime/profile.h"

static rx_value *run_operator(rx_machine *m, const rx_step *step, rx_value *const *args) {
    if (step->open)
        return rx_run_open_call(m, step->node, args);
    rx_launch launch = {m->run->cpu,     &m->host,       step->node, args,
                        step->last_uses, step->prepared, m->symbols};
    step->node->op->run(&launch);
    rx_release_scratch(launch.cpu);
    return launch.result;
}

/* The kernels of a function that the operator calls have entries of their own. */
static rx_value *time_operator(rx_machine *m, const rx_step *step, rx_value *const *args) {
    rx_profile *profile = m->run->profile;
    int64_t start = rx_now_nanos() - profile->nanos;
    rx_value *result = run_operator(m, step, args);
    rx_profile_add(profile, step, result, rx_now_nanos() - profile->nanos - start);
    return result;
}

static rx_value *make_shape(const rx_machine *m, const rx_type *type) {
    int64_t values[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        values[axis] = rx_dim_evaluate(type->shape[axis], m->symbols);
    return rx_value_new_shape(m->pool, type->rank, values);
}

static rx_value *make_prim(const rx_machine *m, const rx_type *type) {
    rx_value *prim = rx_value_new_prim(m->pool, type->dtype);
    rx_store_int(type->dtype, prim->tensor.data, rx_dim_evaluate(type->values[0], m->symbols));
    return prim;
}

static rx_value *make_tuple(const rx_machine *m, rx_value *const *fields, size_t count) {
    rx_value *tuple = rx_value_new(m->pool, RX_VALUE_TUPLE, count);
    for (size_t i = 0; i < count; i++)
        tuple->fields[i] = rx_value_retain(fields[i]);
    return tuple;
}

static rx_value *get_field(const rx_machine *m, const rx_value *tuple, size_t index) {
    if (tuple->kind != RX_VALUE_TUPLE || index >= tuple->field_count)
        rx_throw(RX_CODE_INDEX_OUT_OF_RANGE, "%s has no field %zu",
                 rx_value_string(m->run->arena, tuple), index);
    return rx_value_retain(tuple->fields[index]);
}

/* `expected` may be NULL. */
static rx_value *call_expecting(rx_machine *m, const rx_value *callee, rx_value *const *args,
                                size_t count, const rx_type *expected) {
    if (callee->kind != RX_VALUE_FUNCTION)
        rx_throw(RX_CODE_ARGUMENT_KIND, "%s is not a function",
                 rx_value_string(m->run->arena, callee));
    if (!callee->function) {
        rx_external_call call = {callee, args, count, NULL, expected};
        rx_value *returned = rx_call_external(m->run->cpu, &m->host, &call);
        rx_release_scratch(m->run->cpu);
        return returned;
    }
    size_t wanted = callee->function->body.params.count, given = count + callee->field_count;
    if (given != wanted)
        rx_throw(RX_CODE_ARGUMENT_COUNT, "`%s` takes %zu arguments, but got %zu",
                 callee->function->name, wanted, given);
    rx_value *all = rx_value_new(m->pool, RX_VALUE_TUPLE, given);
    for (size_t i = 0; i < given; i++)
        all->fields[i] = rx_value_retain(i < count ? args[i] : callee->fields[i - count]);
    const rx_origin *origin = m->origin;
    rx_value *result = rx_call_function(
        m, rx_table_get_address(&m->program->plans, callee->function), all->fields);
    m->origin = origin;
    rx_value_release(all);
    return result;
}

static rx_value *call_value(rx_host *host, const rx_value *callee, rx_value *const *args,
                            size_t count) {
    return call_expecting((rx_machine *)host, callee, args, count, NULL);
}

static void observe(rx_machine *m, const char *name, rx_value *value) {
    if (!m->run->observer)
        return;
    m->run->observer(m->run->observer_argument, name, value, rx_now_nanos() - m->last_observed);
    m->last_observed = rx_now_nanos();
}

/* NULL for a step that only has an effect. */
static rx_value *compute(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    const rx_node *node = step->node;
    rx_value *const *args = frame->args;
    switch (node->kind) {
    case RX_NODE_OP:
        if (m->run->profile && m->open_depth == 0)
            return time_operator(m, step, args);
        return run_operator(m, step, args);
    case RX_NODE_SHAPE:
        return make_shape(m, node->type);
    case RX_NODE_PRIM:
        return make_prim(m, node->type);
    case RX_NODE_TUPLE:
        return make_tuple(m, args, node->arg_count);
    case RX_NODE_GET:
        return get_field(m, args[0], node->index);
    case RX_NODE_CALL:
        return call_expecting(m, args[0], args + 1, node->arg_count - 1, node->type);
    case RX_NODE_IF:
        return rx_run_segment(m, frame, step->segments[!rx_scalar_of(m, args[0], RX_BOOLS)]);
    case RX_NODE_LOOP:
        return rx_run_loop(m, frame, step);
    case RX_NODE_CHECK:
        rx_run_check(m, node);
        return NULL;
    case RX_NODE_OBSERVE:
        observe(m, node->string, args[0]);
        return NULL;
    default:
        if (node->arg_count == 2)
            rx_check_shape_variable(m, args[0], args[1]);
        return rx_value_retain(args[0]);
    }
}

/* Whether a result's type is a claim, and not what a kernel is known to give. */
static bool needs_binding(const rx_step *step) {
    const rx_node *node = step->node;
    return node->define_count > 0 || step->open || node->kind == RX_NODE_MATCH_CAST ||
           node->kind == RX_NODE_CALL ||
           (node->kind == RX_NODE_OP && (node->op->flags & RX_OP_RUNS_OPEN));
}

static void release_slots(const rx_frame *frame, const rx_slot_list *slots) {
    for (size_t i = 0; i < slots->count; i++)
        rx_value_release(frame->slots[slots->items[i]]);
}

static void check_deadline(const rx_machine *m) {
    rx_check_deadline(&m->run->deadline);
    if (m->run->member.team && rx_team_has_failed(m->run->member.team))
        rx_abandon();
}

static void run_step(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    const rx_node *node = step->node;
    m->origin = node->origin;
    for (size_t i = 0; i < node->arg_count; i++)
        frame->args[i] = frame->slots[step->arg_slots[i]];
    rx_value *result = compute(m, frame, step);
    m->origin = node->origin;
    if (needs_binding(step))
        rx_bind_values(m, (rx_node *const *)&step->node, &result, 1);
    frame->slots[step->slot] = result;
    release_slots(frame, &step->dying);
    if (node->kind == RX_NODE_OP)
        check_deadline(m);
}

rx_value *rx_run_segment(rx_machine *m, const rx_frame *frame, const rx_segment *segment) {
    if (++m->depth > RX_MAX_CALL_DEPTH)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "calls, branches and loops nest past the limit of %d levels", RX_MAX_CALL_DEPTH);
    check_deadline(m);
    for (size_t i = 0; i < segment->block->nodes.count; i++) {
        const rx_step *step = &segment->steps[i];
        if (step->literal)
            frame->slots[step->slot] = step->literal;
        else
            run_step(m, frame, step);
    }
    rx_value *result = rx_value_retain(frame->slots[segment->result_slot]);
    release_slots(frame, &segment->dying);
    m->depth--;
    return result;
}

static void bind_params(rx_machine *m, const rx_node_list *params, rx_value *const *args) {
    rx_bind_values(m, params->items, args, params->count);
    for (size_t i = 0; i < params->count; i++) {
        const rx_node *variable = params->items[i]->type->shape_variable;
        for (size_t k = 0; variable && k < params->count; k++) {
            m->origin = params->items[i]->origin;
            if (params->items[k] == variable)
                rx_check_shape_variable(m, args[i], args[k]);
        }
    }
}

rx_value *rx_call_function(rx_machine *m, const rx_function_plan *plan, rx_value *const *args) {
    const rx_dim_list *own = &plan->symbols;
    size_t pointers = plan->slot_count + plan->most_args;
    rx_buffer *memory =
        rx_pool_take(m->pool, own->count * sizeof(int64_t) + pointers * sizeof(rx_value *));
    int64_t *saved = memory->data;
    rx_frame frame = {.slots = (rx_value **)(saved + own->count)};
    frame.args = frame.slots + plan->slot_count;
    for (size_t i = 0; i < own->count; i++)
        saved[i] = m->symbols[own->items[i]->value];

    const rx_node_list *params = &plan->body.block->params;
    bind_params(m, params, args);
    for (size_t i = 0; i < params->count; i++)
        frame.slots[plan->body.first_param_slot + i] = rx_value_retain(args[i]);
    rx_value *result = rx_run_segment(m, &frame, &plan->body);

    for (size_t i = 0; i < own->count; i++)
        m->symbols[own->items[i]->value] = saved[i];
    rx_buffer_release(memory);
    return result;
}

rx_machine rx_machine_for(const rx_program *program, const rx_run *run, rx_arena *arena) {
    rx_machine m = {.host = {call_value, run->printed, run->show, run->arena, run->member,
                             run->deadline, run->seed},
                    .program = program,
                    .run = run,
                    .pool = run->cpu->pool,
                    .origin = program->entry->function->origin,
                    .last_observed = rx_now_nanos()};
    m.symbols = RX_NEW_ARRAY(arena, int64_t, program->symbol_count);
    m.unset = RX_NEW_ARRAY(arena, bool, program->symbol_count);
    return m;
}

typedef struct execution {
    rx_machine machine;
    rx_value *const *inputs;
    rx_value *result;
} execution;

static rx_value *aligned(const rx_machine *m, rx_value *input) {
    const rx_tensor *tensor = &input->tensor;
    if (input->kind != RX_VALUE_TENSOR || rx_tensor_is_aligned(tensor))
        return input;
    rx_tensor form = rx_tensor_of(tensor->dtype, tensor->rank, tensor->shape);
    rx_value *copy = rx_value_new_tensor(m->pool, &form);
    rx_kernel_copy(m->run->cpu, tensor, &copy->tensor);
    return copy;
}

static void run_entry(void *argument) {
    execution *work = argument;
    rx_machine *m = &work->machine;
    const rx_function_plan *entry = m->program->entry;
    size_t count = entry->body.block->params.count;
    rx_value **inputs = RX_NEW_ARRAY(m->run->arena, rx_value *, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = aligned(m, work->inputs[i]);
    rx_value *result = rx_call_function(m, entry, inputs);
    rx_check_value_size(result);
    work->result = result;
}

rx_value *rx_execute(const rx_program *program, const rx_run *run, rx_value *const *inputs) {
    execution work = {rx_machine_for(program, run, run->arena), inputs};
    rx_failure failure;
    if (!rx_guard(run_entry, &work, &failure)) {
        rx_release_scratch(run->cpu);
        rx_report_failure(run->diagnostics, work.machine.origin, &failure);
    }
    return work.result;
}
