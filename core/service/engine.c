/* An engine is a job that outlives its request, and is taken through its steps one at a time. */
#include "relax/engine.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "formats/json/module.h"
#include "formats/text/text.h"
#include "ir/interchange.h"
#include "service/checks/verdict.h"
#include "service/runs/corrections.h"
#include "service/runs/run.h"

typedef enum engine_state { EMPTY, HAS_MODULE, COMPILED } engine_state;

struct rx_engine {
    rx_service *service;
    engine_state state;
    rx_request request;
    rx_job job;
    bool is_as_read; /* no pass has been applied, so the module can be read again */
    /* Runs take turns, so that the result of one outlasts the next. */
    rx_pool run_pools[2];
    size_t runs;

    rx_arena call_arena; /* lasts until the next call */
    const char *diagnostics;
};

/* One call of the interface, with whichever of the arguments it has. */
typedef struct engine_call {
    rx_engine *engine;
    rx_bytes bytes;
    const char *text;
    const rx_any *args;
    size_t count;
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
    rx_arena_free(&engine->job.arena);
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
        rx_report_failure(&engine->job.diagnostics, NULL, call->failure);
    rx_text text = {.arena = &engine->call_arena};
    rx_print_diagnostics(&text, &engine->job.diagnostics);
    engine->diagnostics = rx_text_string(&text);
}

static rx_status perform(engine_call *call, rx_action *action, rx_pool *pool) {
    rx_engine *engine = call->engine;
    rx_job *job = &engine->job;
    /* An argument may be what the previous call gave. */
    rx_arena previous = engine->call_arena;
    engine->call_arena = (rx_arena){0};
    rx_pool_reset(pool);
    pool->limit = (size_t)engine->service->settings[RX_SETTING_TENSOR_BYTES];
    job->diagnostics = (rx_diagnostics){.arena = &engine->call_arena};
    job->cpu = (rx_cpu){.isa = engine->service->isa, .pool = pool};
    job->started = rx_now_nanos();

    rx_failure failure, second_failure;
    bool performed = rx_guard(action, call, &failure);
    call->failure = performed ? NULL : &failure;
    if (!rx_guard(write_diagnostics, call, &second_failure))
        engine->diagnostics = "there is no memory left for the diagnostics\n";
    call->failure = NULL;
    rx_arena_free(&previous);
    rx_status status = rx_diagnostics_status(&job->diagnostics);
    return performed || status != RX_OK ? status : rx_code_status(failure.code);
}

static rx_job *job_in_state(const engine_call *call, engine_state wanted) {
    static const char *const descriptions[] = {[EMPTY] = "has no module",
                                               [HAS_MODULE] = "has not compiled its module",
                                               [COMPILED] = "has compiled its module already"};
    if (call->engine->state != wanted)
        rx_throw(RX_CODE_INVALID_REQUEST, "the engine %s", descriptions[call->engine->state]);
    rx_choose_threads(&call->engine->job);
    return &call->engine->job;
}

static void read_module(void *argument) {
    const engine_call *call = argument;
    rx_engine *engine = call->engine;
    rx_job *job = &engine->job;
    engine->state = EMPTY;
    rx_arena_free(&job->arena);
    *job = (rx_job){engine->service, &engine->request, &rx_infer_action,
                    .diagnostics = job->diagnostics, .cpu = job->cpu};
    void *copy = rx_arena_buffer(&job->arena, call->bytes.size);
    if (call->bytes.size)
        memcpy(copy, call->bytes.data, call->bytes.size);
    engine->request = (rx_request){.action = job->action->name, .body = {copy, call->bytes.size}};
    rx_unpack_request(job);
    rx_read_job_options(job);
    job->action->perform(job);
    rx_stop_on_error(job);
    engine->state = HAS_MODULE;
    engine->is_as_read = true;
}

rx_status rx_engine_read(rx_engine *engine, rx_bytes content) {
    return perform(&(engine_call){engine, content}, read_module, &engine->service->pool);
}

static void transform(void *argument) {
    const engine_call *call = argument;
    rx_job *job = job_in_state(call, HAS_MODULE);
    size_t length = strlen(call->text);
    rx_bytes text = {rx_string_copy(&job->arena, call->text, length), length};
    const rx_json *passes = rx_json_parse(&job->arena, text, &job->diagnostics);
    rx_check_passes(job, passes);
    call->engine->state = EMPTY;
    call->engine->is_as_read = false;
    rx_apply_passes(job, passes);
    rx_stop_on_error(job);
    call->engine->state = HAS_MODULE;
}

