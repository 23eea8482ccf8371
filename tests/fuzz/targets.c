#include "targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "relax/files.h"
#include "relax/limits.h"

#define BOUNDARY "cut"
#define PART(name)                                                                                 \
    "--" BOUNDARY "\r\nContent-Disposition: form-data; name=\"" name "\"; filename=\"f\"\r\n\r\n"
#define BEFORE_A_FILE PART("module") "fn main(x: object) { return x }\r\n" PART("x")
#define AFTER_A_FILE "\r\n--" BOUNDARY "--\r\n"
#define BEFORE_A_CONDITION                                                                         \
    "{\"assume\": [\"a <= 100\", \"0 <= b\"], \"module\": {\"functions\": {\"main\": {"            \
    "\"params\": [{\"name\": \"x\", \"struct_info\": \"int8[a, b, c]\"}], \"return\": \"x\", "     \
    "\"body\": [{\"require\": \""
#define AFTER_A_CONDITION "\"}]}}}}"
#define LAYOUTS                                                                                    \
    "[{\"name\": \"convert_layout\", \"layouts\": {\"nn.conv2d\": [\"NHWC\", \"OHWI\"], "          \
    "\"nn.max_pool2d\": \"NHWC\", \"image.resize2d\": \"NHWC\"}}]"

struct fuzz_target {
    const char *name;
    const char *before, *after; /* what makes a whole body of the input */
    bool is_multipart;
};

static const fuzz_target targets[] = {
    {"modules", "", ""},
    {"programs", "", ""},
    {"onnx", "", ""},
    {"tvm", "", ""},
    {"tvmscript", "", ""},
    {"dimensions", BEFORE_A_CONDITION, AFTER_A_CONDITION},
    {"npy", BEFORE_A_FILE, AFTER_A_FILE, true},
    {"safetensors", BEFORE_A_FILE, AFTER_A_FILE, true},
    {"multipart", "", "", true},
};

typedef struct question {
    const char *action;
    const char *option, *value; /* or NULL */
    const char *accept;         /* or NULL */
} question;

static const question plain_run = {"run"};

/* Their count is a prime, so that inputs that grow by a fixed step still meet them all. */
static const question variations[] = {
    {"infer"},
    {"infer", "format", "text"},
    {"infer", .accept = "text/vnd.graphviz"},
    {"infer", "format", "tvmscript"},
    {"infer", "format", "onnx"},
    {"infer", "strict", "true"},
    {"legalize"},
    {"legalize", "format", "tvmscript"},
    {"legalize", "format", "text"},
    {"transform", "passes", "gradient"},
    {"transform", "passes", "shard"},
    {"transform", "passes", "[\"fold\", \"fuse\", \"remove_dead_code\"]"},
    {"transform", "passes", LAYOUTS},
    {"run", "trace", "true"},
    {"run", "profile", "true", "text/plain"},
    {"run", .accept = "application/x-npy"},
    {"run", .accept = "application/x-safetensors"},
};

const fuzz_target *fuzz_target_named(const char *name, size_t length) {
    for (size_t i = 0; i < RX_COUNT_OF(targets); i++)
        if (strlen(targets[i].name) == length && memcmp(targets[i].name, name, length) == 0)
            return &targets[i];
    return NULL;
}

rx_service *fuzz_service_new(void) {
    rx_service *service = rx_service_new(NULL);
    rx_service_set(service, RX_SETTING_THREADS, 1);
    rx_service_set(service, RX_SETTING_TIMEOUT_MS, 150);
    rx_service_set(service, RX_SETTING_TENSOR_BYTES, RX_MIB);
    rx_service_set(service, RX_SETTING_BODY_BYTES, RX_MIB);
    rx_service_set(service, RX_SETTING_REPLY_BYTES, RX_MIB);
    return service;
}

static bool holds(rx_bytes body, const char *text) {
    return memmem(body.data, body.size, text, strlen(text)) != NULL;
}

static bool ask(rx_service *service, const fuzz_target *target, rx_bytes body, const question *q) {
    rx_request *request = rx_request_new(q->action, body);
    bool has_inputs = target->is_multipart || holds(body, "\"inputs\"");
    if (strcmp(q->action, "run") == 0 && !has_inputs)
        rx_request_add_option(request, "inputs", "random");
    if (q->option)
        rx_request_add_option(request, q->option, q->value);
    if (q->accept)
        rx_request_add_header(request, "Accept", q->accept);
    if (target->is_multipart)
        rx_request_add_header(request, "Content-Type", "multipart/form-data; boundary=" BOUNDARY);
    rx_reply *reply = rx_service_handle(service, request);
    bool sound = rx_reply_http_status(reply) != 500;
    if (!sound) {
        rx_bytes text = rx_reply_body(reply);
        (void)fprintf(stderr, "status 500 from %s: %.*s\n", q->action,
                      text.size < 2000 ? (int)text.size : 2000, (const char *)text.data);
    }
    rx_reply_free(reply);
    rx_request_free(request);
    return sound;
}

/* In a block of exactly its size, so that ASan sees a read past the end. */
static rx_bytes body_of(const fuzz_target *target, rx_bytes input) {
    size_t before = strlen(target->before), after = strlen(target->after);
    size_t size = before + input.size + after;
    char *body = malloc(size ? size : 1);
    if (!body)
        abort();
    memcpy(body, target->before, before);
    memcpy(body + before, input.data, input.size);
    memcpy(body + before + input.size, target->after, after);
    return (rx_bytes){body, size};
}

static void read_through(void *user, rx_bytes bytes) {
    for (size_t i = 0; i < bytes.size; i++)
        *(size_t *)user += rx_is_disruptive(bytes, i);
}

static bool find_zeros(void *user, const char *name, rx_bytes *out_content) {
    static const char zeros[256];
    (void)user;
    *out_content = (rx_bytes){zeros, sizeof zeros};
    return *name != '\0';
}

/* What a client does with a file before it sends it. */
static bool read_as_client(rx_bytes file) {
    size_t count = 0;
    return rx_onnx_external_files(file, read_through, &count) != RX_INTERNAL &&
           rx_onnx_without_weights(file, find_zeros, read_through, &count) != RX_INTERNAL &&
           rx_read_envelope(file, read_through, &count) != RX_INTERNAL;
}

bool fuzz_one(rx_service *service, const fuzz_target *target, rx_bytes input, fuzz_effort effort) {
    rx_bytes body = body_of(target, input);
    bool sound = ask(service, target, body, &plain_run) && read_as_client(body);
    for (size_t i = 0; i < RX_COUNT_OF(variations); i++)
        if (effort == FUZZ_EVERY_VARIATION || i == input.size % RX_COUNT_OF(variations))
            sound = ask(service, target, body, &variations[i]) && sound;
    free((void *)body.data);
    return sound;
}
