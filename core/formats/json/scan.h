/* The strict scan in front of cJSON. */
#ifndef RX_FORMATS_JSON_SCAN_H
#define RX_FORMATS_JSON_SCAN_H

#include "base/text.h"
#include "formats/json/json.h"

typedef struct rx_json_scan {
    rx_json_document *document;
    rx_diagnostics *diagnostics;
    const char *at, *limit;
    const char *bulk_from; /* no array that starts before this is tried as bulk data */
    int depth;

    RX_VECTOR(rx_json) values; /* in document order, without their links */
    rx_text skeleton;          /* in which null stands for all that is read from the text */
} rx_json_scan;

/* Scans the one value between `at` and `limit`. Reports a syntax error and throws. */
void rx_json_scan_all(rx_json_scan *scan);

/* Passes over the array at `at` if it is long and holds only elements of a tensor. */
bool rx_json_skip_bulk_array(rx_json_scan *scan, size_t *out_count);
/* The content of a string with JSON's escapes, whose quotes of any kind are at `at` and `limit`. */
const char *rx_json_unquote(const rx_json_scan *scan);

/* Reports `message` at `at`. Where the text there is a well-known slip, it names that instead. */
_Noreturn void rx_json_syntax_error(const rx_json_scan *scan, const char *at, const char *expected);
_Noreturn void rx_json_reject(const rx_json_scan *scan, const char *at, const char *hint,
                              const char *format, ...) RX_PRINTF(4, 5);

rx_location rx_json_locate(const rx_source *source, const void *item, const char *inside,
                           rx_arena *arena);

static inline const char *rx_json_skip_blanks(const char *at, const char *limit) {
    while (at < limit && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* The end of the number at `at`, or NULL if there is none. */
const char *rx_json_number_end(const char *at, const char *limit);

#endif
