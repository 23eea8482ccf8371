/* One budget of memory for the front and all workers, in a page that they share.
 *
 * Each process enters what it holds in its own account before it takes it. There is no lock, so a
 * worker may be killed at any moment: of two that claim the last bytes at once, both may fail, and
 * never both succeed. Mapped files are not counted, since the kernel can take their pages back. */
#ifndef RELAXD_LEDGER_H
#define RELAXD_LEDGER_H

#include <stdatomic.h>

#include "common/support.h"
#include "relax/limits.h"

/* Beside --workers, one for checks and one for changes to the store. */
#define SPARE_WORKERS 2

typedef struct account {
    _Alignas(64) _Atomic int64_t held;
    _Atomic int64_t wanted; /* more, while it waits for that */
    _Atomic int64_t reply;  /* bytes on their way to the front, which then counts them itself */
    _Atomic int64_t state;  /* likewise, what it adds to a state */
    atomic_bool busy;       /* an idle worker can give up all that it holds */
} account;

typedef struct ledger {
    int64_t limit;
    /* What a worker has in any case, for its mailbox and for small requests. */
    int64_t allotment;
    size_t worker_count;
    _Atomic uint32_t bell;
    _Atomic int64_t states; /* what they take, as the front last measured */
    account front, workers[RX_MAX_WORKERS + SPARE_WORKERS];
} ledger;

/* NULL on failure. `*out_fd` is what workers map. */
ledger *ledger_create(int64_t limit, int64_t workers, int *out_fd);
ledger *ledger_map(int fd);
void ledger_unmap(ledger *shared);
/* For when a worker has ended. */
void ledger_clear(const ledger *shared, account *of_worker);

int64_t ledger_total(const ledger *shared);
/* What states take, with what workers are adding to them. */
int64_t ledger_of_states(const ledger *shared);
/* Whether more is held and wanted than the limit allows. */
bool ledger_is_short(const ledger *shared);
/* The most that one worker could hold, were the others at rest. */
int64_t ledger_most_for_one(const ledger *shared);
/* Whether `own` holds the most among those that wait. If they all need more, it should win. */
bool ledger_comes_first(const ledger *shared, const account *own);

/* Sets what a worker holds, unless that is more than before and does not fit. */
bool ledger_claim(ledger *shared, account *own, int64_t bytes);
/* Whether the front could hold that many bytes. It cannot wait, so it counts on idle workers. */
bool ledger_has_room_for_front(const ledger *shared, int64_t bytes);
void ledger_enter_front(ledger *shared, int64_t bytes);

/* Makes every worker look at once for memory and files to give up. */
void ledger_ring(ledger *shared);
/* Returns when the bell is no longer at `heard`, or after `ms`. */
void ledger_await_bell(ledger *shared, uint32_t heard, int ms);

#endif
