/* The executor itself follows the plan, so that values live and die as in a run. Its tensors have
 * sizes and strides but no elements, and this stands in for each step that would need them. */
#include "export/rehearsal.h"

#include <string.h>

#include "base/memory.h"
#include "kernels/cpu/counts.h"
#include "runtime/carried.h"
#include "runtime/machine.h"
#include "runtime/needs.h"
#include "runtime/primitives.h"

#define MOST_STEPS 20000000
#define MOST_DEPTH (2 * RX_MAX_NESTING)
#define MOST_COLLECTED 4096
/* After this many, the layouts of a loop's carried values have settled. */
#define SETTLING_ITERATIONS 3
#define RECORD_BYTES_FOR_A_SITE 1024
#define SPARE_RECORD_BYTES ((size_t)8 << 20)

static rx_rehearsal *rehearsal_of(const rx_machine *m) {
    return (rx_rehearsal *)m->host;
}

static _Noreturn void give_up(const rx_rehearsal *r, size_t site, const char *reason) {
    const char *name = r->e->sites[site].name;
    rx_throw(RX_CODE_UNCHECKED, "%s %s", name ? rx_format(r->e->arena, "`%s`", name) : "a step",
             reason);
}

static void note_peak(rx_rehearsal *r, int64_t scratch) {
    r->peak = rx_greater(r->peak, rx_checked_add((int64_t)r->region.elements_held, scratch));
}

static const rx_value_type *widest(const rx_machine *m, const rx_value_type *type) {
    return rx_widest_type(&rehearsal_of(m)->worst, m->host->arena, type, m->symbols);
}

static rx_launch launch_of(const rx_machine *m, const rx_frame *frame, const rx_step *step) {
    return (rx_launch){.cpu = m->host->cpu,
                       .call = &step->call,
                       .type = widest(m, step->result.type),
                       .args = frame->args,
                       .arg_count = step->args.count,
                       .symbols = m->symbols};
}

/* Later steps may read the few elements that a type knows. */
static void give_known_elements(const rx_machine *m, rx_value *value, const rx_value_type *type) {
    for (size_t i = 0; value->kind == RX_VALUE_TUPLE && i < type->field_count; i++)
        give_known_elements(m, value->fields[i], type->fields[i]);
    bool is_prim = value->kind == RX_VALUE_PRIM;
    if (!value->self || !(is_prim || (value->kind == RX_VALUE_TENSOR && type->value_count)))
        return;
    rx_tensor *tensor = &value->tensor;
    if (!is_prim)
        *tensor = rx_tensor_new(m->host->arena, tensor->dtype, tensor->rank, tensor->shape);
    memset(tensor->data, 0, rx_tensor_bytes(tensor));
    for (size_t i = 0; i < type->value_count; i++)
        rx_store_int(tensor->dtype, rx_tensor_element(tensor, (int64_t)i),
                     rx_dim_evaluate(type->values[i], m->symbols));
}

static void place(void *launch) {
    rx_place_result(launch);
}

/* A corner may break a requirement, and widened extents may disagree. A view then does not fit its
 * tensor, and the result counts as a new one. */
static void place_somehow(const rx_rehearsal *r, rx_launch *launch) {
    const rx_primitive *primitive = launch->call->primitive;
    rx_failure failure;
    if (r->worst.bound && primitive == &rx_primitive_slice) {
        rx_place_slice_with_gaps(launch);
        return;
    }
    if (rx_guard(place, launch, &failure))
        return;
    rx_value *result = launch->result = rx_new_value_of(launch, launch->type);
    if (!r->worst.has_widened || !result || result->kind != RX_VALUE_TENSOR)
        return;
    /* In a run it may be a view after all, with any layout, that keeps its source alive. */
    rx_tensor fresh = result->tensor;
    rx_lay_out_awkwardly(&result->tensor, &fresh);
    if (primitive->aliases && launch->args[0]->buffer)
        rx_buffer_retain(launch->args[0]->buffer);
}

