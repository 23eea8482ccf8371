#include "formats/onnx/convert.h"

#include "host/run.h"

rx_node *rx_onnx_input(const onnx_call *call, size_t index) {
    rx_node *input = rx_onnx_optional(call, index);
    if (!input)
        rx_fail(call->b, NULL, RX_CODE_ARGUMENT_COUNT, "input %zu is required", index);
    return input;
}

rx_nodes rx_onnx_inputs(const onnx_call *call) {
    for (size_t i = 0; i < call->inputs.count; i++)
        rx_onnx_input(call, i);
    return call->inputs;
}

rx_node *rx_onnx_ranked(const onnx_call *call, size_t index, int least, int most) {
    rx_builder *b = call->b;
    rx_node *input = rx_onnx_input(call, index);
    int rank = input->type->rank;
    if (rank >= least && rank <= most)
        return input;
    const char *wanted = least == most         ? rx_format(b->arena, "%d", least)
                         : most == RX_MAX_RANK ? rx_format(b->arena, "%d or more", least)
                                               : rx_format(b->arena, "%d to %d", least, most);
    rx_fail(b, NULL, RX_CODE_RANK_MISMATCH, "input %zu, %s, must have rank %s, not %d", index,
            rx_describe(b, input), wanted, rank);
}

static _Noreturn void needs_one_element(const onnx_call *call, size_t index) {
    rx_fail(call->b, NULL, RX_CODE_SHAPE_MISMATCH, "input %zu, %s, must have one element", index,
            rx_describe(call->b, call->inputs.items[index]));
}

rx_node *rx_onnx_scalar(const onnx_call *call, size_t index) {
    rx_node *input = rx_onnx_input(call, index);
    int64_t count = rx_has_rank(input->type) ? rx_static_count(input->type) : -1;
    if (count != 1 && count != -1)
        needs_one_element(call, index);
    return input->type->rank == 0 ? input : rx_reshape(call->b, input, 0, NULL);
}

/* Postpones unless the input's dtype and its number of elements are known. */
static rx_node *counted_input(onnx_call *call, size_t index, unsigned dtypes) {
    rx_node *input = rx_onnx_input(call, index);
    const rx_type *type = input->type;
    if (!rx_type_is_closed(type) || type->kind == RX_TYPE_OBJECT)
        rx_onnx_postpone(call);
    if (type->kind != RX_TYPE_TENSOR || !rx_dtype_is(type->dtype, dtypes) ||
        !rx_dtype_executes(type->dtype))
        rx_fail(call->b, NULL, RX_CODE_INVALID_DTYPE, "input %zu, %s, must hold %s", index,
                rx_describe(call->b, input), dtypes & RX_FLOATS ? "numbers" : "integers");
    int64_t count = rx_static_count(type);
    if (count < 0)
        rx_onnx_postpone(call);
    if (count > RX_MAX_TYPE_SIZE)
        rx_fail(call->b, NULL, RX_CODE_LIMIT_EXCEEDED, "input %zu, %s, has more than %d elements",
                index, rx_describe(call->b, input), RX_MAX_TYPE_SIZE);
    return input;
}

/* False if the elements are too many to be read at run time as symbols. */
static bool append_dims(rx_builder *b, rx_node *integers, int depth, onnx_dims *dims) {
    const rx_type *type = integers->type;
    int64_t count = rx_static_count(type);
    const rx_node *source = rx_resolve(integers);
    /* A shape is often joined from constants and one item that is computed in floats. Reading the
     * parts by themselves keeps what is known of the others. */
    if (!type->values && type->rank == 1 && depth < 4 && rx_is_call_of(source, "concat")) {
        rx_nodes parts = rx_fields(b, source->args[0]);
        bool read = true;
        for (size_t i = 0; read && i < parts.count; i++)
            read = rx_static_count(parts.items[i]->type) >= 0 &&
                   append_dims(b, parts.items[i], depth + 1, dims);
        return read;
    }
    const rx_tensor *constant = type->values ? NULL : rx_evaluate_constant(b->arena, integers);
    if (!constant && count > RX_MAX_TRACKED_VALUES)
        return false;
    size_t read_count;
    const rx_dim *const *values = type->values;
    if (!values && !constant && count > 0)
        values = rx_read_dims(b, integers, &read_count);
    for (int64_t i = 0; i < count; i++)
        dims->items[dims->count++] =
            constant ? rx_int(b, rx_load_int(type->dtype, rx_tensor_element(constant, i)))
                     : values[i];
    return true;
}

