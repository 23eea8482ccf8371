/* Reports for people. */
#include <unistr.h>

#include "escape.h"
#include "files.h"
#include "interface.h"
#include "report.h"
#include "source.h"
#include "symbols.h"

/* A module may be one long line. */
enum { QUOTED_BEFORE = 50, QUOTED_AFTER = 40 };

const char *painted(const printer *to, const char *color, const char *text) {
    return to->color ? formatted("\033[%sm%s\033[0m", color, visible(text)) : visible(text);
}

const char *place_in_model(const cJSON *diagnostic) {
    static const char *const fields[][2] = {
        {"binding", "in"}, {"function", "of"}, {"node", "at the node"}};
    buffer *out = buffer_new();
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *name = text_member(diagnostic, fields[i][0]);
        const char *word = !out->size && same(fields[i][1], "of") ? "in" : fields[i][1];
        if (name)
            buffer_add(out, formatted("%s%s `%s`", out->size ? " " : "", word, name));
    }
    return out->data;
}

const char *full_message(const cJSON *diagnostic) {
    const char *place = place_in_model(diagnostic), *hint = text_member(diagnostic, "hint");
    if (member(diagnostic, "source") && text_member(diagnostic, "file"))
        place = formatted("%s, %s", text_member(diagnostic, "file"), place);
    return formatted("%s%s%s%s%s", place, *place ? ": " : "", text_or_empty(diagnostic, "message"),
                     hint ? "; hint: " : "", hint ? hint : "");
}

static void quote_line(const printer *to, const char *path, long long number, long long column) {
    rx_bytes line = line_of_file(path, number);
    if (line.size == 0)
        return;
    buffer *quoted = buffer_new();
    buffer_add(quoted, column > QUOTED_BEFORE ? "..." : "");
    size_t before = quoted->size, offset = 0;
    for (long long at = 1; offset < line.size && at - column <= QUOTED_AFTER; at++) {
        const uint8_t *bytes = (const uint8_t *)line.data + offset;
        ucs4_t character;
        size_t size = (size_t)u8_mbtouc(&character, bytes, line.size - offset);
        if (at > column - QUOTED_BEFORE && character != '\r')
            buffer_append(quoted, character == '\t' ? (const uint8_t *)" " : bytes, size);
        before = at < column ? quoted->size : before;
        offset += size;
    }
    buffer_add(quoted, offset < line.size ? "..." : "");
    const char *lead = visible(formatted("%.*s", (int)before, quoted->data));
    const char *bar = painted(to, BLUE, "|");
    fprintf(to->out, "   %s %s\n   %s %*s%s\n", bar, visible(quoted->data), bar,
            (int)u8_mbsnlen((const uint8_t *)lead, strlen(lead)), "", painted(to, RED, "^"));
}

void print_diagnostic(const printer *to, const cJSON *diagnostic) {
    size_t scope = scope_open();
    const char *severity = text_or_empty(diagnostic, "severity");
    const char *color = same(severity, "error") ? RED : same(severity, "warning") ? YELLOW : BLUE;
    fprintf(to->out, "%s: %s\n",
            painted(to, color, formatted("%s[%s]", severity, text_or_empty(diagnostic, "code"))),
            visible(text_or_empty(diagnostic, "message")));
    file_place at = place_of(diagnostic);
    const char *place = place_in_model(diagnostic);
    const char *code = text_member(member(diagnostic, "source"), "text");
    if (*at.file || *place)
        fprintf(to->out, "  %s %s%s%s\n", painted(to, BLUE, "-->"), visible(place_text(at)),
                *at.file && *place ? " " : "", visible(place));
    if (code)
        fprintf(to->out, "   %s %s\n", painted(to, BLUE, "|"), visible(code));
    else if (at.line && at.column)
        quote_line(to, at.file, at.line, at.column);
    if (text_member(diagnostic, "hint"))
        fprintf(to->out, "   %s hint: %s\n", painted(to, BLUE, "="),
                visible(text_member(diagnostic, "hint")));
    scope_close(scope);
}

