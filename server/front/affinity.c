#include "front/affinity.h"

#include <string.h>
#include <unistd.h>

/* The front does not parse bodies. An envelope's small fields come before or after its inputs, so
 * it looks at this much of either end. */
#define WINDOW_BYTES ((size_t)512)

static uint64_t hash_text(const char *text, size_t length) {
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t affinity_of_reference(const char *reference) {
    return reference ? hash_text(reference, strlen(reference)) : 0;
}

static uint64_t search_window(const payload *body, size_t offset, size_t size) {
    static const char key[] = "\"model\"";
    char window[WINDOW_BYTES + 1] = "";
    if (!body->in_file)
        memcpy(window, body->data + offset, size);
    else if (pread(body->fd, window, size, (off_t)offset) < 0)
        return 0;
    const char *found = strstr(window, key);
    if (!found)
        return 0;
    const char *value = found + strlen(key);
    value += strspn(value, ": \t\r\n");
    if (*value == '"')
        return hash_text(value + 1, strcspn(value + 1, "\""));
    bool is_form_field = found > window && found[-1] == '=';
    return is_form_field ? hash_text(value, strcspn(value, "\r\n")) : 0;
}

uint64_t affinity_of_body(const payload *body) {
    size_t size = body->size < WINDOW_BYTES ? body->size : WINDOW_BYTES;
    uint64_t affinity = size ? search_window(body, 0, size) : 0;
    return affinity || size == body->size ? affinity : search_window(body, body->size - size, size);
}
