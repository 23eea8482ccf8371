#include "base/table.h"

#include "base/words.h"

/* Folding the whole product lets every bit of the word reach the low bits, which pick the slot. */
static uint64_t absorb(uint64_t hash, uint64_t word) {
    __extension__ unsigned __int128 product = hash ^ word;
    product *= UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t rx_hash_string(const char *string) {
    size_t length = strlen(string);
    uint64_t hash = absorb(0, length);
    if (length < RX_WORD_BYTES)
        return length ? absorb(hash, rx_word_of_short(string, length)) : hash;
    const char *last = string + length - RX_WORD_BYTES;
    for (; string < last; string += RX_WORD_BYTES)
        hash = absorb(hash, rx_word_at(string));
    return absorb(hash, rx_word_at(last));
}

static bool same_string(const void *a, const void *b) {
    return a == b || strcmp(a, b) == 0;
}

static bool same_address(const void *a, const void *b) {
    return a == b;
}

static inline rx_table_entry *slot_for(const rx_table *table, const void *key, uint64_t hash,
                                       rx_same_key *same) {
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        rx_table_entry *entry = &table->entries[i];
        if (!entry->key || (entry->hash == hash && same(entry->key, key)))
            return entry;
    }
}

static void grow(rx_table *table, rx_arena *arena) {
    rx_table grown = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 8};
    grown.entries = RX_NEW_ARRAY(arena, rx_table_entry, grown.capacity);
    for (size_t i = 0; i < table->capacity; i++) {
        const rx_table_entry *entry = &table->entries[i];
        if (entry->key)
            *slot_for(&grown, entry->key, entry->hash, same_address) = *entry;
    }
    *table = grown;
}

/* These two are inline so that, for the common kinds of key, `same` is too. */
static inline void *find(const rx_table *table, const void *key, uint64_t hash, rx_same_key *same) {
    return table->count ? slot_for(table, key, hash, same)->value : NULL;
}

static inline void put(rx_table *table, rx_arena *arena, rx_table_entry entry, rx_same_key *same) {
    if (4 * table->count >= 3 * table->capacity)
        grow(table, arena);
    rx_table_entry *slot = slot_for(table, entry.key, entry.hash, same);
    table->count += !slot->key;
    *slot = entry;
}

void *rx_table_find(const rx_table *table, const void *key, uint64_t hash, rx_same_key *same) {
    return find(table, key, hash, same);
}

void rx_table_put(rx_table *table, rx_arena *arena, rx_table_entry entry, rx_same_key *same) {
    put(table, arena, entry, same);
}

void *rx_table_get(const rx_table *table, const char *name) {
    return table->count ? find(table, name, rx_hash_string(name), same_string) : NULL;
}

void rx_table_set(rx_table *table, rx_arena *arena, const char *name, const void *value) {
    put(table, arena, (rx_table_entry){name, (void *)value, rx_hash_string(name)}, same_string);
}

void *rx_table_get_address(const rx_table *table, const void *key) {
    return find(table, key, rx_hash_mix(0, (uintptr_t)key), same_address);
}

void rx_table_set_address(rx_table *table, rx_arena *arena, const void *key, const void *value) {
    rx_table_entry entry = {key, (void *)value, rx_hash_mix(0, (uintptr_t)key)};
    put(table, arena, entry, same_address);
}
