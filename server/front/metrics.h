/* Counts for Prometheus. Labels come from the table of routes, never from a client. */
#ifndef RELAXD_METRICS_H
#define RELAXD_METRICS_H

#include "front/routes.h"

typedef struct metrics {
    struct route_counts *counts; /* for each route, and last for requests that matched none */
    int64_t started_at;          /* in seconds since 1970 */
} metrics;

bool metrics_open(metrics *out);
void metrics_close(metrics *all);
void metrics_count(metrics *all, const route *which, int status, uint64_t nanos);

route_server serve_metrics;

#endif
