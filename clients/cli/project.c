#include "project.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "patterns.h"

#define FORMAT_NAME "relaxd-project"
enum { FORMAT_VERSION = 1 };

typedef enum option_form { TEXTS, PAIRS, TEXT, PATH, SWITCH } option_form;

static const char *const form_names[] = {"a list of strings", "an object of strings", "a string",
                                         "a path", "true or false"};

static const struct project_option {
    const char *key;
    flag which;
    option_form form;
} project_options[] = {
    {"assume", FLAG_ASSUME, TEXTS},
    {"shapes", FLAG_SHAPE, PAIRS},
    {"expect", FLAG_EXPECT, PAIRS},
    {"strict", FLAG_STRICT, SWITCH},
    {"allow", FLAG_ALLOW, TEXTS},
    {"outputs", FLAG_OUTPUTS, TEXTS},
    {"function", FLAG_FUNCTION, TEXT},
    {"against", FLAG_AGAINST, PATH},
    {"independent", FLAG_INDEPENDENT, TEXTS},
};

static const struct project_option *option_named(const char *key) {
    for (size_t i = 0; i < COUNT_OF(project_options); i++)
        if (same(project_options[i].key, key))
            return &project_options[i];
    return NULL;
}

static bool has_form(const cJSON *value, option_form form) {
    if (form != TEXTS && form != PAIRS)
        return form == SWITCH ? cJSON_IsBool(value) : cJSON_IsString(value);
    bool fits = form == TEXTS ? cJSON_IsArray(value) : cJSON_IsObject(value);
    for (const cJSON *item = value->child; item; item = item->next)
        fits &= cJSON_IsString(item);
    return fits;
}

static void check_options(const char *path, const cJSON *options) {
    if (!cJSON_IsObject(options))
        die("in %s, `%s` must have an object of options", path, options->string);
    const cJSON *value;
    cJSON_ArrayForEach (value, options) {
        const struct project_option *option = option_named(value->string);
        if (!option)
            die("in %s, `%s` is no option: there are assume, shapes, expect, strict, allow, "
                "outputs, function, independent and against",
                path, value->string);
        if (!has_form(value, option->form))
            die("in %s, `%s` of `%s` must be %s", path, value->string, options->string,
                form_names[option->form]);
    }
}

static void check_header(const char *path, const cJSON *project) {
    if (!same(text_member(project, "format"), FORMAT_NAME))
        die("%s is no project file: it lacks \"format\": \"" FORMAT_NAME "\"", path);
    const cJSON *version = member(project, "version"), *item;
    if (!cJSON_IsNumber(version) || version->valuedouble != FORMAT_VERSION)
        die("%s must have \"version\": %d, which is what this relaxctl reads", path,
            FORMAT_VERSION);
    cJSON_ArrayForEach (item, project)
        if (!same(item->string, "format") && !same(item->string, "version") &&
            !same(item->string, "models"))
            die("%s has the key `%s`; options go under a pattern in `models`", path, item->string);
    if (!cJSON_IsObject(member(project, "models")) || !member(project, "models")->child)
        die("%s must have `models`: an object of patterns, each with its options", path);
}

static const char *beside(const char *project_file, const char *path) {
    const char *folder = dirname(formatted("%s", project_file));
    return *path == '/' || same(folder, ".") ? path : formatted("%s/%s", folder, path);
}

const char *project_path(const arguments *given) {
    const char *named = flag_value(given, FLAG_PROJECT);
    return named ? named : access(PROJECT_FILE, F_OK) == 0 ? PROJECT_FILE : NULL;
}

const cJSON *read_project(const session *self) {
    cJSON *by_model = json_object();
    const char *path = project_path(self->given);
    if (!path)
        return by_model;
    const cJSON *options, *file;
    const cJSON *project =
        read_object_file(self, path, read_file(path), rx_read_json_object, "a project file");
    check_header(path, project);
    cJSON_ArrayForEach (options, member(project, "models")) {
        check_options(path, options);
        const cJSON *files = files_matching(beside(path, ""), options->string);
        /* A model that has moved must not go unchecked. */
        if (!files->child && self->given->operand_count == 0)
            die("in %s, the pattern `%s` matches no file", path, options->string);
        cJSON_ArrayForEach (file, files) {
            cJSON *list = member(by_model, file->valuestring);
            cJSON_AddItemToArray(list ? list : cJSON_AddArrayToObject(by_model, file->valuestring),
                                 cJSON_Duplicate(options, true));
        }
    }
    return by_model;
}

static void add_values(const arguments *given, const cJSON *value, cJSON *out_values) {
    const cJSON *item;
    option_form form = option_named(value->string)->form;
    if (form == SWITCH)
        append_text(out_values, cJSON_IsTrue(value) ? "true" : "false");
    else if (form == PATH)
        append_text(out_values, beside(project_path(given), value->valuestring));
    else if (form == TEXT)
        append_text(out_values, value->valuestring);
    cJSON_ArrayForEach (item, value)
        append_text(out_values, form == PAIRS ? formatted("%s=%s", item->string, item->valuestring)
                                              : item->valuestring);
}

static const cJSON *options_of(const cJSON *project, const char *model) {
    struct stat wanted, listed;
    const cJSON *found = member(project, model);
    if (found || stat(model, &wanted) != 0)
        return found;
    cJSON_ArrayForEach (found, project)
        if (stat(found->string, &listed) == 0 && listed.st_dev == wanted.st_dev &&
            listed.st_ino == wanted.st_ino)
            break;
    return found;
}

const arguments *with_project_options(const arguments *given, const cJSON *project,
                                      const char *model) {
    arguments *merged = allocate(sizeof *merged);
    *merged = *given;
    const cJSON *applying = options_of(project, model), *options, *value;
    for (size_t i = 0; applying && i < COUNT_OF(project_options); i++) {
        const struct project_option *option = &project_options[i];
        cJSON *values = merged->values[option->which] = json_array();
        cJSON_ArrayForEach (options, applying)
            if (member(options, option->key))
                add_values(given, member(options, option->key), values);
        cJSON_ArrayForEach (value, given->values[option->which])
            append_text(values, value->valuestring);
    }
    return merged;
}

cJSON *new_project(void) {
    cJSON *project = json_object();
    set_text(project, "format", FORMAT_NAME);
    cJSON_AddNumberToObject(project, "version", FORMAT_VERSION);
    cJSON_AddObjectToObject(project, "models");
    return project;
}
