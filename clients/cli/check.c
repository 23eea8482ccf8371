#include "assumptions.h"
#include "commands.h"
#include "files.h"
#include "interface.h"
#include "model.h"
#include "project.h"
#include "report.h"

static void write_json(const printer *to, const cJSON *report) {
    json_print(to->out, report);
}

static report_writer *writer_named(const char *name) {
    static const struct {
        const char *name;
        report_writer *write;
    } writers[] = {{"text", write_text},
                   {"json", write_json},
                   {"sarif", write_sarif},
                   {"junit", write_junit},
                   {"github", write_github}};
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        if (same(name ? name : "text", writers[i].name))
            return writers[i].write;
    die("a report is text, json, sarif, junit or github, not `%s`", name);
}

/* With no report, this only makes sure that the flags are right. */
static void write_reports(const arguments *given, const cJSON *report) {
    report_writer *write = writer_named(flag_value(given, FLAG_FORMAT));
    printer to = {stdout, wants_color(given, stdout)};
    if (report)
        write(&to, report);
    const cJSON *pair;
    cJSON_ArrayForEach (pair, given->values[FLAG_REPORT]) {
        const char *format, *path = split_pair(FLAG_REPORT, pair->valuestring, &format);
        write = writer_named(format);
        if (!report)
            continue;
        to = (printer){open_output(path)};
        write(&to, report);
        close_output(to.out, path);
    }
}

static const cJSON *read_baseline(const char *path) {
    const cJSON *interface = path ? read_interface(path, read_file(path)) : NULL;
    if (path && !interface)
        die("%s is not an interface that --save has written", path);
    return interface;
}

static const cJSON *interface_in(const cJSON *entry) {
    if (!member(entry, "interface"))
        die("%s has no function `main`; name its entry with --function",
            text_member(entry, "file"));
    return member(entry, "interface");
}

static outcome hold_against(const session *self, const cJSON *baseline, cJSON *entry) {
    size_t scope = scope_open();
    comparison found = compare_interfaces(self, baseline, interface_in(entry));
    for (cJSON *item; (item = cJSON_DetachItemFromArray(found.breaks, 0)) != NULL;) {
        set_text(item, "file", text_member(entry, "file"));
        cJSON_AddItemToArray(member(entry, "diagnostics"), item);
    }
    scope_close(scope);
    return found.result;
}

static void save_interface(const char *path, const cJSON *interface) {
    FILE *out = open_output(path);
    json_print(out, interface);
    close_output(out, path);
}

/* The first look tells which symbols stand for the saved ones. */
static outcome examine_as_saved(session *own, const char *operand, const cJSON *baseline,
                                cJSON *entry) {
    outcome result = examine_model(own, operand, entry);
    const cJSON *interface = member(entry, "interface");
    own->assume = interface ? saved_assumptions(own, baseline, interface) : NULL;
    if (!own->assume || !own->assume->child)
        return result;
    clear_entry(entry);
    return examine_model(own, operand, entry);
}

/* `applied` is NULL where the model is the only one, and so must have every symbol. */
static outcome check_model(const session *self, const cJSON *project, const char *operand,
                           cJSON *applied, cJSON *entry) {
    size_t scope = scope_open();
    session own = *self;
    own.given = with_project_options(self->given, project, operand);
    const cJSON *baseline = read_baseline(flag_value(own.given, FLAG_AGAINST));
    own.ignores_file_ranges = baseline && !member(baseline, "assumed_from_file");
    if (!stored_name(operand) && !try_read_file(operand, &own.model_content))
        own.model_content = (rx_bytes){0};
    outcome result = baseline && !given_assumptions(&own)->child
                         ? examine_as_saved(&own, operand, baseline, entry)
                     : applied ? examine_with_own_conditions(&own, operand, applied, entry)
                               : examine_model(&own, operand, entry);
    /* A break explains a failure under the saved assumptions, which the user did not type. */
    bool is_comparable = result == OUTCOME_ERRORS && own.assume && member(entry, "interface");
    if (baseline && (result == OUTCOME_FINE || is_comparable)) {
        outcome compared = hold_against(self, baseline, entry);
        result = compared > result ? compared : result;
        set_status(entry, result);
    }
    scope_close(scope);
    return result;
}

static const cJSON *models_to_check(const arguments *given, const cJSON *project) {
    cJSON *models = json_array();
    for (int i = 0; i < given->operand_count; i++)
        append_text(models, given->operands[i]);
    for (const cJSON *listed = project->child; listed && !given->operand_count;
         listed = listed->next)
        append_text(models, listed->string);
    if (!models->child)
        die("usage: relaxctl check [FLAG]... MODEL...; without a MODEL it needs the "
            "file " PROJECT_FILE ", which `relaxctl init` writes");
    return models;
}

/* A pattern's conditions may be meant for other models than those that were named. */
static void excuse_project_conditions(const cJSON *project, cJSON *applied) {
    const cJSON *model, *options, *condition;
    cJSON_ArrayForEach (model, project)
        cJSON_ArrayForEach (options, model)
            cJSON_ArrayForEach (condition, member(options, "assume"))
                if (!lists_text(applied, condition->valuestring))
                    append_text(applied, condition->valuestring);
}

outcome command_check(const session *self) {
    const arguments *given = self->given;
    const cJSON *project = read_project(self), *models = models_to_check(given, project), *model;
    const char *save_to = flag_value(given, FLAG_SAVE);
    if (save_to && models->child->next)
        die("--save records one model, and %d were given", cJSON_GetArraySize(models));
    write_reports(given, NULL);

    cJSON *report = json_object();
    cJSON_AddNumberToObject(report, "version", 1);
    cJSON *entries = cJSON_AddArrayToObject(report, "files");
    cJSON *applied = models->child->next || project->child ? json_array() : NULL;
    if (given->operand_count > 0)
        excuse_project_conditions(project, applied);
    outcome worst = OUTCOME_FINE;
    cJSON_ArrayForEach (model, models) {
        outcome result =
            check_model(self, project, model->valuestring, applied, append_object(entries));
        worst = result > worst ? result : worst;
    }
    if (report_stray_conditions(entries, applied) && worst == OUTCOME_FINE)
        worst = OUTCOME_ERRORS;
    cJSON_AddBoolToObject(report, "ok", worst == OUTCOME_FINE);
    if (save_to && worst == OUTCOME_FINE)
        save_interface(save_to, interface_in(entries->child));
    write_reports(given, report);
    return worst;
}
