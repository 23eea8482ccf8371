/* The time of each kernel of an optimized plan, and which of the user's bindings it computes. */
#ifndef RX_RUNTIME_PROFILE_H
#define RX_RUNTIME_PROFILE_H

#include "runtime/plan.h"

typedef struct rx_profile_entry {
    const rx_step *step;
    int64_t nanos, count;
    int rank; /* of the first result, or -1 where that is no tensor */
    int64_t shape[RX_MAX_RANK];
    RX_VECTOR(const char *) bindings; /* in the program's order */
} rx_profile_entry;

/* Start one with its arena, and put it in an rx_run. */
typedef struct rx_profile {
    rx_arena *arena;
    RX_VECTOR(rx_profile_entry *) entries; /* in the order in which they first ended */
    rx_table by_step;
    int64_t nanos; /* of all the entries */
} rx_profile;

/* Notes what each of the user's calls is computed from, before fusion merges them. */
const struct rx_lineage *rx_record_lineage(const rx_module *module);

void rx_profile_add(rx_profile *profile, const rx_step *step, const rx_value *result,
                    int64_t nanos);
/* Fills the entries' `bindings`, after the run. */
void rx_profile_attribute(rx_profile *profile, const rx_program *program);

#endif
