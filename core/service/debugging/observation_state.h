/* What an observation has gathered, for the code that writes it out. */
#ifndef RX_SERVICE_DEBUGGING_OBSERVATION_STATE_H
#define RX_SERVICE_DEBUGGING_OBSERVATION_STATE_H

#include "service/debugging/observation.h"
#include "service/debugging/statistics.h"

typedef struct rx_trace_entry {
    const char *name;
    const char *type; /* "float32[2, 3]" */
    rx_dtype dtype;
    int rank;
    const int64_t *shape;
    rx_statistics statistics; /* over all its tensors, and all the times that it was reached */
    int64_t nanos, count;
} rx_trace_entry;

/* Names, and patterns for them. */
typedef struct rx_name_set {
    rx_table names;
    RX_VECTOR(const char *) patterns;
} rx_name_set;

struct rx_observation {
    const rx_call_space *space;
    const rx_debug_options *options;

    rx_name_set watch;
    RX_VECTOR(rx_watched *) watched;
    rx_table watched_by_name;

    RX_VECTOR(rx_trace_entry *) trace;
    rx_table trace_by_name;
    const char *first_nan, *first_infinity;

    rx_table expected; /* the members of `compare` that have not been reached */
    size_t compared;
    const char *diverged; /* the name of the first binding that did */
    rx_difference difference;

    const char *stop_at;
    rx_value *stopped;
};

#endif
