/* The time of each kernel of an optimized plan, and which of the user's bindings it computes. */
#ifndef RX_HOST_PROFILE_H
#define RX_HOST_PROFILE_H

#include "compile/program.h"

typedef struct rx_profile_entry {
    const rx_node *call;
    const rx_packed *packed; /* or NULL */
    int64_t nanos, count;
    int rank; /* of the first result, or -1 where that is no tensor */
    int64_t shape[RX_MAX_RANK];
    RX_VECTOR(const char *) bindings; /* in the program's order */
} rx_profile_entry;

/* Start one with its arena, and put it in an rx_run. */
typedef struct rx_profile {
    rx_arena *arena;
    RX_VECTOR(rx_profile_entry *) entries; /* in the order in which they first ended */
    rx_table by_call;
    int64_t nanos; /* of all the entries */
} rx_profile;

void rx_profile_add(rx_profile *profile, const rx_node *call, const rx_packed *packed,
                    const rx_value *result, int64_t nanos);
/* Fills the entries' `bindings`, after the run. */
void rx_profile_attribute(rx_profile *profile, const rx_program *program);

#endif
