#include "common/payload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/files.h"

#define MOST_HEAP_BYTES_FOR_ONE_USE ((size_t)1 << 20)

static size_t total_bytes;

static bool move_to_file(payload *bytes) {
    int fd = memfd_create("relaxd-payload", MFD_CLOEXEC);
    size_t size = bytes->size;
    if (fd < 0 || !write_all(fd, bytes->data, size)) {
        close_quietly(fd);
        return false;
    }
    payload_adopt_file(bytes, fd, size);
    return true;
}

bool payload_reserve(payload *bytes, size_t size) {
    if (bytes->in_file || size <= bytes->capacity)
        return true;
    if (size > PAYLOAD_HEAP_BYTES)
        return move_to_file(bytes);
    size_t capacity = size > 2 * bytes->capacity ? size : 2 * bytes->capacity;
    capacity = capacity < PAYLOAD_HEAP_BYTES ? capacity : PAYLOAD_HEAP_BYTES;
    char *data = realloc(bytes->data, capacity);
    if (!data)
        return false;
    bytes->data = data;
    bytes->capacity = capacity;
    return true;
}

bool payload_reserve_once(payload *bytes, size_t size) {
    if (!bytes->in_file && size > MOST_HEAP_BYTES_FOR_ONE_USE)
        return move_to_file(bytes);
    return payload_reserve(bytes, size);
}

bool payload_append(payload *bytes, const void *data, size_t size) {
    if (size == 0)
        return true;
    if (!payload_reserve(bytes, bytes->size + size))
        return false;
    if (!bytes->in_file)
        memcpy(bytes->data + bytes->size, data, size);
    else if (!write_all(bytes->fd, data, size))
        return false;
    bytes->size += size;
    total_bytes += size;
    return true;
}

void payload_adopt_file(payload *bytes, int fd, size_t size) {
    payload_clear(bytes);
    *bytes = (payload){.size = size, .in_file = true, .fd = fd};
    total_bytes += size;
}

void payload_clear(payload *bytes) {
    if (bytes->in_file)
        close(bytes->fd);
    free(bytes->data);
    total_bytes -= bytes->size;
    *bytes = (payload){0};
}

size_t payload_total_bytes(void) {
    return total_bytes;
}
