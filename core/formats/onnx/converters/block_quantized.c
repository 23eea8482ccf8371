/* ONNX Runtime's operators on weights that have a scale for each block, and several codes in a
 * byte. They unpack the codes, and leave the arithmetic to `dequantize`. */
#include "formats/onnx/converters/quantized.h"
#include "ops/products/compact.h"

static int64_t read_bits(const onnx_call *call) {
    int64_t bits = rx_onnx_positive(call, "bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        rx_fail(call->b, NULL, RX_CODE_UNSUPPORTED, "`bits` must be 2, 4 or 8, not %" PRId64, bits);
    return bits;
}

/* Along the last axis, the first `count` codes of `bits` each, lowest bits first. */
static rx_node *unpack(rx_builder *b, rx_node *bytes, int64_t bits, const rx_dim *count) {
    int rank = bytes->type->rank;
    const rx_dim *per_byte = rx_int(b, 8 / bits);
    if (bytes->type->dtype != RX_UINT8)
        rx_fail(b, NULL, RX_CODE_INVALID_DTYPE, "%s must be uint8", rx_describe(b, bytes));
    rx_check_extent(b, bytes, rank - 1, rx_dim_ceil_div(count, per_byte),
                    "the bytes that the codes fill");
    if (bits == 8)
        return bytes;
    rx_node *shifts =
        rx_binary_scalar(b, "multiply", rx_cast(b, rx_iota(b, per_byte), RX_UINT8), (double)bits);
    rx_node *shifted = rx_binary(b, "right_shift", rx_insert_axis(b, bytes, rank), shifts);
    rx_node *codes = rx_binary_scalar(b, "bitwise_and", shifted, (1 << bits) - 1);
    return rx_onnx_piece(b, rx_onnx_merge_axes(b, codes, rank - 1, rank + 1), rank - 1, 0, count);
}

/* The zero point of packed codes that have none. */
static rx_node *middle_code(rx_builder *b, int64_t bits) {
    return rx_scalar_int(b, RX_UINT8, 1 << (bits - 1));
}

/* ---- MatMulNBits ---- */

enum { NBITS_INPUT, NBITS_WEIGHT, NBITS_SCALES, NBITS_ZEROS, NBITS_GROUPS, NBITS_BIAS };
enum { ACCURACY_OF_INT8 = 4 };

static rx_node *unpack_rows(rx_builder *b, rx_node *bytes, int64_t bits, const rx_dim *rows,
                            const rx_dim *count) {
    const rx_dim *width = rx_dim_ceil_div(count, rx_int(b, 8 / bits));
    return unpack(b, ONNX_RESHAPE(b, bytes, rows, width), bits, count);
}

/* [N, K] */
static rx_node *n_bits_weight(rx_builder *b, const onnx_call *call, const rx_dim *rows,
                              const rx_dim *depth) {
    int64_t bits = read_bits(call);
    onnx_quantized w = rx_onnx_quantized_input(call, NBITS_WEIGHT);
    w.axis = 1;
    w.block_size = rx_onnx_positive(call, "block_size", 0);
    const rx_dim *blocks = rx_dim_ceil_div(depth, rx_int(b, w.block_size));
    w.data = unpack_rows(b, w.data, bits, rows, rx_dim_mul_int(blocks, w.block_size));
    w.data = rx_onnx_piece(b, w.data, 1, 0, depth);
    w.scale = ONNX_RESHAPE(b, w.scale, rows, blocks);
    if (w.zero && w.zero->type->dtype == RX_UINT8)
        w.zero = unpack_rows(b, w.zero, bits, rows, blocks);
    w.zero = w.zero ? ONNX_RESHAPE(b, w.zero, rows, blocks) : NULL;
    if (rx_onnx_optional(call, NBITS_GROUPS)) {
        rx_node *groups = rx_onnx_piece(b, rx_onnx_ranked(call, NBITS_GROUPS, 1, 1), 0, 0, depth);
        w.scale = rx_onnx_take(b, w.scale, groups, 1);
        w.zero = w.zero ? rx_onnx_take(b, w.zero, groups, 1) : NULL;
        w.block_size = 1;
    }
    w.zero = w.zero ? w.zero : middle_code(b, bits);
    return rx_onnx_dequantize(b, w);
}

/* An empty weight stands for a projection that was left out. */
static rx_node *omitted_product(rx_builder *b, const onnx_call *call, const rx_dim *rows,
                                const rx_dim *depth) {
    ONNX_IGNORE(call, "bits", "block_size");
    for (size_t i = NBITS_SCALES; i <= NBITS_GROUPS; i++)
        rx_onnx_ignore_input(call, i);
    const rx_node *x = rx_onnx_input(call, NBITS_INPUT);
    rx_type *type = rx_type_copy(b->arena, x->type);
    rx_check_extent(b, x, type->rank - 1, depth, "the attribute `K`");
    type->shape[type->rank - 1] = rows;
    return rx_filled(b, type, 0);
}

static rx_node *convert_matmul_n_bits(rx_builder *b, onnx_call *call) {
    /* The lower levels allow 16-bit floats, which is less than we give. */
    bool allows_int8 = rx_onnx_int(call, "accuracy_level", 0) == ACCURACY_OF_INT8;
    if (rx_onnx_int(call, "weight_prepacked", 0) != 0)
        rx_fail(b, NULL, RX_CODE_UNSUPPORTED, "weights that are prepacked for a GPU are not read");
    const rx_dim *rows = rx_int(b, rx_onnx_positive(call, "N", 0));
    const rx_dim *depth = rx_int(b, rx_onnx_positive(call, "K", 0));
    rx_node *x = rx_onnx_ranked(call, NBITS_INPUT, 1, RX_MAX_RANK), *y;
    if (rx_static_count(rx_onnx_input(call, NBITS_WEIGHT)->type) == 0) {
        y = omitted_product(b, call, rows, depth);
    } else {
        rx_node *weight = rx_cast(b, n_bits_weight(b, call, rows, depth), x->type->dtype);
        weight = rx_transposed(b, weight);
        y = allows_int8 ? rx_tolerant_matmul(b, x, weight) : rx_binary(b, "matmul", x, weight);
    }
    if (!rx_onnx_optional(call, NBITS_BIAS))
        return y;
    rx_node *bias = rx_onnx_ranked(call, NBITS_BIAS, 1, 1);
    rx_check_extent(b, bias, 0, rows, "the attribute `N`");
    return rx_binary(b, "add", y, bias);
}

/* ---- MatMulBnb4 ---- */

/* What the codes of bitsandbytes stand for: FP4, and then NF4. */
static const float bnb_values[2][16] = {
    {0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F, 0, -1 / 192.0F, -2 / 3.0F, -1,
     -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F},
    {-1, -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F, -0.0910500363F,
     0, 0.0795802996F, 0.160930201F, 0.246112302F, 0.337915242F, 0.440709829F, 0.562617004F,
     0.722956836F, 1},
};

/* float32[256, 2]: the two values of each byte, that of its high half first. */
static rx_node *values_by_byte(rx_builder *b, const float *values) {
    rx_tensor table = rx_tensor_new(b->arena, RX_FLOAT32, 2, (const int64_t[]){UINT8_MAX + 1, 2});
    float *next = table.data;
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        *next++ = values[byte >> 4];
        *next++ = values[byte & 15];
    }
    return rx_build_const(b, &table);
}

