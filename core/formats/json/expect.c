/* Checks of a value's form, and the diagnostics for those that fail. */
#include <string.h>

#include "base/text.h"
#include "formats/json/json.h"

#define LONGEST_QUOTED_VALUE 48

static rx_diagnostic *complain(const rx_json_reader *reader, const rx_json *value, rx_code code,
                               const char *message) {
    rx_origin origin = reader->within ? *reader->within : (rx_origin){0};
    origin.source = &value->document->source;
    origin.item = value;
    return rx_report(reader->diagnostics, &origin, NULL, code, "%s", message);
}

rx_diagnostic *rx_json_complain(const rx_json_reader *reader, const rx_json *value, rx_code code,
                                const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = rx_vformat(reader->diagnostics->arena, format, arguments);
    va_end(arguments);
    return complain(reader, value, code, message);
}

void rx_json_fail(const rx_json_reader *reader, const rx_json *value, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = rx_vformat(reader->diagnostics->arena, format, arguments);
    va_end(arguments);
    complain(reader, value, reader->code, message);
    rx_abandon();
}

static size_t start_of_key(const rx_json *member) {
    if (member->form != RX_JSON_PARSED)
        return member->key_start;
    /* Bulk data in a tree that was built has no key in quotes before it. */
    if (member->parent->form != RX_JSON_PARSED)
        return member->start;
    const char *text = member->document->text;
    size_t at = member->start - 1;
    while (text[at] != '"')
        at--;
    do
        at--;
    while (text[at] != '"' || text[at - 1] == '\\');
    return at;
}

void rx_json_point_at_key(const rx_json_reader *reader, const rx_json *member,
                          rx_diagnostic *diagnostic) {
    rx_json_place(member->document, start_of_key(member), reader->diagnostics->arena,
                  &diagnostic->location);
}

static const char *kind_name(rx_json_kind kind) {
    static const char *const names[] = {"null",     "true or false", "a number",
                                        "a string", "an array",      "an object"};
    return names[kind];
}

const char *rx_json_describe(rx_arena *arena, const rx_json *value) {
    rx_bytes text = rx_json_text(value);
    if (value->kind >= RX_JSON_ARRAY || text.size > LONGEST_QUOTED_VALUE)
        return kind_name(value->kind);
    return rx_format(arena, "%s%.*s", value->kind == RX_JSON_STRING ? "the string " : "",
                     (int)text.size, (const char *)text.data);
}

static const char *role_of(rx_arena *arena, const rx_json *value) {
    if (value->key)
        return rx_format(arena, "`%s`", value->key);
    if (value->parent)
        return rx_format(arena, "item %u of %s", value->index, role_of(arena, value->parent));
    return "the JSON";
}

void rx_json_expected(const rx_json_reader *reader, const rx_json *value, const char *wanted) {
    rx_arena *arena = reader->diagnostics->arena;
    rx_json_fail(reader, value, "%s must be %s, not %s", role_of(arena, value), wanted,
                 rx_json_describe(arena, value));
}

const rx_json *rx_json_expect(const rx_json_reader *reader, const rx_json *value,
                              rx_json_kind kind) {
    if (value->kind != kind)
        rx_json_expected(reader, value, kind_name(kind));
    return value;
}

const char *rx_json_expect_string(const rx_json_reader *reader, const rx_json *value) {
    return rx_json_string(rx_json_expect(reader, value, RX_JSON_STRING));
}

int64_t rx_json_expect_int(const rx_json_reader *reader, const rx_json *value) {
    int64_t integer;
    if (!rx_json_to_int(value, &integer))
        rx_json_expected(reader, value,
                         value->kind == RX_JSON_NUMBER ? "an integer of 64 bits" : "an integer");
    return integer;
}

bool rx_json_expect_bool(const rx_json_reader *reader, const rx_json *value) {
    return rx_json_is_true(rx_json_expect(reader, value, RX_JSON_BOOL));
}

const rx_json *rx_json_require(const rx_json_reader *reader, const rx_json *object, const char *key,
                               const char *what) {
    const rx_json *member = rx_json_get(object, key);
    if (!member)
        rx_json_fail(reader, object, "%s needs the key `%s`", what, key);
    return member;
}

static void report_unknown_key(const rx_json_reader *reader, const rx_json *member,
                               const char *const *keys, const char *what) {
    rx_code code = reader->code == RX_CODE_INVALID_REQUEST ? reader->code : RX_CODE_UNKNOWN_KEY;
    rx_diagnostic *error =
        rx_json_complain(reader, member, code, "unknown key `%s` in %s", member->key, what);
    rx_json_point_at_key(reader, member, error);
    rx_suggestion nearest = {.wanted = member->key};
    rx_text known = {.arena = reader->diagnostics->arena};
    for (size_t i = 0; keys[i]; i++) {
        if (!rx_json_get(member->parent, keys[i]))
            rx_suggest(&nearest, keys[i]);
        rx_text_printf(&known, "%s`%s`", i ? ", " : "", keys[i]);
    }
    if (!rx_hint_nearest(reader->diagnostics, error, &nearest))
        rx_hint(reader->diagnostics, error, "its keys are %s", rx_text_string(&known));
}

bool rx_is_one_of(const char *key, const char *const *keys) {
    while (*keys && (**keys != *key || strcmp(*keys, key) != 0))
        keys++;
    return *keys != NULL;
}

/* More than this many unknown keys mean that the object is something else altogether. */
#define MOST_UNKNOWN_KEYS 16

bool rx_json_check_keys(const rx_json_reader *reader, const rx_json *object,
                        const char *const *keys, const char *what) {
    size_t unknown = 0;
    RX_JSON_EACH (member, object)
        if (!rx_is_one_of(member->key, keys) && unknown++ < MOST_UNKNOWN_KEYS)
            report_unknown_key(reader, member, keys, what);
    return unknown == 0;
}

void rx_json_expect_object(const rx_json_reader *reader, const rx_json *object,
                           const char *const *keys, const char *what) {
    if (object->kind != RX_JSON_OBJECT)
        rx_json_expected(reader, object,
                         rx_format(reader->diagnostics->arena, "%s, an object", what));
    if (!rx_json_check_keys(reader, object, keys, what))
        rx_abandon();
}
