/* The query, which is read as the envelope that says the same. */
#include <string.h>

#include "formats/json/scan.h"
#include "formats/json/writer.h"
#include "service/requests/options.h"

/* The commas of an index, as in `logits[:, -1]`, belong to it. */
static size_t name_length(const char *name) {
    size_t length = strcspn(name, ",[");
    if (name[length] == '[')
        length += strcspn(name + length, "]");
    return length + strcspn(name + length, ",");
}

static void put_names(rx_text *out, const char *list) {
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        size_t length = name_length(at);
        rx_json_put_chars(out, at, length);
        at += length;
    }
}

/* Parsing it alone first keeps a value from reaching outside its own member. */
static const rx_json *parse_value(const rx_json_reader *reader, const char *text) {
    return rx_json_parse(reader->arena, (rx_bytes){text, strlen(text)}, reader->diagnostics);
}

static void put_parsed(rx_text *out, const rx_json *json) {
    rx_json_put_raw(out, rx_json_text(json).data, rx_json_text(json).size);
}

/* JSON where it is a number or starts like an array or an object, and otherwise a string. */
static void put_json_or_string(const rx_json_reader *reader, rx_text *out, const char *text) {
    const char *end = text + strlen(text);
    if (rx_json_number_end(text, end) == end || *text == '{' || *text == '[')
        put_parsed(out, parse_value(reader, text));
    else
        rx_json_put_string(out, text);
}

/* NAME:VALUE. A name may have colons too, and so may a value that is an object. */
static void put_named_value(const rx_json_reader *reader, rx_text *out, const rx_pair *pair) {
    const char *text = pair->value, *colon = memrchr(text, ':', strcspn(text, "{"));
    if (!colon)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "the query parameter `%s` must be NAME:VALUE or a JSON object, not `%s`",
                 pair->name, text);
    rx_json_key(out, rx_string_copy(out->arena, text, (size_t)(colon - text)));
    put_json_or_string(reader, out, colon + 1 + strspn(colon + 1, " "));
}

/* One of the parameters that together make an array or an object. */
static void put_items(const rx_json_reader *reader, rx_text *out, const rx_pair *pair,
                      rx_option_form form) {
    const char *text = pair->value;
    if (*text == (form == RX_FORM_OBJECT ? '{' : '[')) {
        RX_JSON_EACH (item, parse_value(reader, text)) {
            if (item->key)
                rx_json_key(out, item->key);
            put_parsed(out, item);
        }
    } else if (form == RX_FORM_OBJECT) {
        put_named_value(reader, out, pair);
    } else if (form == RX_FORM_STRINGS) {
        rx_json_put_string(out, text);
    } else if (form == RX_FORM_ITEMS && *text == '{') {
        put_parsed(out, parse_value(reader, text));
    } else {
        put_names(out, text);
    }
}

static void put_scalar(const rx_json_reader *reader, rx_text *out, const char *text,
                       rx_option_form form) {
    bool says_yes = !*text || strcmp(text, "1") == 0 || strcasecmp(text, "true") == 0;
    bool says_no = strcmp(text, "0") == 0 || strcasecmp(text, "false") == 0;
    if (form == RX_FORM_FLAG && (says_yes || says_no))
        rx_json_put_bool(out, says_yes);
    else if (form == RX_FORM_STRING)
        rx_json_put_string(out, text);
    else
        put_json_or_string(reader, out, text);
}

/* Writes the member for the parameter `first`, and for the later ones of its name. */
static void put_parameter(const rx_json_reader *reader, const rx_pairs *query, rx_text *out,
                          size_t first) {
    const rx_pair *pairs = query->items;
    const char *name = pairs[first].name;
    rx_option_form form = rx_form_of_option(name);
    if (form == RX_FORM_NO_OPTION) { /* the envelope's reader reports it */
        rx_json_string_member(out, name, pairs[first].value);
        return;
    }
    bool repeats = form == RX_FORM_STRINGS || form == RX_FORM_NAMES || form == RX_FORM_ITEMS ||
                   form == RX_FORM_OBJECT;
    rx_json_key(out, name);
    if (repeats)
        rx_json_open(out, form == RX_FORM_OBJECT ? '{' : '[');
    else
        put_scalar(reader, out, pairs[first].value, form);
    for (size_t i = first; i < query->count; i++) {
        if (strcmp(pairs[i].name, name) != 0)
            continue;
        if (repeats)
            put_items(reader, out, &pairs[i], form);
        else if (strcmp(pairs[i].value, pairs[first].value) != 0)
            rx_throw(RX_CODE_INVALID_REQUEST, "the query gives `%s` two values", name);
    }
    if (repeats)
        rx_json_close(out, form == RX_FORM_OBJECT ? '}' : ']');
}

const rx_json *rx_query_as_json(const rx_json_reader *reader, const rx_pairs *query) {
    rx_text out = {.arena = reader->arena};
    rx_table seen = {0};
    rx_json_open(&out, '{');
    for (size_t i = 0; i < query->count; i++) {
        const char *name = query->items[i].name;
        if (!rx_table_get(&seen, name))
            put_parameter(reader, query, &out, i);
        rx_table_set(&seen, reader->arena, name, name);
    }
    rx_json_close(&out, '}');
    return rx_json_parse_as(rx_json_document_new(reader->arena, (rx_bytes){0}),
                            (rx_bytes){out.data, out.length}, reader->diagnostics);
}
