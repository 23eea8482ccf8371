/* The actions of the Open Inference Protocol, and their replies. */
#include "service/protocol/protocol.h"

#include <string.h>

#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "service/outputs/outputs.h"
#include "service/requests/compression.h"
#include "service/runs/run_action.h"

/* A name points to one model at a time. */
#define ONLY_VERSION "1"
#define PLATFORM "relax"
#define MOST_SUMMARIZED_ERRORS 8

void rx_put_protocol_error(rx_job *job, rx_text *out) {
    rx_text summary = {.arena = &job->arena};
    size_t count = 0;
    for (size_t i = 0; i < job->diagnostics.list.count && count < MOST_SUMMARIZED_ERRORS; i++) {
        const rx_diagnostic *error = job->diagnostics.list.items[i];
        if (error->severity != RX_ERROR)
            continue;
        rx_text_printf(&summary, "%s%s", count++ ? "; " : "", error->message);
        if (error->hint)
            rx_text_printf(&summary, " (%s)", error->hint);
    }
    rx_json_string_member(out, "error", rx_text_string(&summary));
}

/* ---- Inference ---- */

typedef struct output {
    const rx_named_tensor *result;
    bool binary;
} output;

typedef RX_VECTOR(output) output_list;

static _Noreturn void reject_output(rx_job *job, const rx_json *name, const rx_table *known) {
    rx_json_reader reader = rx_reader_in(&job->space, RX_CODE_INVALID_REQUEST);
    rx_diagnostic *error = rx_json_complain(&reader, name, RX_CODE_INVALID_REQUEST,
                                            "the model has no output `%s`", rx_json_string(name));
    rx_hint_nearest_key(&job->diagnostics, error, rx_json_string(name), known);
    rx_abandon();
}

static output_list choose_outputs(rx_job *job) {
    const rx_protocol_request *asked = job->protocol;
    rx_named_tensors results = rx_result_tensors(job);
    output_list chosen = {0};
    rx_table by_name = {0};
    for (size_t i = 0; i < results.count; i++) {
        rx_table_set(&by_name, &job->arena, results.items[i].name, &results.items[i]);
        if (!asked->outputs)
            RX_PUSH(&job->arena, &chosen, (output){&results.items[i], asked->binary_outputs});
    }
    RX_JSON_EACH (item, asked->outputs) {
        const rx_json *name = rx_json_get(item, "name");
        output found = {rx_table_get(&by_name, rx_json_string(name)),
                        rx_protocol_flag(job, item, "binary_data", asked->binary_outputs)};
        if (!found.result)
            reject_output(job, name, &by_name);
        RX_PUSH(&job->arena, &chosen, found);
    }
    return chosen;
}

static void put_output(rx_job *job, rx_text *out, output item) {
    const rx_tensor *tensor = &item.result->tensor;
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", item.result->name);
    rx_json_string_member(out, "datatype", rx_protocol_datatype(tensor->dtype, item.result->name));
    rx_json_key(out, "shape");
    rx_json_put_ints(out, tensor->shape, (size_t)tensor->rank);
    if (item.binary) {
        rx_json_open_member(out, "parameters", '{');
        rx_json_int_member(out, "binary_data_size", (int64_t)rx_binary_size(tensor));
        rx_json_close(out, '}');
    } else {
        rx_json_put_data_member(out, &job->cpu, tensor);
    }
    rx_json_close(out, '}');
}

static void put_model_id(rx_job *job, rx_text *out) {
    rx_json_open_member(out, "parameters", '{');
    rx_json_string_member(out, "model_id", job->pipeline.source.id);
    rx_json_close(out, '}');
}

static void compress_if_accepted(rx_job *job, rx_text *out) {
    const char *coding = rx_accepted_coding(rx_request_header(job->request, "Accept-Encoding"));
    if (coding && rx_deflate(out, coding))
        rx_add_reply_header(job, "Content-Encoding", coding);
}

static const char *put_inference(rx_job *job, rx_text *out) {
    output_list outputs = choose_outputs(job);
    rx_json_open(out, '{');
    rx_json_string_member(out, "model_name", job->options.reading.model.value);
    rx_json_string_member(out, "model_version", ONLY_VERSION);
    rx_json_string_member(out, "id", rx_json_string(job->protocol->id));
    put_model_id(job, out);
    rx_json_open_member(out, "outputs", '[');
    for (size_t i = 0; i < outputs.count; i++)
        put_output(job, out, outputs.items[i]);
    rx_text_add(out, "]}");

    size_t json_size = out->length;
    bool any_binary = false;
    for (size_t i = 0; i < outputs.count; i++) {
        if (outputs.items[i].binary)
            rx_append_elements(out, &job->cpu, &outputs.items[i].result->tensor);
        any_binary |= outputs.items[i].binary;
    }
    if (any_binary)
        rx_add_reply_header(job, RX_PROTOCOL_LENGTH_HEADER,
                            rx_format(&job->arena, "%zu", json_size));
    compress_if_accepted(job, out);
    return any_binary ? "application/octet-stream" : "application/json";
}

