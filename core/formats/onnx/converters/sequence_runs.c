/* Compiling a postponed node takes time for each item of its operands, and a loop would pay that in
 * every turn. These nodes work on the values themselves. */
#include "formats/onnx/converters/sequence_edits.h"

/* The position that argument `index` names, up to `last`, which is also the default; or -1. */
static int64_t position_in(const rx_launch *launch, size_t index, int64_t last) {
    const rx_tensor *given = rx_input(launch, index);
    if (!given)
        return last;
    if (launch->args[index]->kind != RX_VALUE_TENSOR || rx_tensor_count(given) != 1 ||
        (given->dtype != RX_INT32 && given->dtype != RX_INT64))
        return -1;
    int64_t position = rx_input_int(launch, index);
    position += position < 0 ? (int64_t)launch->args[0]->field_count : 0;
    return position < 0 || position > last ? -1 : position;
}

static rx_value *scalar(rx_pool *pool, rx_dtype dtype, int64_t number) {
    rx_tensor form = rx_tensor_of(dtype, 0, NULL);
    rx_value *value = rx_value_new_tensor(pool, &form);
    rx_store_int(dtype, value->tensor.data, number);
    return value;
}

static bool is_node(const rx_node *call, const char *op_type, size_t least, size_t most) {
    return rx_attr_is(call, "op_type", op_type) && call->arg_count >= least &&
           call->arg_count <= most;
}

/* NULL for any other node. */
static rx_value *output_of(const rx_node *call, const rx_launch *launch) {
    rx_pool *pool = launch->cpu->pool;
    rx_value *sequence = launch->args[0];
    int64_t length = (int64_t)sequence->field_count, position;
    if (is_node(call, "SequenceInsert", 2, 3)) {
        position = position_in(launch, 2, length);
        bool fits = launch->args[1]->kind == RX_VALUE_TENSOR && length + 1 < RX_MAX_TYPE_SIZE;
        return position >= 0 && fits
                   ? rx_tuple_with(pool, sequence, (size_t)position, launch->args[1])
                   : NULL;
    }
    if (is_node(call, "SequenceErase", 1, 2) &&
        (position = position_in(launch, 1, length - 1)) >= 0)
        return rx_tuple_without(pool, sequence, (size_t)position);
    if (is_node(call, "SequenceAt", 2, 2) && rx_input(launch, 1) &&
        (position = position_in(launch, 1, length - 1)) >= 0)
        return sequence->fields[position]->kind == RX_VALUE_TENSOR
                   ? rx_value_retain(sequence->fields[position])
                   : NULL;
    if (is_node(call, "SequenceLength", 1, 1))
        return scalar(pool, RX_INT64, length);
    if (is_node(call, "OptionalHasElement", 1, 1))
        return scalar(pool, RX_BOOL, true);
    if (is_node(call, "OptionalGetElement", 1, 1))
        return rx_value_retain(sequence);
    return NULL;
}

bool rx_onnx_run_sequence_node(const rx_node *call, rx_launch *launch) {
    const rx_attr *outputs = rx_attr_of(call, "outputs");
    bool is_plain = rx_attr_of(call, "attributes")->count == 0 && outputs->count == 1 &&
                    outputs->ints[0] && call->arg_count > 0 &&
                    launch->args[0]->kind == RX_VALUE_TUPLE;
    rx_value *output = is_plain ? output_of(call, launch) : NULL;
    if (!output)
        return false;
    launch->result = rx_value_new(launch->cpu->pool, RX_VALUE_TUPLE, 1);
    launch->result->fields[0] = output;
    return true;
}
