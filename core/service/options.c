#include <stdlib.h>
#include <string.h>

#include "formats/encodings.h"
#include "formats/json/scan.h"
#include "formats/json/writer.h"
#include "service/job.h"

typedef enum option_form {
    ANY,
    STRING,
    STRINGS, /* one, or an array */
    NAMES,   /* the same; in a query, commas part them too */
    OBJECT,
    FLAG,
    INTEGER,
    POSITIVE,
    NUMBER,
} option_form;

static const struct option {
    const char *name;
    option_form form;
    bool compiled;
    size_t offset;
} all_options[] = {
#define RX_OPTION(name, form, compiled) {#name, form, compiled, offsetof(rx_options, name)},
#include "service/options.def"
#undef RX_OPTION
};

static const char *const option_names[] = {
#define RX_OPTION(name, form, compiled) #name,
#include "service/options.def"
#undef RX_OPTION
    NULL};

static const struct option *find_option(const char *name) {
    for (size_t i = 0; i < RX_COUNT_OF(all_options); i++)
        if (strcmp(all_options[i].name, name) == 0)
            return &all_options[i];
    return NULL;
}

static const rx_json **slot_of(const rx_options *options, const struct option *option) {
    return (const rx_json **)((const char *)options + option->offset);
}

bool rx_is_option(const char *name) {
    return find_option(name) != NULL;
}

int64_t rx_option_int(const rx_json *option, int64_t fallback) {
    int64_t value;
    return rx_json_to_int(option, &value) ? value : fallback;
}

bool rx_name_matches(const char *pattern, const char *name) {
    const char *star = NULL, *resume = NULL;
    while (*name) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

/* ---- The envelope ---- */

typedef struct form_check {
    const rx_json_reader *reader;
    const rx_json *value;
    option_form form;
} form_check;

static void check_form(void *argument) {
    const form_check *check = argument;
    const rx_json_reader *reader = check->reader;
    const rx_json *value = check->value;
    double number;
    switch (check->form) {
    case STRING:
        rx_json_expect(reader, value, RX_JSON_STRING);
        break;
    case STRINGS:
    case NAMES:
        if (value->kind != RX_JSON_STRING)
            RX_JSON_EACH (item, rx_json_expect(reader, value, RX_JSON_ARRAY))
                rx_json_expect(reader, item, RX_JSON_STRING);
        break;
    case OBJECT:
        rx_json_expect(reader, value, RX_JSON_OBJECT);
        break;
    case FLAG:
        rx_json_expect_bool(reader, value);
        break;
    case INTEGER:
    case POSITIVE:
        if (rx_json_expect_int(reader, value) < 1 && check->form == POSITIVE)
            rx_json_expected(reader, value, "at least 1");
        break;
    case NUMBER:
        if (!rx_json_to_double(value, &number) || !(number >= 0))
            rx_json_expected(reader, value, "a number that is at least 0");
        break;
    case ANY:
        break;
    }
}

static void read_members(const rx_json_reader *reader, const rx_json *json, const char *what,
                         rx_options *out) {
    bool sound = rx_json_check_keys(reader, json, option_names, what);
    RX_JSON_EACH (member, json) {
        const struct option *option = find_option(member->key);
        if (!option || member->kind == RX_JSON_NULL)
            continue;
        sound &= rx_attempt(reader->diagnostics, NULL, check_form,
                            &(form_check){reader, member, option->form});
        *slot_of(out, option) = member;
    }
    if (!sound)
        rx_abandon();
}

void rx_read_options_from(const rx_json_reader *reader, const rx_json *envelope, rx_options *out) {
    if (envelope)
        read_members(reader, envelope, "the request", out);
}

/* ---- The query, which is read as the envelope that says the same ---- */

static void put_names(rx_text *out, const char *list) {
    for (const char *at = list; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        rx_json_put_chars(out, at, length);
        at += length;
    }
}

/* Parsing it alone first keeps a value from reaching outside its own member. */
static const rx_json *parse_value(rx_job *job, const rx_pair *pair) {
    return rx_json_parse(&job->arena, (rx_bytes){pair->value, strlen(pair->value)},
                         &job->diagnostics);
}

static void put_parsed(rx_text *out, const rx_json *json) {
    rx_json_put_raw(out, rx_json_text(json).data, rx_json_text(json).size);
}

/* One of the parameters that together make an array or an object. */
static void put_items(rx_job *job, rx_text *out, const rx_pair *pair, option_form form) {
    const char *text = pair->value, *colon = strrchr(text, ':');
    if (*text == (form == OBJECT ? '{' : '[')) {
        RX_JSON_EACH (item, parse_value(job, pair)) {
            if (item->key)
                rx_json_key(out, item->key);
            put_parsed(out, item);
        }
    } else if (form == NAMES) {
        put_names(out, text);
    } else if (form == STRINGS) {
        rx_json_put_string(out, text);
    } else if (colon) {
        rx_json_string_member(out, rx_string_copy(out->arena, text, (size_t)(colon - text)),
                              colon + 1);
    } else {
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "the query parameter `%s` must be NAME:VALUE or a JSON object, not `%s`",
                 pair->name, text);
    }
}

