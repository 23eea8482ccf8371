/* In a template, @key@ stands for a field. A line that starts with `?key ` is kept only if that
 * field is not empty, and one with `!key ` only if it is. What a field holds is not looked at. */
#include <string.h>

#include "export/export.h"

static const char *field_at(const rx_export *e, const rx_table *fields, const char *key,
                            size_t length) {
    const char *text = rx_table_get(fields, rx_string_copy(e->arena, key, length));
    RX_ASSERT(text);
    return text;
}

static size_t key_length(const char *at) {
    return strspn(at, "abcdefghijklmnopqrstuvwxyzAEMN_");
}

static void fill_line(const rx_export *e, const rx_table *fields, const char *at, const char *end,
                      rx_text *out) {
    while (*at == '?' || *at == '!') {
        size_t length = key_length(at + 1);
        if ((*field_at(e, fields, at + 1, length) != '\0') != (*at == '?'))
            return;
        at += 1 + length + (at[1 + length] == ' ');
    }
    while (at < end) {
        size_t length = *at == '@' ? key_length(at + 1) : 0;
        if (length == 0 || at[1 + length] != '@') {
            rx_text_append(out, at++, 1);
            continue;
        }
        rx_text_add(out, field_at(e, fields, at + 1, length));
        at += length + 2;
    }
    rx_text_add(out, "\n");
}

const char *rx_fill_template(const rx_export *e, const rx_table *fields, const char *name) {
    const char *at = rx_embedded_file(rx_format(e->arena, "core/export/templates/%s.in", name));
    rx_text out = {.arena = e->arena};
    for (const char *end; (end = strchr(at, '\n')) != NULL; at = end + 1)
        fill_line(e, fields, at, end, &out);
    return rx_text_string(&out);
}
