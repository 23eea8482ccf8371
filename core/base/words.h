/* Text, eight bytes at a time. */
#ifndef RX_BASE_WORDS_H
#define RX_BASE_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define RX_WORD_BYTES sizeof(uint64_t)

static inline uint64_t rx_word_at(const void *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint64_t rx_word_of_eight(uint8_t byte) {
    return byte * UINT64_C(0x0101010101010101);
}

/* A word that has each byte of a text of 1 to 7 bytes at least once, and no other byte. */
static inline uint64_t rx_word_of_short(const void *text, size_t size) {
    const uint8_t *bytes = text;
    uint32_t first, last;
    if (size >= sizeof first) {
        memcpy(&first, bytes, sizeof first);
        memcpy(&last, bytes + size - sizeof last, sizeof last);
    } else {
        first = last = bytes[0] * 0x0101U | bytes[size / 2] << 16 | (uint32_t)bytes[size - 1] << 24;
    }
    return first | (uint64_t)last << 32;
}

/* Marks a word that has a byte below `least`, which is at most 128. Other words give 0. */
static inline uint64_t rx_marks_below(uint64_t word, uint8_t least) {
    return (word - rx_word_of_eight(least)) & ~word & rx_word_of_eight(0x80);
}

static inline uint64_t rx_marks_of(uint64_t word, uint8_t byte) {
    return rx_marks_below(word ^ rx_word_of_eight(byte), 1);
}

static inline uint64_t rx_marks_beyond_ascii(uint64_t word) {
    return word & rx_word_of_eight(0x80);
}

/* Whether `marks` gives anything but 0 for a word of the text. */
static inline bool rx_has_marks(const void *text, size_t size, uint64_t (*marks)(uint64_t word)) {
    const char *bytes = text;
    if (size < RX_WORD_BYTES)
        return size > 0 && marks(rx_word_of_short(bytes, size)) != 0;
    uint64_t found = marks(rx_word_at(bytes + size - RX_WORD_BYTES));
    for (size_t at = 0; at < size - RX_WORD_BYTES; at += RX_WORD_BYTES)
        found |= marks(rx_word_at(bytes + at));
    return found != 0;
}

/* Names that differ mostly do so at once, and equal ones are often one constant. */
static inline bool rx_same_name(const char *a, const char *b) {
    return a == b || (*a == *b && strcmp(a, b) == 0);
}

#endif
