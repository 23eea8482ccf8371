/* Inside the parser of the printed program, which writes JSON as it reads. */
#ifndef RX_FORMATS_TEXT_TRANSLATOR_H
#define RX_FORMATS_TEXT_TRANSLATOR_H

#include "formats/json/writer.h"
#include "formats/text/notation.h"

typedef struct rx_translator {
    const char *at, *end;
    rx_json_document *document;
    rx_diagnostics *diagnostics;
    rx_text out;
    RX_VECTOR(rx_json_mark) marks;
    int depth;
} rx_translator;

/* A run of the program's text. */
typedef struct rx_span {
    const char *start;
    size_t length;
} rx_span;

/* Each of these first passes over blanks and comments. The end of the text peeks as 0. */
char rx_peek(rx_translator *t);
bool rx_accept(rx_translator *t, const char *symbol);
void rx_expect(rx_translator *t, const char *symbol);
/* Empty if no word is next. */
rx_span rx_peek_word(rx_translator *t);
bool rx_accept_word(rx_translator *t, const char *word);
/* After the opening bracket of a list, or an item of it: whether another item follows. */
bool rx_has_item(rx_translator *t, const char *closer, bool first);

_Noreturn void rx_unexpected(rx_translator *t, const char *expected);
void rx_enter_nesting(rx_translator *t);

/* Says that what is written next comes from where the text now is. */
void rx_mark(rx_translator *t);
/* Puts `json` in front of what has been written since `offset`. */
void rx_insert(rx_translator *t, size_t offset, const char *json);

void rx_translate_name(rx_translator *t);
/* A string in the quotes that are next. */
void rx_translate_quoted(rx_translator *t);
/* A number or a bool as it is, and anything else as a string. */
void rx_translate_item(rx_translator *t);
/* JSON, in which a word stands for a string, and Python's tuples and constants are known. */
void rx_translate_data(rx_translator *t);
/* "[n, 4]" */
void rx_translate_dims(rx_translator *t);
void rx_translate_type(rx_translator *t);

#endif
