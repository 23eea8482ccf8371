/* Where a pool's large buffers lie: side by side in tracts, ranges of addresses that get memory
 * only as far as they are used. A released piece merges with idle neighbours. So a run touches
 * little more than its peak, and a larger shape only what it adds to that. */
#ifndef RX_TENSOR_TRACTS_H
#define RX_TENSOR_TRACTS_H

#include <stdbool.h>

#include "tensor/buffer.h"

/* All zeros has no tract. */
typedef struct rx_tracts {
    struct rx_tract *first;
    rx_buffer *idle[RX_SIZE_CLASSES];
    rx_buffer *spare; /* records that describe no piece */
} rx_tracts;

/* A piece with one reference, for a `size` below 2^56. Throws. */
rx_buffer *rx_tracts_take(rx_tracts *tracts, size_t size);
/* For a piece whose last reference has gone. */
void rx_tracts_give_back(rx_tracts *tracts, rx_buffer *piece);
/* Takes back every piece, in use or not. */
void rx_tracts_clear(rx_tracts *tracts);

/* Counts what has been used since the last rx_tracts_shrink as needed, until that is forgotten. */
void rx_tracts_remember_use(rx_tracts *tracts);
void rx_tracts_forget_use(rx_tracts *tracts);
/* Gives the system the memory that is neither in use nor needed. */
void rx_tracts_shrink(rx_tracts *tracts);
bool rx_tracts_hold(const rx_tracts *tracts, const void *address);
/* The memory that they have now. */
size_t rx_tracts_bytes(const rx_tracts *tracts);

#endif
