/* Names the cause of a syntax error. */
#include <ctype.h>
#include <string.h>
#include <unistr.h>

#include "formats/json/scan.h"

#define LONGEST_QUOTED_WORD 40

void rx_json_reject(const rx_json_scan *scan, const char *at, const char *hint, const char *format,
                    ...) {
    rx_diagnostics *diagnostics = scan->diagnostics;
    va_list arguments;
    va_start(arguments, format);
    const char *message = rx_vformat(diagnostics->arena, format, arguments);
    va_end(arguments);
    rx_diagnostic *error = rx_report(diagnostics, NULL, NULL, RX_CODE_INVALID_JSON, "%s", message);
    error->hint = hint;
    rx_json_place(scan->document, (size_t)(at - scan->document->text), diagnostics->arena,
                  &error->location);
    rx_abandon();
}

static bool starts_with(const rx_json_scan *scan, const char *at, const char *prefix) {
    return (size_t)(scan->limit - at) >= strlen(prefix) && memcmp(at, prefix, strlen(prefix)) == 0;
}

static void reject_foreign_punctuation(const rx_json_scan *scan, const char *at) {
    static const struct {
        const char *prefix, *message, *hint;
    } slips[] = {
        {"//", "JSON allows no comment", "remove it"},
        {"/*", "JSON allows no comment", "remove it"},
        {"```", "a Markdown code fence surrounds the JSON", "send only what is inside it"},
        {"#", "JSON allows no comment", "remove it"},
        {"'", "JSON allows no single quotes", "put strings and keys in double quotes"},
        {"\u201c", "JSON allows no curly quotes", "use the plain double quote `\"`"},
        {"\u201d", "JSON allows no curly quotes", "use the plain double quote `\"`"},
        {"\u2018", "JSON allows no curly quotes", "use the plain double quote `\"`"},
        {"\u00a0", "JSON allows no non-breaking space outside a string", "use a plain space"},
        {"\u200b", "JSON allows no zero-width space outside a string", "remove it"},
        {"\ufeff", "a byte-order mark stands in the middle of the JSON", "remove it"},
        {"\u2212", "JSON allows no typographic minus sign", "use the plain `-`"},
        {"\\\"", "a quote outside a string is escaped", "the shell may have kept a backslash"},
        {"(", "JSON has no parentheses", "write a tuple as an array, in `[` and `]`"},
        {"...", "`...` stands where data was left out", "send every element, as `tolist()` does"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(slips); i++)
        if (starts_with(scan, at, slips[i].prefix))
            rx_json_reject(scan, at, slips[i].hint, "%s", slips[i].message);
}

static void reject_foreign_word(const rx_json_scan *scan, const char *at, const char *word) {
    static const char *const spellings[][2] = {
        {"true", "write `true`"},         {"false", "write `false`"},
        {"none", "write `null`"},         {"null", "write `null`"},
        {"nil", "write `null`"},          {"undefined", "write `null`"},
        {"nan", "write `NaN`"},           {"inf", "write `Infinity`"},
        {"infinity", "write `Infinity`"}, {"-inf", "write `-Infinity`"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(spellings); i++)
        if (strcasecmp(word, spellings[i][0]) == 0)
            rx_json_reject(scan, at, spellings[i][1], "`%s` is not JSON", word);
}

static const char *number_hint(const char *word) {
    const char *digits = word + (*word == '-');
    if (*word == '+')
        return "leave out the `+`";
    if (*digits == '.' || word[strlen(word) - 1] == '.')
        return "a decimal point needs a digit on each side";
    if (digits[0] == '0' && isdigit((unsigned char)digits[1]))
        return "leave out the leading zero";
    return digits[0] == '0' && digits[1] == 'x' ? "write it in decimal" : NULL;
}

static const char *word_at(const rx_json_scan *scan, const char *at) {
    const char *end = at;
    while (end < scan->limit && end - at < LONGEST_QUOTED_WORD &&
           (isalnum((unsigned char)*end) || (*end && strchr("+-._", *end))))
        end++;
    return rx_string_copy(scan->diagnostics->arena, at, (size_t)(end - at));
}

void rx_json_syntax_error(const rx_json_scan *scan, const char *at, const char *expected) {
    if (at == scan->limit)
        rx_json_reject(scan, at, "a closing bracket is missing, or the body was cut short",
                       "the JSON ends early: expected %s", expected);
    reject_foreign_punctuation(scan, at);
    const char *word = word_at(scan, at);
    bool wants_comma = starts_with(scan, at, "\"") || *word || *at == '{' || *at == '[';
    if (strncmp(expected, "`,`", 3) == 0 && wants_comma)
        rx_json_reject(scan, at, "put `,` before this", "a comma is missing: expected %s",
                       expected);
    if (*word && strcmp(expected, "a value") == 0) {
        reject_foreign_word(scan, at, word);
        if (!isalpha((unsigned char)*word) && *word != '_')
            rx_json_reject(scan, at, number_hint(word), "`%s` is not a JSON number", word);
    }
    if (*word)
        rx_json_reject(scan, at,
                       *expected == 'a' ? "put it in double quotes; a shell may have removed them"
                                        : NULL,
                       "expected %s, found the unquoted `%s`", expected, word);
    int length = u8_mblen((const uint8_t *)at, (size_t)(scan->limit - at));
    if (length < 0 || (unsigned char)*at < ' ')
        rx_json_reject(scan, at, NULL, "expected %s, found the byte 0x%02x", expected,
                       (unsigned char)*at);
    rx_json_reject(scan, at, NULL, "expected %s, found `%.*s`", expected, length, at);
}
