#include "front/affinity.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The front does not parse bodies. An envelope's small fields come before or after its inputs, so
 * it looks at this much of either end. */
#define WINDOW_BYTES ((size_t)512)

uint64_t affinity_of_reference(const char *reference) {
    uint64_t hash = 0;
    for (; reference && *reference; reference++)
        hash = (hash ^ (unsigned char)*reference) * UINT64_C(0x100000001b3);
    return hash;
}

static bool search_window(const payload *body, size_t offset, const char *key, char *out) {
    size_t size = body->size < WINDOW_BYTES ? body->size : WINDOW_BYTES;
    char window[WINDOW_BYTES + 1] = "";
    if (!body->in_file)
        memcpy(window, body->data + offset, size);
    else if (pread(body->fd, window, size, (off_t)offset) < 0)
        return false;
    const char *found = strstr(window, key);
    if (!found)
        return false;
    const char *value = found + strlen(key);
    value += strspn(value, ": \t\r\n");
    bool is_quoted = *value == '"', is_form_field = found > window && found[-1] == '=';
    value += is_quoted;
    snprintf(out, GUESSED_WORD_SIZE, "%.*s", (int)strcspn(value, is_quoted ? "\"" : "\r\n"), value);
    return is_quoted || is_form_field;
}

bool guess_word(const payload *body, const char *key, char out[GUESSED_WORD_SIZE]) {
    return body->size > 0 && (search_window(body, 0, key, out) ||
                              (body->size > WINDOW_BYTES &&
                               search_window(body, body->size - WINDOW_BYTES, key, out)));
}
