#include <string.h>

#include "formats/json/writer.h"
#include "service/job.h"

static const struct option {
    const char *name;
    rx_option_form form;
    bool compiled;
    size_t offset;
} all_options[] = {
#define RX_OPTION(name, form, compiled)                                                            \
    {#name, RX_FORM_##form, compiled, offsetof(rx_options, name)},
#include "service/requests/options.def"
#undef RX_OPTION
};

static const char *const option_names[] = {
#define RX_OPTION(name, form, compiled) #name,
#include "service/requests/options.def"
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

rx_option_form rx_form_of_option(const char *name) {
    const struct option *option = find_option(name);
    return option ? option->form : RX_FORM_NO_OPTION;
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

typedef struct form_check {
    const rx_json_reader *reader;
    const rx_json *value;
    rx_option_form form;
} form_check;

static void check_form(void *argument) {
    const form_check *check = argument;
    const rx_json_reader *reader = check->reader;
    const rx_json *value = check->value;
    double number;
    switch (check->form) {
    case RX_FORM_STRING:
        rx_json_expect(reader, value, RX_JSON_STRING);
        break;
    case RX_FORM_STRINGS:
    case RX_FORM_NAMES:
        if (value->kind != RX_JSON_STRING)
            RX_JSON_EACH (item, rx_json_expect(reader, value, RX_JSON_ARRAY))
                rx_json_expect(reader, item, RX_JSON_STRING);
        break;
    case RX_FORM_OBJECT:
        rx_json_expect(reader, value, RX_JSON_OBJECT);
        break;
    case RX_FORM_FLAG:
        rx_json_expect_bool(reader, value);
        break;
    case RX_FORM_INTEGER:
    case RX_FORM_POSITIVE:
        if (rx_json_expect_int(reader, value) < 1 && check->form == RX_FORM_POSITIVE)
            rx_json_expected(reader, value, "at least 1");
        break;
    case RX_FORM_NUMBER:
        if (!rx_json_to_double(value, &number) || !(number >= 0))
            rx_json_expected(reader, value, "a number that is at least 0");
        break;
    case RX_FORM_ANY:
    case RX_FORM_ITEMS:
    case RX_FORM_NO_OPTION:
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

void rx_read_job_options(rx_job *job) {
    rx_json_reader reader = rx_job_reader(job, RX_CODE_INVALID_REQUEST);
    rx_options *options = &job->options;
    rx_read_options_from(&reader, job->bundle.envelope, options);
    const rx_json *module = options->module;
    if (job->query.count)
        read_members(&reader, rx_query_as_json(job), "the query", options);
    if (options->module != module)
        rx_json_fail(&reader, options->module, "a module goes in the body, not in the query");
    if (options->format && !rx_reply_format_named(rx_json_string(options->format), &job->format))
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
            rx_json_put_raw(&key, rx_json_text(value).data, rx_json_text(value).size);
        }
    }
    RX_JSON_EACH (compared, options->compare)
        rx_json_put_string(&key, compared->key);
    return rx_text_string(&key);
}
