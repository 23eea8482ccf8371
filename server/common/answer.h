/* Replies that the daemon words itself, in the same two forms as the library's. */
#ifndef RELAXD_ANSWER_H
#define RELAXD_ANSWER_H

#include <cjson/cJSON.h>

#include "common/payload.h"
#include "relax/service.h"

#define CONTENT_JSON "application/json"
#define CONTENT_TEXT "text/plain; charset=utf-8"

/* Of the Open Inference Protocol. A name points to one model at a time, so it has one version. */
#define PROTOCOL_PATH "/v2"
#define PROTOCOL_ACTION_PREFIX "v2-"
/* Its worker names the models, one a line, and the front adds its counts. An id that is listed only
 * if it has counts, since the model goes by its names, has the mark before it. */
#define STATISTICS_ACTION "v2-stats"
#define STATISTICS_OPTIONAL_MARK '?'
#define PROTOCOL_VERSION_OF_MODELS "1"
#define PROTOCOL_LENGTH_HEADER "Inference-Header-Content-Length"

/* FAILURE(constant, stable diagnostic code, HTTP status) */
#define FAILURES(FAILURE)                                                                          \
    FAILURE(INVALID_NAME, "invalid-name", 400)                                                     \
    FAILURE(UNAUTHORIZED, "unauthorized", 401)                                                     \
    FAILURE(READ_ONLY, "read-only-token", 403)                                                     \
    FAILURE(FOREIGN_ORIGIN, "foreign-origin", 403)                                                 \
    FAILURE(FOREIGN_HOST, "foreign-host", 403)                                                     \
    FAILURE(UNKNOWN_ROUTE, "unknown-route", 404)                                                   \
    FAILURE(UNKNOWN_MODEL, "unknown-model", 404)                                                   \
    FAILURE(UNKNOWN_STATE, "unknown-state", 404)                                                   \
    FAILURE(WRONG_METHOD, "method-not-allowed", 405)                                               \
    FAILURE(MODEL_IN_USE, "model-in-use", 409)                                                     \
    FAILURE(WRONG_STEP, "wrong-step", 409)                                                         \
    FAILURE(PRECONDITION, "precondition-failed", 412)                                              \
    FAILURE(BODY_TOO_LARGE, "body-too-large", 413)                                                 \
    FAILURE(OUT_OF_MEMORY, "out-of-memory", 422)                                                   \
    FAILURE(HEAD_TOO_LARGE, "headers-too-large", 431)                                              \
    FAILURE(WORKER_CRASHED, "worker-crashed", 500)                                                 \
    FAILURE(STORE, "store-failure", 500)                                                           \
    FAILURE(STORE_DAMAGED, "store-damaged", 500)                                                   \
    FAILURE(QUEUE_FULL, "queue-full", 503)                                                         \
    FAILURE(OVERLOADED, "overloaded", 503)                                                         \
    FAILURE(TOO_MANY_STATES, "too-many-states", 503)                                               \
    FAILURE(STATES_FULL, "states-full", 503)                                                       \
    FAILURE(DRAINING, "draining", 503)                                                             \
    FAILURE(NO_WORKER, "no-worker", 503)                                                           \
    FAILURE(TIMEOUT, "timeout", 504)                                                               \
    FAILURE(STORE_FULL, "store-full", 507)

typedef enum failure {
#define AS_CONSTANT(constant, code, status) FAILURE_##constant,
    FAILURES(AS_CONSTANT)
#undef AS_CONSTANT
} failure;

typedef struct answer_head {
    int status; /* 0 while there is no answer */
    char content_type[96];
    char model_id[RX_ID_SIZE]; /* sent as the ETag, unless empty */
    /* Headers too, unless empty. */
    char content_encoding[16];
    char json_length[24];
} answer_head;

typedef struct answer {
    bool as_text;     /* the client asked for the layout for terminals */
    bool in_protocol; /* a failure has `error` too, for the Open Inference Protocol */
    answer_head head;
    payload body;
} answer;

/* Each of these replaces any earlier answer. Out of memory, the status is 503. */
void answer_bytes(answer *out, int status, const char *content_type, const void *data, size_t size);
void answer_text(answer *out, const char *text);
/* `{"ok": true, "diagnostics": []}`, to add to and hand to answer_json, which frees it. */
cJSON *success_document(void);
void answer_json(answer *out, int status, cJSON *document);
/* The message may quote a client's bytes: what is not printable ASCII becomes %XX. */
void answer_failure(answer *out, failure kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void answer_out_of_memory(answer *out);

#endif
