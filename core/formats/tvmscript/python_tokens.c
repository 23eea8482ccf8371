#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "formats/tvmscript/python.h"
#include "relax/limits.h"

/* A message quotes at most this much of what was found. */
#define LONGEST_QUOTE 24

static rx_arena *arena_of(const rx_py_parser *p) {
    return p->tree->document.arena;
}

static size_t place_of(const rx_py_parser *p) {
    return p->within ? p->within->place : (size_t)(p->at - p->tree->document.text);
}

static bool is_break(char c) {
    return c == '\n' || c == '\r';
}

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static bool has_next(const rx_py_parser *p, const char *text) {
    size_t length = strlen(text);
    return (size_t)(p->end - p->at) >= length && memcmp(p->at, text, length) == 0;
}

/* Code that was copied from a web page has non-breaking spaces for plain ones. */
size_t rx_py_space_length(const char *at, const char *end) {
    if (end - at >= 2 && memcmp(at, "\u00a0", 2) == 0)
        return 2;
    return at < end && *at == ' ';
}

static bool continues_word(const rx_py_parser *p, const char *at) {
    return at < p->end && is_in_word(*at) && !rx_py_space_length(at, p->end);
}

/* ---- Errors ---- */

rx_diagnostic *rx_py_complain(rx_py_parser *p, size_t place, rx_code code, const char *message) {
    rx_diagnostic *error = rx_report(p->diagnostics, NULL, NULL, code, "%s", message);
    rx_json_place(&p->tree->document, place, p->diagnostics->arena, &error->location);
    return error;
}

void rx_py_reject(rx_py_parser *p, rx_code code, const char *message) {
    rx_py_complain(p, place_of(p), code, message);
    rx_abandon();
}

void rx_py_expected(rx_py_parser *p, const char *wanted) {
    const char *found = "the end of the line";
    if (!rx_py_at_line_end(p)) {
        int length = 1;
        while (length < LONGEST_QUOTE && p->at + length < p->end && is_in_word(*p->at) &&
               is_in_word(p->at[length]))
            length++;
        found = *p->at ? rx_format(arena_of(p), "`%.*s`", length, p->at) : "a zero byte";
    } else if (p->at == p->end) {
        found = p->within ? "the end of the string" : "the end of the script";
    }
    rx_py_reject(p, RX_CODE_INVALID_SYNTAX,
                 rx_format(arena_of(p), "%s is expected, not %s", wanted, found));
}

/* ---- Marks and words ---- */

void rx_py_skip_blanks(rx_py_parser *p) {
    while (p->at < p->end) {
        char c = *p->at;
        if (c == '\t' || c == '\f' || (p->brackets && is_break(c))) {
            p->at++;
        } else if (rx_py_space_length(p->at, p->end)) {
            p->at += rx_py_space_length(p->at, p->end);
        } else if (c == '#') {
            while (p->at < p->end && !is_break(*p->at))
                p->at++;
        } else if (c == '\\' && p->at + 1 < p->end && is_break(p->at[1])) {
            p->at += has_next(p, "\\\r\n") ? 3 : 2;
        } else {
            return;
        }
    }
}

bool rx_py_at_line_end(rx_py_parser *p) {
    rx_py_skip_blanks(p);
    return p->at == p->end || is_break(*p->at);
}

bool rx_py_sees(rx_py_parser *p, const char *token) {
    rx_py_skip_blanks(p);
    if (p->at == p->end || *p->at != *token || !has_next(p, token))
        return false;
    const char *after = p->at + strlen(token);
    if (after == p->end)
        return true;
    if (is_in_word(*token))
        return !continues_word(p, after);
    /* `=` does not start `==`, nor `+` start `+=`. */
    return *after != '=' || !strchr("=<>+-*/%&|^", after[-1]);
}

bool rx_py_accept(rx_py_parser *p, const char *token) {
    bool is_there = rx_py_sees(p, token);
    p->at += is_there ? strlen(token) : 0;
    return is_there;
}

void rx_py_expect(rx_py_parser *p, const char *token) {
    if (!rx_py_accept(p, token))
        rx_py_expected(p, rx_format(arena_of(p), "`%s`", token));
}

const char *rx_py_word(rx_py_parser *p) {
    rx_py_skip_blanks(p);
    const char *start = p->at;
    if (start == p->end || isdigit((unsigned char)*start))
        return NULL;
    while (continues_word(p, p->at))
        p->at++;
    return p->at == start ? NULL : rx_string_copy(arena_of(p), start, (size_t)(p->at - start));
}

const char *rx_py_expect_word(rx_py_parser *p) {
    const char *word = rx_py_word(p);
    if (!word)
        rx_py_expected(p, "a name");
    return word;
}

/* ---- Numbers ---- */

static bool sees_digit(const rx_py_parser *p, size_t ahead) {
    return (size_t)(p->end - p->at) > ahead && isdigit((unsigned char)p->at[ahead]);
}

/* JSON wants a digit where Python does without. */
static void take_digits(rx_py_parser *p, rx_text *out) {
    if (!sees_digit(p, 0))
        rx_text_add(out, "0");
    for (; sees_digit(p, 0) || (has_next(p, "_") && sees_digit(p, 1)); p->at++)
        if (*p->at != '_')
            rx_text_append(out, p->at, 1);
}

