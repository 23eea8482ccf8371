/* One node: finds what converts it, gathers its inputs, and names its outputs. */
#include "base/words.h"
#include "formats/onnx/import.h"
#include "formats/onnx/schema.h"

typedef struct node_job {
    onnx_scope *scope;
    const onnx_node *node;
} node_job;

typedef struct found_converter {
    const char *domain;
    const onnx_converter *converter;
    const onnx_schema *schema;
} found_converter;

const char *rx_onnx_function_key(rx_arena *arena, const char *domain, const char *name,
                                 const char *overload) {
    return rx_format(arena, "%s%s%s%s%s", domain, *domain ? "." : "", name, *overload ? ":" : "",
                     overload);
}

int64_t rx_onnx_opset_of(onnx_opsets opsets, const char *domain, int64_t fallback) {
    for (size_t i = opsets.count; i-- > 0;) {
        if (strcmp(opsets.items[i].domain, domain) == 0)
            return opsets.items[i].version;
    }
    return fallback;
}

static const found_converter *converter_for(onnx_importer *importer, const onnx_node *node) {
    found_converter *found = rx_table_get(&importer->converters, node->op_type);
    if (found && rx_same_name(found->domain, node->domain))
        return found;
    found = RX_NEW(importer->b->arena, found_converter);
    *found = (found_converter){node->domain, rx_onnx_find_converter(node->domain, node->op_type)};
    if (found->converter)
        found->schema = rx_onnx_find_schema(node->domain, node->op_type);
    rx_table_set(&importer->converters, importer->b->arena, node->op_type, found);
    return found;
}

static const char *full_name(rx_arena *arena, const onnx_node *node) {
    return rx_onnx_function_key(arena, node->domain, node->op_type, node->overload);
}

static rx_nodes gather_inputs(const onnx_scope *scope, const onnx_node *node) {
    size_t count = node->inputs.count;
    rx_node **inputs = RX_NEW_ARRAY(scope->importer->b->arena, rx_node *, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = *node->inputs.items[i] ? rx_onnx_use(scope, node->inputs.items[i]) : NULL;
    while (count > 0 && !inputs[count - 1])
        count--;
    return (rx_nodes){inputs, count};
}

/* Inside a function, an attribute may stand for one of the call's, and is missing if that is. */
static onnx_attributes resolve_attributes(const onnx_scope *scope, const onnx_node *node) {
    if (!scope->function)
        return node->attributes;
    onnx_attributes resolved = {
        RX_NEW_ARRAY(scope->importer->b->arena, onnx_attribute, node->attributes.count)};
    for (size_t i = 0; i < node->attributes.count; i++) {
        const onnx_attribute *written = &node->attributes.items[i], *meant = written;
        if (written->reference) {
            rx_onnx_spend(scope->importer,
                          (scope->arguments.count + scope->function->defaults.count) / 16);
            meant = rx_onnx_find_attribute(scope->arguments, written->reference);
        }
        if (!meant)
            meant = rx_onnx_find_attribute(scope->function->defaults, written->reference);
        if (meant) {
            resolved.items[resolved.count] = *meant;
            resolved.items[resolved.count++].name = written->name;
        }
    }
    return resolved;
}

/* NULL for an output that is left out, or whose name another value has taken. */
static onnx_value *output_value(const onnx_scope *scope, const onnx_node *node, size_t index) {
    const char *name = node->outputs.items[index];
    onnx_value *value = *name ? rx_onnx_local_value(scope, name) : NULL;
    return value && value->name == name ? value : NULL;
}

static void define_outputs(onnx_scope *scope, const onnx_node *node, rx_nodes results) {
    for (size_t i = 0; i < node->outputs.count; i++) {
        onnx_value *value = output_value(scope, node, i);
        if (value && (i >= results.count || !results.items[i]))
            rx_fail(scope->importer->b, NULL, RX_CODE_INVALID_ONNX,
                    "it has no output %zu to give to `%s`", i, value->name);
        if (value)
            rx_onnx_define(scope, value, results.items[i]);
    }
}

static void call_function(onnx_scope *caller, const onnx_node *node, onnx_function *function) {
    rx_builder *b = caller->importer->b;
    rx_nodes inputs = gather_inputs(caller, node);
    if (inputs.count > function->body.inputs.count)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_COUNT, "the function takes %zu inputs, but got %zu",
                function->body.inputs.count, inputs.count);
    onnx_scope scope = {.importer = caller->importer,
                        .graph = &function->body,
                        .opset = rx_onnx_opset_of(function->opsets, "", caller->opset),
                        .ml_opset =
                            rx_onnx_opset_of(function->opsets, ONNX_ML_DOMAIN, caller->ml_opset),
                        .function = function,
                        .arguments = resolve_attributes(caller, node),
                        .inlined_at = b->origin};
    define_outputs(caller, node, rx_onnx_import_nested(&scope, inputs));
}

