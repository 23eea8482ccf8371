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

static const rx_node *first_absent(const rx_model *model) {
    const rx_node *found = NULL;
    if (model->module)
        rx_walk_module(model->module, note_if_absent, (void *)&found);
    return found;
}

void rx_find_absent_weights(rx_model *model) {
    model->lacks_weights = first_absent(model) != NULL;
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

static void report_missing_files(const rx_call_space *space, const rx_table *files) {
    RX_VECTOR(const char *) names = {0};
    for (size_t i = 0; i < files->capacity; i++)
        if (files->entries[i].value)
            RX_PUSH(space->arena, &names, files->entries[i].value);
    if (names.count)
        qsort((void *)names.items, names.count, sizeof *names.items, compare_names);
    rx_text list = {.arena = space->arena}, parts = {.arena = space->arena};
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
        rx_report(space->diagnostics, NULL, NULL, RX_CODE_WEIGHTS_ABSENT,
                  "the model cannot run without its external data, which was not sent: %s",
                  rx_text_string(&list));
    rx_hint(space->diagnostics, error,
            "send it with `curl -X PUT URL/v1/models/NAME -F module=@model.onnx%s`, or with "
            "`relaxctl push`, which takes the files beside the model; " CONSENT,
            rx_text_string(&parts));
}

/* The reader's note would say the same again. */
static void remove_notes(const rx_call_space *space) {
    size_t kept = 0;
    for (size_t i = 0; i < space->diagnostics->list.count; i++) {
        rx_diagnostic *diagnostic = space->diagnostics->list.items[i];
        if (diagnostic->code != RX_CODE_WEIGHTS_ABSENT || diagnostic->severity != RX_NOTE)
            space->diagnostics->list.items[kept++] = diagnostic;
    }
    space->diagnostics->list.count = kept;
}

void rx_reject_absent_weights(const rx_call_space *space, rx_model *model,
                              const rx_list_option *allow) {
    const rx_node *absent = first_absent(model);
    model->lacks_weights = absent != NULL;
    if (!absent || rx_list_has(allow, rx_code_name(RX_CODE_WEIGHTS_ABSENT)))
        return;
    remove_notes(space);
    if (model->missing_files.count)
        report_missing_files(space, &model->missing_files);
    else
        rx_report(space->diagnostics, absent->origin, NULL, RX_CODE_WEIGHTS_ABSENT,
                  "the model cannot run, because this constant has no data")
            ->hint =
            "give it its data; to store the model for checks alone, add `allow=weights-absent`";
    rx_abandon();
}
