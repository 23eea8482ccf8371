/* Reports for CI systems: SARIF 2.1.0, JUnit XML, and the workflow commands of GitHub Actions. */
#include <ctype.h>

#include "escape.h"
#include "report.h"
#include "source.h"

/* ---- SARIF ---- */

static const char *uri_of(const char *path) {
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    return formatted("%s%s", *path == '/' ? "file://" : "", uri_encoded(path, "/"));
}

/* In a message, `[text](target)` would be a link, and `{0}` a placeholder. */
static const char *sarif_text(const char *text) {
    buffer *out = buffer_new();
    for (const char *at = text; *at; at++) {
        bool is_link = strchr("[]\\", *at) && strstr(text, "](");
        buffer_add(out, is_link ? "\\" : "");
        buffer_append(out, at, 1);
        buffer_append(out, at, *at == '{' || *at == '}');
    }
    return out->data;
}

static void add_location(cJSON *finding, const cJSON *diagnostic) {
    cJSON *location = append_object(cJSON_AddArrayToObject(finding, "locations"));
    cJSON *physical = cJSON_AddObjectToObject(location, "physicalLocation");
    file_place at = place_of(diagnostic);
    set_text(cJSON_AddObjectToObject(physical, "artifactLocation"), "uri", uri_of(at.file));
    /* Code scanning wants a line even of a binary file. */
    cJSON *region = cJSON_AddObjectToObject(physical, "region");
    cJSON_AddNumberToObject(region, "startLine", at.line ? (double)at.line : 1);
    if (at.column)
        cJSON_AddNumberToObject(region, "startColumn", (double)at.column);
    if (text_member(diagnostic, "binding"))
        set_text(append_object(cJSON_AddArrayToObject(location, "logicalLocations")), "name",
                 text_member(diagnostic, "binding"));
}

static cJSON *add_finding(cJSON *findings, const cJSON *diagnostic) {
    cJSON *finding = append_object(findings);
    set_text(finding, "level", text_member(diagnostic, "severity"));
    set_text(cJSON_AddObjectToObject(finding, "message"), "text",
             sarif_text(full_message(diagnostic)));
    add_location(finding, diagnostic);
    return finding;
}

/* The rows of the manual's tables of codes. */
static const struct {
    const char *code, *meaning;
} meanings[] = {
#include "code_meanings.inc"
};

/* Code scanning requires both descriptions and the help. */
static void add_rule(cJSON *rules, const char *code) {
    const char *meaning = "A finding of a newer daemon.";
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (same(meanings[i].code, code))
            meaning = meanings[i].meaning;
    char *title = formatted("%s", code);
    for (char *dash = title; (dash = strchr(dash, '-')) != NULL;)
        *dash = ' ';
    title[0] = (char)toupper((unsigned char)title[0]);
    const char *help =
        formatted("%s The result's message names the cause and its place in the model. `relaxctl "
                  "infer MODEL` shows the shape of each binding, and docs/diagnostics.md in the "
                  "manual of relaxd explains the codes.",
                  meaning);
    const char *const texts[][2] = {
        {"shortDescription", title}, {"fullDescription", meaning}, {"help", help}};
    cJSON *rule = append_object(rules);
    set_text(rule, "id", code);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        set_text(cJSON_AddObjectToObject(rule, texts[i][0]), "text", sarif_text(texts[i][1]));
}

