#include "service/runs/inputs.h"

#include <string.h>

#include "formats/encodings.h"
#include "formats/json/values.h"
#include "service/outputs/outputs.h"

typedef struct gathering {
    const rx_call_space *space;
    const rx_function *entry;
    const rx_input_offer *offer;
    const rx_node_list *params;
    rx_table by_name; /* to a parameter's slot in `params` */
    rx_value **values;
    const rx_json **sources;
    bool *offered; /* even if it could not be read */

    /* The one that is being read. */
    const rx_json *json;
    const rx_part *part;
    size_t index;
} gathering;

static void read_json_input(void *argument) {
    gathering *work = argument;
    const rx_node *param = work->params->items[work->index];
    rx_json_reader reader = rx_reader_in(work->space, RX_CODE_INVALID_VALUE);
    reader.within = &(rx_origin){.function = work->entry->name, .binding = param->name};
    work->sources[work->index] = work->json;
    work->values[work->index] = rx_json_read_value(&reader, work->json, param->type);
}

/* Sets `index`, or reports that no parameter has the name, or that it has a value already. */
static bool claim(gathering *work, const char *name, const rx_origin *origin) {
    rx_diagnostics *diagnostics = work->space->diagnostics;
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
    if (rx_correct_default(work->offer->corrector, work->entry, name))
        return false;
    rx_diagnostic *error = rx_report(diagnostics, origin, NULL, RX_CODE_UNKNOWN_INPUT,
                                     "`%s` has no parameter `%s`", work->entry->name, name);
    rx_hint_nearest_key(diagnostics, error, name, &work->by_name);
    return false;
}

static void gather_json(gathering *work, const rx_json *inputs) {
    const rx_call_space *space = work->space;
    rx_json_reader reader = rx_reader_in(space, RX_CODE_INVALID_REQUEST);
    if (inputs->kind != RX_JSON_OBJECT && inputs->kind != RX_JSON_ARRAY)
        rx_json_expected(&reader, inputs, "an object, an array or \"random\"");
    if (inputs->kind == RX_JSON_ARRAY && inputs->count > work->params->count) {
        rx_json_complain(&reader, inputs, RX_CODE_UNKNOWN_INPUT,
                         "`inputs` has %zu values, but `%s` takes %zu", inputs->count,
                         work->entry->name, work->params->count)
            ->hint = "an array holds one value for each parameter; an object gives them by name";
        rx_abandon();
    }
    RX_JSON_EACH (input, inputs) {
        rx_origin origin = rx_json_origin(input);
        work->json = input;
        if (claim(work, input->key ? input->key : work->params->items[input->index]->name, &origin))
            rx_attempt(space->diagnostics, &origin, read_json_input, work);
    }
}

/* A shape travels as a vector of int64. Any other tensor is left for the run to refuse. */
static void read_as_shape(rx_value *value) {
    rx_tensor vector = value->tensor, shape = {0};
    if (vector.dtype != RX_INT64 || vector.rank != 1 || vector.shape[0] > RX_MAX_RANK)
        return;
    for (; shape.rank < vector.shape[0]; shape.rank++) {
        shape.shape[shape.rank] = rx_load_int(RX_INT64, rx_tensor_element(&vector, shape.rank));
        if (shape.shape[shape.rank] < 0)
            return;
    }
    *value = (rx_value){.kind = RX_VALUE_SHAPE, .tensor = shape};
}

/* The file's own bytes serve where kernels can read them as they lie. */
static void take_tensor(gathering *work, const rx_tensor *tensor) {
    rx_arena *arena = work->space->arena;
    rx_value *value = work->values[work->index] = RX_NEW(arena, rx_value);
    bool is_prim =
        work->params->items[work->index]->type->kind == RX_TYPE_PRIM && tensor->rank == 0;
    value->kind = is_prim ? RX_VALUE_PRIM : RX_VALUE_TENSOR;
    value->tensor = *tensor;
    size_t size = rx_tensor_bytes(tensor);
    if (!rx_tensor_is_aligned(tensor))
        value->tensor.data = memcpy(rx_arena_buffer(arena, size), tensor->data, size);
    if (work->params->items[work->index]->type->kind == RX_TYPE_SHAPE)
        read_as_shape(value);
}

static bool is_input(const gathering *work, const char *name) {
    return rx_table_get(&work->by_name, name) || rx_table_get(&work->entry->defaults, name);
}

/* An input whose name means something else as a part's, such as `weights`, goes as ./NAME. */
static const char *input_name(const gathering *work, const char *part_name) {
    bool is_marked = strncmp(part_name, "./", 2) == 0 && part_name[2];
    return is_marked && !is_input(work, part_name) ? part_name + 2 : part_name;
}

/* A part is a .npy file, safetensors with any number of inputs, or a value in JSON. A whole body
 * has no name, and is for the first parameter. */