onnx_dims rx_onnx_dims(onnx_call *call, size_t index) {
    rx_node *input = counted_input(call, index, RX_INTEGERS | RX_BOOLS);
    size_t count = (size_t)rx_static_count(input->type);
    onnx_dims dims = {RX_NEW_ARRAY(call->b->arena, const rx_dim *, count)};
    if (!append_dims(call->b, input, 0, &dims))
        rx_onnx_postpone(call);
    return dims;
}

const rx_dim *rx_onnx_dim(onnx_call *call, size_t index) {
    onnx_dims dims = rx_onnx_dims(call, index);
    if (dims.count != 1)
        needs_one_element(call, index);
    return dims.items[0];
}

onnx_dims rx_onnx_dims_since(onnx_call *call, size_t index, int64_t since, const char *name) {
    if (rx_onnx_optional(call, index))
        return rx_onnx_dims(call, index);
    onnx_ints ints = call->opset < since ? rx_onnx_ints(call, name) : (onnx_ints){0};
    onnx_dims dims = {RX_NEW_ARRAY(call->b->arena, const rx_dim *, ints.count), (int)ints.count};
    for (size_t i = 0; i < ints.count; i++)
        dims.items[i] = rx_int(call->b, ints.items[i]);
    return dims;
}

onnx_dims rx_onnx_extents(onnx_call *call, size_t index) {
    rx_builder *b = call->b;
    onnx_dims dims = rx_onnx_dims(call, index);
    if (dims.count > RX_MAX_RANK)
        rx_fail(b, NULL, RX_CODE_LIMIT_EXCEEDED, "input %zu asks for %d axes, and the limit is %d",
                index, dims.count, RX_MAX_RANK);
    for (int i = 0; i < dims.count; i++)
        RX_REQUIRE(b, rx_cond_at_least(dims.items[i], 0), RX_CODE_INVALID_ARGUMENT,
                   "item %d of %s must not be negative, but is %s", i,
                   rx_describe(b, call->inputs.items[index]), rx_dim_string(dims.items[i]));
    return dims;
}

int64_t rx_onnx_known_dim(onnx_call *call, const rx_dim *dim) {
    if (!rx_dim_is_int(dim))
        rx_onnx_postpone(call);
    return dim->value;
}

static const rx_tensor *known_tensor(onnx_call *call, const rx_node *input) {
    const rx_tensor *tensor = rx_evaluate_constant(call->b->arena, input);
    if (!tensor || !tensor->data)
        rx_onnx_postpone(call);
    return tensor;
}

static onnx_ints known_ints(onnx_call *call, size_t index) {
    const rx_node *input = counted_input(call, index, RX_INTEGERS | RX_BOOLS);
    const rx_type *type = input->type;
    int64_t count = rx_static_count(type);
    int64_t *items = RX_NEW_ARRAY(call->b->arena, int64_t, (size_t)count);
    const rx_tensor *tensor = type->values || count == 0 ? NULL : known_tensor(call, input);
    for (int64_t i = 0; i < count; i++)
        items[i] = tensor ? rx_load_int(tensor->dtype, rx_tensor_element(tensor, i))
                          : rx_onnx_known_dim(call, type->values[i]);
    return (onnx_ints){items, (size_t)count};
}

onnx_ints rx_onnx_known_ints_since(onnx_call *call, size_t index, int64_t since, const char *name) {
    if (rx_onnx_optional(call, index))
        return known_ints(call, index);
    return call->opset < since ? rx_onnx_ints(call, name) : (onnx_ints){0};
}

int64_t rx_onnx_known_int(onnx_call *call, size_t index) {
    onnx_ints ints = known_ints(call, index);
    if (ints.count != 1)
        needs_one_element(call, index);
    return ints.items[0];
}

onnx_floats rx_onnx_known_floats(onnx_call *call, size_t index) {
    const rx_node *input = counted_input(call, index, RX_NUMBERS);
    int64_t count = rx_static_count(input->type);
    double *items = RX_NEW_ARRAY(call->b->arena, double, (size_t)count);
    const rx_tensor *tensor = count == 0 ? NULL : known_tensor(call, input);
    for (int64_t i = 0; i < count; i++)
        items[i] = rx_load_double(tensor->dtype, rx_tensor_element(tensor, i));
    return (onnx_floats){items, (size_t)count};
}
