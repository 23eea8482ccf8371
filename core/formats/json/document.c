#include <cjson/cJSON.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "formats/decimal.h"
#include "formats/json/scan.h"
#include "formats/json/writer.h"
#include "syntax/build.h"

/* Up to this many keys are compared in pairs, and more go through a table. */
#define FEW_KEYS 12

static void delete_tree(void *root) {
    cJSON_Delete(root);
}

/* Links `value` to what it holds, which follows it in the scan's order. Returns the value after all
 * of that. */
static rx_json *link_values(rx_json *value, const cJSON *node) {
    rx_json *item = value + 1;
    value->key = node->string;
    if (node->child)
        value->first = item;
    else
        value->string = node->valuestring;
    uint32_t index = 0;
    for (const cJSON *child = node->child; child; child = child->next) {
        rx_json *after = link_values(item, child);
        item->parent = value;
        item->index = index++;
        item->next = child->next ? after : NULL;
        item = after;
    }
    return item;
}

static const rx_json *find_repeated_key(const rx_json *object) {
    rx_table seen = {0};
    RX_JSON_EACH (member, object) {
        const rx_json *first = object->count <= FEW_KEYS ? rx_json_get(object, member->key)
                                                         : rx_table_get(&seen, member->key);
        if (first && first != member)
            return member;
        if (!first)
            rx_table_set(&seen, object->document->arena, member->key, member);
    }
    return NULL;
}

void rx_json_reject_repeated_keys(const rx_json *value, rx_diagnostics *diagnostics) {
    const rx_json *repeated = value->kind == RX_JSON_OBJECT ? find_repeated_key(value) : NULL;
    if (!repeated)
        return;
    rx_json_reader reader = {.diagnostics = diagnostics};
    rx_diagnostic *error = rx_json_complain(&reader, repeated, RX_CODE_INVALID_JSON,
                                            "duplicate key `%s` in one object", repeated->key);
    rx_json_point_at_key(&reader, repeated, error);
    rx_abandon();
}

static rx_json *parse(rx_json_scan *scan) {
    rx_arena *arena = scan->document->arena;
    scan->skeleton.arena = arena;
    rx_json_scan_all(scan);
    /* The scan has passed, so only memory can be lacking. */
    cJSON *root = cJSON_ParseWithLength(scan->skeleton.data, scan->skeleton.length);
    if (!root)
        rx_throw_out_of_memory(scan->values.count * sizeof *root);
    rx_arena_defer(arena, delete_tree, root);
    arena->bytes += scan->values.count * sizeof *root + scan->skeleton.length;
    link_values(scan->values.items, root);
    for (size_t i = 0; i < scan->values.count; i++)
        rx_json_reject_repeated_keys(&scan->values.items[i], scan->diagnostics);
    return scan->values.items;
}

rx_json_document *rx_json_document_new(rx_arena *arena, rx_bytes original) {
    rx_json_document *document = RX_NEW(arena, rx_json_document);
    document->source.locate = rx_json_locate;
    document->arena = arena;
    document->original = original;
    return document;
}

const rx_json *rx_json_parse_as(rx_json_document *document, rx_bytes text,
                                rx_diagnostics *diagnostics) {
    document->text = text.size ? text.data : "";
    return parse(&(rx_json_scan){.document = document,
                                 .diagnostics = diagnostics,
                                 .at = document->text,
                                 .limit = document->text + text.size,
                                 .bulk_from = document->text});
}

const rx_json *rx_json_parse(rx_arena *arena, rx_bytes text, rx_diagnostics *diagnostics) {
    return rx_json_parse_as(rx_json_document_new(arena, text), text, diagnostics);
}

/* Gives values to the items of an array that was passed over, but is no tensor after all. */
static const rx_json *expand(const rx_json *array) {
    const char *text = array->document->text;
    rx_json *copy = parse(&(rx_json_scan){.document = array->document,
                                          .at = text + array->start,
                                          .limit = text + array->end,
                                          .bulk_from = text + array->end});
    copy->parent = array->parent;
    copy->next = array->next;
    copy->index = array->index;
    copy->key = array->key;
    return copy;
}

