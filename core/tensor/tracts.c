#include "tensor/tracts.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

/* Addresses cost nothing, and pieces merge only within a tract. */
#define USUAL_RESERVE ((size_t)1 << 30)
/* Memory is added in multiples of this, which the size of a page divides. */
#define GROWTH_STEP ((size_t)64 << 10)
/* Idle pieces of one class that are compared, so that taking one has a bounded cost. */
#define MOST_CANDIDATES 8

typedef struct rx_tract {
    struct rx_tract *next;
    char *start;
    size_t reserved, committed;
    size_t reached; /* the end of the highest piece since the last shrinking */
    size_t needed;
    rx_buffer *highest;
} rx_tract;

static size_t round_up(size_t size, size_t multiple) {
    return size + -size % multiple;
}

/* ---- Idle pieces ---- */

static void list_idle(rx_tracts *tracts, rx_buffer *piece) {
    rx_buffer **list = &tracts->idle[rx_class_for(piece->capacity)];
    piece->references = 0;
    piece->previous = NULL;
    piece->next = *list;
    if (*list)
        (*list)->previous = piece;
    *list = piece;
}

static void unlist_idle(rx_tracts *tracts, const rx_buffer *piece) {
    if (piece->previous)
        piece->previous->next = piece->next;
    else
        tracts->idle[rx_class_for(piece->capacity)] = piece->next;
    if (piece->next)
        piece->next->previous = piece->previous;
}

/* The smallest that fits, which makes the untouched end of a tract the last choice. */
static rx_buffer *find_idle(const rx_tracts *tracts, size_t size) {
    rx_buffer *best = NULL;
    for (int i = rx_class_for(size); !best && i < RX_SIZE_CLASSES; i++) {
        rx_buffer *piece = tracts->idle[i];
        for (int tried = 0; piece && tried < MOST_CANDIDATES; tried++, piece = piece->next)
            if (piece->capacity >= size && (!best || piece->capacity < best->capacity))
                best = piece;
    }
    return best;
}

/* ---- Splitting and merging ---- */

static void keep_spare(rx_tracts *tracts, rx_buffer *record) {
    record->next = tracts->spare;
    tracts->spare = record;
}

/* Done ahead of a change, so that a failure leaves nothing half changed. */
static void ensure_spare(rx_tracts *tracts) {
    if (tracts->spare)
        return;
    rx_buffer *record = rx_try_realloc(NULL, sizeof *record);
    if (!record)
        rx_throw_out_of_memory(sizeof *record);
    keep_spare(tracts, record);
}

static rx_buffer *take_spare(rx_tracts *tracts) {
    rx_buffer *record = tracts->spare;
    tracts->spare = record->next;
    return record;
}

static void put_below(rx_buffer *piece, rx_buffer *above) {
    piece->above = above;
    if (above)
        above->below = piece;
    else
        piece->tract->highest = piece;
}

static void split_off_rest(rx_tracts *tracts, rx_buffer *piece, size_t capacity) {
    rx_buffer *rest = take_spare(tracts);
    *rest = (rx_buffer){.data = (char *)piece->data + capacity,
                        .capacity = piece->capacity - capacity,
                        .tract = piece->tract};
    put_below(rest, piece->above);
    put_below(piece, rest);
    piece->capacity = capacity;
    list_idle(tracts, rest);
}

static void absorb_above(rx_tracts *tracts, rx_buffer *piece) {
    rx_buffer *above = piece->above;
    piece->capacity += above->capacity;
    put_below(piece, above->above);
    keep_spare(tracts, above);
}

static bool is_idle(const rx_buffer *piece) {
    return piece && piece->references == 0;
}

void rx_tracts_give_back(rx_tracts *tracts, rx_buffer *piece) {
    if (is_idle(piece->above)) {
        unlist_idle(tracts, piece->above);
        absorb_above(tracts, piece);
    }
    if (is_idle(piece->below)) {
        piece = piece->below;
        unlist_idle(tracts, piece);
        absorb_above(tracts, piece);
    }
    list_idle(tracts, piece);
}

void rx_tracts_clear(rx_tracts *tracts) {
    for (rx_tract *tract = tracts->first; tract; tract = tract->next) {
        for (rx_buffer *piece = tract->highest;; piece = piece->below) {
            if (is_idle(piece))
                unlist_idle(tracts, piece);
            if (piece->above)
                absorb_above(tracts, piece);
            if (!piece->below)
                break;
        }
        list_idle(tracts, tract->highest);
        rx_forbid_access(tract->start, tract->committed);
    }
}

