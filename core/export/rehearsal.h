/* Following a plan without computing, to learn the memory that it takes at some sizes. */
#ifndef RX_EXPORT_REHEARSAL_H
#define RX_EXPORT_REHEARSAL_H

#include "export/export.h"
#include "export/worst_case.h"
#include "tensor/region.h"

typedef struct rx_rehearsal {
    rx_host host; /* first, so that a machine leads back here */
    rx_export *e;
    rx_worst_case worst;
    /* The most over all rehearsals so far. Each site of the export has its own too. */
    int64_t records, per_thread;

    /* Its own. */
    int64_t peak, steps_left;
    rx_value *const *fresh_args; /* of the entry function, until its first step */
    bool is_claim_excused;
    rx_region region;
    rx_pool pool;
    rx_cpu one_thread, two_threads;
} rx_rehearsal;

void rx_start_rehearsing(rx_rehearsal *out, rx_export *e);
/* The most bytes of elements and scratch that are alive at once, with one thread. `symbols` is
 * indexed as for rx_dim_evaluate. Throws the reason where there is no bound. */
int64_t rx_rehearse(rx_rehearsal *r, const int64_t *symbols);

#endif
