#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

/* Longer names are rarely typed, and comparing them takes quadratic time. */
#define LONGEST_NAME 96
/* Keeps a module with many names and many mistakes from taking quadratic time too. */
#define MOST_CANDIDATES 4096

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, without regard to case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_NAME + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t replaced = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = least(replaced, least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static const char *without_namespace(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* How far apart two names are, or SIZE_MAX where one is no plausible slip for the other. */
static size_t nearness(const char *wanted, const char *candidate) {
    size_t wanted_length = strlen(wanted), length = strlen(candidate);
    if (wanted_length > LONGEST_NAME || length > LONGEST_NAME)
        return SIZE_MAX;
    size_t distance = edit_distance(wanted, wanted_length, candidate, length);
    size_t allowed = wanted_length < 3 ? 1 : (wanted_length + 2) / 3;
    if (distance <= allowed)
        return distance;
    size_t shared = least(wanted_length, length);
    bool abbreviated = shared >= 3 && strncmp(wanted, candidate, shared) == 0;
    return abbreviated ? distance : SIZE_MAX;
}

void rx_suggest(rx_suggestion *nearest, const char *candidate) {
    /* A wrong namespace ("softmax" for "nn.softmax") counts as half a slip. */
    size_t whole = nearness(nearest->wanted, candidate);
    size_t last = nearness(without_namespace(nearest->wanted), without_namespace(candidate));
    size_t distance =
        least(whole == SIZE_MAX ? whole : 2 * whole, last == SIZE_MAX ? last : 2 * last + 1);
    if (distance == SIZE_MAX)
        return;
    if (!nearest->best || distance < nearest->distance ||
        (distance == nearest->distance && strcmp(candidate, nearest->best) < 0)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

void rx_suggest_keys(rx_suggestion *nearest, const rx_table *names) {
    size_t offered = 0;
    for (size_t i = 0; i < names->capacity && offered < MOST_CANDIDATES; i++) {
        if (names->entries[i].value) {
            rx_suggest(nearest, names->entries[i].key);
            offered++;
        }
    }
}