static void put_scalar(rx_job *job, rx_text *out, const rx_pair *pair, option_form form) {
    const char *text = pair->value, *end = text + strlen(text);
    if (form == FLAG && (!*text || strcmp(text, "1") == 0 || strcasecmp(text, "true") == 0))
        rx_json_put_bool(out, true);
    else if (form == FLAG && (strcmp(text, "0") == 0 || strcasecmp(text, "false") == 0))
        rx_json_put_bool(out, false);
    else if (form != STRING &&
             (rx_json_number_end(text, end) == end || *text == '{' || *text == '['))
        put_parsed(out, parse_value(job, pair));
    else
        rx_json_put_string(out, text);
}

/* Writes the member for the parameter `first`, and for the later ones of its name. */
static void put_parameter(rx_job *job, rx_text *out, size_t first) {
    const rx_pair *pairs = job->query.items;
    const struct option *option = find_option(pairs[first].name);
    option_form form = option ? option->form : STRING;
    bool repeats = form == STRINGS || form == NAMES || form == OBJECT;
    rx_json_key(out, pairs[first].name);
    if (repeats)
        rx_json_open(out, form == OBJECT ? '{' : '[');
    else
        put_scalar(job, out, &pairs[first], form);
    for (size_t i = first; option && i < job->query.count; i++) {
        if (strcmp(pairs[i].name, option->name) != 0)
            continue;
        if (repeats)
            put_items(job, out, &pairs[i], form);
        else if (strcmp(pairs[i].value, pairs[first].value) != 0)
            rx_throw(RX_CODE_INVALID_REQUEST, "the query gives `%s` two values", option->name);
    }
    if (repeats)
        rx_json_close(out, form == OBJECT ? '}' : ']');
}

static const rx_json *query_as_json(rx_job *job) {
    rx_text out = {.arena = &job->arena};
    rx_table seen = {0};
    rx_json_open(&out, '{');
    for (size_t i = 0; i < job->query.count; i++) {
        const char *name = job->query.items[i].name;
        if (!rx_table_get(&seen, name))
            put_parameter(job, &out, i);
        rx_table_set(&seen, &job->arena, name, name);
    }
    rx_json_close(&out, '}');
    return rx_json_parse_as(rx_json_document_new(&job->arena, (rx_bytes){0}),
                            (rx_bytes){out.data, out.length}, &job->diagnostics);
}

/* ---- The form of the reply ---- */

static const struct {
    const char *name, *media_type;
} formats[] = {
    [RX_REPLY_JSON] = {"json", "application/json"},
    [RX_REPLY_TEXT] = {"text", "text/plain"},
    [RX_REPLY_GRAPHVIZ] = {"dot", "text/vnd.graphviz"},
    [RX_REPLY_NPY] = {"npy", "application/x-npy"},
    [RX_REPLY_SAFETENSORS] = {"safetensors", "application/x-safetensors"},
};

static bool format_named(const char *name, rx_reply_format *out_format) {
    for (size_t i = 0; i < RX_COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0) {
            *out_format = (rx_reply_format)i;
            return true;
        }
    }
    return false;
}

static rx_reply_format accepted_format(const char *accept) {
    rx_reply_format best = RX_REPLY_JSON;
    int best_quality = 0;
    for (const char *item = accept; *(item += strspn(item, ", \t")); item += strcspn(item, ",")) {
        size_t length = strcspn(item, ",; \t");
        int quality = rx_quality_of(item, strcspn(item, ","));
        for (size_t i = 0; i < RX_COUNT_OF(formats); i++) {
            if (quality > best_quality && strlen(formats[i].media_type) == length &&
                strncasecmp(item, formats[i].media_type, length) == 0) {
                best = (rx_reply_format)i;
                best_quality = quality;
            }
        }
    }
    return best;
}

rx_reply_format rx_wanted_format(const rx_job *job) {
    const rx_request *request = job->request;
    rx_reply_format format;
    for (size_t i = 0; i < request->options.count; i++)
        if (strcmp(request->options.items[i].name, "format") == 0 &&
            format_named(request->options.items[i].value, &format))
            return format;
    const char *accept = rx_request_header(request, "Accept");
    return accept ? accepted_format(accept) : RX_REPLY_JSON;
}

void rx_read_job_options(rx_job *job) {
    rx_json_reader reader = rx_job_reader(job, RX_CODE_INVALID_REQUEST);
    rx_options *options = &job->options;
    rx_read_options_from(&reader, job->bundle.envelope, options);
    const rx_json *module = options->module;
    if (job->query.count)
        read_members(&reader, query_as_json(job), "the query", options);
    if (options->module != module)
        rx_json_fail(&reader, options->module, "a module goes in the body, not in the query");
    if (options->format && !format_named(rx_json_string(options->format), &job->format))
        rx_json_expected(&reader, options->format, "json, text, dot, npy or safetensors");
    const char *encoding = rx_json_string(options->encoding);
    if (encoding && strcmp(encoding, "base64") != 0 && strcmp(encoding, "decimal") != 0)
        rx_json_expected(&reader, options->encoding, "\"base64\" or \"decimal\"");
}

const char *rx_compilation_key(rx_arena *arena, const rx_options *options) {
    rx_text key = {.arena = arena};
    for (size_t i = 0; i < RX_COUNT_OF(all_options); i++) {
        const rx_json *value = *slot_of(options, &all_options[i]);
        if (value && all_options[i].compiled) {
            rx_json_key(&key, all_options[i].name);
            put_parsed(&key, value);
        }
    }
    RX_JSON_EACH (compared, options->compare)
        rx_json_put_string(&key, compared->key);
    return rx_text_string(&key);
}
