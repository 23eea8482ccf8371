/* Counted buffers for the tensors of a run. A released buffer is kept for the next tensor of about
 * its size, so a warm run asks the system for nothing. One thread uses a pool at a time. */
#ifndef RX_TENSOR_POOL_H
#define RX_TENSOR_POOL_H

#include <stddef.h>
#include <stdint.h>

/* Four sizes for each power of two. */
#define RX_POOL_CLASSES 256

typedef struct rx_buffer {
    void *data;  /* aligned to RX_ALIGNMENT, and holding whatever it held before */
    size_t size; /* as asked for */
    size_t references;
    struct rx_buffer *next; /* the holder's to use, while it has the only reference */

    /* The pool's own. */
    struct rx_pool *pool;
    struct rx_buffer *next_owned;
    int size_class;
    uint64_t last_run;
} rx_buffer;

/* All zeros is an empty pool without a limit. */
typedef struct rx_pool {
    size_t limit;      /* on `live_bytes`; 0 for none */
    size_t live_bytes; /* asked for and not yet released */
    size_t peak_bytes; /* the most of `live_bytes` since the last reset */
    size_t owned_bytes;
    uint64_t run;
    rx_buffer *owned;
    rx_buffer *idle[RX_POOL_CLASSES];
} rx_pool;

/* The result has one reference. Throws past the limit. */
rx_buffer *rx_pool_take(rx_pool *pool, size_t size);
/* Both accept NULL, which stands for memory that no pool owns. */
rx_buffer *rx_buffer_retain(rx_buffer *buffer);
void rx_buffer_release(rx_buffer *buffer);

/* Frees the buffers that are not in use, and starts the peak anew. */
void rx_pool_trim(rx_pool *pool);
/* Ends a run: takes back every buffer, released or not, and frees those that have lain idle. */
void rx_pool_reset(rx_pool *pool);
void rx_pool_free(rx_pool *pool);

#endif
