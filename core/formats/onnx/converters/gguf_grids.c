/* Those of GGUF's formats in which a code names a row of a grid, and so four or eight elements. A
 * block has 256 elements in 8 groups. */
#include "formats/onnx/converters/gguf.h"

/* An element is `digit_bits` bits of a digit, lowest first, which give its place among `values`. */
typedef struct grid {
    int width;
    int8_t values[8];
    const char *const *lines; /* of hexadecimal digits, up to a NULL */
    int digit_bits;
} grid;

#include "formats/onnx/converters/gguf_grids.inc"

static rx_node *rows_of(const gguf_blocks *in, const grid *which, rx_node *codes) {
    RX_VECTOR(int8_t) elements = {0};
    for (const char *const *line = which->lines; *line; line++) {
        for (const char *at = *line; *at; at++) {
            int digit = *at <= '9' ? *at - '0' : *at - 'a' + 10;
            for (int shift = 0; shift < 4; shift += which->digit_bits)
                RX_PUSH(in->b->arena, &elements,
                        which->values[digit >> shift & ((1 << which->digit_bits) - 1)]);
        }
    }
    int64_t shape[] = {(int64_t)elements.count / which->width, which->width};
    rx_tensor table = rx_tensor_of(RX_INT8, 2, shape);
    table.data = elements.items;
    return rx_gguf_look_up(in, &table, codes);
}

/* Eight signs for each code, from its bits. With `has_parity`, the eighth makes the number of
 * negative ones even. */
static rx_node *signs_of(const gguf_blocks *in, rx_node *codes, bool has_parity) {
    rx_tensor table =
        rx_tensor_new(in->b->arena, RX_INT8, 2, (const int64_t[]){has_parity ? 128 : 256, 8});
    int8_t *next = table.data;
    for (unsigned code = 0; code < table.shape[0]; code++) {
        unsigned bits = has_parity ? code | (unsigned)__builtin_parity(code) << 7 : code;
        for (int i = 0; i < 8; i++)
            *next++ = (int8_t)(bits >> i & 1 ? -1 : 1);
    }
    return rx_gguf_look_up(in, &table, codes);
}

/* `base` times `unit` times the odd number that each code counts to. */
static rx_node *odd_scales(const gguf_blocks *in, rx_node *codes, rx_node *base, double unit) {
    rx_node *odd = rx_formula(in->b, "codes + codes + 1", RX_NAMED(codes));
    return rx_binary_scalar(in->b, "multiply", rx_gguf_scaled(in, odd, 0, base), unit);
}

typedef struct signed_rows {
    rx_node *magnitudes, *signs, *scale_codes;
} signed_rows;

static rx_node *combine(const gguf_blocks *in, signed_rows rows, double unit) {
    rx_node *scales = odd_scales(in, rows.scale_codes, rx_gguf_half(in, 0), unit);
    return rx_gguf_scaled(in, rx_binary(in->b, "multiply", rows.magnitudes, rows.signs), 0, scales);
}

/* For each group, a word holds four codes of signs and then that of the scale. */
static void read_words(const gguf_blocks *in, int byte, int bits_apart, signed_rows *rows) {
    rows->signs =
        signs_of(in, rx_gguf_read(in, (gguf_field){byte, 0, 7, {{8, bits_apart}, {4, 7}}}), true);
    rows->scale_codes = rx_gguf_read(in, (gguf_field){byte, 28, 4, {{8, bits_apart}}});
}

/* `count` codes whose low bytes lie from `byte` on, with `high` above them. */
static rx_node *long_codes(const gguf_blocks *in, int byte, int count, rx_node *high) {
    return rx_gguf_join(in, rx_gguf_series(in, byte, 8, count), 8, high);
}

rx_node *rx_gguf_iq2_xxs(const gguf_blocks *in) {
    signed_rows rows = {
        rows_of(in, &iq2_xxs, rx_gguf_read(in, (gguf_field){2, 0, 8, {{8, 64}, {4, 8}}}))};
    read_words(in, 6, 64, &rows);
    return combine(in, rows, 0.125);
}

