#include "service/requests/compression.h"

#include <string.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"
#include "base/wording.h"

/* zlib counts bytes in 32 bits. */
#define LARGEST_STEP ((size_t)1 << 30)
#define SMALLEST_STEP ((size_t)64 << 10)
#define STEP ((size_t)256 << 10)
#define SAMPLE ((size_t)8 << 10)

/* ---- Requests ---- */

bool rx_is_gzip(rx_bytes bytes) {
    return bytes.size >= 3 && memcmp(bytes.data, "\x1f\x8b\x08", 3) == 0;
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

static void end_inflating(void *stream) {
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
                 "once expanded, the body passes the limit of %zu bytes (%s)", limit,
                 rx_current_wording()->body_bytes);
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
    rx_arena_defer(arena, end_inflating, stream);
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

/* ---- Replies ---- */

int rx_quality_of(const char *item, size_t length) {
    const char *weight = memmem(item, length, "q=0", 3);
    if (!weight)
        return 1000;
    int quality = 0, place = 100;
    for (const char *at = weight + 3 + (weight[3] == '.'); *at >= '0' && *at <= '9'; at++) {
        quality += (*at - '0') * place;
        place /= 10;
    }
    return quality;
}

const char *rx_accepted_coding(const char *accepted) {
    static const char *const codings[] = {"gzip", "deflate", "identity"};
    const char *best = NULL;
    int best_quality = 0;
    for (const char *item = accepted ? accepted : ""; *(item += strspn(item, ", \t"));
         item += strcspn(item, ",")) {
        size_t length = strcspn(item, ",; \t");
        int quality = rx_quality_of(item, strcspn(item, ","));
        for (size_t i = 0; i < RX_COUNT_OF(codings); i++) {
            if (quality > best_quality && strlen(codings[i]) == length &&
                strncasecmp(item, codings[i], length) == 0) {
                best = codings[i];
                best_quality = quality;
            }
        }
    }
    return best && strcmp(best, "identity") != 0 ? best : NULL;
}

/* Many clients accept gzip unasked, and the bytes of floats would cost much time to save little. */
static bool is_worth_compressing(const rx_text *text) {
    if (text->length < 2 * SAMPLE)
        return true;
    Bytef room[SAMPLE * 4 / 5];
    uLongf size = sizeof room;
    const Bytef *middle = (const Bytef *)text->data + text->length / 2;
    return compress2(room, &size, middle, SAMPLE, Z_BEST_SPEED) == Z_OK;
}

static void end_deflating(void *stream) {
    deflateEnd(stream);
}

bool rx_deflate(rx_text *text, const char *coding) {
    enum { GZIP_FRAME = 16, MEMORY_LEVEL = 8 };
    if (!is_worth_compressing(text))
        return false;
    z_stream *stream = RX_NEW(text->arena, z_stream);
    int bits = MAX_WBITS + (strcmp(coding, "gzip") == 0 ? GZIP_FRAME : 0);
    if (deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, bits, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
        Z_OK)
        rx_throw_out_of_memory(sizeof *stream);
    rx_arena_defer(text->arena, end_deflating, stream);
    stream->next_in = (const Bytef *)text->data;
    rx_text out = {.arena = text->arena};
    for (int status = Z_OK; status == Z_OK;) {
        size_t left = text->length - (size_t)((const char *)stream->next_in - text->data);
        stream->avail_in = (uInt)(left < STEP ? left : STEP);
        stream->next_out = (Bytef *)rx_text_reserve(&out, STEP);
        stream->avail_out = STEP;
        status = deflate(stream, left <= STEP ? Z_FINISH : Z_NO_FLUSH);
        out.length += STEP - stream->avail_out;
        if (status != Z_OK && status != Z_STREAM_END)
            rx_throw(RX_CODE_INTERNAL_ERROR, "zlib failed with status %d", status);
    }
    *text = out;
    return true;
}
