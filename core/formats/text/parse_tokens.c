#include <string.h>
#include <unistr.h>

#include "formats/json/scan.h"
#include "formats/text/translator.h"

char rx_peek(rx_translator *t) {
    while ((t->at = rx_json_skip_blanks(t->at, t->end)) < t->end && *t->at == '#')
        while (t->at < t->end && *t->at != '\n' && *t->at != '\r')
            t->at++;
    return (char)(t->at < t->end ? *t->at : '\0');
}

bool rx_accept(rx_translator *t, const char *symbol) {
    size_t length = strlen(symbol);
    if (rx_peek(t) != *symbol || (size_t)(t->end - t->at) < length ||
        memcmp(t->at, symbol, length) != 0)
        return false;
    t->at += length;
    return true;
}

void rx_expect(rx_translator *t, const char *symbol) {
    if (!rx_accept(t, symbol))
        rx_unexpected(t, rx_format(t->diagnostics->arena, "`%s`", symbol));
}

rx_span rx_peek_word(rx_translator *t) {
    size_t length = rx_starts_word(rx_peek(t));
    while (length && t->at + length < t->end && rx_continues_word(t->at[length]))
        length++;
    return (rx_span){t->at, length};
}

bool rx_accept_word(rx_translator *t, const char *word) {
    return rx_peek(t) == *word && rx_peek_word(t).length == strlen(word) && rx_accept(t, word);
}

/* Up to the next comma or closing bracket that is not in parentheses. */
static rx_span take_item(rx_translator *t) {
    rx_peek(t);
    rx_span item = {t->at};
    for (int depth = 0; t->at < t->end && !strchr(depth > 0 ? "]}" : ",)]}", *t->at); t->at++) {
        depth += (*t->at == '(') - (*t->at == ')');
        if ((unsigned char)*t->at > ' ')
            item.length = (size_t)(t->at + 1 - item.start);
    }
    if (item.length == 0)
        rx_unexpected(t, "a number or a dimension");
    return item;
}

bool rx_has_item(rx_translator *t, const char *closer, bool first) {
    if (!first && rx_peek(t) != *closer && !rx_accept(t, ","))
        rx_unexpected(t, rx_format(t->diagnostics->arena, "`,` or `%s`", closer));
    return !rx_accept(t, closer);
}

static size_t offset_of(const rx_translator *t) {
    return (size_t)(t->at - t->tree->document.text);
}

static _Noreturn void reject(rx_translator *t, const char *message) {
    rx_diagnostic *error =
        rx_report(t->diagnostics, NULL, NULL, RX_CODE_INVALID_SYNTAX, "%s", message);
    rx_json_place(&t->tree->document, offset_of(t), t->diagnostics->arena, &error->location);
    rx_abandon();
}

void rx_unexpected(rx_translator *t, const char *expected) {
    enum { LONGEST_QUOTED_WORD = 40 };
    size_t length = rx_peek_word(t).length;
    if (t->at == t->end)
        reject(t,
               rx_format(t->diagnostics->arena, "the program ends early: expected %s", expected));
    ucs4_t character;
    if (length == 0)
        length = (size_t)u8_mbtouc(&character, (const uint8_t *)t->at, (size_t)(t->end - t->at));
    reject(t, rx_format(t->diagnostics->arena, "expected %s, found `%.*s`", expected,
                        (int)(length < LONGEST_QUOTED_WORD ? length : LONGEST_QUOTED_WORD), t->at));
}

void rx_enter_nesting(rx_translator *t) {
    if (++t->depth > RX_MAX_NESTING)
        reject(t, rx_format(t->diagnostics->arena, "the program nests more than %d deep",
                            RX_MAX_NESTING));
}

void rx_mark(rx_translator *t) {
    rx_peek(t);
    if (t->tree->count >= RX_MAX_JSON_VALUES)
        reject(t, rx_format(t->diagnostics->arena, "the program has more than %d values",
                            RX_MAX_JSON_VALUES));
    t->tree->place = offset_of(t);
}

/* ---- Names and data ---- */

static const char *copy_of(rx_translator *t, const char *start, size_t length) {
    return rx_string_copy(t->tree->document.arena, start, length);
}

