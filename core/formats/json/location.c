/* From a value to its JSON Pointer, line, column and excerpt. */
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "formats/json/scan.h"

/* Lines are counted from the nearest checkpoint, so many diagnostics do not take quadratic time. */
#define CHECKPOINT_BYTES 4096
/* The bytes of a long line that an excerpt shows on each side of the column. */
#define EXCERPT_BEFORE 60
#define EXCERPT_AFTER 90

typedef struct rx_checkpoint {
    size_t line, column;
    size_t offset; /* of a character's first byte */
} rx_checkpoint;

static rx_checkpoint advance(rx_checkpoint position, rx_bytes text, size_t end) {
    ucs4_t character;
    while (position.offset < end) {
        const uint8_t *at = (const uint8_t *)text.data + position.offset;
        position.line += *at == '\n';
        position.column = *at == '\n' ? 1 : position.column + 1;
        position.offset += (size_t)u8_mbtouc(&character, at, text.size - position.offset);
    }
    return position;
}

static rx_checkpoint position_of(rx_json_document *document, size_t offset) {
    rx_bytes text = document->original;
    if (!document->checkpoints) {
        size_t count = text.size / CHECKPOINT_BYTES + 1;
        document->checkpoints = RX_NEW_ARRAY(document->arena, rx_checkpoint, count);
        document->checkpoints[0] = (rx_checkpoint){1, 1};
    }
    rx_checkpoint *points = document->checkpoints;
    size_t wanted = offset / CHECKPOINT_BYTES, known = wanted;
    while (points[known].line == 0)
        known--;
    for (; known < wanted; known++)
        points[known + 1] = advance(points[known], text, (known + 1) * CHECKPOINT_BYTES);
    return advance(points[wanted], text, offset);
}

/* Adds what is safe to show in a terminal, and returns the number of characters. */
static size_t add_printable(rx_text *excerpt, const uint8_t *at, const uint8_t *end) {
    size_t characters = 0;
    for (; at < end; characters++) {
        ucs4_t character;
        int length = u8_mbtoucr(&character, at, (size_t)(end - at));
        if (length < 0 || character < ' ' || character == 0x7f)
            rx_text_add(excerpt, length < 0 ? "?" : " ");
        else
            rx_text_append(excerpt, (const char *)at, (size_t)length);
        at += length < 0 ? 1 : length;
    }
    return characters;
}

static void take_excerpt(rx_bytes original, size_t offset, rx_arena *arena, rx_location *location) {
    const uint8_t *text = original.data, *limit = text + original.size, *at = text + offset;
    const uint8_t *start = at, *end = at;
    ucs4_t character;
    while (start > text && start[-1] != '\n' && at - start < EXCERPT_BEFORE) {
        const uint8_t *previous = u8_prev(&character, start, text);
        start = previous ? previous : start - 1;
    }
    while (end < limit && *end != '\n' && *end != '\r' && end - at < EXCERPT_AFTER)
        end += u8_mbtouc(&character, end, (size_t)(limit - end));
    rx_text excerpt = {.arena = arena};
    if (start > text && start[-1] != '\n')
        rx_text_add(&excerpt, "...");
    location->caret = excerpt.length;
    location->caret += add_printable(&excerpt, start, at);
    add_printable(&excerpt, at, end);
    if (end < limit && *end != '\n' && *end != '\r')
        rx_text_add(&excerpt, "...");
    location->excerpt = rx_text_string(&excerpt);
}

void rx_json_place(rx_json_document *document, size_t offset, rx_arena *arena,
                   rx_location *location) {
    if (document->original.size == 0)
        return;
    rx_checkpoint position = position_of(document, offset);
    location->line = position.line;
    location->column = position.column;
    take_excerpt(document->original, offset, arena, location);
}

static void add_path(rx_text *path, const rx_json *value) {
    if (!value->parent)
        return;
    add_path(path, value->parent);
    if (!value->key) {
        rx_text_printf(path, "/%u", value->index);
        return;
    }
    rx_text_add(path, "/");
    for (const char *at = value->key; *at; at++) {
        if (*at == '~' || *at == '/')
            rx_text_add(path, *at == '~' ? "~0" : "~1");
        else
            rx_text_append(path, at, 1);
    }
}

static const rx_json *step_into(const rx_json *value, const char *step) {
    if (value->kind != RX_JSON_ARRAY || value->bulk)
        return rx_json_get(value, step);
    char *end;
    size_t index = strtoull(step, &end, 10);
    RX_JSON_EACH (item, value)
        if (item->index == index && end != step)
            return item;
    return NULL;
}

rx_location rx_json_location(const rx_json *value, rx_arena *arena) {
    rx_text path = {.arena = arena};
    add_path(&path, value);
    rx_location location = {.path = rx_text_string(&path)};
    rx_json_place(value->document, value->start, arena, &location);
    return location;
}

rx_location rx_json_locate(const rx_source *source, const void *item, const char *inside,
                           rx_arena *arena) {
    (void)source;
    const rx_json *value = item;
    while (*inside == '/') {
        size_t length = strcspn(++inside, "/");
        const rx_json *inner = step_into(value, rx_string_copy(arena, inside, length));
        if (!inner)
            break;
        value = inner;
        inside += length;
    }
    return rx_json_location(value, arena);
}
