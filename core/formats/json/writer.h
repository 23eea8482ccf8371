/* JSON is written straight into text. Each function adds the comma that it needs. */
#ifndef RX_FORMATS_JSON_WRITER_H
#define RX_FORMATS_JSON_WRITER_H

#include "base/text.h"

struct rx_json;

/* `bracket` is `{` or `[`. */
void rx_json_open(rx_text *out, char bracket);
void rx_json_close(rx_text *out, char bracket);
void rx_json_key(rx_text *out, const char *key);

/* Text that is JSON already. */
void rx_json_put_raw(rx_text *out, const char *json, size_t size);
/* The same of a string literal, which may also be a key with its colon. It spares the search for
 * escapes where a reply repeats a key thousands of times. */
#define RX_JSON_PUT_LITERAL(out, json) rx_json_put_raw(out, "" json, sizeof(json) - 1)
/* A value that was parsed or built, other than a tensor. */
void rx_json_put_tree(rx_text *out, const struct rx_json *value);
void rx_json_put_null(rx_text *out);
void rx_json_put_bool(rx_text *out, bool value);
void rx_json_put_int(rx_text *out, int64_t value);
/* One that is not finite becomes its name, in quotes. */
void rx_json_put_double(rx_text *out, double value);
/* NULL becomes null, and a byte that is not UTF-8 the replacement character. */
void rx_json_put_string(rx_text *out, const char *string);
void rx_json_put_chars(rx_text *out, const char *characters, size_t length);
void rx_json_put_ints(rx_text *out, const int64_t *items, size_t count);
void rx_json_put_strings(rx_text *out, const char *const *items, size_t count);

/* Members. One whose string is NULL is left out. */
void rx_json_string_member(rx_text *out, const char *key, const char *string);
void rx_json_int_member(rx_text *out, const char *key, int64_t value);
void rx_json_bool_member(rx_text *out, const char *key, bool value);
void rx_json_double_member(rx_text *out, const char *key, double value);
void rx_json_open_member(rx_text *out, const char *key, char bracket);

/* "NaN", "Infinity" or "-Infinity" */
const char *rx_non_finite_name(double value);

#endif
