/* Converts a node now, or else leaves a call of the operator `onnx.node` in its place.
 *
 * The result of that operator is open, so the executor infers and legalizes the call again once its
 * arguments are constants, and legalization then runs the converter that could not finish before.
 */
#include "formats/onnx/convert.h"

#include "ir/constant.h"
#include "ops/family.h"

void rx_onnx_postpone(onnx_call *call) {
    call->postponed = true;
    rx_abandon();
}

void rx_onnx_expect(onnx_call *call, rx_dtype dtype, int rank) {
    bool plausible = rank >= 0 && rank <= RX_MAX_RANK;
    call->expected =
        rx_tensor_type(call->b->arena, dtype, plausible ? rank : RX_UNKNOWN_RANK, NULL);
}

static void check_input_count(const onnx_call *call) {
    const onnx_converter *converter = call->converter;
    size_t count = call->inputs.count;
    if (count < (size_t)converter->least_inputs)
        rx_fail(call->b, NULL, RX_CODE_ARGUMENT_COUNT, "takes at least %d input%s, but got %zu",
                converter->least_inputs, converter->least_inputs == 1 ? "" : "s", count);
    if (count > (size_t)converter->most_inputs)
        rx_fail(call->b, NULL, RX_CODE_ARGUMENT_COUNT, "takes at most %d input%s, but got %zu",
                converter->most_inputs, converter->most_inputs == 1 ? "" : "s", count);
}

static void check_tensor_inputs(onnx_call *call) {
    bool open = false;
    for (size_t i = 0; i < call->inputs.count; i++) {
        const rx_node *input = call->inputs.items[i];
        if (!input)
            continue;
        const rx_type *type = input->type;
        if (type->kind != RX_TYPE_TENSOR && type->kind != RX_TYPE_OBJECT)
            rx_fail(call->b, NULL, RX_CODE_ARGUMENT_KIND, "input %zu, %s, must be a tensor", i,
                    rx_describe(call->b, input));
        open |= type->kind == RX_TYPE_OBJECT || type->dtype == RX_DTYPE_UNKNOWN ||
                (!rx_has_rank(type) && !(call->converter->flags & ONNX_ANY_RANK));
    }
    if (open)
        rx_onnx_postpone(call);
}

static void run_converter(void *argument) {
    onnx_call *call = argument;
    check_input_count(call);
    if (!(call->converter->flags & ONNX_ANY_VALUE))
        check_tensor_inputs(call);
    call->outputs[0] = call->converter->convert(call->b, call);
}

/* False if the converter postponed the node. */
static bool try_converter(onnx_call *call) {
    if (rx_build_attempt(call->b, call->b->origin, run_converter, call))
        return true;
    if (!call->postponed)
        rx_abandon();
    return false;
}

static rx_attr attributes_as_object(const onnx_call *call) {
    rx_named_attr *members = RX_NEW_ARRAY(call->b->arena, rx_named_attr, call->attributes.count);
    size_t count = 0;
    for (size_t i = 0; i < call->attributes.count; i++) {
        const onnx_attribute *attribute = &call->attributes.items[i];
        if (attribute->value.kind != RX_ATTR_MISSING)
            members[count++] = (rx_named_attr){attribute->name, attribute->value};
    }
    return (rx_attr){.kind = RX_ATTR_OBJECT, .count = count, .members = members};
}

static void emit_postponed(onnx_call *call) {
    rx_builder *b = call->b;
    rx_node **args = RX_NEW_ARRAY(b->arena, rx_node *, call->inputs.count);
    for (size_t i = 0; i < call->inputs.count; i++)
        args[i] = call->inputs.items[i] ? call->inputs.items[i] : rx_build_null(b);
    int64_t *wanted = RX_NEW_ARRAY(b->arena, int64_t, call->output_count);
    for (size_t i = 0; i < call->output_count; i++)
        wanted[i] = call->wanted[i];
    rx_attrs attrs =
        RX_WITH({"op_type", RX_STRING(call->converter->op_type)},
                {"domain", RX_STRING(rx_onnx_domain_of(call->converter))},
                {"opset", RX_INT(call->opset)}, {"attributes", attributes_as_object(call)},
                {"outputs", RX_INT_ARRAY(wanted, call->output_count)});
    rx_node *results = rx_emit(b, "onnx.node", (rx_nodes){args, call->inputs.count}, attrs);
    int64_t field = 0;
    for (size_t i = 0; i < call->output_count; i++)
        call->outputs[i] = call->wanted[i] ? rx_build_get(b, results, field++) : NULL;
    if (call->expected && call->outputs[0])
        call->outputs[0] = rx_build_match_cast(b, call->outputs[0], call->expected);
}

void rx_onnx_convert(onnx_call *call) {
    if (!try_converter(call))
        emit_postponed(call);
}

