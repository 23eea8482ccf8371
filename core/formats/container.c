/* Version 1. Numbers are little-endian and 64 bits wide.
 *
 *   magic, version, the number of parts
 *   for each part: the size of its name, the size of its content, the name, the content
 *
 * Zeros pad each content to start on a multiple of 64 bytes, so that mapped weights are aligned. */
#include <inttypes.h>
#include <string.h>

#include "formats/parts.h"

#define VERSION 1
#define CONTENT_ALIGNMENT 64

/* No JSON, text or ONNX file starts like this. */
static const char magic[8] = {'\xff', 'R', 'E', 'L', 'A', 'X', '\r', '\n'};

bool rx_is_container(rx_bytes bytes) {
    return bytes.size >= sizeof magic && memcmp(bytes.data, magic, sizeof magic) == 0;
}

typedef struct cursor {
    rx_bytes bytes;
    size_t offset;
} cursor;

static const char *take(cursor *at, uint64_t size) {
    if (size > at->bytes.size - at->offset)
        rx_throw(RX_CODE_INVALID_REQUEST, "the container of a stored model is cut short");
    at->offset += size;
    return (const char *)at->bytes.data + at->offset - size;
}

static uint64_t take_number(cursor *at) {
    uint64_t number;
    memcpy(&number, take(at, sizeof number), sizeof number);
    return number;
}

rx_parts rx_read_container(rx_arena *arena, rx_bytes bytes) {
    cursor at = {bytes, sizeof magic};
    uint64_t version = take_number(&at);
    if (version != VERSION)
        rx_throw(RX_CODE_UNSUPPORTED,
                 "the model is stored in version %" PRIu64
                 " of the container; this release reads %d",
                 version, VERSION);
    rx_parts parts = {0};
    for (uint64_t count = take_number(&at); count > 0; count--) {
        uint64_t name_size = take_number(&at);
        uint64_t size = take_number(&at);
        rx_part part = {.name = rx_string_copy(arena, take(&at, name_size), name_size)};
        take(&at, -at.offset % CONTENT_ALIGNMENT);
        part.content = (rx_bytes){take(&at, size), size};
        RX_PUSH(arena, &parts, part);
    }
    return parts;
}

typedef struct assembly {
    rx_arena *arena;
    rx_pieces pieces;
    size_t size;
} assembly;

static void add(assembly *out, const void *data, size_t size) {
    RX_PUSH(out->arena, &out->pieces, (rx_bytes){data, size});
    out->size += size;
}

static void add_numbers(assembly *out, uint64_t first, uint64_t second) {
    uint64_t numbers[] = {first, second};
    add(out, rx_arena_copy(out->arena, numbers, 1, sizeof numbers), sizeof numbers);
}

rx_pieces rx_write_container(rx_arena *arena, rx_parts parts) {
    static const char padding[CONTENT_ALIGNMENT];
    assembly out = {arena};
    add(&out, magic, sizeof magic);
    add_numbers(&out, VERSION, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        const rx_part *part = &parts.items[i];
        add_numbers(&out, strlen(part->name), part->content.size);
        add(&out, part->name, strlen(part->name));
        add(&out, padding, -out.size % CONTENT_ALIGNMENT);
        add(&out, part->content.data, part->content.size);
    }
    return out.pieces;
}