void print_diagnostics(const session *self, const cJSON *diagnostics) {
    printer to = {stderr, wants_color(self->given, stderr)};
    cJSON *diagnostic;
    cJSON_ArrayForEach (diagnostic, diagnostics) {
        if (is_in_envelope(self, diagnostic) && !member(diagnostic, "file"))
            set_text(diagnostic, "file", flag_value(self->given, FLAG_REQUEST));
        print_diagnostic(&to, diagnostic);
    }
}

int count_status(const cJSON *report, const char *status) {
    int count = 0;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, member(report, "files"))
        count += same(text_member(entry, "status"), status);
    return count;
}

const char *summary_of(const cJSON *report) {
    int unchecked = count_status(report, "unchecked");
    return formatted("%d passed, %d failed%s", count_status(report, "passed"),
                     count_status(report, "failed"),
                     unchecked ? formatted(", %d unchecked", unchecked) : "");
}

static void print_conditions(const printer *to, const char *key, const cJSON *conditions) {
    const cJSON *condition;
    cJSON_ArrayForEach (condition, conditions)
        fprintf(to->out, "%s%s%s", condition == conditions->child ? formatted("  %s: ", key) : ", ",
                visible(dim_text(condition)), condition->next ? "" : "\n");
}

bool is_baked_in(const cJSON *entry, const char *condition) {
    cJSON *symbols = json_array();
    collect_symbols(condition, symbols);
    const cJSON *symbol;
    cJSON_ArrayForEach (symbol, symbols)
        if (lists_text(member(entry, "baked_in"), symbol->valuestring))
            return true;
    return false;
}

/* A condition that would hide a bug is named, and not offered as a flag. */
static void print_suggestion(const printer *to, const cJSON *entry) {
    buffer *flags = buffer_new(), *baked = buffer_new();
    const cJSON *item;
    cJSON_ArrayForEach (item, member(entry, "suggested")) {
        const char *condition = dim_text(item);
        if (is_baked_in(entry, condition))
            buffer_add(baked, formatted("%s%s", baked->size ? " and " : "", condition));
        else if (!strchr(condition, '\''))
            buffer_add(flags, formatted(" --assume '%s'", condition));
    }
    const char *file = visible(text_or_empty(entry, "file"));
    if (baked->size)
        fprintf(to->out, "%s works only where %s: a size of the example input looks baked in\n",
                file, painted(to, RED, baked->data));
    if (flags->size)
        fprintf(to->out, "%s %s%s\n", file,
                baked->size ? "also needs" : "has its requirements met by",
                painted(to, GREEN, flags->data));
    if (baked->size || flags->size)
        fputc('\n', to->out);
}

static void print_entry(const printer *to, const cJSON *entry) {
    print_suggestion(to, entry);
    const cJSON *diagnostic;
    cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics")) {
        print_diagnostic(to, diagnostic);
        fputc('\n', to->out);
    }
    if (member(entry, "diagnostics_left_out"))
        fprintf(to->out, "and %lld more\n\n", int_member(entry, "diagnostics_left_out"));
    const char *status = text_or_empty(entry, "status");
    fprintf(to->out, "%s %s\n", painted(to, same(status, "passed") ? GREEN : RED, status),
            visible(text_or_empty(entry, "file")));
    print_conditions(to, "assumed", member(member(entry, "interface"), "assumed"));
    print_conditions(to, "assumed from names", member(entry, "assumed_from_names"));
    print_conditions(to, "not applied", member(entry, "not_applied"));
    print_conditions(to, "requires", member(member(entry, "interface"), "requires"));
}

void write_text(const printer *to, const cJSON *report) {
    const cJSON *entry, *entries = member(report, "files");
    cJSON_ArrayForEach (entry, entries) {
        if (entry != entries->child && cJSON_GetArraySize(member(entry, "diagnostics")))
            fputc('\n', to->out);
        print_entry(to, entry);
    }
    if (cJSON_GetArraySize(entries) > 1)
        fprintf(to->out, "\n%s\n", summary_of(report));
}
