/* One counted buffer of a pool, and the size classes by which idle ones are listed. */
#ifndef RX_TENSOR_BUFFER_H
#define RX_TENSOR_BUFFER_H

#include <stddef.h>

typedef struct rx_buffer {
    void *data;  /* aligned to RX_ALIGNMENT, and holding whatever it held before */
    size_t size; /* as asked for */
    size_t references;
    struct rx_buffer *next; /* the holder's to use, while it has the only reference */
    void **pointer;         /* NULL, or one in this buffer that must follow the elements it shows */

    /* The pool's own. */
    struct rx_pool *pool;
    size_t capacity;
    struct rx_buffer *previous;      /* among the idle pieces of its class */
    struct rx_buffer *below, *above; /* its neighbours in a tract, or the next small buffer */
    struct rx_tract *tract;          /* NULL for a small buffer */
} rx_buffer;

/* Four sizes for each power of two, from 64 bytes. */
#define RX_SIZE_CLASSES 224

static inline size_t rx_class_bytes(int size_class) {
    return (size_t)(4 + size_class % 4) << (size_class / 4 + 4);
}

/* The least class that holds `size`. */
static inline int rx_class_for(size_t size) {
    if (size <= rx_class_bytes(0))
        return 0;
    int shift = 61 - __builtin_clzll(size - 1);
    return 4 * (shift - 4) + (int)((size - 1) >> shift) - 3;
}

#endif
