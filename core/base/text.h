/* A string that grows in an arena. Start one with `rx_text text = {.arena = arena}`. */
#ifndef RX_BASE_TEXT_H
#define RX_BASE_TEXT_H

#include "base/arena.h"

typedef struct rx_text {
    rx_arena *arena;
    char *data;
    size_t length, capacity;
    size_t limit;           /* growing past this many bytes throws; 0 for no limit */
    const char *limit_name; /* the flag or constant that the message names */
} rx_text;

/* Makes room for `size` more bytes and returns it. The caller adds what it used to `length`. */
char *rx_text_reserve(rx_text *text, size_t size);
void rx_text_append(rx_text *text, const char *bytes, size_t size);
void rx_text_add(rx_text *text, const char *string);
void rx_text_printf(rx_text *text, const char *format, ...) RX_PRINTF(2, 3);
/* The text so far, terminated; valid until the next change. */
const char *rx_text_string(rx_text *text);

/* "[2, 3]" */
const char *rx_ints_string(rx_arena *arena, const int64_t *items, size_t count);

#endif