static void read_part(void *argument) {
    gathering *work = argument;
    const rx_call_space *space = work->space;
    rx_bytes content = work->part->content;
    const char *name = input_name(work, work->part->name);
    if (rx_looks_like_safetensors(content)) {
        rx_named_tensors tensors = rx_read_safetensors(space->arena, content, space->diagnostics);
        bool named_by_part = tensors.count == 1 && is_input(work, name);
        for (size_t i = 0; i < tensors.count; i++)
            if (claim(work, named_by_part ? name : tensors.items[i].name, NULL))
                take_tensor(work, &tensors.items[i].tensor);
        return;
    }
    if (!claim(work, *name || work->params->count == 0 ? name : work->params->items[0]->name, NULL))
        return;
    if (rx_looks_like_npy(content)) {
        rx_tensor tensor = rx_read_npy(space->arena, content);
        take_tensor(work, &tensor);
    } else {
        rx_reject_foreign_file(space->arena, content);
        work->json =
            rx_json_parse(space->arena, rx_text_as_utf8(space->arena, content), space->diagnostics);
        read_json_input(work);
    }
}

static void gather_parts(gathering *work, rx_parts parts) {
    const rx_call_space *space = work->space;

    for (size_t i = 0; i < parts.count; i++) {
        size_t first = space->diagnostics->list.count;
        work->part = &parts.items[i];
        rx_attempt(space->diagnostics, NULL, read_part, work);
        for (size_t j = first; *work->part->name && j < space->diagnostics->list.count; j++) {
            rx_diagnostic *error = space->diagnostics->list.items[j];
            error->message =
                rx_format(space->arena, "in the part `%s`: %s", work->part->name, error->message);
        }
    }
}

/* One that a misspelt name was meant for is not reported again. */
static void report_missing(gathering *work) {
    const rx_call_space *space = work->space;
    size_t misspelt = 0, missing = 0;
    for (size_t i = 0; i < space->diagnostics->list.count; i++)
        misspelt += space->diagnostics->list.items[i]->code == RX_CODE_UNKNOWN_INPUT &&
                    space->diagnostics->list.items[i]->severity == RX_ERROR &&
                    space->diagnostics->list.items[i]->hint;
    for (size_t i = 0; i < work->params->count; i++)
        missing += !work->offered[i];
    for (size_t i = 0; missing > misspelt && i < work->params->count; i++) {
        const rx_node *param = work->params->items[i];
        if (work->offered[i])
            continue;
        rx_origin origin = work->offer->json ? rx_json_origin(work->offer->json) : (rx_origin){0};
        origin.function = work->entry->name;
        origin.binding = param->name;
        rx_diagnostic *error = rx_report(space->diagnostics, &origin, NULL, RX_CODE_MISSING_INPUT,
                                         "the input `%s` (%s) is missing", param->name,
                                         rx_type_string(space->arena, param->type));
        if (rx_is_reserved_part(param->name) && !work->offer->tensors)
            rx_hint(space->diagnostics, error, "as a part, it goes by the name `./%s`",
                    param->name);
        else if (missing == work->params->count && !work->offer->json && !work->offer->tensors)
            error->hint = "give it in `inputs`, or run on made-up data with \"inputs\": \"random\"";
    }
}

rx_value **rx_gather_inputs(const rx_call_space *space, const rx_model *model,
                            const rx_input_offer *offer, rx_run_report *report) {
    const rx_node_list *params = &model->entry->body.params;
    gathering work = {.space = space,
                      .entry = model->entry,
                      .offer = offer,
                      .params = params,
                      .values = RX_NEW_ARRAY(space->arena, rx_value *, params->count),
                      .sources = RX_NEW_ARRAY(space->arena, const rx_json *, params->count),
                      .offered = RX_NEW_ARRAY(space->arena, bool, params->count)};
    for (size_t i = 0; i < params->count; i++)
        rx_table_set(&work.by_name, space->arena, params->items[i]->name, &params->items[i]);
    report->input_sources = work.sources;
    const char *word = rx_json_string(offer->json);
    if (word && strcmp(word, "random") == 0) {
        rx_reject_unused_files(space, model, offer->files);
        rx_stop_on_error(space);
        rx_make_random_inputs(space, model, offer->seed, report, work.values);
        return work.values;
    }
    if (offer->json)
        gather_json(&work, offer->json);
    for (size_t i = 0; offer->tensors && i < offer->tensors->count; i++)
        if (claim(&work, offer->tensors->items[i].name, NULL))
            take_tensor(&work, &offer->tensors->items[i].tensor);
    gather_parts(&work, rx_unused_files(space->arena, model, offer->files));
    for (size_t i = 0; i < rx_carried_count(model); i++)
        work.offered[model->outputs->carried.items[i].param] = true;
    report_missing(&work);
    rx_stop_on_error(space);
    return work.values;
}
