/* The values of a graph: their names, their scopes and the initializers among them. */
#include "formats/onnx/import.h"

const rx_origin *rx_onnx_origin(const onnx_scope *scope, const char *binding,
                                const onnx_node *node) {
    rx_arena *arena = scope->importer->b->arena;
    rx_origin *origin = RX_NEW(arena, rx_origin);
    *origin = (rx_origin){.source = &scope->importer->source,
                          .item = node,
                          .function = "main",
                          .binding = binding,
                          .op = node ? node->op_type : NULL,
                          .node = node && *node->name ? node->name : NULL};
    const rx_origin *outer = scope->inlined_at;
    if (outer) {
        origin->binding = outer->binding;
        origin->item = outer->node ? outer->item : node;
        origin->node = outer->node ? outer->node : origin->node;
    }
    return origin;
}

typedef struct report_mark {
    size_t index;
    const rx_diagnostic *diagnostic;
} report_mark;

/* A loop whose body is read again drops the reports of the last reading, so each is looked for. */
bool rx_onnx_was_reported(const onnx_importer *importer, const char *topic) {
    const rx_diagnostics *diagnostics = importer->b->diagnostics;
    const report_mark *mark = rx_table_get(&importer->reported, topic);
    if (diagnostics->list.count >= RX_MAX_DIAGNOSTICS)
        return mark != NULL;
    return mark && mark->index < diagnostics->list.count &&
           diagnostics->list.items[mark->index] == mark->diagnostic;
}

void rx_onnx_mark_reported(onnx_importer *importer, const char *topic,
                           const rx_diagnostic *diagnostic) {
    report_mark *mark = RX_NEW(importer->b->arena, report_mark);
    *mark = (report_mark){importer->b->diagnostics->list.count - 1, diagnostic};
    rx_table_set(&importer->reported, importer->b->arena, topic, mark);
}

static bool is_misfit(rx_code code) {
    return code == RX_CODE_SHAPE_MISMATCH || code == RX_CODE_BROADCAST_MISMATCH ||
           code == RX_CODE_RANK_MISMATCH || code == RX_CODE_AXIS_OUT_OF_RANGE ||
           code == RX_CODE_INDEX_OUT_OF_RANGE || code == RX_CODE_INVALID_ARGUMENT ||
           code == RX_CODE_INVALID_DIMENSION || code == RX_CODE_DIVISION_BY_ZERO;
}

const rx_diagnostic *rx_onnx_only_misfits(const rx_diagnostics *diagnostics, size_t first) {
    const rx_diagnostic *found = NULL;
    for (size_t i = first; i < diagnostics->list.count; i++) {
        const rx_diagnostic *report = diagnostics->list.items[i];
        if (report->severity == RX_ERROR && !is_misfit(report->code))
            return NULL;
        found = !found && report->severity == RX_ERROR ? report : found;
    }
    return diagnostics->dropped ? NULL : found;
}

void rx_onnx_spend(onnx_importer *importer, size_t steps) {
    importer->steps += steps;
    if (importer->steps <= RX_MAX_ONNX_STEPS)
        return;
    if (rx_onnx_was_reported(importer, "too many steps"))
        rx_abandon();
    const rx_diagnostic *error =
        rx_report(importer->b->diagnostics, importer->b->origin, NULL, RX_CODE_LIMIT_EXCEEDED,
                  "with its functions and subgraphs written out, the model has more than %d nodes "
                  "and operands",
                  RX_MAX_ONNX_STEPS);
    rx_onnx_mark_reported(importer, "too many steps", error);
    rx_abandon();
}

onnx_value *rx_onnx_declare(onnx_scope *scope, const char *name, const onnx_node *producer) {
    rx_builder *b = scope->importer->b;
    if (rx_onnx_local_value(scope, name)) {
        rx_report(b->diagnostics, rx_onnx_origin(scope, name, producer), NULL,
                  RX_CODE_DUPLICATE_NAME, "tensor `%s` is defined more than once", name);
        return NULL;
    }
    onnx_value *value = RX_NEW(b->arena, onnx_value);
    *value = (onnx_value){.name = name, .producer = producer};
    rx_table_set(&scope->values, b->arena, name, value);
    return value;
}

rx_node *rx_onnx_use(const onnx_scope *scope, const char *name) {
    for (const onnx_scope *outer = scope; outer; outer = outer->parent) {
        const onnx_value *value = rx_onnx_local_value(outer, name);
        if (value && !value->node && !value->omitted)
            rx_abandon();
        if (value)
            return value->node;
    }
    rx_builder *b = scope->importer->b;
    rx_diagnostic *error = rx_complain(
        b, NULL, RX_CODE_UNKNOWN_VARIABLE,
        "tensor `%s` is neither an input, an initializer nor the output of a node", name);
    rx_hint_nearest_key(b->diagnostics, error, name, &scope->values);
    rx_abandon();
}

static bool is_name_taken(const onnx_importer *importer, const char *name) {
    /* A loop's body is read again while its types settle, and then keeps its names. */
    const char *holder = rx_table_get(&importer->bindings, name);
    return (holder && holder != name) || rx_onnx_local_value(importer->main, name);
}

/* Subgraphs may repeat each other's names, but bindings may not. */
static const char *unique_name(onnx_importer *importer, const char *wanted) {
    rx_arena *arena = importer->b->arena;
    const char *name = wanted;
    while (is_name_taken(importer, name))
        name = rx_format(arena, "%s#%zu", wanted, ++importer->renamed);
    rx_table_set(&importer->bindings, arena, name, name);
    return name;
}

