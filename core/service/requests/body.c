/* From the bytes and headers of a request to its bundle. */
#include <string.h>

#include "formats/encodings.h"
#include "formats/tensor_files.h"
#include "service/job.h"
#include "service/requests/multipart.h"

static bool is_compressed(const rx_request *request) {
    const char *coding = rx_request_header(request, "Content-Encoding");
    if (!coding || !*coding || strcasecmp(coding, "identity") == 0)
        return rx_is_gzip(request->body);
    if (strcasecmp(coding, "gzip") != 0 && strcasecmp(coding, "x-gzip") != 0 &&
        strcasecmp(coding, "deflate") != 0)
        rx_throw(RX_CODE_INVALID_REQUEST, "the Content-Encoding `%s` is neither gzip nor deflate",
                 coding);
    return request->body.size > 0;
}

/* A plain form field with the name of an option, as in `curl -F trace=true`. */
static bool is_option_field(const rx_part *part) {
    return !part->file_name && rx_form_of_option(part->name) != RX_FORM_NO_OPTION &&
           strcmp(part->name, "module") != 0 &&
           !memchr(part->content.data, '\0', part->content.size);
}

static bool names_model_otherwise(const rx_job *job, rx_parts parts) {
    bool named = false;
    for (size_t i = 0; i < job->query.count; i++)
        named |= strcmp(job->query.items[i].name, "model") == 0;
    for (size_t i = 0; i < parts.count; i++)
        named |= (strcmp(parts.items[i].name, "module") == 0 ||
                  strcmp(parts.items[i].name, "request") == 0) &&
                 !rx_looks_like_npy(parts.items[i].content);
    return named;
}

/* A .npy file is never a module, an envelope or weights, so in a run it is the input of its name.
 */
static void free_tensors_from_reserved_names(rx_job *job, rx_parts parts) {
    if (job->action != &rx_run_action || !names_model_otherwise(job, parts))
        return;
    for (size_t i = 0; i < parts.count; i++) {
        rx_part *part = &parts.items[i];
        if (rx_is_reserved_part(part->name) && rx_looks_like_npy(part->content))
            *part = (rx_part){rx_format(&job->arena, "./%s", part->name), NULL, part->content};
    }
}

static void unpack_form(rx_job *job, rx_parts form) {
    rx_parts parts = {0};
    for (size_t i = 0; i < form.count; i++) {
        const rx_part *part = &form.items[i];
        if (is_option_field(part))
            RX_PUSH(&job->arena, &job->query,
                    (rx_pair){part->name,
                              rx_string_copy(&job->arena, part->content.data, part->content.size)});
        else
            RX_PUSH(&job->arena, &parts, *part);
    }
    free_tensors_from_reserved_names(job, parts);
    rx_unpack_parts(&job->bundle, &job->arena, parts, &job->diagnostics);
}

rx_bytes rx_expand_body(rx_job *job) {
    const rx_request *request = job->request;
    size_t limit = (size_t)job->service->settings[RX_SETTING_BODY_BYTES];
    rx_bytes body = request->body;
    if (body.size > limit)
        rx_throw(RX_CODE_BODY_TOO_LARGE,
                 "the body passes the limit of %zu bytes (--max-body-bytes)", limit);
    return is_compressed(request) ? rx_inflate(&job->arena, body, limit) : body;
}

void rx_unpack_request(rx_job *job) {
    const rx_request *request = job->request;
    rx_arena *arena = &job->arena;
    for (size_t i = 0; i < request->options.count; i++)
        RX_PUSH(arena, &job->query, request->options.items[i]);
    if (rx_speaks_protocol(job)) {
        job->action->unpack_protocol(job);
        return;
    }
    rx_bytes body = rx_expand_body(job);
    const char *type = rx_request_header(request, "Content-Type");
    bool claims_parts = type && strncasecmp(type, "multipart/", strlen("multipart/")) == 0;
    if (rx_is_multipart(body) ||
        (claims_parts && body.size && memmem(body.data, body.size, "\n--", 3)))
        unpack_form(job, rx_read_multipart(arena, body, claims_parts ? type : NULL));
    else if (rx_looks_like_npy(body) || rx_looks_like_safetensors(body))
        RX_PUSH(arena, &job->bundle.files, (rx_part){.name = "", .content = body});
    else
        rx_unpack_body(&job->bundle, arena, body, &job->diagnostics);
}
