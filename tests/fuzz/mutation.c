#include "mutation.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

#define LONGEST_PIECE 2048
#define MOST_PIECES_PER_PLACE 1024

typedef RX_VECTOR(rx_bytes) pieces;

static rx_arena memory;
static rx_table pieces_by_place, seen;

size_t fuzz_pick(size_t count) {
    return (size_t)random() % count;
}

int64_t fuzz_integer(void) {
    static const int64_t edges[] = {17,        33,        65,         255,       256,
                                    65536,     INT32_MAX, INT32_MIN,  1LL << 31, 1LL << 32,
                                    1LL << 62, INT64_MAX, -INT64_MAX, INT64_MIN, INT64_MAX / 3};
    static const int64_t small[] = {0, 0, 0, 1, 1, 1, -1, -1, 2, 2, 3, 4, 5, 6, 7, 8, 9, -2, -3};
    return fuzz_pick(3) ? small[fuzz_pick(RX_COUNT_OF(small))]
                        : edges[fuzz_pick(RX_COUNT_OF(edges))];
}

/* A hash serves as the address that is a table's key, which must not be NULL. */
static const void *key_of(uint64_t hash) {
    return (const void *)(uintptr_t)(hash | 1); // NOLINT(performance-no-int-to-ptr)
}

void fuzz_remember(uint64_t place, rx_bytes piece) {
    if (piece.size > LONGEST_PIECE)
        return;
    pieces *known = rx_table_get_address(&pieces_by_place, key_of(place));
    if (!known) {
        known = RX_NEW(&memory, pieces);
        rx_table_set_address(&pieces_by_place, &memory, key_of(place), known);
    }
    uint64_t hash = place;
    for (size_t i = 0; i < piece.size; i++)
        hash = rx_hash_mix(hash, ((const uint8_t *)piece.data)[i]);
    if (known->count == MOST_PIECES_PER_PLACE || rx_table_get_address(&seen, key_of(hash)))
        return;
    rx_table_set_address(&seen, &memory, key_of(hash), known);
    RX_PUSH(&memory, known,
            (rx_bytes){rx_arena_copy(&memory, piece.data, piece.size, 1), piece.size});
}

void fuzz_recall(uint64_t place, rx_text *out) {
    const pieces *known = rx_table_get_address(&pieces_by_place, key_of(place));
    if (!known)
        return;
    rx_bytes piece = known->items[fuzz_pick(known->count)];
    rx_text_append(out, piece.data, piece.size);
}
