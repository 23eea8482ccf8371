#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/json/module.h"
#include "formats/onnx/onnx.h"
#include "formats/tvm/tvm.h"
#include "service/checks/verdict.h"
#include "service/job.h"
#include "service/models/additions.h"
#include "service/models/replacements.h"

static _Noreturn void reject_stored(rx_job *job, rx_status status) {
    rx_json_reader reader = rx_job_reader(job, RX_CODE_INVALID_REQUEST);
    const rx_json *name = job->options.model;
    if (status == RX_NOT_FOUND)
        rx_json_complain(&reader, name, RX_CODE_UNKNOWN_MODEL,
                         "no stored model has the name or id `%s`", rx_json_string(name))
            ->hint = "GET /v1/models lists them";
    else
        rx_json_complain(&reader, name, RX_CODE_STORE_FAILURE, "the stored model `%s` %s",
                         rx_json_string(name),
                         status == RX_INVALID ? "is damaged" : "cannot be read");
    rx_abandon();
}

void rx_identify_model(rx_job *job) {
    const rx_json *name = job->options.model;
    bool has_module = job->bundle.format != RX_NO_MODULE;
    if (!name && !has_module)
        rx_throw(RX_CODE_INVALID_REQUEST, "the request %s, and names no stored `model`",
                 job->request->body.size ? "has no `module`" : "has no body");
    if (!name)
        return;
    if (has_module) {
        rx_json_reader reader = rx_job_reader(job, RX_CODE_INVALID_REQUEST);
        rx_json_fail(&reader, name, "the request has both a module and a stored `model`");
    }
    const rx_store *store = &job->service->store;
    char id[RX_ID_SIZE];
    rx_status status =
        store->resolve ? store->resolve(store->user, rx_json_string(name), id) : RX_NOT_FOUND;
    if (status != RX_OK)
        reject_stored(job, status);
    memcpy(job->id, id, sizeof id);
}

void rx_reject_module(rx_job *job) {
    if (job->bundle.format != RX_NO_MODULE || job->options.model)
        rx_throw(RX_CODE_INVALID_REQUEST, "`%s` gives a list, and takes no module",
                 job->action->name);
}