rx_node *rx_onnx_apply(const onnx_call *call, const char *op_type, rx_nodes inputs) {
    rx_node *output = NULL;
    onnx_call inner = {.b = call->b,
                       .converter = rx_onnx_find_converter("", op_type),
                       .scope = call->scope,
                       .opset = call->opset,
                       .inputs = inputs,
                       .outputs = &output,
                       .wanted = (const bool[]){true},
                       .output_count = 1};
    rx_onnx_convert(&inner);
    return output;
}

/* ---- The operator ---- */

static onnx_attributes attributes_from_object(rx_builder *b, const rx_attr *object) {
    if (object->kind == RX_ATTR_NULL)
        return (onnx_attributes){0};
    if (object->kind != RX_ATTR_OBJECT)
        rx_fail(b, rx_at_attr(b, "attributes"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `attributes` must be an object");
    onnx_attribute *items = RX_NEW_ARRAY(b->arena, onnx_attribute, object->count);
    for (size_t i = 0; i < object->count; i++)
        items[i] = (onnx_attribute){object->members[i].name, .value = object->members[i].value};
    return (onnx_attributes){items, object->count};
}

static onnx_call restore_call(rx_builder *b, const rx_node *node) {
    const char *op_type = rx_attr_string(node, "op_type");
    const onnx_converter *converter =
        rx_onnx_find_converter(rx_attr_string(node, "domain"), op_type);
    if (!converter || !converter->convert)
        rx_fail(b, rx_at_attr(b, "op_type"), RX_CODE_UNSUPPORTED,
                "the ONNX operator %s is not supported", op_type);
    const rx_attr *outputs = rx_attr_of(node, "outputs");
    if (outputs->count == 0)
        rx_fail(b, rx_at_attr(b, "outputs"), RX_CODE_INVALID_ATTRIBUTE,
                "attribute `outputs` must not be empty");
    bool *wanted = RX_NEW_ARRAY(b->arena, bool, outputs->count);
    for (size_t i = 0; i < outputs->count; i++)
        wanted[i] = outputs->ints[i] != 0;
    rx_node **inputs = RX_NEW_ARRAY(b->arena, rx_node *, node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++)
        inputs[i] = rx_resolve(node->args[i])->kind == RX_NODE_NULL ? NULL : node->args[i];
    return (onnx_call){.b = b,
                       .converter = converter,
                       .opset = rx_attr_int(node, "opset"),
                       .attributes = attributes_from_object(b, rx_attr_of(node, "attributes")),
                       .inputs = {inputs, node->arg_count},
                       .outputs = RX_NEW_ARRAY(b->arena, rx_node *, outputs->count),
                       .wanted = wanted,
                       .output_count = outputs->count};
}

static bool are_constant(const rx_node *holder) {
    for (size_t i = 0; i < holder->arg_count; i++) {
        const rx_node *arg = holder->args[i];
        if (arg->kind == RX_NODE_TUPLE ? !are_constant(arg) : !rx_is_literal(arg))
            return false;
    }
    return true;
}

/* Gives the tuple of the wanted outputs. */
static rx_node *legalize_node(rx_builder *b, const rx_node *node) {
    onnx_call call = restore_call(b, node);
    if (!try_converter(&call))
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND, "one of its inputs is not a tensor");
    size_t count = 0;
    for (size_t i = 0; i < call.output_count; i++) {
        if (call.wanted[i] && !call.outputs[i])
            rx_fail(b, NULL, RX_CODE_INVALID_ONNX, "it has no output %zu", i);
        if (call.wanted[i])
            call.outputs[count++] = call.outputs[i];
    }
    return rx_build_tuple(b, (rx_nodes){call.outputs, count});
}

static const rx_type *infer_node(rx_builder *b, const rx_node *node) {
    onnx_call call = restore_call(b, node);
    if (b->lowering && are_constant(node))
        return rx_object_type();
    const rx_type *open = call.converter->flags & ONNX_GIVES_OBJECT
                              ? rx_object_type()
                              : rx_tensor_type(b->arena, RX_DTYPE_UNKNOWN, RX_UNKNOWN_RANK, NULL);
    const rx_type **fields = RX_NEW_ARRAY(b->arena, const rx_type *, call.output_count);
    size_t count = 0;
    for (size_t i = 0; i < call.output_count; i++) {
        if (call.wanted[i])
            fields[count++] = open;
    }
    return rx_tuple_type(b->arena, fields, count);
}

const rx_op rx_onnx_ops[] = {
    {.name = "onnx.node",
     .doc = "Runs an ONNX node whose meaning depends on ranks or operands that only the run knows.",
     .params = RX_PARAMS({"inputs", RX_TAKES_ANY, 0, RX_VARIADIC | RX_OPTIONAL}),
     .attrs =
         RX_ATTRS({"op_type", RX_ATTR_STRING, RX_REQUIRED},
                  {"domain", RX_ATTR_STRING, RX_STRING("")}, {"opset", RX_ATTR_INT, RX_REQUIRED},
                  {"attributes", RX_ATTR_ANY, RX_NONE}, {"outputs", RX_ATTR_INTS, RX_REQUIRED}),
     .flags = RX_OP_AWAITS_VALUES,
     .infer = infer_node,
     .legalize = legalize_node},
    {0},
};
