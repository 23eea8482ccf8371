#include <string.h>

#include "formats/json/values.h"
#include "service/run.h"

typedef struct gathering {
    rx_job *job;
    const rx_node_list *params;
    rx_table by_name; /* to a parameter's slot in `params` */
    rx_value **values;
    bool *offered; /* even if it could not be read */

    /* The one that is being read. */
    const rx_json *json;
    size_t index;
} gathering;

static void read_json_input(void *argument) {
    gathering *work = argument;
    const rx_node *param = work->params->items[work->index];
    rx_json_reader reader = rx_job_reader(work->job, RX_CODE_INVALID_VALUE);
    reader.within = &(rx_origin){.function = work->job->model->entry->name, .binding = param->name};
    work->values[work->index] = rx_json_read_value(&reader, work->json, param->type);
}

/* Sets `index`, or reports that no parameter has the name, or that it has a value already. */
static bool claim(gathering *work, const char *name, const rx_origin *origin) {
    rx_diagnostics *diagnostics = &work->job->diagnostics;
    rx_node *const *slot = rx_table_get(&work->by_name, name);
    if (slot && work->offered[slot - work->params->items]) {
        rx_report(diagnostics, origin, NULL, RX_CODE_INVALID_REQUEST,
                  "the input `%s` is given twice", name);
        return false;
    }
    if (slot) {
        work->index = (size_t)(slot - work->params->items);
        work->offered[work->index] = true;
        return true;
    }
    rx_diagnostic *error =
        rx_report(diagnostics, origin, NULL, RX_CODE_UNKNOWN_INPUT, "`%s` has no parameter `%s`",
                  work->job->model->entry->name, name);
    rx_suggestion nearest = {.wanted = name};
    if (!diagnostics->dropped)
        rx_suggest_keys(&nearest, &work->by_name);
    rx_hint_nearest(diagnostics, error, &nearest);
    return false;
}

static void gather_json(gathering *work, const rx_json *inputs) {
    rx_job *job = work->job;
    rx_json_reader reader = rx_job_reader(job, RX_CODE_INVALID_REQUEST);
    if (inputs->kind != RX_JSON_OBJECT && inputs->kind != RX_JSON_ARRAY)
        rx_json_expected(&reader, inputs, "an object, an array or \"random\"");
    if (inputs->kind == RX_JSON_ARRAY && inputs->count > work->params->count) {
        rx_json_complain(&reader, inputs, RX_CODE_UNKNOWN_INPUT,
                         "`inputs` has %zu values, but `%s` takes %zu", inputs->count,
                         job->model->entry->name, work->params->count)
            ->hint = "an array holds one value for each parameter; an object gives them by name";
        rx_abandon();
    }
    RX_JSON_EACH (input, inputs) {
        rx_origin origin = rx_json_origin(input);
        work->json = input;
        if (claim(work, input->key ? input->key : work->params->items[input->index]->name, &origin))
            rx_attempt(&job->diagnostics, &origin, read_json_input, work);
    }
}

/* One that a misspelt name was meant for is not reported again. */
static void report_missing(gathering *work) {
    rx_job *job = work->job;
    size_t misspelt = 0, missing = 0;
    for (size_t i = 0; i < job->diagnostics.list.count; i++)
        misspelt += job->diagnostics.list.items[i]->code == RX_CODE_UNKNOWN_INPUT &&
                    job->diagnostics.list.items[i]->severity == RX_ERROR &&
                    job->diagnostics.list.items[i]->hint;
    for (size_t i = 0; i < work->params->count; i++)
        missing += !work->offered[i];
    for (size_t i = 0; missing > misspelt && i < work->params->count; i++) {
        const rx_node *param = work->params->items[i];
        if (work->offered[i])
            continue;
        rx_origin origin =
            job->options.inputs ? rx_json_origin(job->options.inputs) : (rx_origin){0};
        origin.function = job->model->entry->name;
        origin.binding = param->name;
        rx_diagnostic *error = rx_report(&job->diagnostics, &origin, NULL, RX_CODE_MISSING_INPUT,
                                         "the input `%s` (%s) is missing", param->name,
                                         rx_type_string(&job->arena, param->type));
        if (missing == work->params->count && !job->options.inputs)
            error->hint = "give it in `inputs`, or run on made-up data with \"inputs\": \"random\"";
    }
}

rx_value **rx_gather_inputs(rx_job *job) {
    const rx_node_list *params = &job->model->entry->body.params;
    gathering work = {.job = job,
                      .params = params,
                      .values = RX_NEW_ARRAY(&job->arena, rx_value *, params->count),
                      .offered = RX_NEW_ARRAY(&job->arena, bool, params->count)};
    for (size_t i = 0; i < params->count; i++)
        rx_table_set(&work.by_name, &job->arena, params->items[i]->name, &params->items[i]);
    if (job->options.inputs)
        gather_json(&work, job->options.inputs);
    report_missing(&work);
    rx_stop_on_error(job);
    return work.values;
}
