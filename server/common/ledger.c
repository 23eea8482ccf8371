#include "common/ledger.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/files.h"
#include "common/payload.h"

/* Half for a full mailbox, and half for the heap. */
#define MOST_ALLOTTED_BYTES ((int64_t)(2 * PAYLOAD_HEAP_BYTES))
/* Workers leave this to the front, which so takes small requests whatever they hold. */
#define FRONT_RESERVE_BYTES (8 * RX_MIB)

ledger *ledger_create(int64_t limit, int64_t workers, int *out_fd) {
    *out_fd = create_sealed_memory("relaxd-ledger", sizeof(ledger));
    ledger *shared = *out_fd >= 0 ? ledger_map(*out_fd) : NULL;
    if (!shared)
        return NULL;
    shared->limit = limit - FRONT_RESERVE_BYTES;
    shared->worker_count = (size_t)workers + SPARE_WORKERS;
    shared->allotment = lesser(MOST_ALLOTTED_BYTES, limit / 2 / (workers + SPARE_WORKERS));
    for (size_t i = 0; i < shared->worker_count; i++)
        ledger_clear(shared, &shared->workers[i]);
    return shared;
}

ledger *ledger_map(int fd) {
    return map_shared_memory(fd, sizeof(ledger));
}

void ledger_unmap(ledger *shared) {
    if (shared)
        munmap(shared, sizeof *shared);
}

void ledger_clear(const ledger *shared, account *of_worker) {
    of_worker->held = shared->allotment;
    of_worker->wanted = of_worker->reply = of_worker->state = 0;
    of_worker->busy = false;
}

typedef struct sums {
    int64_t held, wanted, idle;
} sums;

/* Workers can write the ledger, so the front must not trust its count. */
static size_t count_of_workers(const ledger *shared) {
    size_t count = shared->worker_count;
    return count < COUNT_OF(shared->workers) ? count : COUNT_OF(shared->workers);
}

int64_t ledger_of_states(const ledger *shared) {
    int64_t bytes = shared->states;
    for (size_t i = 0, count = count_of_workers(shared); i < count; i++)
        bytes += shared->workers[i].state;
    return bytes;
}

static sums add_up(const ledger *shared) {
    sums all = {.held = shared->front.held + ledger_of_states(shared)};
    for (size_t i = 0, count = count_of_workers(shared); i < count; i++) {
        const account *worker = &shared->workers[i];
        int64_t held = worker->held;
        all.held += held + worker->reply;
        all.wanted += worker->wanted;
        all.idle += worker->busy ? 0 : held - shared->allotment;
    }
    return all;
}

int64_t ledger_total(const ledger *shared) {
    return add_up(shared).held;
}

bool ledger_is_short(const ledger *shared) {
    sums all = add_up(shared);
    return all.held + all.wanted > shared->limit;
}

int64_t ledger_most_for_one(const ledger *shared) {
    return shared->limit - (int64_t)(shared->worker_count - 1) * shared->allotment;
}

bool ledger_comes_first(const ledger *shared, const account *own) {
    for (size_t i = 0; i < shared->worker_count; i++) {
        const account *other = &shared->workers[i];
        int64_t lead = other->held - own->held;
        if (other != own && other->wanted && (lead > 0 || (lead == 0 && other < own)))
            return false;
    }
    return true;
}

bool ledger_claim(ledger *shared, account *own, int64_t bytes) {
    int64_t before = own->held;
    bytes = greater(bytes, shared->allotment);
    if (bytes > before && ledger_total(shared) + bytes - before > shared->limit)
        return false;
    own->held = bytes;
    if (bytes <= before || ledger_total(shared) <= shared->limit)
        return true;
    own->held = before;
    return false;
}

bool ledger_has_room_for_front(const ledger *shared, int64_t bytes) {
    sums all = add_up(shared);
    return all.held - all.idle - shared->front.held + bytes <= shared->limit + FRONT_RESERVE_BYTES;
}

void ledger_enter_front(ledger *shared, int64_t bytes) {
    if (atomic_exchange(&shared->front.held, bytes) < bytes && ledger_total(shared) > shared->limit)
        ledger_ring(shared);
}

void ledger_ring(ledger *shared) {
    shared->bell++;
    syscall(SYS_futex, &shared->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void ledger_await_bell(ledger *shared, uint32_t heard, int ms) {
    struct timespec patience = {ms / 1000, ms % 1000 * (long)NANOS_PER_MS};
    syscall(SYS_futex, &shared->bell, FUTEX_WAIT, heard, &patience, NULL, 0);
}