rx_status rx_engine_transform(rx_engine *engine, const char *passes) {
    return perform(&(engine_call){engine, .text = passes}, transform, &engine->service->pool);
}

static void write_module(void *argument) {
    engine_call *call = argument;
    rx_job *job = job_in_state(call, HAS_MODULE);
    rx_text out = {.arena = &call->engine->call_arena};
    rx_json_put_module(&out, &job->cpu, job->model->module, RX_WITH_WEIGHTS);
    call->bytes = (rx_bytes){rx_text_string(&out), out.length};
}

rx_status rx_engine_write(rx_engine *engine, rx_bytes *out_json) {
    engine_call call = {engine};
    rx_status status = perform(&call, write_module, &engine->service->pool);
    *out_json = call.bytes;
    return status;
}

static void compile_entry(rx_engine *engine, bool is_judged_entry) {
    rx_job *job = &engine->job;
    rx_model *model = job->model;
    engine->state = EMPTY;
    if (is_judged_entry)
        rx_enforce_assumptions(job);
    model->program =
        rx_compile(model->module, model->entry, RX_OPTIMIZE, &job->cpu, &job->diagnostics);
    rx_stop_on_error(job);
    engine->state = COMPILED;
}

static void compile(void *argument) {
    const engine_call *call = argument;
    rx_job *job = job_in_state(call, HAS_MODULE);
    rx_model *model = job->model;
    rx_function *named = call->text ? rx_find_function(model->module, call->text) : NULL;
    if (call->text && (!named || !named->body.result))
        rx_throw(RX_CODE_UNKNOWN_FUNCTION, "the module has no function `%s` of operators",
                 call->text);
    bool is_judged_entry = !named || named == model->entry;
    model->entry = named ? named : model->entry;
    rx_require_entry(job);
    job->corrections = RX_NEW(&job->arena, rx_corrections);
    compile_entry(call->engine, is_judged_entry);
}

rx_status rx_engine_compile(rx_engine *engine, const char *function) {
    return perform(&(engine_call){engine, .text = function}, compile, &engine->service->pool);
}

static void read_again(rx_engine *engine) {
    engine->job.diagnostics.list.count = 0;
    engine->state = EMPTY;
    rx_load_model(&engine->job);
    rx_stop_on_error(&engine->job);
    compile_entry(engine, true);
}

/* NULL if the model must be read again. */
static rx_value *execute(rx_engine *engine, rx_value *const *inputs) {
    rx_job *job = &engine->job;
    if (engine->is_as_read && rx_correct_for_inputs(job, inputs))
        return NULL;
    rx_stop_on_error(job);
    rx_run settings = {&job->cpu,           &engine->call_arena,       &job->diagnostics,
                       rx_deadline_of(job), .show = rx_print_contents, .seed = rx_seed_of(job)};
    rx_value *result = rx_execute(job->model->program, &settings, inputs);
    if (!result && !(engine->is_as_read && rx_correct_for_failure(job)))
        rx_abandon();
    return result;
}

static void run(void *argument) {
    engine_call *call = argument;
    rx_job *job = job_in_state(call, COMPILED);
    rx_arena *arena = &call->engine->call_arena;
    const rx_function *entry = job->model->entry;
    if (call->count != entry->body.params.count)
        rx_throw(RX_CODE_ARGUMENT_COUNT, "`%s` takes %zu arguments, but got %zu", entry->name,
                 entry->body.params.count, call->count);
    rx_loans loans = {&job->cpu, .borrows = true};
    rx_value **inputs = RX_NEW_ARRAY(arena, rx_value *, call->count);
    for (size_t i = 0; i < call->count; i++)
        inputs[i] = rx_take_any(&loans, &call->args[i], entry->body.params.items[i]->type);
    rx_value *result;
    while (!(result = execute(call->engine, inputs)))
        read_again(call->engine);
    call->result = rx_lend(&loans, result);
}

rx_status rx_engine_run(rx_engine *engine, const rx_any *args, size_t count, rx_any *out_result) {
    engine_call call = {engine, .args = args, .count = count};
    rx_status status = perform(&call, run, &engine->run_pools[engine->runs++ % 2]);
    *out_result = call.result;
    return status;
}
