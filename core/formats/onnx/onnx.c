#include "formats/onnx/onnx.h"

#include "formats/onnx/converters/sequence_edits.h"
#include "formats/onnx/import.h"
#include "formats/onnx/pytorch.h"

/* The newest opset of the default domain whose changes the converters know. */
enum { NEWEST_OPSET = 29 };
/* For a file that does not name its opset of ai.onnx.ml: the last before operators were dropped. */
enum { USUAL_ML_OPSET = 4 };

bool rx_looks_like_onnx(rx_bytes bytes) {
    /* Writers put fields in order, so a file opens with `ir_version`, or else `producer_name`. */
    const uint8_t *start = bytes.data;
    return bytes.size > 0 && (start[0] == 0x08 || start[0] == 0x12);
}

/* A request has no place inside the file to point at, so a diagnostic names the node instead. */
static rx_location locate(const rx_source *source, const void *item, const char *inside,
                          rx_arena *arena) {
    (void)inside;
    return (rx_location){.path = rx_format(arena, "%s", ((const onnx_importer *)source)->path),
                         .exported_from = rx_onnx_exported_from(arena, item)};
}

static void index_functions(onnx_importer *importer, const onnx_model *model) {
    rx_arena *arena = importer->b->arena;
    for (size_t i = 0; i < model->function_count; i++) {
        const onnx_function *function = &model->functions[i];
        const char *key =
            rx_onnx_function_key(arena, function->domain, function->name, function->overload);
        rx_table_set(&importer->functions, arena, key, function);
    }
}

static const char *find_output(rx_builder *b, const onnx_graph *graph, const char *name) {
    rx_suggestion nearest = {.wanted = name};
    for (size_t i = 0; i < graph->outputs.count; i++) {
        if (strcmp(graph->outputs.items[i].name, name) == 0)
            return graph->outputs.items[i].name;
    }
    for (size_t i = 0; i < graph->outputs.count; i++)
        rx_suggest(&nearest, graph->outputs.items[i].name);
    rx_diagnostic *error = rx_report(b->diagnostics, b->origin, NULL, RX_CODE_UNKNOWN_VARIABLE,
                                     "the model has no output `%s`", name);
    rx_hint_nearest(b->diagnostics, error, &nearest);
    rx_abandon();
}

static void import_outputs(void *argument) {
    onnx_scope *scope = argument;
    rx_builder *b = scope->importer->b;
    const rx_read_options *options = scope->importer->options;
    const onnx_graph *graph = scope->graph;
    size_t count = options->output_count > 0 ? options->output_count : graph->outputs.count;
    if (count == 0)
        rx_fail(b, NULL, RX_CODE_INVALID_ONNX, "the graph has no outputs");
    const char **names = RX_NEW_ARRAY(b->arena, const char *, count);
    rx_node **results = RX_NEW_ARRAY(b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = options->output_count > 0 ? find_output(b, graph, options->outputs[i])
                                             : graph->outputs.items[i].name;
    b->function->output_names = names;
    b->function->output_count = count;
    for (size_t i = 0; i < count; i++) {
        results[i] = rx_onnx_spelt_out(scope->importer, rx_onnx_use(scope, names[i]));
        rx_onnx_claim_output(scope, names[i], results[i]);
        const rx_tensor *keys =
            rx_table_get_address(&scope->importer->map_keys, rx_resolve(results[i]));
        if (keys)
            rx_table_set(&b->function->output_keys, b->arena, names[i], keys);
    }
    rx_end_function(b, count == 1 ? results[0] : rx_build_tuple(b, (rx_nodes){results, count}));
}

static void add_notes(const onnx_scope *scope, const rx_origin *origin) {
    rx_diagnostics *diagnostics = scope->importer->b->diagnostics;
    const onnx_tensor_reader *tensors = &scope->importer->tensors;
    if (scope->opset > NEWEST_OPSET)
        rx_report(diagnostics, origin, NULL, RX_CODE_UNSUPPORTED,
                  "the model has opset %" PRId64 ", and its operators are read as in opset %d",
                  scope->opset, NEWEST_OPSET)
            ->severity = RX_NOTE;
    if (tensors->absent_count == 0)
        return;
    rx_diagnostic *note =
        rx_report(diagnostics, origin, NULL, RX_CODE_WEIGHTS_ABSENT,
                  "the external data of %zu tensor%s was not uploaded, such as `%s` in \"%s\"",
                  tensors->absent_count, tensors->absent_count == 1 ? "" : "s",
                  tensors->first_absent, tensors->first_absent_file);
    note->severity = RX_NOTE;
    rx_hint(diagnostics, note, "to run the model, send that file as a part named \"%s\"",
            tensors->first_absent_file);
}

typedef struct reading {
    rx_module *module;
    bool took_annotation;
} reading;

static reading read_model(rx_arena *arena, const onnx_model *model, const char *path,
                          const rx_read_options *options, rx_corrections corrections,
                          rx_diagnostics *diagnostics) {
    /* Origins point to the importer, so it lives as long as the module. */
    onnx_importer *importer = RX_NEW(arena, onnx_importer);
    importer->source.locate = locate;
    importer->path = rx_format(arena, "%s", path);
    importer->options = options;
    importer->corrections = corrections;
    importer->tensors = (onnx_tensor_reader){.arena = arena, .options = options};
    rx_origin *origin = RX_NEW(arena, rx_origin);
    *origin = (rx_origin){.source = &importer->source, .function = "main"};

    rx_module *module = rx_module_new(arena);
    rx_builder builder =
        rx_builder_for(module, rx_add_function(module, "main", true, origin), diagnostics);
    builder.origin = origin;
    onnx_scope scope = {.importer = importer,
                        .graph = model->graph,
                        .opset = rx_onnx_opset_of(model->opsets, "", NEWEST_OPSET),
                        .ml_opset =
                            rx_onnx_opset_of(model->opsets, ONNX_ML_DOMAIN, USUAL_ML_OPSET)};
    importer->b = &builder;
    importer->main = &scope;

    index_functions(importer, model);
    rx_onnx_import_inputs(&scope);
    rx_onnx_take_ranges(importer, model->graph);
    rx_onnx_import_body(&scope);
    rx_build_attempt(&builder, origin, import_outputs, &scope);
    add_notes(&scope, origin);
    importer->b = NULL;
    importer->main = NULL;
    return (reading){module, importer->took_annotation};
}

rx_module *rx_read_onnx(rx_arena *arena, rx_bytes bytes, const char *path,
                        const rx_read_options *options, rx_diagnostics *diagnostics) {
    static const rx_read_options no_options;
    options = options ? options : &no_options;
    const uint8_t *start = bytes.data;
    const onnx_model *model = rx_onnx_decode(arena, (onnx_wire){start, start + bytes.size});
    rx_corrections corrections = options->corrections ? *options->corrections : (rx_corrections){0};
    size_t earlier_reports = diagnostics->list.count;
    reading first = read_model(arena, model, path, options, corrections, diagnostics);

    /* What does not fit may be the fault of an annotation or, for a run, of a dimension's name. */
    bool doubts_names =
        options->corrections && first.module->functions.items[0]->named_axes.count > 0;
    if (!(first.took_annotation || doubts_names) ||
        !rx_onnx_only_misfits(diagnostics, earlier_reports))
        return first.module;
    diagnostics->list.count = earlier_reports;
    corrections.ignores_annotations = true;
    corrections.ignores_names = doubts_names;
    return read_model(arena, model, path, options, corrections, diagnostics).module;
}
