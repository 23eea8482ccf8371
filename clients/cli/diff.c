#include <sys/stat.h>

#include "commands.h"
#include "files.h"
#include "interface.h"
#include "model.h"
#include "report.h"
#include "symbols.h"

/* Of a saved interface or a model. Gives NULL after it has said why. */
static const cJSON *load_side(const session *self, const char *operand, outcome *out_result) {
    struct stat status;
    if (stat(operand, &status) == 0 && S_ISREG(status.st_mode)) {
        const cJSON *saved = read_interface(operand, read_file(operand));
        if (saved)
            return saved;
    }
    cJSON *entry = json_object();
    *out_result = examine_model(self, operand, entry);
    if (*out_result != OUTCOME_FINE) {
        print_diagnostics(self, member(entry, "diagnostics"));
        return NULL;
    }
    if (!member(entry, "interface"))
        die("%s has no function `main`; name its entry with --function", operand);
    return member(entry, "interface");
}

static void add_change(cJSON *changes, const char *section, const char *name, const char *old,
                       const char *new) {
    cJSON *change = append_object(changes);
    set_text(change, "section", section);
    set_text(change, "name", name);
    set_text(change, "old", old);
    set_text(change, "new", new);
}

typedef struct differ {
    const cJSON *old, *new, *renamed;
    cJSON *changes;
} differ;

/* A symbol that only has another name is no change. */
static void compare_texts(const differ *work, const char *section, const char *name,
                          const char *old, const char *new) {
    bool is_unchanged = new ? same(old, substituted(new, work->renamed)) : !old;
    if (!is_unchanged)
        add_change(work->changes, section, name, old, new);
}

static const char *named_type_text(const cJSON *item) {
    return item ? type_text(member(item, "struct_info")) : NULL;
}

static void compare_named(const differ *work, const char *section) {
    const cJSON *item, *olds = member(work->old, section), *news = member(work->new, section);
    cJSON_ArrayForEach (item, olds) {
        const char *name = text_member(item, "name");
        compare_texts(work, section, name, named_type_text(item),
                      named_type_text(find_named(news, name, NULL)));
    }
    cJSON_ArrayForEach (item, news)
        if (!find_named(olds, text_member(item, "name"), NULL))
            add_change(work->changes, section, text_member(item, "name"), NULL,
                       named_type_text(item));
}

static void compare_conditions(const differ *work, const char *section) {
    const cJSON *item, *olds = member(work->old, section), *news = member(work->new, section);
    cJSON *restated = json_array();
    cJSON_ArrayForEach (item, news)
        append_text(restated, substituted(item->valuestring, work->renamed));
    cJSON_ArrayForEach (item, olds)
        if (!lists_text(restated, item->valuestring))
            add_change(work->changes, section, NULL, item->valuestring, NULL);
    cJSON_ArrayForEach (item, news)
        if (!lists_text(olds, substituted(item->valuestring, work->renamed)))
            add_change(work->changes, section, NULL, NULL, item->valuestring);
}

static const char *cost_text(const cJSON *interface, const char *name) {
    const cJSON *formula = member(member(interface, "cost"), name);
    return formula ? dim_text(formula) : NULL;
}

static cJSON *list_changes(const cJSON *old, const cJSON *new, const cJSON *renamed) {
    static const char *const costs[] = {"parameters", "flops", "peak_activation_bytes"};
    differ work = {old, new, renamed, json_array()};
    const cJSON *symbol;
    cJSON_ArrayForEach (symbol, renamed)
        if (!same(symbol->string, symbol->valuestring))
            add_change(work.changes, "symbols", NULL, symbol->valuestring, symbol->string);
    compare_named(&work, "inputs");
    compare_named(&work, "outputs");
    compare_conditions(&work, "assumed");
    compare_conditions(&work, "requires");
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        compare_texts(&work, "cost", costs[i], cost_text(old, costs[i]), cost_text(new, costs[i]));
    return work.changes;
}

static void print_side(const printer *to, const cJSON *change, const char *side) {
    const char *name = text_member(change, "name"), *text = text_member(change, side);
    bool is_old = same(side, "old");
    if (text)
        fprintf(to->out, "  %s\n",
                painted(to, is_old ? RED : GREEN,
                        formatted("%c %s%s%s", is_old ? '-' : '+', name ? name : "",
                                  name ? ": " : "", text)));
}

static void print_changes(const printer *to, const cJSON *changes, const comparison *found) {
    const char *section = NULL;
    const cJSON *item;
    cJSON_ArrayForEach (item, changes) {
        if (!same(section, text_member(item, "section")))
            fprintf(to->out, "%s\n", section = text_or_empty(item, "section"));
        print_side(to, item, "old");
        print_side(to, item, "new");
    }
    fputs(section ? "\n" : "", to->out);
    cJSON_ArrayForEach (item, found->breaks)
        print_diagnostic(to, item);
    if (found->result == OUTCOME_FINE)
        fputs(section ? "the new model can take the place of the old\n"
                      : "no difference in inputs, outputs, requirements or cost\n",
              to->out);
}

outcome command_diff(const session *self) {
    bool as_json = wants_json(self->given);
    outcome result = OUTCOME_FINE;
    const cJSON *old = load_side(self, self->given->operands[0], &result);
    session like_old = *self;
    like_old.ignores_file_ranges = !member(old, "assumed_from_file");
    const cJSON *new = old ? load_side(&like_old, self->given->operands[1], &result) : NULL;
    if (!new)
        return result;
    comparison found = compare_interfaces(self, old, new);
    const cJSON *changes = list_changes(old, new, found.renamed);
    if (as_json) {
        cJSON *report = json_object();
        cJSON_AddNumberToObject(report, "version", 1);
        cJSON_AddBoolToObject(report, "ok", found.result == OUTCOME_FINE);
        set_copy(report, "changes", changes);
        set_copy(report, "diagnostics", found.breaks);
        json_print(stdout, report);
    } else {
        print_changes(&(printer){stdout, wants_color(self->given, stdout)}, changes, &found);
    }
    return found.result;
}
