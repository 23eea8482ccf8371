/* The operators on maps. One that comes in is a tuple of its keys and its values. Those that go out
 * are the rows of a tensor, whose keys the function keeps beside the output's name. */
#include "formats/onnx/converters/ml/ml.h"
#include "formats/onnx/import.h"

typedef struct map_input {
    rx_node *keys, *values;
} map_input;

static bool is_vector(const rx_type *type) {
    return type->kind == RX_TYPE_TENSOR && type->rank == 1 && type->dtype != RX_DTYPE_UNKNOWN;
}

static map_input input_map(rx_builder *b, const onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    if (x->type->kind != RX_TYPE_TUPLE || x->type->field_count != 2 ||
        !is_vector(x->type->fields[0]) || !is_vector(x->type->fields[1]))
        rx_fail(b, NULL, RX_CODE_ARGUMENT_KIND, "input 0, %s, must be a map", rx_describe(b, x));
    rx_nodes fields = rx_fields(b, x);
    rx_same_extent(b, fields.items[0], 0, fields.items[1], 0);
    return (map_input){fields.items[0], fields.items[1]};
}

/* The values of the keys that are `wanted`, as a row. One that is absent is 0, or empty. */
static rx_node *values_of(rx_builder *b, map_input map, rx_node *wanted) {
    rx_node *positions = rx_binary(b, "lookup", map.keys, wanted);
    rx_node *zero = rx_scalar(b, map.values->type->dtype, 0);
    return rx_insert_axis(b, rx_ml_take_or(b, map.values, positions, zero), 0);
}

static rx_node *convert_dict_vectorizer(rx_builder *b, onnx_call *call) {
    map_input map = input_map(b, call);
    return values_of(b, map, rx_ml_categories(call, "int64_vocabulary", "string_vocabulary"));
}

static rx_node *convert_cast_map(rx_builder *b, onnx_call *call) {
    static const rx_dtype dtypes[] = {RX_FLOAT32, RX_INT64, RX_DTYPE_STRING};
    rx_dtype dtype = dtypes[rx_onnx_choice(call, "cast_to", "TO_FLOAT|TO_INT64|TO_STRING")];
    map_input map = input_map(b, call);
    map.values = rx_cast(b, map.values, dtype);
    if (rx_onnx_choice(call, "map_form", "DENSE|SPARSE"))
        return values_of(b, map, rx_iota(b, rx_int(b, rx_onnx_positive(call, "max_map", 1))));
    ONNX_IGNORE(call, "max_map");
    rx_node *order = rx_unary(b, "argsort", map.keys);
    return rx_insert_axis(b, rx_take_clamped(b, map.values, order, 0), 0);
}

static rx_node *convert_zip_map(rx_builder *b, onnx_call *call) {
    if (!call->scope || call->scope->parent)
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "maps cannot be made inside a branch or a loop");
    rx_node *keys = rx_ml_categories(call, "classlabels_int64s", "classlabels_strings");
    rx_node *x = rx_cast(b, rx_ml_rows(call), RX_FLOAT32);
    rx_check_extent(b, x, 1, keys->type->shape[0], "one for each label");
    /* A node of its own, since the input may be an output too, and then has no keys. */
    const rx_dim *shape[2] = {x->type->shape[0], keys->type->shape[0]};
    rx_node *maps = rx_binary(b, "broadcast_to", x, rx_build_shape(b, 2, shape));
    rx_table_set_address(&call->scope->importer->map_keys, b->arena, maps, keys->tensor);
    return maps;
}

static const onnx_converter converters[] = {
    {"CastMap", 1, 1, convert_cast_map, NULL, ONNX_ANY_VALUE, "Not between strings and numbers."},
    {"DictVectorizer", 1, 1, convert_dict_vectorizer, NULL, ONNX_ANY_VALUE},
    {"ZipMap", 1, 1, convert_zip_map, NULL, ONNX_ANY_VALUE, "Not inside If, Loop or Scan."},
    {0},
};

const onnx_family rx_onnx_ml_maps = {.ml = converters};
