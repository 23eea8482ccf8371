/* The fields of the envelope. A query parameter takes the place of the field of its name. */
#ifndef RX_SERVICE_REQUESTS_OPTIONS_H
#define RX_SERVICE_REQUESTS_OPTIONS_H

#include "formats/json/json.h"

struct rx_job;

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
} rx_reply_format;

/* Each is NULL, or has the form that options.def gives it. */
typedef struct rx_options {
#define RX_OPTION(name, form, compiled) const rx_json *name;
#include "service/requests/options.def"
#undef RX_OPTION
} rx_options;

/* What `Accept` or the query's `format` asks for. It never fails, so errors can use it too. */
rx_reply_format rx_wanted_format(const struct rx_job *job);
bool rx_reply_format_named(const char *name, rx_reply_format *out_format);

/* The envelope that says the same as the job's query. */
const rx_json *rx_query_as_json(struct rx_job *job);
/* From an envelope, which may be NULL. Reports every fault, and then throws. */
void rx_read_options_from(const rx_json_reader *reader, const rx_json *envelope, rx_options *out);
/* From the job's envelope and its query. */
void rx_read_job_options(struct rx_job *job);
/* Text that is the same for options under which a model compiles to the same program. */
const char *rx_compilation_key(rx_arena *arena, const rx_options *options);

rx_option_form rx_form_of_option(const char *name);
int64_t rx_option_int(const rx_json *option, int64_t fallback);
/* Whether `name` matches a key in which `*` stands for any run of characters. */
bool rx_name_matches(const char *pattern, const char *name);

/* The strings of an option that is one string or an array of them. */
#define RX_EACH_STRING(item, option)                                                               \
    for (const rx_json *item = rx_json_is(option, RX_JSON_STRING) ? (option)                       \
                                                                  : rx_json_first(option);         \
         item; item = item == (option) ? NULL : rx_json_next(item))

#endif
