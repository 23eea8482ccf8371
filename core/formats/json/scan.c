#include "formats/json/scan.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistr.h>

#include "relax/limits.h"

/* Strings and arrays of numbers that take more bytes than this bypass cJSON. */
#define BULK_BYTES 256

static char peek(const rx_json_scan *scan) {
    return (char)(scan->at < scan->limit ? *scan->at : '\0');
}

static void skip_blanks(rx_json_scan *scan) {
    scan->at = rx_json_skip_blanks(scan->at, scan->limit);
}

static size_t word_length(const char *at, const char *limit, const char *word) {
    size_t length = strlen(word);
    return (size_t)(limit - at) >= length && memcmp(at, word, length) == 0 ? length : 0;
}

size_t rx_json_non_finite(const char *text, const char *limit, double *out_value) {
    bool quoted = text < limit && *text == '"';
    const char *at = text + quoted;
    size_t length;
    if ((length = word_length(at, limit, "NaN")))
        *out_value = NAN;
    else if ((length = word_length(at, limit, "Infinity")))
        *out_value = INFINITY;
    else if ((length = word_length(at, limit, "-Infinity")))
        *out_value = -INFINITY;
    if (!length || !quoted)
        return length;
    return word_length(at + length, limit, "\"") ? length + 2 : 0;
}

/* ---- Numbers ---- */

/* NULL if there is no digit. Eight bytes are tested at once. */
static inline const char *digits_end(const char *at, const char *limit) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    const char *start = at;
    for (; limit - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= '0' * ones;
        uint64_t others = (word | (word + 6 * ones)) & 0xf0 * ones;
        if (others) {
            at += __builtin_ctzll(others) / 8;
            return at > start ? at : NULL;
        }
    }
    while (at < limit && *at >= '0' && *at <= '9')
        at++;
    return at > start ? at : NULL;
}

const char *rx_json_number_end(const char *at, const char *limit) {
    const char *whole = at + (at < limit && *at == '-');
    /* Most elements of tensors have one digit before the point. */
    bool is_small = limit - whole > 1 && whole[1] == '.' && *whole >= '0' && *whole <= '9';
    at = is_small ? whole + 1 : digits_end(whole, limit);
    if (!at || (at - whole > 1 && *whole == '0'))
        return NULL;
    if (at < limit && *at == '.')
        at = digits_end(at + 1, limit);
    if (at && at < limit && (*at == 'e' || *at == 'E')) {
        at++;
        at = digits_end(at + (at < limit && (*at == '+' || *at == '-')), limit);
    }
    return at;
}

/* The end of anything that can be an element of a tensor, or NULL. */
static const char *element_end(const char *at, const char *limit) {
    const char *end = rx_json_number_end(at, limit);
    if (end)
        return end;
    double ignored;
    size_t length = word_length(at, limit, "true") + word_length(at, limit, "false") +
                    word_length(at, limit, "null") + rx_json_non_finite(at, limit, &ignored);
    return length ? at + length : NULL;
}

/* Passes over an array that holds only elements and such arrays. Where it holds anything else, or
 * has a syntax error, returns false with `cursor` at that place. */
static bool skip_elements(const char **cursor, const char *limit, int depth, size_t *out_count) {
    const char *at = rx_json_skip_blanks(*cursor + 1, limit);
    size_t count = 0, ignored;
    bool sound = depth < RX_MAX_JSON_DEPTH, more = at < limit && *at != ']';
    while (sound && more) {
        if (at < limit && *at == '[') {
            sound = skip_elements(&at, limit, depth + 1, &ignored);
        } else {
            const char *end = element_end(at, limit);
            sound = end != NULL;
            at = end ? end : at;
        }
        count++;
        at = rx_json_skip_blanks(at, limit);
        more = at < limit && *at == ',';
        at = rx_json_skip_blanks(at + more, limit);
    }
    sound = sound && at < limit && *at == ']';
    *cursor = at + sound;
    *out_count = count;
    return sound;
}

/* ---- Strings ---- */

static bool is_plain(char byte) {
    return (signed char)byte >= ' ' && byte != '"' && byte != '\\';
}

