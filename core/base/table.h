/* Hash tables in an arena. All zeros is an empty table, and a missing key gives NULL. */
#ifndef RX_BASE_TABLE_H
#define RX_BASE_TABLE_H

#include "base/arena.h"

typedef struct rx_table_entry {
    const void *key; /* NULL in an empty slot */
    void *value;
    uint64_t hash;
} rx_table_entry;

/* One table holds one kind of key. Keys are borrowed. */
typedef struct rx_table {
    rx_table_entry *entries;
    size_t count, capacity;
} rx_table;

/* Keys are strings. */
void *rx_table_get(const rx_table *table, const char *name);
void rx_table_set(rx_table *table, rx_arena *arena, const char *name, const void *value);

/* Keys are addresses. */
void *rx_table_get_address(const rx_table *table, const void *key);
void rx_table_set_address(rx_table *table, rx_arena *arena, const void *key, const void *value);

/* Keys of any other kind, with the caller's hash and equality. */
typedef bool rx_same_key(const void *a, const void *b);
void *rx_table_find(const rx_table *table, const void *key, uint64_t hash, rx_same_key *same);
void rx_table_put(rx_table *table, rx_arena *arena, rx_table_entry entry, rx_same_key *same);

uint64_t rx_hash_string(const char *string);

static inline uint64_t rx_hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

#endif
