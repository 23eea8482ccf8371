#include "commands.h"
#include "files.h"
#include "interface.h"
#include "model.h"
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
    set_status(entry, found.result);
    scope_close(scope);
    return found.result;
}

static void save_interface(const char *path, const cJSON *interface) {
    FILE *out = open_output(path);
    json_print(out, interface);
    close_output(out, path);
}

outcome command_check(const session *self) {
    const arguments *given = self->given;
    const char *save_to = flag_value(given, FLAG_SAVE);
    if (save_to && given->operand_count > 1)
        die("--save records one model, and %d were given", given->operand_count);
    write_reports(given, NULL);
    const cJSON *baseline = read_baseline(flag_value(given, FLAG_AGAINST));

    cJSON *report = json_object();
    cJSON_AddNumberToObject(report, "version", 1);
    cJSON *entries = cJSON_AddArrayToObject(report, "files");
    outcome worst = OUTCOME_FINE;
    for (int i = 0; i < given->operand_count; i++) {
        cJSON *entry = append_object(entries);
        outcome result = examine_model(self, given->operands[i], entry);
        if (result == OUTCOME_FINE && baseline)
            result = hold_against(self, baseline, entry);
        worst = result > worst ? result : worst;
    }
    cJSON_AddBoolToObject(report, "ok", worst == OUTCOME_FINE);
    if (save_to && worst == OUTCOME_FINE)
        save_interface(save_to, interface_in(entries->child));
    write_reports(given, report);
    return worst;
}
