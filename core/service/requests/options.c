#include "service/requests/options.h"

#include <string.h>

#include "formats/json/writer.h"

enum { COMPILED = 1, KEYS_COMPILED = 2, STORED = 4 };

static const struct option {
    const char *name;
    rx_option_form form;
    int traits;
    size_t offset;
} all_options[] = {
#define RX_OPTION(name, part, form, traits)                                                        \
    {#name, RX_FORM_##form, traits, offsetof(rx_options, part.name)},
#include "service/requests/options.def"
#undef RX_OPTION
};

/* A row's form must suit the type of its member. */
typedef const rx_json *type_of_ANY, *type_of_ITEMS, *type_of_OBJECT;
typedef rx_string_option type_of_STRING;
typedef rx_list_option type_of_STRINGS, type_of_NAMES;
typedef rx_flag_option type_of_FLAG;
typedef rx_integer_option type_of_INTEGER, type_of_POSITIVE;
typedef rx_number_option type_of_NUMBER;
#define RX_OPTION(name, part, form, traits)                                                        \
    _Static_assert(_Generic(((rx_options *)0)->part.name, type_of_##form : 1, default : 0), #name);
#include "service/requests/options.def"
#undef RX_OPTION

static const char *const option_names[] = {
#define RX_OPTION(name, part, form, traits) #name,
#include "service/requests/options.def"
#undef RX_OPTION
    NULL};

static const struct option *find_option(const char *name) {
    for (size_t i = 0; i < RX_COUNT_OF(all_options); i++)
        if (strcmp(all_options[i].name, name) == 0)
            return &all_options[i];
    return NULL;
}

rx_option_form rx_form_of_option(const char *name) {
    const struct option *option = find_option(name);
    return option ? option->form : RX_FORM_NO_OPTION;
}

bool rx_list_has(const rx_list_option *list, const char *string) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i].value, string) == 0)
            return true;
    return false;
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

static rx_string_option read_string(const rx_json_reader *reader, const rx_json *json) {
    return (rx_string_option){true, rx_json_expect_string(reader, json), rx_json_origin(json)};
}

static rx_list_option read_list(const rx_json_reader *reader, const rx_json *json) {
    RX_VECTOR(rx_string_option) strings = {0};
    if (json->kind == RX_JSON_STRING)
        RX_PUSH(reader->arena, &strings, read_string(reader, json));
    else
        RX_JSON_EACH (item, rx_json_expect(reader, json, RX_JSON_ARRAY))
            RX_PUSH(reader->arena, &strings, read_string(reader, item));
    return (rx_list_option){true, strings.items, strings.count, rx_json_origin(json)};
}

static rx_integer_option read_integer(const rx_json_reader *reader, const rx_json *json,
                                      bool is_positive) {
    int64_t value = rx_json_expect_int(reader, json);
    if (is_positive && value < 1)
        rx_json_expected(reader, json, "at least 1");
    return (rx_integer_option){true, value, rx_json_origin(json)};
}

static rx_number_option read_number(const rx_json_reader *reader, const rx_json *json) {
    double value;
    if (!rx_json_to_double(json, &value) || !(value >= 0))
        rx_json_expected(reader, json, "a number that is at least 0");
    return (rx_number_option){true, value, rx_json_origin(json)};
}

typedef struct member_reading {
    const rx_json_reader *reader;
    const rx_json *json;
    rx_option_form form;
    void *slot;
} member_reading;