const rx_json *rx_json_first(const rx_json *container) {
    if (!container || container->count == 0)
        return NULL;
    return (container->bulk ? expand(container) : container)->first;
}

const rx_json *rx_json_get(const rx_json *object, const char *key) {
    if (!rx_json_is(object, RX_JSON_OBJECT))
        return NULL;
    RX_JSON_EACH (member, object)
        if (member->key[0] == key[0] && strcmp(member->key, key) == 0)
            return member;
    return NULL;
}

const rx_json *rx_json_given(const rx_json *object, const char *key) {
    const rx_json *member = rx_json_get(object, key);
    return rx_json_is(member, RX_JSON_NULL) ? NULL : member;
}

static rx_bytes bytes_of(const char *string) {
    return (rx_bytes){string, strlen(string)};
}

rx_bytes rx_json_text(const rx_json *value) {
    if (value->form == RX_JSON_PARSED)
        return (rx_bytes){value->document->text + value->start, value->end - value->start};
    if (value->kind >= RX_JSON_ARRAY)
        return bytes_of("");
    if (value->form == RX_JSON_BUILT && value->kind != RX_JSON_STRING)
        return bytes_of(value->string);
    rx_text text = {.arena = value->document->arena};
    rx_json_put_tree(&text, value);
    return bytes_of(rx_text_string(&text));
}

rx_bytes rx_json_string_bytes(const rx_json *string) {
    if (!string->bulk)
        return bytes_of(rx_json_string(string));
    return (rx_bytes){string->document->text + string->start + 1, string->end - string->start - 2};
}

const char *rx_json_string(const rx_json *value) {
    if (!rx_json_is(value, RX_JSON_STRING))
        return NULL;
    if (value->form == RX_JSON_INFIX)
        return rx_syntax_string(value->document->arena, value->infix, SIZE_MAX);
    if (!value->bulk)
        return value->string;
    rx_bytes content = rx_json_string_bytes(value);
    return rx_string_copy(value->document->arena, content.data, content.size);
}

bool rx_json_to_int(const rx_json *value, int64_t *out_value) {
    if (!rx_json_is(value, RX_JSON_NUMBER))
        return false;
    if (value->form == RX_JSON_INTEGER) {
        *out_value = value->integer;
        return true;
    }
    rx_bytes text = rx_json_text(value);
    const char *start = text.data, *end = start + text.size;
    if (!rx_json_number_end(start, end))
        return false;
    rx_decimal decimal = rx_decimal_read(start, end);
    uint64_t magnitude;
    if (rx_decimal_magnitude(&decimal, &magnitude) != RX_WHOLE ||
        magnitude > (uint64_t)INT64_MAX + decimal.negative)
        return false;
    *out_value = (int64_t)(decimal.negative ? -magnitude : magnitude);
    return true;
}

bool rx_json_to_double(const rx_json *value, double *out_value) {
    if (!value || value->form == RX_JSON_INFIX)
        return false;
    if (value->form == RX_JSON_INTEGER) {
        *out_value = (double)value->integer;
        return true;
    }
    bool is_string = value->kind == RX_JSON_STRING;
    if (!is_string && value->kind != RX_JSON_NUMBER)
        return false;
    rx_bytes text =
        is_string && value->form == RX_JSON_BUILT ? bytes_of(value->string) : rx_json_text(value);
    const char *start = text.data, *end = start + text.size;
    if (text.size && rx_json_non_finite(start, end, out_value) == text.size)
        return value->form == RX_JSON_PARSED || *start != '"';
    if (is_string)
        return false;
    rx_decimal decimal = rx_decimal_read(start, end);
    *out_value = rx_decimal_to_float(&decimal, RX_FLOAT64);
    return isfinite(*out_value);
}
