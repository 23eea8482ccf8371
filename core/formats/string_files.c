/* Strings as binary formats have them: padded to one width, or each after its length. */
#include <inttypes.h>
#include <string.h>
#include <unistr.h>

#include "base/integers.h"
#include "formats/tensor_files.h"
#include "tensor/strings.h"

/* Gives the number of characters. A byte that is not UTF-8 is the replacement character. */
static int64_t decode(rx_bytes text, uint32_t *out_points) {
    int64_t count = 0;
    for (size_t at = 0; at < text.size; count++) {
        ucs4_t point;
        at += (size_t)u8_mbtouc(&point, (const uint8_t *)text.data + at, text.size - at);
        if (out_points)
            out_points[count] = point;
    }
    return count;
}

rx_tensor rx_code_points_of(const rx_text *reply, const rx_tensor *strings) {
    if (strings->rank == RX_MAX_RANK)
        rx_throw(RX_CODE_LIMIT_EXCEEDED, "a file holds strings with fewer than %d axes",
                 RX_MAX_RANK);
    int64_t count = rx_tensor_count(strings), width = 1, shape[RX_MAX_RANK];
    /* One long string widens them all, and a broadcast may stand for any number. */
    int64_t most_points = reply->limit ? (int64_t)(reply->limit / sizeof(uint32_t)) : INT64_MAX;
    for (int64_t i = 0; i < count && count <= most_points / width; i++)
        width = rx_greater(width, decode(rx_string_at(rx_tensor_element(strings, i)), NULL));
    if (count > most_points / width)
        rx_throw(RX_CODE_LIMIT_EXCEEDED,
                 "padded to one length, the strings take more than %zu bytes (%s)", reply->limit,
                 reply->limit_name);
    memcpy(shape, strings->shape, sizeof shape);
    shape[strings->rank] = width;
    rx_tensor points = rx_tensor_new(reply->arena, RX_UINT32, strings->rank + 1, shape);
    memset(points.data, 0, rx_tensor_bytes(&points));
    for (int64_t i = 0; i < count; i++)
        decode(rx_string_at(rx_tensor_element(strings, i)), (uint32_t *)points.data + i * width);
    return points;
}

static rx_bytes encode(rx_text *out, rx_bytes points, bool big_endian) {
    out->length = 0;
    for (size_t at = 0; at < points.size; at += sizeof(uint32_t)) {
        uint32_t point;
        memcpy(&point, (const char *)points.data + at, sizeof point);
        point = big_endian ? __builtin_bswap32(point) : point;
        int size = u8_uctomb((uint8_t *)rx_text_reserve(out, sizeof point), point, sizeof point);
        if (size < 0)
            rx_throw(RX_CODE_INVALID_VALUE, "a string has U+%04" PRIX32 ", which is no character",
                     point);
        out->length += (size_t)size;
    }
    return (rx_bytes){out->data, out->length};
}

void rx_read_padded_strings(rx_arena *arena, rx_bytes bytes, rx_padding padding,
                            rx_tensor *strings) {
    size_t count = (size_t)rx_tensor_count(strings);
    size_t size = (size_t)padding.width * (padding.is_unicode ? sizeof(uint32_t) : 1);
    if (size == 0 || bytes.size % size != 0 || bytes.size / size != count)
        rx_throw(RX_CODE_INVALID_VALUE, "%zu bytes are not %zu strings of %zu bytes each",
                 bytes.size, count, size);
    uint64_t *handles = strings->data = rx_arena_buffer(arena, rx_tensor_bytes(strings));
    rx_text utf8 = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        rx_bytes text = {(const char *)bytes.data + i * size, size};
        if (padding.is_unicode)
            text = encode(&utf8, text, padding.big_endian);
        while (text.size > 0 && ((const char *)text.data)[text.size - 1] == '\0')
            text.size--;
        handles[i] = rx_hold_string(arena, text);
    }
}

void rx_read_counted_strings(rx_arena *arena, rx_bytes bytes, const char *name,
                             rx_tensor *strings) {
    size_t count = (size_t)rx_tensor_count(strings), at = 0, done = 0;
    uint32_t length;
    bool may_fit = count <= bytes.size / sizeof length;
    uint64_t *handles = strings->data =
        rx_arena_buffer(arena, may_fit ? rx_tensor_bytes(strings) : 0);
    for (; may_fit && done < count && bytes.size - at >= sizeof length; done++) {
        memcpy(&length, (const char *)bytes.data + at, sizeof length);
        at += sizeof length;
        if (length > bytes.size - at)
            break;
        handles[done] = rx_hold_string(arena, (rx_bytes){(const char *)bytes.data + at, length});
        at += length;
    }
    if (done < count || at < bytes.size)
        rx_throw(RX_CODE_INVALID_VALUE,
                 "the %zu bytes of `%s` are not %zu strings, each after its length in 4 bytes",
                 bytes.size, name, count);
}

size_t rx_binary_size(const rx_tensor *tensor) {
    if (tensor->dtype != RX_DTYPE_STRING)
        return rx_tensor_bytes(tensor);
    size_t size = 0;
    for (int64_t i = 0, count = rx_tensor_count(tensor); i < count; i++)
        size += sizeof(uint32_t) + rx_string_at(rx_tensor_element(tensor, i)).size;
    return size;
}

void rx_append_counted_strings(rx_text *out, const rx_tensor *strings) {
    for (int64_t i = 0, count = rx_tensor_count(strings); i < count; i++) {
        rx_bytes text = rx_string_at(rx_tensor_element(strings, i));
        uint32_t length = (uint32_t)text.size;
        rx_text_append(out, (const char *)&length, sizeof length);
        rx_text_append(out, text.data, text.size);
    }
}

/* ---- Tensors that may hold strings or numbers ---- */

void rx_append_elements(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor) {
    if (tensor->dtype == RX_DTYPE_STRING)
        rx_append_counted_strings(out, tensor);
    else
        rx_append_numbers(out, cpu, tensor);
}

rx_tensor rx_read_npy(rx_arena *arena, rx_bytes bytes) {
    return rx_read_npy_with(arena, bytes, rx_read_padded_strings);
}

void rx_write_npy(rx_text *out, rx_cpu *cpu, const rx_tensor *tensor) {
    rx_tensor elements =
        tensor->dtype == RX_DTYPE_STRING ? rx_code_points_of(out, tensor) : *tensor;
    rx_write_npy_with(out, cpu, tensor, &elements);
}
