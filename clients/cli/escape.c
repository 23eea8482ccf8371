#include "escape.h"

#include <ctype.h>

#include "support.h"

enum { NOT_UTF8 = -1 };

/* The code point at `text`, or NOT_UTF8 with a length of 1. */
static long decode(const char *text, size_t *out_length) {
    static const long least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *out_length = 1;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return NOT_UTF8;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    long point = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return NOT_UTF8;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return NOT_UTF8;
    *out_length = length;
    return point;
}

/* Beyond ASCII's first 32: the other controls, what moves text, and what XML forbids. */
static bool is_disruptive(long point) {
    return (point >= 0x7f && point <= 0x9f) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069) || point == 0xfffe || point == 0xffff;
}

const char *visible(const char *text) {
    buffer *out = buffer_new();
    for (size_t length; *text; text += length) {
        long point = decode(text, &length);
        if (point < ' ')
            buffer_add(out, formatted("\\x%02x", (unsigned char)*text));
        else if (is_disruptive(point))
            buffer_add(out, formatted("\\u%04lx", point));
        else
            buffer_append(out, text, length);
    }
    return out->data;
}

const char *well_formed(const char *json) {
    buffer *out = buffer_new();
    for (size_t length; *json; json += length) {
        long point = decode(json, &length);
        if (point == NOT_UTF8 || is_disruptive(point))
            buffer_add(out, formatted("\\u%04lx", point == NOT_UTF8 ? 0xfffd : point));
        else
            buffer_append(out, json, length);
    }
    return out->data;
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
