/* The proof says that a row's result is its own. That its bits are the same too is up to the
 * kernels, which choose their methods by size; so each size is tried once against a lone run. */
#include "service/joining/joining.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/integers.h"
#include "base/memory.h"
#include "kernels/kernels.h"
#include "service/outputs/outputs.h"
#include "service/protocol/protocol.h"

/* Should the cost of a batch be misjudged, this bounds how long its requests wait in vain. */
#define LONGEST_JOINED_RUN_MS 2000

typedef struct member {
    rx_tensor *inputs;
    int64_t rows;
    uint64_t sizes; /* a hash of its dtypes and extents, but for the rows */
} member;

struct rx_joining {
    rx_arena arena;
    RX_VECTOR(member) members;
    size_t request_count, asked, answered; /* in the first round, and in the second */
    uint64_t kinship;
    bool is_closed, has_stranger;
    const char *model_key;
    int64_t total_rows, answered_rows, ends_at, run_nanos;
    rx_tensor *outputs; /* NULL until the batch has run */
    bool is_tuple;
};

rx_joining *rx_joining_new(void) {
    rx_joining *joining = rx_try_realloc(NULL, sizeof *joining);
    if (joining)
        *joining = (rx_joining){.ends_at = INT64_MAX};
    return joining;
}

void rx_joining_free(rx_joining *joining) {
    if (joining)
        rx_arena_free(&joining->arena);
    free(joining);
}

void rx_request_join(rx_request *request, rx_joining *joining) {
    request->joining = joining;
    joining->kinship = RX_KINSHIP_NONE;
    joining->request_count += !joining->is_closed;
    joining->asked += joining->is_closed;
}

uint64_t rx_joining_kinship(const rx_joining *joining) {
    return joining->kinship;
}

bool rx_joining_close(rx_joining *joining) {
    joining->is_closed = true;
    return joining->members.count == joining->request_count && !joining->has_stranger;
}

bool rx_joining_succeeded(const rx_joining *joining) {
    return joining->answered == joining->request_count;
}

void rx_admit_to_joining(const rx_job *job) {
    const rx_running_options *running = &job->options.running;
    const rx_debug_options *debugging = &job->options.debugging;
    bool has_state = running->state.given || (job->protocol && job->protocol->sequence);
    bool looks_inside = debugging->watch.given || debugging->trace.value ||
                        debugging->profile.value || debugging->stop_at.given || debugging->compare;
    if (has_state || looks_inside || running->ranks.given || !job->options.reading.model.given ||
        rx_json_string(running->inputs))
        rx_abandon();
}

/* ---- Offers ---- */

static rx_tensor kept_copy(rx_arena *arena, rx_cpu *cpu, const rx_tensor *tensor) {
    if (!rx_dtype_is(tensor->dtype, RX_FLOATS | RX_INTEGERS | RX_BOOLS))
        rx_abandon();
    rx_tensor copy = rx_tensor_new(arena, tensor->dtype, tensor->rank, tensor->shape);
    rx_kernel_copy(cpu, tensor, &copy);
    return copy;
}

/* Both are row-major. */
static bool are_equal(const rx_tensor *a, const rx_tensor *b) {
    return a->dtype == b->dtype && a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0 &&
           (rx_tensor_bytes(a) == 0 || memcmp(a->data, b->data, rx_tensor_bytes(a)) == 0);
}

