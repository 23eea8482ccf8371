/* The body of the order to join several runs, and of its receipt: a row of records, each followed
 * by the bytes that it counts. */
#ifndef RELAXD_BATCH_H
#define RELAXD_BATCH_H

#include "common/channel.h"

#define BATCH_ACTION "batch"
#define LARGEST_BATCH 32

/* In the order, each run is its `order`, then its fields, then its body. */

typedef struct batch_answer {
    answer_head head; /* with no status if the run was not joined, and waits again */
    rx_timing timing;
    uint64_t kinship;
    char model[RX_MAX_NAME_LENGTH + 1];
    size_t body_size;
} batch_answer;

/* Takes `size` bytes off the front of `rest`. NULL if it has fewer. */
static inline const void *batch_take(rx_bytes *rest, size_t size) {
    const char *taken = rest->data;
    if (size > rest->size)
        return NULL;
    *rest = (rx_bytes){taken + size, rest->size - size};
    return taken;
}

#endif
