/* Conversions between real numbers and small integers. */
#include "formats/onnx/converters/quantized.h"

onnx_quantized rx_onnx_quantized_input(const onnx_call *call, size_t first) {
    return (onnx_quantized){rx_onnx_input(call, first), rx_onnx_input(call, first + 1),
                            rx_onnx_optional(call, first + 2)};
}

/* Gives a parameter that broadcasts the data's rank. */
static rx_node *with_rank(rx_builder *b, rx_node *parameter, int rank) {
    while (parameter && rx_static_count(parameter->type) != 1 && parameter->type->rank < rank)
        parameter = rx_insert_axis(b, parameter, 0);
    return parameter;
}

static bool is_one_value(const rx_node *parameter) {
    return !parameter || rx_static_count(parameter->type) == 1;
}

/* Calls `op`, which is quantize or dequantize, with `more` attributes. */
static rx_node *emit(rx_builder *b, const char *op, onnx_quantized x, rx_attrs more) {
    RX_VECTOR(rx_named_attr) attrs = {0};
    for (size_t i = 0; i < more.count; i++)
        RX_PUSH(b->arena, &attrs, more.items[i]);
    if (!is_one_value(x.scale) || !is_one_value(x.zero)) {
        x.scale = with_rank(b, x.scale, x.data->type->rank);
        x.zero = with_rank(b, x.zero, x.data->type->rank);
        RX_PUSH(b->arena, &attrs, ((rx_named_attr){"axis", RX_INT(x.axis)}));
        RX_PUSH(b->arena, &attrs,
                ((rx_named_attr){"block_size", RX_INT(x.block_size ? x.block_size : 1)}));
    }
    return rx_emit(b, op, RX_ARGS(x.data, x.scale, x.zero), (rx_attrs){attrs.items, attrs.count});
}

rx_node *rx_onnx_dequantize(rx_builder *b, onnx_quantized x) {
    return emit(b, "dequantize", x, RX_NO_ATTRS);
}

rx_node *rx_onnx_quantize(rx_builder *b, onnx_quantized x, rx_dtype dtype) {
    return emit(b, "quantize", x, RX_WITH({"out_dtype", RX_DTYPE(dtype)}));
}

onnx_quantized rx_onnx_quantize_dynamically(rx_builder *b, rx_node *x) {
    rx_node *all = rx_unary(b, "flatten", rx_cast(b, x, RX_FLOAT32));
    rx_node *low = rx_binary_scalar(b, "minimum", rx_reduce(b, "min", all, 1, false), 0);
    rx_node *high = rx_binary_scalar(b, "maximum", rx_reduce(b, "max", all, 1, false), 0);
    rx_node *range = rx_binary(b, "subtract", high, low);
    rx_node *scale = rx_formula(b, "where(bool(range), range / 255, 1)", RX_NAMED(range));
    rx_node *zero = rx_formula(b, "uint8(round(-(low / scale)))", RX_NAMED(low, scale));
    return (onnx_quantized){rx_onnx_quantize(b, (onnx_quantized){x, scale, zero}, RX_UINT8), scale,
                            zero};
}

/* ---- QuantizeLinear and DequantizeLinear ---- */

/* ONNX is stricter than our operators, which let one block stand for all. */
static void check_blocks(rx_builder *b, const onnx_call *call, size_t index, int axis,
                         int64_t block_size) {
    const rx_type *x = rx_onnx_input(call, 0)->type;
    if (block_size > 0 && !is_one_value(rx_onnx_optional(call, index)))
        rx_check_extent(b, rx_onnx_ranked(call, index, x->rank, x->rank), axis,
                        rx_dim_ceil_div(x->shape[axis], rx_int(b, block_size)),
                        "one for each block");
}

/* Beside one scale, the zero point is one value too, whatever its rank. */
static onnx_quantized read_operands(const onnx_call *call) {
    onnx_quantized x = rx_onnx_quantized_input(call, 0);
    if (x.zero && is_one_value(x.scale))
        x.zero = rx_onnx_scalar(call, 2);
    return x;
}

/* The attributes `axis` and `block_size` of our operator. */
typedef struct granularity {
    rx_attr axis, block_size;
} granularity;