static rx_value *rehearse_primitive(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    rx_rehearsal *r = rehearsal_of(m);
    const rx_primitive *primitive = step->call.primitive;
    rx_saved_site *site = &r->e->sites[step->result.site];
    rx_launch launch = launch_of(m, frame, step);
    int64_t before = (int64_t)r->region.elements_held;
    if (primitive->scratch)
        place_somehow(r, &launch);
    int64_t scratch = launch.result ? primitive->scratch(&launch) : -1;
    if (scratch < 0)
        give_up(r, step->result.site,
                rx_format(r->e->arena, "(%s) states no bound on its memory", primitive->name));
    launch.cpu = &r->two_threads;
    int64_t per_thread = rx_round_up(primitive->scratch(&launch) - scratch, RX_ALIGNMENT);
    if (!(primitive->aliases && launch.arg_count && launch.result == launch.args[0]))
        give_known_elements(m, launch.result, launch.type);
    note_peak(r, scratch);
    int64_t taken = (int64_t)r->region.elements_held - before + scratch;
    site->room = rx_greater(site->room, taken ? taken + RX_STEP_PADDING : 0);
    site->room_per_thread = rx_greater(site->room_per_thread, per_thread);
    r->per_thread = rx_greater(r->per_thread, per_thread);
    return launch.result;
}

/* ---- Branches and loops, whose results may be one of several ---- */

/* What is left of a possible result: the layout of each tensor, and a hold on what it shares. */
static rx_value *outline_of(const rx_machine *m, const rx_value *value) {
    rx_value *outline = RX_COPY_ARRAY(m->host->arena, rx_value, value, 1);
    outline->fields = RX_NEW_ARRAY(m->host->arena, rx_value *, value->field_count);
    for (size_t i = 0; i < value->field_count; i++)
        outline->fields[i] = outline_of(m, value->fields[i]);
    const rx_buffer *buffer = value->buffer;
    if (buffer && (buffer->references > 1 || value->self->references > 1 ||
                   buffer->size > rx_tensor_bytes(&value->tensor)))
        rx_buffer_retain(value->buffer);
    return outline;
}

static void allow_for(rx_value *merged, const rx_value *outline) {
    for (size_t i = 0; i < merged->field_count && i < outline->field_count; i++)
        allow_for(merged->fields[i], outline->fields[i]);
    if (merged->kind == RX_VALUE_TENSOR && !rx_tensor_is_row_major(&outline->tensor))
        rx_lay_out_awkwardly(&merged->tensor, &outline->tensor);
}

static rx_value *new_result(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    rx_launch launch = launch_of(m, frame, step);
    rx_value *result = rx_new_value_of(&launch, launch.type);
    if (!result)
        give_up(rehearsal_of(m), step->result.site, "has a type that does not tell its size");
    give_known_elements(m, result, launch.type);
    note_peak(rehearsal_of(m), 0);
    return result;
}

static rx_value *rehearse_branch(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    rx_value *outlines[2];
    for (size_t k = 0; k < 2; k++) {
        rx_value *result = rx_run_segment(m, frame, step->segments[k]);
        rx_check_value_size(result);
        outlines[k] = outline_of(m, result);
        rx_value_release(result);
    }
    rx_value *merged = new_result(m, frame, step);
    allow_for(merged, outlines[0]);
    allow_for(merged, outlines[1]);
    return merged;
}