void rx_onnx_define(onnx_scope *scope, onnx_value *value, rx_node *node) {
    onnx_importer *importer = scope->importer;
    if (value->declared)
        node = rx_onnx_apply_annotation(scope, value, node);
    if (!scope->inlined_at) {
        bool is_main = scope == importer->main;
        node = rx_bind_name(importer->b, node,
                            is_main ? value->name : unique_name(importer, value->name));
    }
    value->node = node;
}

typedef struct initializer_job {
    onnx_scope *scope;
    const onnx_tensor *tensor;
    onnx_value *value;
} initializer_job;

static void import_initializer(void *argument) {
    const initializer_job *job = argument;
    onnx_importer *importer = job->scope->importer;
    const rx_read_options *options = importer->options;
    const rx_tensor *given = NULL;
    if (options->weight && job->scope == importer->main)
        given = options->weight(options->argument, job->tensor->name);
    rx_tensor tensor = given ? *given : rx_onnx_read_tensor(&importer->tensors, job->tensor);
    rx_onnx_define(job->scope, job->value, rx_build_const(importer->b, &tensor));
}

static void import_initializers(onnx_scope *scope) {
    for (size_t i = 0; i < scope->graph->initializer_count; i++) {
        const onnx_tensor *tensor = &scope->graph->initializers[i];
        const onnx_value *earlier = rx_onnx_local_value(scope, tensor->name);
        /* An input that is given wins over its default. */
        bool is_given =
            scope->parent || rx_table_get(&scope->importer->corrections.overridden, tensor->name);
        if (!*tensor->name || (earlier && is_given))
            continue;
        initializer_job job = {scope, tensor, rx_onnx_declare(scope, tensor->name, NULL)};
        if (job.value)
            rx_build_attempt(scope->importer->b, rx_onnx_origin(scope, tensor->name, NULL),
                             import_initializer, &job);
    }
}

static void attach_annotations(const onnx_scope *scope, onnx_value_infos infos) {
    for (size_t i = 0; i < infos.count; i++) {
        onnx_value *value = rx_onnx_local_value(scope, infos.items[i].name);
        if (value && infos.items[i].kind != ONNX_UNTYPED)
            value->declared = &infos.items[i];
    }
}

void rx_onnx_import_body(onnx_scope *scope) {
    const onnx_graph *graph = scope->graph;
    import_initializers(scope);
    for (size_t i = 0; i < graph->node_count; i++) {
        const onnx_node *node = &graph->nodes[i];
        for (size_t j = 0; j < node->outputs.count; j++) {
            if (*node->outputs.items[j])
                rx_onnx_declare(scope, node->outputs.items[j], node);
        }
    }
    attach_annotations(scope, graph->annotations);
    attach_annotations(scope, graph->outputs);
    const onnx_node **order = rx_onnx_sort(scope);
    for (size_t i = 0; i < graph->node_count; i++)
        rx_onnx_import_node(scope, order[i]);
}

/* What one more reading of a graph costs. */
static size_t graph_size(const onnx_graph *graph) {
    size_t size = 1 + graph->inputs.count + graph->outputs.count + graph->annotations.count +
                  graph->initializer_count;
    for (size_t i = 0; i < graph->node_count; i++) {
        const onnx_node *node = &graph->nodes[i];
        size += 1 + node->inputs.count + node->outputs.count + node->attributes.count;
    }
    return size;
}

rx_nodes rx_onnx_import_nested(onnx_scope *scope, rx_nodes inputs) {
    onnx_importer *importer = scope->importer;
    rx_builder *b = importer->b;
    const onnx_graph *graph = scope->graph;
    rx_onnx_spend(importer, graph_size(graph));
    if (importer->depth == RX_MAX_ONNX_NESTING)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED,
                "functions and subgraphs nest more than %d deep, or a function calls itself",
                RX_MAX_ONNX_NESTING);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        onnx_value *value = rx_onnx_declare(scope, graph->inputs.items[i].name, NULL);
        if (value && i < inputs.count && inputs.items[i])
            rx_onnx_define(scope, value, inputs.items[i]);
        else if (value)
            value->omitted = true;
    }
    importer->depth++;
    importer->tensors.remembers = true;
    rx_onnx_import_body(scope);
    importer->tensors.remembers = --importer->depth > 0;
    rx_node **outputs = RX_NEW_ARRAY(b->arena, rx_node *, graph->outputs.count);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        outputs[i] = rx_onnx_use(scope, graph->outputs.items[i].name);
        if (!outputs[i])
            outputs[i] = rx_build_null(b);
    }
    return (rx_nodes){outputs, graph->outputs.count};
}

rx_nodes rx_onnx_subgraph(const onnx_call *call, onnx_graph *graph, rx_nodes inputs,
                          bool repeated) {
    size_t declared = graph->inputs.count;
    if (inputs.count > declared || declared - inputs.count > graph->initializer_count)
        rx_fail(call->b, NULL, RX_CODE_ARGUMENT_COUNT, "its subgraph must have %zu inputs, not %zu",
                inputs.count, declared);
    onnx_graph used = *graph;
    used.inputs.count = inputs.count; /* the rest are initializers */
    onnx_scope scope = *call->scope;
    scope.parent = call->scope;
    scope.graph = &used;
    scope.values = (rx_table){0};
    if (repeated && !scope.inlined_at)
        scope.inlined_at = call->b->origin;
    return rx_onnx_import_nested(&scope, inputs);
}
