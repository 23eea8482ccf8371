/* Memory that is freed all at once. Allocation throws instead of returning NULL. */
#ifndef RX_BASE_ARENA_H
#define RX_BASE_ARENA_H

#include <stdarg.h>
#include <stddef.h>

#include "base/error.h"

/* All zeros is an empty arena. */
typedef struct rx_arena {
    struct rx_chunk *chunks;
    struct rx_cleanup *cleanups;
    char *next, *end;
    size_t bytes; /* taken from the system so far */
    /* Makes buffers share huge pages, which are far cheaper to touch first than small ones. */
    bool uses_slabs;
    char *slab;
    size_t slab_room;
} rx_arena;

/* Runs the deferred cleanups, last first, and leaves the arena empty and usable. */
void rx_arena_free(rx_arena *arena);

/* Zeroed, and aligned for any scalar. */
void *rx_arena_alloc(rx_arena *arena, size_t count, size_t size);
/* Not zeroed, and aligned to RX_ALIGNMENT: for tensor data. */
void *rx_arena_buffer(rx_arena *arena, size_t size);
void *rx_arena_copy(rx_arena *arena, const void *items, size_t count, size_t size);
/* Gives `block` (NULL, or from this function) more room, which is not zeroed. */
void *rx_arena_grow(rx_arena *arena, void *block, size_t old_size, size_t new_size);
/* Calls `cleanup(resource)` when the arena is freed, or at once if this call throws. */
void rx_arena_defer(rx_arena *arena, rx_action *cleanup, void *resource);
/* Makes `to` the owner of those large buffers of `from` that are `wanted`. */
typedef bool rx_wants_buffer(void *argument, const void *buffer);
void rx_arena_hand_over(rx_arena *from, rx_arena *to, rx_wants_buffer *wanted, void *argument);

char *rx_string_copy(rx_arena *arena, const char *characters, size_t length);
char *rx_format(rx_arena *arena, const char *format, ...) RX_PRINTF(2, 3);
char *rx_vformat(rx_arena *arena, const char *format, va_list arguments) RX_PRINTF(2, 0);

#define RX_NEW(arena, type) ((type *)rx_arena_alloc(arena, 1, sizeof(type)))
#define RX_NEW_ARRAY(arena, type, count) ((type *)rx_arena_alloc(arena, count, sizeof(type)))
#define RX_COPY_ARRAY(arena, type, items, count)                                                   \
    ((type *)rx_arena_copy(arena, items, count, sizeof(type)))

/* A growing array; all zeros is an empty one. */
#define RX_VECTOR(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends `item`, whose evaluation must not touch the same vector. */
#define RX_PUSH(arena, vector, ...)                                                                \
    do {                                                                                           \
        if ((vector)->count == (vector)->capacity)                                                 \
            (vector)->items = rx_vector_grow(arena, (vector)->items, &(vector)->capacity,          \
                                             sizeof *(vector)->items);                             \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                          \
        (vector)->count++;                                                                         \
    } while (0)

void *rx_vector_grow(rx_arena *arena, void *items, size_t *capacity, size_t item_size);

#endif