static void convert(onnx_call *call) {
    rx_onnx_track_reads(call);
    if (!(call->converter->flags & ONNX_DRAWS)) {
        rx_onnx_convert(call);
    } else if (!rx_onnx_try_converter(call)) {
        rx_onnx_pass_key(call);
        rx_onnx_convert(call);
    }
    rx_onnx_check_reads(call);
}

/* A classical model is all in its attributes, which a function may have read many times over. */
static void spend_on_attributes(const onnx_call *call) {
    enum { ITEMS_PER_STEP = 64, BYTES_PER_STEP = 256 };
    for (size_t i = 0; i < call->attributes.count; i++) {
        const onnx_attribute *attribute = &call->attributes.items[i];
        size_t bytes = attribute->tensor ? rx_onnx_wire_size(attribute->tensor->message) : 0;
        rx_onnx_spend(call->scope->importer,
                      attribute->value.count / ITEMS_PER_STEP + bytes / BYTES_PER_STEP);
    }
}

static void call_converter(onnx_scope *scope, const onnx_node *node, const found_converter *found) {
    rx_builder *b = scope->importer->b;
    size_t count = node->outputs.count;
    if (count == 0)
        rx_fail(b, NULL, RX_CODE_INVALID_ONNX, "the node has no outputs");
    bool *wanted = RX_NEW_ARRAY(b->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        wanted[i] = *node->outputs.items[i] != '\0';
    bool is_ml = rx_same_name(node->domain, ONNX_ML_DOMAIN);
    onnx_call call = {.b = b,
                      .converter = found->converter,
                      .scope = scope,
                      .opset = is_ml ? scope->ml_opset : scope->opset,
                      .attributes = resolve_attributes(scope, node),
                      .outputs = RX_NEW_ARRAY(b->arena, rx_node *, count),
                      .wanted = wanted,
                      .output_count = count};
    call.inputs = gather_inputs(scope, node);
    if (is_ml && scope != scope->importer->main)
        spend_on_attributes(&call);
    rx_onnx_check_node(found->schema, &call);
    convert(&call);
    rx_onnx_check_outputs(found->schema, &call);
    define_outputs(scope, node, (rx_nodes){call.outputs, count});
}

static bool offer_operator(void *nearest, const onnx_converter *converter) {
    rx_suggest(nearest, converter->op_type);
    return false;
}

static void hint_nearest_operator(rx_builder *b, rx_diagnostic *error, const onnx_node *node) {
    rx_suggestion nearest = {.wanted = node->op_type};
    rx_onnx_search_converters(node->domain, offer_operator, &nearest);
    rx_hint_nearest(b->diagnostics, error, &nearest);
}

/* Reports each operator once. Inference goes on from what the file declares of its outputs. */
static void skip_unsupported(onnx_scope *scope, const onnx_node *node,
                             const onnx_converter *known) {
    onnx_importer *importer = scope->importer;
    rx_builder *b = importer->b;
    const char *name = full_name(b->arena, node);
    if (!rx_onnx_was_reported(importer, name)) {
        rx_diagnostic *error = rx_report(b->diagnostics, b->origin, NULL, RX_CODE_UNSUPPORTED,
                                         "the ONNX operator %s is not supported", name);
        rx_onnx_mark_reported(importer, name, error);
        if (known && known->note)
            rx_hint(b->diagnostics, error, "%s", known->note);
        else if (b->diagnostics->dropped == 0)
            hint_nearest_operator(b, error, node);
    }
    for (size_t i = 0; i < node->outputs.count; i++) {
        onnx_value *value = output_value(scope, node, i);
        const rx_type *type = value ? rx_onnx_declared_type(scope, value->declared) : NULL;
        if (type)
            rx_onnx_define(scope, value, rx_build_match_cast(b, rx_build_null(b), type));
    }
}

static void import_node(void *argument) {
    const node_job *job = argument;
    onnx_importer *importer = job->scope->importer;
    const onnx_node *node = job->node;
    const found_converter *found = converter_for(importer, node);
    bool supported = found->schema && found->converter->convert;
    bool is_standard =
        supported && !*node->domain && rx_onnx_opset_has(found->schema, job->scope->opset);
    onnx_function *function = NULL;
    if (importer->functions.count > 0 && !is_standard)
        function = rx_table_get(&importer->functions, full_name(importer->b->arena, node));
    if (function)
        call_function(job->scope, node, function);
    else if (supported)
        call_converter(job->scope, node, found);
    else
        skip_unsupported(job->scope, node, found->converter);
}

void rx_onnx_import_node(onnx_scope *scope, const onnx_node *node) {
    const char *binding = NULL;
    for (size_t i = 0; i < node->outputs.count && !binding; i++)
        binding = *node->outputs.items[i] ? node->outputs.items[i] : NULL;
    rx_build_attempt(scope->importer->b, rx_onnx_origin(scope, binding, node), import_node,
                     &(node_job){scope, node});
}
