#include "escape.h"

#include <ctype.h>
#include <unistr.h>

#include "relax/files.h"

typedef const char *escaper(const uint8_t *at, size_t size, ucs4_t character);

static const char *escaped(rx_bytes text, const char *kept, escaper *escape) {
    buffer *out = buffer_new();
    for (size_t offset = 0, size; offset < text.size; offset += size) {
        const uint8_t *at = (const uint8_t *)text.data + offset;
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, at, text.size - offset);
        if (rx_is_disruptive(text, offset) && !(*at && strchr(kept, *at)))
            buffer_add(out, escape(at, size, character));
        else
            buffer_append(out, at, size);
    }
    return out->data;
}

static const char *for_json(const uint8_t *at, size_t size, ucs4_t character) {
    (void)at, (void)size;
    return formatted("\\u%04x", character);
}

static const char *for_terminal(const uint8_t *at, size_t size, ucs4_t character) {
    if (size > 1 && !u8_check(at, size))
        return for_json(at, size, character);
    buffer *out = buffer_new();
    for (size_t i = 0; i < size; i++)
        buffer_add(out, formatted("\\x%02x", at[i]));
    return out->data;
}

const char *visible(const char *text) {
    return escaped(bytes_of(text), "", for_terminal);
}

const char *visible_lines(rx_bytes text) {
    return escaped(text, "\n\t", for_terminal);
}

const char *well_formed(rx_bytes json) {
    return escaped(json, "\n\t\r:", for_json);
}

const char *xml_escaped(const char *text) {
    buffer *out = buffer_new();
    for (text = visible(text); *text; text++) {
        if (strchr("<>&\"'", *text))
            buffer_add(out, formatted("&#%d;", *text));
        else
            buffer_append(out, text, 1);
    }
    return out->data;
}

static void add_byte(buffer *out, char byte, bool as_it_is) {
    if (as_it_is)
        buffer_append(out, &byte, 1);
    else
        buffer_add(out, formatted("%%%02X", (unsigned char)byte));
}

const char *percent_encoded(const char *text, const char *special) {
    buffer *out = buffer_new();
    for (; *text; text++)
        add_byte(out, *text, !strchr(special, *text));
    return out->data;
}

const char *uri_encoded(const char *text, const char *kept) {
    buffer *out = buffer_new();
    for (; *text; text++)
        add_byte(out, *text,
                 isalnum((unsigned char)*text) || strchr("-._~", *text) || strchr(kept, *text));
    return out->data;
}
