#include "worker/memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/files.h"
#include "relax/service.h"
#include "worker/sandbox.h"

/* Claimed ahead, so that most allocations cost one subtraction. */
#define STEP_BYTES (4 * RX_MIB)
/* Each thread has a stack of a megabyte or more, and uses little of it. */
#define UNUSED_STACK_BYTES (3 * RX_MIB / 4)
/* For idle workers to give memory up. The request that holds the most waits longer, so that it gets
 * what the others free when they fail. */
#define PATIENCE_MS 500
#define PATIENCE_OF_FIRST_MS 3000
#define POLL_MS 10

static struct {
    ledger *shared;
    account *own;
    _Atomic int64_t allowance; /* what may still be taken without measuring */

    pthread_mutex_t lock; /* for the rest */
    bool is_serving, has_claimed;
    int64_t last_size; /* granted, and perhaps not yet taken */
    int64_t body_size, leftovers;
    shortage refusal;
} share = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t status_field(const char *status, const char *name) {
    const char *found = strstr(status, name);
    return found ? strtoll(found + strlen(name), NULL, 10) : 0;
}

/* All that the process could write to without asking again, whether it has yet or not. */
static int64_t writable_bytes(void) {
    char status[8192];
    read_text_file(AT_FDCWD, "/proc/self/status", status, sizeof status);
    int64_t for_mailbox = share.shared->allotment / 2;
    return status_field(status, "\nVmData:") * 1024 + for_mailbox -
           (status_field(status, "\nThreads:") - 1) * UNUSED_STACK_BYTES;
}

/* The heap keeps the addresses of its holes, but after a trim not their pages. */
static int64_t trimmed_bytes(void) {
    malloc_trim(0);
    int64_t holes = (int64_t)mallinfo2().fordblks;
    return writable_bytes() - holes;
}

/* Needs the lock. Returns 0, or else how much the worker would have to hold. */
static int64_t try_to_claim(int64_t size) {
    if (!ledger_claim(share.shared, share.own, writable_bytes() + size + STEP_BYTES)) {
        int64_t needed = trimmed_bytes() + size + STEP_BYTES;
        if (!ledger_claim(share.shared, share.own, needed))
            return needed;
    }
    share.allowance = STEP_BYTES;
    share.last_size = size;
    share.has_claimed = true;
    return 0;
}

static shortage shortage_for(int64_t needed) {
    int64_t excess = needed + share.body_size - ledger_most_for_one(share.shared);
    if (excess <= 0)
        return SHORTAGE_OF_OTHERS;
    return excess <= share.leftovers ? SHORTAGE_OF_LEFTOVERS : SHORTAGE_FOR_GOOD;
}

static bool is_worth_waiting(int64_t needed, uint64_t since) {
    uint64_t waited = (uv_hrtime() - since) / NANOS_PER_MS;
    return share.is_serving && !share.refusal && shortage_for(needed) == SHORTAGE_OF_OTHERS &&
           (waited < PATIENCE_MS ||
            (waited < PATIENCE_OF_FIRST_MS && ledger_comes_first(share.shared, share.own)));
}

static bool claim(int64_t size) {
    uint64_t since = uv_hrtime();
    pthread_mutex_lock(&share.lock);
    int64_t needed;
    while ((needed = try_to_claim(size)) != 0 && is_worth_waiting(needed, since)) {
        share.own->wanted = needed - share.own->held;
        pthread_mutex_unlock(&share.lock);
        ledger_ring(share.shared);
        uv_sleep(POLL_MS);
        pthread_mutex_lock(&share.lock);
    }
    share.own->wanted = 0;
    if (needed)
        share.allowance = 0;
    if (needed && share.is_serving && !share.refusal)
        share.refusal = shortage_for(needed);
    pthread_mutex_unlock(&share.lock);
    return needed == 0;
}

static bool gate(size_t asked) {
    int64_t size = asked < (size_t)share.shared->limit ? (int64_t)asked : share.shared->limit;
    return (size <= STEP_BYTES && atomic_fetch_sub(&share.allowance, size) >= size) || claim(size);
}

void memory_open(ledger *shared, account *own) {
    share.shared = shared;
    share.own = own;
    /* A sanitizer reserves terabytes. */
    if (sandbox_is_possible())
        rx_set_memory_gate(gate);
}

/* Needs the lock. */
static void lower_to(int64_t bytes) {
    ledger_claim(share.shared, share.own,
                 lesser(share.own->held, bytes + share.last_size + STEP_BYTES));
}

void memory_begin_request(size_t body_size) {
    pthread_mutex_lock(&share.lock);
    share.own->busy = share.is_serving = true;
    share.body_size = (int64_t)body_size;
    share.leftovers = share.own->held - share.shared->allotment;
    share.refusal = SHORTAGE_NONE;
    pthread_mutex_unlock(&share.lock);
}

void memory_end_request(void) {
    pthread_mutex_lock(&share.lock);
    share.last_size = 0;
    if (share.has_claimed)
        lower_to(writable_bytes());
    share.own->busy = share.is_serving = share.has_claimed = false;
    pthread_mutex_unlock(&share.lock);
}

shortage memory_shortage(void) {
    pthread_mutex_lock(&share.lock);
    shortage refusal = share.refusal;
    pthread_mutex_unlock(&share.lock);
    return refusal;
}

/* For bytes that the front will count, once it has the receipt. */
static bool claim_for_front(size_t size, _Atomic int64_t *entry) {
    if (sandbox_is_possible() && !gate(size))
        return false;
    pthread_mutex_lock(&share.lock);
    *entry += (int64_t)size;
    ledger_claim(share.shared, share.own, share.own->held - (int64_t)size);
    share.last_size = 0;
    pthread_mutex_unlock(&share.lock);
    return true;
}

bool memory_claim_reply(size_t size) {
    return claim_for_front(size, &share.own->reply);
}

bool memory_claim_state(size_t size) {
    return claim_for_front(size, &share.own->state);
}

bool memory_fits_states(size_t more, int64_t limit) {
    return ledger_of_states(share.shared) + (int64_t)more <= limit;
}

bool memory_claim_aside(size_t size) {
    pthread_mutex_lock(&share.lock);
    bool claimed = ledger_claim(share.shared, share.own, share.own->held + (int64_t)size);
    pthread_mutex_unlock(&share.lock);
    return claimed;
}

void memory_trim(void) {
    pthread_mutex_lock(&share.lock);
    if (sandbox_is_possible())
        lower_to(trimmed_bytes());
    else
        ledger_claim(share.shared, share.own, 0);
    pthread_mutex_unlock(&share.lock);
}

bool memory_is_needed_elsewhere(void) {
    return share.own->held > share.shared->allotment && ledger_is_short(share.shared);
}