/* Passes over printable ASCII other than a quote or a backslash. */
static const char *plain_end(const char *at, const char *limit) {
    typedef signed char block __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t halves __attribute__((vector_size(16)));
    for (const char *short_end = limit - at > 32 ? at + 32 : limit; at < short_end; at++)
        if (!is_plain(*at))
            return at;
    for (; limit - at >= 64; at += 64) {
        block special = {0};
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            block bytes = ((const block *)at)[i];
            special |= (bytes < ' ') | (bytes == '"') | (bytes == '\\');
        }
        if (((halves)special)[0] | ((halves)special)[1])
            break;
    }
    while (at < limit && is_plain(*at))
        at++;
    return at;
}

/* The code unit of the escape \uXXXX at `at`, or -1. */
static long code_unit(const char *at, const char *limit) {
    if (limit - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    long unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)at[i]))
            return -1;
        unit = unit * 16 + (at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return unit;
}

static const char *escape_end(const rx_json_scan *scan, const char *at) {
    if (scan->limit - at >= 2 && at[1] && strchr("\"\\/bfnrt", at[1]))
        return at + 2;
    long unit = code_unit(at, scan->limit);
    if (unit < 0)
        rx_json_reject(scan, at, "write a backslash as `\\\\`, and any character as `\\uXXXX`",
                       "a string has an invalid escape");
    if (unit == 0)
        rx_json_reject(scan, at, NULL, "a string cannot hold the character \\u0000");
    if (unit < 0xd800 || unit > 0xdfff)
        return at + 6;
    long low = code_unit(at + 6, scan->limit);
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff)
        rx_json_reject(scan, at, NULL, "the escape `%.6s` is half of a surrogate pair", at);
    return at + 12;
}

/* The end of the character or the escape at `at`, in the string that starts at `scan->at`. */
static const char *character_end(const rx_json_scan *scan, const char *at) {
    if (*at == '\\')
        return escape_end(scan, at);
    if (*at == '\n' || *at == '\r')
        rx_json_reject(scan, scan->at, "close it with `\"`, or write a line break as `\\n`",
                       "a string is not closed before the end of its line");
    if ((unsigned char)*at < ' ')
        rx_json_reject(scan, at, NULL, "a string holds the control character \\u%04x unescaped",
                       (unsigned)*at);
    int length = u8_mblen((const uint8_t *)at, (size_t)(scan->limit - at));
    if (length < 0)
        rx_json_reject(scan, at, "save the file as UTF-8",
                       "the byte 0x%02x in a string is not valid UTF-8", (unsigned char)*at);
    return at + length;
}

/* The character that a checked escape stands for. */
static ucs4_t escaped_character(const char *at, const char *end) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (at[1] != 'u')
        return (ucs4_t)meanings[strchr(letters, at[1]) - letters];
    uint16_t units[] = {(uint16_t)code_unit(at, end), (uint16_t)code_unit(at + 6, end)};
    ucs4_t character;
    u16_mbtouc(&character, units, RX_COUNT_OF(units));
    return character;
}

const char *rx_json_unquote(const rx_json_scan *scan) {
    char *string = RX_NEW_ARRAY(scan->document->arena, char, (size_t)(scan->limit - scan->at));
    char *out = string;
    for (const char *at = scan->at + 1, *end; at < scan->limit; at = end) {
        end = is_plain(*at) ? plain_end(at, scan->limit) : character_end(scan, at);
        if (*at == '\\') {
            out += u8_uctomb((uint8_t *)out, escaped_character(at, end), end - at);
        } else {
            memcpy(out, at, (size_t)(end - at));
            out += end - at;
        }
    }
    return string;
}

/* Returns whether the string has an escape. */
static bool scan_string(rx_json_scan *scan) {
    const char *at = scan->at + 1;
    bool escaped = false;
    while ((at = plain_end(at, scan->limit)) < scan->limit && *at != '"') {
        escaped |= *at == '\\';
        at = character_end(scan, at);
    }
    if (at == scan->limit)
        rx_json_reject(scan, scan->at, "the body may have been cut short",
                       "a string is not closed");
    scan->at = at + 1;
    return escaped;
}

/* ---- Structure ---- */

static void scan_value(rx_json_scan *scan);

static void keep_since(rx_json_scan *scan, const char *start) {
    rx_text_append(&scan->skeleton, start, (size_t)(scan->at - start));
}

