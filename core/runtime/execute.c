/* The executor: steps, segments and calls. */
#include "runtime/machine.h"
#include "runtime/needs.h"

static void check_deadline(const rx_machine *m) {
    const rx_host *host = m->host;
    rx_check_deadline(&host->deadline);
    if (host->ranks.has_failed && host->ranks.has_failed(&host->ranks))
        rx_abandon();
}

rx_value *rx_run_primitive(rx_machine *m, const rx_step *step, rx_value *const *args) {
    rx_launch launch = {m->host->cpu,     m,         &step->call, step->result.type, args,
                        step->args.count, m->symbols};
    if (m->host->audits_needs)
        rx_run_audited(&launch);
    else
        step->call.primitive->run(&launch);
    rx_release_scratch(launch.cpu);
    if (!step->call.primitive->is_instant)
        check_deadline(m);
    return launch.result;
}

static rx_value *run_open_call(const rx_machine *m, rx_value *const *args) {
    if (!m->host->run_open_call)
        rx_throw(RX_CODE_UNSUPPORTED, "a call whose types are open needs the compiler");
    rx_value *result = m->host->run_open_call(m, args);
    check_deadline(m);
    return result;
}

static rx_value *run_operator(rx_machine *m, const rx_step *step, rx_value *const *args) {
    return step->kind == RX_STEP_PRIMITIVE ? rx_run_primitive(m, step, args)
                                           : run_open_call(m, args);
}

/* The kernels of a function that the operator calls are timed by themselves. */
static rx_value *time_operator(rx_machine *m, const rx_step *step, rx_value *const *args) {
    int64_t start = rx_now_nanos() - m->timed_nanos;
    rx_value *result = run_operator(m, step, args);
    int64_t nanos = rx_now_nanos() - m->timed_nanos - start;
    m->timed_nanos += nanos;
    m->host->take_time(m, step, result, nanos);
    return result;
}

static rx_value *make_shape(const rx_machine *m, const rx_value_type *type) {
    int64_t values[RX_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        values[axis] = rx_extent_of(type->shape[axis], m->symbols);
    return rx_value_new_shape(m->pool, type->rank, values);
}

static rx_value *make_prim(const rx_machine *m, const rx_value_type *type) {
    rx_value *prim = rx_value_new_prim(m->pool, type->dtype);
    rx_store_int(type->dtype, prim->tensor.data, rx_extent_of(type->values[0], m->symbols));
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
                 rx_value_string(m->host->arena, tuple), index);
    return rx_value_retain(tuple->fields[index]);
}

static void observe(rx_machine *m, const char *name, rx_value *value) {
    if (!m->host->observe)
        return;
    m->host->observe(m, name, value, rx_now_nanos() - m->last_observed);
    m->last_observed = rx_now_nanos();
}

/* NULL for a step that only has an effect. */
static rx_value *compute(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    rx_value *const *args = frame->args;
    switch (step->kind) {
    case RX_STEP_PRIMITIVE:
    case RX_STEP_OPEN_CALL:
        return m->host->take_time ? time_operator(m, step, args) : run_operator(m, step, args);
    case RX_STEP_SHAPE:
        return make_shape(m, step->result.type);
    case RX_STEP_PRIM:
        return make_prim(m, step->result.type);
    case RX_STEP_TUPLE:
        return make_tuple(m, args, step->args.count);
    case RX_STEP_FIELD:
        return get_field(m, args[0], step->field);
    case RX_STEP_CALL:
        return rx_call_value(m, args[0], args + 1, step->args.count - 1);
    case RX_STEP_BRANCH:
        return rx_run_segment(m, frame, step->segments[!rx_scalar_of(m, args[0], RX_BOOLS)]);
    case RX_STEP_LOOP:
        return rx_run_loop(m, frame, step);
    case RX_STEP_CHECK:
        rx_run_check(m, step);
        return NULL;
    case RX_STEP_OBSERVE:
        observe(m, step->observed, args[0]);
        return NULL;
    case RX_STEP_CAST:
        break;
    }
    if (step->args.count == 2)
        rx_check_shape_variable(m, args[0], args[1]);
    return rx_value_retain(args[0]);
}

static void release_slots(const rx_frame *frame, const rx_slots *slots) {
    for (size_t i = 0; i < slots->count; i++)
        rx_value_release(frame->slots[slots->items[i]]);
}

static void run_step(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    m->site = step->result.site;
    for (size_t i = 0; i < step->args.count; i++)
        frame->args[i] = frame->slots[step->args.items[i]];
    rx_value *result = NULL;
    if (!m->host->intercept || !m->host->intercept(m, frame, step, &result))
        result = compute(m, frame, step);
    m->site = step->result.site;
    if (step->is_claim)
        rx_bind_result(m, &step->result, result);
    frame->slots[step->result.slot] = result;
    release_slots(frame, &step->dying);
}

