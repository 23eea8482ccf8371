#include "service/requests/multipart.h"

#include <string.h>

#include "relax/limits.h"

#define MALFORMED(...) rx_throw(RX_CODE_INVALID_REQUEST, "multipart: " __VA_ARGS__)

typedef struct reader {
    rx_arena *arena;
    const char *at, *end;
} reader;

static bool skip(reader *in, const char *text) {
    size_t length = strlen(text);
    bool found = (size_t)(in->end - in->at) >= length && memcmp(in->at, text, length) == 0;
    in->at += found ? length : 0;
    return found;
}

/* Without its line break. */
static const char *read_line(reader *in) {
    size_t left = (size_t)(in->end - in->at);
    const char *start = in->at;
    const char *end =
        memchr(start, '\n', left < RX_MAX_PART_HEADER_BYTES ? left : RX_MAX_PART_HEADER_BYTES);
    if (!end && left < RX_MAX_PART_HEADER_BYTES)
        MALFORMED("the body is cut short");
    if (!end)
        MALFORMED("a header passes the limit of %d bytes", RX_MAX_PART_HEADER_BYTES);
    in->at = end + 1;
    return rx_string_copy(in->arena, start,
                          (size_t)(end - start) - (end > start && end[-1] == '\r'));
}

/* Browsers and curl write a quote in a name as %22, and older clients as \". */
static const char *unquote(rx_arena *arena, const char **cursor) {
    const char *at = *cursor + 1;
    char *value = rx_string_copy(arena, at, strlen(at)), *out = value;
    for (; *at && *at != '"'; at++) {
        bool encoded_quote = strncmp(at, "%22", 3) == 0;
        at += encoded_quote ? 2 : at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        *out++ = (char)(encoded_quote ? '"' : *at);
    }
    *out = '\0';
    *cursor = at;
    return value;
}

/* Of a header such as `form-data; name="x"`; NULL if it has none of that name. */
static const char *parameter(rx_arena *arena, const char *header, const char *name) {
    /* Real headers have two or three, and each costs a copy. */
    enum { MOST_PARAMETERS = 16 };
    const char *at = header;
    for (int i = 0; i < MOST_PARAMETERS && (at = strchr(at, ';')) != NULL; i++) {
        at += 1 + strspn(at + 1, " \t");
        size_t length = strcspn(at, "=;");
        bool wanted = length == strlen(name) && strncasecmp(at, name, length) == 0;
        at += length + (at[length] == '=');
        const char *value =
            *at == '"' ? unquote(arena, &at) : rx_string_copy(arena, at, strcspn(at, "; \t"));
        if (wanted)
            return value;
    }
    return NULL;
}

static rx_part read_headers(reader *in) {
    static const char disposition[] = "Content-Disposition:";
    static const char encoding[] = "Content-Transfer-Encoding:";
    rx_part part = {0};
    for (const char *line = read_line(in); *line; line = read_line(in)) {
        if (strncasecmp(line, disposition, sizeof disposition - 1) == 0 && !part.name) {
            part.name = parameter(in->arena, line, "name");
            part.file_name = parameter(in->arena, line, "filename");
        } else if (strncasecmp(line, encoding, sizeof encoding - 1) == 0 &&
                   !strcasestr(line, "binary") && !strcasestr(line, "bit")) {
            MALFORMED("parts must be sent as they are, not with `%s`", line);
        }
    }
    if (!part.name)
        MALFORMED("a part has no name in a Content-Disposition header");
    return part;
}

bool rx_is_multipart(rx_bytes bytes) {
    const char *start = bytes.data;
    size_t head = bytes.size < 2 * RX_MAX_BOUNDARY_LENGTH ? bytes.size : 2 * RX_MAX_BOUNDARY_LENGTH;
    const char *line_end =
        head > 2 && memcmp(start, "--", 2) == 0 ? memchr(start, '\n', head) : NULL;
    return line_end && start + head - line_end > 8 && strncasecmp(line_end + 1, "Content-", 8) == 0;
}

/* The next boundary from `from` on, with the line feed before it. One that goes on with other
 * characters is content. */
static const char *find_delimiter(const reader *in, const char *from, const char *delimiter) {
    size_t length = strlen(delimiter);
    while ((from = memmem(from, (size_t)(in->end - from), delimiter, length)) != NULL) {
        const char *after = from + length;
        if (after == in->end || (*after && strchr("\r\n \t", *after)) ||
            (in->end - after >= 2 && memcmp(after, "--", 2) == 0))
            return from;
        from = after;
    }
    MALFORMED("the body is cut short, or does not have the boundary `%s`", delimiter + 3);
}

rx_parts rx_read_multipart(rx_arena *arena, rx_bytes bytes, const char *content_type) {
    reader in = {arena, bytes.data, (const char *)bytes.data + bytes.size};
    const char *boundary = content_type ? parameter(arena, content_type, "boundary") : NULL;
    if (!boundary && rx_is_multipart(bytes))
        boundary = read_line(&(reader){arena, in.at + 2, in.end});
    if (!boundary || !*boundary)
        MALFORMED("the Content-Type gives no boundary");
    if (strlen(boundary) > RX_MAX_BOUNDARY_LENGTH)
        MALFORMED("the boundary passes the limit of %d characters", RX_MAX_BOUNDARY_LENGTH);
    const char *delimiter = rx_format(arena, "\n--%s", boundary);
    if (!skip(&in, delimiter + 1))
        in.at = find_delimiter(&in, in.at, delimiter) + strlen(delimiter);

    rx_parts parts = {0};
    while (!skip(&in, "--")) {
        read_line(&in);
        bool has_returns = in.at[-2] == '\r';
        rx_part part = read_headers(&in);
        const char *end = find_delimiter(&in, in.at - 1, delimiter);
        size_t size = end > in.at ? (size_t)(end - in.at) - (has_returns && end[-1] == '\r') : 0;
        part.content = (rx_bytes){in.at, size};
        in.at = end + strlen(delimiter);
        if (parts.count == RX_MAX_PARTS)
            MALFORMED("there are more than %d parts", RX_MAX_PARTS);
        RX_PUSH(arena, &parts, part);
    }
    return parts;
}
