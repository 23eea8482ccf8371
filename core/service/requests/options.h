/* The fields of the envelope, with their types. A query parameter takes the place of the field of
 * its name. An option that is not given is all zeros. Those that cannot be understood without the
 * module, such as struct info and tensors, stay JSON. */
#ifndef RX_SERVICE_REQUESTS_OPTIONS_H
#define RX_SERVICE_REQUESTS_OPTIONS_H

#include "service/call_space.h"

typedef struct rx_flag_option {
    bool given, value;
    rx_origin origin;
} rx_flag_option;

typedef struct rx_integer_option {
    bool given;
    int64_t value;
    rx_origin origin;
} rx_integer_option;

typedef struct rx_number_option {
    bool given;
    double value;
    rx_origin origin;
} rx_number_option;

typedef struct rx_string_option {
    bool given;
    const char *value;
    rx_origin origin;
} rx_string_option;

typedef struct rx_list_option {
    bool given;
    const rx_string_option *items;
    size_t count;
    rx_origin origin;
} rx_list_option;

bool rx_list_has(const rx_list_option *list, const char *string);

/* ---- The parts, one for each job that has options ---- */

typedef struct rx_reading_options {
    rx_string_option model, function, precision;
    const rx_json *module, *shapes, *carry;
    rx_list_option outputs;
} rx_reading_options;

/* That of a request, or else of the upload; RX_DTYPE_UNKNOWN where neither has one. */
rx_dtype rx_precision_of(const rx_reading_options *asked, const rx_reading_options *stored);

typedef struct rx_claim_options {
    rx_list_option assume, allow, independent;
    const rx_json *expect;
    rx_flag_option strict, file_ranges;
} rx_claim_options;

typedef struct rx_rewriting_options {
    rx_integer_option steps;
    const rx_json *passes;
} rx_rewriting_options;

typedef struct rx_running_options {
    const rx_json *inputs;
    rx_string_option state;
    rx_integer_option step, seed, ranks, threads, timeout_ms;
} rx_running_options;

typedef struct rx_debug_options {
    rx_list_option watch;
    rx_flag_option trace, profile, by_module;
    rx_string_option stop_at;
    const rx_json *compare;
    rx_number_option rtol, atol;
} rx_debug_options;

typedef struct rx_reply_options {
    rx_string_option encoding, format, library;
} rx_reply_options;

enum {
#define RX_OPTION(name, part, form, traits) RX_ROW_OF_##name,
#include "service/requests/options.def"
#undef RX_OPTION
    RX_OPTION_COUNT
};

typedef struct rx_options {
    rx_reading_options reading;
    rx_claim_options claims;
    rx_rewriting_options rewriting;
    rx_running_options running;
    rx_debug_options debugging;
    rx_reply_options reply;
    const rx_json *as_written[RX_OPTION_COUNT]; /* for options.c alone */
} rx_options;

/* ---- Reading them ---- */

typedef enum rx_option_form {
    RX_FORM_NO_OPTION,
    RX_FORM_ANY,
    RX_FORM_STRING,
    RX_FORM_STRINGS, /* one, or an array */
    RX_FORM_NAMES,   /* the same; in a query, commas part them too */
    RX_FORM_ITEMS,   /* like names, but each may be an object, and the action checks them */
    RX_FORM_OBJECT,
    RX_FORM_FLAG,
    RX_FORM_INTEGER,
    RX_FORM_POSITIVE,
    RX_FORM_NUMBER,
} rx_option_form;

typedef enum rx_reply_format {
    RX_REPLY_JSON,
    RX_REPLY_TEXT,
    RX_REPLY_GRAPHVIZ,
    RX_REPLY_NPY,
    RX_REPLY_SAFETENSORS,
    RX_REPLY_TVMSCRIPT,
    RX_REPLY_ONNX,
} rx_reply_format;

typedef struct rx_pair {
    const char *name, *value;
} rx_pair;

typedef RX_VECTOR(rx_pair) rx_pairs;

rx_option_form rx_form_of_option(const char *name);
bool rx_reply_format_named(const char *name, rx_reply_format *out_format);
/* The envelope that says the same as a query. */
const rx_json *rx_query_as_json(const rx_json_reader *reader, const rx_pairs *query);

/* From an envelope, which may be NULL. Reports every fault, and then throws. */
void rx_read_options_from(const rx_json_reader *reader, const rx_json *envelope, rx_options *out);
/* The same, and then from a query. `format` is changed only if they name one. */
void rx_read_request_options(const rx_json_reader *reader, const rx_json *envelope,
                             const rx_pairs *query, rx_options *out, rx_reply_format *format);

/* Text that is the same for options under which a model compiles to the same program. */
const char *rx_compilation_key(rx_arena *arena, const rx_options *options);
/* The envelope that an upload stores; empty if it would say nothing. */
rx_bytes rx_stored_envelope(rx_arena *arena, const rx_options *options);

/* Whether `name` matches a key in which `*` stands for any run of characters. */
bool rx_name_matches(const char *pattern, const char *name);

#endif
