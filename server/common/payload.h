/* The bytes of a body or a reply: on the heap while small, and in a memfd once large, so that they
 * pass between processes without a copy. A zeroed payload is empty. */
#ifndef RELAXD_PAYLOAD_H
#define RELAXD_PAYLOAD_H

#include <stdbool.h>
#include <stddef.h>

/* Up to here, two copies between warm buffers cost less than a memfd's fresh pages. */
#define PAYLOAD_HEAP_BYTES ((size_t)16 << 20)

typedef struct payload {
    size_t size;
    char *data; /* unless in_file */
    size_t capacity;
    bool in_file;
    int fd;
} payload;

/* Prepares for `size` bytes in all. Like payload_append, false when memory has run out. */
bool payload_reserve(payload *bytes, size_t size);
/* The same for bytes that come once, and so should not leave large buffers warm. */
bool payload_reserve_once(payload *bytes, size_t size);
bool payload_append(payload *bytes, const void *data, size_t size);
/* Takes over `fd`. */
void payload_adopt_file(payload *bytes, int fd, size_t size);
void payload_clear(payload *bytes);

/* The size of all payloads in this process. */
size_t payload_total_bytes(void);

#endif
