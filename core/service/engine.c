/* An engine keeps a pipeline between calls, and takes its steps one at a time. */
#include "relax/engine.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "formats/json/module.h"
#include "formats/text/text.h"
#include "ir/interchange.h"
#include "service/pipeline.h"
#include "service/requests/body.h"
#include "service/states/own_state.h"
#include "service/states/stepping.h"
#include "service/transforms/passes.h"

typedef enum engine_state { EMPTY, HAS_MODULE, COMPILED } engine_state;

struct rx_engine {
    rx_service *service;
    engine_state state;
    bool is_as_read; /* no pass has been applied, so the module can be read again */

    rx_arena arena; /* lasts until the next read */
    rx_bundle bundle;
    rx_options options;
    rx_pipeline pipeline;
    /* Runs take turns, so that the result of one outlasts the next. */
    rx_pool run_pools[2];
    size_t runs;

    /* These last until the next call. */
    rx_arena call_arena;
    rx_diagnostics reports;
    rx_cpu cpu;
    rx_call_space space;
    const char *diagnostics;
};

/* One call of the interface, with whichever of the arguments it has. */
typedef struct engine_call {
    rx_engine *engine;
    rx_bytes bytes;
    const char *text;
    const rx_any *args;
    size_t count;
    const bool *donated;
    rx_state *state;
    int64_t started;
    rx_any result;
    const rx_failure *failure;
} engine_call;

rx_engine *rx_engine_new(void) {
    rx_service *service = rx_service_new(NULL);
    rx_engine *engine = service ? rx_try_realloc(NULL, sizeof *engine) : NULL;
    if (engine)
        *engine = (rx_engine){.service = service, .diagnostics = ""};
    else
        rx_service_free(service);
    return engine;
}

void rx_engine_free(rx_engine *engine) {
    if (!engine)
        return;
    for (size_t i = 0; i < RX_COUNT_OF(engine->run_pools); i++)
        rx_pool_free(&engine->run_pools[i]);
    rx_arena_free(&engine->arena);
    rx_arena_free(&engine->call_arena);
    rx_service_free(engine->service);
    free(engine);
}

rx_status rx_engine_set(rx_engine *engine, rx_setting setting, int64_t value) {
    return rx_service_set(engine->service, setting, value);
}

const char *rx_engine_diagnostics(const rx_engine *engine) {
    return engine->diagnostics;
}

static void write_diagnostics(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    if (call->failure)
        rx_report_failure(&engine->reports, NULL, call->failure);
    rx_text text = {.arena = &engine->call_arena};
    rx_print_diagnostics(&text, &engine->reports);
    engine->diagnostics = rx_text_string(&text);
}

static rx_status perform(engine_call *call, rx_action *action, rx_pool *pool) {
    rx_engine *engine = call->engine;
    /* An argument may be what the previous call gave. */
    rx_arena previous = engine->call_arena;
    engine->call_arena = (rx_arena){0};
    rx_pool_reset(pool);
    pool->limit = (size_t)engine->service->settings[RX_SETTING_TENSOR_BYTES];
    engine->reports = (rx_diagnostics){.arena = &engine->call_arena};
    engine->cpu = (rx_cpu){.isa = engine->service->isa, .pool = pool};
    engine->space = (rx_call_space){&engine->call_arena, &engine->reports, &engine->cpu};
    call->started = rx_now_nanos();

    rx_failure failure, second_failure;
    bool performed = rx_guard(action, call, &failure);
    call->failure = performed ? NULL : &failure;
    if (!rx_guard(write_diagnostics, call, &second_failure))
        engine->diagnostics = "there is no memory left for the diagnostics\n";
    call->failure = NULL;
    rx_arena_free(&previous);
    rx_status status = rx_diagnostics_status(&engine->reports);
    return performed || status != RX_OK ? status : rx_code_status(failure.code);
}

static rx_pipeline *pipeline_in_state(rx_engine *engine, engine_state wanted) {
    static const char *const descriptions[] = {[EMPTY] = "has no module",
                                               [HAS_MODULE] = "has not compiled its module",
                                               [COMPILED] = "has compiled its module already"};
    if (engine->state != wanted)
        rx_throw(RX_CODE_INVALID_REQUEST, "the engine %s", descriptions[engine->state]);
    rx_choose_threads(engine->service, &engine->options.running.threads, &engine->cpu);
    return &engine->pipeline;
}

static void take_content(rx_engine *engine, rx_bytes bytes) {
    rx_arena *arena = &engine->arena;
    void *copy = rx_arena_buffer(arena, bytes.size);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    size_t limit = (size_t)engine->service->settings[RX_SETTING_BODY_BYTES];
    rx_content content = {rx_expand_body(arena, (rx_bytes){copy, bytes.size}, NULL, limit)};
    rx_call_space lasting = {arena, &engine->reports, &engine->cpu};
    rx_pairs fields = {0};
    rx_unpack_content(&lasting, &content, &engine->bundle, &fields);
    rx_json_reader reader = rx_reader_in(&lasting, RX_CODE_INVALID_REQUEST);
    rx_reply_format unused;
    rx_read_request_options(&reader, engine->bundle.envelope, &fields, &engine->options, &unused);
    /* An engine has nowhere to show what these would find. */
    engine->options.debugging = (rx_debug_options){0};
}

