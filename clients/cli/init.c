/* `relaxctl init`: a project file in which each model assumes what is suggested for it. */
#include <unistd.h>

#include "commands.h"
#include "escape.h"
#include "files.h"
#include "model.h"
#include "patterns.h"
#include "project.h"
#include "report.h"

static const cJSON *models_named(const arguments *given) {
    cJSON *models = json_array();
    for (int i = 0; i < given->operand_count; i++) {
        if (access(given->operands[i], R_OK) != 0)
            die("cannot read %s; a project lists files", given->operands[i]);
        if (!lists_text(models, given->operands[i]))
            append_text(models, given->operands[i]);
    }
    return models->child ? models : files_matching("", "**/*.onnx");
}

static bool has_code(const cJSON *entry, const char *code) {
    const cJSON *diagnostic;
    cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics"))
        if (same(text_member(diagnostic, "code"), code))
            return true;
    return false;
}

/* NULL if the suggestions should make its check pass. */
static const char *remaining_trouble(const cJSON *entry, outcome result) {
    if (member(entry, "baked_in"))
        return "a size of the example input looks baked in, which is not assumed away";
    if (!member(entry, "suggested"))
        return result == OUTCOME_FINE ? "no plain conditions prove it" : "it has errors";
    return has_code(entry, "unchecked") ? "some of it cannot be checked" : NULL;
}

static void add_to_project(const session *self, const char *path, cJSON *models) {
    size_t scope = scope_open();
    cJSON *entry = json_object();
    outcome result = examine_model(self, path, entry);
    if (result == OUTCOME_TROUBLE) {
        print_diagnostics(self, member(entry, "diagnostics"));
        die("%s could not be checked", path);
    }
    cJSON *options = cJSON_AddObjectToObject(models, pattern_of_path(path));
    cJSON *assume = cJSON_AddArrayToObject(options, "assume");
    cJSON_AddTrueToObject(options, "strict");
    buffer *shown = buffer_new();
    const cJSON *condition;
    cJSON_ArrayForEach (condition, member(entry, "suggested")) {
        if (!cJSON_IsString(condition) || is_baked_in(entry, condition->valuestring))
            continue;
        append_text(assume, condition->valuestring);
        buffer_add(shown, formatted("%s%s", shown->size ? ", " : "", condition->valuestring));
    }
    const char *trouble = remaining_trouble(entry, result);
    printf("%s\n",
           visible(formatted("%s: assumes %s%s%s", path, shown->size ? shown->data : "nothing",
                             trouble ? "; it will fail, since " : "", trouble ? trouble : "")));
    scope_close(scope);
}

outcome command_init(const session *self) {
    if (access(PROJECT_FILE, F_OK) == 0)
        die(PROJECT_FILE " is there already; edit it, or remove it first");
    const cJSON *model, *models = models_named(self->given);
    if (!models->child)
        die("there is no .onnx file below this folder; name the models");
    cJSON *project = new_project();
    cJSON_ArrayForEach (model, models)
        add_to_project(self, model->valuestring, member(project, "models"));
    FILE *out = open_output(PROJECT_FILE);
    json_print(out, project);
    close_output(out, PROJECT_FILE);
    puts("wrote " PROJECT_FILE
         "; see that it assumes the sizes you serve, then run `relaxctl check`");
    return OUTCOME_FINE;
}
