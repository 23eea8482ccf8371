#include "service/models/additions.h"

#include <string.h>

#include "formats/module/type.h"
#include "formats/tensor_files.h"
#include "service/outputs/outputs.h"

typedef struct shape_rules {
    rx_table by_key;
    RX_VECTOR(const rx_json *) patterns;
} shape_rules;

struct rx_additions {
    const rx_call_space *space;
    rx_model *model;
    const rx_reading_options *asked;
    shape_rules shapes[2]; /* the request's, then the stored ones */
    rx_named_tensors weights;
    rx_table weights_by_name;
    rx_table files;         /* parts, by their names and by the names of their files */
    rx_table request_files; /* the same, of a request for a stored model */
    rx_table locations;     /* that each part has served as, by its address */
    rx_table used;          /* the addresses of members of `shapes`, and of weights */
    rx_table param_names;   /* that the reader has asked about */
};

static void gather_shapes(const rx_call_space *space, const rx_json *json, shape_rules *rules) {
    RX_JSON_EACH (member, json) {
        rx_table_set(&rules->by_key, space->arena, member->key, member);
        if (strchr(member->key, '*'))
            RX_PUSH(space->arena, &rules->patterns, member);
    }
    if (rules->patterns.count > RX_MAX_PATTERNS)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "`shapes` has more than %d patterns", RX_MAX_PATTERNS);
}

/* Stands in the table of files for a name that two parts have. */
static const rx_part several_parts;

static void name_part(rx_table *names, rx_arena *arena, const char *name, const rx_part *part) {
    rx_table_set(names, arena, name, rx_table_get(names, name) ? &several_parts : part);
}

/* A part whose name has a folder has said where it belongs, so its file's name adds nothing. */
static void gather_files(rx_table *files, rx_arena *arena, rx_parts parts) {
    rx_table own_names = {0};
    for (size_t i = 0; i < parts.count; i++) {
        const rx_part *part = &parts.items[i];
        name_part(&own_names, arena, part->name, part);
        if (part->file_name && !strchr(part->name, '/'))
            name_part(files, arena, part->file_name, part);
    }
    for (size_t i = 0; i < parts.count; i++)
        rx_table_set(files, arena, parts.items[i].name,
                     rx_table_get(&own_names, parts.items[i].name));
}

rx_additions *rx_gather_additions(const rx_call_space *space, rx_model *model,
                                  const rx_bundle *bundle, const rx_reading_options *asked,
                                  rx_parts request_files) {
    rx_arena *arena = space->arena;
    rx_additions *additions = RX_NEW(arena, rx_additions);
    *additions = (rx_additions){space, model, asked};
    gather_shapes(space, asked->shapes, &additions->shapes[0]);
    gather_shapes(space, model->stored.reading.shapes, &additions->shapes[1]);
    if (bundle->weights.data)
        additions->weights = rx_read_safetensors(model->arena, bundle->weights, space->diagnostics);
    for (size_t i = 0; i < additions->weights.count; i++)
        rx_table_set(&additions->weights_by_name, arena, additions->weights.items[i].name,
                     &additions->weights.items[i]);
    gather_files(&additions->files, arena, bundle->files);
    gather_files(&additions->request_files, arena, request_files);
    return additions;
}

static void mark_used(rx_additions *additions, const void *address) {
    rx_table_set_address(&additions->used, additions->space->arena, address, address);
}

/* The key that is the name itself, or else the first pattern that matches. */
static const rx_json *find_shape(rx_additions *additions, const shape_rules *rules,
                                 const char *name) {
    const rx_json *found = rx_table_get(&rules->by_key, name);
    if (found)
        mark_used(additions, found);
    for (size_t i = 0; i < rules->patterns.count; i++) {
        const rx_json *pattern = rules->patterns.items[i];
        if (rx_name_matches(pattern->key, name)) {
            mark_used(additions, pattern);
            found = found ? found : pattern;
        }
    }
    return found;
}

static void note_param(rx_additions *additions, const char *name) {
    rx_arena *arena = additions->space->arena;
    name = rx_string_copy(arena, name, strlen(name));
    rx_table_set(&additions->param_names, arena, name, name);
}

static const rx_type *param_type(void *argument, rx_builder *b, const char *name) {
    rx_additions *additions = argument;
    note_param(additions, name);
    const rx_json *json = find_shape(additions, &additions->shapes[0], name);
    if (!json)
        json = find_shape(additions, &additions->shapes[1], name);
    if (!json)
        return NULL;
    rx_type_reader reader = {{b->arena, b->diagnostics, NULL, RX_CODE_INVALID_VALUE}, b};
    return rx_json_read_type(&reader, json);
}

static const rx_tensor *weight(void *argument, const char *name) {
    rx_additions *additions = argument;
    note_param(additions, name);
    const rx_named_tensor *found = rx_table_get(&additions->weights_by_name, name);
    if (!found)
        return NULL;
    mark_used(additions, found);
    return &found->tensor;
}

static const char *without_dot_folder(const char *location) {
    while (strncmp(location, "./", 2) == 0)
        location += 2;
    return location;
}

