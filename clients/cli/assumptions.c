#include "assumptions.h"

#include <stdlib.h>

#include "interface.h"
#include "model.h"
#include "symbols.h"

cJSON *given_assumptions(const session *self) {
    cJSON *all = json_array();
    const cJSON *item, *in_envelope = member(self->envelope_fields, "assume");
    append_text(all, cJSON_GetStringValue(in_envelope));
    cJSON_ArrayForEach (item, in_envelope)
        append_text(all, cJSON_GetStringValue(item));
    cJSON_ArrayForEach (item, self->given->values[FLAG_ASSUME])
        append_text(all, item->valuestring);
    return all;
}

/* The position of the first condition with a symbol that the model lacks, or -1. */
static int first_foreign_condition(const cJSON *entry) {
    static const char path[] = "/assume";
    const cJSON *diagnostic;
    cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics")) {
        const char *at = text_or_empty(diagnostic, "path");
        if (same(text_member(diagnostic, "code"), "unknown-symbol") &&
            strncmp(at, path, strlen(path)) == 0)
            return at[strlen(path)] ? (int)strtol(at + strlen(path) + 1, NULL, 10) : 0;
    }
    return -1;
}

outcome examine_with_own_conditions(const session *self, const char *operand, cJSON *applied,
                                    cJSON *out_entry) {
    session own = *self;
    cJSON *conditions = given_assumptions(self), *left_out = json_array();
    outcome result = examine_model(self, operand, out_entry);
    for (int at;
         (at = first_foreign_condition(out_entry)) >= 0 && at < cJSON_GetArraySize(conditions);) {
        cJSON_AddItemToArray(left_out, cJSON_DetachItemFromArray(conditions, at));
        own.assume = conditions;
        clear_entry(out_entry);
        result = examine_model(&own, operand, out_entry);
    }
    if (left_out->child)
        set_copy(out_entry, "not_applied", left_out);
    const cJSON *condition;
    cJSON_ArrayForEach (condition, conditions)
        if (!lists_text(applied, condition->valuestring))
            append_text(applied, condition->valuestring);
    return result;
}

bool report_stray_conditions(cJSON *entries, cJSON *applied) {
    bool any = false;
    cJSON *entry;
    const cJSON *condition;
    cJSON_ArrayForEach (entry, entries) {
        cJSON_ArrayForEach (condition, member(entry, "not_applied")) {
            if (lists_text(applied, condition->valuestring))
                continue;
            append_text(applied, condition->valuestring); /* once is enough */
            cJSON *error = append_object(member(entry, "diagnostics"));
            set_text(error, "severity", "error");
            set_text(error, "code", "unknown-symbol");
            set_text(error, "message",
                     formatted("no model has all the symbols of `%s`", condition->valuestring));
            set_text(error, "path", "/assume");
            set_text(error, "file", text_member(entry, "file"));
            if (same(text_member(entry, "status"), "passed"))
                set_status(entry, OUTCOME_ERRORS);
            any = true;
        }
    }
    return any;
}

/* NULL if one of its symbols has no counterpart. */
static const char *translated(const char *condition, const cJSON *new_names) {
    cJSON *symbols = json_array();
    collect_symbols(condition, symbols);
    const cJSON *symbol;
    cJSON_ArrayForEach (symbol, symbols)
        if (!member(new_names, symbol->valuestring))
            return NULL;
    return substituted(condition, new_names);
}

static bool is_default(const char *condition) {
    static const char ending[] = " >= 1";
    return ends_with(condition, ending) &&
           is_symbol(formatted("%.*s", (int)(strlen(condition) - strlen(ending)), condition));
}

const cJSON *saved_assumptions(const session *self, const cJSON *saved, const cJSON *newer) {
    cJSON *new_names = json_object(), *conditions = json_array();
    const cJSON *item, *renamed = compare_interfaces(self, saved, newer).renamed;
    cJSON_ArrayForEach (item, renamed)
        set_text(new_names, item->valuestring, item->string);
    cJSON_ArrayForEach (item, member(saved, "assumed"))
        if (!is_default(item->valuestring))
            append_text(conditions, translated(item->valuestring, new_names));
    return conditions;
}