static const char *hexadecimal(rx_py_parser *p) {
    const char *start = p->at;
    for (p->at += strlen("0x"); p->at < p->end && isxdigit((unsigned char)*p->at);)
        p->at++;
    char *end;
    errno = 0;
    unsigned long long value =
        strtoull(rx_string_copy(arena_of(p), start, (size_t)(p->at - start)), &end, 16);
    if (errno || *end)
        rx_py_reject(p, RX_CODE_INVALID_SYNTAX, "this is no hexadecimal number of 64 bits");
    return rx_format(arena_of(p), "%llu", value);
}

const char *rx_py_number(rx_py_parser *p) {
    rx_py_skip_blanks(p);
    if (!sees_digit(p, has_next(p, ".")))
        return NULL;
    if (has_next(p, "0x") || has_next(p, "0X"))
        return hexadecimal(p);
    while (has_next(p, "0") && sees_digit(p, 1))
        p->at++;
    rx_text text = {.arena = arena_of(p)};
    take_digits(p, &text);
    if (has_next(p, ".")) {
        rx_text_append(&text, p->at++, 1);
        take_digits(p, &text);
    }
    if (has_next(p, "e") || has_next(p, "E")) {
        rx_text_append(&text, p->at++, 1);
        if (has_next(p, "-") || has_next(p, "+"))
            rx_text_append(&text, p->at++, 1);
        if (!sees_digit(p, 0))
            rx_py_expected(p, "an exponent");
        take_digits(p, &text);
    }
    return rx_text_string(&text);
}

/* ---- Strings ---- */

static void take_code_point(rx_py_parser *p, rx_text *out, int digits) {
    unsigned long code = 0;
    for (; digits > 0; digits--, p->at++) {
        if (p->at == p->end || !isxdigit((unsigned char)*p->at))
            rx_py_expected(p, "a hexadecimal digit");
        code = code * 16 + strtoul((char[]){*p->at, '\0'}, NULL, 16);
    }
    if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
        rx_py_reject(p, RX_CODE_INVALID_SYNTAX, "a string cannot hold this character");
    static const unsigned char first_bytes[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    rx_text_append(out, &(char){(char)(first_bytes[more] | code >> 6 * more)}, 1);
    while (more-- > 0)
        rx_text_append(out, &(char){(char)(0x80 | (code >> 6 * more & 0x3f))}, 1);
}

/* After a backslash. One that starts no escape stays, as in Python. */
static void take_escape(rx_py_parser *p, rx_text *out) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    char c = *p->at;
    const char *letter = c ? strchr(letters, c) : NULL;
    if (letter) {
        rx_text_append(out, &meanings[letter - letters], 1);
        p->at++;
    } else if (c == 'x' || c == 'u' || c == 'U') {
        p->at++;
        take_code_point(p, out, c == 'U' ? 8 : 2 << (c == 'u'));
    } else if (is_break(c)) {
        p->at += has_next(p, "\r\n") ? 2 : 1;
    } else {
        rx_text_add(out, "\\");
    }
}

static void take_string(rx_py_parser *p, rx_text *out, bool is_raw) {
    const char *start = p->at;
    char quotes[] = {*start, *start, *start, '\0'};
    if (!has_next(p, quotes))
        quotes[1] = '\0';
    for (p->at += strlen(quotes); !has_next(p, quotes);) {
        if (p->at == p->end || !*p->at || (!quotes[1] && is_break(*p->at))) {
            p->at = start;
            rx_py_reject(p, RX_CODE_INVALID_SYNTAX, "this string is not closed");
        }
        bool escapes = *p->at == '\\' && p->at + 1 < p->end;
        size_t length = escapes && is_raw ? 2 : 1;
        p->at += length;
        if (escapes && !is_raw)
            take_escape(p, out);
        else
            rx_text_append(out, p->at - length, length);
    }
    p->at += strlen(quotes);
}

/* Strings that follow each other are one. */
const char *rx_py_string(rx_py_parser *p) {
    rx_text text = {.arena = arena_of(p)};
    for (bool is_first = true;; is_first = false) {
        rx_py_skip_blanks(p);
        bool is_raw = has_next(p, "r\"") || has_next(p, "r'");
        if (!is_raw && !has_next(p, "\"") && !has_next(p, "'"))
            return is_first ? NULL : rx_text_string(&text);
        p->at += is_raw;
        take_string(p, &text, is_raw);
    }
}

/* ---- Limits ---- */

rx_py *rx_py_node(rx_py_parser *p, rx_py_kind kind) {
    rx_py_skip_blanks(p);
    if (++p->node_count > RX_MAX_JSON_VALUES)
        rx_py_reject(
            p, RX_CODE_LIMIT_EXCEEDED,
            rx_format(arena_of(p), "the script has more than %d expressions", RX_MAX_JSON_VALUES));
    rx_py *node = RX_NEW(arena_of(p), rx_py);
    *node = (rx_py){kind, place_of(p), ""};
    return node;
}

void rx_py_descend(rx_py_parser *p) {
    if (++p->depth > RX_MAX_JSON_DEPTH)
        rx_py_reject(p, RX_CODE_LIMIT_EXCEEDED,
                     rx_format(arena_of(p), "the script nests past the limit of %d levels",
                               RX_MAX_JSON_DEPTH));
}