/* Whether `part` may be the file at `location`. It cannot be two files. */
static bool claim_part(rx_additions *additions, const rx_part *part, const char *location) {
    rx_arena *arena = additions->space->arena;
    if (part == &several_parts)
        rx_throw(RX_CODE_WEIGHTS_ABSENT,
                 "several parts could be the external data \"%s\"; give that name to one alone",
                 location);
    location = without_dot_folder(location);
    const char *earlier = rx_table_get_address(&additions->locations, part);
    if (!earlier)
        rx_table_set_address(&additions->locations, arena, part, rx_format(arena, "%s", location));
    if (!earlier || strcmp(earlier, location) == 0)
        return true;
    if (strcmp(earlier, without_dot_folder(part->name)) == 0)
        return false;
    rx_throw(RX_CODE_WEIGHTS_ABSENT,
             "the model has the external data \"%s\" and \"%s\", and the part `%s` cannot be both; "
             "send each file as a part with its whole name",
             earlier, location, part->name);
}

/* curl names a part's file without its folders, so the last component will do. */
static const rx_part *find_file(rx_arena *arena, const rx_table *files, const char *location) {
    const char *slash = strrchr(location, '/');
    const rx_part *part = rx_table_get(files, location);
    if (!part && rx_is_reserved_part(location))
        part = rx_table_get(files, rx_format(arena, "./%s", location));
    if (!part)
        part = rx_table_get(files, without_dot_folder(location));
    return !part && slash ? rx_table_get(files, slash + 1) : part;
}

static void note_missing(rx_model *model, const char *location) {
    if (rx_table_get(&model->missing_files, location))
        return;
    const char *name = rx_format(model->arena, "%s", location);
    rx_table_set(&model->missing_files, model->arena, name, name);
}

static bool external_data(void *argument, const char *location, rx_bytes *out_content) {
    rx_additions *additions = argument;
    rx_arena *arena = additions->space->arena;
    rx_model *model = additions->model;
    const rx_part *part = find_file(arena, &additions->files, location);
    if (!part && *location) {
        part = find_file(arena, &additions->request_files, location);
        model->borrows_request |= part != NULL;
    }
    if (!part || !claim_part(additions, part, location)) {
        note_missing(model, location);
        return false;
    }
    if (!rx_table_get(&model->external_files, location))
        rx_table_set(&model->external_files, model->arena, rx_format(model->arena, "%s", location),
                     part);
    *out_content = part->content;
    return true;
}

rx_read_options rx_options_for_reader(rx_additions *additions, const char *entry) {
    rx_arena *arena = additions->model->arena;
    const rx_reading_options *asked = additions->asked, *stored = &additions->model->stored.reading;
    const rx_list_option *wanted = asked->outputs.given ? &asked->outputs : &stored->outputs;
    RX_VECTOR(const char *) outputs = {0};
    size_t count = rx_needs_all_outputs(asked, stored) ? 0 : wanted->count;
    for (size_t i = 0; i < count; i++)
        RX_PUSH(arena, &outputs, rx_format(arena, "%s", wanted->items[i].value));
    bool has_shapes = asked->shapes || stored->shapes;
    return (rx_read_options){.entry = entry,
                             .argument = additions,
                             .param_type = has_shapes ? param_type : NULL,
                             .weight = additions->weights.count ? weight : NULL,
                             .external_data = external_data,
                             .outputs = outputs.items,
                             .output_count = outputs.count};
}

/* A checkpoint often holds more than one function needs, so that is only a warning. */
static void report_unused_weights(rx_additions *additions) {
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < additions->weights.count; i++)
        if (!rx_table_get_address(&additions->used, &additions->weights.items[i]) && count++ == 0)
            first = additions->weights.items[i].name;
    if (!first)
        return;
    rx_diagnostic *warning =
        rx_report(additions->space->diagnostics, NULL, NULL, RX_CODE_UNKNOWN_INPUT,
                  "no parameter takes the weight `%s`%s", first,
                  count > 1 ? rx_format(additions->space->arena, ", nor %zu more", count - 1) : "");
    warning->severity = RX_WARNING;
    rx_hint_nearest_key(additions->space->diagnostics, warning, first, &additions->param_names);
}

void rx_report_unused_additions(rx_additions *additions) {
    const rx_call_space *space = additions->space;
    rx_json_reader reader = rx_reader_in(space, RX_CODE_INVALID_REQUEST);
    /* A function that failed before its parameters were read has used nothing. */
    if (additions->param_names.count == 0 && !rx_is_sound(space))
        return;
    RX_JSON_EACH (member, additions->asked->shapes) {
        if (rx_table_get_address(&additions->used, member))
            continue;
        rx_diagnostic *error = rx_json_complain(
            &reader, member, RX_CODE_UNKNOWN_INPUT, "`shapes` has `%s`, which %s of `%s`",
            member->key, strchr(member->key, '*') ? "matches no parameter" : "is no parameter",
            additions->model->entry->name);
        rx_json_point_at_key(&reader, member, error);
        rx_hint_nearest_key(space->diagnostics, error, member->key, &additions->param_names);
    }
    report_unused_weights(additions);
}