static void keep_byte(rx_json_scan *scan) {
    *rx_text_reserve(&scan->skeleton, 1) = *scan->at++;
    scan->skeleton.length++;
}

static void scan_key(rx_json_scan *scan) {
    const char *start = scan->at;
    if (peek(scan) != '"')
        rx_json_syntax_error(scan, start, "a key in double quotes");
    scan_string(scan);
    keep_since(scan, start);
    skip_blanks(scan);
    if (peek(scan) != ':')
        rx_json_syntax_error(scan, scan->at, "`:` after the key");
    keep_byte(scan);
}

/* Returns the number of items. */
static size_t scan_container(rx_json_scan *scan, char closer) {
    if (++scan->depth > RX_MAX_JSON_DEPTH)
        rx_json_reject(scan, scan->at, NULL, "arrays and objects are nested more than %d deep",
                       RX_MAX_JSON_DEPTH);
    keep_byte(scan);
    skip_blanks(scan);
    size_t count = 0;
    for (; peek(scan) != closer; count++) {
        if (count > 0) {
            const char *comma = scan->at;
            if (peek(scan) != ',')
                rx_json_syntax_error(scan, comma, closer == '}' ? "`,` or `}`" : "`,` or `]`");
            keep_byte(scan);
            skip_blanks(scan);
            if (peek(scan) == closer)
                rx_json_reject(scan, comma, "remove it",
                               "JSON allows no trailing comma before `%c`", closer);
        }
        if (closer == '}')
            scan_key(scan);
        scan_value(scan);
        skip_blanks(scan);
    }
    keep_byte(scan);
    scan->depth--;
    return count;
}

bool rx_json_skip_bulk_array(rx_json_scan *scan, size_t *out_count) {
    if (scan->at < scan->bulk_from)
        return false;
    const char *end = scan->at;
    bool bulk =
        skip_elements(&end, scan->limit, scan->depth, out_count) && end - scan->at > BULK_BYTES;
    scan->bulk_from = end;
    if (bulk)
        scan->at = end;
    return bulk;
}

static rx_json_kind scan_scalar(rx_json_scan *scan) {
    char first = peek(scan);
    const char *end = element_end(scan->at, scan->limit);
    if (!end || (end < scan->limit && (isalnum((unsigned char)*end) || *end == '.')))
        rx_json_syntax_error(scan, scan->at, "a value");
    scan->at = end;
    if (first == 'n')
        return RX_JSON_NULL;
    return first == 't' || first == 'f' ? RX_JSON_BOOL : RX_JSON_NUMBER;
}

static void scan_value(rx_json_scan *scan) {
    skip_blanks(scan);
    const char *start = scan->at;
    size_t position = scan->values.count, count = 0;
    if (position == RX_MAX_JSON_VALUES)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "the JSON has more than %d values beside its tensor data",
                 RX_MAX_JSON_VALUES);
    RX_PUSH(scan->document->arena, &scan->values, (rx_json){.document = scan->document});

    rx_json_kind kind;
    bool bulk = false;
    if (peek(scan) == '{') {
        kind = RX_JSON_OBJECT;
        count = scan_container(scan, '}');
    } else if (peek(scan) == '[') {
        kind = RX_JSON_ARRAY;
        bulk = rx_json_skip_bulk_array(scan, &count);
        if (!bulk)
            count = scan_container(scan, ']');
    } else if (peek(scan) == '"') {
        kind = RX_JSON_STRING;
        bulk = !scan_string(scan) && scan->at - start > BULK_BYTES;
        if (!bulk)
            keep_since(scan, start);
    } else {
        kind = scan_scalar(scan);
    }
    if (bulk || kind < RX_JSON_STRING)
        rx_text_append(&scan->skeleton, "null", 4);

    rx_json *value = &scan->values.items[position];
    value->kind = kind;
    value->bulk = bulk;
    value->count = count;
    value->start = (size_t)(start - scan->document->text);
    value->end = (size_t)(scan->at - scan->document->text);
}

void rx_json_scan_all(rx_json_scan *scan) {
    scan_value(scan);
    skip_blanks(scan);
    if (scan->at < scan->limit)
        rx_json_syntax_error(scan, scan->at, "nothing after the end of the JSON");
}
