#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/wording.h"
#include "service/job.h"
#include "service/requests/body.h"

static const rx_service_action *const actions[] = {
#define RX_ACTION(name) &rx_##name##_action,
#include "service/actions.def"
#undef RX_ACTION
};

struct rx_reply {
    rx_arena arena;
    int http_status;
    const char *content_type;
    rx_bytes body;
    RX_VECTOR(rx_pair) headers;
    rx_timing timing;
    bool lacks_weights;
};

#define NO_MEMORY_BODY                                                                             \
    "{\"ok\":false,\"diagnostics\":[{\"severity\":\"error\",\"code\":\"out-of-memory\","           \
    "\"message\":\"there is no memory left for a reply\",\"path\":\"\"}]}\n"

static const rx_reply no_memory_reply = {.http_status = 422,
                                         .content_type = "application/json",
                                         .body = {NO_MEMORY_BODY, sizeof NO_MEMORY_BODY - 1}};

rx_service *rx_service_new(const rx_store *store) {
    rx_service *service = rx_try_realloc(NULL, sizeof *service);
    if (!service)
        return NULL;
    *service = (rx_service){.store = store ? *store : (rx_store){0},
                            .isa = rx_isa_best(),
                            .cache_lock = PTHREAD_MUTEX_INITIALIZER,
                            .settings = {[RX_SETTING_THREADS] = 1,
                                         [RX_SETTING_TIMEOUT_MS] = RX_DEFAULT_TIMEOUT_MS,
                                         [RX_SETTING_TENSOR_BYTES] = RX_DEFAULT_TENSOR_BYTES,
                                         [RX_SETTING_CACHE_BYTES] = RX_DEFAULT_CACHE_BYTES,
                                         [RX_SETTING_BODY_BYTES] = RX_DEFAULT_BODY_BYTES,
                                         [RX_SETTING_REPLY_BYTES] = RX_DEFAULT_REPLY_BYTES}};
    return service;
}

void rx_service_free(rx_service *service) {
    if (!service)
        return;
    rx_cache_trim(service, 0);
    if (service->threads)
        rx_threads_free(service->threads);
    rx_pool_free(&service->pool);
    free(service);
}

void rx_service_rest(rx_service *service) {
    rx_pool_free(&service->pool);
}

rx_status rx_service_set(rx_service *service, rx_setting setting, int64_t value) {
    if ((unsigned)setting >= RX_SETTING_COUNT || value < 1)
        return RX_INVALID;
    service->settings[setting] = value;
    if (setting == RX_SETTING_CACHE_BYTES)
        rx_cache_trim(service, (size_t)value);
    return RX_OK;
}

void rx_service_on_timeout_option(rx_service *service, rx_timeout_listener *listener, void *user) {
    service->timeout_listener = listener;
    service->timeout_user = user;
}

void rx_service_on_content_read(rx_service *service, rx_content_listener *listener) {
    service->page_out = listener;
}

void rx_choose_threads(rx_service *service, const rx_integer_option *asked, rx_cpu *cpu) {
    int64_t most = service->settings[RX_SETTING_THREADS];
    most = most < RX_MAX_THREADS ? most : RX_MAX_THREADS;
    cpu->thread_count = (int)(asked->given && asked->value < most ? asked->value : most);
    if (cpu->thread_count > 1 && !service->threads)
        service->threads = rx_threads_new();
    cpu->threads = service->threads;
}

rx_bytes rx_job_body(rx_job *job) {
    return rx_expand_body(&job->arena, job->request->body,
                          rx_request_header(job->request, "Content-Encoding"),
                          (size_t)job->service->settings[RX_SETTING_BODY_BYTES]);
}

void rx_reject_module(rx_job *job) {
    if (job->bundle.format != RX_NO_MODULE || job->options.reading.model.given)
        rx_throw(RX_CODE_INVALID_REQUEST, "`%s` gives a list, and takes no module",
                 job->action->name);
}

static void read_request(rx_job *job) {
    const rx_request *request = job->request;
    for (size_t i = 0; i < request->options.count; i++)
        RX_PUSH(&job->arena, &job->query, request->options.items[i]);
    if (rx_speaks_protocol(job)) {
        job->action->unpack_protocol(job);
    } else {
        rx_content content = {rx_job_body(job), rx_request_header(request, "Content-Type"),
                              job->action->purpose == RX_TO_RUN};
        rx_unpack_content(&job->space, &content, &job->bundle, &job->query);
    }
    rx_json_reader reader = rx_reader_in(&job->space, RX_CODE_INVALID_REQUEST);
    rx_read_request_options(&reader, job->bundle.envelope, &job->query, &job->options,
                            &job->format);
}

static void heed_timeout(const rx_job *job, int64_t limit_ms) {
    const rx_service *service = job->service;
    if (service->timeout_listener)
        service->timeout_listener(service->timeout_user, limit_ms);
    if (job->request->waited_nanos / RX_NANOS_PER_MS >= limit_ms)
        rx_throw(RX_CODE_TIMEOUT,
                 "the request passed its time limit of %" PRId64 " ms (timeout_ms) in the queue",
                 limit_ms);
}