/* What is collected is never released, since it lives until the loop ends: `kept` lists it. */
static void rehearse_iteration(rx_machine *m, const rx_frame *frame, const rx_step *step,
                               rx_value *carried, rx_value **kept) {
    const rx_segment *body = step->segments[0];
    size_t count = carried->field_count;
    rx_value **params = frame->slots + body->params[0].target.slot;
    for (size_t i = 0; i < body->param_count; i++)
        if (body->params[i].target.define_count && i > 0)
            give_up(rehearsal_of(m), step->result.site, "carries a shape that changes");
    rx_tensor scalar = rx_tensor_of(RX_INT64, 0, NULL);
    params[0] = rx_value_new_tensor(m->pool, &scalar);
    memcpy((void *)(params + 1), (void *)carried->fields, count * sizeof(rx_value *));
    rx_value *result = rx_run_segment(m, frame, body);
    for (size_t i = 0; i < count; i++)
        carried->fields[i] = rx_value_retain(result->fields[i + 1]);
    rx_value *link = rx_value_new(m->pool, RX_VALUE_TUPLE, result->field_count - count);
    link->fields[0] = *kept;
    for (size_t i = 1; i < link->field_count; i++)
        link->fields[i] = rx_value_retain(result->fields[count + i]);
    *kept = link;
    rx_value_release(result);
}

static rx_value *rehearse_loop(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    const rx_value_type *type = step->result.type;
    size_t count = step->args.count - 2;
    int64_t iterations = SETTLING_ITERATIONS;
    if (type->field_count > count)
        iterations = type->fields[count]->rank > 0
                         ? rx_widest_extent(&rehearsal_of(m)->worst, type->fields[count]->shape[0],
                                            m->symbols)
                         : INT64_MAX;
    if (iterations > MOST_COLLECTED)
        give_up(rehearsal_of(m), step->result.site, "collects values from too many iterations");
    rx_value *carried = rx_value_new(m->pool, RX_VALUE_TUPLE, count), *kept = NULL;
    for (size_t i = 0; i < count; i++)
        carried->fields[i] = rx_value_retain(frame->args[i + 2]);
    rx_check_value_size(carried);
    rx_value *first = outline_of(m, carried);
    for (int64_t i = 0; i < iterations; i++)
        rehearse_iteration(m, frame, step, carried, &kept);
    rx_check_value_size(carried);
    rx_value *last = outline_of(m, carried);
    rx_value_release(carried);
    rx_value *merged = new_result(m, frame, step);
    allow_for(merged, first);
    allow_for(merged, last);
    rx_value_release(kept);
    return merged;
}

/* Whether holding a value against the type reads a tensor's elements. */
static bool reads_elements(const rx_value_type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (reads_elements(type->fields[i]))
            return true;
    return type->kind == RX_VALUE_TENSOR && type->value_count > 0;
}

static bool binds_elements(const rx_frame *frame, const rx_step *step) {
    const rx_function_plan *callee = step->kind == RX_STEP_CALL ? frame->args[0]->function : NULL;
    for (size_t i = 0; callee && i < callee->body.param_count; i++)
        if (reads_elements(callee->body.params[i].target.type))
            return true;
    return step->is_claim && reads_elements(step->result.type);
}

/* They have been held against their types by now, which wider ones would fail. */
static void widen_fresh_args(const rx_machine *m) {
    rx_rehearsal *r = rehearsal_of(m);
    const rx_segment *body = &m->plan->entry->body;
    for (size_t i = 0; r->fresh_args && i < body->param_count; i++)
        rx_widen_input(r->fresh_args[i], widest(m, body->params[i].target.type));
    r->fresh_args = NULL;
}

/* A shape gives extents to a broadcast, and both a shape and a number give symbols to a callee.
 * NULL for a step that makes neither. */
static rx_value *widest_literal(const rx_machine *m, const rx_step *step) {
    rx_rehearsal *r = rehearsal_of(m);
    const rx_value_type *type = step->result.type;
    if (step->kind == RX_STEP_SHAPE) {
        int64_t extents[RX_MAX_RANK];
        for (int axis = 0; axis < type->rank; axis++)
            extents[axis] = rx_widest_extent(&r->worst, type->shape[axis], m->symbols);
        return rx_value_new_shape(m->pool, type->rank, extents);
    }
    if (step->kind != RX_STEP_PRIM || r->e->functions.count == 1)
        return NULL;
    rx_value *prim = rx_value_new_prim(m->pool, type->dtype);
    rx_store_int(type->dtype, prim->tensor.data,
                 rx_widest_extent(&r->worst, type->values[0], m->symbols));
    return prim;
}

