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
        rx_unexpected(t, rx_format(t->out.arena, "`%s`", symbol));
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
        rx_unexpected(t, rx_format(t->out.arena, "`,` or `%s`", closer));
    return !rx_accept(t, closer);
}

static _Noreturn void reject(rx_translator *t, const char *message) {
    rx_diagnostic *error =
        rx_report(t->diagnostics, NULL, NULL, RX_CODE_INVALID_SYNTAX, "%s", message);
    rx_json_place(t->document, (size_t)(t->at - (const char *)t->document->original.data),
                  t->diagnostics->arena, &error->location);
    rx_abandon();
}

void rx_unexpected(rx_translator *t, const char *expected) {
    enum { LONGEST_QUOTED_WORD = 40 };
    size_t length = rx_peek_word(t).length;
    if (t->at == t->end)
        reject(t, rx_format(t->out.arena, "the program ends early: expected %s", expected));
    ucs4_t character;
    if (length == 0)
        length = (size_t)u8_mbtouc(&character, (const uint8_t *)t->at, (size_t)(t->end - t->at));
    reject(t, rx_format(t->out.arena, "expected %s, found `%.*s`", expected,
                        (int)(length < LONGEST_QUOTED_WORD ? length : LONGEST_QUOTED_WORD), t->at));
}

void rx_enter_nesting(rx_translator *t) {
    if (++t->depth > RX_MAX_NESTING)
        reject(t, rx_format(t->out.arena, "the program nests more than %d deep", RX_MAX_NESTING));
}

void rx_mark(rx_translator *t) {
    rx_peek(t);
    rx_json_put_raw(&t->out, "", 0);
    if (t->marks.count > RX_MAX_JSON_VALUES)
        reject(t,
               rx_format(t->out.arena, "the program has more than %d values", RX_MAX_JSON_VALUES));
    RX_PUSH(
        t->out.arena, &t->marks,
        (rx_json_mark){t->out.length, (size_t)(t->at - (const char *)t->document->original.data)});
}

void rx_insert(rx_translator *t, size_t offset, const char *json) {
    size_t length = strlen(json);
    rx_text_reserve(&t->out, length);
    memmove(t->out.data + offset + length, t->out.data + offset, t->out.length - offset);
    memcpy(t->out.data + offset, json, length);
    t->out.length += length;
    for (size_t i = t->marks.count; i > 0 && t->marks.items[i - 1].offset > offset; i--)
        t->marks.items[i - 1].offset += length;
}

/* ---- Names and data ---- */

/* Its escapes are JSON's, and are checked when that is parsed. */
void rx_translate_quoted(rx_translator *t) {
    rx_mark(t);
    const char *start = t->at;
    rx_json_open(&t->out, '"');
    for (t->at++; t->at < t->end && *t->at != *start && *t->at != '\n'; t->at++) {
        bool escape = *t->at == '\\' && t->at + 1 < t->end;
        if (*t->at == '"')
            rx_text_add(&t->out, "\\");
        rx_text_append(&t->out, t->at, 1 + (size_t)escape);
        t->at += escape;
    }
    if (t->at == t->end || *t->at != *start) {
        t->at = start;
        reject(t, "a quote is not closed on its line");
    }
    t->at++;
    rx_json_close(&t->out, '"');
}

void rx_translate_name(rx_translator *t) {
    if (rx_peek(t) == '`') {
        rx_translate_quoted(t);
        return;
    }
    rx_span word = rx_peek_word(t);
    if (word.length == 0)
        rx_unexpected(t, "a name");
    rx_mark(t);
    rx_json_put_chars(&t->out, word.start, word.length);
    t->at += word.length;
}

static bool translate_constant_word(rx_translator *t) {
    static const char *const words[][2] = {
        {"true", "true"}, {"false", "false"}, {"null", "null"},
        {"True", "true"}, {"False", "false"}, {"None", "null"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(words); i++) {
        if (rx_accept_word(t, words[i][0])) {
            rx_json_put_raw(&t->out, words[i][1], strlen(words[i][1]));
            return true;
        }
    }
    return false;
}

void rx_translate_item(rx_translator *t) {
    rx_mark(t);
    if (translate_constant_word(t))
        return;
    rx_span item = take_item(t);
    if (rx_json_number_end(item.start, item.start + item.length) == item.start + item.length)
        rx_json_put_raw(&t->out, item.start, item.length);
    else
        rx_json_put_chars(&t->out, item.start, item.length);
}

static void translate_collection(rx_translator *t, const char *closer) {
    bool object = *closer == '}';
    rx_json_open(&t->out, object ? '{' : '[');
    for (bool first = true; rx_has_item(t, closer, first); first = false) {
        rx_translate_data(t);
        if (object) {
            rx_expect(t, ":");
            rx_text_add(&t->out, ":");
            rx_translate_data(t);
        }
    }
    rx_json_close(&t->out, object ? '}' : ']');
}

void rx_translate_data(rx_translator *t) {
    rx_enter_nesting(t);
    rx_mark(t);
    double ignored;
    const char *start = t->at, *end = rx_json_number_end(start, t->end);
    end = end ? end : start + rx_json_non_finite(start, t->end, &ignored);
    if (end > start) {
        rx_json_put_raw(&t->out, start, (size_t)(end - start));
        t->at = end;
    } else if (rx_accept(t, "[") || rx_accept(t, "(") || rx_accept(t, "{")) {
        translate_collection(t, *start == '[' ? "]" : *start == '(' ? ")" : "}");
    } else if (rx_peek(t) == '"' || rx_peek(t) == '\'') {
        rx_translate_quoted(t);
    } else if (rx_peek_word(t).length == 0) {
        rx_unexpected(t, "a value");
    } else if (!translate_constant_word(t)) {
        rx_translate_name(t);
    }
    t->depth--;
}