static void read_member(void *argument) {
    const member_reading *work = argument;
    const rx_json_reader *reader = work->reader;
    const rx_json *json = work->json;
    switch (work->form) {
    case RX_FORM_STRING:
        *(rx_string_option *)work->slot = read_string(reader, json);
        break;
    case RX_FORM_STRINGS:
    case RX_FORM_NAMES:
        *(rx_list_option *)work->slot = read_list(reader, json);
        break;
    case RX_FORM_FLAG:
        *(rx_flag_option *)work->slot =
            (rx_flag_option){true, rx_json_expect_bool(reader, json), rx_json_origin(json)};
        break;
    case RX_FORM_INTEGER:
    case RX_FORM_POSITIVE:
        *(rx_integer_option *)work->slot =
            read_integer(reader, json, work->form == RX_FORM_POSITIVE);
        break;
    case RX_FORM_NUMBER:
        *(rx_number_option *)work->slot = read_number(reader, json);
        break;
    case RX_FORM_OBJECT:
        *(const rx_json **)work->slot = rx_json_expect(reader, json, RX_JSON_OBJECT);
        break;
    case RX_FORM_ANY:
    case RX_FORM_ITEMS:
        *(const rx_json **)work->slot = json;
        break;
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
        sound &= rx_attempt(
            reader->diagnostics, NULL, read_member,
            &(member_reading){reader, member, option->form, (char *)out + option->offset});
        out->as_written[option - all_options] = member;
    }
    if (!sound)
        rx_abandon();
}

void rx_read_options_from(const rx_json_reader *reader, const rx_json *envelope, rx_options *out) {
    if (envelope)
        read_members(reader, envelope, "the request", out);
}

void rx_read_request_options(const rx_json_reader *reader, const rx_json *envelope,
                             const rx_pairs *query, rx_options *out, rx_reply_format *format) {
    rx_read_options_from(reader, envelope, out);
    const rx_json *module = out->reading.module;
    if (query->count)
        read_members(reader, rx_query_as_json(reader, query), "the query", out);
    if (out->reading.module != module)
        rx_json_fail(reader, out->reading.module, "a module goes in the body, not in the query");
    if (out->reply.format.given && !rx_reply_format_named(out->reply.format.value, format))
        rx_json_expected(reader, out->as_written[RX_ROW_OF_format],
                         "json, text, dot, npy, safetensors, tvmscript or onnx");
    const char *encoding = out->reply.encoding.value;
    if (encoding && !rx_is_one_of(encoding, RX_KEYS("base64", "decimal")))
        rx_json_expected(reader, out->as_written[RX_ROW_OF_encoding], "\"base64\" or \"decimal\"");
    const char *precision = out->reading.precision.value;
    if (precision && !rx_is_one_of(precision, RX_KEYS("bfloat16", "int8", "int4")))
        rx_json_expected(reader, out->as_written[RX_ROW_OF_precision],
                         "\"bfloat16\", \"int8\" or \"int4\"");
}

rx_dtype rx_precision_of(const rx_reading_options *asked, const rx_reading_options *stored) {
    const rx_string_option *precision =
        asked->precision.given ? &asked->precision : &stored->precision;
    return precision->given ? rx_dtype_named(precision->value) : RX_DTYPE_UNKNOWN;
}

static void put_members(rx_text *out, const rx_options *options, int trait) {
    for (size_t i = 0; i < RX_COUNT_OF(all_options); i++) {
        const rx_json *value = options->as_written[i];
        if (value && (all_options[i].traits & trait)) {
            rx_json_key(out, all_options[i].name);
            rx_json_put_raw(out, rx_json_text(value).data, rx_json_text(value).size);
        }
    }
}

const char *rx_compilation_key(rx_arena *arena, const rx_options *options) {
    rx_text key = {.arena = arena};
    put_members(&key, options, COMPILED);
    for (size_t i = 0; i < RX_COUNT_OF(all_options); i++) {
        if (!options->as_written[i] || !(all_options[i].traits & KEYS_COMPILED))
            continue;
        rx_json_open_member(&key, all_options[i].name, '[');
        RX_JSON_EACH (member, options->as_written[i])
            rx_json_put_string(&key, member->key);
        rx_json_close(&key, ']');
    }
    return rx_text_string(&key);
}

rx_bytes rx_stored_envelope(rx_arena *arena, const rx_options *options) {
    rx_text out = {.arena = arena};
    rx_json_open(&out, '{');
    put_members(&out, options, STORED);
    rx_json_close(&out, '}');
    return (rx_bytes){out.data, out.length > 2 ? out.length : 0};
}
