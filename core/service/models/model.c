#include "service/models/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "formats/module/module.h"
#include "formats/onnx/onnx.h"
#include "formats/tvm/tvm.h"
#include "service/models/additions.h"
#include "service/models/replacements.h"
#include "service/outputs/outputs.h"

static _Noreturn void reject_stored(const rx_call_space *space, const rx_string_option *name,
                                    rx_status status) {
    if (status == RX_NOT_FOUND)
        rx_report(space->diagnostics, &name->origin, NULL, RX_CODE_UNKNOWN_MODEL,
                  "no stored model has the name or id `%s`", name->value)
            ->hint = "GET /v1/models lists them";
    else
        rx_report(space->diagnostics, &name->origin, NULL, RX_CODE_STORE_FAILURE,
                  "the stored model `%s` %s", name->value,
                  status == RX_INVALID ? "is damaged" : "cannot be read");
    rx_abandon();
}

void rx_identify_model(const rx_call_space *space, rx_model_source *source) {
    const rx_string_option *name = &source->options->model;
    bool has_module = source->bundle->format != RX_NO_MODULE;
    if (!name->given && !has_module)
        rx_throw(RX_CODE_INVALID_REQUEST, "the request %s, and names no stored `model`",
                 source->has_body ? "has no `module`" : "has no body");
    /* A name may move on to another model, and all readings must be of one. */
    if (!name->given || *source->id)
        return;
    if (has_module) {
        rx_report(space->diagnostics, &name->origin, NULL, RX_CODE_INVALID_REQUEST,
                  "the request has both a module and a stored `model`");
        rx_abandon();
    }
    const rx_store *store = source->store;
    char id[RX_ID_SIZE];
    rx_status status = store->resolve ? store->resolve(store->user, name->value, id) : RX_NOT_FOUND;
    if (status != RX_OK)
        reject_stored(space, name, status);
    memcpy(source->id, id, sizeof id);
}

static rx_model *new_model(const rx_model_source *source) {
    rx_model *model =
        *source->id ? rx_try_realloc(NULL, sizeof *model) : RX_NEW(source->arena, rx_model);
    if (!model)
        rx_throw_out_of_memory(sizeof *model);
    *model = (rx_model){.arena = *source->id ? &model->own_arena : source->arena};
    return model;
}

static const char *entry_name(const rx_string_option *option) {
    return option->given ? option->value : "main";
}