rx_json *rx_parse_quoted(rx_translator *t) {
    rx_mark(t);
    const char *close = t->at + 1;
    while (close < t->end && *close != *t->at && *close != '\n')
        close += *close == '\\' && close + 1 < t->end ? 2 : 1;
    if (close == t->end || *close != *t->at)
        reject(t, "a quote is not closed on its line");
    const char *string =
        rx_json_unquote(&(rx_json_scan){&t->tree->document, t->diagnostics, t->at, close});
    t->at = close + 1;
    return rx_tree_string(t->tree, string);
}

rx_json *rx_parse_name(rx_translator *t) {
    if (rx_peek(t) == '`')
        return rx_parse_quoted(t);
    rx_span word = rx_peek_word(t);
    if (word.length == 0)
        rx_unexpected(t, "a name");
    rx_mark(t);
    t->at += word.length;
    return rx_tree_string(t->tree, copy_of(t, word.start, word.length));
}

/* NULL unless one is next. */
static rx_json *parse_constant_word(rx_translator *t) {
    if (rx_accept_word(t, "true") || rx_accept_word(t, "True"))
        return rx_tree_bool(t->tree, true);
    if (rx_accept_word(t, "false") || rx_accept_word(t, "False"))
        return rx_tree_bool(t->tree, false);
    return rx_accept_word(t, "null") || rx_accept_word(t, "None") ? rx_tree_null(t->tree) : NULL;
}

rx_json *rx_parse_item(rx_translator *t) {
    rx_mark(t);
    rx_json *constant = parse_constant_word(t);
    if (constant)
        return constant;
    rx_span item = take_item(t);
    if (rx_json_number_end(item.start, item.start + item.length) == item.start + item.length)
        return rx_tree_number(t->tree, (rx_bytes){item.start, item.length});
    return rx_tree_string(t->tree, copy_of(t, item.start, item.length));
}

rx_json *rx_parse_bulk(rx_translator *t) {
    if (rx_peek(t) != '[')
        return NULL;
    /* The scan counts up to its own limit of depth. */
    rx_json_scan scan = {.at = t->at,
                         .limit = t->end,
                         .bulk_from = t->bulk_from,
                         .depth = RX_MAX_JSON_DEPTH - (RX_MAX_NESTING - t->depth)};
    size_t count;
    bool is_bulk = rx_json_skip_bulk_array(&scan, &count);
    t->bulk_from = scan.bulk_from;
    /* Quotes would make a string of what is a number to JSON. */
    if (!is_bulk || memchr(t->at, '"', (size_t)(scan.at - t->at)))
        return NULL;
    rx_mark(t);
    t->at = scan.at;
    return rx_tree_bulk(t->tree, offset_of(t), count);
}

static rx_json *parse_array(rx_translator *t, const char *closer) {
    rx_json *array = rx_tree_array(t->tree);
    for (bool first = true; rx_has_item(t, closer, first); first = false)
        rx_tree_add(array, rx_parse_data(t));
    return array;
}

static rx_json *parse_object(rx_translator *t) {
    rx_json *object = rx_tree_object(t->tree);
    for (bool first = true; rx_has_item(t, "}", first); first = false) {
        const char *start = t->at;
        const rx_json *key = rx_parse_data(t);
        rx_expect(t, ":");
        if (key->kind != RX_JSON_STRING) {
            t->at = start;
            rx_unexpected(t, "a key");
        }
        rx_tree_set_named(object, key, rx_parse_data(t));
    }
    return object;
}

static rx_json *parse_value(rx_translator *t) {
    if (rx_peek(t) == '"' || rx_peek(t) == '\'')
        return rx_parse_quoted(t);
    double ignored;
    const char *start = t->at, *end = rx_json_number_end(start, t->end);
    t->at = end ? end : start + rx_json_non_finite(start, t->end, &ignored);
    if (t->at > start)
        return rx_tree_number(t->tree, (rx_bytes){start, (size_t)(t->at - start)});
    rx_json *value = rx_starts_word(rx_peek(t)) ? parse_constant_word(t) : rx_parse_bulk(t);
    if (value)
        return value;
    if (rx_accept(t, "[") || rx_accept(t, "("))
        return parse_array(t, *start == '[' ? "]" : ")");
    if (rx_accept(t, "{"))
        return parse_object(t);
    if (!rx_starts_word(rx_peek(t)))
        rx_unexpected(t, "a value");
    return rx_parse_name(t);
}

rx_json *rx_parse_data(rx_translator *t) {
    rx_enter_nesting(t);
    rx_mark(t);
    rx_json *value = parse_value(t);
    t->depth--;
    return value;
}
