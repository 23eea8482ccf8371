/* Counted buffers for the tensors of a run. Released memory is kept for the next tensor, so a warm
 * run asks the system for nothing. One thread uses a pool at a time. */
#ifndef RX_TENSOR_POOL_H
#define RX_TENSOR_POOL_H

#include <stdint.h>

#include "tensor/tracts.h"

/* Buffers of up to 16 KiB come from the heap, so that they do not break up the tracts. */
#define RX_SMALL_CLASSES 33

/* All zeros is an empty pool without a limit. */
typedef struct rx_pool {
    size_t limit;      /* on `live_bytes`; 0 for none */
    size_t live_bytes; /* asked for and not yet released */
    size_t peak_bytes; /* the most of `live_bytes` since the last reset */
    uint64_t runs;
    rx_buffer *small, *idle[RX_SMALL_CLASSES];
    size_t small_bytes;
    rx_tracts tracts;
    struct rx_region *region; /* NULL, or the only memory that it may use */
} rx_pool;

/* The result has one reference. Throws past the limit. */
rx_buffer *rx_pool_take(rx_pool *pool, size_t size);
/* The same for what describes elements. Unlike them, it never moves. */
rx_buffer *rx_pool_take_record(rx_pool *pool, size_t size);
/* Lets a region serve `size` more bytes, for which it may move elements: see region.h. */
void rx_pool_make_room(rx_pool *pool, size_t size);
/* Whether `address` is in its memory, in use or not. */
bool rx_pool_holds(const rx_pool *pool, const void *address);
/* Both accept NULL, which stands for memory that no pool owns. */
rx_buffer *rx_buffer_retain(rx_buffer *buffer);
void rx_buffer_release(rx_buffer *buffer);

/* Frees what has been used only since the last reset and is now idle, and starts the peak anew. */
void rx_pool_trim(rx_pool *pool);
/* Ends a run: takes back every buffer, released or not, and frees what recent runs did not need. */
void rx_pool_reset(rx_pool *pool);
/* Leaves the pool empty and usable. */
void rx_pool_free(rx_pool *pool);

#endif
