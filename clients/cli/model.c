#include "model.h"

#include <errno.h>

#include "files.h"
#include "interface.h"
#include "source.h"

#define STORED_PREFIX "model:"

static const char *after_prefix(const char *prefix, const char *operand) {
    return strncmp(operand, prefix, strlen(prefix)) == 0 ? operand + strlen(prefix) : NULL;
}

const char *stored_name(const char *operand) {
    return after_prefix(STORED_PREFIX, operand);
}

const char *state_named_by(const char *operand) {
    return after_prefix("state:", operand);
}

static const char *as_object(flag which, const char *pair) {
    const char *name, *value = split_pair(which, pair, &name);
    cJSON *object = json_object();
    if (which == FLAG_COMPARE && !json_parse(bytes_of(value)))
        die("--compare takes NAME=VALUE with the value in JSON, not `%s`", pair);
    if (which == FLAG_COMPARE || *value == '{')
        cJSON_AddRawToObject(object, name, value);
    else
        set_text(object, name, value);
    return json_compact(object);
}

/* An option in the query takes the place of the envelope's, but a flag that repeats adds to it. */
static void carry_over(const session *self, request *out, const char *option) {
    const cJSON *field = member(self->envelope_fields, option);
    if (field && !cJSON_IsNull(field))
        add_option(out, option, cJSON_IsString(field) ? field->valuestring : json_compact(field));
}

static void add_flag(const session *self, request *out, flag which) {
    const char *option = option_of(which), *last = flag_value(self->given, which);
    if (!option || !last || (which == FLAG_ASSUME && self->assume))
        return;
    bool is_pair =
        which == FLAG_SHAPE || which == FLAG_EXPECT || which == FLAG_COMPARE || which == FLAG_CARRY;
    if (!is_pair && which != FLAG_ASSUME && which != FLAG_ALLOW && which != FLAG_OUTPUTS &&
        which != FLAG_WATCH && which != FLAG_INDEPENDENT) {
        add_option(out, option, last);
        return;
    }
    carry_over(self, out, option);
    const cJSON *value;
    cJSON_ArrayForEach (value, self->given->values[which])
        add_option(out, option,
                   is_pair ? as_object(which, value->valuestring) : value->valuestring);
}

static void note_name(void *names, rx_bytes name) {
    append_text(names, formatted("%.*s", (int)name.size, (const char *)name.data));
}

/* The daemon names one that is absent, if the request needs it, and judges a damaged model. */
static void add_external_files(request *out, const char *path, rx_bytes model) {
    cJSON *location, *locations = json_array();
    rx_onnx_external_files(model, note_name, locations);
    cJSON_ArrayForEach (location, locations) {
        rx_bytes content;
        const char *name = location->valuestring;
        if (read_file_beside(path, name, &content))
            add_part(out, ordinary_part_name(name), content);
    }
}

typedef struct outline {
    const char *path;
    buffer *content;
    buffer *last_name; /* most tensors lie in the same file as the one before */
    rx_bytes last_file;
} outline;

static bool find_beside(void *argument, const char *name, rx_bytes *out_content) {
    outline *work = argument;
    if (!work->last_file.data || !same(work->last_name->data, name)) {
        work->last_name->size = 0;
        buffer_add(work->last_name, name);
        if (!read_file_beside(work->path, name, &work->last_file))
            work->last_file = (rx_bytes){0};
    }
    *out_content = work->last_file;
    return out_content->data != NULL;
}

static void take_outline(void *argument, rx_bytes content) {
    buffer_receive(((outline *)argument)->content, content);
}

/* Anything but well-formed ONNX comes back as it is, for the daemon to judge. */
static rx_bytes without_weights(const char *path, rx_bytes model) {
    outline work = {path, buffer_new(), buffer_new()};
    expect_sparse_reading(model, true);
    rx_status status = rx_onnx_without_weights(model, find_beside, take_outline, &work);
    expect_sparse_reading(model, false);
    return status == RX_OK ? buffer_bytes(work.content) : model;
}

