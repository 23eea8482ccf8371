/* DequantizePacked, and those of GGUF's formats that have a code for each element. Each decoder
 * gives float32[blocks, elements of one]. */
#include "formats/onnx/converters/gguf.h"

#include <math.h>

/* `count` numbers in groups of `group` bytes, each of which gives the lowest `width` bits of all
 * its bytes, then the next, and so on. */
static rx_node *planes(const gguf_blocks *in, int byte, int width, int group, int count) {
    int levels = 8 / width, groups = count / (levels * group);
    return rx_gguf_read(
        in, (gguf_field){byte, 0, width, {{groups, group * 8}, {levels, width}, {group, 8}}});
}

static rx_node *signed_bytes(const gguf_blocks *in, int byte, int count) {
    return rx_cast(in->b, rx_gguf_series(in, byte, 8, count), RX_INT8);
}

/* The same scaled by the float16 at `byte`. */
static rx_node *scaled_by_half(const gguf_blocks *in, rx_node *codes, double zero, int byte) {
    return rx_gguf_scaled(in, codes, zero, rx_gguf_half(in, byte));
}

/* ---- Blocks with one scale ---- */

static rx_node *plus_half(const gguf_blocks *in, rx_node *values, int byte) {
    return rx_binary(in->b, "add", values, rx_gguf_half(in, byte));
}

static rx_node *five_bits(const gguf_blocks *in, int byte) {
    rx_node *low = planes(in, byte + 4, 4, 16, 32);
    return rx_gguf_join(in, low, 4, rx_gguf_series(in, byte, 1, 32));
}

static rx_node *q1_0(const gguf_blocks *in) {
    rx_node *doubled = rx_binary_scalar(in->b, "multiply", rx_gguf_series(in, 2, 1, 128), 2);
    return scaled_by_half(in, doubled, 1, 0);
}

static rx_node *q2_0(const gguf_blocks *in) {
    return scaled_by_half(in, rx_gguf_series(in, 2, 2, 64), 1, 0);
}

static rx_node *q4_0(const gguf_blocks *in) {
    return scaled_by_half(in, planes(in, 2, 4, 16, 32), 8, 0);
}

static rx_node *q4_1(const gguf_blocks *in) {
    return plus_half(in, scaled_by_half(in, planes(in, 4, 4, 16, 32), 0, 0), 2);
}

static rx_node *q5_0(const gguf_blocks *in) {
    return scaled_by_half(in, five_bits(in, 2), 16, 0);
}

static rx_node *q5_1(const gguf_blocks *in) {
    return plus_half(in, scaled_by_half(in, five_bits(in, 4), 0, 0), 2);
}

static rx_node *q8_0(const gguf_blocks *in) {
    return scaled_by_half(in, signed_bytes(in, 2, 32), 0, 0);
}

static rx_node *q8_1(const gguf_blocks *in) {
    return scaled_by_half(in, signed_bytes(in, 4, 32), 0, 0);
}

static rx_node *q8_k(const gguf_blocks *in) {
    rx_builder *b = in->b;
    rx_node *low = rx_gguf_series(in, 0, 16, 1);
    rx_node *bits = rx_gguf_join(in, low, 16, rx_gguf_series(in, 2, 16, 1));
    rx_node *scale =
        rx_emit(b, "memory.view", RX_ARGS(bits, NULL, rx_build_dtype(b, RX_FLOAT32)), RX_NO_ATTRS);
    return rx_gguf_scaled(in, signed_bytes(in, 4, 256), 0, scale);
}

static rx_node *tq2_0(const gguf_blocks *in) {
    return scaled_by_half(in, planes(in, 0, 2, 32, 256), 1, 64);
}

/* A byte is a fraction of 256, whose digits in base 3 are the codes. */
static rx_node *tq1_0(const gguf_blocks *in) {
    static const struct {
        int byte, count, digits;
    } groups[] = {{0, 32, 5}, {32, 16, 5}, {48, 4, 4}};
    rx_node *pieces[5 + 5 + 4], **next = pieces;
    for (size_t i = 0; i < RX_COUNT_OF(groups); i++) {
        rx_node *bytes = rx_gguf_series(in, groups[i].byte, 8, groups[i].count);
        for (int digit = 0, place = 1; digit < groups[i].digits; digit++, place *= 3)
            *next++ = rx_formula(in->b, "divide(mod(bytes * place, 256) * 3, 256)",
                                 RX_NAMED(bytes, place));
    }
    return scaled_by_half(in, rx_concat(in->b, (rx_nodes){pieces, RX_COUNT_OF(pieces)}, 1), 1, 52);
}

/* ---- Blocks of 256 whose parts have quantized scales ---- */

