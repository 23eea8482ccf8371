/* Small codes packed into words. Along an axis, each group of codes is the digits of a number, and
 * the numbers follow each other bit by bit, lowest first. */
#include "formats/onnx/converters/shared.h"

typedef struct packing {
    int64_t radix, group_size;
    int64_t group_bits;
} packing;

static packing read_packing(const onnx_call *call) {
    packing how = {.group_size = 1};
    if (rx_onnx_has(call, "bits")) {
        int64_t bits = rx_onnx_positive(call, "bits", 0);
        how.radix = bits <= 8 ? INT64_C(1) << bits : 0;
    } else {
        how =
            (packing){rx_onnx_positive(call, "radix", 0), rx_onnx_positive(call, "group_size", 0)};
    }
    if (how.radix < 2 || how.radix > UINT8_MAX + 1)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE, "a code must have from 2 to 256 values");
    int64_t values = 1;
    for (int64_t i = 0; i < how.group_size; i++)
        values = rx_checked_mul(values, how.radix);
    while ((values - 1) >> how.group_bits)
        how.group_bits++;
    return how;
}

/* int64[count]: 1, radix, radix^2, ... */
static rx_node *place_values(rx_builder *b, int64_t radix, int64_t count) {
    rx_node *exponent = rx_iota(b, rx_int(b, count));
    double base = (double)radix;
    return rx_formula(b, "power(base, exponent)", RX_NAMED(exponent, base));
}

/* Along the last axis, writes each number as `count` digits. */
static rx_node *to_digits(rx_builder *b, rx_node *numbers, int64_t radix, int64_t count) {
    int rank = numbers->type->rank;
    rx_node *places = place_values(b, radix, count), *base = rx_scalar_int(b, RX_INT64, radix);
    rx_node *number = rx_insert_axis(b, numbers, rank);
    rx_node *digits = rx_formula(b, "uint8(mod(divide(int64(number), places), base))",
                                 RX_NAMED(number, places, base));
    return rx_onnx_merge_axes(b, digits, rank - 1, rank + 1);
}

/* The reverse, for `length` numbers: the digits are first cut, or filled up with zeros. */
static rx_node *from_digits(rx_builder *b, rx_node *digits, int64_t radix, int64_t count,
                            const rx_dim *length) {
    int last = digits->type->rank - 1;
    digits = rx_onnx_resize_axis(b, digits, last, rx_dim_mul_int(length, count));
    digits = rx_onnx_regroup(b, digits, last, last + 1, 2, ONNX_DIMS(length, rx_int(b, count)));
    rx_node *places = place_values(b, radix, count);
    rx_node *terms = rx_formula(b, "int64(digits) * places", RX_NAMED(digits, places));
    return rx_reduce(b, "sum", terms, rx_axis_range(last + 1, last + 2), false);
}

static int word_bits(const onnx_call *call, rx_dtype dtype) {
    if (dtype != RX_UINT8 && dtype != RX_UINT32)
        rx_fail(call->b, NULL, RX_CODE_INVALID_DTYPE, "words must be uint8 or uint32, not %s",
                rx_dtype_name(dtype));
    return rx_dtype_bits(dtype);
}

static const rx_dim *word_count(const packing *how, const rx_dim *groups, int bits) {
    return rx_dim_ceil_div(rx_dim_mul_int(groups, how->group_bits),
                           rx_dim_int(groups->table, bits));
}

static rx_node *convert_pack(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int last = x->type->rank - 1, axis = rx_onnx_axis(call, "axis", -1, last + 1);
    packing how = read_packing(call);
    rx_dtype dtype = rx_onnx_dtype_attribute(call, "output_type", RX_UINT8);
    int width = word_bits(call, dtype);
    const rx_dim *groups = rx_dim_ceil_div(x->type->shape[axis], rx_int(b, how.group_size));
    rx_node *numbers =
        from_digits(b, rx_move_axis(b, x, axis, last), how.radix, how.group_size, groups);
    rx_node *words = from_digits(b, to_digits(b, numbers, 2, how.group_bits), 2, width,
                                 word_count(&how, groups, width));
    return rx_move_axis(b, rx_cast(b, words, dtype), last, axis);
}

static rx_node *convert_unpack(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_input(call, 0);
    int last = x->type->rank - 1, axis = rx_onnx_axis(call, "axis", -1, last + 1);
    packing how = read_packing(call);
    int width = word_bits(call, x->type->dtype);
    const rx_dim *count = rx_onnx_name_extent(b, rx_onnx_dim(call, 1));
    const rx_dim *groups = rx_dim_ceil_div(count, rx_int(b, how.group_size));
    rx_check_extent(b, x, axis, word_count(&how, groups, width), "the words that the codes fill");
    rx_node *bits = to_digits(b, rx_move_axis(b, x, axis, last), 2, width);
    rx_node *codes =
        to_digits(b, from_digits(b, bits, 2, how.group_bits, groups), how.radix, how.group_size);
    return rx_move_axis(b, rx_onnx_piece(b, codes, last, 0, count), last, axis);
}

static const onnx_converter converters[] = {
    {"Pack", 1, 1, convert_pack},
    {"Unpack", 2, 2, convert_unpack},
    {0},
};

const onnx_family rx_onnx_packing = {converters};
