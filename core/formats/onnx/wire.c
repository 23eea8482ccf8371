#include "formats/onnx/wire.h"

#include <unistr.h>

#include "base/text.h"
#include "base/words.h"

enum { MAX_FIELD_NUMBER = (1 << 29) - 1 };

static _Noreturn void malformed(const char *cause) {
    rx_throw(RX_CODE_INVALID_ONNX, "the ONNX file is truncated or damaged: %s", cause);
}

static inline uint64_t next_varint(onnx_wire *wire) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        if (wire->at == wire->end)
            malformed("it ends inside a number");
        uint8_t byte = *wire->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    malformed("a number is longer than 10 bytes");
}

static inline onnx_wire take_bytes(onnx_wire *wire, uint64_t size) {
    size_t left = rx_onnx_wire_size(*wire);
    if (size > left)
        rx_throw(RX_CODE_INVALID_ONNX,
                 "the ONNX file is truncated or damaged: a field of %llu bytes starts where only "
                 "%zu are left",
                 (unsigned long long)size, left);
    onnx_wire taken = {wire->at, wire->at + size};
    wire->at = taken.end;
    return taken;
}

static size_t fixed_size(onnx_wire_type type) {
    return type == ONNX_FIXED32 ? 4 : 8;
}

onnx_field rx_onnx_first_field(onnx_wire message) {
    uint64_t tag = next_varint(&message);
    if (tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        malformed("a field has no valid number");
    onnx_field field = {(uint32_t)(tag >> 3), (onnx_wire_type)(tag & 7)};
    switch (field.type) {
    case ONNX_VARINT:
        field.content.at = message.at;
        next_varint(&message);
        field.content.end = message.at;
        return field;
    case ONNX_DELIMITED:
        field.content = take_bytes(&message, next_varint(&message));
        return field;
    case ONNX_FIXED32:
    case ONNX_FIXED64:
        field.content = take_bytes(&message, fixed_size(field.type));
        return field;
    }
    malformed("a field has an unknown wire type");
}

void rx_onnx_count_fields(onnx_wire message, size_t *counts, size_t limit) {
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number < limit)
            counts[field.number]++;
    }
}

uint64_t rx_onnx_next_number(onnx_wire *run, onnx_wire_type type) {
    if (type == ONNX_VARINT)
        return next_varint(run);
    onnx_wire bytes = take_bytes(run, fixed_size(type));
    uint64_t bits = 0;
    while (bytes.end != bytes.at)
        bits = bits << 8 | *--bytes.end;
    return bits;
}

static onnx_wire content_as(const onnx_field *field, onnx_wire_type type) {
    if (field->type != type)
        malformed("a field has the wrong wire type");
    return field->content;
}

onnx_wire rx_onnx_field_run(const onnx_field *field, onnx_wire_type type) {
    if (field->type != ONNX_DELIMITED)
        return content_as(field, type);
    onnx_wire run = field->content;
    size_t size = rx_onnx_wire_size(run);
    if (type == ONNX_VARINT ? size > 0 && run.end[-1] >= 0x80 : size % fixed_size(type) != 0)
        malformed("a list ends inside a number");
    return run;
}

size_t rx_onnx_count_numbers(onnx_wire message, uint32_t number, onnx_wire_type type) {
    size_t count = 0;
    for (onnx_field field; rx_onnx_next_field(&message, &field);) {
        if (field.number != number)
            continue;
        onnx_wire run = rx_onnx_field_run(&field, type);
        if (type != ONNX_VARINT) {
            count += rx_onnx_wire_size(run) / fixed_size(type);
            continue;
        }
        for (; run.at != run.end; run.at++)
            count += *run.at < 0x80;
    }
    return count;
}

int64_t rx_onnx_field_int(const onnx_field *field) {
    onnx_wire content = content_as(field, ONNX_VARINT);
    return (int64_t)next_varint(&content);
}

onnx_wire rx_onnx_field_bytes(const onnx_field *field) {
    return content_as(field, ONNX_DELIMITED);
}

static inline uint64_t odd_marks(uint64_t word) {
    return rx_marks_beyond_ascii(word) | rx_marks_of(word, '\0');
}

static __attribute__((noinline)) const char *with_escapes(rx_arena *arena, onnx_wire rest) {
    rx_text text = {.arena = arena};
    while (rest.at != rest.end) {
        int size = u8_mblen(rest.at, rx_onnx_wire_size(rest));
        if (size > 0)
            rx_text_append(&text, (const char *)rest.at, (size_t)size);
        else
            rx_text_printf(&text, "\\x%02x", *rest.at);
        rest.at += size > 0 ? size : 1;
    }
    return rx_text_string(&text);
}

const char *rx_onnx_field_string(rx_arena *arena, const onnx_field *field) {
    onnx_wire text = rx_onnx_field_bytes(field);
    size_t size = rx_onnx_wire_size(text);
    return rx_has_marks(text.at, size, odd_marks)
               ? with_escapes(arena, text)
               : rx_string_copy(arena, (const char *)text.at, size);
}

size_t rx_onnx_encode_varint(uint8_t out[ONNX_LONGEST_VARINT], uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        out[size++] = (uint8_t)(value | 0x80);
    out[size] = (uint8_t)value;
    return size + 1;
}
