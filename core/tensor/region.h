/* Memory of a fixed size, for a pool that must never ask the system for more.
 *
 * Records, which describe values, stay where they are. Elements lie apart from them, and slide
 * together between two steps when no gap is wide enough. So a region needs no more than what is
 * alive at once, in whatever order the buffers come and go. */
#ifndef RX_TENSOR_REGION_H
#define RX_TENSOR_REGION_H

#include <stdbool.h>

#include "tensor/buffer.h"

/* Start one with its memory, aligned to RX_ALIGNMENT, and its sizes. */
typedef struct rx_region {
    char *records, *elements;
    size_t record_bytes, element_bytes;
    /* For measuring: all buffers of elements get the same address, and must not be written. */
    bool only_counts;

    size_t records_used, elements_held;
    rx_buffer *lowest; /* of the buffers of elements, which are linked by address */
    rx_buffer *idle[RX_SIZE_CLASSES];
} rx_region;

/* Both throw when the region is full. */
rx_buffer *rx_region_take_record(rx_region *region, size_t size);
rx_buffer *rx_region_take_elements(rx_region *region, size_t size);
void rx_region_give_back(rx_region *region, rx_buffer *buffer);
void rx_region_clear(rx_region *region);
bool rx_region_holds(const rx_region *region, const void *address);

/* Moves elements, unless there is a gap of `size` bytes. Only the `pointer` of each record follows
 * them, so nothing else may point at any. */
void rx_region_make_room(rx_region *region, size_t size);

#endif
