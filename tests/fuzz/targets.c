#include "targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "relax/limits.h"

#define BOUNDARY "cut"
#define MULTIPART "multipart/form-data; boundary=" BOUNDARY

typedef struct exchange {
    rx_service *service;
    rx_bytes body;
    const char *content_type;
    bool sound;
} exchange;

rx_service *fuzz_service_new(void) {
    rx_service *service = rx_service_new(NULL);
    rx_service_set(service, RX_SETTING_THREADS, 1);
    rx_service_set(service, RX_SETTING_TIMEOUT_MS, 300);
    rx_service_set(service, RX_SETTING_TENSOR_BYTES, 4 * RX_MIB);
    rx_service_set(service, RX_SETTING_BODY_BYTES, 4 * RX_MIB);
    rx_service_set(service, RX_SETTING_REPLY_BYTES, 4 * RX_MIB);
    return service;
}

/* `option` may be NULL. Returns whether the request succeeded. */
static bool ask(exchange *e, const char *action, const char *option, const char *value) {
    rx_request *request = rx_request_new(action, e->body);
    if (option)
        rx_request_add_option(request, option, value);
    if (e->content_type)
        rx_request_add_header(request, "Content-Type", e->content_type);
    rx_reply *reply = rx_service_handle(e->service, request);
    int status = rx_reply_http_status(reply);
    if (status == 500) {
        rx_bytes body = rx_reply_body(reply);
        (void)fprintf(stderr, "%s: %.*s\n", action, body.size < 2000 ? (int)body.size : 2000,
                      (const char *)body.data);
        e->sound = false;
    }
    rx_reply_free(reply);
    rx_request_free(request);
    return status == 200;
}

static bool exercise(rx_service *service, rx_bytes body, const char *content_type) {
    exchange e = {service, body, content_type, true};
    if (!ask(&e, "infer", "format", body.size % 4 ? "json" : "text"))
        return e.sound;
    if (!ask(&e, "run", NULL, NULL))
        ask(&e, "run", "inputs", "random");
    if (body.size % 4 == 1)
        ask(&e, "legalize", NULL, NULL);
    return e.sound;
}

static bool exercise_between(rx_service *service, const char *before, rx_bytes input,
                             const char *after, const char *content_type) {
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    (void)fputs(before, out);
    (void)fwrite(input.data, 1, input.size, out);
    (void)fputs(after, out);
    (void)fclose(out);
    exchange e = {service, {body, size}, content_type, true};
    ask(&e, content_type ? "run" : "infer", NULL, NULL);
    if (!content_type)
        ask(&e, "run", "inputs", "random");
    free(body);
    return e.sound;
}

#define PART(name)                                                                                 \
    "--" BOUNDARY "\r\nContent-Disposition: form-data; name=\"" name "\"; filename=\"f\"\r\n\r\n"
#define TAKES_X PART("module") "fn main(x: object) { return x }\r\n"
#define LAST_BOUNDARY "\r\n--" BOUNDARY "--\r\n"

bool fuzz_one(rx_service *service, const char *target, rx_bytes input) {
    if (strcmp(target, "dimensions") == 0)
        return exercise_between(
            service,
            "{\"assume\": [\"a <= 100\", \"0 <= b\"], \"module\": {\"functions\": {\"main\": "
            "{\"params\": "
            "[{\"name\": \"x\", \"struct_info\": \"int8[a, b, c]\"}], \"return\": \"x\", "
            "\"body\": [{\"require\": \"",
            input, "\"}]}}}}", NULL);
    if (strcmp(target, "npy") == 0 || strcmp(target, "safetensors") == 0)
        return exercise_between(service, TAKES_X PART("x"), input, LAST_BOUNDARY, MULTIPART);
    return exercise(service, input, strcmp(target, "multipart") == 0 ? MULTIPART : NULL);
}
