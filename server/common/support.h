/* Small things that every part of the daemon needs. */
#ifndef RELAXD_SUPPORT_H
#define RELAXD_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define NANOS_PER_MS UINT64_C(1000000)

static inline int64_t lesser(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Prints why the daemon cannot start, and returns false. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Copies as much of `text` as fits, with every byte that is not printable ASCII, or that a CI job's
 * log takes for a command, as %XX. */
void make_printable(char *out, size_t capacity, const char *text);

#endif
