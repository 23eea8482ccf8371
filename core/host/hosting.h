/* The callbacks through which a run reaches the compiler. */
#ifndef RX_HOST_HOSTING_H
#define RX_HOST_HOSTING_H

#include "host/run.h"

typedef struct rx_hosting {
    rx_host host; /* first, so that a machine's host leads back here */
    const rx_run *run;
    int open_depth; /* open calls that are being compiled and run */
} rx_hosting;

rx_hosting rx_hosting_for(const rx_run *run);

static inline const rx_hosting *rx_hosting_of(const rx_machine *m) {
    return (const rx_hosting *)m->host;
}

static inline const rx_node *rx_node_at(const rx_machine *m, size_t site) {
    return ((const rx_program *)m->plan)->sites.items[site];
}

/* Infers, legalizes and runs one call with its arguments as constants. `depth` is the machine's. */
rx_value *rx_run_open_call(const rx_hosting *hosting, int depth, const rx_node *call,
                           rx_value *const *args);
/* Gives a reference to what the function returned, which the caller must hold against its type. */
rx_value *rx_call_registered(const rx_machine *m, const rx_external_call *call);

#endif
