#include "tensor/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/wording.h"
#include "tensor/region.h"

/* Memory that this many runs in a row did not need goes back to the system. */
#define RUNS_BETWEEN_SHRINKING 16
#define LARGEST_BUFFER ((size_t)1 << 55)
/* Idle small buffers that are kept from one run to the next. Usual runs have a few dozen. */
#define MOST_KEPT_SMALL_BYTES ((size_t)1 << 20)
/* Under AddressSanitizer, a buffer starts with up to this many bytes of NaN, so that any test shows
 * what was never written. */
#define SPOILED_BYTES ((size_t)(RX_GUARD_BYTES ? 1 << 20 : 0))

static void list_small(rx_pool *pool, rx_buffer *buffer) {
    rx_buffer **list = &pool->idle[rx_class_for(buffer->capacity)];
    buffer->references = 0;
    buffer->next = *list;
    *list = buffer;
}

/* Frees idle small buffers until `kept` bytes are left, and lists the other idle ones anew. */
static void sweep_small(rx_pool *pool, size_t kept) {
    memset(pool->idle, 0, sizeof pool->idle);
    for (rx_buffer **link = &pool->small, *buffer; (buffer = *link) != NULL;) {
        if (buffer->references == 0 && pool->small_bytes > kept) {
            *link = buffer->above;
            pool->small_bytes -= buffer->capacity;
            free(buffer->data);
            free(buffer);
            continue;
        }
        if (buffer->references == 0)
            list_small(pool, buffer);
        link = &buffer->above;
    }
}

static rx_buffer *new_small(rx_pool *pool, size_t capacity) {
    /* Idle buffers of other classes must not add up to many times the limit. */
    if (pool->limit && pool->small_bytes > pool->limit && pool->small_bytes > 2 * pool->live_bytes)
        sweep_small(pool, 0);
    void *data = rx_try_aligned(capacity);
    rx_buffer *buffer = data ? rx_try_realloc(NULL, sizeof *buffer) : NULL;
    if (!buffer) {
        free(data);
        rx_throw_out_of_memory(capacity);
    }
    *buffer = (rx_buffer){.data = data, .capacity = capacity, .above = pool->small};
    rx_forbid_access(data, capacity);
    pool->small = buffer;
    pool->small_bytes += capacity;
    return buffer;
}

static rx_buffer *take_small(rx_pool *pool, int size_class) {
    rx_buffer *buffer = pool->idle[size_class];
    if (!buffer)
        return new_small(pool, rx_class_bytes(size_class));
    pool->idle[size_class] = buffer->next;
    return buffer;
}

static void check_limit(const rx_pool *pool, size_t size) {
    size_t limit = pool->limit ? pool->limit : LARGEST_BUFFER;
    if (size > limit || size > LARGEST_BUFFER || pool->live_bytes > limit - size)
        rx_throw(
            RX_CODE_OUT_OF_MEMORY,
            "%zu more bytes of tensors, beside the %zu in use, would pass the limit of %zu (%s)",
            size, pool->live_bytes, limit, rx_current_wording()->tensor_bytes);
}

static rx_buffer *take_from_system(rx_pool *pool, size_t size) {
    int size_class = rx_class_for(size);
    rx_buffer *buffer = size_class < RX_SMALL_CLASSES ? take_small(pool, size_class)
                                                      : rx_tracts_take(&pool->tracts, size);
    rx_allow_access(buffer->data, size);
    memset(buffer->data, 0xff, size > SPOILED_BYTES ? SPOILED_BYTES : size);
    return buffer;
}

static rx_buffer *hand_out(rx_pool *pool, rx_buffer *buffer, size_t size) {
    buffer->pool = pool;
    buffer->size = size;
    buffer->references = 1;
    buffer->next = NULL;
    pool->live_bytes += size;
    if (pool->live_bytes > pool->peak_bytes)
        pool->peak_bytes = pool->live_bytes;
    return buffer;
}

rx_buffer *rx_pool_take(rx_pool *pool, size_t size) {
    check_limit(pool, size);
    rx_region *region = pool->region;
    return hand_out(
        pool, region ? rx_region_take_elements(region, size) : take_from_system(pool, size), size);
}

rx_buffer *rx_pool_take_record(rx_pool *pool, size_t size) {
    check_limit(pool, size);
    rx_region *region = pool->region;
    return hand_out(
        pool, region ? rx_region_take_record(region, size) : take_from_system(pool, size), size);
}

void rx_pool_make_room(rx_pool *pool, size_t size) {
    if (pool->region)
        rx_region_make_room(pool->region, size);
}

bool rx_pool_holds(const rx_pool *pool, const void *address) {
    if (pool->region)
        return rx_region_holds(pool->region, address);
    for (const rx_buffer *buffer = pool->small; buffer; buffer = buffer->above)
        if ((uintptr_t)address - (uintptr_t)buffer->data < buffer->capacity)
            return true;
    return rx_tracts_hold(&pool->tracts, address);
}

rx_buffer *rx_buffer_retain(rx_buffer *buffer) {
    if (buffer)
        buffer->references++;
    return buffer;
}

void rx_buffer_release(rx_buffer *buffer) {
    if (!buffer || --buffer->references > 0)
        return;
    rx_pool *pool = buffer->pool;
    pool->live_bytes -= buffer->size;
    if (pool->region) {
        rx_region_give_back(pool->region, buffer);
        return;
    }
    rx_forbid_access(buffer->data, buffer->capacity);
    if (buffer->tract)
        rx_tracts_give_back(&pool->tracts, buffer);
    else
        list_small(pool, buffer);
}

static void take_everything_back(rx_pool *pool, size_t kept_small_bytes) {
    for (rx_buffer *buffer = pool->small; buffer; buffer = buffer->above) {
        buffer->references = 0;
        rx_forbid_access(buffer->data, buffer->capacity);
    }
    sweep_small(pool, kept_small_bytes);
    rx_tracts_clear(&pool->tracts);
    if (pool->region)
        rx_region_clear(pool->region);
    pool->live_bytes = pool->peak_bytes = 0;
}

void rx_pool_trim(rx_pool *pool) {
    sweep_small(pool, 0);
    rx_tracts_shrink(&pool->tracts);
    pool->peak_bytes = pool->live_bytes;
}

void rx_pool_reset(rx_pool *pool) {
    take_everything_back(pool, MOST_KEPT_SMALL_BYTES);
    bool shrinks = ++pool->runs % RUNS_BETWEEN_SHRINKING == 0;
    if (shrinks)
        rx_tracts_forget_use(&pool->tracts);
    rx_tracts_remember_use(&pool->tracts);
    if (shrinks)
        rx_tracts_shrink(&pool->tracts);
}

void rx_pool_free(rx_pool *pool) {
    take_everything_back(pool, 0);
    rx_tracts_forget_use(&pool->tracts);
    rx_tracts_shrink(&pool->tracts);
}
