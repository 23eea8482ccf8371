/* Inside the parser of the printed program, which builds the syntax tree as it reads. */
#ifndef RX_FORMATS_TEXT_TRANSLATOR_H
#define RX_FORMATS_TEXT_TRANSLATOR_H

#include "formats/module/tree.h"
#include "formats/text/notation.h"

typedef struct rx_translator {
    const char *at, *end;
    rx_tree *tree;
    rx_diagnostics *diagnostics;
    const char *bulk_from; /* no array that starts before this is tried as bulk data */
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

/* Says that the values that are made next come from where the text now is. */
void rx_mark(rx_translator *t);

rx_json *rx_parse_name(rx_translator *t);
/* A string in the quotes that are next. */
rx_json *rx_parse_quoted(rx_translator *t);
/* A number or a bool as it is, and anything else as a string. */
rx_json *rx_parse_item(rx_translator *t);
/* NULL unless a long array of numbers is next. */
rx_json *rx_parse_bulk(rx_translator *t);
/* JSON, in which a word stands for a string, and Python's tuples and constants are known. */
rx_json *rx_parse_data(rx_translator *t);
/* "[n, 4]" */
rx_json *rx_parse_dims(rx_translator *t);
rx_json *rx_parse_type(rx_translator *t);

#endif
