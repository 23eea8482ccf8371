#include "common/answer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/support.h"

#define MESSAGE_BYTES 1024
#define NO_MEMORY_MESSAGE "\"the daemon is out of memory or file descriptors\""
#define NO_MEMORY_MEMBERS                                                                          \
    "\"ok\":false,\"diagnostics\":[{\"severity\":\"error\",\"code\":\"overloaded\","               \
    "\"message\":" NO_MEMORY_MESSAGE ",\"path\":\"\"}]"

static const struct {
    const char *code;
    int status;
} failures[] = {
#define AS_ROW(constant, code, status) {code, status},
    FAILURES(AS_ROW)
#undef AS_ROW
};

static bool set_answer(answer *out, int status, const char *content_type, rx_bytes body) {
    payload_clear(&out->body);
    out->head = (answer_head){.status = status};
    snprintf(out->head.content_type, sizeof out->head.content_type, "%s", content_type);
    return payload_append(&out->body, body.data, body.size);
}

void answer_out_of_memory(answer *out) {
    const char *body = out->in_protocol ? "{\"error\":" NO_MEMORY_MESSAGE "," NO_MEMORY_MEMBERS "}"
                                        : "{" NO_MEMORY_MEMBERS "}";
    set_answer(out, failures[FAILURE_OVERLOADED].status, CONTENT_JSON,
               (rx_bytes){body, strlen(body)});
}

void answer_bytes(answer *out, int status, const char *content_type, const void *data,
                  size_t size) {
    if (!set_answer(out, status, content_type, (rx_bytes){data, size}))
        answer_out_of_memory(out);
}

void answer_text(answer *out, const char *text) {
    answer_bytes(out, 200, CONTENT_TEXT, text, strlen(text));
}

static cJSON *new_document(bool ok) {
    cJSON *document = cJSON_CreateObject();
    cJSON_AddBoolToObject(document, "ok", ok);
    cJSON_AddArrayToObject(document, "diagnostics");
    return document;
}

cJSON *success_document(void) {
    return new_document(true);
}

void answer_json(answer *out, int status, cJSON *document) {
    char *text = cJSON_PrintUnformatted(document);
    if (text)
        answer_bytes(out, status, CONTENT_JSON, text, strlen(text));
    else
        answer_out_of_memory(out);
    cJSON_free(text);
    cJSON_Delete(document);
}

static cJSON *failure_document(const char *code, const char *message) {
    cJSON *document = new_document(false);
    cJSON *diagnostic = cJSON_CreateObject();
    cJSON_AddStringToObject(diagnostic, "severity", "error");
    cJSON_AddStringToObject(diagnostic, "code", code);
    cJSON_AddStringToObject(diagnostic, "message", message);
    cJSON_AddStringToObject(diagnostic, "path", "");
    if (!cJSON_AddItemToArray(cJSON_GetObjectItemCaseSensitive(document, "diagnostics"),
                              diagnostic))
        cJSON_Delete(diagnostic);
    return document;
}

void answer_failure(answer *out, failure kind, const char *format, ...) {
    char raw[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    char message[MESSAGE_BYTES];
    make_printable(message, sizeof message, raw);

    if (out->as_text) {
        char text[2 * MESSAGE_BYTES];
        snprintf(text, sizeof text, "error[%s]: %s\n", failures[kind].code, message);
        answer_bytes(out, failures[kind].status, CONTENT_TEXT, text, strlen(text));
    } else {
        cJSON *document = failure_document(failures[kind].code, message);
        if (out->in_protocol)
            cJSON_AddStringToObject(document, "error", message);
        answer_json(out, failures[kind].status, document);
    }
}
