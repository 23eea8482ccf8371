/* One request on its way through the service: its body is unpacked, its options are read, an action
 * fills in what it found, and that is written as the reply. */
#ifndef RX_SERVICE_JOB_H
#define RX_SERVICE_JOB_H

#include <pthread.h>

#include "formats/reader.h"
#include "formats/tensor_files.h"
#include "relax/service.h"
#include "service/models/model.h"
#include "service/requests/bundle.h"
#include "service/requests/options.h"

#define RX_SETTING_COUNT (RX_SETTING_REPLY_BYTES + 1)

struct rx_service {
    rx_store store; /* all zeros without one */
    int64_t settings[RX_SETTING_COUNT];
    rx_timeout_listener *timeout_listener;
    void *timeout_user;
    const rx_isa *isa;
    rx_threads *threads;
    rx_pool pool;
    rx_model *cache;            /* the one used last comes first */
    pthread_mutex_t cache_lock; /* rx_service_forget may come from another thread */
    void (*page_out)(void *user, rx_bytes content); /* see rx_service_on_content_read */
};

typedef struct rx_pair {
    const char *name, *value;
} rx_pair;

struct rx_request {
    rx_arena arena;
    const char *action;
    rx_bytes body;
    RX_VECTOR(rx_pair) options, headers;
    int64_t waited_nanos; /* before it was handled */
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
    int64_t started; /* on the clock of rx_now_nanos */
    rx_reply_format format;

    RX_VECTOR(rx_pair) query; /* with the plain fields of a form */
    rx_bundle bundle;
    rx_options options;
    rx_model *model;
    rx_corrections *corrections;  /* what a run has found its ONNX file to be wrong about */
    char id[RX_ID_SIZE];          /* of the stored model, or empty */
    struct rx_run_report *report; /* of a run that has begun */

    /* Of a request in the Open Inference Protocol. */
    struct rx_protocol_request *protocol;
    rx_named_tensors tensors; /* its inputs */
    RX_VECTOR(rx_pair) reply_headers;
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
} rx_service_action;

extern const rx_service_action rx_infer_action, rx_legalize_action, rx_run_action, rx_ops_action,
    rx_transform_action, rx_passes_action, rx_upload_action, rx_describe_action;

static inline bool rx_job_is_sound(const rx_job *job) {
    return rx_diagnostics_status(&job->diagnostics) == RX_OK;
}

static inline bool rx_speaks_protocol(const rx_job *job) {
    return job->action && job->action->unpack_protocol;
}

/* Gives up if an error has been reported. */
static inline void rx_stop_on_error(const rx_job *job) {
    if (!rx_job_is_sound(job))
        rx_abandon();
}

/* Reads a part of the request; `code` is for a value of the wrong form. */
static inline rx_json_reader rx_job_reader(rx_job *job, rx_code code) {
    return (rx_json_reader){&job->arena, &job->diagnostics, NULL, code};
}

/* Gives the job's cpu the threads that the service and the options allow. */
void rx_choose_threads(rx_job *job);
/* For the value of the option `passes`. The first throws unless it is well-formed. */
void rx_check_passes(rx_job *job, const rx_json *requests);
void rx_apply_passes(rx_job *job, const rx_json *requests);

/* Both strings must live as long as the job. */
static inline void rx_add_reply_header(rx_job *job, const char *name, const char *value) {
    RX_PUSH(&job->arena, &job->reply_headers, (rx_pair){name, value});
}

/* The body, decompressed and within its limit. */
rx_bytes rx_expand_body(rx_job *job);
/* Fills the bundle from the body, as its headers say. */
void rx_unpack_request(rx_job *job);
/* Writes the reply's body and returns its content type. Without `whole`, only the diagnostics. */
const char *rx_put_reply(rx_job *job, rx_text *out, bool whole);

#endif