/* Takes from each part of the block its offset. */
static rx_node *less_offsets(const gguf_blocks *in, rx_node *values, rx_node *offsets) {
    rx_builder *b = in->b;
    const rx_dim *parts = offsets->type->shape[1];
    rx_node *by_part = rx_onnx_regroup(
        b, values, 1, 2, 2, ONNX_DIMS(parts, rx_dim_floor_div(values->type->shape[1], parts)));
    return rx_onnx_merge_axes(b, rx_binary(b, "subtract", by_part, rx_insert_axis(b, offsets, 2)),
                              1, 3);
}

static rx_node *q2_k(const gguf_blocks *in) {
    rx_node *scales = scaled_by_half(in, rx_gguf_read(in, (gguf_field){0, 0, 4, {{16, 8}}}), 0, 80);
    rx_node *offsets =
        scaled_by_half(in, rx_gguf_read(in, (gguf_field){0, 4, 4, {{16, 8}}}), 0, 82);
    return less_offsets(in, rx_gguf_scaled(in, planes(in, 16, 2, 32, 256), 0, scales), offsets);
}

static rx_node *q3_k(const gguf_blocks *in) {
    rx_node *low = planes(in, 96, 4, 8, 16);
    rx_node *scales =
        scaled_by_half(in, rx_gguf_join(in, low, 4, planes(in, 104, 2, 4, 16)), 32, 108);
    low = planes(in, 32, 2, 32, 256);
    return rx_gguf_scaled(in, rx_gguf_join(in, low, 2, planes(in, 0, 1, 32, 256)), 4, scales);
}

/* Eight numbers of 6 bits: the scales for `which` 0, and the offsets for 1. The first four lie low
 * in four bytes, and the others have their upper bits above them. */
static rx_node *six_bit_factors(const gguf_blocks *in, int which) {
    int byte = 4 + 4 * which;
    rx_node *first = rx_gguf_read(in, (gguf_field){byte, 0, 6, {{4, 8}}});
    rx_node *low = rx_gguf_read(in, (gguf_field){12, 4 * which, 4, {{4, 8}}});
    rx_node *rest = rx_gguf_join(in, low, 4, rx_gguf_read(in, (gguf_field){byte, 6, 2, {{4, 8}}}));
    return scaled_by_half(in, rx_concat(in->b, RX_ARGS(first, rest), 1), 0, 2 * which);
}

static rx_node *with_six_bit_factors(const gguf_blocks *in, rx_node *codes) {
    rx_node *values = rx_gguf_scaled(in, codes, 0, six_bit_factors(in, 0));
    return less_offsets(in, values, six_bit_factors(in, 1));
}

static rx_node *q4_k(const gguf_blocks *in) {
    return with_six_bit_factors(in, planes(in, 16, 4, 32, 256));
}

static rx_node *q5_k(const gguf_blocks *in) {
    rx_node *low = planes(in, 48, 4, 32, 256);
    return with_six_bit_factors(in, rx_gguf_join(in, low, 4, planes(in, 16, 1, 32, 256)));
}

static rx_node *q6_k(const gguf_blocks *in) {
    rx_node *scales = scaled_by_half(in, signed_bytes(in, 192, 16), 0, 208);
    rx_node *low = planes(in, 0, 4, 64, 256);
    return rx_gguf_scaled(in, rx_gguf_join(in, low, 4, planes(in, 128, 2, 32, 256)), 32, scales);
}

/* ---- Codes of 4 bits that are not evenly spaced ---- */