static void run(rx_job *job) {
    rx_run_action.perform(job);
}

const rx_service_action rx_protocol_infer_action = {"v2-infer", run, .put_file = put_inference,
                                                    .unpack_protocol = rx_unpack_protocol_request};

/* ---- Metadata, and Triton's configuration, which says the same in other words ---- */

typedef struct wording {
    const char *inputs, *outputs, *datatype, *datatype_prefix, *shape, *string_datatype;
} wording;

/* Tuples are flattened and named as by rx_result_tensors. */
static void put_signature(rx_job *job, rx_text *out, const wording *words, const char *name,
                          const rx_type *type, const char *const *field_names) {
    if (type->kind == RX_TYPE_TUPLE) {
        for (size_t i = 0; i < type->field_count; i++)
            put_signature(job, out, words,
                          field_names ? field_names[i] : rx_format(&job->arena, "%s.%zu", name, i),
                          type->fields[i], NULL);
        return;
    }
    bool is_shape = type->kind == RX_TYPE_SHAPE;
    const char *datatype = rx_protocol_datatype(is_shape ? RX_INT64 : type->dtype, name);
    datatype = type->dtype == RX_DTYPE_STRING ? words->string_datatype : datatype;
    rx_json_open(out, '{');
    rx_json_string_member(out, "name", name);
    rx_json_string_member(out, words->datatype,
                          rx_format(&job->arena, "%s%s", words->datatype_prefix, datatype));
    rx_json_open_member(out, words->shape, '[');
    if (is_shape || !rx_has_rank(type))
        rx_json_put_int(out, rx_has_rank(type) ? type->rank : -1);
    for (int axis = 0; !is_shape && axis < type->rank; axis++) {
        const rx_dim *dim = type->shape[axis];
        rx_json_put_int(out, dim && rx_dim_is_int(dim) ? dim->value : -1);
    }
    rx_json_close(out, ']');
    rx_json_close(out, '}');
}

static bool is_carried(const rx_model *model, size_t param) {
    for (size_t i = 0; i < rx_carried_count(model); i++)
        if (model->outputs->carried.items[i].param == param)
            return true;
    return false;
}

/* As in Triton, what a sequence carries is no part of them. */
static void put_signatures(rx_job *job, rx_text *out, const wording *words) {
    const rx_block *body = &job->pipeline.model->entry->body;
    rx_json_string_member(out, "name", job->options.reading.model.value);
    rx_json_string_member(out, "platform", PLATFORM);
    rx_json_open_member(out, words->inputs, '[');
    for (size_t i = 0; i < body->params.count; i++) {
        const rx_node *param = body->params.items[i];
        if (is_carried(job->pipeline.model, i))
            continue;
        if (param->type->kind == RX_TYPE_TUPLE)
            rx_throw(RX_CODE_UNSUPPORTED, "the Open Inference Protocol cannot carry the tuple `%s`",
                     param->name);
        put_signature(job, out, words, param->name, param->type, NULL);
    }
    rx_json_close(out, ']');
    rx_json_open_member(out, words->outputs, '[');
    put_signature(job, out, words, rx_result_name(job), rx_shown_type(job->pipeline.model),
                  rx_result_field_names(job));
    rx_json_close(out, ']');
}

static const char *put_metadata(rx_job *job, rx_text *out) {
    rx_json_open(out, '{');
    put_signatures(job, out, &(wording){"inputs", "outputs", "datatype", "", "shape", "BYTES"});
    rx_json_key(out, "versions");
    rx_json_put_strings(out, (const char *[]){ONLY_VERSION}, 1);
    rx_json_close(out, '}');
    return "application/json";
}

static const char *put_config(rx_job *job, rx_text *out) {
    rx_json_open(out, '{');
    put_signatures(job, out, &(wording){"input", "output", "data_type", "TYPE_", "dims", "STRING"});
    /* A batch is an axis like any other. */
    rx_json_int_member(out, "max_batch_size", 0);
    if (rx_carried_count(job->pipeline.model)) {
        rx_json_open_member(out, "sequence_batching", '{');
        rx_json_close(out, '}');
    }
    rx_json_close(out, '}');
    return "application/json";
}

static void load_entry(rx_job *job) {
    job->pipeline.source.carries = true;
    rx_read_step(&job->pipeline);
    rx_check_step(&job->pipeline);
    rx_stop_on_error(&job->space);
    rx_require_entry(&job->space, job->pipeline.model);
}

static void ignore_body(rx_job *job) {
    (void)job;
}

const rx_service_action rx_protocol_metadata_action = {
    "v2-metadata", load_entry, .put_file = put_metadata, .unpack_protocol = ignore_body};
const rx_service_action rx_protocol_config_action = {
    "v2-config", load_entry, .put_file = put_config, .unpack_protocol = ignore_body};
