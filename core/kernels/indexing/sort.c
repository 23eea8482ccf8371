/* Sorting and searching. Every dtype becomes an unsigned key of the same order, so that one
 * algorithm serves them all. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "kernels/elements/loops.h"
#include "kernels/indexing/indexing.h"
#include "kernels/kernels.h"

#define SIGN_64 (UINT64_C(1) << 63)
/* Insertion beats merging up to the first length, and merging beats counting up to the second. */
#define SHORT_RUN 16
#define LONGEST_MERGE 256

typedef struct key_reader {
    rx_walk walk;
    rx_loop *cast;
    rx_dtype widened;
} key_reader;

static key_reader keys_of(const rx_cpu *cpu, const rx_tensor *x) {
    rx_dtype widened = rx_dtype_widened(x->dtype);
    return (key_reader){rx_walk_of(x), rx_cast_loop(cpu, x->dtype, widened), widened};
}

/* Adding zero gives the two zeros one sign. */
static uint64_t float_key(float value) {
    uint32_t bits;
    value += 0.0f;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT32_MAX : bits >> 31 ? ~bits : bits | UINT32_C(1) << 31;
}

static uint64_t double_key(double value) {
    uint64_t bits;
    value += 0.0;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits >> 63 ? ~bits : bits | SIGN_64;
}

/* `count` is at most RX_TILE. */
static void read_keys(const key_reader *reader, int64_t position, int64_t count, uint64_t *keys) {
    rx_tile_buffer buffer;
    const void *tile = rx_walk_load(&reader->walk, reader->cast, position, count, &buffer);
    if (reader->widened == RX_FLOAT32) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = float_key(((const float *)tile)[i]);
    } else if (reader->widened == RX_FLOAT64) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = double_key(((const double *)tile)[i]);
    } else {
        uint64_t sign = reader->widened == RX_INT64 ? SIGN_64 : 0;
        for (int64_t i = 0; i < count; i++)
            keys[i] = ((const uint64_t *)tile)[i] ^ sign;
    }
}

static const uint64_t *all_keys(rx_cpu *cpu, const rx_tensor *x) {
    key_reader reader = keys_of(cpu, x);
    uint64_t *keys = rx_scratch(cpu, reader.walk.count, sizeof *keys);
    for (int64_t at = 0; at < reader.walk.count; at += RX_TILE)
        read_keys(&reader, at, rx_lesser(RX_TILE, reader.walk.count - at), keys + at);
    return keys;
}

/* ---- Stable sorts, each with as much spare room as it has entries ---- */

typedef struct entry {
    uint64_t key;
    int64_t position;
} entry;

static void insertion_sort(entry *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        entry moved = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1].key > moved.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

static void merge_sort(entry *entries, entry *spare, int64_t count) {
    if (count <= SHORT_RUN) {
        insertion_sort(entries, count);
        return;
    }
    int64_t half = count / 2;
    merge_sort(entries, spare, half);
    merge_sort(entries + half, spare, count - half);
    memcpy(spare, entries, (size_t)half * sizeof *entries);
    for (int64_t left = 0, right = half, at = 0; left < half; at++) {
        bool takes_right = right < count && entries[right].key < spare[left].key;
        entries[at] = takes_right ? entries[right++] : spare[left++];
    }
}

/* One byte at a time, and only the bytes that the range of the keys needs. */
static void radix_sort(entry *entries, entry *spare, int64_t count) {
    uint64_t low = UINT64_MAX, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = entries[i].key < low ? entries[i].key : low;
        high = entries[i].key > high ? entries[i].key : high;
    }
    entry *from = entries, *to = spare;
    for (int shift = 0; shift < 64 && (high - low) >> shift; shift += 8) {
        int64_t starts[257] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[((from[i].key - low) >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++)
            starts[digit + 1] += starts[digit];
        for (int64_t i = 0; i < count; i++)
            to[starts[(from[i].key - low) >> shift & 255]++] = from[i];
        entry *filled = to;
        to = from;
        from = filled;
    }
    if (from != entries)
        memcpy(entries, from, (size_t)count * sizeof *entries);
}

static void sort_entries(entry *entries, entry *spare, int64_t count) {
    if (count <= LONGEST_MERGE)
        merge_sort(entries, spare, count);
    else
        radix_sort(entries, spare, count);
}

/* ---- Along an axis ---- */

typedef struct line_sort {
    key_reader keys;
    rx_walk out;
    int64_t extent, wanted;
    int64_t room;  /* for the candidates of one line */
    uint64_t flip; /* all ones for a descending order */
    rx_workspace workspace;
} line_sort;