rx_value *rx_run_segment(rx_machine *m, const rx_frame *frame, const rx_segment *segment) {
    if (++m->depth > RX_MAX_CALL_DEPTH)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "calls, branches and loops nest past the limit of %d levels", RX_MAX_CALL_DEPTH);
    check_deadline(m);
    for (size_t i = 0; i < segment->step_count; i++)
        run_step(m, frame, &segment->steps[i]);
    rx_value *result = rx_value_retain(frame->slots[segment->result_slot]);
    release_slots(frame, &segment->dying);
    m->depth--;
    return result;
}

/* Takes over the references in `args`. */
static rx_value *call_function(rx_machine *m, const rx_function_plan *plan, rx_value *const *args) {
    size_t own = plan->symbols.count, pointers = plan->slot_count + plan->most_args;
    rx_buffer *memory =
        rx_pool_take_record(m->pool, own * sizeof(int64_t) + pointers * sizeof(rx_value *));
    int64_t *saved = memory->data;
    rx_frame frame = {.slots = (rx_value **)(saved + own)};
    frame.args = frame.slots + plan->slot_count;
    for (size_t i = 0; i < own; i++)
        saved[i] = m->symbols[plan->symbols.items[i]->value];
    for (size_t i = 0; i < plan->constants.count; i++)
        frame.slots[plan->constants.items[i].slot] = plan->constants.items[i].value;

    rx_bind_arguments(m, &plan->body, args);
    for (size_t i = 0; i < plan->body.param_count; i++)
        frame.slots[plan->body.params[i].target.slot] = args[i];
    rx_value *result = rx_run_segment(m, &frame, &plan->body);

    for (size_t i = 0; i < own; i++)
        m->symbols[plan->symbols.items[i]->value] = saved[i];
    rx_buffer_release(memory);
    return result;
}

rx_value *rx_call_external(const rx_machine *m, const rx_external_call *call) {
    if (call->callee->function)
        rx_throw(RX_CODE_ARGUMENT_KIND, "`%s` is a function of the module, not an external one",
                 call->callee->string);
    if (!m->host->call_external)
        rx_throw(RX_CODE_UNKNOWN_FUNCTION, "no external function `%s` is registered",
                 call->callee->string);
    return m->host->call_external(m, call);
}

rx_value *rx_call_value(rx_machine *m, const rx_value *callee, rx_value *const *args,
                        size_t count) {
    if (callee->kind != RX_VALUE_FUNCTION)
        rx_throw(RX_CODE_ARGUMENT_KIND, "%s is not a function",
                 rx_value_string(m->host->arena, callee));
    if (!callee->function) {
        rx_value *returned = rx_call_external(m, &(rx_external_call){callee, args, count});
        rx_release_scratch(m->host->cpu);
        return returned;
    }
    size_t wanted = callee->function->body.param_count, given = count + callee->field_count;
    if (given != wanted)
        rx_throw(RX_CODE_ARGUMENT_COUNT, "`%s` takes %zu arguments, but got %zu", callee->string,
                 wanted, given);
    rx_buffer *memory = rx_pool_take_record(m->pool, given * sizeof(rx_value *));
    rx_value **all = memory->data;
    for (size_t i = 0; i < given; i++)
        all[i] = rx_value_retain(i < count ? args[i] : callee->fields[i - count]);
    size_t site = m->site;
    rx_value *result = call_function(m, callee->function, all);
    m->site = site;
    rx_buffer_release(memory);
    return result;
}

/* A reference for the entry function to take over. */
static rx_value *admit(const rx_machine *m, rx_value *input, bool is_donated) {
    const rx_tensor *tensor = &input->tensor;
    if (input->kind == RX_VALUE_TENSOR && !rx_tensor_is_aligned(tensor))
        return rx_value_copy_of(m->host->cpu, tensor);
    if (!is_donated)
        return rx_value_retain(input);
    return input->kind == RX_VALUE_TENSOR && !input->self ? rx_value_adopt(m->pool, tensor) : input;
}

rx_value *rx_run_plan(rx_machine *m, rx_value *const *inputs, const bool *donated) {
    const rx_function_plan *entry = m->plan->entry;
    rx_arena *arena = m->host->arena;
    m->site = entry->site;
    m->pool = m->host->cpu->pool;
    m->symbols = RX_NEW_ARRAY(arena, int64_t, m->plan->symbol_count);
    m->unset = RX_NEW_ARRAY(arena, bool, m->plan->symbol_count);
    m->last_observed = m->host->observe ? rx_now_nanos() : 0;
    rx_value **args = RX_NEW_ARRAY(arena, rx_value *, entry->body.param_count);
    for (size_t i = 0; i < entry->body.param_count; i++)
        args[i] = admit(m, inputs[i], donated && donated[i]);
    return call_function(m, entry, args);
}