static uint64_t with_sizes(uint64_t hash, const rx_tensor *tensor, int row_axis) {
    hash = rx_hash_mix(rx_hash_mix(hash, tensor->dtype), (uint64_t)tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        hash = rx_hash_mix(hash, axis == row_axis ? 0 : (uint64_t)tensor->shape[axis]);
    return hash;
}

static uint64_t with_contents(uint64_t hash, const rx_tensor *tensor) {
    for (size_t i = 0; i < rx_tensor_bytes(tensor); i++)
        hash = rx_hash_mix(hash, ((const uint8_t *)tensor->data)[i]);
    return hash;
}

static member new_member(rx_job *job, const rx_row_layout *layout, rx_value *const *inputs) {
    rx_joining *joining = job->request->joining;
    size_t count = job->pipeline.model->entry->body.params.count;
    member own = {RX_NEW_ARRAY(&joining->arena, rx_tensor, count)};
    for (size_t i = 0; i < count; i++) {
        int axis = layout->input_axes[i];
        if (!inputs[i] || inputs[i]->kind != RX_VALUE_TENSOR || axis >= inputs[i]->tensor.rank)
            rx_abandon();
        own.inputs[i] = kept_copy(&joining->arena, &job->cpu, &inputs[i]->tensor);
        own.sizes = with_sizes(own.sizes, &own.inputs[i], axis);
        int64_t rows = axis < 0 ? own.rows : own.inputs[i].shape[axis];
        if (axis >= 0 && (rows == 0 || (own.rows && rows != own.rows)))
            rx_abandon();
        own.rows = rows;
    }
    return own;
}

/* Hashes only guide the daemon. What is joined has been compared in full. */
static bool is_kin(const rx_row_layout *layout, size_t count, const member *a, const member *b) {
    for (size_t i = 0; i < count; i++) {
        rx_tensor mine = a->inputs[i], theirs = b->inputs[i];
        if (layout->input_axes[i] >= 0)
            mine.shape[layout->input_axes[i]] = theirs.shape[layout->input_axes[i]] = 0;
        if (!are_equal(&mine, &theirs))
            return false;
    }
    return true;
}

static void offer(rx_job *job, const rx_run_settings *settings, rx_value *const *inputs) {
    rx_joining *joining = job->request->joining;
    const rx_model *model = job->pipeline.model;
    const rx_row_layout *layout =
        model->cached && !rx_has_open_indices(model) ? rx_row_layout_of(&job->pipeline) : NULL;
    if (!layout || !layout->is_joinable)
        return;
    member own = new_member(job, layout, inputs);
    if (layout->differing[own.sizes % RX_REMEMBERED_TRIALS] == own.sizes)
        return;
    size_t count = model->entry->body.params.count;
    if (!joining->model_key)
        joining->model_key = rx_format(&joining->arena, "%s", model->key);
    RX_PUSH(&joining->arena, &joining->members, own);
    joining->has_stranger |= strcmp(joining->model_key, model->key) != 0 ||
                             !is_kin(layout, count, &joining->members.items[0], &own);
    joining->total_rows += own.rows;
    int64_t millis = rx_lesser(settings->deadline.millis, INT32_MAX);
    joining->ends_at =
        rx_lesser(joining->ends_at, settings->deadline.started + millis * RX_NANOS_PER_MS);

    uint64_t kinship = rx_hash_mix(rx_hash_string(model->key), own.sizes);
    for (size_t i = 0; i < count; i++)
        kinship = layout->input_axes[i] < 0 ? with_contents(kinship, &own.inputs[i]) : kinship;
    joining->kinship = kinship | 2 * RX_KINSHIP_NONE;
}

/* ---- The run ---- */

static rx_value *joined_input(rx_job *job, size_t index, int axis) {
    const rx_joining *joining = job->request->joining;
    rx_tensor form = joining->members.items[0].inputs[index];
    if (axis < 0)
        return rx_value_copy_of(&job->cpu, &form);
    form.shape[axis] = joining->total_rows;
    form = rx_tensor_of(form.dtype, form.rank, form.shape);
    rx_value *whole = rx_value_new_tensor(job->cpu.pool, &form);
    int64_t first = 0;
    for (size_t i = 0; i < joining->members.count; i++) {
        const member *own = &joining->members.items[i];
        rx_tensor part = rx_tensor_slice(&whole->tensor, axis, first, own->rows, 1);
        rx_kernel_copy(&job->cpu, &own->inputs[index], &part);
        first += own->rows;
    }
    return whole;
}

/* Row-major copies of the outputs. What the run has to say concerns no one request, so a run that
 * says anything is abandoned. */
static rx_tensor *outputs_for(rx_job *job, const rx_row_layout *layout, rx_value *const *inputs) {
    rx_joining *joining = job->request->joining;
    rx_diagnostics unheard = {.arena = &job->arena};
    int64_t now = rx_now_nanos();
    int64_t millis = rx_lesser((joining->ends_at - now) / RX_NANOS_PER_MS, LONGEST_JOINED_RUN_MS);
    rx_run_settings settings = {{now, millis, "a batch"}};
    rx_run_report report = {0};
    if (millis > 0)
        rx_run_model(&(rx_call_space){&job->arena, &unheard, &job->cpu}, job->pipeline.model,
                     &settings, &job->options.debugging, &inputs, &report);
    if (!report.result || unheard.list.count > 0)
        rx_abandon();
    joining->is_tuple = report.result->kind == RX_VALUE_TUPLE;
    rx_tensor *outputs = RX_NEW_ARRAY(&joining->arena, rx_tensor, layout->output_count);
    for (size_t i = 0; i < layout->output_count; i++) {
        const rx_value *output = joining->is_tuple ? report.result->fields[i] : report.result;
        outputs[i] = kept_copy(&joining->arena, &job->cpu, &output->tensor);
    }
    rx_value_release(report.result);
    return outputs;
}

static void run_batch(rx_job *job, const rx_row_layout *layout) {
    rx_joining *joining = job->request->joining;
    size_t count = job->pipeline.model->entry->body.params.count;
    rx_value **inputs = RX_NEW_ARRAY(&job->arena, rx_value *, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = joined_input(job, i, layout->input_axes[i]);
    int64_t start = rx_now_nanos();
    joining->outputs = outputs_for(job, layout, inputs);
    joining->run_nanos = rx_now_nanos() - start;
}

static rx_tensor *share_of(rx_job *job, const rx_row_layout *layout, const member *own) {
    const rx_joining *joining = job->request->joining;
    rx_tensor *shares = RX_NEW_ARRAY(&job->arena, rx_tensor, layout->output_count);
    for (size_t i = 0; i < layout->output_count; i++) {
        rx_tensor part = joining->outputs[i];
        int axis = layout->output_axes[i];
        int64_t each = axis < 0 ? 0 : part.shape[axis] / joining->total_rows;
        if (axis >= 0)
            part = rx_tensor_slice(&part, axis, joining->answered_rows * each, own->rows * each, 1);
        shares[i] = kept_copy(&job->arena, &job->cpu, &part);
    }
    return shares;
}

/* Gives the lone run's outputs where they had to be computed. */
static const rx_tensor *after_trial(rx_job *job, rx_row_layout *layout, const member *own,
                                    rx_value *const *inputs) {
    const rx_tensor *shares = share_of(job, layout, own);
    uint64_t trial = rx_hash_mix(rx_hash_mix(own->sizes, (uint64_t)own->rows),
                                 (uint64_t)job->request->joining->total_rows);
    if (layout->agreeing[trial % RX_REMEMBERED_TRIALS] == trial)
        return shares;
    const rx_tensor *alone = outputs_for(job, layout, inputs);
    bool agrees = true;
    for (size_t i = 0; i < layout->output_count; i++)
        agrees &= are_equal(&alone[i], &shares[i]);
    uint64_t *differing = &layout->differing[own->sizes % RX_REMEMBERED_TRIALS];
    if (!agrees)
        *differing = own->sizes;
    else if (*differing != own->sizes)
        layout->agreeing[trial % RX_REMEMBERED_TRIALS] = trial;
    return alone;
}

static void answer(rx_job *job, rx_value *const *inputs) {
    rx_joining *joining = job->request->joining;
    const rx_model *model = job->pipeline.model;
    /* The name may have moved since the offers, or an earlier request may have failed. */
    bool is_next = joining->answered == joining->asked - 1;
    if (!is_next || !model->cached || !model->row_layout ||
        strcmp(joining->model_key, model->key) != 0)
        rx_abandon();
    rx_row_layout *layout = model->row_layout;
    if (!joining->outputs)
        run_batch(job, layout);
    const member *own = &joining->members.items[joining->answered];
    const rx_tensor *outputs = after_trial(job, layout, own, inputs);
    rx_value *result = rx_value_new(job->cpu.pool, RX_VALUE_TUPLE, layout->output_count);
    for (size_t i = 0; i < layout->output_count; i++)
        result->fields[i] = rx_value_adopt(job->cpu.pool, &outputs[i]);
    job->pipeline.report->result = joining->is_tuple ? result : result->fields[0];
    job->pipeline.report->run_nanos = joining->run_nanos;
    joining->answered++;
    joining->answered_rows += own->rows;
}

void rx_run_joined(rx_job *job, const rx_run_settings *settings, rx_value *const *inputs) {
    if (job->request->joining->is_closed) {
        answer(job, inputs);
        return;
    }
    offer(job, settings, inputs);
    rx_abandon();
}
