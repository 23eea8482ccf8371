/* Struct info and dimensions in a printed program. */
#include "formats/text/translator.h"

rx_json *rx_parse_dims(rx_translator *t) {
    rx_mark(t);
    rx_expect(t, "[");
    rx_json *dims = rx_tree_array(t->tree);
    for (bool first = true; rx_has_item(t, "]", first); first = false)
        rx_tree_add(dims, rx_parse_item(t));
    return dims;
}

/* NULL for an unknown rank. */
static rx_json *parse_optional_dims(rx_translator *t) {
    const char *start = t->at;
    if (rx_accept(t, "[") && rx_accept(t, "...")) {
        rx_expect(t, "]");
        return NULL;
    }
    t->at = start;
    return rx_parse_dims(t);
}

static void parse_type_members(rx_translator *t, rx_json *type) {
    if (rx_accept(t, "(")) {
        rx_tree_set_string(type, "kind", "tuple");
        rx_json *fields = rx_tree_set(type, "fields", rx_tree_array(t->tree));
        for (bool first = true; rx_has_item(t, ")", first); first = false)
            rx_tree_add(fields, rx_parse_type(t));
    } else if (rx_accept_word(t, "object")) {
        rx_tree_set_string(type, "kind", "object");
    } else if (rx_accept_word(t, "shape")) {
        rx_tree_set_string(type, "kind", "shape");
        rx_tree_set(type, "values", parse_optional_dims(t));
    } else if (rx_accept_word(t, "prim")) {
        rx_tree_set_string(type, "kind", "prim");
        rx_expect(t, "[");
        rx_tree_set(type, "dtype", rx_parse_name(t));
        if (rx_accept(t, ","))
            rx_tree_set(type, "value", rx_parse_item(t));
        rx_expect(t, "]");
    } else if (rx_accept(t, "?")) {
        rx_tree_set(type, "shape", parse_optional_dims(t));
    } else if (rx_peek_word(t).length) {
        rx_tree_set(type, "dtype", rx_parse_name(t));
        rx_tree_set(type, "shape", parse_optional_dims(t));
    } else {
        rx_unexpected(t, "struct info, such as float32[n, 4]");
    }
}

rx_json *rx_parse_type(rx_translator *t) {
    if (rx_peek(t) == '{')
        return rx_parse_data(t);
    rx_enter_nesting(t);
    rx_mark(t);
    rx_json *type = rx_tree_object(t->tree);
    parse_type_members(t, type);
    t->depth--;
    return type;
}