/* Whenever the candidates fill their room, the best stay and set a bar for the rest of the line. */
static void select_line(const line_sort *job, int64_t line, entry *candidates) {
    uint64_t keys[RX_TILE], bar = 0;
    bool has_bar = false;
    int64_t count = 0;
    for (int64_t at = 0; at < job->extent; at += RX_TILE) {
        int64_t length = rx_lesser(RX_TILE, job->extent - at);
        read_keys(&job->keys, line * job->extent + at, length, keys);
        for (int64_t i = 0; i < length; i++) {
            uint64_t key = keys[i] ^ job->flip;
            if (has_bar && key >= bar)
                continue;
            if (count == job->room) {
                sort_entries(candidates, candidates + job->room, count);
                count = job->wanted;
                bar = candidates[count - 1].key;
                has_bar = true;
            }
            candidates[count++] = (entry){key, at + i};
        }
    }
    sort_entries(candidates, candidates + job->room, count);
}

static void sort_lines(void *argument, int64_t begin, int64_t end, int thread) {
    const line_sort *job = argument;
    entry *candidates = rx_workspace_of(&job->workspace, thread);
    int64_t *positions = (int64_t *)(candidates + job->room);
    for (int64_t line = begin; line < end; line++) {
        select_line(job, line, candidates);
        for (int64_t i = 0; i < job->wanted; i++)
            positions[i] = candidates[i].position;
        rx_walk_write(&job->out, line * job->wanted, job->wanted, positions);
    }
}

void rx_kernel_argsort(rx_cpu *cpu, const rx_tensor *x, int axis, bool descending,
                       const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor lines = rx_axis_last(x, axis), out_lines = rx_axis_last(out, axis);
    line_sort job = {keys_of(cpu, &lines), rx_walk_of(&out_lines), x->shape[axis], out->shape[axis],
                     .flip = descending ? UINT64_MAX : 0};
    int64_t line_count = job.out.count / job.wanted;
    job.room = job.wanted > job.extent / 4 ? job.extent : 2 * job.wanted + SHORT_RUN;
    /* A lone line needs no room for the other threads. */
    if (line_count == 1) {
        job.workspace.data = rx_scratch(cpu, job.room, 2 * sizeof(entry));
        sort_lines(&job, 0, 1, 0);
        return;
    }
    job.workspace = rx_workspace_new(cpu, job.room, 2 * sizeof(entry));
    rx_parallel_ranges(cpu, line_count, rx_grain(job.extent), sort_lines, &job);
}

/* The last column first: each stable pass keeps the order that the later columns gave. */
void rx_kernel_argsort_rows(rx_cpu *cpu, const rx_tensor *x, const rx_tensor *out) {
    int64_t rows = x->shape[0], columns = x->shape[1], *order = out->data;
    rx_kernel_iota(out);
    if (rows < 2)
        return;
    const uint64_t *keys = all_keys(cpu, x);
    entry *entries = rx_scratch(cpu, rows, 2 * sizeof *entries);
    for (int64_t column = columns - 1; column >= 0; column--) {
        for (int64_t i = 0; i < rows; i++)
            entries[i] = (entry){keys[order[i] * columns + column], order[i]};
        sort_entries(entries, entries + rows, rows);
        for (int64_t i = 0; i < rows; i++)
            order[i] = entries[i].position;
    }
}

/* ---- Searching ---- */

typedef struct search {
    const uint64_t *sorted;
    key_reader values;
    const int64_t *rows;
    int64_t length;
    bool right;
    int64_t *out;
} search;

static int64_t count_before(const uint64_t *sorted, int64_t length, uint64_t key, bool right) {
    int64_t low = 0, high = length;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sorted[middle] < key || (right && sorted[middle] == key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void search_tile(void *argument, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const search *job = argument;
    uint64_t keys[RX_TILE];
    for (int64_t at = begin; at < end; at += RX_TILE) {
        int64_t count = rx_lesser(RX_TILE, end - at);
        read_keys(&job->values, at, count, keys);
        for (int64_t i = 0; i < count; i++) {
            const uint64_t *row = job->sorted + (job->rows ? job->rows[at + i] * job->length : 0);
            job->out[at + i] = count_before(row, job->length, keys[i], job->right);
        }
    }
}

void rx_kernel_search_sorted(rx_cpu *cpu, const rx_tensor *sorted, const rx_tensor *values,
                             const rx_tensor *rows, bool right, const rx_tensor *out) {
    search job = {.sorted = all_keys(cpu, sorted),
                  .values = keys_of(cpu, values),
                  .length = sorted->shape[1],
                  .right = right,
                  .out = out->data};
    int64_t count = job.values.walk.count;
    job.rows = rows ? rx_row_major(cpu, rows, RX_INT64).data : NULL;
    for (int64_t i = 0; rows && i < count; i++)
        if (job.rows[i] < 0 || job.rows[i] >= sorted->shape[0])
            rx_throw(RX_CODE_INDEX_OUT_OF_RANGE,
                     "index %" PRId64 " is out of range for axis 0, whose extent is %" PRId64,
                     job.rows[i], sorted->shape[0]);
    rx_parallel_ranges(cpu, count, rx_grain(SHORT_RUN), search_tile, &job);
}
