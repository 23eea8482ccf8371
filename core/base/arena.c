#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define FIRST_CHUNK ((size_t)8 << 10)
#define LARGEST_CHUNK ((size_t)1 << 20)
/* A block of this size or more gets a chunk of its own, which can grow in place. */
#define LARGE_BLOCK ((size_t)64 << 10)
/* An arena takes slabs, once its buffers come to this much. */
#define LEAST_BYTES_FOR_SLABS ((size_t)256 << 10)
#define LARGEST_SLAB ((size_t)32 << 20)

typedef struct rx_chunk {
    struct rx_chunk *next, *previous;
    alignas(max_align_t) char bytes[];
} rx_chunk;

typedef struct rx_cleanup {
    struct rx_cleanup *next;
    rx_action *action;
    void *resource;
} rx_cleanup;

void rx_arena_free(rx_arena *arena) {
    for (rx_cleanup *cleanup = arena->cleanups, *next; cleanup; cleanup = next) {
        next = cleanup->next;
        cleanup->action(cleanup->resource);
        free(cleanup);
    }
    for (rx_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *arena = (rx_arena){0};
}

static rx_chunk *resize_chunk(rx_chunk *chunk, size_t size) {
    rx_chunk *resized = size > PTRDIFF_MAX / 2 ? NULL : rx_try_realloc(chunk, sizeof *chunk + size);
    if (!resized)
        rx_throw_out_of_memory(size);
    return resized;
}

static void link_chunk(rx_arena *arena, rx_chunk *chunk) {
    *(chunk->previous ? &chunk->previous->next : &arena->chunks) = chunk;
    if (chunk->next)
        chunk->next->previous = chunk;
}

static char *add_chunk(rx_arena *arena, size_t size) {
    rx_chunk *chunk = resize_chunk(NULL, size);
    chunk->next = arena->chunks;
    chunk->previous = NULL;
    link_chunk(arena, chunk);
    arena->bytes += size;
    return chunk->bytes;
}

static size_t padded(size_t size) {
    return (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

static __attribute__((noinline)) void *take_from_new_chunk(rx_arena *arena, size_t size) {
    if (size >= LARGE_BLOCK)
        return add_chunk(arena, size);
    size_t room = padded(size) + (arena->bytes < LARGEST_CHUNK ? arena->bytes : LARGEST_CHUNK);
    room = room < FIRST_CHUNK ? FIRST_CHUNK : room;
    char *block = add_chunk(arena, room);
    arena->next = block + padded(size);
    arena->end = block + room;
    return block;
}

static inline void *take(rx_arena *arena, size_t size) {
    char *block = arena->next;
    if (size >= LARGE_BLOCK || !block || padded(size) > (size_t)(arena->end - block))
        return take_from_new_chunk(arena, size);
    arena->next += padded(size);
    return block;
}

static size_t total_size(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        rx_throw_out_of_memory(SIZE_MAX);
    return total;
}

void *rx_arena_alloc(rx_arena *arena, size_t count, size_t size) {
    size_t total = total_size(count, size);
    return memset(take(arena, total), 0, total);
}

/* A slab starts with its size. */
static void free_slab(void *slab) {
    rx_free_pages(slab, *(size_t *)slab);
}

static void add_slab(rx_arena *arena, size_t least) {
    size_t size = arena->bytes < LARGEST_SLAB ? arena->bytes : LARGEST_SLAB;
    size = RX_ALIGNMENT + (size > least ? size : least);
    size += -size % RX_HUGE_PAGE;
    char *slab = rx_try_pages(size);
    if (!slab)
        rx_throw_out_of_memory(size);
    memcpy(slab, &size, sizeof size);
    rx_arena_defer(arena, free_slab, slab);
    arena->slab = slab + RX_ALIGNMENT;
    arena->slab_room = size - RX_ALIGNMENT;
}

static void *take_from_slab(rx_arena *arena, size_t size) {
    size += -size % RX_ALIGNMENT;
    if (size > arena->slab_room)
        add_slab(arena, size);
    void *block = arena->slab;
    arena->slab += size;
    arena->slab_room -= size;
    arena->bytes += size;
    return block;
}

void *rx_arena_buffer(rx_arena *arena, size_t size) {
    if (arena->uses_slabs && size <= PTRDIFF_MAX / 2 &&
        arena->bytes + size >= LEAST_BYTES_FOR_SLABS)
        return take_from_slab(arena, size);
    if (size < LARGE_BLOCK) {
        char *block = take(arena, size + RX_ALIGNMENT);
        return block + -(uintptr_t)block % RX_ALIGNMENT;
    }
    void *block = size > PTRDIFF_MAX / 2 ? NULL : rx_try_aligned(size);
    if (!block)
        rx_throw_out_of_memory(size);
    rx_arena_defer(arena, free, block);
    arena->bytes += size;
    return block;
}

void *rx_arena_copy(rx_arena *arena, const void *items, size_t count, size_t size) {
    size_t total = total_size(count, size);
    void *copy = take(arena, total);
    return total ? memcpy(copy, items, total) : copy;
}

void *rx_arena_grow(rx_arena *arena, void *block, size_t old_size, size_t new_size) {
    if (old_size < LARGE_BLOCK) {
        void *grown = take(arena, new_size);
        return old_size ? memcpy(grown, block, old_size) : grown;
    }
    rx_chunk *chunk = (rx_chunk *)((char *)block - offsetof(rx_chunk, bytes));
    chunk = resize_chunk(chunk, new_size);
    link_chunk(arena, chunk);
    arena->bytes += new_size - old_size;
    return chunk->bytes;
}

void *rx_vector_grow(rx_arena *arena, void *items, size_t *capacity, size_t item_size) {
    size_t grown = *capacity ? 2 * *capacity : 4;
    items = rx_arena_grow(arena, items, *capacity * item_size, total_size(grown, item_size));
    *capacity = grown;
    return items;
}

void rx_arena_defer(rx_arena *arena, rx_action *cleanup, void *resource) {
    rx_cleanup *entry = rx_try_realloc(NULL, sizeof *entry);
    if (!entry) {
        cleanup(resource);
        rx_throw_out_of_memory(sizeof *entry);
    }
    *entry = (rx_cleanup){arena->cleanups, cleanup, resource};
    arena->cleanups = entry;
}

void rx_arena_hand_over(rx_arena *from, rx_arena *to, rx_wants_buffer *wanted, void *argument) {
    for (rx_cleanup **link = &from->cleanups, *entry; (entry = *link) != NULL;) {
        if (entry->action == free && wanted(argument, entry->resource)) {
            *link = entry->next;
            entry->next = to->cleanups;
            to->cleanups = entry;
        } else {
            link = &entry->next;
        }
    }
}

char *rx_string_copy(rx_arena *arena, const char *characters, size_t length) {
    char *copy = take(arena, length + 1);
    if (length)
        memcpy(copy, characters, length);
    copy[length] = '\0';
    return copy;
}

char *rx_vformat(rx_arena *arena, const char *format, va_list arguments) {
    char small[256];
    va_list first_try;
    va_copy(first_try, arguments);
    int length = vsnprintf(small, sizeof small, format, first_try);
    va_end(first_try);
    if (length < 0)
        rx_throw_out_of_memory(SIZE_MAX);
    if ((size_t)length < sizeof small)
        return rx_string_copy(arena, small, (size_t)length);
    char *text = take(arena, (size_t)length + 1);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *rx_format(rx_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = rx_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}