static void open_stored(rx_job *job, rx_bundle *out_bundle) {
    rx_model *model = rx_try_realloc(NULL, sizeof *model);
    if (!model)
        rx_throw_out_of_memory(sizeof *model);
    *model = (rx_model){.arena = &model->own_arena};
    job->model = model;
    rx_store *store = &job->service->store;
    rx_status status = store->open(store->user, job->id, &model->content);
    if (status != RX_OK)
        reject_stored(job, status);
    model->store = store;
    memcpy(model->id, job->id, sizeof model->id);
    rx_unpack_body(out_bundle, model->arena, model->content, &job->diagnostics);
    rx_json_reader reader = {model->arena, &job->diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    rx_read_options_from(&reader, out_bundle->envelope, &model->stored);
}

void rx_release_model(rx_model *model) {
    if (!model || model->cached || model->arena != &model->own_arena)
        return;
    rx_arena_free(&model->own_arena);
    if (model->store)
        model->store->close(model->store->user, model->content);
    if (model->store && model->shared_weights.data)
        model->store->close(model->store->user, model->shared_weights);
    free(model);
}

static const char *entry_name(const rx_json *option) {
    return option ? rx_json_string(option) : "main";
}

static const char *wanted_entry(const rx_job *job) {
    return entry_name(job->options.function ? job->options.function : job->model->stored.function);
}

void rx_require_entry(rx_job *job) {
    if (job->model->entry)
        return;
    const rx_module *module = job->model->module;
    rx_suggestion nearest = {.wanted = wanted_entry(job)};
    const rx_json *at = job->options.function;
    rx_origin origin = at ? rx_json_origin(at) : (rx_origin){0};
    rx_diagnostic *error = rx_report(&job->diagnostics, &origin, NULL, RX_CODE_UNKNOWN_FUNCTION,
                                     "the module has no function `%s`", nearest.wanted);
    rx_suggest_keys(&nearest, &module->functions_by_name);
    if (!rx_hint_nearest(&job->diagnostics, error, &nearest) && module->functions.count)
        rx_hint(&job->diagnostics, error, "name one with \"function\", such as `%s`",
                module->functions.items[0]->name);
    rx_abandon();
}

static rx_module *read_module(rx_job *job, const rx_bundle *bundle,
                              const rx_read_options *options) {
    rx_arena *arena = job->model->arena;
    const rx_json *json = bundle->module_json;
    switch (bundle->format) {
    case RX_JSON_MODULE:
        return rx_read_json_module(arena, json, options, &job->diagnostics);
    case RX_ONNX_MODULE:
        return rx_read_onnx(arena, bundle->module,
                            json ? rx_json_location(rx_json_get(json, "onnx"), arena).path : "",
                            options, &job->diagnostics);
    case RX_TVM_MODULE:
        return rx_read_json_module(arena, rx_translate_tvm(arena, json, &job->diagnostics), options,
                                   &job->diagnostics);
    default:
        rx_throw(RX_CODE_STORE_FAILURE, "the stored model holds no module");
    }
}

static void free_arena(void *arena) {
    rx_arena_free(arena);
}

/* Only the module as it was stored shows where the symbols of its `assume` stood. It is read by a
 * job of its own, which has neither the request's options nor its diagnostics. */
static void note_replacements(rx_job *job, const rx_bundle *bundle, const char *entry) {
    rx_job *plain = RX_NEW(&job->arena, rx_job);
    rx_arena_defer(&job->arena, free_arena, &plain->arena);
    plain->service = job->service;
    plain->diagnostics.arena = &plain->arena;
    plain->model = RX_NEW(&plain->arena, rx_model);
    *plain->model = (rx_model){.arena = &plain->arena, .stored = job->model->stored};
    rx_read_options options = rx_options_for_reader(rx_gather_additions(plain, bundle), entry);
    const rx_function *stored = rx_find_function(read_module(plain, bundle, &options), entry);
    if (stored)
        job->model->replacements =
            rx_find_replacements(job->model->arena, stored, job->model->entry);
    rx_arena_free(&plain->arena);
}

void rx_load_model(rx_job *job) {
    rx_bundle bundle = {0};
    if (*job->id) {
        open_stored(job, &bundle);
    } else {
        bundle = job->bundle;
        job->model = RX_NEW(&job->arena, rx_model);
        job->model->arena = &job->arena;
    }
    rx_model *model = job->model;
    const char *entry = wanted_entry(job);
    if (*job->id && strcmp(entry, entry_name(model->stored.function)) != 0) {
        model->stored = (rx_options){0};
        bundle.weights = (rx_bytes){0};
    }

    if (*job->id && job->bundle.weights.data) {
        if (bundle.weights.data)
            rx_throw(RX_CODE_INVALID_REQUEST, "the stored model has its `weights` already");
        bundle.weights = job->bundle.weights;
    }

    rx_additions *additions = rx_gather_additions(job, &bundle);
    rx_read_options options = rx_options_for_reader(additions, entry);
    options.corrections = job->corrections;
    model->module = read_module(job, &bundle, &options);
    model->entry = rx_find_function(model->module, entry);
    const rx_options *asked = &job->options;
    if (asked->function || asked->shapes || asked->outputs || asked->assume || asked->expect ||
        bundle.weights.data)
        rx_require_entry(job);
    rx_report_unused_additions(additions);
    if (model->entry && model->stored.assume && asked->shapes)
        note_replacements(job, &bundle, entry);
    rx_judge_model(job);
}

rx_parts rx_unused_files(rx_job *job) {
    const rx_table *taken = &job->model->external_files;
    rx_table used = {0};
    for (size_t i = 0; i < taken->capacity; i++)
        if (taken->entries[i].value)
            rx_table_set_address(&used, &job->arena, taken->entries[i].value, taken);
    rx_parts unused = {0};
    for (size_t i = 0; i < job->bundle.files.count; i++)
        if (!rx_table_get_address(&used, &job->bundle.files.items[i]))
            RX_PUSH(&job->arena, &unused, job->bundle.files.items[i]);
    return unused;
}

void rx_reject_unused_files(rx_job *job) {
    rx_parts unused = rx_unused_files(job);
    for (size_t i = 0; i < unused.count; i++)
        rx_report(&job->diagnostics, NULL, NULL, RX_CODE_UNKNOWN_INPUT,
                  "the model has no use for the part `%s`", unused.items[i].name)
            ->hint = "the parts are `module`, `request`, `weights`, and external data under the "
                     "name that the model gives it";
}
