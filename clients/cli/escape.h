/* Names and messages come from models that anyone may have written. These keep them text. */
#ifndef RELAXCTL_ESCAPE_H
#define RELAXCTL_ESCAPE_H

#include "support.h"

/* For a terminal or a log: what rx_is_disruptive finds is spelt as `\x1b` or `\u202e`. */
const char *visible(const char *text);
/* The same, but line breaks and tabs stay. */
const char *visible_lines(rx_bytes text);
/* For a whole JSON text: the same characters become escapes, and stray bytes U+FFFD. */
const char *well_formed(rx_bytes json);
/* `visible`, and then fit for the content or an attribute of an XML element. */
const char *xml_escaped(const char *text);
/* Each byte that is in `special` becomes %XX. */
const char *percent_encoded(const char *text, const char *special);
/* Each byte becomes %XX, but for letters, digits, `-._~` and those in `kept`. */
const char *uri_encoded(const char *text, const char *kept);

#endif
