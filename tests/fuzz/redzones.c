/* To ASan an arena's chunk is one block, so it would miss an overrun from one small allocation into
 * the next. The fuzzer is linked with --wrap, and these put a poisoned gap after each. */
#include <stdalign.h>

#include "base/arena.h"
#include "base/memory.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(rx_arena_alloc) __real_rx_arena_alloc, __wrap_rx_arena_alloc;
__typeof__(rx_arena_buffer) __real_rx_arena_buffer, __wrap_rx_arena_buffer;
__typeof__(rx_arena_copy) __real_rx_arena_copy, __wrap_rx_arena_copy;
__typeof__(rx_string_copy) __real_rx_string_copy, __wrap_rx_string_copy;
__typeof__(rx_vector_grow) __real_rx_vector_grow, __wrap_rx_vector_grow;

/* A large block has a chunk of its own, whose end ASan guards already. */
static void *guarded(rx_arena *arena, void *block, size_t size) {
    char *end = (char *)block + size;
    size_t padding = (uintptr_t)arena->next - (uintptr_t)end;
    if (padding < RX_ALIGNMENT + alignof(max_align_t)) {
        rx_forbid_access(end, padding);
        rx_forbid_access(__real_rx_arena_alloc(arena, 1, RX_ALIGNMENT), RX_ALIGNMENT);
    }
    return block;
}

void *__wrap_rx_arena_alloc(rx_arena *arena, size_t count, size_t size) {
    return guarded(arena, __real_rx_arena_alloc(arena, count, size), count * size);
}

void *__wrap_rx_arena_buffer(rx_arena *arena, size_t size) {
    return guarded(arena, __real_rx_arena_buffer(arena, size), size);
}

void *__wrap_rx_arena_copy(rx_arena *arena, const void *items, size_t count, size_t size) {
    return guarded(arena, __real_rx_arena_copy(arena, items, count, size), count * size);
}

char *__wrap_rx_string_copy(rx_arena *arena, const char *characters, size_t length) {
    return guarded(arena, __real_rx_string_copy(arena, characters, length), length + 1);
}

void *__wrap_rx_vector_grow(rx_arena *arena, void *items, size_t *capacity, size_t item_size) {
    void *grown = __real_rx_vector_grow(arena, items, capacity, item_size);
    return guarded(arena, grown, *capacity * item_size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
