#include "formats/encodings.h"

#include <string.h>
#include <unistd.h>
#include <unistr.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"

/* zlib counts bytes in 32 bits. */
#define LARGEST_STEP ((size_t)1 << 30)
#define SMALLEST_STEP ((size_t)64 << 10)
#define BYTE_ORDER_MARK 0xfeff

static bool starts_with(rx_bytes bytes, const char *prefix, size_t length) {
    return bytes.size >= length && memcmp(bytes.data, prefix, length) == 0;
}

bool rx_is_gzip(rx_bytes bytes) {
    return starts_with(bytes, "\x1f\x8b\x08", 3);
}

/* Clients disagree on whether "deflate" has zlib's frame, so the first bytes decide. */
static int window_bits(rx_bytes bytes) {
    const uint8_t *head = bytes.data;
    if (rx_is_gzip(bytes))
        return MAX_WBITS + 16;
    bool framed =
        bytes.size >= 2 && (head[0] & 0x8f) == Z_DEFLATED && (head[0] << 8 | head[1]) % 31 == 0;
    return framed ? MAX_WBITS : -MAX_WBITS;
}

static void end_stream(void *stream) {
    inflateEnd(stream);
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static int inflate_step(z_stream *stream, const uint8_t *end, rx_text *out, size_t limit) {
    size_t room = least(least(out->length + SMALLEST_STEP, LARGEST_STEP), limit + 1 - out->length);
    stream->next_out = (Bytef *)rx_text_reserve(out, room);
    stream->avail_out = (uInt)room;
    stream->avail_in = (uInt)least((size_t)(end - stream->next_in), LARGEST_STEP);
    int status = inflate(stream, Z_NO_FLUSH);
    out->length += room - stream->avail_out;
    if (out->length > limit)
        rx_throw(RX_CODE_BODY_TOO_LARGE,
                 "once expanded, the body passes the limit of %zu bytes (--max-body-bytes)", limit);
    if (status == Z_MEM_ERROR)
        rx_throw_out_of_memory(room);
    if (status != Z_OK && status != Z_STREAM_END)
        rx_throw(RX_CODE_INVALID_REQUEST, "the compressed body is %s%s",
                 stream->msg ? "damaged: " : "cut short", stream->msg ? stream->msg : "");
    return status;
}

rx_bytes rx_inflate(rx_arena *arena, rx_bytes bytes, size_t limit) {
    z_stream *stream = RX_NEW(arena, z_stream);
    if (inflateInit2(stream, window_bits(bytes)) != Z_OK)
        rx_throw_out_of_memory(sizeof *stream);
    rx_arena_defer(arena, end_stream, stream);
    stream->next_in = bytes.data;
    const uint8_t *end = stream->next_in + bytes.size;
    rx_text out = {.arena = arena};
    for (;;) {
        if (inflate_step(stream, end, &out, limit) != Z_STREAM_END)
            continue;
        rx_bytes rest = {stream->next_in, (size_t)(end - stream->next_in)};
        if (rest.size == 0)
            return (rx_bytes){out.data, out.length};
        /* A gzip file may be several, one after the other. */
        if (!rx_is_gzip(rest))
            rx_throw(RX_CODE_INVALID_REQUEST, "other bytes follow the compressed body");
        inflateReset(stream);
    }
}

/* Not iconv: it loads its converters from files, which a confined worker cannot open. */
static rx_bytes from_utf16(rx_arena *arena, rx_bytes bytes) {
    if (bytes.size % 2)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "the body is UTF-16 with a byte missing; `curl -d` drops some, so send it with "
                 "`--data-binary`");
    uint16_t *units = rx_arena_copy(arena, bytes.data, bytes.size, 1);
    if (units[0] != BYTE_ORDER_MARK)
        swab(bytes.data, units, (ssize_t)bytes.size);
    size_t count = bytes.size / 2 - 1, size = 3 * count + 1;
    uint8_t *text = rx_arena_buffer(arena, size);
    if (!u16_to_u8(units + 1, count, text, &size))
        rx_throw(RX_CODE_INVALID_JSON,
                 "the text is UTF-16 with half of a surrogate pair at byte %td",
                 2 * (u16_check(units, count + 1) - units));
    return (rx_bytes){text, size};
}

rx_bytes rx_text_as_utf8(rx_arena *arena, rx_bytes bytes) {
    if (starts_with(bytes, "\xef\xbb\xbf", 3))
        return (rx_bytes){(const char *)bytes.data + 3, bytes.size - 3};
    if (starts_with(bytes, "\xff\xfe", 2) || starts_with(bytes, "\xfe\xff", 2))
        return from_utf16(arena, bytes);
    return bytes;
}
