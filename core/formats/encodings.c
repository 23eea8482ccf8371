#include "formats/encodings.h"

#include <string.h>
#include <unistd.h>
#include <unistr.h>

#define BYTE_ORDER_MARK 0xfeff

static bool starts_with(rx_bytes bytes, const char *prefix, size_t length) {
    return bytes.size >= length && memcmp(bytes.data, prefix, length) == 0;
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