/* ---- Memory from the system ---- */

static size_t bytes_in_use(const rx_tract *tract) {
    return tract->reserved - (is_idle(tract->highest) ? tract->highest->capacity : 0);
}

static void shrink_tract(rx_tract *tract) {
    tract->reached = bytes_in_use(tract);
    size_t kept = tract->needed > tract->reached ? tract->needed : tract->reached;
    kept = round_up(kept, GROWTH_STEP);
    if (kept < tract->committed) {
        rx_allow_access(tract->start + kept, tract->committed - kept);
        rx_decommit_pages(tract->start + kept, tract->committed - kept);
        tract->committed = kept;
    }
}

void rx_tracts_shrink(rx_tracts *tracts) {
    for (rx_tract **link = &tracts->first, *tract; (tract = *link) != NULL;) {
        shrink_tract(tract);
        if (tract->committed > 0) {
            link = &tract->next;
            continue;
        }
        *link = tract->next;
        unlist_idle(tracts, tract->highest);
        free(tract->highest);
        rx_free_pages(tract->start, tract->reserved);
        free(tract);
    }
    while (tracts->spare)
        free(take_spare(tracts));
}

void rx_tracts_remember_use(rx_tracts *tracts) {
    for (rx_tract *tract = tracts->first; tract; tract = tract->next)
        if (tract->reached > tract->needed)
            tract->needed = tract->reached;
}

void rx_tracts_forget_use(rx_tracts *tracts) {
    for (rx_tract *tract = tracts->first; tract; tract = tract->next)
        tract->needed = 0;
}

bool rx_tracts_hold(const rx_tracts *tracts, const void *address) {
    for (const rx_tract *tract = tracts->first; tract; tract = tract->next)
        if ((uintptr_t)address - (uintptr_t)tract->start < tract->reserved)
            return true;
    return false;
}

size_t rx_tracts_bytes(const rx_tracts *tracts) {
    size_t bytes = 0;
    for (const rx_tract *tract = tracts->first; tract; tract = tract->next)
        bytes += tract->committed;
    return bytes;
}

/* Where addresses are limited, the tract is only as large as it must be. */
static bool reserve(rx_tract *tract, size_t least) {
    least = round_up(least, RX_HUGE_PAGE);
    size_t sizes[] = {2 * least > USUAL_RESERVE ? 2 * least : USUAL_RESERVE, least};
    for (size_t i = 0; !tract->start && i < RX_COUNT_OF(sizes); i++) {
        tract->reserved = sizes[i];
        tract->start = rx_try_reserve_pages(sizes[i]);
    }
    return tract->start != NULL;
}

/* The other tracts are too small for what is now asked, so their idle memory goes first. */
static rx_buffer *add_tract(rx_tracts *tracts, size_t size) {
    rx_tracts_forget_use(tracts);
    rx_tracts_shrink(tracts);
    ensure_spare(tracts);
    rx_tract made = {.next = tracts->first};
    rx_tract *tract = rx_try_realloc(NULL, sizeof *tract);
    if (!tract || !reserve(&made, size)) {
        free(tract);
        rx_throw_out_of_memory(size);
    }
    made.highest = take_spare(tracts);
    *made.highest = (rx_buffer){.data = made.start, .capacity = made.reserved, .tract = tract};
    *tract = made;
    tracts->first = tract;
    list_idle(tracts, tract->highest);
    return tract->highest;
}

static void reach_past(const rx_buffer *piece, size_t size) {
    rx_tract *tract = piece->tract;
    size_t end = (size_t)((char *)piece->data - tract->start) + size;
    if (end > tract->committed) {
        size_t more = round_up(end, GROWTH_STEP) - tract->committed;
        if (!rx_try_commit_pages(tract->start + tract->committed, more))
            rx_throw_out_of_memory(size);
        rx_forbid_access(tract->start + tract->committed, more);
        tract->committed += more;
    }
    if (end > tract->reached)
        tract->reached = end;
}

rx_buffer *rx_tracts_take(rx_tracts *tracts, size_t size) {
    size_t capacity = round_up(size + RX_GUARD_BYTES, RX_ALIGNMENT);
    rx_buffer *piece = find_idle(tracts, capacity);
    if (!piece)
        piece = add_tract(tracts, capacity);
    ensure_spare(tracts);
    reach_past(piece, capacity);
    unlist_idle(tracts, piece);
    if (piece->capacity > capacity)
        split_off_rest(tracts, piece, capacity);
    piece->references = 1;
    return piece;
}