/* The blocks run through the flattened [N, K], without regard to its rows. */
static rx_node *convert_matmul_bnb4(rx_builder *b, onnx_call *call) {
    ONNX_IGNORE(call, "training_mode"); /* which is about when the weights are expanded */
    int64_t kind = rx_onnx_int(call, "quant_type", -1);
    if (kind != 0 && kind != 1)
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE, "`quant_type` must be 0 (FP4) or 1 (NF4)");
    const rx_dim *rows = rx_int(b, rx_onnx_positive(call, "N", 0));
    const rx_dim *depth = rx_int(b, rx_onnx_positive(call, "K", 0));
    const rx_dim *count = rx_dim_mul(rows, depth);
    onnx_quantized w = {.block_size = rx_onnx_positive(call, "block_size", 0)};
    rx_node *x = rx_onnx_input(call, 0);
    rx_node *bytes = ONNX_RESHAPE(b, rx_onnx_input(call, 1), rx_dim_ceil_div(count, rx_int(b, 2)));
    rx_node *pairs = rx_onnx_take(b, values_by_byte(b, bnb_values[kind]), bytes, 0);
    w.data = rx_onnx_piece(b, rx_onnx_merge_axes(b, pairs, 0, 2), 0, 0, count);
    w.scale =
        ONNX_RESHAPE(b, rx_onnx_input(call, 2), rx_dim_ceil_div(count, rx_int(b, w.block_size)));
    rx_node *weight = rx_cast(b, rx_onnx_dequantize(b, w), x->type->dtype);
    weight = ONNX_RESHAPE(b, weight, rows, depth);
    return rx_binary(b, "matmul", x,
                     rx_onnx_flag(call, "transB", true) ? rx_transposed(b, weight) : weight);
}

/* ---- GatherBlockQuantized ---- */

enum { GATHER_DATA, GATHER_INDICES, GATHER_SCALES, GATHER_ZEROS };

typedef struct lookup {
    int axis;
    rx_node *places; /* a vector, all within the axis */
    rx_node *is_inside;
} lookup;

