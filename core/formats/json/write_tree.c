#include "formats/json/json.h"
#include "formats/json/writer.h"
#include "syntax/build.h"

static void put_container(rx_text *out, const rx_json *container) {
    bool is_object = container->kind == RX_JSON_OBJECT;
    rx_json_open(out, is_object ? '{' : '[');
    RX_JSON_EACH (item, container) {
        if (is_object)
            rx_json_key(out, item->key);
        rx_json_put_tree(out, item);
    }
    rx_json_close(out, is_object ? '}' : ']');
}

/* It takes no memory from the value's document, which other threads may share. */
void rx_json_put_tree(rx_text *out, const rx_json *value) {
    if (value->form == RX_JSON_INTEGER) {
        rx_json_put_int(out, value->integer);
    } else if (value->form == RX_JSON_INFIX) {
        rx_json_open(out, '"');
        rx_syntax_print(out, value->infix, SIZE_MAX);
        rx_json_close(out, '"');
    } else if (value->form == RX_JSON_PARSED || value->kind < RX_JSON_STRING) {
        rx_bytes text = rx_json_text(value);
        rx_json_put_raw(out, text.data, text.size);
    } else if (value->kind == RX_JSON_STRING) {
        rx_json_put_string(out, value->string);
    } else {
        put_container(out, value);
    }
}