static granularity read_granularity(rx_builder *b, const onnx_call *call, onnx_quantized x) {
    int64_t block_size = rx_onnx_int(call, "block_size", 0);
    if (block_size < 0)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "`block_size` must not be negative");
    if (is_one_value(x.scale)) {
        ONNX_IGNORE(call, "axis");
        return (granularity){RX_INT(-1), RX_NONE};
    }
    int axis = rx_onnx_axis(call, "axis", 1, x.data->type->rank);
    check_blocks(b, call, 1, axis, block_size);
    check_blocks(b, call, 2, axis, block_size);
    return (granularity){RX_INT(axis), block_size ? (rx_attr)RX_INT(block_size) : (rx_attr)RX_NONE};
}

static rx_dtype quantized_dtype(rx_builder *b, const onnx_call *call, const rx_node *zero) {
    rx_dtype dtype =
        rx_onnx_dtype_attribute(call, "output_dtype", zero ? zero->type->dtype : RX_UINT8);
    if (zero && zero->type->dtype != dtype)
        rx_fail(b, NULL, RX_CODE_DTYPE_MISMATCH, "`output_dtype` is %s, but the zero point is %s",
                rx_dtype_name(dtype), rx_describe(b, zero));
    return dtype;
}

/* int32 may be quantized, and may be a scale. */
static rx_node *as_float(rx_builder *b, rx_node *x) {
    return rx_dtype_is(x->type->dtype, RX_FLOATS) ? x : rx_cast(b, x, RX_FLOAT64);
}

/* Unless `precision` says otherwise, 16-bit floats are divided in float32, like all of them. */
static rx_node *convert_quantize(rx_builder *b, onnx_call *call) {
    onnx_quantized x = read_operands(call);
    granularity how = read_granularity(b, call, x);
    rx_dtype dtype = quantized_dtype(b, call, x.zero);
    rx_node *data = as_float(b, x.data);
    rx_dtype usual = rx_dtype_is(x.scale->type->dtype, RX_FLOATS) ? RX_FLOAT32 : RX_FLOAT64;
    rx_dtype precision = rx_onnx_dtype_attribute(call, "precision", usual);
    return rx_emit(b, "quantize", RX_ARGS(data, as_float(b, x.scale), x.zero),
                   RX_WITH({"axis", how.axis}, {"block_size", how.block_size},
                           {"out_dtype", RX_DTYPE(dtype)}, {"precision", RX_DTYPE(precision)},
                           {"saturate", RX_FLAG(rx_onnx_flag(call, "saturate", true))}));
}

static rx_node *convert_dequantize(rx_builder *b, onnx_call *call) {
    onnx_quantized x = read_operands(call);
    granularity how = read_granularity(b, call, x);
    rx_dtype dtype = rx_onnx_dtype_attribute(call, "output_dtype", x.scale->type->dtype);
    rx_node *real = rx_emit(b, "dequantize", RX_ARGS(x.data, x.scale, x.zero),
                            RX_WITH({"axis", how.axis}, {"block_size", how.block_size}));
    return rx_cast(b, real, rx_dtype_is_narrow(dtype) ? RX_FLOAT32 : dtype);
}

static rx_node *convert_dynamic_quantize(rx_builder *b, onnx_call *call) {
    onnx_quantized y = rx_onnx_quantize_dynamically(b, rx_onnx_input(call, 0));
    rx_onnx_set_output(call, 1, y.scale);
    rx_onnx_set_output(call, 2, y.zero);
    return y.data;
}

/* ---- Float operators on quantized operands ---- */

/* To the scale at `index` and the zero point after it. */
static rx_node *requantize_like(rx_builder *b, const onnx_call *call, rx_node *real, size_t index,
                                const rx_node *model) {
    onnx_quantized y = {real, rx_onnx_input(call, index), rx_onnx_optional(call, index + 1)};
    return rx_onnx_quantize(b, y, model->type->dtype);
}

