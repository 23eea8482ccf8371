/* Notes what a converter reads of its node. What is left over would be ignored in silence, and the
 * result might then be wrong, so it is an error. */
#include "formats/onnx/convert.h"

typedef struct onnx_reads {
    /* A converter may lend a copy of its call to another, with other inputs or attributes. */
    const onnx_attribute *attributes;
    rx_node *const *inputs;
    bool *attribute_read, *input_read;
} onnx_reads;

void rx_onnx_track_reads(onnx_call *call) {
    rx_arena *arena = call->b->arena;
    call->reads = RX_NEW(arena, onnx_reads);
    *call->reads = (onnx_reads){call->attributes.items, call->inputs.items,
                                RX_NEW_ARRAY(arena, bool, call->attributes.count),
                                RX_NEW_ARRAY(arena, bool, call->inputs.count)};
}

const onnx_attribute *rx_onnx_attribute(const onnx_call *call, const char *name) {
    const onnx_attribute *attribute = rx_onnx_find_attribute(call->attributes, name);
    if (attribute && call->reads && call->reads->attributes == call->attributes.items)
        call->reads->attribute_read[attribute - call->attributes.items] = true;
    return attribute;
}

rx_node *rx_onnx_optional(const onnx_call *call, size_t index) {
    if (index >= call->inputs.count)
        return NULL;
    if (call->reads && call->reads->inputs == call->inputs.items)
        call->reads->input_read[index] = true;
    return call->inputs.items[index];
}

void rx_onnx_ignore_names(const onnx_call *call, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        rx_onnx_attribute(call, names[i]);
}

bool rx_onnx_is_remark(const char *attribute) {
    return strncmp(attribute, "__", 2) == 0 || strcmp(attribute, "consumed_inputs") == 0;
}

/* Only numbers and strings are kept for the run, where the converter reads the rest. */
static bool may_be_read_later(const onnx_call *call, const onnx_attribute *attribute) {
    return call->postponed && attribute->value.kind != RX_ATTR_MISSING;
}

void rx_onnx_check_reads(const onnx_call *call) {
    for (size_t i = 0; i < call->attributes.count; i++) {
        const onnx_attribute *attribute = &call->attributes.items[i];
        if (!call->reads->attribute_read[i] && !rx_onnx_is_remark(attribute->name) &&
            !may_be_read_later(call, attribute))
            rx_fail(call->b, NULL, RX_CODE_UNSUPPORTED,
                    "attribute `%s` is not supported, at least with these inputs and attributes",
                    attribute->name);
    }
    for (size_t i = 0; i < call->inputs.count && !call->postponed; i++) {
        if (call->inputs.items[i] && !call->reads->input_read[i])
            rx_fail(call->b, NULL, RX_CODE_UNSUPPORTED,
                    "input %zu, %s, is not supported, at least with these inputs and attributes", i,
                    rx_describe(call->b, call->inputs.items[i]));
    }
}
