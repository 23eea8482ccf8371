#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static __attribute__((noinline)) char *make_room(rx_text *text, size_t size) {
    size_t limit = text->limit ? text->limit : PTRDIFF_MAX / 4;
    if (size > limit || text->length > limit - size)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the output would pass its limit of %zu bytes (%s)", limit,
                 text->limit_name ? text->limit_name : "the address space");
    size_t needed = text->length + size + 1;
    if (needed > text->capacity) {
        size_t capacity = needed > 2 * text->capacity ? needed + 64 : 2 * text->capacity;
        text->data = rx_arena_grow(text->arena, text->data, text->capacity, capacity);
        text->capacity = capacity;
    }
    return text->data + text->length;
}

char *rx_text_reserve(rx_text *text, size_t size) {
    size_t end = text->length + size;
    bool has_room = end >= size && end < text->capacity && (!text->limit || end <= text->limit);
    return has_room ? text->data + text->length : make_room(text, size);
}

void rx_text_append(rx_text *text, const char *bytes, size_t size) {
    if (size)
        memcpy(rx_text_reserve(text, size), bytes, size);
    text->length += size;
}

void rx_text_add(rx_text *text, const char *string) {
    if (*string)
        rx_text_append(text, string, strlen(string));
}

void rx_text_printf(rx_text *text, const char *format, ...) {
    char small[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(small, sizeof small, format, arguments);
    va_end(arguments);
    RX_ASSERT(length >= 0);
    if ((size_t)length < sizeof small) {
        rx_text_append(text, small, (size_t)length);
        return;
    }
    char *room = rx_text_reserve(text, (size_t)length);
    va_start(arguments, format);
    (void)vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

const char *rx_text_string(rx_text *text) {
    *rx_text_reserve(text, 0) = '\0';
    return text->data;
}

const char *rx_ints_string(rx_arena *arena, const int64_t *items, size_t count) {
    rx_text text = {.arena = arena};
    rx_text_add(&text, "[");
    for (size_t i = 0; i < count; i++)
        rx_text_printf(&text, "%s%" PRId64, i ? ", " : "", items[i]);
    rx_text_add(&text, "]");
    return rx_text_string(&text);
}
