/* Reading numbers out of GGUF's blocks, in all the blocks at once. */
#include "formats/onnx/converters/gguf.h"

static rx_node *vector_of(rx_builder *b, int32_t *items, int64_t count) {
    rx_tensor vector = rx_tensor_of(RX_INT32, 1, &count);
    vector.data = items;
    return rx_build_const(b, &vector);
}

static int count_of(gguf_run run) {
    return run.count ? run.count : 1;
}

static int first_bit_of(const gguf_field *field, int index) {
    int bit = field->byte * 8 + field->bit;
    for (size_t i = RX_COUNT_OF(field->runs); i-- > 0;) {
        bit += index % count_of(field->runs[i]) * field->runs[i].bits_apart;
        index /= count_of(field->runs[i]);
    }
    return bit;
}

static rx_node *bytes_at(const gguf_blocks *in, int32_t *places, int count) {
    rx_node *bytes = rx_onnx_take(in->b, in->bytes, vector_of(in->b, places, count), 1);
    return rx_cast(in->b, bytes, RX_INT32);
}

rx_node *rx_gguf_read(const gguf_blocks *in, gguf_field field) {
    rx_builder *b = in->b;
    int count = count_of(field.runs[0]) * count_of(field.runs[1]) * count_of(field.runs[2]);
    int32_t *firsts = RX_NEW_ARRAY(b->arena, int32_t, (size_t)count);
    int32_t *lasts = RX_NEW_ARRAY(b->arena, int32_t, (size_t)count);
    int32_t *shifts = RX_NEW_ARRAY(b->arena, int32_t, (size_t)count);
    bool spans_bytes = false;
    for (int i = 0; i < count; i++) {
        int bit = first_bit_of(&field, i);
        firsts[i] = bit / 8;
        lasts[i] = (bit + field.width - 1) / 8;
        shifts[i] = bit % 8;
        spans_bytes |= lasts[i] != firsts[i];
    }
    rx_node *words = bytes_at(in, firsts, count);
    if (spans_bytes)
        words = rx_gguf_join(in, words, 8, bytes_at(in, lasts, count));
    words = rx_binary(b, "right_shift", words, vector_of(b, shifts, count));
    return rx_binary_scalar(b, "bitwise_and", words, (1 << field.width) - 1);
}

rx_node *rx_gguf_series(const gguf_blocks *in, int byte, int width, int count) {
    return rx_gguf_read(in, (gguf_field){byte, 0, width, {{count, width}}});
}

rx_node *rx_gguf_join(const gguf_blocks *in, rx_node *low, int low_width, rx_node *high) {
    return rx_binary(in->b, "bitwise_or", low,
                     rx_binary_scalar(in->b, "left_shift", high, low_width));
}

rx_node *rx_gguf_half_from_bits(const gguf_blocks *in, rx_node *bits) {
    rx_builder *b = in->b;
    rx_node *words = rx_cast(b, bits, RX_UINT16);
    rx_node *halves =
        rx_emit(b, "memory.view", RX_ARGS(words, NULL, rx_build_dtype(b, RX_FLOAT16)), RX_NO_ATTRS);
    return rx_cast(b, halves, RX_FLOAT32);
}

rx_node *rx_gguf_half(const gguf_blocks *in, int byte) {
    return rx_gguf_half_from_bits(in, rx_gguf_series(in, byte, 16, 1));
}

rx_node *rx_gguf_scaled(const gguf_blocks *in, rx_node *codes, double zero, rx_node *scales) {
    onnx_quantized x = {codes, scales, .axis = 1};
    x.zero = zero == 0 ? NULL : rx_scalar(in->b, RX_FLOAT32, zero);
    x.block_size = codes->type->shape[1]->value / scales->type->shape[1]->value;
    /* A zero would be taken from 32-bit codes in float64. */
    x.data = rx_cast(in->b, codes, x.zero ? RX_INT16 : RX_FLOAT32);
    return rx_onnx_dequantize(in->b, x);
}

rx_node *rx_gguf_look_up(const gguf_blocks *in, const rx_tensor *table, rx_node *codes) {
    rx_node *rows = rx_onnx_take(in->b, rx_build_const(in->b, table), codes, 0);
    return rx_cast(in->b, rx_onnx_merge_axes(in->b, rows, 1, rows->type->rank), RX_FLOAT32);
}