static void read_module(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    engine->state = EMPTY;
    rx_arena_free(&engine->arena);
    engine->bundle = (rx_bundle){0};
    engine->options = (rx_options){0};
    engine->pipeline = rx_pipeline_for(engine->service, &engine->space, &engine->arena,
                                       &engine->bundle, &engine->options);
    engine->pipeline.source.has_body = call->bytes.size > 0;
    take_content(engine, call->bytes);
    engine->pipeline.source.carries = true;
    rx_infer_model(&engine->pipeline);
    rx_stop_on_error(&engine->space);
    engine->state = HAS_MODULE;
    engine->is_as_read = true;
}

rx_status rx_engine_read(rx_engine *engine, rx_bytes content) {
    return perform(&(engine_call){engine, content}, read_module, &engine->service->pool);
}

static void transform(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    rx_model *model = pipeline_in_state(engine, HAS_MODULE)->model;
    size_t length = strlen(call->text);
    rx_bytes text = {rx_string_copy(&engine->arena, call->text, length), length};
    const rx_json *passes = rx_json_parse(&engine->arena, text, &engine->reports);
    rx_check_passes(&engine->space, passes);
    if (rx_carried_count(model))
        rx_throw(RX_CODE_INVALID_REQUEST, "passes come before `carry`: read their result with it");
    engine->state = EMPTY;
    engine->is_as_read = false;
    rx_apply_passes(&engine->space, model, passes);
    rx_stop_on_error(&engine->space);
    engine->state = HAS_MODULE;
}

rx_status rx_engine_transform(rx_engine *engine, const char *passes) {
    return perform(&(engine_call){engine, .text = passes}, transform, &engine->service->pool);
}

static void write_module(void *argument) {
    engine_call *call = argument;
    rx_engine *engine = call->engine;
    const rx_model *model = pipeline_in_state(engine, HAS_MODULE)->model;
    rx_text out = {.arena = &engine->call_arena};
    rx_json_put_module(&out, &engine->cpu, model->module, RX_WITH_WEIGHTS);
    call->bytes = (rx_bytes){rx_text_string(&out), out.length};
}

rx_status rx_engine_write(rx_engine *engine, rx_bytes *out_json) {
    engine_call call = {engine};
    rx_status status = perform(&call, write_module, &engine->service->pool);
    *out_json = call.bytes;
    return status;
}

static void set_precision(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    rx_model *model = pipeline_in_state(engine, HAS_MODULE)->model;
    rx_dtype dtype = call->text ? rx_dtype_named(call->text) : RX_DTYPE_UNKNOWN;
    if (call->text && dtype != RX_BFLOAT16 && dtype != RX_INT8 && dtype != RX_INT4)
        rx_throw(RX_CODE_INVALID_REQUEST, "a precision is bfloat16, int8 or int4, not `%s`",
                 call->text);
    model->module->precision = dtype;
    /* A run may have to read the module again. */
    engine->options.reading.precision =
        (rx_string_option){call->text != NULL, rx_dtype_name(dtype)};
}

rx_status rx_engine_set_precision(rx_engine *engine, const char *precision) {
    return perform(&(engine_call){engine, .text = precision}, set_precision,
                   &engine->service->pool);
}

static void compile(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    rx_pipeline *pipeline = pipeline_in_state(engine, HAS_MODULE);
    rx_model *model = pipeline->model;
    rx_function *named = call->text ? rx_find_function(model->module, call->text) : NULL;
    if (call->text && (!named || !named->body.result))
        rx_throw(RX_CODE_UNKNOWN_FUNCTION, "the module has no function `%s` of operators",
                 call->text);
    if (named && named != model->entry && model->outputs)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "`carry` and `outputs` were read for `%s`: name `%s` as the envelope's `function`",
                 model->entry->name, named->name);
    model->entry = named ? named : model->entry;
    rx_require_entry(&engine->space, model);
    pipeline->corrector = engine->is_as_read ? rx_new_corrector(&engine->arena) : NULL;
    engine->state = EMPTY;
    rx_compile_step(pipeline);
    engine->state = COMPILED;
}

rx_status rx_engine_compile(rx_engine *engine, const char *function) {
    return perform(&(engine_call){engine, .text = function}, compile, &engine->service->pool);
}

/* Memory of the previous run will be reused by the next, so no result may come to lie in it. */
static bool can_be_adopted(const rx_engine *engine, const rx_value *input) {
    return input && input->kind == RX_VALUE_TENSOR && !input->buffer &&
           rx_tensor_is_row_major(&input->tensor) &&
           !rx_pool_holds(&engine->run_pools[engine->runs % 2], input->tensor.data);
}