static lookup read_lookup(rx_builder *b, const onnx_call *call, const rx_type *table) {
    lookup found = {rx_onnx_axis(call, "gather_axis", 0, table->rank)};
    rx_node *indices =
        rx_cast(b, rx_unary(b, "flatten", rx_onnx_input(call, GATHER_INDICES)), RX_INT64);
    rx_node *extent = rx_dim_tensor(b, RX_INT64, table->shape[found.axis]);
    rx_node *places =
        rx_formula(b, "where(indices < 0, indices + extent, indices)", RX_NAMED(indices, extent));
    found.is_inside = rx_formula(b, "places >= 0 and places < extent", RX_NAMED(places, extent));
    found.places = rx_masked(b, places, found.is_inside);
    return found;
}

/* The scales or zero points of the entries that are looked up. */
static rx_node *look_up_parameter(rx_builder *b, const lookup *at, const onnx_quantized *table,
                                  rx_node *parameter) {
    if (!parameter || rx_dim_is(parameter->type->shape[at->axis], 1))
        return parameter;
    const rx_dim *size = rx_int(b, at->axis == table->axis ? table->block_size : 1);
    rx_check_extent(b, parameter, at->axis,
                    rx_dim_ceil_div(table->data->type->shape[at->axis], size), "as the data has");
    return rx_onnx_take(b, parameter, rx_onnx_binary_dim(b, "divide", at->places, size), at->axis);
}

static onnx_quantized read_table(onnx_call *call) {
    onnx_quantized table = {rx_onnx_ranked(call, GATHER_DATA, 1, RX_MAX_RANK)};
    const rx_type *type = table.data->type;
    table.scale = rx_onnx_ranked(call, GATHER_SCALES, type->rank, type->rank);
    if (rx_onnx_optional(call, GATHER_ZEROS))
        table.zero = rx_onnx_ranked(call, GATHER_ZEROS, type->rank, type->rank);
    table.axis = rx_onnx_axis(call, "quantize_axis", 1, type->rank);
    /* Of floats, a block of 0 is the whole axis. */
    if (rx_dtype_is(type->dtype, RX_FLOATS) && rx_onnx_int(call, "block_size", 1) == 0)
        table.block_size =
            rx_onnx_known_dim(call, rx_dim_max(type->shape[table.axis], rx_int(call->b, 1)));
    else
        table.block_size = rx_onnx_positive(call, "block_size", 128);
    return table;
}

/* Bytes hold their codes, and their zero points, along the last axis. */
static void unpack_entries(rx_builder *b, const onnx_call *call, const lookup *at,
                           onnx_quantized *entries) {
    int last = entries->data->type->rank - 1;
    int64_t bits = read_bits(call);
    if (bits < 8 && (entries->axis != last || at->axis == last))
        rx_fail(b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "codes that share a byte must be quantized along the last axis, and gathered along "
                "another");
    const rx_dim *count = rx_dim_mul_int(entries->data->type->shape[last], 8 / bits);
    entries->data = unpack(b, entries->data, bits, count);
    entries->zero = entries->zero
                        ? unpack(b, entries->zero, bits, entries->scale->type->shape[last])
                        : middle_code(b, bits);
}

/* Only what is looked up is dequantized. An index outside the table gives zeros. */
static rx_node *convert_gather_block_quantized(rx_builder *b, onnx_call *call) {
    onnx_quantized table = read_table(call), entries = table;
    lookup at = read_lookup(b, call, table.data->type);
    entries.data = rx_onnx_take(b, table.data, at.places, at.axis);
    entries.scale = look_up_parameter(b, &at, &table, table.scale);
    entries.zero = look_up_parameter(b, &at, &table, table.zero);
    entries.block_size = at.axis == table.axis ? 1 : table.block_size;
    ONNX_IGNORE(call, "bits"); /* which other types than uint8 have of themselves */
    if (table.data->type->dtype == RX_UINT8)
        unpack_entries(b, call, &at, &entries);
    rx_node *real = rx_onnx_dequantize(b, entries);
    rx_node *is_inside = rx_along_axis(b, at.is_inside, at.axis, real->type->rank);
    real = rx_where(b, is_inside, real, rx_scalar(b, RX_FLOAT32, 0));
    const rx_type *indices = rx_onnx_input(call, GATHER_INDICES)->type;
    return rx_onnx_regroup(b, rx_cast(b, real, table.scale->type->dtype), at.axis, at.axis + 1,
                           indices->rank, indices->shape);
}

static const onnx_converter microsoft_converters[] = {
    {"GatherBlockQuantized", 3, 4, convert_gather_block_quantized},
    {"MatMulBnb4", 3, 3, convert_matmul_bnb4, .note = "The weights are expanded to floats."},
    {"MatMulNBits", 3, 6, convert_matmul_n_bits,
     .note = "An `accuracy_level` of 4 lets the input be rounded to 8 bits."},
    {0},
};

const onnx_family rx_onnx_block_quantized = {NULL, microsoft_converters};
