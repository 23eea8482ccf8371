/* Converts a node now, or else leaves a call of the operator `onnx.node` in its place. */
#include "formats/onnx/convert.h"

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

bool rx_onnx_try_converter(onnx_call *call) {
    if (rx_build_attempt(call->b, call->b->origin, run_converter, call))
        return true;
    if (!call->postponed)
        rx_abandon();
    return false;
}

static rx_attr attributes_as_object(const onnx_call *call) {
    rx_named_attr *members = RX_NEW_ARRAY(call->b->arena, rx_named_attr, call->attributes.count);
    rx_table names = {0};
    size_t count = 0;
    for (size_t i = 0; i < call->attributes.count; i++) {
        const onnx_attribute *attribute = &call->attributes.items[i];
        bool is_repeated = rx_table_get(&names, attribute->name) != NULL;
        rx_table_set(&names, call->b->arena, attribute->name, attribute);
        if (attribute->value.kind != RX_ATTR_MISSING && !is_repeated)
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
    if (!rx_onnx_try_converter(call))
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