/* What was stored with a model is for the entry that it was stored with. */
static rx_bundle open_stored(const rx_call_space *space, const rx_model_source *source,
                             rx_model *model) {
    rx_store *store = source->store;
    rx_status status = store->open(store->user, source->id, &model->content);
    if (status != RX_OK)
        reject_stored(space, &source->options->model, status);
    model->store = store;
    memcpy(model->id, source->id, sizeof model->id);
    rx_bundle bundle = {0};
    rx_unpack_body(&bundle, model->arena, model->content, space->diagnostics);
    rx_json_reader reader = {model->arena, space->diagnostics, NULL, RX_CODE_INVALID_REQUEST};
    rx_read_options_from(&reader, bundle.envelope, &model->stored);

    const rx_string_option *asked = &source->options->function;
    if (asked->given && strcmp(asked->value, entry_name(&model->stored.reading.function)) != 0) {
        model->stored = (rx_options){0};
        bundle.weights = (rx_bytes){0};
    }
    if (source->bundle->weights.data) {
        if (bundle.weights.data)
            rx_throw(RX_CODE_INVALID_REQUEST, "the stored model has its `weights` already");
        bundle.weights = source->bundle->weights;
    }
    return bundle;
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

void rx_require_entry(const rx_call_space *space, const rx_model *model) {
    if (model->entry)
        return;
    const rx_module *module = model->module;
    rx_suggestion nearest = {.wanted = model->entry_name.value};
    rx_diagnostic *error =
        rx_report(space->diagnostics, &model->entry_name.origin, NULL, RX_CODE_UNKNOWN_FUNCTION,
                  "the module has no function `%s`", nearest.wanted);
    rx_suggest_keys(&nearest, &module->functions_by_name);
    if (!rx_hint_nearest(space->diagnostics, error, &nearest) && module->functions.count)
        rx_hint(space->diagnostics, error, "name one with \"function\", such as `%s`",
                module->functions.items[0]->name);
    rx_abandon();
}

static rx_module *read_module(const rx_call_space *space, rx_arena *arena, const rx_bundle *bundle,
                              const rx_read_options *options) {
    const rx_json *json = bundle->module_json;
    switch (bundle->format) {
    case RX_JSON_MODULE:
        return rx_build_module(arena, json, options, space->diagnostics);
    case RX_ONNX_MODULE:
        return rx_read_onnx(arena, bundle->module,
                            json ? rx_json_location(rx_json_get(json, "onnx"), arena).path : "",
                            options, space->diagnostics);
    case RX_TVM_MODULE:
        return rx_build_module(arena, rx_translate_tvm(arena, json, space->diagnostics), options,
                               space->diagnostics);
    default:
        rx_throw(RX_CODE_STORE_FAILURE, "the stored model holds no module");
    }
}

static void free_arena(void *arena) {
    rx_arena_free(arena);
}

/* Only the module as it was stored shows where the symbols of its `assume` stood. It is read apart,
 * with neither the request's options nor its diagnostics. */
static void note_replacements(const rx_call_space *space, rx_model *model,
                              const rx_bundle *bundle) {
    rx_arena *arena = RX_NEW(space->arena, rx_arena);
    rx_arena_defer(space->arena, free_arena, arena);
    rx_diagnostics unheard = {.arena = arena};
    rx_call_space apart = {arena, &unheard, space->cpu};
    rx_model plain = {.arena = arena, .stored = model->stored};
    const char *entry = model->entry_name.value;
    rx_reading_options none = {0};
    rx_read_options options = rx_options_for_reader(
        rx_gather_additions(&apart, &plain, bundle, &none, (rx_parts){0}), entry);
    const rx_function *stored =
        rx_find_function(read_module(&apart, arena, bundle, &options), entry);
    if (stored)
        model->replacements = rx_find_replacements(model->arena, stored, model->entry);
    rx_arena_free(arena);
}

void rx_read_model(const rx_call_space *space, const rx_model_source *source, rx_model **out) {
    const rx_reading_options *asked = source->options;
    rx_model *model = *out = new_model(source);
    bool is_stored = *source->id != '\0';
    rx_bundle bundle = is_stored ? open_stored(space, source, model) : *source->bundle;
    model->entry_name = asked->function;
    if (!asked->function.given)
        model->entry_name.value = entry_name(&model->stored.reading.function);

    rx_additions *additions = rx_gather_additions(
        space, model, &bundle, asked, is_stored ? source->bundle->files : (rx_parts){0});
    rx_read_options options = rx_options_for_reader(additions, model->entry_name.value);
    options.corrections = source->corrections;
    model->module = read_module(space, model->arena, &bundle, &options);
    model->module->precision = rx_precision_of(asked, &model->stored.reading);
    model->entry = rx_find_function(model->module, model->entry_name.value);
    if (asked->function.given || asked->shapes || asked->outputs.given || source->needs_entry ||
        bundle.weights.data)
        rx_require_entry(space, model);
    rx_report_unused_additions(additions);
    if (model->entry && model->stored.claims.assume.given && asked->shapes)
        note_replacements(space, model, &bundle);
    if (rx_needs_all_outputs(asked, &model->stored.reading) && rx_is_sound(space))
        rx_choose_outputs(space, source, model);
}

rx_parts rx_unused_files(rx_arena *arena, const rx_model *model, rx_parts files) {
    const rx_table *taken = &model->external_files;
    rx_table used = {0};
    for (size_t i = 0; i < taken->capacity; i++)
        if (taken->entries[i].value)
            rx_table_set_address(&used, arena, taken->entries[i].value, taken);
    rx_parts unused = {0};
    for (size_t i = 0; i < files.count; i++)
        if (!rx_table_get_address(&used, &files.items[i]))
            RX_PUSH(arena, &unused, files.items[i]);
    return unused;
}

void rx_reject_unused_files(const rx_call_space *space, const rx_model *model, rx_parts files) {
    rx_parts unused = rx_unused_files(space->arena, model, files);
    for (size_t i = 0; i < unused.count; i++)
        rx_report(space->diagnostics, NULL, NULL, RX_CODE_UNKNOWN_INPUT,
                  "the model has no use for the part `%s`", unused.items[i].name)
            ->hint = "the parts are `module`, `request`, `weights`, and external data under the "
                     "name that the model gives it";
}
