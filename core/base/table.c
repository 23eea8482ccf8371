#include "base/table.h"

#include <string.h>

uint64_t rx_hash_string(const char *string) {
    size_t length = strlen(string);
    uint64_t hash = length;
    for (size_t done = 0; done < length; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, string + done, length - done < sizeof word ? length - done : sizeof word);
        hash = rx_hash_mix(rx_hash_mix(hash, word), done);
    }
    return hash;
}

static bool same_string(const void *a, const void *b) {
    return strcmp(a, b) == 0;
}

static bool same_address(const void *a, const void *b) {
    return a == b;
}

static rx_table_entry *slot_for(const rx_table *table, const void *key, uint64_t hash,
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

void *rx_table_find(const rx_table *table, const void *key, uint64_t hash, rx_same_key *same) {
    return table->count ? slot_for(table, key, hash, same)->value : NULL;
}

void rx_table_put(rx_table *table, rx_arena *arena, rx_table_entry entry, rx_same_key *same) {
    if (4 * table->count >= 3 * table->capacity)
        grow(table, arena);
    rx_table_entry *slot = slot_for(table, entry.key, entry.hash, same);
    table->count += !slot->key;
    *slot = entry;
}

void *rx_table_get(const rx_table *table, const char *name) {
    return rx_table_find(table, name, rx_hash_string(name), same_string);
}

void rx_table_set(rx_table *table, rx_arena *arena, const char *name, const void *value) {
    rx_table_entry entry = {name, (void *)value, rx_hash_string(name)};
    rx_table_put(table, arena, entry, same_string);
}

void *rx_table_get_address(const rx_table *table, const void *key) {
    return rx_table_find(table, key, rx_hash_mix(0, (uintptr_t)key), same_address);
}

void rx_table_set_address(rx_table *table, rx_arena *arena, const void *key, const void *value) {
    rx_table_entry entry = {key, (void *)value, rx_hash_mix(0, (uintptr_t)key)};
    rx_table_put(table, arena, entry, same_address);
}