static void perform(void *argument) {
    rx_job *job = argument;
    job->format = rx_wanted_format(job->request);
    for (size_t i = 0; i < RX_COUNT_OF(actions); i++)
        if (strcmp(actions[i]->name, job->request->action) == 0)
            job->action = actions[i];
    if (!job->action)
        rx_throw(RX_CODE_INVALID_REQUEST, "there is no action `%s`", job->request->action);
    read_request(job);
    const rx_running_options *running = &job->options.running;
    if (running->timeout_ms.given)
        heed_timeout(job, running->timeout_ms.value);
    rx_choose_threads(job->service, &running->threads, &job->cpu);
    job->pipeline =
        rx_pipeline_for(job->service, &job->space, &job->arena, &job->bundle, &job->options);
    job->pipeline.source.has_body = job->request->body.size > 0;
    job->pipeline.purpose = job->action->purpose;
    job->action->perform(job);
}

static int http_status_of(rx_status status) {
    static const int statuses[] = {
        [RX_OK] = 200,        [RX_MALFORMED] = 400, [RX_INVALID] = 422,  [RX_NOT_FOUND] = 404,
        [RX_NO_MEMORY] = 422, [RX_TIMEOUT] = 504,   [RX_INTERNAL] = 500, [RX_TOO_LARGE] = 413};
    return statuses[status];
}

typedef struct answer {
    rx_job *job;
    rx_reply *reply;
    const rx_failure *failure; /* to report first, or NULL */
    bool whole;
} answer;

static void write_answer(void *argument) {
    const answer *work = argument;
    rx_job *job = work->job;
    if (work->failure)
        rx_report_failure(&job->diagnostics, NULL, work->failure);
    if (work->failure && rx_is_sound(&job->space))
        rx_report(&job->diagnostics, NULL, NULL, RX_CODE_INTERNAL_ERROR,
                  "the request was given up without a reason");
    rx_reply *reply = work->reply;
    rx_arena_free(&reply->arena);
    *reply = (rx_reply){0};
    job->reply_headers.count = 0;
    rx_text out = {.arena = &reply->arena};
    if (work->whole) {
        out.limit = (size_t)job->service->settings[RX_SETTING_REPLY_BYTES];
        out.limit_name = rx_current_wording()->reply_bytes;
    }
    reply->content_type = rx_put_reply(job, &out, work->whole);
    reply->http_status = http_status_of(rx_diagnostics_status(&job->diagnostics));
    reply->body = (rx_bytes){out.data, out.length};
    for (size_t i = 0; i < job->reply_headers.count; i++) {
        const rx_pair *header = &job->reply_headers.items[i];
        rx_pair copy = {rx_format(&reply->arena, "%s", header->name),
                        rx_format(&reply->arena, "%s", header->value)};
        RX_PUSH(&reply->arena, &reply->headers, copy);
    }
}

/* If the whole reply cannot be written, one that says why may still be. */
static bool answer_job(rx_job *job, rx_reply *reply) {
    rx_failure failure, second_failure, last_failure;
    bool performed = rx_guard(perform, job, &failure);
    answer whole = {job, reply, performed ? NULL : &failure, true};
    answer brief = {job, reply, &second_failure, false};
    int64_t performed_at = rx_now_nanos();
    bool written = rx_guard(write_answer, &whole, &second_failure) ||
                   rx_guard(write_answer, &brief, &last_failure);
    int64_t running = job->pipeline.report ? job->pipeline.report->run_nanos : 0;
    reply->timing =
        (rx_timing){performed_at - job->started - running, running, rx_now_nanos() - performed_at};
    reply->lacks_weights = job->pipeline.model && job->pipeline.model->lacks_weights;
    return written;
}

rx_reply *rx_service_handle(rx_service *service, const rx_request *request) {
    rx_reply *reply = rx_try_realloc(NULL, sizeof *reply);
    if (!reply)
        return (rx_reply *)&no_memory_reply;
    *reply = (rx_reply){0};
    service->pool.limit = (size_t)service->settings[RX_SETTING_TENSOR_BYTES];
    rx_job job = {.service = service,
                  .request = request,
                  .diagnostics = {.arena = &job.arena},
                  .cpu = {.isa = service->isa, .pool = &service->pool},
                  .space = {&job.arena, &job.diagnostics, &job.cpu},
                  .started = rx_now_nanos()};
    bool answered = answer_job(&job, reply);
    /* Requests that run nothing must not age the buffers that runs keep warm. */
    if (job.pipeline.report || service->pool.peak_bytes)
        rx_pool_reset(&service->pool);
    rx_end_pipeline(&job.pipeline);
    rx_arena_free(&job.arena);
    if (answered)
        return reply;
    rx_reply_free(reply);
    return (rx_reply *)&no_memory_reply;
}

int rx_reply_http_status(const rx_reply *reply) {
    return reply->http_status;
}

const char *rx_reply_content_type(const rx_reply *reply) {
    return reply->content_type;
}

const char *rx_reply_header(const rx_reply *reply, const char *name) {
    for (size_t i = 0; i < reply->headers.count; i++)
        if (strcasecmp(reply->headers.items[i].name, name) == 0)
            return reply->headers.items[i].value;
    return NULL;
}

rx_bytes rx_reply_body(const rx_reply *reply) {
    return reply->body;
}

bool rx_reply_lacks_weights(const rx_reply *reply) {
    return reply->lacks_weights;
}

rx_timing rx_reply_timing(const rx_reply *reply) {
    return reply->timing;
}

void rx_reply_free(rx_reply *reply) {
    if (!reply || reply == &no_memory_reply)
        return;
    rx_arena_free(&reply->arena);
    free(reply);
}
