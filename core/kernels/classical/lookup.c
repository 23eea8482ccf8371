/* The handles of strings have no order that could be prepared, so each run sorts the shorter of
 * its two lists, and searches that for each item of the other. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/classical/classical.h"

typedef struct entry {
    uint64_t bits;
    int64_t position;
} entry;

/* The same for elements that are equal. */
static uint64_t bits_at(const rx_tensor *dense, int64_t position) {
    if (dense->dtype != RX_FLOAT64)
        return ((const uint64_t *)dense->data)[position];
    double value = ((const double *)dense->data)[position];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : value == 0 ? 0 : bits;
}

/* Among equals, the last comes first. */
static int compare_entries(const void *a, const void *b) {
    const entry *x = a, *y = b;
    if (x->bits != y->bits)
        return x->bits < y->bits ? -1 : 1;
    return (x->position < y->position) - (x->position > y->position);
}

static const entry *sorted_entries(rx_cpu *cpu, const rx_tensor *dense, int64_t count) {
    entry *entries = rx_scratch(cpu, count + 1, sizeof *entries);
    for (int64_t i = 0; i < count; i++)
        entries[i] = (entry){bits_at(dense, i), i};
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    return entries;
}

/* `count` if there is none. */
static int64_t first_equal(const entry *entries, int64_t count, uint64_t bits) {
    int64_t low = 0, high = count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (entries[middle].bits < bits)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && entries[low].bits == bits ? low : count;
}

static void search_keys(rx_cpu *cpu, const rx_tensor *keys, const rx_tensor *x, int64_t *out) {
    int64_t key_count = keys->shape[0], count = rx_tensor_count(x);
    const entry *entries = sorted_entries(cpu, keys, key_count);
    for (int64_t i = 0; i < count; i++) {
        int64_t found = first_equal(entries, key_count, bits_at(x, i));
        out[i] = found < key_count ? entries[found].position : key_count;
    }
}

static void search_elements(rx_cpu *cpu, const rx_tensor *keys, const rx_tensor *x, int64_t *out) {
    int64_t key_count = keys->shape[0], count = rx_tensor_count(x);
    const entry *entries = sorted_entries(cpu, x, count);
    for (int64_t i = 0; i < count; i++)
        out[i] = key_count;
    for (int64_t key = key_count; key-- > 0;) {
        uint64_t bits = bits_at(keys, key);
        for (int64_t i = first_equal(entries, count, bits);
             i < count && entries[i].bits == bits && out[entries[i].position] == key_count; i++)
            out[entries[i].position] = key;
    }
}

void rx_kernel_lookup(rx_cpu *cpu, const rx_tensor *keys, const rx_tensor *x,
                      const rx_tensor *out) {
    rx_tensor dense_keys = rx_row_major(cpu, keys, keys->dtype);
    rx_tensor dense_x = rx_row_major(cpu, x, x->dtype);
    if (keys->shape[0] <= rx_tensor_count(x))
        search_keys(cpu, &dense_keys, &dense_x, out->data);
    else
        search_elements(cpu, &dense_keys, &dense_x, out->data);
}
