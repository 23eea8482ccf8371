/* What the printers and the parser of the printed program share. They work on the JSON form. */
#ifndef RX_FORMATS_TEXT_NOTATION_H
#define RX_FORMATS_TEXT_NOTATION_H

#include "formats/text/text.h"

/* The module's `functions`, with the struct info of every binding. */
const rx_json *rx_functions_as_json(rx_arena *arena, rx_cpu *cpu, const rx_module *module);

static inline bool rx_starts_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '%';
}

static inline bool rx_continues_word(char c) {
    return (rx_starts_word(c) && c != '%') || (c >= '0' && c <= '9') || c == '.';
}

/* In backticks, unless it is a word and no keyword. */
void rx_print_name(rx_text *out, const char *name);
void rx_print_struct_info(rx_text *out, const rx_json *json);
/* Any JSON, with a space after each comma and colon. */
void rx_print_json(rx_text *out, const rx_json *json);
/* Dimensions without their quotes, between brackets. */
void rx_print_dims(rx_text *out, const rx_json *dims);

#endif
