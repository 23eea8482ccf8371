/* Struct info and dimensions in a printed program. */
#include "formats/text/translator.h"

void rx_translate_dims(rx_translator *t) {
    rx_mark(t);
    rx_expect(t, "[");
    rx_json_open(&t->out, '[');
    for (bool first = true; rx_has_item(t, "]", first); first = false)
        rx_translate_item(t);
    rx_json_close(&t->out, ']');
}

static void translate_optional_dims(rx_translator *t, const char *key) {
    const char *start = t->at;
    if (rx_accept(t, "[") && rx_accept(t, "...")) {
        rx_expect(t, "]");
        return;
    }
    t->at = start;
    rx_json_key(&t->out, key);
    rx_translate_dims(t);
}

static void translate_type_members(rx_translator *t) {
    rx_text *out = &t->out;
    if (rx_accept(t, "(")) {
        rx_json_string_member(out, "kind", "tuple");
        rx_json_open_member(out, "fields", '[');
        for (bool first = true; rx_has_item(t, ")", first); first = false)
            rx_translate_type(t);
        rx_json_close(out, ']');
    } else if (rx_accept_word(t, "object")) {
        rx_json_string_member(out, "kind", "object");
    } else if (rx_accept_word(t, "shape")) {
        rx_json_string_member(out, "kind", "shape");
        translate_optional_dims(t, "values");
    } else if (rx_accept_word(t, "prim")) {
        rx_json_string_member(out, "kind", "prim");
        rx_expect(t, "[");
        rx_json_key(out, "dtype");
        rx_translate_name(t);
        if (rx_accept(t, ",")) {
            rx_json_key(out, "value");
            rx_translate_item(t);
        }
        rx_expect(t, "]");
    } else if (rx_accept(t, "?")) {
        translate_optional_dims(t, "shape");
    } else if (rx_peek_word(t).length) {
        rx_json_key(out, "dtype");
        rx_translate_name(t);
        translate_optional_dims(t, "shape");
    } else {
        rx_unexpected(t, "struct info, such as float32[n, 4]");
    }
}

void rx_translate_type(rx_translator *t) {
    if (rx_peek(t) == '{') {
        rx_translate_data(t);
        return;
    }
    rx_enter_nesting(t);
    rx_mark(t);
    rx_json_open(&t->out, '{');
    translate_type_members(t);
    rx_json_close(&t->out, '}');
    t->depth--;
}
