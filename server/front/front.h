/* The process that listens: HTTP, access, queues and the supervision of workers, on one loop. */
#ifndef RELAXD_FRONT_H
#define RELAXD_FRONT_H

#include <uv.h>

#include "common/options.h"
#include "front/access.h"
#include "front/connections.h"
#include "front/http.h"
#include "front/metrics.h"
#include "front/statistics.h"
#include "pool/pool.h"
#include "states/lending.h"

typedef enum phase {
    PHASE_SERVING,
    PHASE_LEAVING,  /* /readyz says no, so that balancers turn away, but everything is served */
    PHASE_DRAINING, /* only what has begun is finished */
    PHASE_STOPPED,
} phase;

typedef struct front {
    const options *settings;
    uv_loop_t loop;
    phase phase;
    access_rules access;
    http_server http;
    connections clients;
    pool *workers;
    state_table states;
    metrics metrics;
    statistics statistics;

    int64_t open_exchanges;
    uint64_t promised_bytes; /* of all exchanges */
    uint64_t next_request_id;

    uv_signal_t signals[2];
    uv_timer_t drain_timer;
    uint64_t phase_ends_at;
    int exit_status;
} front;

/* Serves until SIGTERM or SIGINT, and returns the exit status. */
int front_main(const options *settings);

#endif
