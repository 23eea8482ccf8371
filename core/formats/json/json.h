/* Trees of values that know where they stand: parsed from JSON, or built by the reader of another
 * notation (see module/tree.h).
 *
 * In parsing, a strict scan checks the text, notes the extent of every value, and hands cJSON a
 * skeleton without the numbers and the bulk data. Those are read from the text itself, which a
 * document borrows. */
#ifndef RX_FORMATS_JSON_JSON_H
#define RX_FORMATS_JSON_JSON_H

#include "base/diagnostics.h"

typedef enum __attribute__((packed)) rx_json_kind {
    RX_JSON_NULL,
    RX_JSON_BOOL,
    RX_JSON_NUMBER, /* also the bare words NaN, Infinity and -Infinity */
    RX_JSON_STRING,
    RX_JSON_ARRAY,
    RX_JSON_OBJECT,
} rx_json_kind;

/* What holds the content of a value. */
typedef enum __attribute__((packed)) rx_json_form {
    RX_JSON_PARSED,  /* the document's text, from `start` to `end` */
    RX_JSON_BUILT,   /* `first`, or `string`, which spells a number, a bool or null too */
    RX_JSON_INTEGER, /* a number */
    RX_JSON_INFIX,   /* a string that is a dimension or a loop-level expression */
    RX_JSON_TENSOR,  /* an object that is a constant */
} rx_json_form;

typedef struct rx_json_document {
    rx_source source; /* its items are values */
    rx_arena *arena;
    const char *text;
    rx_bytes original;                 /* the same; empty where lines would mean nothing */
    struct rx_checkpoint *checkpoints; /* made for the first diagnostic */
} rx_json_document;

typedef struct rx_json {
    rx_json_kind kind;
    rx_json_form form;
    bool bulk;      /* a long string or array of numbers, which is left in the text */
    uint32_t index; /* in its parent */
    size_t count;   /* of items or members */
    size_t start;
    union {
        size_t end;
        size_t key_start; /* of a member that is not parsed */
    };
    const char *key; /* of a member */
    const struct rx_json *parent, *next;
    rx_json_document *document;
    union {
        const struct rx_json *first;
        const char *string;
        int64_t integer;
        const struct rx_syntax *infix;
        const struct rx_tensor *tensor;
    };
} rx_json;

/* Reports a syntax error and throws. */
const rx_json *rx_json_parse(rx_arena *arena, rx_bytes text, rx_diagnostics *diagnostics);
/* A document without values yet. */
rx_json_document *rx_json_document_new(rx_arena *arena, rx_bytes original);
const rx_json *rx_json_parse_as(rx_json_document *document, rx_bytes text,
                                rx_diagnostics *diagnostics);

/* These take NULL, and values of any kind. */
const rx_json *rx_json_first(const rx_json *container);
static inline const rx_json *rx_json_next(const rx_json *item) {
    return item ? item->next : NULL;
}
const rx_json *rx_json_get(const rx_json *object, const char *key);
/* The same, but a member that is null counts as left out. */
const rx_json *rx_json_given(const rx_json *object, const char *key);
/* NULL unless it is a string. */
const char *rx_json_string(const rx_json *value);

#define RX_JSON_EACH(item, container)                                                              \
    for (const rx_json *item = rx_json_first(container); item; item = rx_json_next(item))

static inline bool rx_json_is(const rx_json *value, rx_json_kind kind) {
    return value && value->kind == kind;
}

/* The value as it is written. An array or an object has no text unless it was parsed. */
rx_bytes rx_json_text(const rx_json *value);

static inline bool rx_json_is_true(const rx_json *value) {
    return rx_json_is(value, RX_JSON_BOOL) && *(const char *)rx_json_text(value).data == 't';
}

/* The content of a string, which is not copied. */
rx_bytes rx_json_string_bytes(const rx_json *string);
/* Reads a number that is whole, such as 3 or 3.0, and fits. */
bool rx_json_to_int(const rx_json *value, int64_t *out_value);
/* Reads a number, or the name of one that is not finite. */
bool rx_json_to_double(const rx_json *value, double *out_value);
/* The length of NaN, Infinity or -Infinity, bare or in quotes, at `text`; or 0. */
size_t rx_json_non_finite(const char *text, const char *limit, double *out_value);

/* ---- Errors ---- */

static inline rx_origin rx_json_origin(const rx_json *value) {
    return (rx_origin){.source = &value->document->source, .item = value};
}

rx_location rx_json_location(const rx_json *value, rx_arena *arena);
/* Sets all but the path to the place of an offset into the original. */
void rx_json_place(rx_json_document *document, size_t offset, rx_arena *arena,
                   rx_location *location);

typedef struct rx_json_reader {
    rx_arena *arena; /* for what is read */
    rx_diagnostics *diagnostics;
    const rx_origin *within; /* names the function and the binding; may be NULL */
    rx_code code;            /* for a value of the wrong form */
} rx_json_reader;

rx_diagnostic *rx_json_complain(const rx_json_reader *reader, const rx_json *value, rx_code code,
                                const char *format, ...) RX_PRINTF(4, 5);
_Noreturn void rx_json_fail(const rx_json_reader *reader, const rx_json *value, const char *format,
                            ...) RX_PRINTF(3, 4);
/* Points at the key of a member, not at its value. */
void rx_json_point_at_key(const rx_json_reader *reader, const rx_json *member,
                          rx_diagnostic *diagnostic);
/* Reports a key that `value` has twice, and throws. */
void rx_json_reject_repeated_keys(const rx_json *value, rx_diagnostics *diagnostics);
/* "the string \"a\"", "an array", "3.5" */
const char *rx_json_describe(rx_arena *arena, const rx_json *value);

/* Each of these reports and throws unless the value is what it asks for. */
_Noreturn void rx_json_expected(const rx_json_reader *reader, const rx_json *value,
                                const char *wanted);
const rx_json *rx_json_expect(const rx_json_reader *reader, const rx_json *value,
                              rx_json_kind kind);
const char *rx_json_expect_string(const rx_json_reader *reader, const rx_json *value);
int64_t rx_json_expect_int(const rx_json_reader *reader, const rx_json *value);
bool rx_json_expect_bool(const rx_json_reader *reader, const rx_json *value);
/* `what` is the object's role: "a function". */
const rx_json *rx_json_require(const rx_json_reader *reader, const rx_json *object, const char *key,
                               const char *what);

#define RX_KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `keys` ends with NULL. */
bool rx_is_one_of(const char *key, const char *const *keys);

/* Reports each member whose key is not one of `keys`, and returns whether there was none. */
bool rx_json_check_keys(const rx_json_reader *reader, const rx_json *object,
                        const char *const *keys, const char *what);
/* Throws, after the same reports, also if it is not an object. */
void rx_json_expect_object(const rx_json_reader *reader, const rx_json *object,
                           const char *const *keys, const char *what);

#endif