static bool needs_weights(const session *self, const request *asked) {
    return !same(asked->route, "infer") || flag_value(self->given, FLAG_WHOLE) ||
           flag_value(self->given, FLAG_OUTPUT);
}

/* False, with errno set, if it cannot be read. */
static bool try_add_model(const session *self, request *out, const char *operand) {
    rx_bytes content = self->model_content;
    if (stored_name(operand)) {
        add_option(out, "model", stored_name(operand));
    } else if (state_named_by(operand)) {
        add_option(out, "state", state_named_by(operand));
    } else if (!content.data && !try_read_file(operand, &content)) {
        return false;
    } else if (!needs_weights(self, out)) {
        add_part(out, "module", without_weights(operand, content));
    } else {
        add_part(out, "module", content);
        add_external_files(out, operand, content);
    }
    if (self->envelope.data)
        add_part(out, "request", self->envelope);
    if (flag_value(self->given, FLAG_WEIGHTS))
        add_part(out, "weights", read_file(flag_value(self->given, FLAG_WEIGHTS)));
    for (flag which = 0; which < FLAG_COUNT; which++)
        add_flag(self, out, which);
    if (self->assume)
        add_option(out, "assume", json_compact(self->assume));
    if (self->ignores_file_ranges)
        add_option(out, "file_ranges", "false");
    return true;
}

void add_model(const session *self, request *out, const char *operand) {
    if (!try_add_model(self, out, operand))
        die("cannot read %s: %s", operand, strerror(errno));
}

void clear_entry(cJSON *entry) {
    while (entry->child)
        cJSON_DeleteItemFromArray(entry, 0);
}

void set_status(cJSON *entry, outcome result) {
    static const char *const names[] = {"passed", "failed", "unchecked"};
    cJSON_DeleteItemFromObjectCaseSensitive(entry, "status");
    set_text(entry, "status", names[result]);
}

static void add_diagnostics(const session *self, const response *answer, cJSON *entry) {
    cJSON *list = cJSON_AddArrayToObject(entry, "diagnostics");
    const cJSON *diagnostic, *diagnostics = diagnostics_of(answer);
    cJSON_ArrayForEach (diagnostic, diagnostics) {
        if (same(text_member(diagnostic, "code"), "weights-absent") &&
            same(text_member(diagnostic, "severity"), "note") &&
            !flag_value(self->given, FLAG_WHOLE))
            continue;
        cJSON *copy = cJSON_Duplicate(diagnostic, true);
        cJSON_AddItemToArray(list, copy);
        find_source_here(copy);
        bool in_envelope = is_in_envelope(self, diagnostic);
        set_text(copy, "file",
                 in_envelope ? flag_value(self->given, FLAG_REQUEST) : text_member(entry, "file"));
    }
}

static const char *entry_function(const session *self) {
    const char *name = flag_value(self->given, FLAG_FUNCTION);
    name = name ? name : text_member(self->envelope_fields, "function");
    return name ? name : "main";
}

outcome examine_model(const session *self, const char *operand, cJSON *out_entry) {
    size_t scope = scope_open();
    request asked = new_request("POST", "infer");
    add_option(&asked, "format", "json");
    response answer = try_add_model(self, &asked, operand)
                          ? send_request(self, &asked)
                          : failed_response("unreadable-file", formatted("cannot read %s: %s",
                                                                         operand, strerror(errno)));
    outcome result = outcome_of(self, &asked, &answer);
    set_text(out_entry, "file", operand);
    set_status(out_entry, result);
    add_diagnostics(self, &answer, out_entry);
    const cJSON *reply = json_parse(answer.body);
    set_copy(out_entry, "diagnostics_left_out", member(reply, "diagnostics_left_out"));
    set_copy(out_entry, "assumed_from_names", member(reply, "assumed_from_names"));
    const cJSON *function = member(member(reply, "functions"), entry_function(self));
    set_copy(out_entry, "suggested", member(function, "suggested"));
    set_copy(out_entry, "baked_in", member(function, "baked_in"));
    set_copy(out_entry, "interface", interface_of(reply, entry_function(self)));
    scope_close(scope);
    return result;
}
