#include "front/metrics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "common/log.h"
#include "front/exchange.h"

#define STATUS_LIMIT 600

static const double bucket_seconds[] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                        0.25,   0.5,   1,      2.5,   5,    10,    30,   120};

typedef struct route_counts {
    uint64_t by_status[STATUS_LIMIT];
    uint64_t by_bucket[COUNT_OF(bucket_seconds)];
    uint64_t total;
    double seconds;
} route_counts;

bool metrics_open(metrics *out) {
    out->counts = calloc(route_count + 1, sizeof *out->counts);
    out->started_at = time(NULL);
    return out->counts != NULL;
}

void metrics_close(metrics *all) {
    free(all->counts);
}

void metrics_count(metrics *all, const route *which, int status, uint64_t nanos) {
    route_counts *counts = &all->counts[which ? (size_t)(which - routes) : route_count];
    double seconds = (double)nanos * 1e-9;
    counts->by_status[status]++;
    counts->total++;
    counts->seconds += seconds;
    for (size_t i = 0; i < COUNT_OF(bucket_seconds); i++)
        counts->by_bucket[i] += seconds <= bucket_seconds[i];
}

static void declare(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_single(FILE *out, const char *name, const char *type, const char *help,
                         uint64_t value) {
    declare(out, name, type, help);
    fprintf(out, "%s %" PRIu64 "\n", name, value);
}

/* Leaves the braces open for more labels. */
static void begin_sample(FILE *out, const char *name, size_t route_index) {
    bool matched = route_index < route_count;
    fprintf(out, "%s{method=\"%s\",route=\"%s\"", name,
            matched ? routes[route_index].method : "other",
            matched ? routes[route_index].path : "other");
}

static void write_requests(FILE *out, const metrics *all) {
    declare(out, "relaxd_requests_total", "counter", "Requests that have ended.");
    for (size_t i = 0; i <= route_count; i++) {
        for (int status = 0; status < STATUS_LIMIT; status++) {
            uint64_t count = all->counts[i].by_status[status];
            if (count) {
                begin_sample(out, "relaxd_requests_total", i);
                fprintf(out, ",status=\"%d\"} %" PRIu64 "\n", status, count);
            }
        }
    }
}

static void write_durations(FILE *out, const metrics *all) {
    declare(out, "relaxd_request_duration_seconds", "histogram",
            "Time from a request's headers to the last byte of its answer.");
    for (size_t i = 0; i <= route_count; i++) {
        const route_counts *counts = &all->counts[i];
        if (!counts->total)
            continue;
        for (size_t bucket = 0; bucket < COUNT_OF(bucket_seconds); bucket++) {
            begin_sample(out, "relaxd_request_duration_seconds_bucket", i);
            fprintf(out, ",le=\"%g\"} %" PRIu64 "\n", bucket_seconds[bucket],
                    counts->by_bucket[bucket]);
        }
        begin_sample(out, "relaxd_request_duration_seconds_bucket", i);
        fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", counts->total);
        begin_sample(out, "relaxd_request_duration_seconds_sum", i);
        fprintf(out, "} %.6f\n", counts->seconds);
        begin_sample(out, "relaxd_request_duration_seconds_count", i);
        fprintf(out, "} %" PRIu64 "\n", counts->total);
    }
}

static void write_pool(FILE *out, pool_figures figures) {
    static const char *const lanes[LANE_COUNT] = {
        [LANE_CHECK] = "check", [LANE_STORE] = "store", [LANE_RUN] = "run"};
    static const char *const losses[LOSS_COUNT] = {
        [LOSS_CRASH] = "crash", [LOSS_DEADLINE] = "deadline", [LOSS_DISCONNECT] = "disconnect"};
    write_single(out, "relaxd_workers", "gauge", "Workers that are up.", (uint64_t)figures.serving);
    write_single(out, "relaxd_workers_busy", "gauge", "Workers that are serving a request.",
                 (uint64_t)figures.busy);
    declare(out, "relaxd_queue_length", "gauge", "Requests that wait for a worker.");
    for (int i = 0; i < LANE_COUNT; i++)
        fprintf(out, "relaxd_queue_length{lane=\"%s\"} %" PRId64 "\n", lanes[i], figures.queued[i]);
    declare(out, "relaxd_worker_restarts_total", "counter", "Workers that had to be replaced.");
    for (int i = 0; i < LOSS_COUNT; i++)
        fprintf(out, "relaxd_worker_restarts_total{reason=\"%s\"} %" PRIu64 "\n", losses[i],
                figures.losses[i]);
}

static void write_batches(FILE *out, batch_sizes sizes) {
    uint64_t all = sizes.at_most[COUNT_OF(sizes.at_most) - 1];
    declare(out, "relaxd_batch_size", "histogram", "Requests that were run as one.");
    for (size_t i = 0; i < COUNT_OF(sizes.at_most); i++)
        fprintf(out, "relaxd_batch_size_bucket{le=\"%d\"} %" PRIu64 "\n", 1 << i, sizes.at_most[i]);
    fprintf(out,
            "relaxd_batch_size_bucket{le=\"+Inf\"} %" PRIu64 "\nrelaxd_batch_size_sum %" PRIu64
            "\nrelaxd_batch_size_count %" PRIu64 "\n",
            all, sizes.runs, all);
}

static void write_states(FILE *out, const state_table *all) {
    write_single(out, "relaxd_states", "gauge", "States and sequences.", (uint64_t)all->count);
    write_single(out, "relaxd_states_bytes", "gauge", "Memory that they take.",
                 (uint64_t)ledger_of_states(all->ledger));
    write_single(out, "relaxd_states_limit_bytes", "gauge", "The most that they may take.",
                 (uint64_t)all->settings->max_all_states_bytes);
    write_single(out, "relaxd_states_expired_total", "counter",
                 "States that were idle for too long.", all->expired);
    write_single(out, "relaxd_states_refused_total", "counter",
                 "States that were not made, because there were too many.", all->refused);
}

static void write_process(FILE *out, const front *daemon) {
    write_single(out, "relaxd_connections", "gauge", "Open connections.",
                 (uint64_t)daemon->clients.count);
    write_single(out, "relaxd_connections_displaced_total", "counter",
                 "Silent or slow connections that were closed to make room.",
                 daemon->clients.displaced);
    write_single(out, "relaxd_buffered_bytes", "gauge", "Bodies and replies in transit.",
                 payload_total_bytes());
    write_single(out, "relaxd_memory_bytes", "gauge",
                 "Memory that the front and the workers have claimed.",
                 (uint64_t)ledger_total(pool_ledger(daemon->workers)));
    write_single(out, "relaxd_memory_limit_bytes", "gauge", "The most that they may claim.",
                 (uint64_t)daemon->settings->max_memory_bytes);
    write_single(out, "relaxd_log_lines_dropped_total", "counter",
                 "Lines lost because the log was not read fast enough.", log_dropped_lines());
    size_t resident = 0;
    if (uv_resident_set_memory(&resident) == 0)
        write_single(out, "process_resident_memory_bytes", "gauge",
                     "Resident memory, without the workers.", resident);
    write_single(out, "process_start_time_seconds", "gauge", "Start time since the Unix epoch.",
                 (uint64_t)daemon->metrics.started_at);
    declare(out, "relaxd_build_info", "gauge", "Always 1; the label has the version.");
    fprintf(out, "relaxd_build_info{version=\"%s\"} 1\n", rx_version());
}

void serve_metrics(exchange *current) {
    const front *daemon = current->daemon;
    answer *out = &current->answer;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream) {
        write_requests(stream, &daemon->metrics);
        write_durations(stream, &daemon->metrics);
        write_pool(stream, pool_measure(daemon->workers));
        write_batches(stream, pool_measure(daemon->workers).batches);
        write_states(stream, &daemon->states);
        write_process(stream, daemon);
    }
    if (stream && fclose(stream) == 0)
        answer_bytes(out, 200, "text/plain; version=0.0.4; charset=utf-8", text, size);
    else
        answer_out_of_memory(out);
    free(text);
}