/* For each parameter, its argument; or NULL where the state gives it. */
static const rx_any **match_arguments(const engine_call *call, const rx_model *model) {
    size_t params = model->entry->body.params.count, carried = rx_carried_count(model);
    if (!call->state != !carried)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "a run has a state if its module was read with `carry`, and only then");
    if (call->count != params && call->count != params - carried)
        rx_throw(RX_CODE_ARGUMENT_COUNT, "`%s` takes %zu arguments, but got %zu",
                 model->entry->name, params - carried, call->count);
    bool *is_carried = RX_NEW_ARRAY(&call->engine->call_arena, bool, params);
    for (size_t i = 0; i < carried; i++)
        is_carried[model->outputs->carried.items[i].param] = true;
    const rx_any **args = RX_NEW_ARRAY(&call->engine->call_arena, const rx_any *, params);
    for (size_t i = 0, next = 0; i < params; i++) {
        if (is_carried[i] && call->count < params)
            continue;
        const rx_any *given = &call->args[next++];
        args[i] = is_carried[i] && given->kind == RX_ANY_NULL ? NULL : given;
    }
    return args;
}

static rx_rank_inputs take_arguments(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    const rx_model *model = engine->pipeline.model;
    const rx_node_list *params = &model->entry->body.params;
    const rx_any **args = match_arguments(call, model);
    rx_loans loans = {&engine->cpu, .borrows = true};
    rx_value **inputs = RX_NEW_ARRAY(&engine->call_arena, rx_value *, params->count);
    for (size_t i = 0; i < params->count; i++) {
        inputs[i] = args[i] ? rx_take_any(&loans, args[i], params->items[i]->type) : NULL;
        if (call->donated && call->donated[i] && can_be_adopted(engine, inputs[i]))
            inputs[i] = rx_value_adopt(engine->cpu.pool, &inputs[i]->tensor);
    }
    if (call->state)
        rx_begin_step(&engine->space, model, &call->state->held, inputs);
    rx_value *const **of_ranks = RX_NEW(&engine->call_arena, rx_value *const *);
    *of_ranks = inputs;
    return of_ranks;
}

static void run(void *argument) {
    engine_call *call = argument;
    rx_engine *engine = call->engine;
    rx_pipeline *pipeline = pipeline_in_state(engine, COMPILED);
    const rx_running_options *options = &engine->options.running;
    rx_deadline deadline = rx_deadline_of(engine->service->settings[RX_SETTING_TIMEOUT_MS],
                                          &options->timeout_ms, call->started, 0);
    rx_run_settings settings = {deadline, options->seed, .donated = call->donated};
    rx_run_step(pipeline, &(rx_caller){settings, call, take_arguments});
    rx_value *result = pipeline->report->result;
    if (call->state)
        result = rx_end_step(&engine->space, pipeline->model, &call->state->held, result);
    call->result = rx_lend(&(rx_loans){&engine->cpu, .borrows = true}, result);
}

static rx_status perform_run(engine_call *call, rx_any *out_result) {
    rx_engine *engine = call->engine;
    rx_status status = perform(call, run, &engine->run_pools[engine->runs++ % 2]);
    const rx_model *model = engine->pipeline.model;
    if (engine->state == COMPILED && !(model && model->program))
        engine->state = EMPTY; /* it could not be read again */
    *out_result = call->result;
    return status;
}

rx_status rx_engine_run_donating(rx_engine *engine, const rx_any *args, size_t count,
                                 const bool *donated, rx_any *out_result) {
    engine_call call = {engine, .args = args, .count = count, .donated = donated};
    return perform_run(&call, out_result);
}

rx_status rx_engine_run(rx_engine *engine, const rx_any *args, size_t count, rx_any *out_result) {
    return rx_engine_run_donating(engine, args, count, NULL, out_result);
}

static void make_state(void *argument) {
    engine_call *call = argument;
    rx_engine *engine = call->engine;
    size_t count = rx_carried_count(pipeline_in_state(engine, COMPILED)->model);
    if (count == 0)
        rx_throw(RX_CODE_INVALID_REQUEST, "a state needs a module that was read with `carry`");
    call->state =
        rx_new_own_state(count, (size_t)engine->service->settings[RX_SETTING_TENSOR_BYTES]);
    if (!call->state)
        rx_throw(RX_CODE_OUT_OF_MEMORY, "the system has no memory or addresses for a state");
}

rx_status rx_engine_new_state(rx_engine *engine, rx_state **out_state) {
    engine_call call = {engine};
    rx_status status = perform(&call, make_state, &engine->service->pool);
    *out_state = call.state;
    return status;
}

rx_status rx_engine_step(rx_engine *engine, rx_state *state, const rx_any *args, size_t count,
                         rx_any *out_result) {
    rx_status status = perform_run(
        &(engine_call){engine, .args = args, .count = count, .state = state}, out_result);
    if (status == RX_OK && state)
        state->loan.step++;
    return status;
}
