#include "service/requests/body.h"

#include <string.h>

#include "base/wording.h"
#include "formats/tensor_files.h"
#include "service/requests/compression.h"
#include "service/requests/multipart.h"

static bool is_compressed(rx_bytes body, const char *coding) {
    if (!coding || !*coding || strcasecmp(coding, "identity") == 0)
        return rx_is_gzip(body);
    if (strcasecmp(coding, "gzip") != 0 && strcasecmp(coding, "x-gzip") != 0 &&
        strcasecmp(coding, "deflate") != 0)
        rx_throw(RX_CODE_INVALID_REQUEST, "the Content-Encoding `%s` is neither gzip nor deflate",
                 coding);
    return body.size > 0;
}

/* A plain form field with the name of an option, as in `curl -F trace=true`. */
static bool is_option_field(const rx_part *part) {
    return !part->file_name && rx_form_of_option(part->name) != RX_FORM_NO_OPTION &&
           strcmp(part->name, "module") != 0 &&
           !memchr(part->content.data, '\0', part->content.size);
}

static bool names_model_otherwise(const rx_pairs *query, rx_parts parts) {
    bool named = false;
    for (size_t i = 0; i < query->count; i++)
        named |= strcmp(query->items[i].name, "model") == 0;
    for (size_t i = 0; i < parts.count; i++)
        named |= (strcmp(parts.items[i].name, "module") == 0 ||
                  strcmp(parts.items[i].name, "request") == 0) &&
                 !rx_looks_like_npy(parts.items[i].content);
    return named;
}

/* A .npy file is never a module, an envelope or weights, so in a run it is the input of its name.
 */
static void free_tensors_from_reserved_names(rx_arena *arena, rx_parts parts) {
    for (size_t i = 0; i < parts.count; i++) {
        rx_part *part = &parts.items[i];
        if (rx_is_reserved_part(part->name) && rx_looks_like_npy(part->content))
            *part = (rx_part){rx_format(arena, "./%s", part->name), NULL, part->content};
    }
}

/* Returns the parts that are no options. */
static rx_parts take_option_fields(rx_arena *arena, rx_parts form, rx_pairs *query) {
    rx_parts parts = {0};
    for (size_t i = 0; i < form.count; i++) {
        const rx_part *part = &form.items[i];
        if (is_option_field(part))
            RX_PUSH(arena, query,
                    (rx_pair){part->name,
                              rx_string_copy(arena, part->content.data, part->content.size)});
        else
            RX_PUSH(arena, &parts, *part);
    }
    return parts;
}

rx_bytes rx_expand_body(rx_arena *arena, rx_bytes body, const char *coding, size_t limit) {
    if (body.size > limit)
        rx_throw(RX_CODE_BODY_TOO_LARGE, "the body passes the limit of %zu bytes (%s)", limit,
                 rx_current_wording()->body_bytes);
    return is_compressed(body, coding) ? rx_inflate(arena, body, limit) : body;
}

void rx_unpack_content(const rx_call_space *space, const rx_content *content, rx_bundle *bundle,
                       rx_pairs *query) {
    rx_arena *arena = space->arena;
    rx_bytes body = content->bytes;
    const char *type = content->type;
    bool claims_parts = type && strncasecmp(type, "multipart/", strlen("multipart/")) == 0;
    if (rx_is_multipart(body) ||
        (claims_parts && body.size && memmem(body.data, body.size, "\n--", 3))) {
        rx_parts form = rx_read_multipart(arena, body, claims_parts ? type : NULL);
        rx_parts parts = take_option_fields(arena, form, query);
        if (content->has_inputs && names_model_otherwise(query, parts))
            free_tensors_from_reserved_names(arena, parts);
        rx_unpack_parts(bundle, arena, parts, space->diagnostics);
    } else if (rx_looks_like_npy(body) || rx_looks_like_safetensors(body)) {
        RX_PUSH(arena, &bundle->files, (rx_part){.name = "", .content = body});
    } else {
        rx_unpack_body(bundle, arena, body, space->diagnostics);
    }
}
