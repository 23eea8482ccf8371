#include "formats/onnx/import.h"

static _Noreturn void wrong_kind(const onnx_call *call, const char *name, const char *wanted) {
    rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `%s` must be %s", name, wanted);
}

/* False if it is missing. */
static bool read_as(const onnx_call *call, const char *name, rx_attr_kind kind, const char *wanted,
                    rx_attr *out) {
    const onnx_attribute *attribute = rx_onnx_attribute(call, name);
    if (!attribute)
        return false;
    *out = attribute->value;
    if (out->kind != kind && (out->kind == RX_ATTR_MISSING ||
                              !rx_attr_convert(call->b->arena, &attribute->value, kind, out)))
        wrong_kind(call, name, wanted);
    return true;
}

bool rx_onnx_has(const onnx_call *call, const char *name) {
    return rx_onnx_find_attribute(call->attributes, name) != NULL;
}

const onnx_attribute *rx_onnx_required(const onnx_call *call, const char *name) {
    const onnx_attribute *attribute = rx_onnx_attribute(call, name);
    if (!attribute)
        rx_fail(call->b, NULL, RX_CODE_MISSING_ATTRIBUTE, "attribute `%s` is required", name);
    return attribute;
}

int64_t rx_onnx_int(const onnx_call *call, const char *name, int64_t fallback) {
    rx_attr value;
    return read_as(call, name, RX_ATTR_INT, "an integer", &value) ? value.integer : fallback;
}

static void check_at_least(const onnx_call *call, const char *name, int64_t value, int64_t least) {
    if (value < least)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must be at least %" PRId64 ", not %" PRId64, name, least, value);
}

int64_t rx_onnx_positive(const onnx_call *call, const char *name, int64_t fallback) {
    if (fallback == 0)
        rx_onnx_required(call, name);
    int64_t value = rx_onnx_int(call, name, fallback);
    check_at_least(call, name, value, 1);
    return value;
}

bool rx_onnx_flag(const onnx_call *call, const char *name, bool fallback) {
    return rx_onnx_int(call, name, fallback) != 0;
}

double rx_onnx_float(const onnx_call *call, const char *name, double fallback) {
    rx_attr value;
    return read_as(call, name, RX_ATTR_FLOAT, "a number", &value) ? value.real : fallback;
}

const char *rx_onnx_string(const onnx_call *call, const char *name, const char *fallback) {
    rx_attr value;
    return read_as(call, name, RX_ATTR_STRING, "a string", &value) ? value.string : fallback;
}

int rx_onnx_choice(const onnx_call *call, const char *name, const char *choices) {
    const char *value = rx_onnx_string(call, name, "");
    size_t length = strlen(value);
    if (length == 0)
        return 0;
    int position = 0;
    for (const char *choice = choices; *choice; position++) {
        size_t choice_length = strcspn(choice, "|");
        if (choice_length == length && strncmp(choice, value, length) == 0)
            return position;
        choice += choice_length + (choice[choice_length] == '|');
    }
    rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "attribute `%s` must be %s, not \"%s\"", name,
            choices, value);
}

onnx_ints rx_onnx_ints(const onnx_call *call, const char *name) {
    rx_attr value;
    if (!read_as(call, name, RX_ATTR_INTS, "a list of integers", &value))
        return (onnx_ints){0};
    return (onnx_ints){value.ints, value.count};
}

onnx_floats rx_onnx_floats(const onnx_call *call, const char *name) {
    rx_attr value;
    if (!read_as(call, name, RX_ATTR_FLOATS, "a list of numbers", &value))
        return (onnx_floats){0};
    return (onnx_floats){value.reals, value.count};
}

onnx_names rx_onnx_strings(const onnx_call *call, const char *name) {
    rx_attr value;
    if (!read_as(call, name, RX_ATTR_LIST, "a list of strings", &value))
        return (onnx_names){0};
    const char **items = RX_NEW_ARRAY(call->b->arena, const char *, value.count);
    for (size_t i = 0; i < value.count; i++) {
        if (value.items[i].kind != RX_ATTR_STRING)
            wrong_kind(call, name, "a list of strings");
        items[i] = value.items[i].string;
    }
    return (onnx_names){items, value.count};
}

void rx_onnx_fill_ints(const onnx_call *call, const char *name, int count, int64_t least,
                       int64_t *out) {
    onnx_ints given = rx_onnx_ints(call, name);
    if (given.count != 0 && given.count != (size_t)count)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "attribute `%s` must have %d items, not %zu", name, count, given.count);
    for (int i = 0; i < count; i++) {
        out[i] = given.count > 0 ? given.items[i] : least;
        check_at_least(call, name, out[i], least);
    }
}

int rx_onnx_axis(const onnx_call *call, const char *name, int64_t fallback, int rank) {
    return rx_check_axis(call->b, name, rx_onnx_int(call, name, fallback), rank);
}

rx_dtype rx_onnx_dtype_attribute(const onnx_call *call, const char *name, rx_dtype fallback) {
    const onnx_attribute *attribute =
        fallback == RX_DTYPE_UNKNOWN ? rx_onnx_required(call, name) : rx_onnx_attribute(call, name);
    /* Before opset 6, Cast names its type. */
    bool named = attribute && attribute->value.kind == RX_ATTR_STRING;
    int64_t number =
        named ? rx_onnx_element_type_named(attribute->value.string) : rx_onnx_int(call, name, 0);
    if (number == 0 && fallback != RX_DTYPE_UNKNOWN)
        return fallback;
    return rx_onnx_dtype(number, "the result");
}

rx_node *rx_onnx_tensor_attribute(const onnx_call *call, const char *name) {
    const onnx_attribute *attribute = rx_onnx_required(call, name);
    if (!attribute->tensor || !call->scope)
        wrong_kind(call, name, "a tensor");
    onnx_tensor encoded = *attribute->tensor;
    if (!*encoded.name && call->b->origin->binding)
        encoded.name = call->b->origin->binding;
    rx_tensor tensor = rx_onnx_read_tensor(&call->scope->importer->tensors, &encoded);
    return rx_build_const(call->b, &tensor);
}

onnx_graph *rx_onnx_graph_attribute(const onnx_call *call, const char *name) {
    const onnx_attribute *attribute = rx_onnx_required(call, name);
    if (!attribute->graph)
        wrong_kind(call, name, "a graph");
    return attribute->graph;
}
