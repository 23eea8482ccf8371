#include "tensor/region.h"

#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

/* A record is an rx_buffer with its bytes behind it. A buffer of elements borrows a record of the
 * least class. */
static bool is_record(const rx_buffer *buffer) {
    return buffer->data == buffer + 1;
}

static rx_buffer *record_after(const rx_buffer *buffer) {
    size_t own = is_record(buffer) ? buffer->capacity : rx_class_bytes(0);
    return (rx_buffer *)((char *)(buffer + 1) + own);
}

static _Noreturn void overflow(size_t size) {
    rx_throw(RX_CODE_OUT_OF_MEMORY, "the workspace has no room for %zu more bytes", size);
}

rx_buffer *rx_region_take_record(rx_region *region, size_t size) {
    int size_class = rx_class_for(size);
    size_t capacity = rx_class_bytes(size_class);
    rx_buffer *record = region->idle[size_class];
    if (record) {
        region->idle[size_class] = record->next;
        return record;
    }
    if (sizeof *record + capacity > region->record_bytes - region->records_used)
        overflow(size);
    record = (rx_buffer *)(region->records + region->records_used);
    region->records_used += sizeof *record + capacity;
    *record = (rx_buffer){.data = record + 1, .capacity = capacity};
    return record;
}

static char *end_of(const rx_region *region, const rx_buffer *piece) {
    return piece ? (char *)piece->data + piece->capacity : region->elements;
}

/* Finds the narrowest gap of `size` bytes, as the piece below it: NULL for the first gap. */
static bool find_gap(const rx_region *region, size_t size, rx_buffer **out_below) {
    size_t narrowest = SIZE_MAX;
    for (rx_buffer *below = NULL, *above = region->lowest;; below = above, above = above->above) {
        const char *end = above ? above->data : region->elements + region->element_bytes;
        size_t gap = (size_t)(end - end_of(region, below));
        if (gap >= size && gap < narrowest) {
            narrowest = gap;
            *out_below = below;
        }
        if (!above)
            return narrowest != SIZE_MAX;
    }
}

static rx_buffer **link_above(rx_region *region, rx_buffer *below) {
    return below ? &below->above : &region->lowest;
}

rx_buffer *rx_region_take_elements(rx_region *region, size_t size) {
    rx_buffer *piece = rx_region_take_record(region, 0), *below = NULL;
    size_t capacity = size + -size % RX_ALIGNMENT;
    if (size == 0)
        return piece;
    if (!region->only_counts && !find_gap(region, capacity, &below))
        overflow(size);
    piece->data = end_of(region, below);
    piece->capacity = capacity;
    piece->below = below;
    piece->above = *link_above(region, below);
    *link_above(region, below) = piece;
    if (piece->above)
        piece->above->below = piece;
    region->elements_held += capacity;
    return piece;
}

void rx_region_give_back(rx_region *region, rx_buffer *buffer) {
    if (!is_record(buffer)) {
        region->elements_held -= buffer->capacity;
        *link_above(region, buffer->below) = buffer->above;
        if (buffer->above)
            buffer->above->below = buffer->below;
        buffer->data = buffer + 1;
        buffer->capacity = rx_class_bytes(0);
    }
    rx_buffer **list = &region->idle[rx_class_for(buffer->capacity)];
    buffer->pointer = NULL;
    buffer->next = *list;
    *list = buffer;
}

void rx_region_clear(rx_region *region) {
    region->records_used = region->elements_held = 0;
    region->lowest = NULL;
    memset(region->idle, 0, sizeof region->idle);
}

bool rx_region_holds(const rx_region *region, const void *address) {
    return (uintptr_t)address - (uintptr_t)region->elements < region->element_bytes ||
           (uintptr_t)address - (uintptr_t)region->records < region->record_bytes;
}

static void move_down(const rx_region *region, rx_buffer *piece, char *place) {
    const char *end = region->records + region->records_used;
    for (rx_buffer *record = (rx_buffer *)region->records; (char *)record < end;
         record = record_after(record)) {
        size_t offset =
            record->pointer ? (uintptr_t)*record->pointer - (uintptr_t)piece->data : SIZE_MAX;
        if (offset < piece->capacity)
            *record->pointer = place + offset;
    }
    piece->data = memmove(place, piece->data, piece->size);
}

void rx_region_make_room(rx_region *region, size_t size) {
    rx_buffer *below;
    if (find_gap(region, size, &below))
        return;
    for (rx_buffer *piece = region->lowest; piece; piece = piece->above) {
        char *place = end_of(region, piece->below);
        if ((size_t)((char *)piece->data - place) >= size)
            return;
        if (piece->data != place)
            move_down(region, piece, place);
    }
}