void write_sarif(const printer *to, const cJSON *report) {
    cJSON *log = json_object(), *codes = json_array();
    set_text(log, "$schema", "https://json.schemastore.org/sarif-2.1.0.json");
    set_text(log, "version", "2.1.0");
    cJSON *run = append_object(cJSON_AddArrayToObject(log, "runs"));
    cJSON *driver = cJSON_AddObjectToObject(cJSON_AddObjectToObject(run, "tool"), "driver");
    set_text(driver, "name", "relaxctl");
    set_text(driver, "version", rx_version());
    set_text(run, "columnKind", "unicodeCodePoints");
    cJSON *invocation = append_object(cJSON_AddArrayToObject(run, "invocations"));
    cJSON_AddBoolToObject(invocation, "executionSuccessful", !count_status(report, "unchecked"));
    cJSON *troubles = cJSON_AddArrayToObject(invocation, "toolExecutionNotifications");
    cJSON *rules = cJSON_AddArrayToObject(driver, "rules");
    cJSON *results = cJSON_AddArrayToObject(run, "results");

    const cJSON *entry, *diagnostic;
    cJSON_ArrayForEach (entry, member(report, "files")) {
        cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics")) {
            const char *code = text_or_empty(diagnostic, "code");
            if (same(text_member(entry, "status"), "unchecked")) {
                add_finding(troubles, diagnostic);
                continue;
            }
            set_text(add_finding(results, diagnostic), "ruleId", code);
            if (!lists_text(codes, code)) {
                append_text(codes, code);
                add_rule(rules, code);
            }
        }
    }
    json_print(to->out, log);
}

/* ---- JUnit: each model is a test case ---- */

static void put_diagnostic_lines(FILE *out, const cJSON *entry) {
    const cJSON *diagnostic;
    cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics")) {
        fprintf(
            out, "%s\n",
            xml_escaped(formatted("%s: %s[%s]: %s", place_text(place_of(diagnostic)),
                                  text_or_empty(diagnostic, "severity"),
                                  text_or_empty(diagnostic, "code"), full_message(diagnostic))));
    }
}

static const cJSON *first_error(const cJSON *entry) {
    const cJSON *diagnostic;
    cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics"))
        if (same(text_member(diagnostic, "severity"), "error"))
            break;
    return diagnostic;
}

static void put_test_case(FILE *out, const cJSON *entry) {
    const char *file = xml_escaped(text_or_empty(entry, "file"));
    const char *status = text_member(entry, "status");
    const char *element = same(status, "passed")   ? "system-out"
                          : same(status, "failed") ? "failure"
                                                   : "error";
    fprintf(out, "    <testcase classname=\"relaxctl.check\" name=\"%s\" file=\"%s\">\n      <%s",
            file, file, element);
    if (!same(status, "passed"))
        fprintf(out, " type=\"%s\" message=\"%s\"",
                xml_escaped(text_or_empty(first_error(entry), "code")),
                xml_escaped(text_or_empty(first_error(entry), "message")));
    fputc('>', out);
    put_diagnostic_lines(out, entry);
    fprintf(out, "</%s>\n    </testcase>\n", element);
}

void write_junit(const printer *to, const cJSON *report) {
    const cJSON *entry, *entries = member(report, "files");
    const char *counts =
        formatted("tests=\"%d\" failures=\"%d\" errors=\"%d\"", cJSON_GetArraySize(entries),
                  count_status(report, "failed"), count_status(report, "unchecked"));
    fprintf(to->out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n"
            "  <testsuite name=\"relaxctl check\" %s skipped=\"0\">\n",
            counts, counts);
    cJSON_ArrayForEach (entry, entries)
        put_test_case(to->out, entry);
    fputs("  </testsuite>\n</testsuites>\n", to->out);
}

/* ---- GitHub ---- */

static const char *github_property(const char *text) {
    return percent_encoded(visible(text), "%:,");
}

static void put_annotation(FILE *out, const cJSON *diagnostic) {
    const char *severity = text_member(diagnostic, "severity");
    bool is_note = !same(severity, "error") && !same(severity, "warning");
    file_place at = place_of(diagnostic);
    fprintf(out, "::%s file=%s", is_note ? "notice" : severity, github_property(at.file));
    if (at.line)
        fprintf(out, ",line=%lld", at.line);
    if (at.line && at.column)
        fprintf(out, ",col=%lld", at.column);
    fprintf(out, ",title=%s::%s\n", github_property(text_or_empty(diagnostic, "code")),
            percent_encoded(visible(full_message(diagnostic)), "%"));
}

void write_github(const printer *to, const cJSON *report) {
    const cJSON *entry, *diagnostic;
    cJSON_ArrayForEach (entry, member(report, "files"))
        cJSON_ArrayForEach (diagnostic, member(entry, "diagnostics"))
            put_annotation(to->out, diagnostic);
    fprintf(to->out, "%s\n", summary_of(report));
}
