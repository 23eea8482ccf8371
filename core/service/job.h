/* One request on its way through the service: its body is unpacked, its options are read, an action
 * takes its model through the pipeline, and what that found is written as the reply. Only actions
 * and the writers of their replies see a job. */
#ifndef RX_SERVICE_JOB_H
#define RX_SERVICE_JOB_H

#include "service/pipeline.h"
#include "service/states/memory.h"

struct rx_request {
    rx_arena arena;
    const char *action;
    rx_bytes body;
    rx_pairs options, headers;
    int64_t waited_nanos;       /* before it was handled */
    struct rx_joining *joining; /* NULL for a request that runs by itself */
};

/* NULL if the request has no such header. */
const char *rx_request_header(const rx_request *request, const char *name);

typedef struct rx_job {
    rx_service *service;
    const rx_request *request;
    const struct rx_service_action *action;
    rx_arena arena;
    rx_diagnostics diagnostics;
    rx_cpu cpu;
    rx_call_space space; /* of those three */
    int64_t started;     /* on the clock of rx_now_nanos */

    rx_pairs query; /* with the plain fields of a form */
    rx_bundle bundle;
    rx_options options;
    struct rx_protocol_request *protocol; /* of an inference in the Open Inference Protocol */
    rx_pipeline pipeline;
    rx_held_state state; /* that it has borrowed or made; all zeros for none */

    rx_reply_format format;
    rx_pairs reply_headers;
} rx_job;

/* `perform` throws or reports what goes wrong. The writers run after a failure too, and add what
 * there is: members of the reply's object, or lines of text. */
typedef struct rx_service_action {
    const char *name;
    void (*perform)(rx_job *job);
    void (*put_json)(rx_job *job, rx_text *out);
    void (*put_text)(rx_job *job, rx_text *out);
    /* May be NULL. Writes a success in the job's format and returns the content type; or writes
     * nothing and returns NULL, for JSON. */
    const char *(*put_file)(rx_job *job, rx_text *out);
    /* Only for the Open Inference Protocol, whose bodies are its own. Its actions write every
     * success with `put_file`, and have no other writers. */
    void (*unpack_protocol)(rx_job *job);
    rx_purpose purpose;
} rx_service_action;

#define RX_ACTION(name) extern const rx_service_action rx_##name##_action;
#include "service/actions.def"
#undef RX_ACTION

static inline bool rx_speaks_protocol(const rx_job *job) {
    return job->action && job->action->unpack_protocol;
}

/* Both strings must live as long as the job. */
static inline void rx_add_reply_header(rx_job *job, const char *name, const char *value) {
    RX_PUSH(&job->arena, &job->reply_headers, (rx_pair){name, value});
}

/* The request's body, decompressed and within its limit. */
rx_bytes rx_job_body(rx_job *job);
/* The whole of an action that only gives a list. */
void rx_reject_module(rx_job *job);
/* What `Accept` or the query's `format` asks for. It never fails, so errors can use it too. */
rx_reply_format rx_wanted_format(const rx_request *request);
/* Writes the reply's body and returns its content type. Without `whole`, only the diagnostics. */
const char *rx_put_reply(rx_job *job, rx_text *out, bool whole);

#endif