rx_node *rx_gguf_iq2_xs(const gguf_blocks *in) {
    signed_rows rows = {rows_of(in, &iq2_xs, rx_gguf_read(in, (gguf_field){2, 0, 9, {{32, 16}}}))};
    rows.signs = signs_of(in, rx_gguf_read(in, (gguf_field){2, 9, 7, {{32, 16}}}), true);
    rows.scale_codes = rx_gguf_series(in, 66, 4, 16);
    return combine(in, rows, 0.125);
}

rx_node *rx_gguf_iq2_s(const gguf_blocks *in) {
    signed_rows rows = {rows_of(in, &iq2_s, long_codes(in, 2, 32, rx_gguf_series(in, 66, 2, 32)))};
    rows.signs = signs_of(in, rx_gguf_series(in, 34, 8, 32), false);
    rows.scale_codes = rx_gguf_series(in, 74, 4, 16);
    return combine(in, rows, 0.125);
}

rx_node *rx_gguf_iq3_xxs(const gguf_blocks *in) {
    signed_rows rows = {rows_of(in, &iq3_xxs, rx_gguf_series(in, 2, 8, 64))};
    read_words(in, 66, 32, &rows);
    return combine(in, rows, 0.25);
}

rx_node *rx_gguf_iq3_s(const gguf_blocks *in) {
    signed_rows rows = {rows_of(in, &iq3_s, long_codes(in, 2, 64, rx_gguf_series(in, 66, 1, 64)))};
    rows.signs = signs_of(in, rx_gguf_series(in, 74, 8, 32), false);
    rows.scale_codes = rx_gguf_series(in, 106, 4, 8);
    return combine(in, rows, 1);
}

/* Each row moves by an eighth: down where its bit among `downs` is set, and otherwise up. */
static rx_node *shifted_rows(const gguf_blocks *in, rx_node *codes, gguf_field downs) {
    rx_builder *b = in->b;
    rx_node *rows = rx_onnx_regroup(b, rows_of(in, &iq1, codes), 1, 2, 2,
                                    ONNX_DIMS(rx_int(b, 32), rx_int(b, 8)));
    rx_node *bits = rx_cast(b, rx_insert_axis(b, rx_gguf_read(in, downs), 2), RX_FLOAT32);
    rx_node *shifts = rx_formula(b, "0.125 - bits * 0.25", RX_NAMED(bits));
    return rx_onnx_merge_axes(b, rx_binary(b, "add", rows, shifts), 1, 3);
}

rx_node *rx_gguf_iq1_s(const gguf_blocks *in) {
    rx_node *high = rx_gguf_read(in, (gguf_field){34, 0, 3, {{8, 16}, {4, 3}}});
    rx_node *values =
        shifted_rows(in, long_codes(in, 2, 32, high), (gguf_field){34, 15, 1, {{8, 16}, {4, 0}}});
    rx_node *codes = rx_gguf_read(in, (gguf_field){34, 12, 3, {{8, 16}}});
    return rx_gguf_scaled(in, values, 0, odd_scales(in, codes, rx_gguf_half(in, 0), 1));
}

/* Its float16 is spread over the top bits of the four words that hold the other scales. */
rx_node *rx_gguf_iq1_m(const gguf_blocks *in) {
    rx_node *high = rx_gguf_read(in, (gguf_field){32, 0, 3, {{32, 4}}});
    rx_node *values =
        shifted_rows(in, long_codes(in, 0, 32, high), (gguf_field){32, 3, 1, {{32, 4}}});
    rx_node *bits = rx_gguf_read(in, (gguf_field){48, 12, 4});
    for (int word = 1; word < 4; word++)
        bits =
            rx_gguf_join(in, bits, 4 * word, rx_gguf_read(in, (gguf_field){48 + 2 * word, 12, 4}));
    rx_node *codes = rx_gguf_read(in, (gguf_field){48, 0, 3, {{4, 16}, {4, 3}}});
    return rx_gguf_scaled(in, values, 0,
                          odd_scales(in, codes, rx_gguf_half_from_bits(in, bits), 1));
}
