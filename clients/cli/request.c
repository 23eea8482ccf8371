#include "request.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/random.h>

#include "files.h"
#include "report.h"

static void release_service(void *service) {
    rx_service_free(service);
}

static void release_request(void *local) {
    rx_request_free(local);
}

static void release_reply(void *reply) {
    rx_reply_free(reply);
}

static rx_service *open_service(void) {
    rx_service *service = defer(release_service, rx_service_new(NULL));
    cpu_set_t usable;
    if (sched_getaffinity(0, sizeof usable, &usable) == 0)
        rx_service_set(service, RX_SETTING_THREADS, CPU_COUNT(&usable));
    return service;
}

const cJSON *read_object_file(const session *self, const char *path, rx_bytes content,
                              object_reader *read, const char *purpose) {
    buffer *standard = buffer_new();
    rx_status status = read(content, buffer_receive, standard);
    cJSON *json = json_parse(buffer_bytes(standard)), *diagnostic;
    if (status == RX_OK && json)
        return json;
    cJSON_ArrayForEach (diagnostic, json)
        set_text(diagnostic, "file", path);
    print_diagnostics(self, json);
    die("%s cannot be used as %s", path, purpose);
}

/* A fault found later, among a model's, could not be told from one of the model. */
static void read_envelope(session *self, const char *path) {
    self->envelope = read_file(path);
    self->envelope_fields =
        read_object_file(self, path, self->envelope, rx_read_envelope, "a request");
}

session open_session(const arguments *given) {
    session self = {.given = given};
    if (flag_value(given, FLAG_LOCAL) && flag_value(given, FLAG_URL))
        die("--local and --url exclude each other");
    if (flag_value(given, FLAG_LOCAL))
        self.service = open_service();
    else
        self.remote = open_remote(given);
    if (flag_value(given, FLAG_REQUEST))
        read_envelope(&self, flag_value(given, FLAG_REQUEST));
    return self;
}

request new_request(const char *method, const char *route) {
    return (request){method, route, .options = json_object(), .parts = buffer_new()};
}

void add_option(request *out, const char *name, const char *value) {
    set_text(out->options, name, value);
}

void add_part(request *out, const char *name, rx_bytes content) {
    buffer_append(out->parts, &(part){name, content}, sizeof(part));
}

const char *ordinary_part_name(const char *name) {
    bool is_reserved = same(name, "module") || same(name, "request") || same(name, "weights");
    return is_reserved ? formatted("./%s", name) : name;
}

static const char *quoted_name(const char *name) {
    if (strpbrk(name, "\r\n"))
        die("the name `%s` has a line break, which a part of a request cannot have", name);
    buffer *out = buffer_new();
    for (; *name; name++) {
        buffer_add(out, strchr("\"\\", *name) ? "\\" : "");
        buffer_append(out, name, 1);
    }
    return out->data;
}

static const char *new_boundary(void) {
    uint64_t noise[2];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        die("no random bytes are to be had: %s", strerror(errno));
    return formatted("%016" PRIx64 "%016" PRIx64, noise[0], noise[1]);
}

/* A module that comes alone is the body itself. Anything more is multipart, which is laid out here
 * and not by libcurl because the library in this process needs it too. */
static request_body lay_out(const request *asked) {
    const part *parts = (const part *)asked->parts->data;
    size_t count = asked->parts->size / sizeof *parts;
    if (count == 0)
        return (request_body){0};
    if (count == 1 && (!parts[0].name || same(parts[0].name, "module")))
        return (request_body){&parts[0].content, 1, parts[0].content.size};
    rx_bytes *pieces = allocate((2 * count + 1) * sizeof *pieces);
    request_body body = {pieces, 2 * count + 1, 0};
    const char *boundary = new_boundary();
    for (size_t i = 0; i < count; i++) {
        const char *name = quoted_name(parts[i].name);
        pieces[2 * i] = bytes_of(formatted(
            "%s--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n\r\n",
            i ? "\r\n" : "", boundary, name, name));
        pieces[2 * i + 1] = parts[i].content;
    }
    pieces[2 * count] = bytes_of(formatted("\r\n--%s--\r\n", boundary));
    for (size_t i = 0; i < body.count; i++)
        body.size += pieces[i].size;
    return body;
}

static rx_bytes joined(request_body body) {
    if (body.count == 1)
        return body.pieces[0];
    buffer *whole = buffer_new();
    for (size_t i = 0; i < body.count; i++)
        buffer_append(whole, body.pieces[i].data, body.pieces[i].size);
    return buffer_bytes(whole);
}

static response ask_library(rx_service *service, const request *asked, request_body body) {
    rx_request *local = defer(release_request, rx_request_new(asked->route, joined(body)));
    const cJSON *option;
    cJSON_ArrayForEach (option, asked->options)
        if (rx_request_add_option(local, option->string, option->valuestring) != RX_OK)
            die("out of memory");
    rx_reply *reply = defer(release_reply, rx_service_handle(service, local));
    return (response){rx_reply_http_status(reply), rx_reply_content_type(reply),
                      rx_reply_body(reply)};
}

response send_request(const session *self, const request *asked) {
    return self->service ? ask_library(self->service, asked, lay_out(asked))
                         : ask_remote(self->remote, asked, lay_out(asked));
}

response failed_response(const char *code, const char *message) {
    cJSON *reply = json_object();
    cJSON_AddFalseToObject(reply, "ok");
    cJSON *diagnostic = append_object(cJSON_AddArrayToObject(reply, "diagnostics"));
    set_text(diagnostic, "severity", "error");
    set_text(diagnostic, "code", code);
    set_text(diagnostic, "message", message);
    set_text(diagnostic, "path", "");
    return (response){0, "application/json", bytes_of(json_compact(reply))};
}

bool is_json(const response *answer) {
    return strncmp(answer->content_type, "application/json", strlen("application/json")) == 0;
}

cJSON *diagnostics_of(const response *answer) {
    cJSON *list = is_json(answer) ? json_parse(raw_member(answer->body, "diagnostics")) : NULL;
    return cJSON_IsArray(list) ? list : json_array();
}

/* The first step of the diagnostic's JSON Pointer. */
static const char *field_of(const cJSON *diagnostic) {
    const char *path = text_or_empty(diagnostic, "path");
    return *path ? formatted("%.*s", (int)strcspn(path + 1, "/"), path + 1) : "";
}

static const cJSON *envelope_field_of(const session *self, const cJSON *diagnostic) {
    return member(self->envelope_fields, field_of(diagnostic));
}

bool is_in_envelope(const session *self, const cJSON *diagnostic) {
    return envelope_field_of(self, diagnostic) && member(diagnostic, "line");
}

/* Whether a diagnostic is about an option of the request, not about the model. */
static bool concerns_option(const session *self, const request *asked, const cJSON *diagnostic) {
    return member(asked->options, field_of(diagnostic)) || envelope_field_of(self, diagnostic);
}

outcome outcome_of(const session *self, const request *asked, const response *answer) {
    if (answer->status == 200)
        return OUTCOME_FINE;
    if (answer->status != 400 && answer->status != 422)
        return OUTCOME_TROUBLE;
    const cJSON *diagnostic, *diagnostics = diagnostics_of(answer);
    cJSON_ArrayForEach (diagnostic, diagnostics) {
        const char *code = text_member(diagnostic, "code");
        bool is_malformed = answer->status == 400 || same(code, "unknown-key");
        if (same(code, "invalid-name") || same(code, "out-of-memory") ||
            (is_malformed && concerns_option(self, asked, diagnostic)))
            return OUTCOME_TROUBLE;
    }
    return OUTCOME_ERRORS;
}
