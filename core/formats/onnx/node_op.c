/* The operator `onnx.node`, which stands for a postponed node. Its result is open, so the executor
 * infers and legalizes the call again once its arguments are constants, and legalization then runs
 * the converter that could not finish before. That is why this one family is not in core/ops. */
#include "formats/onnx/convert.h"
#include "formats/onnx/converters/sequence_edits.h"
#include "ir/constant.h"
#include "ops/toolkit/family.h"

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

/* Gives the tuple of the wanted outputs. Under a supposition it may have to wait still, and gives
 * NULL. */
static rx_node *legalize_node(rx_builder *b, const rx_node *node) {
    onnx_call call = restore_call(b, node);
    rx_onnx_track_reads(&call);
    bool is_converted = rx_onnx_try_converter(&call);
    if (!is_converted && b->supposition)
        return NULL;
    if (!is_converted)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND, "one of its inputs is not a tensor");
    rx_onnx_check_reads(&call);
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
     .legalize = legalize_node,
     .shortcut = rx_onnx_run_sequence_node},
    {0},
};
