/* The actions that tell of a module without running it. */
#include "service/checks/inspect.h"

#include <string.h>

#include "formats/json/module.h"
#include "formats/json/struct_info.h"
#include "formats/json/writer.h"
#include "formats/onnx/write_shapes.h"
#include "formats/text/text.h"
#include "formats/tvmscript/tvmscript.h"
#include "ir/forms.h"
#include "passes/passes.h"
#include "service/checks/verdict.h"

/* A model has a few types, which recur in every layer. Each is written once, and then copied. */
typedef struct type_list {
    rx_text *out;
    rx_arena *arena;
    rx_table written; /* from plain tensor types to their `passage` */
} type_list;

typedef struct passage {
    size_t start, size;
} passage;

static bool is_plain_tensor(const rx_type *type) {
    return type->kind == RX_TYPE_TENSOR && rx_has_rank(type) && !type->values && !type->vdevice;
}

static void put_type(type_list *list, const rx_type *type) {
    rx_text *out = list->out;
    bool is_plain = is_plain_tensor(type);
    uint64_t hash = is_plain ? rx_hash_form(type) : 0;
    const passage *known =
        is_plain ? rx_table_find(&list->written, type, hash, rx_same_form) : NULL;
    if (known) {
        char *room = rx_text_reserve(out, known->size);
        memcpy(room, out->data + known->start, known->size);
        out->length += known->size;
        return;
    }
    passage fresh = {out->length};
    rx_json_put_type(&(rx_type_writer){out, .with_values = true}, type);
    fresh.size = out->length - fresh.start;
    if (is_plain)
        rx_table_put(&list->written, list->arena,
                     (rx_table_entry){type, RX_COPY_ARRAY(list->arena, passage, &fresh, 1), hash},
                     rx_same_form);
}

static void put_named_type(type_list *list, const char *name, const rx_type *type,
                           const char *module) {
    rx_text *out = list->out;
    rx_json_open(out, '{');
    if (name) {
        RX_JSON_PUT_LITERAL(out, "\"name\":");
        rx_json_put_string(out, name);
    }
    rx_json_string_member(out, "module", module);
    RX_JSON_PUT_LITERAL(out, "\"struct_info\":");
    put_type(list, type);
    rx_json_close(out, '}');
}

static void put_bindings(rx_job *job, type_list *list, const rx_function *function) {
    bool by_module = job->options.debugging.by_module.value;
    rx_json_open_member(list->out, "bindings", '[');
    for (size_t i = 0; i < function->bindings.count; i++) {
        const rx_binding *binding = &function->bindings.items[i];
        put_named_type(list, binding->name, binding->type,
                       by_module ? rx_exported_from_of(binding->origin, &job->arena).module : NULL);
    }
    rx_json_close(list->out, ']');
}

static void put_function(rx_job *job, rx_text *out, const rx_function *function,
                         bool with_bindings) {
    const rx_block *body = &function->body;
    type_list list = {out, &job->arena};
    rx_json_open_member(out, function->name, '{');
    rx_json_open_member(out, "params", '[');
    for (size_t i = 0; i < body->params.count; i++)
        put_named_type(&list, body->params.items[i]->name, body->params.items[i]->type, NULL);
    rx_json_close(out, ']');
    if (with_bindings)
        put_bindings(job, &list, function);
    const rx_type *result = body->result ? body->result->type : function->declared_result;
    if (result) {
        rx_json_key(out, "return");
        rx_json_put_type(&(rx_type_writer){out, .with_values = true}, result);
    }
    if (function->output_count) {
        rx_json_key(out, "outputs");
        rx_json_put_strings(out, function->output_names, function->output_count);
    }
    if (!function->pure)
        rx_json_bool_member(out, "pure", false);
    rx_put_requirements(job->pipeline.model, function, out);
    rx_json_close(out, '}');
}

void rx_put_functions(rx_job *job, rx_text *out, bool with_bindings) {
    const rx_module *module = rx_job_module(job);
    if (!module)
        return;
    rx_json_open_member(out, "functions", '{');
    for (size_t i = 0; i < module->functions.count; i++)
        put_function(job, out, module->functions.items[i], with_bindings);
    rx_json_close(out, '}');
    rx_put_assumed(&job->arena, job->pipeline.model, out);
}

void rx_put_module(rx_job *job, rx_text *out) {
    if (!rx_job_module(job) || !rx_is_sound(&job->space))
        return;
    rx_json_key(out, "module");
    rx_json_put_module(out, &job->cpu, rx_job_module(job), RX_WITH_WEIGHTS);
}

void rx_put_program(rx_job *job, rx_text *out) {
    if (rx_job_module(job) && rx_is_sound(&job->space))
        rx_print_module(out, &job->cpu, rx_job_module(job));
}

const char *rx_put_graph(rx_job *job, rx_text *out) {
    if (job->format == RX_REPLY_TVMSCRIPT) {
        rx_print_tvmscript(out, &job->cpu, rx_job_module(job), &job->diagnostics);
        return "text/x-tvmscript; charset=utf-8";
    }
    if (job->format != RX_REPLY_GRAPHVIZ)
        return NULL;
    rx_print_graph(out, &job->cpu, rx_job_module(job));
    return "text/vnd.graphviz; charset=utf-8";
}

/* ---- infer ---- */

static void infer(rx_job *job) {
    rx_infer_model(&job->pipeline);
    /* A file's shapes must hold in every run, so no assumption shortens them. */
    if (job->format != RX_REPLY_ONNX)
        rx_prepare_to_show(job->pipeline.model);
}

static const char *put_inferred_file(rx_job *job, rx_text *out) {
    if (job->format != RX_REPLY_ONNX)
        return rx_put_graph(job, out);
    const rx_model *model = job->pipeline.model;
    rx_bundle sent = job->bundle;
    if (model->store) {
        sent = (rx_bundle){0};
        rx_unpack_body(&sent, &job->arena, model->content, &job->diagnostics);
    }
    if (sent.format != RX_ONNX_MODULE)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "`format=onnx` writes shapes into an ONNX file, and this module is none");
    rx_write_onnx_shapes(out, sent.module, model->entry);
    return "application/x-onnx";
}

static void put_inference(rx_job *job, rx_text *out) {
    rx_put_functions(job, out, true);
}

static void print_inference(rx_job *job, rx_text *out) {
    if (!rx_job_module(job))
        return;
    rx_print_module(out, &job->cpu, rx_job_module(job));
    rx_print_verdict(&job->arena, job->pipeline.model, out);
}

const rx_service_action rx_infer_action = {"infer", infer, put_inference, print_inference,
                                           put_inferred_file};

/* ---- legalize ---- */

static void legalize(rx_job *job) {
    rx_infer_model(&job->pipeline);
    rx_stop_on_error(&job->space);
    rx_module *module = job->pipeline.model->module;
    int64_t steps = job->options.rewriting.steps.value;
    rx_legalize(module, &job->diagnostics, steps < INT32_MAX ? (int)steps : 0);
    if (steps == 0)
        rx_report_unlegalized(module, &job->diagnostics);
}

const rx_service_action rx_legalize_action = {
    "legalize", legalize, rx_put_module, rx_put_program, rx_put_graph, .purpose = RX_TO_LEGALIZE};