/* The variant, an operator of the default domain, on what `count` quantized inputs stand for. */
static rx_node *on_real_values(rx_builder *b, onnx_call *call, size_t count, size_t first,
                               size_t result_scale) {
    rx_node **inputs = RX_NEW_ARRAY(b->arena, rx_node *, count), *result = NULL;
    for (size_t i = 0; i < count; i++)
        inputs[i] = rx_onnx_dequantize(b, rx_onnx_quantized_input(call, first + 3 * i));
    bool channels_last = rx_onnx_flag(call, "channels_last", false);
    int last = inputs[0]->type->rank - 1;
    if (channels_last) {
        rx_onnx_ranked(call, first, 3, RX_MAX_RANK);
        inputs[0] = rx_move_axis(b, inputs[0], last, 1);
    }
    onnx_call inner = *call;
    inner.converter = rx_onnx_find_converter("", call->converter->variant);
    inner.inputs = (rx_nodes){inputs, count};
    inner.outputs = &result;
    inner.wanted = (const bool[]){true};
    inner.output_count = 1;
    rx_onnx_convert(&inner);
    result = channels_last ? rx_move_axis(b, result, 1, last) : result;
    return requantize_like(b, call, result, result_scale, rx_onnx_input(call, first));
}

static rx_node *convert_quantized_unary(rx_builder *b, onnx_call *call) {
    return on_real_values(b, call, 1, 0, 3);
}

static rx_node *convert_quantized_binary(rx_builder *b, onnx_call *call) {
    return on_real_values(b, call, 2, 0, 6);
}

static rx_node *convert_quantized_concat(rx_builder *b, onnx_call *call) {
    if (call->inputs.count % 3 != 2)
        rx_fail(b, NULL, RX_CODE_ARGUMENT_COUNT, "each tensor needs a scale and a zero point");
    return on_real_values(b, call, call->inputs.count / 3, 2, 0);
}

/* `opset` says whether the axes from `axis` on are taken as one, but the default is always -1. */
static rx_node *convert_quantized_softmax(rx_builder *b, onnx_call *call) {
    enum { FIRST_OPSET_WITH_ONE_AXIS = 13 };
    onnx_quantized x = rx_onnx_quantized_input(call, 0);
    int rank = x.data->type->rank, axis = rx_onnx_axis(call, "axis", -1, rank);
    rx_node *rows = rx_onnx_dequantize(b, x);
    if (rx_onnx_positive(call, "opset", 0) < FIRST_OPSET_WITH_ONE_AXIS)
        rows = rx_onnx_merge_axes(b, rows, axis, rank);
    rows = rx_emit(b, "nn.softmax", RX_ARGS(rows), RX_WITH({"axis", RX_INT(axis)}));
    return requantize_like(b, call, rx_onnx_reshape_like(b, rows, x.data), 3, x.data);
}

static rx_node *convert_quantized_where(rx_builder *b, onnx_call *call) {
    rx_node *chosen = rx_onnx_dequantize(b, rx_onnx_quantized_input(call, 1));
    rx_node *otherwise = rx_onnx_dequantize(b, rx_onnx_quantized_input(call, 4));
    return requantize_like(b, call, rx_where(b, rx_onnx_input(call, 0), chosen, otherwise), 7,
                           rx_onnx_input(call, 1));
}

static const onnx_converter converters[] = {
    {"DequantizeLinear", 2, 3, convert_dequantize},
    {"DynamicQuantizeLinear", 1, 1, convert_dynamic_quantize},
    {"QuantizeLinear", 2, 3, convert_quantize},
    {0},
};

static const onnx_converter microsoft_converters[] = {
    {"DequantizeLinear", 2, 3, convert_dequantize},
    {"QLinearAdd", 7, 8, convert_quantized_binary, "Add"},
    {"QLinearAveragePool", 4, 5, convert_quantized_unary, "AveragePool"},
    {"QLinearConcat", 5, ONNX_MANY, convert_quantized_concat, "Concat"},
    {"QLinearGlobalAveragePool", 4, 5, convert_quantized_unary, "GlobalAveragePool"},
    {"QLinearLeakyRelu", 4, 5, convert_quantized_unary, "LeakyRelu"},
    {"QLinearMul", 7, 8, convert_quantized_binary, "Mul"},
    {"QLinearSigmoid", 4, 5, convert_quantized_unary, "Sigmoid"},
    {"QLinearSoftmax", 4, 5, convert_quantized_softmax},
    {"QLinearWhere", 9, 9, convert_quantized_where},
    {"QuantizeLinear", 2, 3, convert_quantize},
    {0},
};

const onnx_family rx_onnx_quantized = {converters, microsoft_converters};