/* After a step the executor holds its result against its type, which a widened one would fail. It
 * compares no dimension whose symbols are unset. */
static void excuse_claim(const rx_machine *m, bool is_excused) {
    rx_rehearsal *r = rehearsal_of(m);
    if (r->is_claim_excused != is_excused)
        memset(m->unset, is_excused, m->plan->symbol_count * sizeof *m->unset);
    r->is_claim_excused = is_excused;
}

/* NULL where the executor can take the step itself. */
static rx_value *rehearse_step(rx_machine *m, const rx_frame *frame, const rx_step *step) {
    switch (step->kind) {
    case RX_STEP_PRIMITIVE:
        return rehearse_primitive(m, frame, step);
    case RX_STEP_BRANCH:
        return rehearse_branch(m, frame, step);
    case RX_STEP_LOOP:
        return rehearse_loop(m, frame, step);
    case RX_STEP_CALL:
        return rx_call_value(m, frame->args[0], frame->args + 1, step->args.count - 1);
    default:
        return widest_literal(m, step);
    }
}

static bool stand_in(rx_machine *m, const rx_frame *frame, const rx_step *step,
                     rx_value **out_result) {
    rx_rehearsal *r = rehearsal_of(m);
    bool computes = step->kind == RX_STEP_PRIMITIVE || rx_segment_count(step) > 0;
    if (--r->steps_left < 0 || m->depth > MOST_DEPTH)
        give_up(r, step->result.site, "is in calls or loops that go too far to follow");
    if (computes ? step->result.define_count > 0 : binds_elements(frame, step))
        give_up(r, step->result.site, "has a shape or a value that depends on data");
    if (step->kind == RX_STEP_CALL && !frame->args[0]->function)
        give_up(r, step->result.site, "calls an external function");
    widen_fresh_args(m);
    excuse_claim(m, false);
    *out_result = rehearse_step(m, frame, step);
    excuse_claim(m, r->worst.has_widened && step->is_claim && step->result.define_count == 0);
    return *out_result || step->kind == RX_STEP_CHECK;
}

/* ---- A whole run ---- */

static rx_value *input_of(rx_rehearsal *r, const rx_launch *launch, const rx_value_type *type,
                          size_t site) {
    rx_arena *arena = r->host.arena;
    rx_value *value = RX_NEW(arena, rx_value);
    *value = (rx_value){.kind = type->kind, .field_count = type->field_count};
    value->fields = RX_NEW_ARRAY(arena, rx_value *, type->field_count);
    for (size_t i = 0; i < type->field_count; i++)
        value->fields[i] = input_of(r, launch, type->fields[i], site);
    if (type->kind == RX_VALUE_TUPLE)
        return value;
    value->tensor = rx_form_of(launch, type);
    if (type->kind != RX_VALUE_SHAPE)
        value->tensor.data = memset(rx_arena_buffer(arena, (type->value_count + 1) * 8), 0,
                                    (type->value_count + 1) * 8);
    for (size_t i = 0; i < type->value_count && type->kind != RX_VALUE_SHAPE; i++) {
        if (!rx_is_given(r->e, type->values[i]))
            give_up(r, site, "has elements on which shapes may depend");
        rx_store_int(type->dtype, rx_tensor_element(&value->tensor, (int64_t)i),
                     rx_dim_evaluate(type->values[i], launch->symbols));
    }
    return value;
}

static void list_leaves(rx_value *value, rx_value **leaves, size_t *count) {
    for (size_t i = 0; i < value->field_count; i++)
        list_leaves(value->fields[i], leaves, count);
    if (value->kind != RX_VALUE_TUPLE)
        leaves[(*count)++] = value;
}

static void lay_out_as_state(rx_value *value, int growing_axis) {
    void *data = value->tensor.data;
    value->tensor =
        rx_carried_form(value->tensor.dtype, value->tensor.rank, value->tensor.shape, growing_axis);
    value->tensor.data = data;
    value->growing_axis = growing_axis < 0 ? 0 : growing_axis;
    value->room = growing_axis < 0 ? 0 : INT64_MAX / 2;
}

