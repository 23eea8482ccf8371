/* The protobuf wire format, read in place. Whatever is cut short or malformed throws. */
#ifndef RX_FORMATS_ONNX_WIRE_H
#define RX_FORMATS_ONNX_WIRE_H

#include "base/arena.h"

typedef enum onnx_wire_type {
    ONNX_VARINT = 0,
    ONNX_FIXED64 = 1,
    ONNX_DELIMITED = 2,
    ONNX_FIXED32 = 5,
} onnx_wire_type;

/* What is left to read of a message. */
typedef struct onnx_wire {
    const uint8_t *at, *end;
} onnx_wire;

typedef struct onnx_field {
    uint32_t number;
    onnx_wire_type type;
    /* Without the tag and the length, so that a lone number reads as a packed run of one. */
    onnx_wire content;
} onnx_field;

static inline size_t rx_onnx_wire_size(onnx_wire wire) {
    return wire.at == wire.end ? 0 : (size_t)(wire.end - wire.at);
}

/* Of a message that is not empty. */
onnx_field rx_onnx_first_field(onnx_wire message);

/* False at the end of the message. Nearly every field has one byte for its tag, and one for its
 * number or its length. */
static inline bool rx_onnx_next_field(onnx_wire *message, onnx_field *out_field) {
    const uint8_t *at = message->at;
    if (at == message->end)
        return false;
    ptrdiff_t left = message->end - at - 2;
    bool is_short = left >= 0 && (at[0] | at[1]) < 0x80 && at[0] >> 3 != 0;
    if (is_short && (at[0] & 7) == ONNX_DELIMITED && at[1] <= left)
        *out_field = (onnx_field){at[0] >> 3, ONNX_DELIMITED, {at + 2, at + 2 + at[1]}};
    else if (is_short && (at[0] & 7) == ONNX_VARINT)
        *out_field = (onnx_field){at[0] >> 3, ONNX_VARINT, {at + 1, at + 2}};
    else
        *out_field = rx_onnx_first_field(*message);
    message->at = out_field->content.end;
    return true;
}

/* Adds to `counts[n]` how often field n occurs, for each n below `limit`. */
void rx_onnx_count_fields(onnx_wire message, size_t *counts, size_t limit);

/* Takes one number off a run of them. Fixed-size ones come as their bits. */
uint64_t rx_onnx_next_number(onnx_wire *run, onnx_wire_type type);
/* The numbers of a repeated field, whether it is packed or not. */
onnx_wire rx_onnx_field_run(const onnx_field *field, onnx_wire_type type);
/* How many numbers all the fields `number` of a message hold. */
size_t rx_onnx_count_numbers(onnx_wire message, uint32_t number, onnx_wire_type type);

int64_t rx_onnx_field_int(const onnx_field *field);
onnx_wire rx_onnx_field_bytes(const onnx_field *field);
/* A terminated copy, in which a zero or a byte that is not UTF-8 is spelt `\xNN`. */
const char *rx_onnx_field_string(rx_arena *arena, const onnx_field *field);

enum { ONNX_LONGEST_VARINT = 10 };

/* Returns its length. */
size_t rx_onnx_encode_varint(uint8_t out[ONNX_LONGEST_VARINT], uint64_t value);

#endif
