#include "formats/json/writer.h"

#include <math.h>
#include <string.h>
#include <unistr.h>

#include "base/words.h"
#include "formats/decimal.h"
#include "relax/files.h"

static void add_byte(rx_text *out, char byte) {
    if (out->length + 2 > out->capacity)
        rx_text_reserve(out, 1);
    out->data[out->length++] = byte;
}

static bool needs_comma(const rx_text *out) {
    if (out->length == 0)
        return false;
    char last = out->data[out->length - 1];
    return last != ':' && last != '{' && last != '[' && last != ',';
}

/* Adds the comma, and `size` bytes for the caller to fill. */
static inline char *add_item(rx_text *out, size_t size) {
    size_t comma = needs_comma(out);
    char *room = rx_text_reserve(out, comma + size);
    *room = ',';
    out->length += comma + size;
    return room + comma;
}

void rx_json_open(rx_text *out, char bracket) {
    if (needs_comma(out))
        add_byte(out, ',');
    add_byte(out, bracket);
}

void rx_json_close(rx_text *out, char bracket) {
    add_byte(out, bracket);
}

void rx_json_key(rx_text *out, const char *key) {
    rx_json_put_string(out, key);
    add_byte(out, ':');
}

void rx_json_put_raw(rx_text *out, const char *json, size_t size) {
    char *room = add_item(out, size);
    if (size)
        memcpy(room, json, size);
}

void rx_json_put_null(rx_text *out) {
    rx_json_put_raw(out, "null", 4);
}

void rx_json_put_bool(rx_text *out, bool value) {
    rx_json_put_raw(out, value ? "true" : "false", value ? 4 : 5);
}

void rx_json_put_int(rx_text *out, int64_t value) {
    char digits[RX_DECIMAL_SIZE];
    rx_json_put_raw(out, digits, (size_t)(rx_print_int(digits, value) - digits));
}

const char *rx_non_finite_name(double value) {
    if (isnan(value))
        return "NaN";
    return value > 0 ? "Infinity" : "-Infinity";
}

void rx_json_put_double(rx_text *out, double value) {
    char digits[RX_DECIMAL_SIZE];
    if (isfinite(value))
        rx_json_put_raw(out, digits, (size_t)(rx_print_double(digits, value) - digits));
    else
        rx_json_put_string(out, rx_non_finite_name(value));
}

static void add_escape(rx_text *out, ucs4_t character) {
    if (character == '"' || character == '\\')
        rx_text_printf(out, "\\%c", (char)character);
    else if (character == '\n')
        rx_text_add(out, "\\n");
    else
        rx_text_printf(out, "\\u%04x", character);
}

/* Bytes that may need an escape. Inside quotes a colon cannot open a line. */
static inline uint64_t special_marks(uint64_t word) {
    return rx_marks_beyond_ascii(word) | rx_marks_below(word, ' ') | rx_marks_of(word, 0x7f) |
           rx_marks_of(word, '"') | rx_marks_of(word, '\\') | rx_marks_of(word, '[');
}

static __attribute__((noinline)) void put_escaped(rx_text *out, const char *characters,
                                                  size_t length) {
    rx_json_open(out, '"');
    size_t copied = 0;
    for (size_t at = 0, size; at < length; at += size) {
        size = 1;
        if (!special_marks(rx_word_of_eight((uint8_t)characters[at])))
            continue;
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, (const uint8_t *)characters + at, length - at);
        if (character != '"' && character != '\\' &&
            !rx_is_disruptive((rx_bytes){characters, length}, at))
            continue;
        rx_text_append(out, characters + copied, at - copied);
        add_escape(out, character);
        copied = at + size;
    }
    rx_text_append(out, characters + copied, length - copied);
    add_byte(out, '"');
}

void rx_json_put_chars(rx_text *out, const char *characters, size_t length) {
    if (length == 0 || rx_has_marks(characters, length, special_marks)) {
        put_escaped(out, characters, length);
        return;
    }
    char *room = add_item(out, length + 2);
    room[0] = room[length + 1] = '"';
    memcpy(room + 1, characters, length);
}

void rx_json_put_string(rx_text *out, const char *string) {
    if (string)
        rx_json_put_chars(out, string, strlen(string));
    else
        rx_json_put_null(out);
}

void rx_json_put_ints(rx_text *out, const int64_t *items, size_t count) {
    rx_json_open(out, '[');
    for (size_t i = 0; i < count; i++)
        rx_json_put_int(out, items[i]);
    rx_json_close(out, ']');
}

void rx_json_put_strings(rx_text *out, const char *const *items, size_t count) {
    rx_json_open(out, '[');
    for (size_t i = 0; i < count; i++)
        rx_json_put_string(out, items[i]);
    rx_json_close(out, ']');
}

void rx_json_string_member(rx_text *out, const char *key, const char *string) {
    if (!string)
        return;
    rx_json_key(out, key);
    rx_json_put_string(out, string);
}

void rx_json_int_member(rx_text *out, const char *key, int64_t value) {
    rx_json_key(out, key);
    rx_json_put_int(out, value);
}

void rx_json_bool_member(rx_text *out, const char *key, bool value) {
    rx_json_key(out, key);
    rx_json_put_bool(out, value);
}

void rx_json_double_member(rx_text *out, const char *key, double value) {
    rx_json_key(out, key);
    rx_json_put_double(out, value);
}

void rx_json_open_member(rx_text *out, const char *key, char bracket) {
    rx_json_key(out, key);
    rx_json_open(out, bracket);
}
