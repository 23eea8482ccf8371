#include "service/models/absent_weights.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* An exporter may give each weight a file of its own. */
#define MOST_NAMED_FILES 8
#define CONSENT "to send the weights with each run instead, add `allow=weights-absent`"

static void note_if_absent(void *first, rx_node *node) {
    const rx_node **found = first;
    if (!*found && node->kind == RX_NODE_CONST && !node->tensor->data)
        *found = node;
}

static const rx_node *first_absent(rx_job *job) {
    const rx_node *found = NULL;
    if (job->model->module)
        rx_walk_module(job->model->module, note_if_absent, (void *)&found);
    return found;
}

void rx_find_absent_weights(rx_job *job) {
    job->model->lacks_weights = first_absent(job) != NULL;
}

static bool has_consent(const rx_job *job) {
    RX_EACH_STRING (name, job->options.allow)
        if (strcmp(rx_json_string(name), rx_code_name(RX_CODE_WEIGHTS_ABSENT)) == 0)
            return true;
    return false;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The command is made to be pasted, so a name that a shell or curl would act on stays out of it. */
static bool is_plain(const char *name) {
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-/", *c))
            return false;
    return *name != '\0';
}

static void report_missing_files(rx_job *job) {
    const rx_table *files = &job->model->missing_files;
    RX_VECTOR(const char *) names = {0};
    for (size_t i = 0; i < files->capacity; i++)
        if (files->entries[i].value)
            RX_PUSH(&job->arena, &names, files->entries[i].value);
    if (names.count)
        qsort((void *)names.items, names.count, sizeof *names.items, compare_names);
    rx_text list = {.arena = &job->arena}, parts = {.arena = &job->arena};
    for (size_t i = 0; i < names.count && i < MOST_NAMED_FILES; i++) {
        const char *name = is_plain(names.items[i]) ? names.items[i] : "FILE";
        rx_text_printf(&list, "%s\"%s\"", i ? ", " : "", names.items[i]);
        rx_text_printf(&parts, " -F %s=@%s", name, name);
    }
    if (names.count > MOST_NAMED_FILES) {
        rx_text_printf(&list, " and %zu more", names.count - MOST_NAMED_FILES);
        rx_text_add(&parts, " ...");
    }
    rx_diagnostic *error =
        rx_report(&job->diagnostics, NULL, NULL, RX_CODE_WEIGHTS_ABSENT,
                  "the model cannot run without its external data, which was not sent: %s",
                  rx_text_string(&list));
    rx_hint(&job->diagnostics, error,
            "send it with `curl -X PUT URL/v1/models/NAME -F module=@model.onnx%s`, or with "
            "`relaxctl push`, which takes the files beside the model; " CONSENT,
            rx_text_string(&parts));
}

/* The reader's note would say the same again. */
static void remove_notes(rx_job *job) {
    size_t kept = 0;
    for (size_t i = 0; i < job->diagnostics.list.count; i++) {
        rx_diagnostic *diagnostic = job->diagnostics.list.items[i];
        if (diagnostic->code != RX_CODE_WEIGHTS_ABSENT || diagnostic->severity != RX_NOTE)
            job->diagnostics.list.items[kept++] = diagnostic;
    }
    job->diagnostics.list.count = kept;
}

void rx_reject_absent_weights(rx_job *job) {
    const rx_node *absent = first_absent(job);
    job->model->lacks_weights = absent != NULL;
    if (!absent || has_consent(job))
        return;
    remove_notes(job);
    if (job->model->missing_files.count)
        report_missing_files(job);
    else
        rx_report(&job->diagnostics, absent->origin, NULL, RX_CODE_WEIGHTS_ABSENT,
                  "the model cannot run, because this constant has no data")
            ->hint =
            "give it its data; to store the model for checks alone, add `allow=weights-absent`";
    rx_abandon();
}