/* As library/run.c does: a result that is not the pool's own, or not row-major, is copied. */
static void copy_results(rx_rehearsal *r, rx_value *result, rx_value *const *inputs) {
    const rx_export *e = r->e;
    rx_value **leaves = RX_NEW_ARRAY(r->host.arena, rx_value *, e->outputs.count + e->states.count);
    size_t count = 0;
    list_leaves(result, leaves, &count);
    for (size_t i = 0; i < count; i++) {
        const rx_tensor *tensor = &leaves[i]->tensor;
        bool stays = leaves[i]->buffer && rx_tensor_is_row_major(tensor);
        if (i >= e->outputs.count)
            stays =
                leaves[i]->buffer ||
                rx_lies_at(tensor, &inputs[e->states.items[i - e->outputs.count].input]->tensor);
        size_t size =
            leaves[i]->kind == RX_VALUE_SHAPE ? sizeof tensor->shape : rx_tensor_bytes(tensor);
        if (!stays)
            rx_value_new(&r->pool, RX_VALUE_TENSOR, 0)->buffer = rx_pool_take(&r->pool, size);
    }
    note_peak(r, 0);
}

int64_t rx_rehearse(rx_rehearsal *r, const int64_t *symbols) {
    const rx_export *e = r->e;
    const rx_segment *body = &e->program->plan.entry->body;
    rx_arena_free(r->host.arena);
    rx_pool_reset(&r->pool);
    r->peak = 0;
    rx_value **args = RX_NEW_ARRAY(r->host.arena, rx_value *, body->param_count);
    rx_value **inputs = RX_NEW_ARRAY(r->host.arena, rx_value *, e->inputs.count);
    for (size_t i = 0, count = 0; i < body->param_count; i++) {
        const rx_target *param = &body->params[i].target;
        args[i] = input_of(r, &(rx_launch){.symbols = symbols}, param->type, param->site);
        list_leaves(args[i], inputs, &count);
    }
    for (size_t i = 0; i < e->states.count; i++)
        lay_out_as_state(inputs[e->states.items[i].input], (int)e->states.items[i].growing_axis);
    rx_machine machine = {&r->host, &e->program->plan};
    r->fresh_args = args;
    r->worst.has_widened = r->is_claim_excused = false;
    rx_value *result = rx_run_plan(&machine, args, NULL);
    widen_fresh_args(&machine); /* if there was no step */
    copy_results(r, result, inputs);
    r->records = rx_greater(r->records, (int64_t)r->region.records_used);
    return r->peak;
}

static void free_arena(void *arena) {
    rx_arena_free(arena);
}

static void free_threads(void *threads) {
    rx_threads_free(threads);
}

void rx_start_rehearsing(rx_rehearsal *out, rx_export *e) {
    size_t record_bytes = e->program->sites.count * RECORD_BYTES_FOR_A_SITE + SPARE_RECORD_BYTES;
    rx_arena *passing = RX_NEW(e->arena, rx_arena);
    rx_arena_defer(e->arena, free_arena, passing);
    *out = (rx_rehearsal){.host = {.cpu = &out->one_thread,
                                   .arena = passing,
                                   .deadline = e->deadline,
                                   .intercept = stand_in},
                          .e = e,
                          .steps_left = MOST_STEPS,
                          .region = {.records = rx_arena_buffer(e->arena, record_bytes),
                                     .elements = RX_NEW_ARRAY(e->arena, char, RX_ALIGNMENT),
                                     .record_bytes = record_bytes,
                                     .only_counts = true},
                          .pool.region = &out->region,
                          .one_thread = {.isa = e->cpu->isa, .pool = &out->pool},
                          .two_threads = {.isa = e->cpu->isa,
                                          .threads = rx_threads_new(),
                                          .thread_count = 2,
                                          .pool = &out->pool}};
    rx_arena_defer(e->arena, free_threads, out->two_threads.threads);
}