static const int8_t iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
/* Twice the values of float4_e2m1fn, so the scales are halved. */
static const int8_t fp4_values[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static rx_node *values_of(const gguf_blocks *in, const int8_t values[16], rx_node *codes) {
    return rx_gguf_look_up(in, &(rx_tensor){RX_INT8, 1, (void *)values, {16}, {1}}, codes);
}

static rx_node *iq4_nl(const gguf_blocks *in) {
    return scaled_by_half(in, values_of(in, iq4_values, planes(in, 2, 4, 16, 32)), 0, 0);
}

static rx_node *iq4_xs(const gguf_blocks *in) {
    rx_node *low = rx_gguf_series(in, 4, 4, 8);
    rx_node *scales =
        scaled_by_half(in, rx_gguf_join(in, low, 4, rx_gguf_series(in, 2, 2, 8)), 32, 0);
    return rx_gguf_scaled(in, values_of(in, iq4_values, planes(in, 8, 4, 16, 256)), 0, scales);
}

/* The first `count` bytes as scales. */
static rx_node *byte_scales(const gguf_blocks *in, float (*scale_of)(int byte), int count) {
    rx_tensor table = rx_tensor_new(in->b->arena, RX_FLOAT32, 1, (const int64_t[]){UINT8_MAX + 1});
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        ((float *)table.data)[byte] = scale_of(byte);
    return rx_gguf_look_up(in, &table, rx_gguf_series(in, 0, 8, count));
}

static float half_of_e8m0(int byte) {
    return ldexpf(1, byte - 128);
}

/* Without a sign. The first of the two codes that would be NaN is 0, and the other a number. */
static float half_of_e4m3(int byte) {
    int exponent = byte >> 3 & 15, mantissa = byte & 7;
    if (byte == INT8_MAX)
        return 0;
    return exponent ? ldexpf((float)(8 + mantissa), exponent - 11) : ldexpf((float)mantissa, -10);
}

static rx_node *mxfp4(const gguf_blocks *in) {
    rx_node *values = values_of(in, fp4_values, planes(in, 1, 4, 16, 32));
    return rx_gguf_scaled(in, values, 0, byte_scales(in, half_of_e8m0, 1));
}

static rx_node *nvfp4(const gguf_blocks *in) {
    rx_node *values = values_of(in, fp4_values, planes(in, 4, 4, 8, 64));
    return rx_gguf_scaled(in, values, 0, byte_scales(in, half_of_e4m3, 4));
}

/* ---- The operator ---- */

typedef struct format {
    const char *name;
    int64_t elements, bytes; /* of a block */
    gguf_decoder *decode;
} format;

static const format formats[] = {
    {"gguf:q1_0", 128, 18, q1_0},
    {"gguf:q2_0", 64, 18, q2_0},
    {"gguf:q4_0", 32, 18, q4_0},
    {"gguf:q4_1", 32, 20, q4_1},
    {"gguf:q5_0", 32, 22, q5_0},
    {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},
    {"gguf:q8_1", 32, 36, q8_1},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq1_s", 256, 50, rx_gguf_iq1_s},
    {"gguf:iq1_m", 256, 56, rx_gguf_iq1_m},
    {"gguf:iq2_xxs", 256, 66, rx_gguf_iq2_xxs},
    {"gguf:iq2_xs", 256, 74, rx_gguf_iq2_xs},
    {"gguf:iq2_s", 256, 82, rx_gguf_iq2_s},
    {"gguf:iq3_xxs", 256, 98, rx_gguf_iq3_xxs},
    {"gguf:iq3_s", 256, 110, rx_gguf_iq3_s},
    {"gguf:iq4_nl", 32, 18, iq4_nl},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
};

static const format *read_format(const onnx_call *call) {
    rx_onnx_required(call, "format");
    const char *name = rx_onnx_string(call, "format", "");
    for (size_t i = 0; i < RX_COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
            "`format` is \"%s\", which ONNX does not define", name);
}

static int read_shape(const onnx_call *call, const format *packed, const rx_dim **out_shape) {
    onnx_ints shape = rx_onnx_ints(call, "shape");
    bool fits = shape.count > 0 && shape.count <= RX_MAX_RANK &&
                shape.items[shape.count - 1] % packed->elements == 0;
    for (size_t i = 0; fits && i < shape.count; i++) {
        fits = shape.items[i] >= 0;
        out_shape[i] = rx_int(call->b, shape.items[i]);
    }
    if (!fits)
        rx_fail(call->b, NULL, RX_CODE_INVALID_ATTRIBUTE,
                "`shape` must have 1 to %d extents, none negative, and the last a multiple of the "
                "%" PRId64 " elements in a block of %s",
                RX_MAX_RANK, packed->elements, packed->name);
    return (int)shape.count;
}

static rx_node *convert_dequantize_packed(rx_builder *b, onnx_call *call) {
    const format *packed = read_format(call);
    const rx_dim *shape[RX_MAX_RANK];
    int rank = read_shape(call, packed, shape);
    rx_dtype dtype = rx_onnx_dtype_attribute(call, "output_dtype", RX_FLOAT32);
    rx_node *x = rx_onnx_ranked(call, 0, 1, 1);
    if (x->type->dtype != RX_UINT8 || !rx_dtype_is(dtype, RX_FLOATS) || rx_dtype_is_narrow(dtype))
        rx_fail(b, NULL, RX_CODE_INVALID_DTYPE,
                "takes uint8 to a float of 16 bits or more, not %s to %s",
                rx_dtype_name(x->type->dtype), rx_dtype_name(dtype));
    const rx_dim *count = rx_dim_product(b->dims, shape, (size_t)rank);
    const rx_dim *blocks = rx_dim_floor_div(count, rx_int(b, packed->elements));
    rx_check_extent(b, x, 0, rx_dim_mul_int(blocks, packed->bytes), "the bytes of the blocks");
    gguf_blocks in = {b, ONNX_RESHAPE(b, x, blocks, rx_int(b, packed->bytes))};
    return rx_round_to(b, rx_reshape(b, packed->decode(&in), rank, shape), dtype);
}

static const onnx_converter converters[] = {
    {"DequantizePacked", 1, 1, convert_dequantize_packed},
    {0},
};

const onnx_family rx_onnx_gguf = {converters};
