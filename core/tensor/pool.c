#include "tensor/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
/* A buffer starts with this many bytes of NaN, so that any test shows what was never written. */
#define SPOILED_BYTES ((size_t)1 << 20)
#else
#define SPOILED_BYTES ((size_t)0)
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
#endif

/* A tensor may take a buffer of up to four times its size: it is likely still in the cache. */
#define CLASSES_ABOVE 8
/* A buffer that this many runs did not need goes back to the system. */
#define IDLE_RUNS 16
#define LARGEST_BUFFER ((size_t)1 << 56)

static size_t class_bytes(int size_class) {
    return (size_t)(4 + size_class % 4) << (size_class / 4 + 4);
}

static int class_for(size_t size) {
    if (size <= class_bytes(0))
        return 0;
    int shift = 61 - __builtin_clzll(size - 1);
    return 4 * (shift - 4) + (int)((size - 1) >> shift) - 3;
}

static void make_idle(rx_buffer *buffer) {
    ASAN_POISON_MEMORY_REGION(buffer->data, class_bytes(buffer->size_class));
    buffer->references = 0;
    buffer->next = buffer->pool->idle[buffer->size_class];
    buffer->pool->idle[buffer->size_class] = buffer;
}

/* Frees the unreferenced buffers that were last used before `run`, and lists the others anew. */
static void sweep(rx_pool *pool, uint64_t run) {
    memset(pool->idle, 0, sizeof pool->idle);
    for (rx_buffer **link = &pool->owned; *link;) {
        rx_buffer *buffer = *link;
        if (buffer->references == 0 && buffer->last_run < run) {
            *link = buffer->next_owned;
            pool->owned_bytes -= class_bytes(buffer->size_class);
            free(buffer->data);
            free(buffer);
            continue;
        }
        if (buffer->references == 0)
            make_idle(buffer);
        link = &buffer->next_owned;
    }
}

static rx_buffer *take_idle(rx_pool *pool, int size_class) {
    for (int i = size_class; i <= size_class + CLASSES_ABOVE; i++) {
        rx_buffer *buffer = pool->idle[i];
        if (buffer) {
            pool->idle[i] = buffer->next;
            return buffer;
        }
    }
    return NULL;
}

static rx_buffer *take_new(rx_pool *pool, int size_class) {
    size_t bytes = class_bytes(size_class);
    bool crowded = pool->limit && pool->owned_bytes + bytes > pool->limit;
    if (crowded && pool->owned_bytes > 2 * pool->live_bytes)
        sweep(pool, UINT64_MAX);
    void *data = rx_try_aligned(bytes);
    rx_buffer *buffer = data ? rx_try_realloc(NULL, sizeof *buffer) : NULL;
    if (!buffer) {
        free(data);
        rx_throw_out_of_memory(bytes);
    }
    *buffer = (rx_buffer){
        .data = data, .pool = pool, .next_owned = pool->owned, .size_class = size_class};
    ASAN_POISON_MEMORY_REGION(data, bytes);
    pool->owned = buffer;
    pool->owned_bytes += bytes;
    return buffer;
}

rx_buffer *rx_pool_take(rx_pool *pool, size_t size) {
    size_t limit = pool->limit ? pool->limit : LARGEST_BUFFER;
    if (size > limit || size > LARGEST_BUFFER || pool->live_bytes > limit - size)
        rx_throw(RX_CODE_OUT_OF_MEMORY,
                 "%zu more bytes of tensors, beside the %zu in use, would pass the limit of %zu "
                 "(--max-tensor-bytes)",
                 size, pool->live_bytes, limit);
    int size_class = class_for(size);
    rx_buffer *buffer = take_idle(pool, size_class);
    if (!buffer)
        buffer = take_new(pool, size_class);
    ASAN_UNPOISON_MEMORY_REGION(buffer->data, size);
    memset(buffer->data, 0xff, size > SPOILED_BYTES ? SPOILED_BYTES : size);
    buffer->size = size;
    buffer->references = 1;
    buffer->next = NULL;
    buffer->last_run = pool->run;
    pool->live_bytes += size;
    if (pool->live_bytes > pool->peak_bytes)
        pool->peak_bytes = pool->live_bytes;
    return buffer;
}

rx_buffer *rx_buffer_retain(rx_buffer *buffer) {
    if (buffer)
        buffer->references++;
    return buffer;
}

void rx_buffer_release(rx_buffer *buffer) {
    if (!buffer || --buffer->references > 0)
        return;
    buffer->pool->live_bytes -= buffer->size;
    make_idle(buffer);
}

static void take_everything_back(rx_pool *pool) {
    for (rx_buffer *buffer = pool->owned; buffer; buffer = buffer->next_owned)
        buffer->references = 0;
    pool->live_bytes = pool->peak_bytes = 0;
}

void rx_pool_trim(rx_pool *pool) {
    sweep(pool, UINT64_MAX);
    pool->peak_bytes = pool->live_bytes;
}

void rx_pool_reset(rx_pool *pool) {
    take_everything_back(pool);
    pool->run++;
    sweep(pool, pool->run > IDLE_RUNS ? pool->run - IDLE_RUNS : 0);
}

void rx_pool_free(rx_pool *pool) {
    take_everything_back(pool);
    sweep(pool, UINT64_MAX);
}
